"""bincount and histogram with `axis=`: each line has the bits that it would have alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BITWISE, FLOATS, LAYOUTS, SHAPES, keys_of, sample, with_nans
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def counted(keys, axis, length):
    lines = np.moveaxis(keys, axis, -1).astype("i8")
    starts = length * np.arange(np.prod(lines.shape[:-1], dtype=int)).reshape(*lines.shape[:-1], 1)
    cells = (starts + lines)[(lines >= 0) & (lines < length)]
    counts = np.bincount(cells, minlength=starts.size * length)
    return np.moveaxis(counts.reshape(*lines.shape[:-1], length), -1, axis)


def line_by_line(function, axis, *arrays):
    moved = [np.moveaxis(array, axis, -1) for array in arrays]
    shape = moved[0].shape[:-1]
    lines = [function(*(array[at] for array in moved)) for at in np.ndindex(shape)]
    return np.moveaxis(np.reshape(lines, (*shape, -1)), -1, axis)


def check_keys(keys, axis, length):
    got = run_everywhere(gp.bincount, keys, length=length, axis=axis)
    assert_same_bits(got, counted(keys, axis, length))


def check_values(values, axis, bins, limits=None, density=False, weights=None):
    arrays = [values] if weights is None else [values, weights]

    def histogram(a, weights=None, **options):
        return gp.histogram(a, bins, limits, density, weights, axis=axis, **options)[0]

    edges = gp.histogram(values, bins, limits, device="cpu")[1]
    assert_same_bits(gp.histogram(values, bins, limits, axis=axis)[1], edges)
    wanted = line_by_line(
        lambda a, w=None: gp.histogram(a, edges, None, density, w, device="cpu")[0], axis, *arrays
    )
    assert_same_bits(run_everywhere(histogram, *arrays), wanted)


@pytest.mark.parametrize(
    "shape", [*SHAPES, simulated((3, 2, 67)), simulated((2, 9001)), simulated((901, 3))], ids=str
)
def test_every_axis(shape):
    keys = sample(shape, "i4") % 19 - 2
    for axis in range(len(shape)):
        check_keys(keys, axis, 256 if shape[axis] > 99 else 15)


@pytest.mark.parametrize("skew", ["uniform", "equal", "zipf"])
@pytest.mark.parametrize("length", [1, 256, 1000, 12_287, 12_288, 100_000])
def test_few_long_lines(skew, length):
    keys = keys_of(skew, 3 * 200_001, length).astype("i4")
    check_keys(keys.reshape(3, -1), 1, length)
    check_keys(keys.reshape(-1, 3), 0, length)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", BITWISE + FLOATS, ids=str)
def test_every_dtype(dtype):
    values = with_nans(sample((3, 131), dtype))
    if dtype in BITWISE:
        check_keys(values >> 5 * (dtype.itemsize == 1) if dtype.kind == "i" else values, 1, 9)
        values[:, ::2] = sample((3, 66), "u1") % 2
    check_values(values, 1, 4, (-1, 1))
    check_values(values[:, :5], 0, [-5, 0, 1, 100, 2**62])


@pytest.mark.simulated
def test_many_bins_and_weights():
    keys = keys_of("zipf", 2 * 150 * 3, 13_000).reshape(2, 150, 3)
    check_keys(keys, 1, 13_000)
    check_values(keys, 1, 5, (0, 9), True, sample(keys.shape, "f4"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("chunk_bytes", [None, 3000])
def test_any_layout(layout, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    keys, weights = sample((5, 130, 9), "i2") % 11, sample((5, 130, 9), "u1")
    laid_out = LAYOUTS[layout](keys)
    for axis in (0, 1, -1):
        wanted = counted(keys, axis, 11)
        assert_same_bits(gp.bincount(laid_out, axis=axis), wanted)
        assert_same_bits(gp.bincount(device_view(laid_out), axis=axis), wanted)
        sums = line_by_line(lambda k, w: np.bincount(k, w, 11), axis, keys, weights)
        assert_same_bits(gp.bincount(laid_out, weights, axis=axis), sums)


@pytest.mark.parametrize("weights", [None, "?", "i1", "u8", "f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("density", [False, True])
def test_weights_and_density(weights, density):
    values = sample((3, 200, 4), "f4")
    weights = weights and sample(values.shape, weights, seed=1)
    for chunk_bytes in (None, 2000):
        gp.configure(chunk_bytes=chunk_bytes)
        check_values(values, 1, 9, None, density, weights)
    check_values(
        values[0].T, 1, [-9, 0, 0.1, 9], None, density, weights if weights is None else weights[0].T
    )


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=3),
    st.integers(0, 2),
    st.integers(0, 300),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([None, 2000, 50_000]),
)
def test_any_shape(shape, axis, length, layout, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    keys = LAYOUTS[layout](sample(shape, "i4") % (length + 4) - 2)
    check_keys(keys, axis % len(shape), length)


def test_the_number_of_bins_is_shared():
    keys = np.array([[0, 0], [3, 1]])
    assert gp.bincount(keys, axis=1).tolist() == [[2, 0, 0, 0], [0, 1, 0, 1]]
    assert gp.bincount(keys, minlength=5, axis=0).shape == (5, 2)
    counts, edges = gp.histogram(keys, "sturges", axis=1)
    assert_same_bits(edges, np.histogram_bin_edges(keys, "sturges"))
    assert counts.tolist() == [np.histogram(line, edges)[0].tolist() for line in keys]


def test_empty_and_broadcast_arrays():
    assert_same_bits(gp.bincount(np.zeros((2, 0), int), minlength=3, axis=1), np.zeros((2, 3), int))
    assert gp.bincount(np.zeros((0, 5), int), length=3, axis=1).shape == (0, 3)
    empty = np.zeros((0, 2))
    assert_same_bits(gp.histogram(empty, 3, weights=empty, axis=0)[0], np.zeros((3, 2)))
    for axis in (0, 1):
        check_keys(np.broadcast_to(np.arange(70) % 3, (90, 70)), axis, 3)


def test_the_result_keeps_the_order_in_memory():
    assert gp.bincount(np.zeros((4, 5, 6), int, order="F"), length=3, axis=1).flags.f_contiguous


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda keys: gp.bincount(keys), ValueError, "1-d keys or an axis"),
        (lambda keys: gp.bincount(keys, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda keys: gp.histogram(keys, axis=(0, 1)), TypeError, "must be an integer"),
        (lambda keys: gp.bincount(-keys, axis=0), ValueError, "negative"),
        (lambda keys: gp.bincount(keys, keys[0], axis=1), ValueError, r"\(3,\).*\(2, 3\)"),
        (lambda keys: gp.bincount(keys, length=2**56, axis=1), MemoryError, None),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), int))

"""ravel_multi_index and unravel_index."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from samples import INTEGERS, LAYOUTS
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

SIZES = st.lists(st.sampled_from([1, 2, 7, 100, 40_000]), min_size=1, max_size=4).map(tuple)


def check_ravel(indices, *arguments):
    got = run_everywhere(lambda *c, **o: gp.ravel_multi_index(c, *arguments, **o), *indices)
    # NumPy's dispatch finds a DeviceArray inside the tuple.
    assert_same_bits(np.ravel_multi_index(tuple(map(gp.to_device, indices)), *arguments), got)
    assert_same_bits(got, np.ravel_multi_index(indices, *arguments))


def check_unravel(flat, *arguments):
    wanted = np.unravel_index(flat.ravel(), *arguments)
    for route in (
        gp.unravel_index(flat, *arguments),
        np.unravel_index(gp.to_device(flat), *arguments),
    ):
        for got, axis in zip(route, wanted, strict=True):
            assert_same_bits(got, axis.reshape(flat.shape))


@given(SIZES, st.sampled_from("CF"), st.sampled_from(INTEGERS), st.data())
def test_random_coordinates(sizes, order, dtype, data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=len(sizes), min_side=0))
    modes = [data.draw(st.sampled_from(["raise", "clip", "wrap"])) for _ in sizes]
    low, high = max(np.iinfo(dtype).min, -(10**5)), min(np.iinfo(dtype).max, 10**5)
    ranges = [
        st.integers(0, min(size - 1, high)) if mode == "raise" else st.integers(low, high)
        for size, mode in zip(sizes, modes, strict=True)
    ]
    indices = [
        data.draw(hnp.arrays(dtype, shape, elements=elements))
        for shape, elements in zip(shapes.input_shapes, ranges, strict=True)
    ]
    check_ravel(tuple(indices), sizes, modes, order)


@given(SIZES, st.sampled_from("CF"), st.sampled_from(INTEGERS), st.data())
def test_random_flat_indices(sizes, order, dtype, data):
    elements = st.integers(0, min(int(np.prod(sizes)) - 1, np.iinfo(dtype).max))
    shape = hnp.array_shapes(min_dims=0, min_side=0)
    check_unravel(data.draw(hnp.arrays(dtype, shape, elements=elements)), sizes, order)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_chunks(layout):
    gp.configure(chunk_bytes=2**12)
    flat = LAYOUTS[layout](np.random.default_rng(0).integers(0, 6000, (70, 43)))
    check_unravel(flat, (10, 20, 30))
    check_ravel((flat, flat[0], flat[:, :1]), (6000, 7, 9), ("raise", "wrap", "clip"))


@pytest.mark.simulated
def test_there_and_back():
    flat = np.arange(1100, dtype="i4")
    check_unravel(flat, (11, 10, 10), "F")
    check_ravel(np.unravel_index(flat, (11, 10, 10)), (11, 10, 10))
    with pytest.raises(
        ValueError, match=r"index 1050 .* an array with size 1050, at position 1050"
    ):
        gp.unravel_index(gp.to_device(flat), (105, 10))
    with pytest.raises(ValueError, match=r"index -1 .* axis 1 with size 2000, at position 1099"):
        gp.ravel_multi_index((0, gp.to_device(flat[::-1] - 1)), (1, 2000))


def test_scalars_and_other_spellings():
    assert [type(axis) for axis in gp.unravel_index(5, (2, 3))] == [np.int64] * 2
    assert type(gp.ravel_multi_index((1, 2), (2, 3))) is np.int64
    assert gp.unravel_index(0, ()) == ()
    assert gp.unravel_index(True, 3) == (1,)
    assert gp.unravel_index(np.zeros(0, int), (0, 3))[1].shape == (0,)
    assert gp.ravel_multi_index(gp.asarray([[0, 1], [2, 0]]), np.array([2, 3])).tolist() == [2, 3]
    check_unravel(np.array([2**62 + 5]), (2**31, 2**31 + 1))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("unravel_index", ([0, -1], (2, 3)), ValueError, "index -1 .* at position 1"),
        ("unravel_index", ([0], (0, 3)), ValueError, "size 0"),
        ("unravel_index", (1, ()), ValueError, "size 1"),
        ("unravel_index", ([0], ()), ValueError, "single index"),
        ("unravel_index", ([], (2, 3)), TypeError, "float64"),
        ("unravel_index", (0, (2.0, 3)), TypeError, "integer"),
        ("unravel_index", (0, (-2, 3)), ValueError, "sizes from 0"),
        ("unravel_index", (0, (2**32, 2**31)), ValueError, r"2\*\*63"),
        ("unravel_index", (0, (2, 3), "K"), ValueError, "order"),
        ("ravel_multi_index", (([0], [3]), (2, 3)), ValueError, "axis 1 with size 3"),
        ("ravel_multi_index", (([0],), (2, 3)), ValueError, "each of the 2 axes"),
        ("ravel_multi_index", (([0.0], [0]), (2, 3)), TypeError, "float64"),
        ("ravel_multi_index", (([0], [0]), (0, 3), "wrap"), ValueError, "size 0"),
        ("ravel_multi_index", (([0, 1], [0, 1, 2]), (2, 3)), ValueError, "broadcast"),
        ("ravel_multi_index", ((0, 0), (2, 3), ["wrap"]), ValueError, "each of the 2 axes"),
        ("ravel_multi_index", ((0, 0), (2, 3), "fill"), ValueError, "mode"),
    ],
)
def test_errors_are_numpys(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(gp, name)(*arguments)
    with pytest.raises(error):
        getattr(np, name)(*arguments)

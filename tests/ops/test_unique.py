"""unique."""

import itertools

import numpy as np
import pytest
from groups import assert_same_results, keys_that_collide
from hypothesis import given
from hypothesis import strategies as st
from orderings import batches_of, comparable, keys_like, leave_room
from samples import LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def check(values, move=gp.to_device):
    _, index, inverse, counts = np.unique(comparable(values), True, True, True)
    firsts = values.ravel()[index].astype(values.dtype.newbyteorder("="))
    for array in (values, move(values)):
        assert_same_bits(gp.unique(array), firsts)
        results = gp.unique(array, True, True, True)
        for result, wanted in zip(results, (firsts, index, inverse, counts), strict=True):
            assert type(result) is type(array)
            assert_same_bits(result, wanted)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    for pattern, shape in itertools.product(["bits", "few"], [1, (20, 9), 140_001]):
        check(keys_like(pattern, shape, dtype))


@pytest.mark.parametrize("shape", [(), (0,), (0, 3)], ids=str)
def test_scalar_and_empty(shape):
    check(np.ones(shape))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    check(LAYOUTS[layout](keys_like("close", (4, 70, 3), "f4")), device_view)


def test_each_set_of_results():
    values = np.array([[4, 2, 4], [9, 2, 4]])
    for wanted in itertools.product([False, True], repeat=3):
        np.testing.assert_equal(gp.unique(values, *wanted), np.unique(values, *wanted))


def test_nans_are_one_value_and_so_are_zeros():
    values, counts = gp.unique([-np.nan, 3, -0.0, np.nan, 3, 0.0], return_counts=True)
    assert_same_bits(values, [-0.0, 3, -np.nan])
    assert counts.tolist() == [2, 2, 2]
    assert gp.unique(np.uint8([2, 0, 128]).view(bool), return_counts=True)[1].tolist() == [1, 2]


def check_hashed(values, *options, batch=10**6, **more):
    """A limit on batches has even a short array hashed, if it repeats. With none, it is sorted."""
    wanted = gp.unique(values, *options, **more, device="cpu")
    with batches_of(batch):
        for array in (values, gp.to_device(values)):
            assert_same_results(gp.unique(array, *options, **more), wanted)


@given(
    st.sampled_from(["few", "special", "equal", "close"]),
    st.sampled_from(ORDERED),
    st.integers(1, 3000),
    st.integers(64, 4000),
    st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_hashing_gives_what_sorting_does(pattern, dtype, length, batch, options):
    values = keys_like(pattern, length, dtype)
    check_hashed(values, *options[:3], equal_nan=options[3], batch=batch)


@pytest.mark.simulated
@pytest.mark.parametrize("equal_nan", [False, True])
def test_hashing_keeps_the_bits_of_zeros_and_nans(equal_nan):
    values = np.tile([-np.nan, 3, -0.0, np.nan, -7, 0.0], (50, 1))
    check_hashed(values, True, True, True, equal_nan=equal_nan, batch=200)


def test_hashing_keeps_the_first_true_byte():
    check_hashed(np.tile(np.uint8([0, 2, 128, 1]), 99).view(bool), True, True, True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_hashing_any_layout(layout):
    for batch in (100, 10**6):
        check_hashed(LAYOUTS[layout](keys_like("special", (4, 70, 3), "f4")), 1, 1, 1, batch=batch)


def test_hashing_keys_that_collide():
    with keys_that_collide(300) as keys:
        check_hashed(np.tile(keys, 30), True, True, True)


@pytest.mark.parametrize("kind", ["few", "late zero and NaN", "late values", "distinct"])
def test_long_arrays(kind, engine):
    """Late values are hashed until they prove too many, and the rest is then sorted."""
    length = 2**18 + 77 if engine == "cpu" else 2**22 + 77
    values = np.random.default_rng(0).integers(1, 1000, length).astype("f4")
    if kind == "late zero and NaN":
        values[-4:] = -0.0, 0.0, -np.nan, np.nan
    elif kind != "few":
        count = length if kind == "distinct" else length // 6
        values[-count:] = -np.arange(count)
    check(values)


@pytest.mark.parametrize("engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True)
def test_a_host_array_crosses_once_if_its_values_fit():
    values = np.random.default_rng(0).integers(0, 5000, 2**23 + 5)
    leave_room(values.nbytes // 4)
    before = gp.stats()["bytes_to_device"]
    found = gp.unique(values, True, True, True)
    assert gp.stats()["bytes_to_device"] - before < 1.01 * values.nbytes
    assert_same_results(found, np.unique(values, True, True, True))
    values %= 2
    values[::3] = np.arange(len(values[::3])) // 4  # which are worth hashing, but do not fit
    assert_same_results(gp.unique(values, False, True), np.unique(values, False, True))


# ---- Along an axis ----


def check_slices(values, axis, move=gp.to_device):
    _, index, inverse, counts = np.unique(comparable(values), True, True, True, axis)
    firsts = values.take(index, axis).astype(values.dtype.newbyteorder("="))
    for array in (values, move(values)):
        assert_same_bits(gp.unique(array, axis=axis), firsts)
        found = gp.unique(array, True, True, True, axis)
        assert_same_results(found, (firsts, index, inverse, counts))


@given(
    st.sampled_from(["few", "special", "equal", "close", "bits"]),
    st.sampled_from(ORDERED),
    st.lists(st.integers(1, 9), min_size=2, max_size=3),
    st.integers(-2, 1),
)
def test_slices_of_any_dtype(pattern, dtype, shape, axis):
    values = keys_like(pattern, shape, dtype)
    if np.dtype(dtype).kind not in "biu":  # NumPy's order of slices with these is not a total one
        values[comparable(values) != comparable(values)] = np.ones((), dtype)
    picks = np.random.default_rng(0).integers(0, shape[axis], 30)
    check_slices(values.take(picks, axis), axis)


@pytest.mark.parametrize(
    ("dtype", "width"), [simulated("i8", 3), ("f4", 5), ("u1", 700), ("?", 70), ("i8", 300)]
)
def test_rows_that_differ_in_one_column(dtype, width):
    rng = np.random.default_rng(0)
    rows = np.tile(sample(width, dtype), (200, 1))
    rows[np.arange(200), rng.choice([0, width // 2, width - 1], 200)] = rng.integers(0, 3, 200)
    check_slices(rows, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_slices_of_any_layout(layout):
    check_slices(LAYOUTS[layout](sample((4, 70, 2), "u2") % 2), 1, device_view)


def test_a_slice_with_a_nan_equals_no_other():
    rows = np.array([[1, np.nan], [0.0, 2], [1, np.nan], [-0.0, 2], [1, 5]])
    found, index, counts = gp.unique(rows, True, False, True, 0)
    assert (index.tolist(), counts.tolist()) == ([1, 4, 0, 2], [2, 1, 1, 1])
    assert_same_bits(found, rows[index])
    assert gp.unique(rows[:, 1], axis=0).shape == (3,)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (2, 0, 2)], ids=str)
def test_empty_slices(shape):
    check_slices(np.ones(shape), 0)


def test_numpy_dispatches_slices():
    found = np.unique(gp.to_device([[2, 7], [0, 1], [2, 7]]), axis=0)
    assert (type(found), found.tolist()) == (gp.DeviceArray, [[0, 1], [2, 7]])


def test_errors():
    with pytest.raises(np.exceptions.AxisError):
        gp.unique([[1]], axis=2)
    with pytest.raises(TypeError, match="complex"):
        gp.unique([[1j]], axis=0)
    with pytest.raises(TypeError, match="complex"):
        gp.unique([1j])

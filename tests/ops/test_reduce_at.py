"""reduce_at, and add_at by a tuple of indices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from samples import LAYOUTS, ORDERED, TIMES, sample, with_nans
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
EXTREMES = pytest.mark.parametrize("op", ["min", "max"])
MOVES = pytest.mark.parametrize("move", [np.array, gp.to_device], ids=["host", "device"])


def check_at(a, indices, values, op, layout="c"):
    """Every route gives NumPy's values, and the same bits."""
    wanted = a.copy()
    with np.errstate(invalid="ignore"):
        UFUNCS[op].at(wanted, indices, values)
    host, cpu, resident, mixed = (LAYOUTS[layout](a.copy()) for _ in range(4))
    resident, mixed = device_view(resident), device_view(mixed)
    moved = tuple(map(gp.to_device, indices)) if type(indices) is tuple else gp.to_device(indices)
    gp.reduce_at(host, indices, values, op)
    gp.reduce_at(cpu, indices, values, UFUNCS[op], device="cpu")
    UFUNCS[op].at(resident, moved, gp.to_device(values))
    gp.reduce_at(mixed, indices, values, op)
    if a.dtype.kind in "biumM":
        np.testing.assert_array_equal(host, wanted)
    else:
        np.testing.assert_array_equal(host.astype("c16"), wanted.astype("c16"))
    for other in cpu, resident, mixed:
        assert_same_bits(np.asarray(other).astype(a.dtype), host.astype(a.dtype))


def spotted(shape, dtype, seed):
    values = sample(shape, dtype, seed)
    return values if dtype.kind in "biu" else with_nans(values, 0.02, seed)


@given(st.data())
def test_random_updates(data):
    op = data.draw(st.sampled_from(list(UFUNCS)))
    dtype = data.draw(st.sampled_from(["i2", "u8", "f4", "c16"] if op == "sum" else ORDERED))
    shape = data.draw(hnp.array_shapes(max_dims=3, max_side=9))
    count = data.draw(st.integers(1, len(shape)))
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=count, min_side=0, max_side=7))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    index_dtype = data.draw(st.sampled_from(["i1", "i4", "i8", "u1", "u4"]))
    from_end = index_dtype[0] == "i" and data.draw(st.booleans())
    indices = tuple(
        rng.integers(-size * from_end, size, part, index_dtype)
        for size, part in zip(shape, shapes.input_shapes, strict=False)
    )
    selected = shapes.result_shape + shape[count:]
    spread = tuple(data.draw(st.sampled_from([size, 1])) for size in selected)
    spread = spread[data.draw(st.integers(0, len(spread))) :]
    if op == "sum":
        a, values = (rng.integers(0, 99, size).astype(dtype) for size in (shape, spread))
    else:
        a, values = spotted(shape, dtype, 1), spotted(selected or 1, dtype, 2)
        values = np.resize(values, spread)
    gp.configure(chunk_bytes=data.draw(st.sampled_from([2**10, 2**20])))
    layout = data.draw(st.sampled_from(["c", "swapped", "misaligned"]))
    check_at(a, indices, np.asarray(values), op, "c" if a.dtype.kind == "V" else layout)


@EXTREMES
@pytest.mark.parametrize("dtype", [simulated(np.dtype("f4")), *ORDERED], ids=str)
@pytest.mark.parametrize("rows", [7, 9000])
def test_dtypes_into_small_and_large_targets(op, dtype, rows):
    indices = np.random.default_rng(0).integers(0, rows, 301)
    check_at(spotted(rows, dtype, 1), indices, spotted(301, dtype, 2), op)


@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("count", [5, 700])
@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"broadcast", "read-only"}))
def test_tuples_into_any_layout(op, count, layout):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 99, (12, 10, 3)).astype("f4")
    if not LAYOUTS[layout](a).flags.writeable:
        pytest.skip("it cannot be written")
    indices = rng.integers(-12, 12, count).repeat(2), rng.integers(-10, 10, count).repeat(2)
    gp.configure(chunk_bytes=2**12)
    check_at(a, indices, rng.integers(0, 99, (2 * count, 3)).astype("f4"), op, layout)


@pytest.mark.simulated
@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("rows", [3, 500])
def test_negative_indices_tuples_and_masks(op, rows):
    a = np.arange(rows * 4.0).reshape(rows, 4) % 7
    check_at(a, np.array([0, -1, 2, -3, 2]), np.arange(5.0)[:, None], op)
    check_at(a, (np.array([[0], [-1], [0]]), np.array([3, 1, 3])), np.array(3.0), op)
    check_at(a, (np.array(1), np.arange(4) > 1), np.array([9.0, -9.0]), op)


@EXTREMES
@pytest.mark.parametrize("rows", [1, 256, 2**17])
def test_many_skewed_indices(op, rows):
    indices = np.minimum(np.random.default_rng(0).zipf(1.3, 300_001) - 1, rows - 1)
    gp.configure(chunk_bytes=2**19)
    check_at(sample(rows, np.dtype("f4")), indices, sample(300_001, np.dtype("f4"), 1), op)


@EXTREMES
@pytest.mark.parametrize(
    ("a", "values"),
    [
        (np.float32([np.inf, -np.inf, 1]), np.int64([2**63 - 1, -(2**63), 0])),
        (np.float32([-1, -1, 1]), np.uint64([0, 2**64 - 1, 0])),
        (np.float16([1, 1, 1]), np.float64([1.0001, 0.3, np.nan])),
        (np.int64([-5, 5, 0]), np.uint64([0, 0, 9])),
        (np.uint64([2**40, 0, 7]), np.int64([3, 0, 9])),
        (np.int64([2**63 - 1, -(2**63), 0]), np.int64([2**63 - 1, -(2**63), 2**63 - 1])),
        (np.int8([-3, 0, 3]), np.array([True, True, False])),
        (np.array([5000, "NaT", 0], "M8[ms]"), np.array([4, 1, "NaT"], "M8[s]")),
        (np.array([5, "NaT", 0], "m8[s]"), np.array([4, 1, 1])),
    ],
)
def test_values_of_another_dtype(op, a, values):
    check_at(a, np.arange(3), values, op)


def test_a_wide_value_that_loses_need_not_fit():
    check_at(np.int32([5, 5]), np.arange(2), np.int64([2**63 - 1, 4]), "min")


@MOVES
def test_negative_zero_is_the_lower_zero(move):
    for op, wanted in ("min", -0.0), ("max", 0.0):
        a = move(np.array([0.0, -0.0]))
        gp.reduce_at(a, [0, 1], [-0.0, 0.0], op)
        assert_same_bits(a, np.full(2, wanted))


@MOVES
def test_the_target_may_be_its_own_indices_and_values(move):
    a = move(np.array([3, 0, 1, 2]))
    gp.reduce_at(a, a, a[::-1], "max")
    assert a.tolist() == [3, 0, 3, 2]


@MOVES
@pytest.mark.parametrize("op", ["sum", simulated("min")])
@pytest.mark.parametrize("rows", [3, 9000])
@pytest.mark.parametrize("bad", [np.int64(9000), np.int32(-9001), np.uint64(2**64 - 1)], ids=str)
def test_the_first_bad_index_is_named_and_nothing_changes(move, op, rows, bad):
    gp.configure(chunk_bytes=2**12)
    a, indices = move(np.ones((rows, 2))), np.zeros(1200, bad.dtype)
    indices[[700, 701, 1100]] = bad
    message = f"index {bad} is out of bounds for axis 0 with size {rows}, at position 700$"
    with pytest.raises(IndexError, match=message):
        gp.reduce_at(a, move(indices), -1, op)
    with pytest.raises(IndexError, match=r"axis 1 with size 2, at position \(7, 0\)"):
        gp.reduce_at(a, (0, move(indices.reshape(12, 100))), -1, op)
    assert np.all(np.asarray(a) == 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.zeros(2), [0], 1, "mul"), ValueError, "'min' or 'max', not 'mul'"),
        ((np.zeros(0), [0], 1, "min"), IndexError, "size 0, at position 0"),
        ((np.zeros((2, 0)), [0, 2], 1, "min"), IndexError, "size 2, at position 1"),
        ((np.zeros(2), (), 1, "min"), IndexError, "not 0"),
        ((np.zeros((2, 2)), (slice(None), [0]), 1, "min"), TypeError, "index a view"),
        ((np.zeros((2, 2)), ([0, 1], [0, 1, 0]), 1, "max"), IndexError, "do not broadcast"),
        ((np.zeros((2, 3)), ([0], [True, False]), 1, "max"), IndexError, "mask"),
        ((np.zeros(2), [0, 1], [1, 2, 3], "max"), ValueError, "broadcast"),
        ((np.zeros(2, "c8"), [0], 1, "min"), TypeError, "complex64"),
        ((np.zeros(2, int), [0], 0.5, "min"), TypeError, "cannot take float64"),
        ((np.zeros(2, "u1"), [0], -1, "max"), OverflowError, "-1 does not fit"),
        ((np.zeros(2, TIMES[0]), [0], 1, "min"), TypeError, "cannot take int64"),
        ((np.zeros(2, int), [0], np.ones(1, TIMES[1]), "min"), TypeError, "timedelta"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        gp.reduce_at(*arguments)

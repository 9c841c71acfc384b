"""segmented_reduce with indices= and weights=, against the separate steps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import INTEGERS, LAYOUTS, NUMBERS, SEGMENT_PATTERNS, offsets_of, sample
from support import assert_same_bits, device_view, quietly, raises_by_the_next_wait, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def gathered(a, offsets, indices, weights=None, **options):
    return gp.segmented_reduce(a, offsets, indices=indices, weights=weights, **options)


def weighted(a, offsets, weights=None, **options):
    return gathered(a, offsets, None, weights, **options)


def check(a, offsets, indices, weights, **options):
    rows = a if indices is None else a[indices]
    if weights is not None:
        rows = gp.multiply(rows, weights.reshape(-1, *(1,) * (a.ndim - 1)))
    wanted = quietly(gp.segmented_reduce, rows, offsets, **options)
    lists = [array for array in (indices, weights) if array is not None]
    function = weighted if indices is None else gathered
    if wanted is None:
        with pytest.raises(TypeError):
            function(a, offsets, *lists, **options)
    else:
        assert_same_bits(run_everywhere(function, a, offsets, *lists, **options), wanted)


def some_indices(count, rows, dtype="i4"):
    return np.random.default_rng(count).integers(-rows, rows, count).astype(dtype)


@given(
    st.sampled_from(["sum", "prod", "min", "max", "xor", "mean", "argmin", "argmax"]),
    st.sampled_from(NUMBERS),
    st.sampled_from([None, None, "same", "same", *NUMBERS]),
    st.sampled_from([(), (), (1,), (3,), (8,), (2, 34)]),
    st.sampled_from(SEGMENT_PATTERNS),
    st.sampled_from([2, 50, 9001]),
    st.sampled_from([None, 7, 1000]),
    st.sampled_from([None, 2**14]),
)
def test_random_products(op, dtype, factors, row, pattern, count, rows, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    a, offsets = sample((rows or count, *row), dtype), offsets_of(pattern, count)
    weights = None if factors is None else sample(count, dtype if factors == "same" else factors, 1)
    check(a, offsets, rows and some_indices(count, rows), weights, op=op)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize(("count", "row"), [(9001, ()), (300, (3,)), (300, (36,))], ids=str)
def test_every_kernel(dtype, count, row):
    a, offsets = sample((20, *row), dtype), offsets_of("power_law", count)
    check(a, offsets, some_indices(count, 20), sample(count, dtype, 1))
    check(a, offsets, some_indices(count, 20, "i8"), None, op="min")


@pytest.mark.parametrize("pattern", ["small", "giant", "power_law"])
@pytest.mark.parametrize(("count", "row"), [(2_500_001, ()), (70_001, (64,))], ids=str)
def test_many_tiles(pattern, count, row):
    a, offsets = sample((1001, *row), "f4"), offsets_of(pattern, count)
    check(a, offsets, some_indices(count, 1001), sample(count, "f4", 1))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_every_dtype_of_indices(dtype):
    check(
        sample(99, "f4"), offsets_of("small", 500), abs(some_indices(500, 98)).astype(dtype), None
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    for row in [(), (4, 8)]:
        arrays = (
            sample((50, *row), "f4"),
            offsets_of("small", 700),
            some_indices(700, 50),
            sample(700, "f4"),
        )
        for move in (np.asarray, device_view):
            assert_same_bits(
                gathered(*(move(LAYOUTS[layout](x)) for x in arrays)), gathered(*arrays)
            )


@pytest.mark.parametrize("moved", range(4))
def test_one_operand_on_the_device(moved):
    arrays = [sample(50, "f4"), offsets_of("small", 700), some_indices(700, 50), sample(700, "f4")]
    wanted = gathered(*arrays)
    arrays[moved] = gp.to_device(arrays[moved])
    assert_same_bits(gathered(*arrays).to_numpy(), wanted)


def test_other_options():
    arrays = sample(50, "f2"), offsets_of("mostly_empty", 700), some_indices(700, 50)
    for weights in (None, sample(700, "f2")):
        for options in [
            {"dtype": "f4"},
            {"dtype": "i1"},
            {"initial": 3},
            {"op": "max", "initial": 0},
        ]:
            check(*arrays, weights, **options)
    check(sample(50, "M8[s]"), *arrays[1:], None, op="max")


def test_empty():
    assert gathered(np.zeros((0, 2)), [0, 0], [], []).tolist() == [[0, 0]]
    assert gathered(np.zeros((3, 0)), [0, 2], [0, 1]).shape == (1, 0)


@pytest.mark.simulated
@pytest.mark.parametrize("op", ["sum", "argmax"])
def test_indices_outside_the_offsets_are_never_read(op):
    indices = np.array([99, 1, 0, 2, -99])
    got = run_everywhere(
        gathered, np.array([1.0, 2.0, 4.0]), np.array([1, 3, 3, 4]), indices, op=op
    )
    assert got.tolist() == ([3, 0, 4] if op == "sum" else [1, -1, 3])


@pytest.mark.simulated
@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
@pytest.mark.parametrize("op", ["sum", "prod"])
@pytest.mark.parametrize("bad", [5, -6, 2**40, -(2**63), 2**64 - 1])
def test_a_bad_index_is_named_by_its_position(move, op, bad):
    gp.configure(chunk_bytes=2**14)
    indices = np.zeros(9000, np.array(bad).dtype)
    indices[8191] = bad
    with raises_by_the_next_wait(IndexError, "out of bounds .* position 8191"):
        gathered(move(np.ones(5)), move([3, 9000]), move(indices), op=op)


@pytest.mark.parametrize(
    ("a", "indices", "weights", "error", "message"),
    [
        ([1.0], [0.0], None, TypeError, "indices must be integers"),
        ([1.0], [True], None, TypeError, "flatnonzero"),
        ([1.0], [[0]], None, ValueError, "1-d"),
        ([], [0], None, IndexError, "size 0"),
        ([1.0], [], None, ValueError, "within 0 to 0"),
        ([1.0, 2.0], [0], [1, 2], ValueError, r"shape \(2,\), but one for each row makes \(1,\)"),
        ([1.0], None, 2.0, ValueError, r"shape \(\)"),
        (np.ones(1, "m8[s]"), None, [2], TypeError, "multiplies numbers"),
    ],
)
def test_errors(a, indices, weights, error, message):
    with pytest.raises(error, match=message):
        gathered(a, [0, 1], indices, weights)

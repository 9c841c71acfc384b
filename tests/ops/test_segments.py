"""segmented_reduce and segmented_scan, against NumPy on each segment."""

import itertools
import warnings

import numpy as np
import pytest
from orderings import comparable
from reference import UFUNCS, Expected, assert_close, expect, identity
from samples import (
    BITWISE,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    SEGMENT_PATTERNS,
    factors,
    offsets_of,
    sample,
    with_nans,
)
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

CASES = [
    *itertools.product(["add", "mul"], NUMBERS),
    *itertools.product(["min", "max"], ORDERED),
    *itertools.product(["and", "or", "xor"], BITWISE),
]


def expect_segment(part, op, scans, options):
    if scans:
        return expect("scan", [part], {"op": op, "axis": 0, **options})
    if len(part) == 0 and op in ("min", "max") and options.get("initial") is None:
        nothing = identity(op, np.dtype(options.get("dtype", part.dtype)))
        return Expected(nothing.dtype, np.full((1, *part.shape[1:]), nothing))
    return expect("reduce", [part], {"op": op, "axis": 0, "keepdims": True, **options})


def check(function, a, offsets, op="add", **options):
    result, scans = (
        run_everywhere(function, a, offsets, op=op, **options),
        function is gp.segmented_scan,
    )
    assert len(result) == (len(a) if scans else len(offsets) - 1)
    with warnings.catch_warnings(action="ignore"):
        for k, (first, end) in enumerate(itertools.pairwise(offsets)):
            got = result[first:end] if scans else result[k : k + 1]
            assert_close(got, expect_segment(a[first:end], op, scans, options))
    return result


def documented_scan(values, offsets):
    """The sums as docs/numerics.md states them."""
    result, positions = values.copy(), np.arange(len(values))
    starts = np.repeat(offsets[:-1], np.diff(offsets))
    for half in (2**level for level in range(len(values).bit_length())):
        right = positions[(positions & half != 0) & (starts < positions & -half)]
        result[right] = result[(right & -half) - 1] + result[right]
    return result


def check_documented_order(values, offsets):
    inclusive, filled = documented_scan(values, offsets), np.diff(offsets) > 0
    exclusive = np.roll(inclusive, 1, axis=0)
    exclusive[offsets[:-1][filled]] = 0
    totals = np.zeros((len(filled), *values.shape[1:]), values.dtype)
    totals[filled] = inclusive[offsets[1:][filled] - 1]
    assert_same_bits(run_everywhere(gp.segmented_scan, values, offsets), inclusive)
    assert_same_bits(run_everywhere(gp.segmented_scan, values, offsets, exclusive=True), exclusive)
    assert_same_bits(run_everywhere(gp.segmented_reduce, values, offsets), totals)


@pytest.mark.simulated
@pytest.mark.parametrize(("op", "dtype"), CASES, ids=str)
def test_every_operator_and_dtype(op, dtype):
    offsets = np.array([0, 0, 1, 4, 4, 64, 65, 700, 9001, 9003, 9003])
    a = (factors if op in ("mul", "and") else sample)(offsets[-1], dtype)
    if op in ("min", "max"):
        a[:700] = with_nans(a[:700], 0.004)
    check(gp.segmented_reduce, a, offsets, op)
    check(gp.segmented_reduce, a, offsets, op, initial=a[-1])
    check(gp.segmented_scan, a, offsets, op)
    check(gp.segmented_scan, a, offsets, op, exclusive=True)


@pytest.mark.parametrize("pattern", SEGMENT_PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "c16"])
def test_the_documented_order_under_any_skew(pattern, dtype):
    for length in (1, 63, 65, 8192, 70_001):
        check_documented_order(sample(length, dtype), offsets_of(pattern, length))


@pytest.mark.parametrize(
    "shape", [(9001, 2), (5000, 3), (2100, 33), (700, 2, 100), (5, 999)], ids=str
)
@pytest.mark.parametrize("pattern", ["small", "giant", "power_law"])
def test_rows(shape, pattern):
    for dtype in ("f4", "f8"):
        check_documented_order(sample(shape, dtype), offsets_of(pattern, shape[0]))


@pytest.mark.parametrize("pattern", ["giant", "power_law"])
def test_several_tiers_of_look_back(pattern):
    values, offsets = sample(2_500_001, "i4"), offsets_of(pattern, 2_500_001)
    sums = np.append(0, np.cumsum(values))
    assert_same_bits(run_everywhere(gp.segmented_reduce, values, offsets), np.diff(sums[offsets]))
    wanted = sums[1:] - np.repeat(sums[offsets[:-1]], np.diff(offsets))
    assert_same_bits(run_everywhere(gp.segmented_scan, values, offsets), wanted)
    run_everywhere(gp.segmented_reduce, values.astype("f4"), offsets)


@pytest.mark.parametrize("chunk_bytes", [1, 1000, 2**16])
@pytest.mark.parametrize("pattern", ["small", "thousands", "giant", "aligned"])
def test_segments_span_chunks(chunk_bytes, pattern):
    gp.configure(chunk_bytes=chunk_bytes, threads=3)
    for shape in [(2 * chunk_bytes + 2100,), (chunk_bytes // 2 + 300, 3), (200, 150)]:
        values, offsets = sample(shape, "f4"), offsets_of(pattern, shape[0])
        check_documented_order(values, offsets)
        run_everywhere(gp.segmented_reduce, values.astype("f2"), offsets)


def test_very_wide_rows():
    for shape in [(5, 40_000), (5, 3, 9000), (5, 1, 2, 20_000)]:
        check_documented_order(sample(shape, "f4"), np.array([0, 2, 2, 5]))


def test_one_segment_gives_the_bits_of_the_plain_operations():
    a = sample(100_003, "f4")
    assert_same_bits(gp.segmented_scan(a, [0, len(a)]), gp.cumsum(a))
    assert_same_bits(gp.segmented_reduce(a, [0, len(a)])[0], gp.sum(a))


def test_a_small_segment_after_large_values_keeps_its_precision():
    for large in (1e30, np.inf, np.nan):
        a = np.append(np.full(40_001, large), [1e-20, 2e-20]).astype("f4")
        offsets = np.array([0, 40_001, 40_003])
        assert run_everywhere(gp.segmented_reduce, a, offsets)[1] == a[-2] + a[-1]
        assert run_everywhere(gp.segmented_scan, a, offsets)[-2] == a[-2]


def test_signed_zeros_are_numpys():
    zeros, offsets = np.full(4, -0.0), np.array([0, 1, 4])
    assert_same_bits(run_everywhere(gp.segmented_scan, zeros, offsets), zeros)
    assert_same_bits(run_everywhere(gp.segmented_reduce, zeros, offsets), np.zeros(2))


def test_16_bit_floats_add_in_float32():
    assert gp.segmented_reduce(np.ones(5003, "f2"), [0, 3, 5003]).tolist() == [3, 5000]


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("i4", "i1"),
        ("i8", "i4"),
        ("u1", "f4"),
        ("f8", "f2"),
        ("f8", "i4"),
        ("f4", "c16"),
        ("i2", "?"),
    ],
)
def test_dtype(source, dtype):
    a, offsets = (sample(300, source) * 7).astype(source), np.array([0, 5, 5, 300])
    for op in ["add"] + ["max"] * (dtype != "c16"):
        check(gp.segmented_reduce, a, offsets, op, dtype=dtype)
        check(gp.segmented_scan, a, offsets, op, dtype=dtype, exclusive=True)


def test_ufuncs_as_operators():
    for name, ufunc in UFUNCS.items():
        assert_same_bits(gp.segmented_scan([5, 3, 6], [0, 3], ufunc), gp.scan([5, 3, 6], name))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    for shape in [(3000,), (300, 5, 7)]:
        a, offsets = sample(shape, "f4"), offsets_of("small", shape[0])
        moves = itertools.product([np.asarray, device_view], repeat=2)
        for function, pair in itertools.product([gp.segmented_reduce, gp.segmented_scan], moves):
            moved = [move(LAYOUTS[layout](x)) for move, x in zip(pair, (a, offsets), strict=True)]
            assert_same_bits(function(*moved), function(a, offsets))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_every_dtype_of_offsets(dtype):
    check(gp.segmented_reduce, np.arange(120), offsets_of("small", 120).astype(dtype))


def test_empty():
    for shape, offsets in [((0,), [0]), ((0,), [0, 0, 0]), ((0, 3), [0, 0]), ((4, 0), [0, 0, 4])]:
        check(gp.segmented_reduce, np.zeros(shape), np.array(offsets), "max")
        check(gp.segmented_scan, np.zeros(shape), np.array(offsets))


@pytest.mark.parametrize("function", [gp.segmented_reduce, gp.segmented_scan])
@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_bad_offsets(function, move):
    a = np.ones(50_000)
    falling = np.arange(50_001)
    falling[31_007] = 2**40
    for offsets, message in [
        ([-1, 50_000], r"within 0 to 50000, but offsets\[0\] is -1"),
        ([0, 50_001], r"offsets\[1\] is 50001$"),
        ([9, 8], r"offsets\[0\] is 9 and the next is 8"),
        ([7, 50_007], r"Arrow, \.values and not \.flatten\(\)"),
        ([0, 9, 8, 50_000], r"offsets\[1\] is 9 and the next is 8"),
        ([0, -(2**63), 50_000], "fall"),
        (np.uint64([0, 2**64 - 1, 50_000]), "fall"),
        (np.uint32([0, 2**32 - 1, 50_000]), r"offsets\[1\] is 4294967295 and the next is 50000"),
        (np.uint64([0, 2**64 - 1]), "is 18446744073709551615$"),
        (falling, r"offsets\[31007\]"),
        (np.zeros(0, int), "not empty"),
        ([[0, 50_000]], "1-d"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(move(a), move(offsets))
    assert float(function(move(a), move([0, 50_000]))[-1]) == 50_000


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1.0], [0.0, 1.0]), TypeError, "float64"),
        ((1.0, [0, 1]), ValueError, "scalar"),
        (([1.0], [0, 1], "xor"), TypeError, "xor"),
        (([1j], [0, 1], "max"), TypeError, "complex"),
        (([1], [0, 1], "median"), ValueError, "op must be"),
    ],
)
def test_errors(arguments, error, message):
    for function in (gp.segmented_reduce, gp.segmented_scan):
        with pytest.raises(error, match=message):
            function(*arguments)


@pytest.mark.parametrize("shape", [(2_500_000,), (700, 5, 1001), (300, 3, 7001)], ids=str)
def test_empty_segments_in_a_large_result(shape):
    values = np.arange(np.prod(shape)).reshape(shape)
    offsets = np.sort(np.append(np.arange(len(values) + 1), [0, 5, 5, len(values) // 2]))
    wanted = np.zeros((len(offsets) - 1, *shape[1:]), values.dtype)
    wanted[np.diff(offsets) > 0] = values
    assert_same_bits(gp.segmented_reduce(values, offsets), wanted)


@pytest.mark.simulated
@pytest.mark.parametrize(
    "offsets", [[3, 4, 4, 8999], [0, 70], [33, 9001], [5], [9001, 9001]], ids=str
)
def test_the_offsets_of_a_slice(offsets):
    a, offsets = sample(9001, "f4"), np.int32(offsets)
    for function in (gp.segmented_reduce, gp.segmented_scan, gp.segmented_sort):
        wanted = function(a[offsets[0] : offsets[-1]], offsets - offsets[0])
        assert_same_bits(run_everywhere(function, a, offsets), wanted)
    order = run_everywhere(gp.segmented_argsort, a, offsets)
    assert_same_bits(a[order], wanted)


@pytest.mark.parametrize("pattern", ["small", simulated("power_law"), "giant"])
@pytest.mark.parametrize("shape", [(9001,), (300, 7)], ids=str)
@pytest.mark.parametrize("exclusive", [False, True])
def test_a_reverse_scan_is_the_scan_of_the_mirror_image(pattern, shape, exclusive):
    a, offsets = sample(shape, "f4"), offsets_of(pattern, shape[0] - 9) + 5
    wanted = gp.segmented_scan(a[::-1], len(a) - offsets[::-1], exclusive=exclusive)[::-1]
    for chunk_bytes in (None, 4096):
        gp.configure(chunk_bytes=chunk_bytes)
        got = run_everywhere(gp.segmented_scan, a, offsets, reverse=True, exclusive=exclusive)
        assert_same_bits(got, wanted)


def check_positions(a, offsets):
    for op in ("argmin", "argmax"):
        wanted = np.full((len(offsets) - 1, *a.shape[1:]), -1)
        for k, (first, end) in enumerate(itertools.pairwise(offsets)):
            if first < end:
                wanted[k] = first + getattr(np, op)(comparable(a[first:end]), 0)
        assert_same_bits(run_everywhere(gp.segmented_reduce, a, offsets, op=op), wanted)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_positions_of_every_dtype(dtype):
    a = with_nans(sample(9003, dtype), 0.001)
    check_positions(a, np.array([2, 2, 3, 64, 65, 700, 9001, 9001]))


@pytest.mark.parametrize("pattern", ["small", "giant", "power_law", "mostly_empty"])
@pytest.mark.parametrize("shape", [(30_001,), (3001, 7), (70, 2, 301)], ids=str)
@pytest.mark.parametrize("chunk_bytes", [None, 2**14])
def test_the_first_of_equal_extremes(pattern, shape, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    check_positions(sample(shape, "i4") % 5, offsets_of(pattern, shape[0]))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_means(dtype):
    a, offsets = sample((3000, 2), dtype), np.array([1, 1, 2, 5, 2999], "u2")
    got = run_everywhere(gp.segmented_reduce, a, offsets, op="mean")
    assert np.isnan(got[0]).all()
    for k in range(1, len(got)):
        assert_close(got[k], expect("mean", [a[offsets[k] : offsets[k + 1]]], {"axis": 0}))


def test_a_mean_neither_overflows_nor_cancels():
    assert gp.segmented_reduce([2**60, 1, -(2**60)], [0, 3], "mean") == 1 / 3
    assert gp.segmented_reduce(np.full(3, 2**64 - 2**11), [0, 2], "mean") == 2**64 - 2**11
    assert gp.segmented_reduce(np.full(9, 2**62), [0, 9], "mean") == 2**62
    assert gp.segmented_reduce(np.full(9, 60_000, "f2"), [0, 9], "mean") == 60_000
    assert gp.segmented_reduce([1, 2], [0, 2], "mean", dtype="f4").dtype == "f4"


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("mean", {"initial": 0}, "initial="),
        ("mean", {"dtype": int}, "float or complex"),
        ("argmin", {"initial": 0}, "initial="),
        ("argmax", {"dtype": "i4"}, "dtype="),
    ],
)
def test_options_that_mean_nothing(op, options, message):
    with pytest.raises(TypeError, match=message):
        gp.segmented_reduce([1, 2], [0, 2], op, **options)


@pytest.mark.parametrize("shape", [(9001,), (300, 7), (11, 601)], ids=str)
@pytest.mark.parametrize("share", [0.3, 0.999])
def test_totals_move_apart_a_stretch_at_a_time(shape, share):
    filled = np.random.default_rng(0).random(shape[0]) < share
    filled[1] = False
    values, wanted = sample((filled.sum(), *shape[1:]), "i8"), np.zeros(shape, int)
    wanted[filled] = values
    gp.configure(chunk_bytes=4096)
    assert_same_bits(gp.segmented_reduce(values, np.append(0, filled.cumsum())), wanted)


def test_rows_with_few_elements_in_memory():
    for move in (np.asarray, gp.to_device):
        for shape in [(0, 2**40), (0, 2**20, 2**20)]:
            assert gp.segmented_reduce(move(np.empty(shape)), [0]).shape == shape
            assert gp.segmented_scan(move(np.empty(shape)), [0, 0]).shape == shape
        assert gp.segmented_reduce(move(np.empty((2, 2**40, 0))), [0, 0, 2]).shape == (2, 2**40, 0)
    for values in (np.empty((0, 2**42)), np.broadcast_to(1.0, (2, 2**42))):
        with pytest.raises(gp.OutOfMemoryError):
            gp.segmented_reduce(values, [0, len(values)])
    with pytest.raises(gp.OutOfMemoryError):
        gp.segmented_reduce(np.broadcast_to(True, 2**63 - 1), [0, 2**63 - 1])


def test_the_dtype_may_be_pytorchs():
    torch = pytest.importorskip("torch")
    for function in (gp.segmented_reduce, gp.segmented_scan):
        wanted = function([1, 2], [0, 0, 2], dtype="f4")
        assert_same_bits(function([1, 2], [0, 0, 2], dtype=torch.float32), wanted)


@pytest.mark.parametrize("chunk_bytes", [None, 1000])
@pytest.mark.parametrize("shape", [(30_001,), (3001, 7)], ids=str)
def test_narrow_totals_of_many_chunks(shape, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    values = sample(shape, "i1")
    starts = np.flatnonzero(
        (np.arange(len(values)) % 3 == 0) & (np.arange(len(values)) % 1000 < 400)
    )
    offsets = np.append(starts, [len(values)] * 2)
    got = run_everywhere(gp.segmented_reduce, values, offsets=offsets, dtype="i1")
    assert_same_bits(got[:-1], np.add.reduceat(values, starts, dtype="i1"))
    assert not got[-1].any()


@pytest.mark.parametrize("count", [simulated(2**14), simulated(2**14 + 1), 2**13 + 1])
def test_as_many_segments_as_one_block_marks(count):
    lengths = sample(count, "u1") % 3
    offsets, values = np.append(0, np.cumsum(lengths, dtype=int)), sample(int(lengths.sum()), "i4")
    wanted = np.diff(np.append(0, np.cumsum(values))[offsets])
    for check in (True, False):
        assert_same_bits(run_everywhere(gp.segmented_reduce, values, offsets, check=check), wanted)
    offsets[-9] = 0
    with pytest.raises(ValueError, match="must not fall"):
        gp.segmented_reduce(gp.to_device(values), gp.to_device(offsets))

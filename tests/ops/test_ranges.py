"""segment_ids, local_index, expand_ranges and repeat with a size, against plain loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import INTEGERS, LAYOUTS, SEGMENT_PATTERNS, offsets_of, sample
from support import assert_same_bits, device_view, raises_by_the_next_wait, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

LENGTHS = st.lists(st.sampled_from([0, 0, 1, 2, 3, 40, 2100]), max_size=30)
each_place = pytest.mark.parametrize("move", [np.asarray, gp.to_device])


def check_numbers(offsets, dtype="i8"):
    lengths = np.diff(offsets.astype(int))
    ids = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(ids)) - (lengths.cumsum() - lengths)[ids]
    for size in (None, len(ids)):
        for function, wanted in [(gp.segment_ids, ids), (gp.local_index, places)]:
            got = run_everywhere(function, offsets, size=size, dtype=dtype)
            assert_same_bits(got, wanted.astype(dtype))


def check_ranges(starts, stops):
    ranges = [range(int(a), int(b)) for a, b in np.broadcast(starts, stops)]
    values = np.fromiter(itertools.chain(*ranges), np.int64)
    offsets = np.cumsum([0, *map(len, ranges)])
    for size, part in itertools.product([None, len(values)], range(2)):

        def expand(*ends, size=size, part=part, **options):
            return gp.expand_ranges(*ends, size=size, **options)[part]

        assert_same_bits(run_everywhere(expand, starts, stops), (values, offsets)[part])


@given(LENGTHS, st.sampled_from([0, 7, 2**40]), st.sampled_from(["i2", "u4", "i8"]))
def test_random_segments(lengths, first, dtype):
    check_numbers(np.cumsum([first, *lengths]), dtype)


@given(LENGTHS, st.data())
def test_random_ranges(lengths, data):
    starts = np.array([data.draw(st.integers(-(2**63), 2**63 - 2101)) for _ in lengths], int)
    check_ranges(starts, starts + np.array(lengths, int))


@given(LENGTHS, st.sampled_from(["u1", "f2", "f4", "M8[s]", "c16"]), st.sampled_from([(), (3,)]))
def test_random_repeats_with_a_size(lengths, dtype, row):
    values, counts = sample((len(lengths), *row), dtype), np.array(lengths, "i2")
    got = run_everywhere(gp.repeat, values, counts, axis=0, size=sum(lengths))
    assert_same_bits(got, np.repeat(values, counts, 0))


@pytest.mark.parametrize("pattern", SEGMENT_PATTERNS)
@pytest.mark.parametrize("chunk_bytes", [None, 50_000])
def test_any_spread_of_lengths(pattern, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes, threads=3)
    offsets = offsets_of(pattern, 150_001)
    check_numbers(offsets.astype("i4"))
    check_ranges(-offsets[1:], -offsets[:-1])


def test_millions_of_empty_segments():
    check_numbers(np.repeat([0, 1, 5000, 5003], [1_500_000, 1, 700_001, 900_000]))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_every_dtype(dtype):
    offsets = offsets_of("small", 120).astype(dtype)
    check_numbers(offsets[1:], dtype)
    check_ranges(offsets[:-1], offsets[1:].astype("i8"))
    values = sample(len(offsets), dtype)
    got = run_everywhere(gp.repeat, values, offsets, size=offsets.astype(int).sum())
    assert_same_bits(got, np.repeat(values, offsets.astype(int)))


@pytest.mark.simulated
def test_several_tiles():
    check_numbers(np.repeat([0, 1, 9000, 9003], [2, 5000, 1, 3]))
    check_numbers(offsets_of("fours", 9001), "i4")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    offsets = offsets_of("small", 3000)
    for move in (np.asarray, device_view):
        moved = move(LAYOUTS[layout](offsets))
        assert_same_bits(gp.segment_ids(moved), gp.segment_ids(offsets))
        assert_same_bits(gp.expand_ranges(moved[:-1], offsets[1:], size=3000)[0], np.arange(3000))


def test_one_end_for_all_ranges():
    check_ranges(np.array(0), np.array([2, 0, 3]))
    check_ranges(np.array([2, 0, 3]), np.array([3]))
    check_ranges(np.array(1), np.zeros(0, int))
    assert [part.tolist() for part in gp.expand_ranges(2, 4)] == [[2, 3], [0, 2]]
    assert [part.tolist() for part in gp.expand_ranges([], [])] == [[], [0]]
    assert gp.repeat(gp.arange(2), gp.asarray(2), size=4).tolist() == [0, 0, 1, 1]


@each_place
@pytest.mark.parametrize(
    ("function", "arrays", "error", "message"),
    [
        (gp.segment_ids, [[0, 3, 2, 5]], ValueError, r"offsets\[1\] is 3 and the next is 2"),
        (gp.local_index, [[-1, 3]], ValueError, r"offsets\[0\] is -1"),
        (gp.segment_ids, [np.uint64([0, 2**63])], ValueError, r"offsets\[1\] is 92233"),
        (gp.segment_ids, [[0.0, 1.0]], TypeError, "float64"),
        (gp.segment_ids, [[[0, 1]]], ValueError, "1-d"),
        (gp.segment_ids, [[0, 2**50]], gp.OutOfMemoryError, str(2**50)),
        (gp.local_index, [[0, 2**62]], gp.OutOfMemoryError, str(2**62)),
        (gp.expand_ranges, [[0, 5], [1, 4]], ValueError, r"starts\[1\] is 5 and stops\[1\] is 4"),
        (gp.expand_ranges, [[-(2**63)], [2**62]], ValueError, r"starts\[0\]"),
        (gp.expand_ranges, [[0], np.uint64([2**63])], ValueError, r"stops\[0\] is 92233"),
        (gp.expand_ranges, [[0, 0], [2**49] * 2], gp.OutOfMemoryError, str(2**50)),
        (gp.expand_ranges, [[0] * 4, [2**62] * 4], gp.OutOfMemoryError, r"2\*\*63"),
        (gp.expand_ranges, [[0, 1], [1, 2, 3]], ValueError, r"\(2,\) and \(3,\)"),
        (gp.expand_ranges, [[0], [1.5]], TypeError, "stops must be integers"),
        (gp.repeat, [[1, 2], [3, -1]], ValueError, r"repeats\[1\] is -1"),
    ],
)
def test_errors(move, function, arrays, error, message):
    with pytest.raises(error, match=message):
        function(*map(move, arrays))


@pytest.mark.simulated
@each_place
@pytest.mark.parametrize(
    ("function", "arrays", "size", "message"),
    [
        (gp.segment_ids, [[0, 2, 5]], 4, "length of 5"),
        (gp.local_index, [[0, 2, 5]], 9000, "length of 5"),
        (gp.segment_ids, [[7]], 1, "length of 0"),
        (gp.segment_ids, [[0, 2, 2**40, 3, 5]], 5, r"offsets\[2\]"),
        (gp.expand_ranges, [[0, 4], [2, 7]], 0, "length of 5"),
        (gp.expand_ranges, [[0, 9, 1], [2, 7, 1]], 2, r"stops\[1\]"),
        (gp.repeat, [[1.0, 2.0], [2, 3]], 9000, "length of 5"),
        (gp.repeat, [[1.0, 2.0], [2, -3]], 2, r"repeats\[1\]"),
    ],
)
def test_errors_with_a_size(move, function, arrays, size, message):
    with raises_by_the_next_wait(ValueError, message):
        function(*map(move, arrays), size=size)


@pytest.mark.simulated
def test_a_refused_size_leaves_no_error_behind():
    pair = gp.asarray([0, 2])
    for function, arrays in [(gp.segment_ids, 1), (gp.expand_ranges, 2), (gp.repeat, 2)]:
        with pytest.raises((gp.OutOfMemoryError, ValueError), match=str(2**50)):
            function(*[pair] * arrays, size=2**50)
        gp.synchronize()


@each_place
def test_numbers_that_the_dtype_cannot_hold(move):
    assert int(gp.segment_ids(move(np.arange(129)), dtype="i1")[-1]) == 127
    assert int(gp.local_index(move([0, 256]), dtype="u1")[-1]) == 255
    with pytest.raises(OverflowError, match="129 segments"):
        gp.segment_ids(move(np.arange(130)), dtype="i1")
    for size in (None, 258):
        with raises_by_the_next_wait(OverflowError, "segment 1 "):
            gp.local_index(move([0, 1, 258]), size=size, dtype="u1")


def test_bad_options():
    with pytest.raises(TypeError, match="dtype must be an integer"):
        gp.segment_ids([0, 1], dtype=float)
    with pytest.raises(ValueError, match="size must not be negative"):
        gp.expand_ranges([0], [1], size=-1)
    with pytest.raises(TypeError, match="integer"):
        gp.repeat([1], [1], size=1.0)

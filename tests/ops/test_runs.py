"""run_length_encode and reduce_by_key."""

import itertools

import numpy as np
import pytest
from samples import FLOAT8, LAYOUTS, NUMBERS, TIMES, offsets_of, sample, with_nans
from support import assert_same_bits, device_view

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def starts_of(keys):
    later, earlier = keys[1:], keys[:-1]
    differs = (later != earlier) & ((later == later) | (earlier == earlier))
    return np.flatnonzero(np.append(True, differs.any(tuple(range(1, keys.ndim))))[: len(keys)])


def check(keys, values, op="add", moves=(np.asarray, gp.to_device)):
    offsets = np.append(starts_of(keys), len(keys))
    firsts = keys[offsets[:-1]].astype(
        keys.dtype.type if keys.dtype.byteorder == ">" else keys.dtype
    )
    wanted = gp.segmented_reduce(values, offsets, op, device="cpu")
    for move, move_values in itertools.product(moves, repeat=2):
        pairs = (
            gp.run_length_encode(move(keys)),
            gp.reduce_by_key(move(keys), move_values(values), op),
        )
        for pair, second in zip(pairs, (np.diff(offsets), wanted), strict=True):
            assert type(pair[0]) is type(pair[1])
            assert_same_bits(pair[0], firsts)
            assert_same_bits(pair[1], second)


def runs(pattern, length, dtype, row=()):
    lengths = np.diff(offsets_of(pattern, length))
    return np.repeat(with_nans(sample((len(lengths), *row), dtype), 0.3), lengths, axis=0)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS + TIMES, ids=str)
def test_every_dtype(dtype):
    for length in (0, 1, 2, 32, 33, 20_001):
        check(runs("small", length, dtype), sample(length, "f4"))


@pytest.mark.parametrize("pattern", ["ones", "thousands", "giant", "power_law"])
def test_runs_span_chunks(pattern):
    gp.configure(chunk_bytes=2**15)
    check(runs(pattern, 100_001, "f8"), sample(100_001, "i2"), "max")


def test_totals_are_numpys():
    keys, values = runs("power_law", 30_000, "i4"), sample((30_000, 3), "i4")
    wanted = np.add.reduceat(values, starts_of(keys))
    assert_same_bits(gp.reduce_by_key(keys, values)[1], wanted)


def test_nans_are_equal_and_so_are_zeros():
    values, counts = gp.run_length_encode([np.nan, -np.nan, -0.0, 0.0, np.nan])
    assert_same_bits(values, [np.nan, -0.0, np.nan])
    assert counts.tolist() == [2, 2, 1]
    assert gp.run_length_encode(np.uint8([2, 128, 0]).view(bool))[1].tolist() == [2, 1]


def test_rows_are_compared_whole():
    check(runs("small", 3000, "f4", (2, 2)).round(), sample((3000, 5), "f8"))
    check(np.zeros((4, 0)), np.arange(4))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    keys, values = (LAYOUTS[layout](x) for x in (runs("small", 999, "i4"), sample((999, 2), "f4")))
    check(keys, values, moves=(np.asarray, device_view))


@pytest.mark.parametrize("length", [0, 1, 2, 5001])
def test_a_tuple_is_several_key_columns(length):
    gp.configure(chunk_bytes=8000)
    columns = (
        runs("small", length, "f4"),
        runs("fours", length, "M8[s]"),
        runs("giant", length, "u8", (2,)),
    )
    values = sample(length, "i4")
    starts = np.unique(np.concatenate([starts_of(column) for column in columns]))
    offsets = np.append(starts, length)
    for moves in itertools.product([np.asarray, gp.to_device], repeat=3):
        keys = moves[0](columns[0]), *map(moves[1], columns[1:])
        for (firsts, second), wanted in [
            (gp.reduce_by_key(keys, moves[2](values)), gp.segmented_reduce(values, offsets)),
            (gp.run_length_encode(keys), np.diff(offsets)),
        ]:
            assert type(firsts) is tuple
            assert_same_bits(second, wanted)
            for first, column in zip(firsts, columns, strict=True):
                assert type(first) is type(second)
                assert_same_bits(first, column[starts])


def test_what_a_tuple_means():
    np.testing.assert_equal(gp.reduce_by_key(([1, 1], [2, 3]), [4, 5]), (([1, 1], [2, 3]), [4, 5]))
    np.testing.assert_equal(gp.reduce_by_key(([1, 1],), [4, 5]), (([1],), [9]))
    np.testing.assert_equal(gp.reduce_by_key((7, 7, 3), [1, 2, 4]), ([7, 3], [3, 4]))
    np.testing.assert_equal(gp.run_length_encode([[1, 1], [1, 1]]), ([[1, 1]], [2]))
    assert gp.unique(([1, 1], [2, 3])).tolist() == [1, 2, 3]


def test_very_wide_values():
    check(np.array([7, 7, 3, 7, 7]), sample((5, 3, 9000), "f2"))


def test_the_totals_of_times_keep_their_unit():
    check(runs("small", 99, "i4"), sample(99, "M8[s]"), "max")


def test_wide_rows_and_many_runs():
    gp.configure(chunk_bytes=56)
    keys = np.zeros((40, 3, 70))
    keys[np.arange(0, 40, 3), np.arange(14) % 3, np.arange(14) * 5] = np.nan
    check(keys, np.arange(40))


def test_rows_with_few_elements_in_memory():
    for move in (np.asarray, gp.to_device):
        assert gp.run_length_encode(move(np.empty((0, 2**40))))[0].shape == (0, 2**40)
        assert gp.reduce_by_key(np.empty(0), move(np.empty((0, 2**40))))[1].shape == (0, 2**40)
    assert gp.run_length_encode(np.ones((2, *[1] * 63)))[1].tolist() == [2]
    for shape in ((3, 2**42), 2**45, 2**63 - 1):
        with pytest.raises(gp.OutOfMemoryError):
            gp.run_length_encode(np.broadcast_to(True, shape))


def test_errors():
    with pytest.raises(ValueError, match=r"columns of keys .*\(2,\), \(1,\)"):
        gp.reduce_by_key(([1, 2], [1]), [1, 2])
    with pytest.raises(TypeError, match="keys cannot be compared as float8"):
        gp.reduce_by_key(np.zeros(2, FLOAT8[0]), [1, 2])
    with pytest.raises(ValueError, match=r"\(2,\) and values of shape \(3,\)"):
        gp.reduce_by_key([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="scalar"):
        gp.run_length_encode(1)
    with pytest.raises(TypeError, match="U1"):
        gp.run_length_encode(["a"])
    with pytest.raises(TypeError, match="xor"):
        gp.reduce_by_key([1], [1.0], "xor")


@pytest.mark.simulated
@pytest.mark.parametrize("length", [255, 256, 257, 70_001])
def test_runs_that_span_parts_of_a_strided_line(length):
    lengths = np.random.default_rng(0).choice([1, 2, 31, 256, 900], length)
    keys = np.repeat(np.resize(np.float32([0, np.nan, 1]), length)[:400], lengths[:400])[:length]
    keys[1::2] *= np.where(keys[1::2] == 1, 1, -1)  # zeros and NaNs of both signs are equal
    for view in keys, keys[::-3], np.broadcast_to(keys[0], length):
        starts = starts_of(view)
        firsts, counts = gp.run_length_encode(device_view(view))
        assert_same_bits(firsts, view[starts])
        assert_same_bits(counts, np.diff(starts, append=len(view)))

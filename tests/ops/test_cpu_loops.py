"""The CPU engine's shortcuts, at the sizes and values where each one gives way to another."""

import itertools

import numpy as np
import pytest
from samples import FLOAT8, NUMBERS, ORDERED, factors, sample, with_nans
from support import assert_same_bits, check, quietly

import gpuprim as gp


@pytest.fixture(autouse=True)
def _on_cpu():
    with gp.use_device("cpu"):
        yield


@pytest.mark.parametrize("chunk_bytes", [None, 2**16])
@pytest.mark.parametrize("dtype", ["?", "i1", "f4", "c16"])
def test_a_result_that_is_settled_early(dtype, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes, threads=3)
    length = 300_001
    top = {"?": True, "i1": 127}.get(dtype, np.nan)
    for place in (0, 1023, 1024, 4096, 2**16, 200_000, length - 1):
        values = np.zeros(length, dtype)
        values[place::50_000] = top
        assert gp.any(values)
        assert not gp.all(values == 0)
        if dtype != "c16":
            assert (gp.argmax(values), gp.argmin(values == 0)) == (place, place)
            assert_same_bits(gp.max(values), values[place])
    assert gp.all(np.ones(length, dtype))
    assert not gp.any(np.zeros(length, dtype))


@pytest.mark.parametrize("shape", [(9001,), (300, 37), (5, 1100), (4200, 17), (40, 70, 3)], ids=str)
@pytest.mark.parametrize("dtype", ORDERED[::2], ids=str)
def test_extremes_in_every_direction(dtype, shape):
    for values in (sample(shape, dtype), with_nans(sample(shape, dtype), 0.001)):
        for view, axis in itertools.product([values, np.flip(values)], range(len(shape))):
            for name in ("max", "argmin", "count_nonzero")[: 2 + (dtype.kind not in "mM")]:
                check(name, view, axis=axis)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_two_zeros_tie_for_a_position(dtype):
    signs = np.where(sample((5000, 20), "?"), 0.0, -0.0)
    values = np.where(sample((5000, 20), "u1", 1) < 2, signs, -1).astype(dtype)
    for axis in (None, 0, 1):
        assert_same_bits(gp.argmax(values, axis), np.argmax(values, axis))
        assert_same_bits(gp.nanargmin(-values, axis), np.argmax(values, axis))


@pytest.mark.parametrize("chunk_bytes", [None, 2**12])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_product_that_leaves_the_range_has_the_same_fractions(dtype, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes, threads=3)
    values, big = factors((3000, 20), dtype), np.finfo(dtype).maxexp - 10
    for sign, first in itertools.product([1, -1], [0, 1500]):
        scaled = values.copy()
        scaled[first : first + 2] *= 2.0 ** (sign * big)
        scaled[2900:2902] *= 2.0 ** (-sign * big)
        assert_same_bits(gp.prod(scaled, 0), gp.prod(values, 0))
        assert_same_bits(gp.prod(scaled[:, 3]), gp.prod(values[:, 3]))
        assert_same_bits(gp.cumprod(scaled, 0)[2902:], gp.cumprod(values, 0)[2902:])


@pytest.mark.parametrize("length", [1, 2, 3, 7, 49, 511, 513, 4096, 4097, 9001])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "c16"])
def test_planar_folds_have_the_bits_of_masked_ones(dtype, length):
    lines = sample((19, length), dtype)
    for view, axis in [(lines, 1), (lines.T.copy(), 0), (lines[0], 0), (lines[:3].T.copy(), 0)]:
        everywhere, holed = np.ones(view.shape, bool), with_nans(view)
        assert_same_bits(gp.var(view, axis), gp.var(view, axis, where=everywhere))
        for function in (gp.nanvar, gp.nansum) * (dtype != "i8"):
            masked = quietly(function, holed, axis, where=everywhere)
            assert_same_bits(quietly(function, holed, axis), masked)


def test_a_scan_that_streams_its_result():
    values = sample(2**21 + 2**19 + 3, "i8")
    assert_same_bits(gp.cumsum(values[1:]), np.cumsum(values[1:]))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8", "c16"])
def test_rows_of_every_width_are_moved_and_transposed(dtype):
    for width in [*range(1, 20), 31, 33, 65, 130]:
        values = sample((2, 41, width + 1), dtype)
        for view in (values[:, :, 1:], values.transpose(2, 1, 0), values[::-1].swapaxes(1, 2)):
            dense = view.copy()
            assert_same_bits(gp.copy(view, order="C"), dense)
            assert_same_bits(gp.add(dense, view), dense + view)
            assert_same_bits(gp.subtract(view[:, :1], dense, out=view), dense[:, :1] - dense)


@pytest.mark.parametrize("source", NUMBERS + FLOAT8, ids=str)
def test_a_long_cast_agrees_with_short_ones(source):
    values = with_nans(sample(1101, source))
    for target in NUMBERS + FLOAT8:
        short = [quietly(gp.astype, part, target) for part in np.array_split(values, 160)]
        assert_same_bits(quietly(gp.astype, values, target), np.concatenate(short))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_extremes_of_floats_notice_zeros_nans_and_both_infinities(dtype):
    for length, odd in itertools.product([16, 33, 131, 2100], [0.0, np.nan, np.inf]):
        for place in (0, length // 2, length - 1):
            values = -1 - np.abs(sample(length, dtype))
            values[place - 1], values[place] = -odd, odd
            for sign, extreme, position in [(1, gp.max, "argmax"), (-1, gp.min, "argmin")]:
                wanted = values[place] if np.isnan(odd) else sign * values[place]
                assert_same_bits(extreme(sign * values), wanted)
                check(position, sign * values)
                check("nan" + position[3:], sign * values)


def pairwise(values):
    while len(values) > 1:
        even = len(values) // 2 * 2
        values = np.concatenate([values[0:even:2] + values[1:even:2], values[even:]])
    return values[0]


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_a_padded_sum_is_still_pairwise(dtype):
    for length in [*range(1, 70), 127, 129, 511, 513, 577, 1023, 1024]:
        rows = sample((3, length), dtype)
        assert_same_bits(gp.sum(rows, 1), pairwise(rows.T))


@pytest.mark.parametrize("target", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("source", ["f4", "f8"])
def test_floats_saturate_wherever_they_stand(source, target):
    low, high = np.iinfo(target).min, np.iinfo(target).max
    edges = [sign * 2.0**bits for sign in (1, -1) for bits in (7, 8, 15, 16, 30, 31, 32, 63, 64)]
    for odd in [np.nan, -0.0, *edges, *(edge - 0.5 for edge in edges)]:
        values = np.full(1100, 2.75, source)
        values[[0, 700, -1]] = odd
        wanted = np.full(1100, 2, target)
        wanted[[0, 700, -1]] = low if np.isnan(odd) else min(max(int(values[0]), low), high)
        assert_same_bits(gp.astype(values, target), wanted)


@pytest.mark.parametrize("length", [1, 2, 4, 5, 31, 33, 64, 65])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "i8"])
def test_short_tables_are_counted(dtype, length):
    keys = with_nans(sample(700, dtype))
    keys[0] = np.inf if keys.dtype.kind == "f" else np.iinfo(dtype).max
    table = np.sort(np.concatenate([keys[: length - length // 3], keys[: length // 3]]))
    for side in ("left", "right"):
        check("searchsorted", table, keys[::-1], side=side)
    check("isin", keys, table)
    check("isin", keys, table, invert=True)


@pytest.mark.parametrize("length", [2, 3, 6, 49, 50, 300])
def test_interpolation_at_and_between_points(length):
    rng = np.random.default_rng(length)
    xs, ys = np.sort(rng.integers(0, length, length)).astype("f8"), rng.random(length)
    ys[length // 2] = np.inf
    x = rng.integers(-4, 2 * length + 4, 1000) / 2
    for places in (x, np.sort(x), np.sort(x)[::-1], with_nans(np.sort(x))):
        for ends in ({}, {"left": -1, "right": -2}):
            wanted = quietly(np.interp, places, xs, ys, **ends)
            np.testing.assert_array_equal(gp.interp(places, xs, ys, **ends), wanted)


@pytest.mark.parametrize("width", [2, 5, 37, 512, 513])
@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
def test_many_lines_with_the_same_indices(dtype, width):
    gp.configure(threads=3)
    values = sample((3, 40_000 // width, 12), dtype)
    indices = np.random.default_rng(width).integers(-11, 11, width)
    for view in (values, values[:, 1:, ::-1], values[:, :, 1:].transpose(1, 0, 2)):
        assert_same_bits(gp.take(view, indices, 2), np.take(view, indices, 2))
        new, wanted, target = (
            sample((*view.shape[:2], width), dtype),
            view.copy(),
            gp.asarray(view, copy=True),
        )
        wanted[:, :, indices] = target[:, :, indices] = new
        assert_same_bits(target.to_numpy(), wanted)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8"])
def test_keys_that_count_from_the_end_or_name_no_cell(dtype):
    gp.configure(threads=3)
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, 7, 70_003), rng.integers(-9, 9, 70_003).astype(dtype)
    keys[::1001], keys[5::997] = -3, 7
    wanted, got = np.zeros(8, dtype), np.zeros(8, dtype)
    np.add.at(wanted, np.where(keys < 0, keys + 7, keys), values)
    gp.add_at(got[:7], keys, values, check=False)
    assert_same_bits(got, np.append(wanted[:7], got.dtype.type(0)))


@pytest.mark.parametrize("dtype", ["?", "f4", "c16"])
def test_takes_and_copies_with_short_last_dimensions(dtype):
    for shape in [(70, 13, 4, 2, 2), (3, 40, 5, 3), (2, 3, 600, 14, 7, 2), (9, 50, 2)]:
        values = sample(shape[::-1], dtype).T
        assert_same_bits(gp.asarray(values).copy(order="C").to_numpy(), values.copy())
        for axis, indices in itertools.product([0, -1], [[1], [1, -1, 0]]):
            check("take", values, indices, axis=axis)


@pytest.mark.parametrize("value", [0, -1, 3])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f8", "c16"])
def test_long_and_strided_fills(dtype, value):
    gp.configure(threads=3)
    wanted, value = sample((3, 70_001), dtype), np.array(value).astype(dtype)[()]
    target = gp.asarray(wanted, copy=True)
    for index in (np.s_[0, 1::2], np.s_[1:, 5:-5], np.s_[:, :100]):
        wanted[index] = target[index] = value
        assert_same_bits(target.to_numpy(), wanted)


def test_a_result_does_not_follow_a_broadcast_operand():
    rows = np.broadcast_to(sample(50, "f4"), (40, 50))
    for other in (sample((40, 50), "f4"), sample((50, 40), "f4").T):
        assert gp.add(rows, other).strides == np.add(rows, other).strides
    assert gp.negative(rows).flags.c_contiguous


@pytest.mark.parametrize("length", [127, 129, 3000, 9000])
def test_rows_of_bools_that_settle_anywhere(length):
    places = np.array([0, 126, 127, 128, 383, 384, 2999, 3967, 3968, 8063, 8999, 9000])
    rows = np.arange(length) == places[:, None]
    for name, values in [("argmax", rows), ("any", rows), ("argmin", ~rows), ("all", ~rows)]:
        check(name, values, axis=1)

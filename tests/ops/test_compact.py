"""compress, nonzero, select_if, and indexing by a mask."""

import gc
import itertools
import operator
import warnings

import numpy as np
import pytest
from samples import BFLOAT16, FLOAT8, LAYOUTS, NUMBERS, ORDERED, TIMES, sample, with_nans
from support import assert_same_bits, check, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
# Around a row, a warp's part and a tile.
LENGTHS = [0, 1, 31, 33, 2047, 2048, 2049, 16383, 16384, 16385, 50_001]


def chance(shape, share, seed=1):
    return np.random.default_rng(seed).random(shape) < share


def check_selection(values, comparison, value):
    with warnings.catch_warnings(action="ignore"):
        mask = COMPARISONS[comparison](values, value)
        for move in (np.asarray, gp.to_device):
            kept, places = gp.select_if(move(values), comparison, value, return_index=True)
            assert_same_bits(places, np.flatnonzero(mask))
            assert_same_bits(kept, values[mask].astype(kept.dtype))
            assert_same_bits(gp.select_if(move(values), comparison, value), kept)


def test_the_lower_half():
    assert gp.sum(gp.select_if(np.arange(32), "<", 16)) == 120


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_compress_every_dtype(dtype):
    for length, share in itertools.product(LENGTHS, [0, 0.02, 0.5, 0.66, 1]):
        mask, values = chance(length, share), sample(length, dtype)
        assert_same_bits(run_everywhere(gp.compress, mask, values), values[mask])


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_nonzero_every_dtype(dtype):
    for length in LENGTHS:
        values = with_nans(sample(length, dtype))
        values[chance(length, 0.6)] = -0.0 if dtype.kind in "fcV" else 0
        assert_same_bits(run_everywhere(gp.flatnonzero, values), np.flatnonzero(values != 0))
        assert_same_bits(gp.compress(values, np.arange(length)), np.flatnonzero(values != 0))


@pytest.mark.parametrize("shape", [(70,), (300, 70), (5, 1, 60, 7), (0, 3), (3, 0)], ids=str)
def test_nonzero_for_each_axis(shape):
    mask = chance(shape, 0.3)
    for found in (gp.nonzero(mask), np.nonzero(gp.to_device(mask)), np.where(gp.to_device(mask))):
        for got, expected in zip(found, np.nonzero(mask), strict=True):
            assert_same_bits(got, expected)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_select_if_every_dtype(dtype):
    values = np.tile(with_nans(sample(3001, dtype)), 7)
    for comparison, value in itertools.product(COMPARISONS, values[:12]):
        check_selection(values, comparison, value)


@pytest.mark.parametrize("dtype", [d for d in NUMBERS if d != BFLOAT16 and d.kind != "c"], ids=str)
def test_select_if_compares_as_numpy_2_does(dtype):
    scalars = [
        0,
        -0.0,
        1,
        -1,
        0.1,
        2.5,
        300,
        np.inf,
        -np.inf,
        np.nan,
        2.0**53,
        2.0**63,
        2**63 - 1,
        True,
    ]
    scalars += [np.float64(0.1), np.float32(0.1), np.int8(-1), np.uint64(2**63), np.int64(-(2**63))]
    with warnings.catch_warnings(action="ignore"):
        near = np.array([0, -0.0, 0.1, 1, -1, 2, 3, np.inf, -np.inf, np.nan, -np.nan]).astype(dtype)
    wide = np.array([2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1, -(2**63), -1, 127, 255])
    values = np.concatenate([near, wide.astype(dtype) if dtype != "f2" else near])
    for comparison, value in itertools.product(
        COMPARISONS, scalars + [10**30] * (near.dtype.kind != "b")
    ):
        check_selection(values, comparison, value)


def test_select_if_with_other_values():
    values = np.array([1, 2j, 1, np.nan])
    check_selection(values, "==", 1)
    check_selection(values.real, "!=", 1 + 0j)
    check_selection(
        np.array(["2020-01-01", "NaT", "2021"], "M8[s]"), ">=", np.datetime64("2020-06")
    )
    check_selection(np.array(3), "<", 5)
    resident = gp.arange(9)
    assert gp.select_if(resident, ">", resident.mean()).to_numpy().tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("chunk_bytes", [None, 3000, 2**16])
def test_layouts_and_chunks(layout, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    values = LAYOUTS[layout](sample((5, 67, 130), "f4"))
    mask, native = LAYOUTS[layout](values > 0), values.astype("f4")
    for a, m in itertools.product([values, device_view(values)], [mask, device_view(mask)]):
        assert_same_bits(gp.compress(m.reshape(-1), a), native[mask])
        assert_same_bits(gp.select_if(a, ">", 0, return_index=True)[1], gp.flatnonzero(m))
        for axis, line in enumerate([m[:, 0, 0], m[0, :, 0], m[0, 0]]):
            assert_same_bits(
                gp.compress(line, a, axis), np.compress(np.asarray(line), native, axis)
            )


def test_conditions_of_another_length():
    values = np.arange(12).reshape(3, 4)
    for condition, axis in [
        ([0, 1], None),
        ([1, 1], 1),
        ([1, 0, 1, 0, 0], 0),
        ([], 1),
        ([0] * 20, None),
    ]:
        check("compress", np.array(condition, bool), values, axis=axis)
    check("compress", [True, False], np.zeros((0, 2)), axis=1)
    check("compress", [True], 5)


@pytest.mark.parametrize("where", ["spread", "unsampled", "sampled"])
def test_an_estimate_of_the_size_may_be_wrong(where):
    size = 2**23 + 4097
    mask = (
        chance(size, 0.3)
        if where == "spread"
        else (np.arange(size) % 2047 == 0) == (where == "sampled")
    )
    values = sample(size, "i2")
    assert_same_bits(run_everywhere(gp.compress, mask, values), values[mask])
    check_selection(mask.view("u1"), ">", 0)


@pytest.mark.parametrize("size", [5000, 2**20, 2**23])
@pytest.mark.parametrize("share", [0.001, 0.3, 0.49, 0.9])
def test_a_result_holds_at_most_twice_its_size(size, share):
    mask = gp.to_device(chance(size, share))
    gc.collect()
    gp.release_memory()
    before = gp.stats()["device_bytes"]
    result = gp.flatnonzero(mask)
    assert gp.stats()["device_bytes"] - before <= max(2 * result.nbytes, 512)
    assert gp.flatnonzero(np.asarray(mask)).flags.owndata


def test_odd_bool_bytes():
    odd = np.uint8([0, 2, 128, 1] * 9000).view(bool)
    assert len(gp.flatnonzero(odd)) == len(gp.select_if(odd, "==", True)) == 27000
    assert len(gp.compress(odd, odd)) == 27000


def test_positions_past_2_to_the_32():
    rows = np.lib.stride_tricks.as_strided(np.arange(2**17) == 5, (2**15 + 1, 2**17), (0, 1))
    assert gp.flatnonzero(rows)[-2:].tolist() == [2**32 - 2**17 + 5, 2**32 + 5]


@pytest.mark.huge
def test_a_real_array_past_2_to_the_32():
    values = gp.ones(2**32 + 9, "u1")
    values[-2] = 7
    assert gp.select_if(values, ">", 1, return_index=True)[1].to_numpy().tolist() == [2**32 + 7]
    assert gp.select_if(values, ">", 0)[-3:].to_numpy().tolist() == [1, 7, 1]
    assert int(values[np.array(2**32 + 7)]) == 7
    assert gp.packbits(values)[-2:].to_numpy().tolist() == [255, 128]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.compress([[True]], [1]), ValueError, "1-d"),
        (lambda: gp.compress([0, 0, 1], [1, 2]), IndexError, "beyond axis 0"),
        (lambda: gp.compress([1], [1], axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: gp.nonzero(1), ValueError, "dimension"),
        (lambda: gp.flatnonzero(np.ones(1, "M8[s]")), TypeError, "datetime64"),
        (lambda: gp.select_if([1], "=", 1), ValueError, "comparison"),
        (lambda: gp.select_if([1], "<", [1]), ValueError, "scalar"),
        (lambda: gp.select_if([1j], "<", 1), TypeError, "complex"),
        (lambda: gp.select_if([1], "<", "a"), TypeError, "U1"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_broadcast_arrays_are_not_passed_over():
    nothing, row = np.broadcast_to(False, 2**42), np.arange(2**20)
    grid = np.broadcast_to(row, (2**22, 2**20))
    assert gp.flatnonzero(nothing).size == gp.select_if(grid, "<", 0).size == 0
    assert gp.compress(nothing, grid).size == gp.compress(nothing, [1, 2]).size == 0
    assert gp.compress([0, 1, 1], grid).tolist() == [1, 2]
    assert_same_bits(gp.compress(np.arange(2**22) == 5, grid, 0), row[None])
    assert gp.compress(np.zeros(2**20), grid, 1).shape == (2**22, 0)
    assert gp.compress([1], np.empty((2, 0, 2**40)), 0).shape == (1, 0, 2**40)
    assert [len(indices) for indices in gp.nonzero(np.ones((2, *[1] * 63)))] == [2] * 64
    assert_same_bits(
        gp.flatnonzero(np.broadcast_to(row[:1024] == 3, (2**14, 1024))), np.arange(3, 2**24, 1024)
    )
    with pytest.raises(gp.OutOfMemoryError):
        gp.flatnonzero(grid)


@pytest.mark.parametrize("length", [0, 1, 777, 6000, 7000])
def test_a_flat_condition_of_any_length_for_a_transposed_array(length):
    gp.configure(chunk_bytes=1024)
    values, mask = sample((300, 4, 5), "i4").T, sample(length, bool) & (np.arange(length) < 6000)
    for move, move_mask in itertools.product([np.asarray, gp.to_device], repeat=2):
        assert_same_bits(gp.compress(move_mask(mask), move(values)), np.compress(mask, values))


@pytest.mark.parametrize("return_index", [False, True])
def test_complex_numbers_are_selected_in_pieces(return_index):
    gp.configure(chunk_bytes=1024)
    values = (sample((70, 9, 11), "u1") % 3 * 1j).T
    found = gp.select_if(values, "!=", 1j, return_index=return_index)
    assert_same_bits(found[0] if return_index else found, values[values != 1j])
    if return_index:
        assert_same_bits(found[1], np.flatnonzero(values != 1j))


@pytest.mark.parametrize(
    "shape", [(), (0, 3), simulated((40,)), (7, 1, 300), simulated((3, 1, *[2] * 8, 5))], ids=str
)
def test_argwhere(shape):
    for values in (np.asarray(sample(shape, "f4") > 1).T, np.zeros(shape, "c8"), np.ones(shape)):
        assert_same_bits(run_everywhere(gp.argwhere, values), np.argwhere(values))


@pytest.mark.gpu
def test_few_survivors_that_crowd_together():
    """So few are expected that a warp's part is longer than its stash, which these overflow."""
    host = np.zeros(2**26 + 3, "f4")
    host[::1001], host[5_000_001:5_300_000] = 1, 2
    x, wanted = gp.to_device(host), np.flatnonzero(host)
    values, positions = gp.select_if(x, ">", 0, return_index=True)
    for got in (values, x[x > 0], gp.select_if(x, ">", 0)):
        assert_same_bits(got, host[wanted])
    for got in (positions, gp.flatnonzero(x), gp.flatnonzero(x > 0)):
        assert_same_bits(got, wanted)

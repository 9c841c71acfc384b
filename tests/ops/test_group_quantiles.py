"""The medians and quantiles of group_reduce, against those of each group alone."""

import warnings

import numpy as np
import pytest
from groups import assert_same_results, everywhere, rows_by_group, scattered, values_like
from orderings import batches_of, leave_room
from samples import BFLOAT16, LAYOUTS, sample, with_nans
from support import assert_same_bits, raises_by_the_next_wait, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

BOTH = ("median", "quantile")


def check(keys, values, q=(0, 0.3, 1), skipna=False, most_checked=60):
    """`gp.median` and `gp.quantile` have been held to NumPy's bits."""
    found, (medians, counts, quantiles) = everywhere(
        gp.group_reduce, keys, values, op=("median", "count", "quantile"), q=q, skipna=skipna
    )
    assert_same_results((found, counts), gp.group_reduce(keys, values, "count", skipna=skipna))
    groups = rows_by_group(*(keys if isinstance(keys, tuple) else [keys]))
    assert quantiles.shape == (*np.shape(q), *medians.shape) == (*np.shape(q), *counts.shape)
    median, quantile = (gp.nanmedian, gp.nanquantile) if skipna else (gp.median, gp.quantile)
    longest = max(range(len(groups)), key=lambda group: len(groups[group]))
    with warnings.catch_warnings(action="ignore"):
        for group in (longest, *range(0, len(groups), 1 + len(groups) // most_checked)):
            rows = values[groups[group]]
            assert_same_bits(medians[group], median(rows, 0, device="cpu"))
            assert_same_bits(quantiles.take(group, np.ndim(q)), quantile(rows, q, 0, device="cpu"))
    return medians, quantiles


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize(
    "dtype", [simulated("f8"), simulated("i2"), *"bBIlLef", "m8[s]", BFLOAT16], ids=str
)
def test_each_dtype(dtype, skipna):
    check(scattered(300, 20), values_like(300, dtype), skipna=skipna)


def test_random_calls(pytestconfig):
    rng = np.random.default_rng(20)
    for seed in range(pytestconfig.getoption("examples") // 3):
        rows = int(rng.integers(1, 400))
        keys = tuple(
            scattered(rows, rng.integers(1, 30), seed + k) for k in range(rng.integers(1, 3))
        )
        values = values_like(
            (rows, *rng.integers(1, 4, rng.integers(0, 3))), rng.choice([*"fdi"]), seed
        )
        with batches_of(int(rng.choice([0, 64]))):
            check(keys, values, rng.random(rng.integers(1, 3, rng.integers(0, 3))), seed % 2, 8)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    check(LAYOUTS[layout](scattered(60, 5)), LAYOUTS[layout](sample((60, 2, 3), "f8")))


def test_against_pandas():
    pd = pytest.importorskip("pandas")
    keys, values = scattered(5000, 700), with_nans(sample(5000, "f8"), 0.6)
    medians, quantiles = check(keys, values, 0.9, skipna=True)
    grouped = pd.Series(values).groupby(keys)
    np.testing.assert_allclose(medians, grouped.median(), 1e-14)
    np.testing.assert_allclose(quantiles, grouped.quantile(0.9), 1e-14, 1e-15)


def test_shuffling_changes_no_bit():
    keys, values = np.arange(600) % 7, np.tile([0.0, -0.0, -0.0, 0.0, -1, 1], 100)
    order = np.random.default_rng(0).permutation(600)
    assert_same_results(check(keys[order], values[order]), check(keys, values))


@pytest.mark.parametrize("pattern", ["distinct", "two long groups", "one long among distinct"])
def test_groups_of_very_different_lengths(pattern):
    rows = 70_001 if pattern == "distinct" else 2**21 + 5000
    keys = np.random.default_rng(0).permutation(rows)
    if pattern != "distinct":
        keys = (
            keys % 2 + (keys < 99) * keys
            if pattern == "two long groups"
            else keys * (keys % 4 == 0)
        )
    values = with_nans(sample((rows, 2), "f4"), 0.01)
    found, (medians, quantiles) = everywhere(
        gp.group_reduce, keys, values, op=BOTH, q=[0.1], skipna=True
    )
    with warnings.catch_warnings(action="ignore"):
        for group in (0, 1, 2, len(found) - 1):
            members = values[keys == found[group]]
            assert_same_bits(medians[group], np.nanmedian(members, 0))
            assert_same_bits(quantiles[:, group], gp.nanquantile(members, [0.1], 0, device="cpu"))


@pytest.mark.parametrize("shape", [simulated(()), (2,)])
@pytest.mark.parametrize("dtype", [simulated("i8"), "u1", ">u4"])
def test_codes_below_a_length(dtype, shape):
    codes, values = (
        (np.arange(50) % 3 * 2).astype(dtype),
        with_nans(sample((50, *shape), "f4"), 0.1),
    )
    wanted = check(codes, values, skipna=True)
    _, found = everywhere(
        gp.group_reduce, codes, values, op=BOTH, q=(0, 0.3, 1), length=6, skipna=True
    )
    assert_same_results((found[0][::2], found[1][:, ::2]), wanted)
    assert np.isnan(found[0][1::2]).all()
    assert np.isnan(found[1][:, 1::2]).all()


@pytest.mark.simulated
@pytest.mark.parametrize("bad", [-1, 2, 300])
def test_a_key_that_is_no_code(bad):
    codes = np.array([0, bad, 1])
    with pytest.raises(IndexError, match=f"key {bad}.* no code below"):
        gp.group_reduce(codes, np.ones(3), "median", length=2)
    with raises_by_the_next_wait(IndexError, f"key {bad}.* no code below"):
        gp.group_reduce(gp.to_device(codes), gp.ones(3), "median", length=2)


@pytest.mark.parametrize(
    ("shape", "length", "wanted"),
    [((0,), None, (0,)), ((0, 2), 3, (3, 2)), ((4, 0), None, (1, 0)), ((4, 0), 2, (2, 0))],
)
def test_nothing(shape, length, wanted):
    keys = np.zeros(shape[0], int)
    _, medians = everywhere(gp.group_reduce, keys, np.ones(shape), op="median", length=length)
    assert_same_bits(medians, np.full(wanted, np.nan))


def test_host_arrays_cross_once(engine):
    keys, values = scattered(100_000, 50), sample(100_000, "f8")
    before = gp.stats()["bytes_to_device"]
    gp.group_reduce(keys, values, ("mean", "median"))
    assert gp.stats()["bytes_to_device"] - before <= (engine != "cpu") * 16 * 100_100


@pytest.mark.parametrize("engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True)
def test_rows_that_do_not_fit():
    keys, values = scattered(3_000_000, 50), sample(3_000_000, "f8")
    wanted = gp.group_reduce(keys, values, "median")
    leave_room(values.nbytes)
    assert_same_results(gp.group_reduce(keys, values, "median", device="auto"), wanted)
    with pytest.raises(gp.OutOfMemoryError):
        gp.group_reduce(keys, values, "median")


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        ([1], {"op": "quantile"}, TypeError, "needs q="),
        ([1], {"op": "median", "q": 0.5}, TypeError, "only for op='quantile'"),
        ([1], {"op": "quantile", "q": 1.5}, ValueError, r"range \[0, 1\]"),
        ([1j], {"op": "median"}, TypeError, "real numbers"),
        (np.ones(1, "M8[D]"), {"op": "median"}, TypeError, "use quantile"),
    ],
)
def test_bad_input(values, options, error, message):
    with pytest.raises(error, match=message):
        gp.group_reduce([0], values, **options)

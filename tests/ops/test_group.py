"""group_reduce, against NumPy on each group, exact arithmetic and pandas."""

import math
import warnings

import ml_dtypes
import numpy as np
import pytest
from groups import (
    EXACT,
    OPERATIONS,
    assert_near_exact,
    assert_same_results,
    everywhere,
    is_nan,
    key_of_each,
    keys_that_collide,
    of_every_size,
    rows_by_group,
    scattered,
    values_like,
)
from orderings import batches_of, leave_room
from samples import LAYOUTS, sample, with_nans
from support import assert_same_bits, raises_by_the_next_wait, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
ORDER_FREE = ("sum", "mean", "var", "std", "min", "max", "count", "any", "all")


def operations_for(dtype):
    dtype = np.dtype(dtype)
    refused = {"c": ("min", "max", "argmin", "argmax"), "m": ("var", "std")}
    refused["M"] = ("sum", "mean", "var", "std")
    return tuple(op for op in OPERATIONS if op not in refused.get(dtype.kind, ()))


def check_cell(got, op, values, rows, skipna, ddof):
    if skipna:
        values, rows = values[~is_nan(values)], rows[~is_nan(values)]
    values = values.astype("f4") if values.dtype == BFLOAT16 else values
    if op == "count":
        assert got == len(values)
    elif len(values) == 0:
        wanted = {"sum": 0, "argmin": -1, "argmax": -1, "any": False, "all": True}.get(op)
        assert is_nan(got) if wanted is None else got == np.asarray(wanted).astype(got.dtype)
    elif op in ("argmin", "argmax"):
        assert got == rows[getattr(np, op)(values)]
    elif op in EXACT or (op == "sum" and values.dtype.kind in "biu") or values.dtype.kind == "m":
        wanted = values[-(op == "last")] if op in ("first", "last") else getattr(np, op)(values)
        assert got == wanted or (is_nan(got) and is_nan(wanted))
    elif op in ("var", "std") and len(values) <= ddof:
        assert not np.isfinite(got)
    elif values.dtype.kind == "c" or got.dtype == BFLOAT16 or not np.isfinite(values).all():
        options = {"ddof": ddof} if op in ("var", "std") else {}
        wanted = getattr(np, op)(values.astype(np.result_type(values, "f8")), **options)
        tolerance = 4 * float(ml_dtypes.finfo(got.dtype).eps)
        if is_nan(wanted):
            assert is_nan(got)
        else:
            np.testing.assert_allclose(got.astype(wanted.dtype), wanted, tolerance, 1e-13)
    else:
        assert_near_exact(got, values, op, ddof)


def check_groups(keys, values, ops=None, skipna=False, ddof=0, most_checked=200):
    ops = ops or operations_for(values.dtype)
    found, results = everywhere(gp.group_reduce, keys, values, op=ops, skipna=skipna, ddof=ddof)
    columns = keys if isinstance(keys, tuple) else (keys,)
    groups = rows_by_group(*columns)
    wanted = tuple(key_of_each(column, groups) for column in columns)
    assert_same_results(found, wanted if isinstance(keys, tuple) else wanted[0])
    longest = sorted(range(len(groups)), key=lambda group: -len(groups[group]))[:3]
    checked = {*longest, *range(0, len(groups), 1 + len(groups) // most_checked)}
    with warnings.catch_warnings(action="ignore"):
        for op, result in zip(ops, results, strict=True):
            assert result.shape == (len(groups), *values.shape[1:])
            if op in ("count", "first", "last"):
                assert result.dtype == ("i8" if op == "count" else values.dtype.newbyteorder("="))
            else:
                assert result.dtype == getattr(np, op)(np.zeros(1, values.dtype)).dtype
            for group in checked:
                for column in np.ndindex(values.shape[1:]):
                    rows = groups[group]
                    check_cell(
                        result[group][column], op, values[rows][:, *column], rows, skipna, ddof
                    )
    return found, results


DTYPES = [*"?bBhHiIlLefdFD", "m8[s]", "M8[ns]", BFLOAT16]


# ---- Every operation ----


@pytest.mark.simulated
@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_dtype_of_values(dtype, skipna):
    check_groups(scattered(300, 20), values_like(300, dtype), skipna=skipna, ddof=int(skipna))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", [d for d in DTYPES if np.dtype(d).kind != "c"], ids=str)
def test_each_dtype_of_keys(dtype):
    keys = values_like(30, dtype)[np.random.default_rng(0).integers(0, 30, 200)]
    check_groups(keys, np.arange(200), ("sum", "first"))


@pytest.mark.parametrize("shape", [simulated((3,)), (2, 5), (1,), (0,), (3, 0), (130,)])
def test_rows_of_any_shape(shape):
    check_groups(scattered(90, 4), values_like((90, *shape), "f4"), skipna=True, most_checked=1)


@pytest.mark.parametrize(
    "dtypes",
    [
        simulated("i4 i2"),
        simulated("i8 f8"),
        simulated("? i8 u1 M8[D] f4"),
        "i4 i8",
        "f2 u1 i4 u1",
        "i4 i4 i4",
        " ".join(["u1"] * 19),
    ],
)
def test_several_columns_of_keys(dtypes):
    rng = np.random.default_rng(1)
    keys = tuple(
        values_like(40, dtype, seed)[rng.integers(0, 3, 400)]
        for seed, dtype in enumerate(dtypes.split())
    )
    _, results = check_groups(keys, sample(400, "f8"), ("sum", "argmax"))
    with batches_of(70):
        assert_same_results(gp.group_reduce(keys, sample(400, "f8"), ("sum", "argmax"))[1], results)


def test_random_calls(pytestconfig):
    rng = np.random.default_rng(20)
    for seed in range(pytestconfig.getoption("examples") // 2):
        rows = int(rng.integers(0, 150))
        keys = tuple(
            values_like(20, rng.choice([d for d in DTYPES if np.dtype(d).kind != "c"]), seed)[
                rng.integers(0, rng.integers(1, 20), rows)
            ]
            for _ in range(rng.integers(1, 4))
        )
        shape = (rows, *rng.integers(1, 3, rng.integers(0, 3)))
        values = values_like(shape, DTYPES[rng.integers(len(DTYPES))], seed)
        ops = tuple(rng.choice(operations_for(values.dtype), 3).tolist())
        with batches_of(int(rng.choice([0, 64]))):
            check_groups(keys, values, ops, bool(rng.integers(2)), rng.choice([0, 1, 0.5]), 10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    keys, values = scattered(60, 5), sample((60, 4), "f8")
    wanted = gp.group_reduce(keys, values, OPERATIONS)
    laid_out = LAYOUTS[layout](keys), LAYOUTS[layout](values)
    assert_same_results(everywhere(gp.group_reduce, *laid_out, op=OPERATIONS), wanted)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_byte_swapped_complex_values_in_batches(dtype):
    keys, values = scattered(60, 5), sample(60, dtype)
    wanted = gp.group_reduce(keys, values)
    with batches_of(25):
        assert_same_results(gp.group_reduce(keys, values.astype(f">{dtype}")), wanted)


def test_the_forms_of_arguments():
    keys, sums = gp.group_reduce((2, 1, 2), [1, 2, 4])
    assert (keys.tolist(), sums.tolist()) == ([1, 2], [2, 5])
    (keys,), (sums, again) = gp.group_reduce(([2, 1, 2],), [1, 2, 4], ["add", "sum"])
    assert (keys.tolist(), sums.tolist(), again.tolist()) == ([1, 2], [2, 5], [2, 5])
    assert not np.shares_memory(sums, again)
    keys, sums = gp.group_reduce(gp.to_device([2, 1, 2]), np.array([1, 2, 4]))
    assert (keys.device, sums.tolist()) == (gp.get_device(), [2, 5])


# ---- Special values ----


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_both_zeros_are_one_key_and_so_are_all_nans(dtype):
    keys = np.array([-np.nan, -0.0, np.inf, np.nan, 0.0, -np.inf, np.nan], dtype)
    keys.view(f"u{keys.itemsize}")[3] += 1
    found, sums = everywhere(gp.group_reduce, keys, 2 ** np.arange(7))
    assert_same_bits(found, np.array([-np.inf, 0.0, np.inf, np.nan], dtype))
    assert sums.tolist() == [32, 18, 4, 73]


@pytest.mark.simulated
def test_any_nonzero_byte_is_true():
    flags = np.array([2, 0, 255, 1], "u1").view("?")
    keys, (sums, tops) = everywhere(gp.group_reduce, flags, flags, op=("sum", "max"))
    assert_same_results((keys, sums, tops), (np.array([False, True]), np.array([0, 3]), keys))


@pytest.mark.simulated
@pytest.mark.parametrize("skipna", [False, True])
def test_infinities_nans_and_zeros_stay_in_their_groups(skipna):
    groups = [
        [np.nan] * 2,
        [np.inf, 1],
        [1e300, -np.inf],
        [np.inf, -np.inf],
        [1, np.nan, 0],
        [-0.0],
        [5e-324] * 3,
    ]
    keys = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    check_groups(keys, np.concatenate(groups), skipna=skipna)
    zeros = np.array([0.0, -0.0, -0.0, 0.0])
    _, found = everywhere(
        gp.group_reduce, np.array([0, 0, 1, 1]), zeros, op=("min", "max", "argmin", "argmax")
    )
    assert_same_results(found, (zeros[1:3], zeros[::3], np.array([0, 2]), np.array([0, 2])))


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("other", "dtype"), [(-np.inf, "f4"), (np.inf, "f8"), (np.nan, "c16"), ("NaT", "m8[s]")]
)
def test_zeros_stay_finite_where_no_other_value_is(other, dtype):
    check_groups(np.array([0, 1, 0]), np.array([0, other, 0], dtype))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integer_sums_wrap_but_means_and_variances_are_exact(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.array([high, high, high - 3, low, low, low + 1, low, high], dtype)
    check_groups(np.array([0, 0, 0, 1, 1, 1, 2, 2]), values)


def test_durations_beyond_their_range_are_nat():
    values = np.array([2**62, 2**62, 2**62, -7, -8]).view("m8[ns]")
    _, (sums, means) = everywhere(
        gp.group_reduce, np.array([0, 0, 0, 1, 1]), values, op=("sum", "mean")
    )
    assert_same_bits(sums, np.array(["NaT", -15], "m8[ns]"))
    assert_same_bits(means, np.array([2**62, -7], "m8[ns]"))


@pytest.mark.simulated
def test_no_rows():
    (days, stores), results = check_groups(
        (np.empty(0, "M8[D]"), np.empty(0, "i8")), np.empty((0, 2), "f4")
    )
    assert days.shape == stores.shape == (0,)
    assert all(result.shape == (0, 2) for result in results)


# ---- Accuracy, and the same bits ----


@pytest.mark.simulated
def test_values_that_cancel():
    groups = [
        [1e16, 1.0, -1e16],
        [0.1] * 10 + [-1.0],
        [1.7e308, 1.7e308, -1.7e308],
        [2.0**40, 2.0**-50, -(2.0**40)],
    ]
    keys = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    _, sums = everywhere(gp.group_reduce, keys, np.concatenate(groups))
    assert sums.tolist() == [1.0, math.fsum(groups[1]), 1.7e308, 2.0**-50]


def test_a_sum_is_rounded_once():
    # Through float64, the first would tie and go to 1.
    values = np.array([1, 2**-24, 2**-60, 1, 2**-24, 0], "f4")
    assert gp.group_reduce([0, 0, 0, 1, 1, 1], values)[1].tolist() == [1 + 2**-23, 1]
    assert gp.group_reduce([0] * 3, [1, 2**-53, 2**-90])[1].tolist() == [1 + 2**-52]


@pytest.mark.simulated
def test_spreads_on_a_large_mean_and_at_the_ends_of_the_range():
    keys = np.arange(300) % 3
    check_groups(keys, 1e15 + sample(300, "f8"), ("mean", "var", "std"), ddof=1)
    constant = np.array([0.1, 1.7e308, 3e-320])
    _, found = everywhere(gp.group_reduce, keys, constant[keys], op=("mean", "var"))
    assert_same_results(found, (constant, np.zeros(3)))
    _, found = gp.group_reduce([0, 0, 1, 1], [-1e300, 1e300, -1e-300, 1e-300], ("var", "std"))
    assert_same_results(found, (np.array([np.inf, 0]), np.array([1e300, 1e-300])))


def test_too_few_values_for_ddof():
    keys, values = [0, 1, 1], [1.0, 2.0, 3.0]
    assert_same_bits(gp.group_reduce(keys, values, "var", ddof=2)[1], np.array([np.nan, np.inf]))
    assert_same_bits(
        gp.group_reduce(keys, values, "var", ddof=2, skipna=True)[1], np.full(2, np.nan)
    )


@pytest.mark.parametrize(
    ("rows", "groups"), [simulated(600, 7), simulated(5000, 3000), (70_000, 9000)]
)
def test_no_order_batch_or_thread_count_changes_a_bit(rows, groups):
    keys, values = scattered(rows, groups), of_every_size(rows)
    wanted = everywhere(gp.group_reduce, keys, values, op=OPERATIONS)
    for rows_of_one, total in list(zip(rows_by_group(keys), wanted[1][0], strict=True))[:50]:
        terms = values[rows_of_one]
        assert (
            abs(total - math.fsum(terms))
            <= abs(np.spacing(total)) + len(terms) * 2.0**-96 * abs(terms).max()
        )
    with batches_of(rows // 3):
        assert_same_results(gp.group_reduce(keys, values, OPERATIONS), wanted)
    free = wanted[0], tuple(wanted[1][OPERATIONS.index(op)] for op in ORDER_FREE)
    for threads, order in [
        (1, np.argsort(abs(values))),
        (3, np.random.default_rng(1).permutation(rows)),
    ]:
        gp.configure(threads=threads)
        with batches_of(rows // 2 * (threads == 1)):
            assert_same_results(gp.group_reduce(keys[order], values[order], ORDER_FREE), free)


@pytest.mark.simulated
@pytest.mark.parametrize("least", [-44, -45, -97, -1074])
@pytest.mark.parametrize("keys", ["found", "coded"])
def test_groups_whose_terms_share_no_window(least, keys):
    """A GPU first tries one window for all groups, which holds 2^-44 beside 1 but no less."""
    small = (1 + 2.0**-52) * 2.0**least
    values = np.array([1.0, small, -0.5, small, small, 0.0, small, -0.5])
    codes, options = np.array([0, 1, 0, 1, 0, 2, 1, 0]), {"length": 3} if keys == "coded" else {}
    _, sums = everywhere(gp.group_reduce, codes, values, **options)
    assert sums[1:].tolist() == [3 * small, 0]
    assert abs(sums[0] - small) <= (0 if least == -44 else 2.0**-96)
    assert everywhere(gp.group_reduce, codes, values, op="var", **options)[1][1] == 0


# ---- Each method, and keys that might be slow ----

# So few rows are always hashed.
MOST_UNSAMPLED = {"cpu": 2**16, "cuda:0": 2**18}


@pytest.mark.parametrize(
    "pattern", ["distinct", "one hot key", "short runs", "two columns", "floats"]
)
def test_sorted_rows_give_the_bits_of_hashed_ones(pattern, engine):
    rows = MOST_UNSAMPLED[engine] + 4465
    keys = np.random.default_rng(2).permutation(rows) << 32
    if pattern == "one hot key":
        keys[::3] = 5
    elif pattern == "short runs":
        keys[:3000] = np.repeat(np.arange(77), np.arange(77))[np.arange(3000) % 2926] + 1
    elif pattern == "floats":
        keys = keys.astype("f4")
        keys[:300] = np.tile([-0.0, 0.0, -np.nan], 100)
    keys = (keys % 3 == 0, keys) if pattern == "two columns" else (keys,)
    values = with_nans(of_every_size(2 * rows).reshape(rows, 2), 0.01)
    found = everywhere(gp.group_reduce, keys, values, op=OPERATIONS, skipna=pattern != "distinct")
    groups = rows_by_group(*keys)
    assert_same_results(found[0], tuple(key_of_each(column, groups) for column in keys))
    codes = np.empty(rows, int)
    codes[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    _, coded = gp.group_reduce(
        codes, values, OPERATIONS, skipna=pattern != "distinct", length=len(groups)
    )
    assert_same_results(found[1], coded)


@pytest.mark.parametrize("dtype", ["i1", "u8", "c8", "m8[s]", "f2"])
def test_sorted_rows_of_other_dtypes(dtype, engine):
    keys = np.arange(MOST_UNSAMPLED[engine] + 464)
    keys[::50] = 0
    check_groups(keys // 3, values_like(len(keys), dtype), skipna=True, most_checked=30)


@pytest.mark.parametrize("pattern", ["powers of two", "rare keys", "more and more keys"])
def test_a_table_grows(pattern):
    rows = 1_200_000
    keys = np.arange(rows) % 100_000 << 40
    if pattern == "rare keys":
        keys[np.arange(rows) % 11 != 0] = -1
    with batches_of(100_000 * (pattern == "more and more keys")):
        keys = np.sort(keys) if pattern == "more and more keys" else keys
        found, (counts, sums) = everywhere(
            gp.group_reduce, keys, np.ones(rows), op=("count", "sum")
        )
    assert_same_results((found, counts), np.unique(keys, return_counts=True))
    assert_same_bits(sums, counts.astype("f8"))


@pytest.mark.parametrize(
    ("rows", "rare"), [simulated(263_000, 300), (4_000_000, 3000), (4_000_000, 100_000)]
)
def test_rare_keys_that_a_sample_misses(rows, rare):
    keys, values = (np.arange(rows) % 3).astype("i4"), sample(rows, "f4")
    keys[np.random.default_rng(0).choice(rows, rare, replace=False)] = np.arange(rare) + 3
    found, means = everywhere(gp.group_reduce, keys, values, op="mean")
    assert_same_bits(found, np.arange(rare + 3, dtype="i4"))
    assert_same_bits(means[keys[keys >= 3]], values[keys >= 3])


@pytest.mark.simulated
@pytest.mark.parametrize(("first", "count"), [(0, 3), (1, 200), (1, 600)])
def test_keys_made_to_collide(first, count):
    with keys_that_collide(count) as keys:
        check_groups(np.tile(keys[first:], 2), np.arange(2 * (count - first)), ("sum",))


# ---- length= ----


@pytest.mark.parametrize("dtype", [simulated("i8"), simulated("u1"), "i4", "u4", "u8", ">i2"])
def test_codes_below_a_length(dtype):
    codes, values = np.array([3, 1, 3], dtype), np.array([1.0, 2.0, 4.0])
    keys, results = everywhere(gp.group_reduce, codes, values, op=OPERATIONS, length=5)
    assert_same_bits(keys, np.arange(5))
    for op, result in zip(OPERATIONS, results, strict=True):
        for code in range(5):
            check_cell(
                result[code], op, values[codes == code], np.flatnonzero(codes == code), False, 0
            )


def test_unused_codes_of_values_that_have_no_nan():
    ops = ("min", "max", "first", "last")
    for dtype, wanted in [
        ("i1", [127, -128, 0, 0]),
        ("u4", [2**32 - 1, 0, 0, 0]),
        ("?", [1, 0, 0, 0]),
    ]:
        _, results = everywhere(gp.group_reduce, np.array([1]), np.ones(1, dtype), op=ops, length=2)
        assert [result.tolist() for result in results] == [[x, 1] for x in wanted]
    _, results = gp.group_reduce([1], np.ones(1, "M8[D]"), ops, length=2)
    assert [np.isnat(result).tolist() for result in results] == [[True, False]] * 4
    assert gp.group_reduce([], [], "count", length=2)[1].tolist() == [0, 0]


@pytest.mark.simulated
@pytest.mark.parametrize(("bad", "length"), [(-1, 3), (3, 3), (2**32, 3)])
def test_a_key_that_is_no_code(bad, length):
    codes = np.array([bad, bad])
    with pytest.raises(IndexError, match=f"key {bad}.* no code below"):
        gp.group_reduce(codes, np.ones(2), length=length)
    with raises_by_the_next_wait(IndexError, f"key {bad}.* no code below"):
        gp.group_reduce(gp.to_device(codes), gp.ones(2), length=length)


# ---- Transfers and waits ----


@pytest.mark.parametrize("rows", [simulated(500), 3_000_000])
def test_host_arrays_cross_once(engine, rows):
    keys, values = scattered(rows, rows // 5), sample(rows, "f8")
    before = gp.stats()["bytes_to_device"]
    gp.group_reduce(keys, values, ("sum", "max"))
    assert gp.stats()["bytes_to_device"] - before == (engine != "cpu") * 16 * rows


@pytest.mark.parametrize("engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("place", [simulated("pageable"), simulated("pinned")])
def test_batches_of_many_pieces_stay_within_a_limit(place):
    keys, values = scattered(9000, 50), sample((9000, 3), "f4")
    if place == "pinned":
        pinned = gp.pinned_empty(values.shape, values.dtype)
        pinned[...], values = values, pinned
    wanted = gp.group_reduce(keys, values, ("sum", "argmax"), device="cpu")
    gp.configure(chunk_bytes=2**13)
    leave_room(2**22)
    assert_same_results(gp.group_reduce(keys, values, ("sum", "argmax")), wanted)


@pytest.mark.huge
def test_more_rows_than_a_word_can_sum():
    rows, value = 2**32 + 5, 2 - 2**-52
    keys, values = np.broadcast_to(np.int8(3), rows), np.broadcast_to(value, rows)
    _, found = gp.group_reduce(keys, values, ("count", "sum", "mean", "var"))
    assert [result.item() for result in found] == [rows, rows * value, value, 0]


# ---- Other libraries ----


@pytest.mark.parametrize("holder", ["pandas", "arrow", "polars"])
def test_against_pandas(holder):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {"day": values_like(4000, "M8[ns]"), "size": rng.choice([0.0, -0.0, 2.5, np.nan], 4000)}
    )
    frame["price"] = with_nans(rng.lognormal(size=4000), 0.8)
    table = frame
    if holder != "pandas":
        table = pytest.importorskip("pyarrow").Table.from_pandas(frame)
        table = pytest.importorskip("polars").from_arrow(table) if holder == "polars" else table
    ops = ("count", "sum", "mean", "var", "std", "min", "max", "first", "last")
    keys, results = gp.group_reduce(
        (table["day"], table["size"]), table["price"], ops, skipna=True, ddof=1
    )
    wanted = frame.groupby(["day", "size"], dropna=False)["price"].agg(list(ops)).reset_index()
    assert (wanted["count"] == 0).any()
    for name, got in zip(("day", "size"), keys, strict=True):
        np.testing.assert_array_equal(got, wanted[name])
    for name, got in zip(ops, results, strict=True):
        np.testing.assert_allclose(got, wanted[name], 1e-11)


# ---- Errors ----


def test_a_refusal_of_nulls_names_the_column():
    column = pytest.importorskip("pyarrow").array([2**53 + 1, None])
    with pytest.raises(ValueError, match=r"cannot compare rows by keys\[1\]: .* drop the nulls"):
        gp.group_reduce(([1, 2], column), [1, 2])


@pytest.mark.parametrize(
    ("keys", "values", "options", "error", "message"),
    [
        (([1, 2], [1, 2, 3]), [1, 2], {}, ValueError, r"keys\[1\] has 3 rows, but keys\[0\] has 2"),
        ([1, 2], [1, 2, 3], {}, ValueError, r"values has shape \(3,\), but there are 2 keys"),
        ([1, 2], 1, {}, ValueError, "one row for each key"),
        (
            [[1, 2]],
            [1],
            {},
            ValueError,
            "keys must be 1-d, not 2-d: pass several columns as a tuple",
        ),
        (([1], ["a"]), [1], {}, TypeError, r"cannot compare rows by keys\[1\] .*factorize"),
        (([1], [1j]), [1], {}, TypeError, r"keys\[1\] has complex numbers.* two columns"),
        (np.ones(1, ml_dtypes.float8_e5m2), [1], {}, TypeError, "keys is of float8_e5m2.* float16"),
        ([1], [1j], {"op": "max"}, TypeError, "does not order complex128"),
        (
            [1],
            np.ones(1, "M8[D]"),
            {"op": "mean"},
            TypeError,
            "mean is not defined for .*datetime64",
        ),
        (
            [1],
            np.ones(1, "m8[D]"),
            {"op": "std"},
            TypeError,
            "std is not defined for .*timedelta64",
        ),
        ([1], [1], {"op": "mode"}, ValueError, "op must be one of .* not 'mode'"),
        ([1], [1], {"op": max}, TypeError, "op must be one of"),
        ([1], [1], {"op": ()}, ValueError, "at least one operation"),
        ([1.0], [1], {"length": 2}, TypeError, "with length= the keys must be integers"),
        (([1], [1]), [1], {"length": 2}, ValueError, "one column of codes"),
        ([0], [1], {"length": 0}, IndexError, "no code is below length=0"),
        ([1], [1], {"length": -1}, ValueError, "length must not be negative"),
        ([1], [1], {"length": 2**70}, ValueError, r"fewer than 2\*\*32 - 1 elements"),
    ],
)
def test_bad_input(keys, values, options, error, message):
    with pytest.raises(error, match=message):
        gp.group_reduce(keys, values, **options)

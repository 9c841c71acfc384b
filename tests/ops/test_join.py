"""join, against plain loops and pandas."""

import itertools

import numpy as np
import pytest
from groups import assert_same_results, everywhere, keys_that_collide
from orderings import batches_of, leave_room
from samples import LAYOUTS, ORDERED, sample, with_nans
from support import assert_same_bits, simulated

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")

each_how = pytest.mark.parametrize("how", ["inner", "left"])


def rows_of(side):
    """Python compares its numbers exactly. A time that is NaT becomes None."""
    columns = side if isinstance(side, tuple) else (side,)
    return zip(
        *((c.astype("f4") if c.dtype.kind == "V" else c).tolist() for c in columns), strict=True
    )


def by_loops(left, right, how):
    partners = {}
    for row, key in enumerate(rows_of(right)):
        if all(x is not None and x == x for x in key):
            partners.setdefault(key, []).append(row)
    alone = [-1] if how == "left" else []
    pairs = [(row, x) for row, key in enumerate(rows_of(left)) for x in partners.get(key, alone)]
    return tuple(np.array(pairs, "i8").reshape(-1, 2).T)


def check(left, right, how="inner"):
    assert_same_results(everywhere(gp.join, left, right, how=how), by_loops(left, right, how))


def drawn(rows, kinds, dtype="i8", seed=0):
    pool = with_nans(sample(kinds, dtype), 0.2)
    return pool[np.random.default_rng(seed).integers(0, kinds, rows)]


@each_how
@pytest.mark.parametrize("dtype", [simulated(d) if d == "f4" else d for d in ORDERED], ids=str)
def test_each_dtype(dtype, how):
    left, right = drawn(150, 30, dtype), drawn(40, 30, dtype, 1)
    check(left, right, how)
    check(left, right[np.sort(np.unique(right, return_index=True)[1])], how)


@pytest.mark.simulated
def test_every_left_row_has_one_partner():
    right = sample(300, "i8")
    check(right[np.random.default_rng(0).integers(0, 300, 4200)], right)


EDGES = [0, -0.0, 1, 1, -1, 0.5, 127, 255, 2**24 + 1, 2**53, 2**53 + 1, 2**63 - 1, 2**63]
EDGES += [-(2**63), 2**64 - 1, np.inf, np.nan]


def edges_in(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([x for x in EDGES if limits.min <= x <= limits.max and x != 0.5], dtype)
    with np.errstate(over="ignore"):
        return np.array([*map(float, EDGES)]).astype(dtype)


@pytest.mark.parametrize("first", ["?", "i1", "u1", "i4", simulated("i8"), "u8", "f2", "f4", "f8"])
def test_two_dtypes_are_compared_exactly(first):
    for second in ["?", "u1", "i8", "u8", "f4", "f8"]:
        check(edges_in(first), edges_in(second)[::-1], "left")


@pytest.mark.parametrize(
    "units", list(itertools.permutations(["Y", "M", "D", "h", "ns"], 2)), ids=str
)
def test_two_units_are_compared_exactly(units):
    moments = np.array(["2020", "2020-03", "2020-03-02", "2020-03-02T01", "NaT", "1900"], "M8[h]")
    left, right = (moments.astype(f"M8[{unit}]") for unit in units)
    wanted = by_loops(left.astype("M8[h]"), right.astype("M8[h]"), "left")
    assert_same_results(everywhere(gp.join, left, right, how="left"), wanted)


def test_a_date_that_the_other_unit_cannot_hold_matches_nothing():
    days = np.array([2**48, 0], "M8[D]")
    wrapped = np.array([2**48 * 86400 * 10**9 % 2**64, 5], "u8").view("M8[ns]")
    assert [rows.tolist() for rows in gp.join(wrapped, days)] == [[0], [1]]
    assert [rows.tolist() for rows in gp.join(days, wrapped)] == [[1], [0]]


@each_how
@pytest.mark.parametrize("dtypes", ["i4 i2", simulated("i8 f8"), "? i8 u1 m8[s] f4", "i8"])
def test_several_columns(dtypes, how):
    left, right = (
        tuple(drawn(rows, 5, dtype, rows + k) for k, dtype in enumerate(dtypes.split()))
        for rows in (400, 300)
    )
    check(left, right, how)


def test_columns_whose_dtypes_differ_between_the_sides():
    left = np.int8([1, 1, 2, 44, 2]), np.float32([0.5, 0.1, 3, 3, 3])
    right = np.float64([2, 1, 300, 1, 2.5, 2]), np.float64([3, 0.1, 3, 0.5, 3, 3])
    check(left, right, "left")


def test_random_calls(pytestconfig):
    rng = np.random.default_rng(0)
    for _ in range(pytestconfig.getoption("--examples")):
        kinds, how = rng.choice([1, 3, 50, 5000]), str(rng.choice(["inner", "left"]))
        columns = range(rng.integers(1, 4))
        left, right = (
            tuple(
                rng.integers(0, kinds, rows).astype(rng.choice(["i2", "u8", "f4"])) for _ in columns
            )
            for rows in (rng.integers(0, 400), rng.integers(0, 60))
        )
        gp.configure(chunk_bytes=int(rng.choice([2**10, 2**20])))
        with batches_of(int(rng.choice([0, 7, 100]))):
            check(left, right, how)


# The number of right rows for each left one. A GPU's block takes 4,096 pairs.
SKEWS = {
    "one giant": [0, 2, 9000, 0, 1],
    "whole tiles": [4096, 4096, 0, 4095, 1, 1],
    "more rows than pairs": [2, *[0] * 9000, 3, *[0] * 5000, 1, 0, 0],
    "ones and twos": [1, 2] * 2500,
}


@pytest.mark.parametrize("skew", [simulated(skew) for skew in SKEWS])
def test_any_spread_of_partners(skew):
    left = np.array(SKEWS[skew], "i2")
    keys = np.unique(left)
    check(left, np.random.default_rng(0).permutation(keys.repeat(keys)))


def test_a_hot_key_on_both_sides():
    rows = everywhere(gp.join, np.zeros(1201, "u1"), np.zeros(1003, "u1"))
    assert_same_results(rows, np.divmod(np.arange(1201 * 1003), 1003))


@each_how
@pytest.mark.parametrize("right", [simulated([5, 1, 3]), [5, 1, 3, 1, 1]], ids=str)
def test_batches_change_nothing(right, how):
    left = np.r_[np.zeros(500, int), np.arange(300) % 7, np.ones(300, int)]
    for chunk_bytes in (2**10, 2**20):  # with the first, the CPU engine keeps no codes
        gp.configure(chunk_bytes=chunk_bytes)
        with batches_of(500):
            check(left, np.array(right), how)


@each_how
@pytest.mark.parametrize(("lefts", "rights"), [simulated(0, 3), simulated(3, 0), (0, 0)])
def test_no_rows(lefts, rights, how):
    check(np.arange(lefts), np.arange(rights, dtype="f4"), how)
    assert gp.join(np.arange(lefts).astype("M8[D]"), [], how)[1].tolist() == [-1] * lefts * (
        how == "left"
    )


@each_how
def test_nothing_can_match(how):
    check(np.arange(9), np.array([np.nan, 0.5]), how)
    check(np.arange(9), np.array([11, 11]), how)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    left, right = drawn(90, 9, "f8"), drawn(30, 9, "f8", 1)
    got = everywhere(gp.join, LAYOUTS[layout](left), LAYOUTS[layout](right))
    assert_same_results(got, by_loops(left, right, "inner"))


@each_how
@pytest.mark.parametrize("key", [1, 2, 3])
def test_broadcast_columns(key, how):
    same = np.broadcast_to(key, 150)
    with batches_of(64):
        for other in np.array([2, 1, 2]), np.array([2, 1]):
            check(same, other, how)
            check(other, same, how)


def test_one_side_on_the_device():
    left, right = drawn(90, 9), drawn(30, 9, seed=1)
    for sides in (gp.to_device(left), right), (left, gp.to_device(right)):
        got = gp.join(*sides)
        assert got[0].device == got[1].device == gp.get_device()
        assert_same_results(got, by_loops(left, right, "inner"))


def test_keys_made_to_collide():
    with keys_that_collide(600) as keys:
        check(keys, keys[::-2], "left")
        check(keys, keys[1:50].repeat(2))


@each_how
@pytest.mark.parametrize("rights", [300, 3000])
def test_against_pandas(rights, how):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    left, right = (
        pd.DataFrame(
            {"day": rng.integers(0, 40, rows).astype("M8[D]"), "shop": rng.integers(0, 50, rows)}
        ).reset_index()
        for rows in (50_000, rights)
    )
    if rights == 300:
        right = right.drop_duplicates(["day", "shop"], ignore_index=True)
        right["index"] = right.index
    merged = left.merge(right, how, ["day", "shop"]).fillna(-1).sort_values(["index_x", "index_y"])
    got = gp.join((left.day, left.shop), (right.day, right.shop), how)
    assert_same_results(got, (merged.index_x.to_numpy("i8"), merged.index_y.to_numpy("i8")))


@pytest.mark.parametrize("engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("copies", [1, 2])
def test_the_left_side_streams_and_is_uploaded_once_if_its_codes_fit(copies):
    left, right = np.arange(2**22) % 1000, np.arange(0, 1000, 50).repeat(copies)
    wanted = gp.join(left, right, device="cpu")
    gp.configure(chunk_bytes=2**18)
    for room, trips in (2**30, 1), (2**23, 2):
        leave_room(room)
        before = gp.stats()["bytes_to_device"]
        assert_same_results(gp.join(left, right), wanted)
        assert gp.stats()["bytes_to_device"] - before == trips * left.nbytes + right.nbytes


@pytest.mark.parametrize("where", [np.asarray, gp.to_device])
def test_a_result_that_cannot_be_held_is_refused_with_its_rows(where):
    keys = where(np.zeros(10**6, "i1"))
    with pytest.raises(gp.OutOfMemoryError, match=f"the join has {10**12} rows"):
        gp.join(keys, keys)


@each_how
@pytest.mark.parametrize("rights", [1, 2, 1000])
def test_a_count_past_64_bits_is_exact(rights, how):
    with pytest.raises(gp.OutOfMemoryError, match=f"the join has {2**62 * rights} rows"):
        gp.join(np.broadcast_to(np.int8(1), 2**62), np.ones(rights), how)


def test_a_long_side_without_partners_is_not_read():
    assert gp.join(np.broadcast_to(np.int8(1), 2**62), [2, 2])[0].size == 0


def test_any_allocation_may_fail():
    left, right = np.arange(50.0), np.array([3, np.nan, 3, 7])
    for failing in itertools.count(1):
        _core.fail_allocation(failing)
        try:
            got = gp.join(left, right)
        except gp.OutOfMemoryError:
            got = None
        if _core.fail_allocation(0):
            break
    assert failing > 1
    assert_same_bits(got[1], np.array([0, 2, 3]))


KEYS, DAYS = np.arange(3), np.arange(3).astype("M8[D]")


@pytest.mark.parametrize(
    ("left", "right", "how", "error", "message"),
    [
        (KEYS, KEYS, "outer", ValueError, "'inner' or 'left'"),
        (KEYS, KEYS, None, TypeError, "'inner' or 'left'"),
        ((KEYS, KEYS), KEYS, "inner", ValueError, "same number of key columns, but have 2 and 1"),
        ((KEYS, KEYS), (KEYS, KEYS[1:]), "inner", ValueError, r"right\[1\] has 2 rows"),
        (KEYS[None], KEYS, "inner", ValueError, "left must be 1-d"),
        (KEYS, 3, "inner", ValueError, "right must be 1-d"),
        (KEYS, KEYS * 1j, "inner", TypeError, "right has complex"),
        (["a"], KEYS, "inner", TypeError, "cannot compare rows by left"),
        ((KEYS, DAYS), (KEYS, KEYS * 1.0), "inner", TypeError, "column 1 .* do not compare"),
        (DAYS, DAYS - DAYS, "inner", TypeError, "do not compare"),
        (DAYS, np.zeros(3, "M8[as]"), "inner", OverflowError, r"\[D\].*\[as\]"),
        (KEYS, np.broadcast_to(1, 2**30 + 1), "inner", ValueError, r"at most 2\*\*30"),
    ],
)
def test_bad_input(left, right, how, error, message):
    with pytest.raises(error, match=message):
        gp.join(left, right, how)

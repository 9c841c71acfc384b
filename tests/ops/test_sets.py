import itertools

import numpy as np
import pytest
from groups import keys_that_collide
from hypothesis import given
from hypothesis import strategies as st
from samples import BFLOAT16, COMPLEX, ORDERED, sample, with_nans
from support import assert_same_bits, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

# So many elements on the host are looked up in a hash table, and fewer are searched for.
HASHED = 2**11 + 1


def with_repeats(shape, dtype, seed=0):
    pool = with_nans(sample(12, dtype, seed), 0.25)
    return np.asarray(pool[np.random.default_rng(seed).integers(0, 12, shape)])


@pytest.mark.parametrize(
    "dtype", [simulated(d) if d == "f4" else d for d in ORDERED + COMPLEX if d != BFLOAT16], ids=str
)
def test_unique(dtype):
    for shape in [(), 0, (7, 9)]:
        values = with_repeats(shape, dtype)
        wanted = np.unique_all(values)
        for given_array in (values, gp.to_device(values)):
            for name in ("unique_all", "unique_counts", "unique_inverse"):
                for field, got in getattr(gp, name)(given_array)._asdict().items():
                    assert isinstance(got, type(given_array))
                    assert_same_bits(got, getattr(wanted, field))
            assert_same_bits(gp.unique_values(given_array), wanted.values)


def test_complex_numbers_with_nans_are_in_numpys_order():
    parts = [np.nan, 1.0, -0.0, 0.0, np.inf]
    values = np.array([complex(a, b) for a in parts for b in parts] * 2)
    for got, wanted in zip(gp.unique_all(values), np.unique_all(values), strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.parametrize(
    "dtype", [simulated(d) if d in ("f4", "i1") else d for d in ORDERED + COMPLEX], ids=str
)
@pytest.mark.parametrize("columns", [40, 70], ids=["searched", "hashed"])
def test_isin(dtype, columns):
    keys = with_repeats((30, columns), dtype)
    for table in (keys[:2, :3], keys[0, :0], np.broadcast_to(keys[3, 3], (2, 2))):
        wanted = (keys[..., None] == table.ravel()).any(-1)
        assert_same_bits(run_everywhere(gp.isin, keys, table), wanted)
        assert_same_bits(np.isin(gp.to_device(keys).T, table, invert=True), ~wanted.T)
        assert_same_bits(gp.isin(keys.T[::-1], table.T, invert=True), ~wanted.T[::-1])


EDGES = [
    0,
    1,
    -1,
    0.5,
    127,
    255,
    2**24 + 1,
    2**53,
    2**53 + 1,
    2**63 - 1,
    2**63,
    -(2**63),
    2**64 - 1,
]
MIXED = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def edges_in(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([x for x in EDGES if x != 0.5 and limits.min <= x <= limits.max], dtype)
    with np.errstate(over="ignore"):
        return np.array([*map(float, EDGES), -0.0, np.nan, np.inf]).astype(dtype)


def check_exactly(keys, table):
    """Python compares its numbers exactly."""
    wanted = [any(key == other for other in table.tolist()) for key in keys.tolist()]
    assert run_everywhere(gp.isin, keys, table).tolist() == wanted
    assert_same_bits(gp.isin(np.resize(keys, HASHED), table), np.resize(wanted, HASHED))


@given(st.sampled_from(MIXED), st.sampled_from(MIXED), st.integers(0, 2), st.integers(1, 2))
def test_isin_compares_two_dtypes_exactly(first, second, start, step):
    check_exactly(edges_in(first), edges_in(second)[start::step])


@pytest.mark.simulated
def test_isin_of_foreign_keys():
    for first, second in [("i8", "f8"), ("f8", "u8"), ("u8", "i1")]:
        check_exactly(edges_in(first), edges_in(second))


def test_isin_of_times_in_two_units():
    days = np.array(["2020-01-01", "2020-01-02", "NaT"], "M8[D]")
    hours = np.array(["2020-01-01T01", "2020-01-02T00", "NaT"], "M8[h]")
    assert gp.isin(days, hours).tolist() == gp.isin(hours, days).tolist() == [False, True, False]
    assert not gp.isin(days, []).any()


@pytest.mark.parametrize(
    "units", list(itertools.permutations(["Y", "3M", "W", "h", "ns"], 2)), ids=str
)
def test_hashing_and_searching_agree_on_times(units):
    days = np.array(["1970-01-01", "1970-04-01", "1976", "2020-01-02", "1766", "NaT"], "M8[D]")
    keys, table = (np.append(days.astype(f"M8[{u}]"), np.array(2**62, f"M8[{u}]")) for u in units)
    wanted = gp.isin(keys, table)
    assert wanted[0]
    assert not wanted[-2:].any()
    assert_same_bits(gp.isin(np.resize(keys, HASHED), table), np.resize(wanted, HASHED))


@pytest.mark.parametrize("table", [[np.nan], [0.5, 1e300], 3.0, np.array([3, 2**40], ">u8")])
def test_isin_drops_values_that_no_element_can_equal(table):
    keys = np.arange(HASHED, dtype=">i2")
    assert_same_bits(gp.isin(keys, table), np.isin(keys, table))
    assert_same_bits(gp.isin(keys, table, invert=True), ~np.isin(keys, table))


def test_isin_of_values_that_collide():
    with keys_that_collide(HASHED) as keys:
        assert_same_bits(gp.isin(keys, keys[::2]), np.arange(HASHED) % 2 == 0)
        assert_same_bits(gp.isin(keys, keys[1:9]), np.isin(keys, keys[1:9]))


@pytest.mark.parametrize("values", [100, 10**5])
def test_isin_of_enough_elements_to_wait(values):
    keys = sample(2**21 + 3, "i4") >> 13
    wanted = np.isin(keys, keys[:values])
    assert_same_bits(run_everywhere(gp.isin, keys, keys[:values]), wanted)


def test_isin_streams():
    keys, table = sample(100_000, "i2"), sample(5000, "i4", 1) >> 16
    gp.configure(chunk_bytes=2**14)
    assert_same_bits(gp.isin(keys, table), np.isin(keys, table))

"""intersect1d, union1d, setdiff1d and setxor1d."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")
NAMES = ["intersect1d", "union1d", "setdiff1d", "setxor1d"]
DTYPES = ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", "f8"]


@st.composite
def sets(draw):
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    extra = [0.5, np.nan, -np.inf] if dtype.kind == "f" else []
    return np.array(draw(st.lists(st.sampled_from([*range(12), *extra]), max_size=20)), dtype)


def check(name, a, b, **options):
    wanted = getattr(np, name)(a, b, **options)
    assert_same_bits(
        run_everywhere(getattr(gp, name), a, b, **options),
        wanted.astype(wanted.dtype.newbyteorder("=")),
    )


@given(st.sampled_from(NAMES), sets(), sets())
def test_they_are_numpys(name, a, b):
    check(name, a, b)


@given(sets(), sets())
def test_indices_of_an_intersection(a, b):
    wanted = np.intersect1d(a, b, return_indices=True)
    for pair in zip(gp.intersect1d(a, b, return_indices=True), wanted, strict=True):
        assert_same_bits(*pair)


@pytest.mark.simulated
@pytest.mark.parametrize("name", NAMES)
def test_numpys_functions_reach_them(name):
    a, b, function = np.array([[7, 1], [7, 3]]), np.array([3, 8, 2]), getattr(np, name)
    for arrays in [(gp.to_device(a), b), (a, gp.to_device(b))]:
        assert function(*arrays).device == gp.get_device()
        assert_same_bits(function(*arrays), function(a, b))


@pytest.mark.parametrize("name", NAMES)
def test_long_arrays_times_and_assume_unique(name):
    rng = np.random.default_rng(0)
    check(name, *rng.integers(0, 50_000, (2, 40_000)))
    check(name, np.array([3, "NaT", 1], "M8[s]"), np.array([1000, 1500, "NaT"], "M8[ms]"))
    if name != "union1d":
        check(name, rng.permutation(30)[:20], rng.permutation(30)[:9], assume_unique=True)


def test_two_dtypes_are_compared_exactly():
    big = 2**62
    signed, unsigned = np.int64([big + 1, big + 2, 5]), np.uint64([big + 2, big + 3, 5])
    assert_same_bits(gp.intersect1d(signed, unsigned), np.int64([5, big + 2]))
    assert_same_bits(gp.setdiff1d(signed, unsigned), np.int64([big + 1]))
    assert_same_bits(gp.setxor1d(unsigned, signed), np.uint64([big + 1, big + 3]))
    assert_same_bits(
        gp.union1d(signed, np.uint64([2**63])), np.uint64([5, big + 1, big + 2, 2**63])
    )
    assert_same_bits(gp.intersect1d(signed, [float(big), 5.0]), [5.0])
    assert_same_bits(gp.union1d([float(big)], signed), np.int64([5, big, big + 1, big + 2]))
    days, instants = np.array(["2020", "9999"], "M8[D]"), np.array(["2020", "NaT"], "M8[ns]")
    assert_same_bits(gp.intersect1d(days, instants), instants[:1])
    assert_same_bits(gp.union1d(days, instants), np.array(["2020", "9999", "NaT"], "M8[D]"))
    assert_same_bits(gp.setdiff1d(days, []), days)
    for other in ([0.5], [np.nan]):
        with pytest.raises(ValueError, match="one dtype"):
            gp.union1d(signed, other)


@pytest.mark.parametrize("name", NAMES)
def test_errors(name):
    for other in ([1j], ["a"], np.zeros(1, "M8[s]")):
        with pytest.raises(TypeError):
            getattr(gp, name)([1.0], other)

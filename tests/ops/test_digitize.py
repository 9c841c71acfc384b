"""digitize, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import sample, with_nans
from support import assert_same_bits, quietly, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


@given(
    st.lists(st.integers(-3, 3), max_size=6),
    st.sampled_from(["i1", "i8", "f4", "f8"]),
    st.sampled_from(["i2", "f2", "f8"]),
    st.booleans(),
    st.booleans(),
)
def test_rising_and_falling_edges(edges, edges_dtype, dtype, falls, right):
    edges = np.array(sorted(edges, reverse=falls), edges_dtype)
    values = with_nans((sample((5, 9), "i1") % 17 / 2 - 4).astype(dtype))
    got = run_everywhere(gp.digitize, values, edges, right=right)
    assert_same_bits(got, np.digitize(values, edges, right))


@pytest.mark.parametrize("edges", [[0, 1, np.nan], [np.nan, 1, 0], [-np.inf, np.inf], [np.nan]])
def test_edges_that_are_not_finite(edges):
    values = [-np.inf, 0, 0.5, 1, np.inf, np.nan]
    assert_same_bits(gp.digitize(values, edges), np.digitize(values, edges))


def test_one_value_gives_a_scalar():
    for edges in ([0, 2, 3], [3, 2, 0]):
        got, wanted = gp.digitize(1, edges), np.digitize(1, edges)
        assert (type(got), got) == (type(wanted), wanted)


def test_64_bit_integers_are_compared_exactly():
    assert gp.digitize([2**62 - 1, 2**62], [2.0**62]).tolist() == [0, 1]
    assert gp.digitize([2**62], [2**62 + 2, 2**62 + 1]).tolist() == [2]


@pytest.mark.parametrize("edges", [[1, 3, 2], [3, 3, 1, 2], [[1, 2]], 1])
def test_edges_that_are_refused(edges):
    with pytest.raises(ValueError, match="bins must be"):
        gp.digitize([1], edges)


def test_complex_numbers_are_refused():
    for values, edges in [([1j], [0, 1]), ([1], [0, 1j])]:
        assert quietly(gp.digitize, values, edges) is None

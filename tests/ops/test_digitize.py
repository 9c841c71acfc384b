"""digitize, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import sample, with_nans
from support import assert_same_bits, device_view, quietly, run_everywhere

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


@pytest.mark.simulated
@pytest.mark.parametrize(
    "edges",
    [[0, 1, np.nan], [1, 1, np.nan], [np.nan, 1, 0], [-np.inf, np.inf], [np.nan], [0.0, -0.0], []],
    ids=str,
)
def test_edges_that_are_not_finite(edges):
    values, edges = np.array([-np.inf, 0, 0.5, 1, np.inf, np.nan]), np.array(edges)
    assert_same_bits(run_everywhere(gp.digitize, values, edges), np.digitize(values, edges))


@pytest.mark.simulated
@pytest.mark.parametrize("count", [0, 3, 2500])
def test_one_fall_among_many_edges_on_the_device(count):
    edges, values = np.arange(0, 9000, 2), sample(count, "i2")
    resident = gp.to_device(values)
    for view in (edges, edges[::-1], edges[::3]):
        assert_same_bits(gp.digitize(resident, device_view(view)), np.digitize(values, view))
    for place in (2, 1025, -1):
        bad = edges.copy()
        bad[place] -= 3
        with pytest.raises(ValueError, match="bins must be"):
            gp.digitize(resident, gp.to_device(bad))


@pytest.mark.simulated
def test_values_in_chunks_and_edges_on_the_device():
    gp.configure(chunk_bytes=4096)
    edges, values = np.arange(-20_000, 20_000, 700), sample(3000, "i2")
    for x in (values, gp.to_device(values), gp.lazy(values) + 0):
        assert_same_bits(gp.digitize(x, gp.to_device(edges)), np.digitize(values, edges))
        with pytest.raises(ValueError, match="bins must be"):
            gp.digitize(x, gp.to_device(edges**2))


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

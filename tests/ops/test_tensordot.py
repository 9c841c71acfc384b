import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import sample
from twins import arrays, check_twin

pytestmark = pytest.mark.usefixtures("engine")

EXACT = ["?", "i1", "i4", "u2"]
cubes = arrays(st.lists(st.sampled_from([0, 2, 2, 2, 2, 3]), max_size=3).map(tuple), EXACT)
pairs = st.integers(0, 2).flatmap(
    lambda n: st.tuples(*[st.lists(st.integers(0, 2), min_size=n, max_size=n, unique=True)] * 2)
)


@given(cubes, cubes, st.integers(0, 2) | pairs)
def test_tensordot(a, b, axes):
    check_twin(lambda xp, a, b: xp.tensordot(a, b, axes), a, b)


@pytest.mark.simulated
def test_products_and_traces():
    a, b = sample((3, 4, 5), "i4"), sample((4, 3), "i2")
    check_twin(lambda xp, a, b: xp.tensordot(a, b, ([0, -2], [1, 0])), a, b)
    check_twin(lambda xp, a, b: xp.outer(a, b), a, b)
    check_twin(lambda xp, a: xp.trace(a, -1, 2, 0), a)

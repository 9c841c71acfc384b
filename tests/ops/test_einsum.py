"""Einstein summation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def small_integers(shape, dtype, seed=0):
    """Every order of summation gives the same value."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 4, shape) + 1j * rng.integers(0, 3, shape)
    return np.asarray(values if dtype == "c8" else values.real).astype(dtype)


def check(subscripts, *arrays):
    expected = np.einsum(subscripts, *arrays)
    assert_same_bits(gp.einsum(subscripts, *arrays) + 0, expected + 0)  # the sum drops a -0.0
    assert_same_bits(np.einsum(subscripts, *map(gp.to_device, arrays)) + 0, expected + 0)
    assert gp.einsum(subscripts, *arrays).dtype == expected.dtype


@given(
    st.lists(st.text("ijkL", max_size=3), min_size=1, max_size=3),
    st.lists(st.integers(0, 3), min_size=4, max_size=4),
    st.sampled_from(["?", "i1", "i8", "f8", "c8"]),
    st.data(),
)
def test_any_subscripts(parts, sizes, dtype, data):
    letters = data.draw(st.permutations(sorted(set("".join(parts)))))
    output = data.draw(
        st.sampled_from(["", "->", *("->" + "".join(letters[:n]) for n in (1, 2, 4))])
    )
    shapes = [[sizes["ijkL".index(label)] for label in part] for part in parts]
    check(",".join(parts) + output, *(small_integers(s, dtype, k) for k, s in enumerate(shapes)))


@pytest.mark.simulated
def test_ellipses_broadcasting_and_out():
    a, b = small_integers((2, 1, 3, 4), "i2"), small_integers((5, 4, 2), "u1")
    check("...ij, ...jk", a, b)
    check("i...j,...jk->k...", a[:, :, 0], b)
    check("ij,ij->i", a[0, 0], a[0, 0, :, :1])
    total = run_everywhere(
        lambda *x, **options: gp.einsum("i,i", *x, **options), a[0, 0, 0], b[0, :, 0]
    )
    assert_same_bits(total, a[0, 0, 0] @ b[0, :, 0])
    out = gp.zeros(5)
    assert gp.einsum("ijk->i", gp.to_device(b), out=out, dtype="f4") is out
    assert_same_bits(out, b.sum((1, 2), "f8"))


@pytest.mark.parametrize(
    "subscripts", ["ij,jk", "ij", "ij,ij->k", "i,ij", "ii,ij", "ij,i1", "...,..->"]
)
def test_bad_subscripts_and_shapes(subscripts):
    with pytest.raises(ValueError, match=r"subscript|operand|ellipsis"):
        gp.einsum(subscripts, np.ones((2, 3)), np.ones((2, 3)))

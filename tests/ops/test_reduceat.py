"""A ufunc's reduceat, of a DeviceArray."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import UFUNCS
from samples import sample
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


@given(
    st.sampled_from([*UFUNCS.values(), np.logical_and, np.logical_xor]),
    st.sampled_from(["?", "i1", "u4", "i8"]),
    st.lists(st.integers(0, 6), max_size=9),
    st.sampled_from([list, sorted, lambda indices: sorted(set(indices))]),
    st.sampled_from([0, 1, -1]),
    st.sampled_from([list, lambda indices: gp.asarray(indices, "i4")]),
)
def test_random_indices(ufunc, dtype, indices, arrange, axis, move):
    a, indices = sample((7, 9, 8), dtype), arrange(indices)
    got = ufunc.reduceat(gp.to_device(a), move(indices), axis)
    assert_same_bits(got.to_numpy(), ufunc.reduceat(a, indices, axis))


@pytest.mark.simulated
def test_dtype_and_out():
    a, out = gp.arange(8, dtype="i1") * 15, gp.empty(3, "f4")
    assert np.add.reduceat(a, [0, 4, 1], dtype="i1").tolist() == [90, 60, -92]
    assert np.add.reduceat(a, [0, 4, 1], out=out) is out
    assert out.tolist() == [90, 60, 420]


@pytest.mark.parametrize(
    ("indices", "error", "message"),
    [
        ([0, 3], IndexError, r"indices\[1\] is 3"),
        ([-1], IndexError, r"indices\[0\] is -1"),
        (np.uint64([2**64 - 1]), IndexError, str(2**64 - 1)),
        ([[0]], ValueError, "1-d"),
        (np.ones(1), TypeError, "float64"),
    ],
)
def test_errors(indices, error, message):
    with pytest.raises(error, match=message):
        np.add.reduceat(gp.ones(3), indices)


def test_a_wider_out_widens_the_sum():
    out = np.add.reduceat(gp.asarray([1e8, 1, 1], "f4"), [0], out=gp.empty(1))
    assert out.tolist() == [100_000_002]

import itertools

import numpy as np
import pytest
from samples import LAYOUTS, NUMBERS, edge_lengths, sample
from support import assert_same_bits, check

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def test_a_known_value():
    i = np.arange(10)
    assert check("dot", 2 * i, i) == 570


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_dtype(dtype):
    for length in edge_lengths(dtype):
        check("dot", sample(length, dtype), sample(length, dtype, seed=1))
    for axis in (0, -1):
        check("vecdot", sample((600, 35), dtype), sample((600, 35), dtype, seed=1), axis=axis)
    check("dot", np.zeros(0, dtype), np.zeros(0, dtype))


def test_mixed_dtypes_are_promoted():
    for first, second in itertools.permutations(["?", "i1", "u1", "i8", "u8", "f2", "f4", "c8"], 2):
        check("dot", sample(9, first), sample(9, second, seed=1))


def test_layouts_do_not_change_the_bits():
    a, b = sample(20001, "f4"), sample(20001, "f4", seed=1)
    for first, second in itertools.product(LAYOUTS.values(), repeat=2):
        assert_same_bits(gp.dot(first(a), second(b)), gp.dot(a, b, device="cpu"))


@pytest.mark.parametrize(
    ("first", "second", "axis"),
    [
        ((40, 50), (50,), -1),
        ((50,), (3, 40, 50), -1),
        ((7, 1, 33), (5, 33), -1),
        ((33, 4), (33,), 0),
        ((2, 33, 4), (33, 1), -2),
        ((5, 1), (5, 1), -1),
        ((5, 0), (1, 0), -1),
        ((0, 5), (5,), -1),
    ],
    ids=str,
)
def test_vecdot_broadcasts(first, second, axis):
    for layout in (LAYOUTS["c"], LAYOUTS["fortran"]):
        check("vecdot", layout(sample(first, "c8")), sample(second, "c8", seed=1), axis=axis)


def test_a_scalar_multiplies():
    check("dot", sample((4, 5), "f4"), np.float32(3))
    check("dot", 2, 3)


def test_one_operand_on_the_device_keeps_the_result_there(engine):
    a = sample(100_000, "f4")
    result = gp.dot(gp.to_device(a), a)
    assert result.device == engine
    assert_same_bits(result, gp.dot(a, a))


@pytest.mark.simulated
def test_a_host_vector_is_uploaded_once_for_all_rows(engine):
    rows, weights = np.arange(3000.0).reshape(1000, 3), np.array([1.0, 2.0, 4.0])[::-1]
    resident, before = gp.to_device(rows), gp.stats()["bytes_to_device"]
    assert_same_bits(gp.vecdot(resident, weights), rows @ weights)
    assert gp.stats()["bytes_to_device"] - before == (engine != "cpu") * weights.nbytes

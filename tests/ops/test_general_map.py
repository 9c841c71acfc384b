"""Elementwise calls on a GPU whose arrays have other dtypes, or many dimensions, in one launch."""

import itertools

import numpy as np
import pytest
from samples import FLOATS, INTEGERS, LAYOUTS, NUMBERS, is_inexact, sample, with_nans
from support import assert_same_bits, device_view, quietly

import gpuprim as gp

pytestmark = pytest.mark.gpu


def launches_of(call, *hosts):
    """Having checked that the GPU gives the CPU engine's bits."""
    with gp.use_device("cpu"):
        wanted = quietly(call, *map(device_view, hosts))
    if wanted is None:
        return 0
    with gp.use_device("cuda:0"):
        residents = [device_view(host) for host in hosts]
        before = gp.stats()["kernel_launches"]
        got = quietly(call, *residents)
        launches = gp.stats()["kernel_launches"] - before
    assert_same_bits(got, wanted)
    return launches


def extreme(dtype):
    values = sample(12, dtype)
    if is_inexact(dtype):
        given = [np.nan, np.inf, -np.inf, -0.0, 3e9, -3e9, 1e19, 1 + 2**-11 + 2**-30]
        values[:8] = quietly(np.array(given).astype, dtype)
    return values


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.simulated
def test_every_conversion_of_a_view(dtype):
    view = extreme(dtype)[::-1]
    for target in NUMBERS:
        launches = launches_of(lambda x, to=target: x.astype(to), view)
        assert launches == 1 or dtype.kind == "c"


@pytest.mark.parametrize(
    "name", ["add", "divide", "less", "maximum", "logical_and", "floor_divide", "arctan2"]
)
@pytest.mark.simulated
def test_two_dtypes(name):
    codes = ["?", "i1", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
    for first, second in itertools.combinations(map(np.dtype, codes), 2):
        launches_of(getattr(gp, name), extreme(first), extreme(second)[:3, None])


@pytest.mark.parametrize(
    ("call", "dtypes"),
    [
        (gp.add, ("f4", "f8")),
        (gp.divide, ("i4", "i4")),
        (gp.divide, ("c8", "f8")),
        (gp.exp, ("i2",)),
        (gp.where, ("f4", "i1", "f8")),
        (gp.clip, ("i2", "f4", "u1")),
        (lambda a, b, out: gp.multiply(a, b, out=out), ("f8", "f8", "f2")),
    ],
)
@pytest.mark.simulated
def test_several_tiles_take_one_launch(call, dtypes):
    hosts = [with_nans(sample(2051, dtype, seed)) for seed, dtype in enumerate(dtypes)]
    assert launches_of(call, *hosts) == 1


@pytest.mark.parametrize("layout", ["c", "padded", "backward_stepped", "rolled"])
@pytest.mark.simulated
def test_five_dimensions_take_one_launch(layout):
    x, y = LAYOUTS[layout](sample((3, 5, 2, 7, 6), "f4")), sample((3, 1, 2, 1, 6), "f4")
    assert launches_of(gp.subtract, x, y) == 1
    assert launches_of(lambda a, b: gp.add(a, b, out=a), x, y) == 1


@pytest.mark.simulated
def test_more_dimensions_than_the_kernel_has():
    x, y = sample((2,) * 8, "i2"), sample((2, 1) * 4, "f4")
    assert launches_of(gp.multiply, x, y) > 1


@pytest.mark.parametrize("dtype", [*FLOATS[:2], *INTEGERS[:4], np.dtype("u4")], ids=str)
@pytest.mark.simulated
def test_costly_functions_of_narrow_dtypes(dtype):
    x = LAYOUTS["padded"](np.resize(extreme(dtype), (2, 3, 2, 3)))
    y = np.array([-1, 0, 7], "i1").astype(dtype)
    for call in (gp.floor_divide, gp.remainder, gp.fmod, gp.hypot, lambda a, _: a**3):
        assert launches_of(call, x, y) == 1
    for call in (gp.sign, gp.reciprocal, gp.exp, gp.fabs):
        assert launches_of(call, x) == 1
    launches_of(gp.nextafter, x, y)


@pytest.mark.parametrize("name", ["logical_and", "logical_or", "logical_xor"])
@pytest.mark.simulated
def test_logical_functions_of_long_dtypes(name):
    call, values = getattr(gp, name), np.array([0, 2, -0.0, np.nan, 256, 0])
    loose = np.array([[0], [1], [2], [255]], "u1")
    assert launches_of(lambda x, y: call(x, y.view(bool)), values, loose) == 1
    assert launches_of(lambda x: call(x, 2), values) == 1
    assert launches_of(gp.logical_not, values) == 1


# Combs along the first, a middle and the last dimension, with some teeth beyond its end. Then those
# for a transposed operand, whose dense dimension is short, of one span and of several.
COMBED = [(2051,), (33, 70), (3, 70, 5), (3, 2, 301), (2, 41), (3, 9, 13), (7, 9), (2, 9, 67)]


@pytest.mark.parametrize("dtypes", [("i1", "i2"), ("f4", "f8"), ("f4", "c8")], ids=str)
@pytest.mark.simulated
def test_operands_in_any_orders_take_one_launch(dtypes):
    for shape in COMBED:
        x, y = sample(shape, dtypes[0]), sample(shape, dtypes[1], 1)
        for order in itertools.permutations(range(len(shape))):
            turned = np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))
            assert launches_of(lambda a, b: gp.add(a, b, out=b), turned, y) == 1
            assert launches_of(gp.subtract, turned, y[::-1]) == 1
            assert launches_of(lambda a: a[::-1].copy(), turned) == 1


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c8"])
def test_large_arrays_take_one_launch(dtype):
    x, y = sample((5, 18, 134, 130), dtype), sample((130, 5, 134, 18), dtype, 1)
    assert launches_of(gp.add, x, y.transpose(1, 3, 2, 0)) == 1
    assert launches_of(gp.multiply, x, x[:, :1, :, :1]) == 1
    assert launches_of(gp.equal, x[..., ::2], x[0, 0, 0, :65]) == 1
    assert launches_of(gp.add, x, sample(x.shape, "i2")) == 1


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.simulated
def test_complex_numbers_over_real_ones(dtype):
    parts = [0.0, -0.0, 1.1, -3, 1e-40, np.inf, -np.inf, np.nan]
    z = np.array([complex(re, im) for re in parts for im in parts], dtype)
    assert launches_of(gp.divide, z[:, None], z) == 1
    assert launches_of(gp.divide, z[:, None], np.array(parts, "f4")) == 1

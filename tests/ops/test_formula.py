"""Fused formulas, against their separate steps, which a lazy expression takes."""

import ml_dtypes
import numpy as np
import pytest
from samples import FLOATS, LAYOUTS, sample
from support import assert_same_bits, device_view, quietly

import gpuprim as gp

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.simulated]


def awkward(dtype, size=4200):
    """Ordinary values, ties, and the ends of the range."""
    limits = ml_dtypes.finfo(dtype)
    ends = np.array(
        [np.nan, np.inf, 0, 0.25, 2.5, 150, limits.max, limits.smallest_subnormal], dtype
    )
    return np.concatenate([ends, -ends, sample(size - 2 * ends.size, dtype)])


def check_fused(call, *hosts):
    with gp.use_device("cpu"):
        wanted = quietly(lambda: call(*map(gp.lazy, hosts)).compute())
    residents = [device_view(host) for host in hosts]
    before = gp.stats()["kernel_launches"]
    got = quietly(call, *residents)
    launches = gp.stats()["kernel_launches"] - before
    assert_same_bits(got, wanted)
    assert_same_bits(quietly(call, *hosts, device="cpu"), wanted)
    return launches


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_formulas_of_one_array(dtype):
    x = awkward(dtype)
    calls = [
        lambda a, **on: gp.round(a, 1, **on),
        lambda a, **on: gp.round(a, -2, **on),
        lambda a, **on: gp.round(a, 40, **on),
        lambda a, **on: gp.nan_to_num(a, **on),
        lambda a, **on: gp.nan_to_num(a, nan=-0.1, posinf=7, neginf=np.nan, **on),
    ]
    for view in (x, x[:99][::-1], LAYOUTS["padded"](x[:24].reshape(2, 3, 2, 2))):
        for call in calls:
            assert check_fused(call, view) <= 1


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_closeness(dtype):
    x = awkward(dtype)
    near = quietly(lambda: (x.astype(float) * (1 + sample(x.size, float) / 50)).astype(dtype))
    assert check_fused(lambda a, b, **on: gp.isclose(a, b, 0.02, 1e-3, **on), x, near) <= 1
    for rtol, equal_nan in [(0.5, True), (np.inf, False), (-1, False)]:
        check_fused(
            lambda a, b, r=rtol, e=equal_nan, **on: gp.isclose(a, b, r, 0, e, **on),
            x[:20, None],
            x[:20],
        )
    for number in (0, 0.26, 1e300, np.inf, np.nan):
        check_fused(lambda a, b=number, **on: gp.isclose(a, b, 0.05, 1e-3, **on), x[:200])


@pytest.mark.parametrize(
    ("first", "second", "is_fused"),
    [
        ("i4", "i4", True),
        ("?", "u8", True),
        ("f2", "f4", True),
        ("f4", "i2", True),
        ("f8", "f4", False),
        ("i4", "f4", False),
    ],
)
def test_closeness_of_two_dtypes(first, second, is_fused):
    a = np.arange(300).astype(first)
    b = (np.arange(300) * 1.1).astype(second)
    launches = check_fused(lambda a, b, **on: gp.isclose(a, b, 1 / 11, 0, **on), a, b)
    assert launches <= 1 or not is_fused
    assert gp.allclose(a, b, 1 / 11, 0) == np.allclose(a, b, 1 / 11, 0)


def test_in_place():
    x = awkward("f4", 99)
    resident = gp.to_device(x)
    assert gp.nan_to_num(resident, copy=False, posinf=1, neginf=-1) is resident
    gp.round(resident[:-1], 1, out=resident[1:])
    x = np.nan_to_num(x, posinf=1, neginf=-1)
    assert_same_bits(resident[1:], quietly(np.round, x[:-1], 1))

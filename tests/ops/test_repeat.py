"""repeat."""

import itertools

import numpy as np
import pytest
from samples import LAYOUTS, sample
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("layout", [simulated(n) if n == "rolled" else n for n in LAYOUTS])
def test_as_numpy(layout):
    gp.configure(chunk_bytes=1024)
    rng = np.random.default_rng(0)
    for shape, axis in itertools.product([(), (0, 3), (150,), (5, 1, 7)], [None, 0, -1]):
        values = np.asarray(sample(shape, rng.choice(["u1", "f4", "c16"])))
        length = values.size if axis is None or not shape else shape[axis]
        some = rng.integers(0, 5, length)
        for counts in (np.array(0), np.array([3]), some.astype("u1"), some > 1, some**3):
            moves = [[np.asarray, device_view][k] for k in rng.integers(2, size=2)]
            given = [
                move(LAYOUTS[layout](a)) for move, a in zip(moves, (values, counts), strict=True)
            ]
            result = gp.repeat(*given, axis)
            assert isinstance(result, gp.DeviceArray) == (device_view in moves)
            assert_same_bits(result, np.repeat(values, counts, axis))


def test_broadcast_counts_and_many_dimensions():
    assert gp.repeat([1, 2], np.broadcast_to(2, 2)).tolist() == [1, 1, 2, 2]
    assert gp.repeat(np.ones([1] * 64), 3, 5).size == 3
    assert np.repeat(gp.zeros((0, 2)), 2**40, 1).shape == (0, 2**41)


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
@pytest.mark.parametrize(
    ("counts", "axis", "error", "message"),
    [
        (-1, None, ValueError, "negative"),
        ([1, -1], 0, ValueError, "negative"),
        ([1, 2], 1, ValueError, "broadcast"),
        ([[1, 2]], 0, ValueError, "broadcast"),
        ([1.5, 2], 0, TypeError, "float64"),
        ([2**62] * 2, 0, ValueError, r"2\*\*63"),
        (2**62, None, ValueError, r"2\*\*63"),
        (1, 2, np.exceptions.AxisError, "axis 2"),
    ],
)
def test_errors(move, counts, axis, error, message):
    with pytest.raises(error, match=message):
        gp.repeat(np.ones((2, 3)), move(counts), axis)


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
@pytest.mark.parametrize("count", [2, 3, 15, 16])
def test_many_short_rows(dtype, count):
    values = sample((3, 40_001), dtype)[:, 1:]
    assert_same_bits(gp.repeat(values, count), np.repeat(values, count))
    assert_same_bits(gp.repeat(values.T, count, 0), np.repeat(values.T, count, 0))

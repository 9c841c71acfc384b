"""put and put_along_axis."""

import itertools

import numpy as np
import pytest
from samples import LAYOUTS, sample
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

MOVES = [np.asarray, device_view]
EVERY_LAYOUT = [simulated(name) if name in ("rolled", "misaligned") else name for name in LAYOUTS]


def assert_holds(target, wanted):
    assert_same_bits(np.asarray(target).astype(wanted.dtype), wanted)


@pytest.mark.parametrize("layout", EVERY_LAYOUT)
def test_put(layout):
    gp.configure(chunk_bytes=1024)
    rng, lay_out = np.random.default_rng(0), LAYOUTS[layout]
    for (mode, bound), shape in itertools.product(
        [("raise", 120), ("clip", 300), ("wrap", 300)], [(), (0,), (7,), (10, 20), (300,)]
    ):
        wanted = sample((4, 5, 6), "f8")
        places = rng.integers(-bound, bound, (20, 10)).astype("i2")
        values = np.asarray(sample(shape, rng.choice(["f4", "f8"]), 1))
        ours = [MOVES[rng.integers(2)](lay_out(a)) for a in (wanted, places, values)]
        np.put(wanted, places, values, mode)
        assert gp.put(*ours, mode) is None
        assert_holds(ours[0], wanted)


@pytest.mark.parametrize("layout", EVERY_LAYOUT)
@pytest.mark.parametrize("move", MOVES)
def test_put_along_axis(layout, move):
    rng = np.random.default_rng(0)
    for shape, index_shape, value_shape, axis in [
        ((70, 5), (70, 9), (70, 9), -1),
        ((5, 30), (9, 1), (9, 30), 0),
        ((1, 5), (6, 3), (6, 1), 1),
        ((2, 4, 5, 3), (1, 4, 7, 3), (), 2),
        ((0, 5), (1, 2), (2,), 1),
    ]:
        wanted, values = sample(shape, "i4"), np.asarray(sample(value_shape, "i2", 1))
        places = rng.integers(-5, 5, index_shape)
        for mode, shift in [("raise", 0), ("wrap", 10)]:
            ours = [move(LAYOUTS[layout](a)) for a in (sample(shape, "i4"), places + shift, values)]
            gp.put_along_axis(*ours, axis, mode=mode)
            np.put_along_axis(wanted, places, values, axis)
            assert_holds(ours[0], wanted)


@pytest.mark.parametrize("move", [np.array, gp.to_device])
def test_flat_and_overlapping(move):
    target = move([[2, 0], [3, 1]])
    gp.put_along_axis(target.T, target[1], [8, 9], None)
    assert np.asarray(target).tolist() == [[2, 0], [9, 8]]
    gp.put(target, target[0], target[::-1])
    assert np.asarray(target).tolist() == [[8, 0], [9, 8]]


def test_numpy_reaches_them():
    target = gp.zeros((2, 2), int)
    np.put(target, [3], [1, 9])
    target.put(0, 2)
    np.put_along_axis(target, np.array([[1], [0]]), 5, 1)
    assert target.to_numpy().tolist() == [[2, 5], [5, 1]]


@pytest.mark.parametrize("move", [np.array, gp.to_device])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a, i: gp.put(a, i, [7, 8]), IndexError, "index 6 is out of bounds"),
        (lambda a, i: gp.put(a, i, 7), IndexError, "index 6 is out of bounds"),
        (lambda a, i: gp.put(a[:0], i, 7, "wrap"), IndexError, "empty"),
        (lambda a, i: gp.put(a, i / 9, 7), TypeError, "float64"),
        (lambda a, i: gp.put(a, i, 7, "fold"), ValueError, "mode"),
        (lambda a, i: gp.put(a, [0], 300), OverflowError, "300"),
        (lambda a, i: gp.put([1], [0], 7), TypeError, "must be an array"),
        (lambda a, i: gp.put_along_axis(a, i[None], 7, 1), IndexError, "axis 1 with size 3"),
        (lambda a, i: gp.put_along_axis(a, i, 7, 1), ValueError, "rank"),
        (lambda a, i: gp.put_along_axis(a, i[:, None] % 3, 7, 1), IndexError, "do not fit"),
        (lambda a, i: gp.put_along_axis(a, [[0]], [7, 8], 1), ValueError, "broadcast"),
        (lambda a, i: gp.put_along_axis(a, [[0]], 7, 2), np.exceptions.AxisError, "axis 2"),
    ],
)
def test_a_mistake_changes_nothing(move, call, error, message):
    target = move(np.ones((2, 3), "u1"))
    with pytest.raises(error, match=message):
        call(target, move([0, 1, 6]))
    assert_same_bits(target, np.ones((2, 3), "u1"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [2, 64, 300])
def test_a_scalar_fills_whole_rows(layout, width):
    wanted, rows = sample((9, width), "f4"), np.array([[7], [2], [7]])
    host = LAYOUTS[layout](wanted)
    resident = device_view(host)
    gp.put_along_axis(host, rows, 1.5, 0)
    wanted[rows[:, 0]] = resident[rows[:, 0]] = 1.5
    assert host.tolist() == resident.tolist() == wanted.tolist()

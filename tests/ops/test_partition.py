"""partition and argpartition, which have one fixed order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, comparable, keys_like, stable_order
from samples import LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def documented_order(line, kth):
    order = stable_order(line)
    ranks = sorted({k % len(line) for k in np.atleast_1d(kth)})
    if len(line) <= 32 or len(ranks) > 15:
        return order
    pivots, line = comparable(line[order[ranks]]), comparable(line)
    classes = np.searchsorted(pivots, line, "left") + np.searchsorted(pivots, line, "right")
    return np.argsort(classes, kind="stable")


def check(values, kth, axis=-1, move=gp.to_device):
    native = values.astype(values.dtype.newbyteorder("="))
    lines, along = (native.ravel(), 0) if axis is None else (native, axis)
    order = np.apply_along_axis(documented_order, along, lines, kth)
    for array in (values, move(values)):
        assert_same_bits(gp.argpartition(array, kth, axis), order)
        assert_same_bits(gp.partition(array, kth, axis), np.take_along_axis(lines, order, along))


@given(st.sampled_from(["i1", "u4", "f4", "f8"]), st.sampled_from(PATTERNS), st.data())
def test_it_is_a_partition_as_numpy_defines_one(dtype, pattern, data):
    length = data.draw(st.integers(1, 300))
    kth = data.draw(st.lists(st.integers(-length, length - 1), min_size=1, max_size=20))
    values = keys_like(pattern, (2, length), dtype)
    got, wanted = gp.partition(values, kth), np.partition(values, kth)
    np.testing.assert_array_equal(got[:, kth], wanted[:, kth])
    for k in kth:
        np.testing.assert_array_equal(np.sort(got[:, :k]), np.sort(wanted[:, :k]))
    check(values, kth)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    check(keys_like("bits", (3, 70), dtype), [0, 40, -1])
    check(keys_like("special", 5001, dtype), [1500, 2500])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_long_lines(pattern):
    check(keys_like(pattern, (2, 2**17 + 5), "f4"), [9, 70_000])


@pytest.mark.parametrize(
    ("dtype", "shape", "count"),
    [simulated("i2", (5, 45), 15), simulated("f8", (2, 2100), 1), ("f4", (3, 70_000), 15)],
    ids=str,
)
def test_one_part_and_several(dtype, shape, count):
    check(sample(shape, dtype), np.arange(1, count + 1) * (shape[1] // (count + 1)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_batches(layout):
    gp.configure(chunk_bytes=2**12)
    values = LAYOUTS[layout](sample((40, 3, 35), "f4"))
    for axis in (0, 2, None):
        check(values, 20, axis, device_view)


def test_numpy_s_functions_and_the_methods():
    values = sample((50, 2), "i4")
    array, wanted = gp.to_device(values), gp.partition(values, 7, 0)
    assert_same_bits(np.partition(array, gp.asarray([7]), 0), wanted)
    assert_same_bits(array.argpartition(7, 0), gp.argpartition(values, 7, 0))
    assert array.partition(7, 0) is None
    assert_same_bits(array, wanted)


def test_scalars_and_empty_arrays():
    assert_same_bits(gp.argpartition(5, 0), np.array([0]))
    assert_same_bits(gp.partition(np.empty((0, 50)), 99), np.empty((0, 50)))


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "kth 50 is out of bounds", {"kth": [3, 50]}),
        (ValueError, "kth -51 is out of bounds", {"kth": -51}),
        (TypeError, "integers", {"kth": 1.0}),
        (ValueError, "bools", {"kth": True}),
        (ValueError, "sequence", {"kth": [[1]]}),
        (ValueError, "introselect", {"kth": 1, "kind": "stable"}),
        (np.exceptions.AxisError, "axis 1", {"kth": 1, "axis": 1}),
    ],
)
def test_bad_arguments_change_nothing(error, message, options):
    values = sample(50, "f4")
    array = gp.to_device(values)
    with pytest.raises(error, match=message):
        array.partition(**options)
    assert_same_bits(array, values)

"""Indexing, assignment, and every operation on views."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices
from samples import LAYOUTS, sample
from support import assert_same_bits, device_view, raises_by_the_next_wait

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

SHAPE = (4, 7, 40)


@settings(max_examples=150)
@given(basic_indices(SHAPE, allow_newaxis=True))
def test_basic_indexing_and_assignment(index):
    values = sample(SHAPE, "i4")
    resident = gp.to_device(values)
    view, theirs = resident[index], values[index]
    assert_same_bits(view, theirs)
    row = sample(view.shape[-1:], "f8") * 9
    for value, same in [(7, 7), (row, row), (gp.to_device(row[None]), row[None])]:
        resident[index] = value
        values[index] = same if view.ndim else np.reshape(same, ())
        assert_same_bits(resident, values)
        assert_same_bits(view, theirs)


def test_assignment_converts_as_numpy_does():
    resident = gp.zeros((2, 3), "u1")
    resident[0], resident[1, 0], resident[1, 1:] = [1, 2, 3], 4.9, np.array([261, True])
    assert resident.to_numpy().tolist() == [[1, 2, 3], [4, 5, 1]]
    resident[:, ::-1] = resident
    resident[1, 1] += 1
    assert resident.to_numpy().tolist() == [[3, 2, 1], [1, 6, 4]]


@pytest.mark.parametrize(
    ("index", "value", "error", "message"),
    [
        (3, 0, IndexError, "out of bounds"),
        ((0, 0), 0, IndexError, "too many"),
        (1.0, 0, IndexError, "float"),
        ("a", 0, IndexError, "str"),
        ([0, 3], 0, IndexError, "out of bounds"),
        ([True, False, True], 300, OverflowError, "300"),
        (0, 300, OverflowError, "300"),
        (..., [1, 2, 300], OverflowError, "300"),
        (0, np.nan, ValueError, "NaN"),
        (..., [1, 2], ValueError, "broadcast"),
        (..., np.ones((2, 3)), ValueError, "broadcast"),
        (slice(1), [1, 2], ValueError, "shape"),
    ],
)
def test_a_bad_assignment_changes_nothing(index, value, error, message):
    resident = gp.arange(3, dtype="u1")
    with pytest.raises(error, match=message):
        resident[index] = value
    assert resident.to_numpy().tolist() == [0, 1, 2]


@pytest.mark.simulated
def test_a_scalar_must_fit():
    resident = gp.ones(3, "i1")
    for scalar in [np.int64(128), np.uint8(200), np.float32(1e20), np.float64(-129)]:
        with pytest.raises(OverflowError):
            resident[0] = scalar
        with raises_by_the_next_wait(OverflowError, "out of bounds|too large"):
            resident[1:] = gp.to_device([scalar])[0]
    with pytest.raises(ValueError, match="NaN"):
        resident[0] = np.float32(np.nan)
    assert resident.to_numpy().tolist() == [1, 1, 1]
    resident[0], resident[1] = np.float32(-128.5), gp.to_device([100, 27]).sum()
    resident[2] = np.array(-7, ">f8")
    assert resident.to_numpy().tolist() == [-128, 127, -7]


def test_a_masked_scalar_must_fit():
    resident, mask = gp.ones(3, "i1"), [True, False, True]
    with raises_by_the_next_wait(OverflowError, "out of bounds|too large"):
        resident[mask] = gp.to_device([100, 28]).sum()
    assert resident.to_numpy().tolist() == [1, 1, 1]
    resident[mask] = gp.to_device([100, 27]).sum()
    assert resident.to_numpy().tolist() == [127, 1, 127]


def test_a_masked_assignment_may_read_its_target():
    flags, values = gp.to_device([True, False, True]), gp.arange(6).reshape(2, 3)
    values[:, flags] = values[0, 2, ...]
    flags[flags[::-1]] = False
    assert values.to_numpy().tolist() == [[2, 1, 2], [2, 4, 2]]
    assert not flags.any()


@pytest.mark.parametrize("order", "CFAK")
def test_copy_orders(order):
    for axes in [(0, 1, 2), (2, 1, 0), (1, 2, 0)]:
        values = sample((2, 3, 4), "f4").transpose(axes)
        copied = gp.to_device(values).copy(order)
        assert (copied.strides, np.array_equal(copied, values)) == (
            values.copy(order).strides,
            True,
        )


def test_other_views():
    values = sample((2, 3, 4), "f4")
    resident = gp.to_device(values)
    assert_same_bits(resident.transpose(1, 2, 0), values.transpose(1, 2, 0))
    assert_same_bits(resident.view("u1")[..., 1:], values.view("u1")[..., 1:])
    assert_same_bits(resident.T.ravel(), values.T.ravel())
    resident.ravel()[::-2].reshape(3, 4)[0] = 0
    values.ravel()[::-2].reshape(3, 4)[0] = 0
    assert_same_bits(resident, values)


def test_iteration():
    rows = gp.arange(6).reshape(2, 3)
    assert [row.to_numpy().tolist() for row in rows] == [[0, 1, 2], [3, 4, 5]]
    assert (4 in rows, 9 in rows) == (True, False)
    with pytest.raises(TypeError, match="0-d"):
        next(iter(rows[0, 0]))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "swapped" not in name])
@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "i8", "c16"])
def test_every_operation_takes_a_view(layout, dtype):
    for shape in [(40_001,), (3, 301, 36), (9000, 4)]:
        host = LAYOUTS[layout](sample(shape, dtype))
        view = device_view(host)
        assert (view.strides, view.to_numpy().tobytes()) == (host.strides, host.tobytes())
        functions = [gp.sum, gp.var, gp.count_nonzero, gp.cumsum] + [gp.argmax] * (dtype != "c16")
        for function, axis in itertools.product(functions, [None, 0, -1]):
            assert_same_bits(function(view, axis), function(host, axis, device="cpu"))
        assert_same_bits(gp.vecdot(view, view[::-1]), gp.vecdot(host, host[::-1], device="cpu"))
        assert_same_bits(view.astype("c8"), gp.astype(host, "c8", device="cpu"))
        expected = gp.cumsum(host, -1, dtype, device="cpu")
        assert_same_bits(gp.cumsum(view, -1, dtype, out=view), expected)


def test_views_at_every_offset():
    values = sample(200_000, "u1") // 4
    resident = gp.to_device(values)
    for offset, dtype in itertools.product(range(1, 17), ["u1", "f2", "f4", "f8"]):
        view, host = (a[offset : offset + 160_000].view(dtype) for a in (resident, values))
        assert_same_bits(gp.cumsum(view), gp.cumsum(host, device="cpu"))
        assert_same_bits(view + view, host + host)

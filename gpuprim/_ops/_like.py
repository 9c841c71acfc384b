"""New DeviceArrays with the shape, dtype and layout of another array. Nothing waits.

They are on that array's device unless `device` names another, and for a host array on the default.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._layout import axes_in_order, described
from gpuprim._array._operands import home_of, native

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType, Shape


def _like(
    a: ArrayLike,
    value: float | None,
    dtype: DType,
    order: str,
    shape: Shape | None,
    device: str | None,
) -> DeviceArray:
    """`value` is as `_core.full` takes it, or None to leave the result uninitialised."""
    is_unchanged = order == "K" and dtype is None and shape is None and device is None
    if is_unchanged and type(a) is _core.DeviceArray:
        return _core.like(a, value)
    array: Any = a if type(a) is _core.DeviceArray else described(a)
    sizes = array.shape if shape is None else np.broadcast_to(0, shape).shape
    axes = axes_in_order(array, order)
    if len(sizes) != array.ndim:
        is_fortran = order == "F" or (order == "A" and axes != sorted(axes))
        axes = sorted(range(len(sizes)), reverse=is_fortran)
    dtype = native(array.dtype) if dtype is None else dtype
    device = home_of(array) if device is None else device
    layout = tuple(sizes[axis] for axis in axes), dtype, "C", device
    dense = _core.empty(*layout) if value is None else _core.full(*layout, value)
    if axes == sorted(axes):
        return dense
    return dense.transpose(tuple(map(axes.index, range(len(axes)))))


def empty_like(
    a: ArrayLike,
    dtype: DType = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> DeviceArray:
    """An uninitialised DeviceArray like `a`, on its device by default, as `np.empty_like`.

    >>> gp.empty_like(gp.ones((2, 3)).T).strides
    (8, 24)
    """
    return _like(a, None, dtype, order, shape, device)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DType = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> DeviceArray:
    """A DeviceArray like `a` that is filled with a value, as `np.full_like`.

    >>> gp.full_like([1, 2], 7.5).to_numpy()
    array([7, 7])
    """
    if type(fill_value) is int or type(fill_value) is float:
        return _like(a, fill_value, dtype, order, shape, device)
    result = _like(a, None, dtype, order, shape, device)
    result[...] = fill_value
    return result


def zeros_like(
    a: ArrayLike,
    dtype: DType = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> DeviceArray:
    """A DeviceArray of zeros like `a`, as `np.zeros_like`.

    >>> gp.zeros_like([1.5, 2.5]).to_numpy()
    array([0., 0.])
    """
    return _like(a, False, dtype, order, shape, device)


def ones_like(
    a: ArrayLike,
    dtype: DType = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> DeviceArray:
    """A DeviceArray of ones like `a`, as `np.ones_like`.

    >>> gp.ones_like([1.5, 2.5], bool).to_numpy()
    array([ True,  True])
    """
    return _like(a, True, dtype, order, shape, device)

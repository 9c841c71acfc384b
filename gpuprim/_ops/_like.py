"""New DeviceArrays with the shape, dtype and layout of another array. Nothing waits.

They are on that array's device unless `device` names another, and for a host array on the default.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._layout import axes_in_order, described
from gpuprim._array._operands import home_of, native
from gpuprim._ops._create import one_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType, Shape


def _like(
    make: Callable[..., DeviceArray],
    a: ArrayLike,
    dtype: DType,
    order: str,
    shape: Shape | None,
    device: str | None,
) -> DeviceArray:
    array: Any = a if type(a) is _core.DeviceArray else described(a)
    sizes = array.shape if shape is None else np.broadcast_to(0, shape).shape
    axes = axes_in_order(array, order)
    if len(sizes) != array.ndim:
        is_fortran = order == "F" or (order == "A" and axes != sorted(axes))
        axes = sorted(range(len(sizes)), reverse=is_fortran)
    dtype = native(array.dtype) if dtype is None else dtype
    device = home_of(array) if device is None else device
    if axes == sorted(axes):
        return make(sizes, dtype, "C", device)
    dense = make(tuple(sizes[axis] for axis in axes), dtype, "C", device)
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
    return _like(_core.empty, a, dtype, order, shape, device)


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
    result = empty_like(a, dtype, order, shape=shape, device=device)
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
    return _like(_core.zeros, a, dtype, order, shape, device)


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
    result = empty_like(a, dtype, order, shape=shape, device=device)
    result[...] = one_of(result.dtype)
    return result

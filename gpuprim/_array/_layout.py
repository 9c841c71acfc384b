"""Views and layouts, in the same way for a NumPy array and a DeviceArray."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._expression import node_if_lazy
from gpuprim._core import DeviceArray

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def operand(given: Any) -> Any:
    """A NumPy array or a DeviceArray, which shares the memory of an array that is given."""
    return _core.operand(given, None)[0]


def described(given: Any) -> Any:
    """The same, or a Node if it is lazy: for a look at its shape, dtype, strides and device."""
    return operand(given) if (node := node_if_lazy(given)) is None else node


def as_shape(shape: Any, dtype: np.dtype[Any]) -> tuple[int, ...]:
    """The `shape` argument of a new array, for csrc/python/ops/create.c."""
    return np.broadcast_to(np.empty((), dtype), shape).shape


def viewed(function: Callable[..., Any], given: Any, *arguments: Any, **options: Any) -> Any:
    """What a NumPy function that gives a view, or a list of views, gives for any array.

    For a DeviceArray it works on the outline (see csrc/python/ops/view.c).
    """
    array = operand(given)
    if type(array) is not DeviceArray:
        return function(array, *arguments, **options)
    if array._is_scalar:
        array = array[...]  # a copy, since nothing is a view of a scalar
    found = function(_core.outline(array), *arguments, **options)
    if isinstance(found, list):
        return [_core.view_in_outline(array, view) for view in found]
    return array[()] if isinstance(found, np.generic) else _core.view_in_outline(array, found)


def _is_dense(array: Any, axes: Sequence[int]) -> bool:
    step, shape, strides = array.itemsize, array.shape, array.strides
    for axis in reversed(axes):
        if shape[axis] != 1 and strides[axis] != step:
            return bool(array.size == 0)
        step *= shape[axis]
    return True


def axes_in_order(array: Any, order: str | None) -> list[int]:
    """The axes, outermost first, as NumPy's `order=` lays them out for this array."""
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    axes = list(range(array.ndim))
    if order in ("C", None) or (order != "F" and _is_dense(array, axes)):
        return axes
    if order == "F" or _is_dense(array, axes[::-1]):
        return axes[::-1]
    return axes if order == "A" else sorted(axes, key=lambda axis: -abs(array.strides[axis]))


def flattening_order(array: Any, order: str | None) -> list[int]:
    """The same for `ravel`. With "K", a broadcast axis moves only as others are sorted past it."""
    if order != "K":
        return axes_in_order(array, order)
    steps = [abs(step) * (size > 1) for step, size in zip(array.strides, array.shape, strict=True)]
    axes: list[int] = []
    for axis in reversed(range(array.ndim)):
        place = 0
        for k, other in enumerate(axes):
            if 0 < steps[other] <= steps[axis]:
                break
            place = k + 1 if 0 < steps[axis] < steps[other] else place
        axes.insert(place, axis)
    return axes


def on_one_device(a: Any, b: Any) -> tuple[Any, Any]:
    """If the two are on different devices, one is copied to the other's, which is a GPU."""
    if type(a) is not DeviceArray or type(b) is not DeviceArray:
        return a, b
    home = b.device if a.device == "cpu" else a.device
    return _core.to_device(a, home), _core.to_device(b, home)

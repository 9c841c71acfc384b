"""Copies of an array, shifted, repeated or padded. They keep every bit, and do not wait."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._assignment import read_as
from gpuprim._array._input import checked
from gpuprim._array._layout import operand
from gpuprim._array._operands import Operands, native, slice_along
from gpuprim._ops._views import broadcast_to

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, Shape


def copy(a: ArrayLike, order: str = "K", *, device: str | None = None) -> Any:
    """A copy in the same place, as `np.copy`.

    >>> gp.copy(gp.arange(3)[::-1]).strides
    (8,)
    """
    with Operands(a) as (array,):
        _core.choose_device(device, array)
        return array[...].copy(order)


def roll(a: ArrayLike, shift: Shape, axis: Axes = None, *, device: str | None = None) -> Any:
    """Shifts elements along some axes, or in C order, and wraps them round, as `np.roll`.

    >>> gp.roll([1, 2, 3, 4], 1)
    array([4, 1, 2, 3])
    """
    if type(shift) is int and (axis is None or type(axis) is int):
        return _core.roll(a, ((shift, axis),), device)
    both = np.broadcast(np.asarray(checked(shift)), np.asarray(0 if axis is None else axis))
    if both.ndim > 1:
        raise ValueError("shift and axis must be numbers or 1-d sequences")
    pairs = tuple((int(amount), None if axis is None else dim) for amount, dim in both)
    return _core.roll(a, pairs, device)


def tile(A: ArrayLike, reps: Shape, *, device: str | None = None) -> Any:
    """Repeats the whole array so many times along each axis, as `np.tile`.

    >>> gp.tile([1, 2], (2, 2))
    array([[1, 2, 1, 2],
           [1, 2, 1, 2]])
    """
    counts: Any = (reps,) if type(reps) is int else reps
    if type(counts) is not tuple or set(map(type, counts)) != {int}:
        counts = tuple(map(operator.index, np.asarray(checked(reps), object).reshape(-1)))
    if counts and min(counts) < 0:
        raise ValueError(f"reps must not be negative, but is {reps}")
    return _core.tile(A, counts, device)


def _widths_of(pad_width: Any, ndim: int) -> list[int]:
    """Those before and after each axis in turn."""
    if isinstance(pad_width, dict):
        given, pad_width = pad_width, [(0, 0)] * ndim
        for axis, width in given.items():
            pad_width[axis] = np.broadcast_to(np.asarray(checked(width)), 2)
    widths = np.asarray(checked(pad_width))
    if widths.dtype.kind not in "iu":
        raise TypeError(f"pad_width must be integers, not {widths.dtype}")
    if (widths < 0).any():
        raise ValueError("pad_width must not be negative")
    return list(np.broadcast_to(widths, (ndim, 2)).ravel().tolist())


def _fill_borders(result: Any, widths: list[int], values: Any) -> None:
    """Each axis fills the corners that it shares with the axes before it."""
    spans = [
        slice(before, size - after)
        for before, after, size in zip(widths[::2], widths[1::2], result.shape, strict=True)
    ]
    for axis, span in enumerate(spans):
        region = result[(*[slice(None)] * (axis + 1), *spans[axis + 1 :])]
        for side, (start, stop) in enumerate([(None, span.start), (span.stop, None)]):
            if widths[2 * axis + side] > 0:
                slice_along(region, axis, start, stop)[...] = values[axis, side]


def _as_element(value: Any, array: Any) -> bytes:
    """A 0-d host array, converted as an assignment to the array would."""
    dtype = native(array.dtype)
    held = np.empty(1, dtype) if type(array) is np.ndarray else _core.empty(1, dtype, "C", "cpu")
    held[...] = value[()]
    return np.asarray(held).tobytes()


def pad(
    array: ArrayLike,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    device: str | None = None,
) -> Any:
    """Adds a border, as `np.pad`: of `constant_values`, by default 0, or with "edge" of the ends.

    >>> gp.pad([1, 2], (1, 2)), gp.pad([1, 2], 1, "edge")
    (array([0, 1, 2, 0, 0]), array([1, 1, 2, 2]))
    """
    if mode not in ("constant", "edge"):
        raise ValueError(f"mode must be 'constant' or 'edge', not {mode!r}")
    if mode == "edge" and constant_values is not None:
        raise ValueError("the mode 'edge' takes no constant_values")
    zero = None if mode == "edge" else b""
    if constant_values is None and type(pad_width) is int and 0 <= pad_width < 2**63:
        return _core.pad(array, pad_width, zero, device)
    if isinstance(constant_values, str):  # a time, such as "NaT"
        array = operand(array)
        constant_values = read_as(constant_values, array.dtype)
    with Operands(array, 0 if constant_values is None else constant_values) as (inside, given):
        widths = _widths_of(pad_width, inside.ndim)
        if constant_values is None:
            return _core.pad(inside, widths, zero, device)
        if type(given) is np.ndarray and given.ndim == 0:
            return _core.pad(inside, widths, _as_element(given, inside), device)
        values = broadcast_to(given, (inside.ndim, 2))
        if type(inside) is np.ndarray and type(given) is not np.ndarray:
            inside = _core.to_device(inside, given.device)
        result = _core.pad(inside, widths, zero, device)
        _fill_borders(result, widths, values)
        return result

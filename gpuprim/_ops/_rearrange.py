"""Copies of an array, shifted, repeated or padded. They keep every bit, and do not wait."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._assignment import read_as
from gpuprim._array._input import checked
from gpuprim._array._layout import empty_beside, operand
from gpuprim._array._operands import Operands, slice_along
from gpuprim._ops._concat import concat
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
    with Operands(a) as (array,):
        if axis is None:
            return roll(array.ravel(), shift, 0, device=device).reshape(array.shape)
        pairs = np.broadcast(np.asarray(checked(shift)), np.asarray(axis))
        if pairs.ndim > 1:
            raise ValueError("shift and axis must be numbers or 1-d sequences")
        shifts = [0] * array.ndim
        for amount, dim in pairs:
            shifts[normalize_axis_index(dim, array.ndim)] += int(amount)
        result = array
        for dim, (amount, size) in enumerate(zip(shifts, array.shape, strict=True)):
            if size > 0 and (cut := -amount % size) > 0:
                parts = slice_along(result, dim, cut, None), slice_along(result, dim, None, cut)
                result = concat(parts, dim, device=device)
        return copy(array, device=device) if result is array else result


def tile(A: ArrayLike, reps: Shape, *, device: str | None = None) -> Any:
    """Repeats the whole array so many times along each axis, as `np.tile`.

    >>> gp.tile([1, 2], (2, 2))
    array([[1, 2, 1, 2],
           [1, 2, 1, 2]])
    """
    counts = [operator.index(count) for count in np.asarray(checked(reps), object).reshape(-1)]
    if min(counts, default=0) < 0:
        raise ValueError(f"reps must not be negative, but is {reps}")
    with Operands(A) as (array,):
        counts = [1] * (array.ndim - len(counts)) + counts
        sizes = [1] * (len(counts) - array.ndim) + list(array.shape)
        pairs = list(zip(counts, sizes, strict=True))
        result = empty_beside([array], [count * size for count, size in pairs], device)
        if result.size > 0:
            # Each axis is split into its copies and the places in a copy, less those of size 1.
            splits = [
                split
                for count, size in pairs
                for split in ((count, 1), (size, size))
                if split[0] > 1
            ]
            copies = result.reshape([whole for whole, _ in splits])
            copies[...] = array.reshape([own for _, own in splits])
        return result


def _widths_of(pad_width: Any, ndim: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        given, pad_width = pad_width, [(0, 0)] * ndim
        for axis, width in given.items():
            pad_width[axis] = np.broadcast_to(np.asarray(checked(width)), 2)
    widths = np.asarray(checked(pad_width))
    if widths.dtype.kind not in "iu":
        raise TypeError(f"pad_width must be integers, not {widths.dtype}")
    if (widths < 0).any():
        raise ValueError("pad_width must not be negative")
    return list(np.broadcast_to(widths, (ndim, 2)).tolist())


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
    if isinstance(constant_values, str):  # a time, such as "NaT"
        array = operand(array)
        constant_values = read_as(constant_values, array.dtype)
    with Operands(array, 0 if constant_values is None else constant_values) as (inside, given):
        widths = _widths_of(pad_width, inside.ndim)
        if constant_values is None:
            given = np.zeros((), inside.dtype)
        values = broadcast_to(given, (inside.ndim, 2))
        spans = [slice(w[0], w[0] + size) for w, size in zip(widths, inside.shape, strict=True)]
        shape = [span.stop + after for span, (_, after) in zip(spans, widths, strict=True)]
        result = empty_beside([inside, given], shape, device)
        result[(*spans, ...)] = inside
        # Each axis fills the corners that it shares with the axes before it.
        for axis, span in enumerate(spans):
            region = result[(*[slice(None)] * (axis + 1), *spans[axis + 1 :])]
            sides = [(None, span.start, span.start), (span.stop, None, span.stop - 1)]
            for side, (start, stop, end) in enumerate(sides):
                if widths[axis][side] == 0:
                    continue
                if mode == "edge" and span.start == span.stop:
                    raise ValueError(f"axis {axis} is empty, so it has no edge to repeat")
                border = (
                    slice_along(region, axis, end, end + 1)
                    if mode == "edge"
                    else values[axis, side]
                )
                slice_along(region, axis, start, stop)[...] = border
        return result

"""Differences of neighbours."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._layout import operand
from gpuprim._array._operands import PLAIN_ARRAYS, Streamed, empty_result, home_of, slice_along
from gpuprim._array._promotion import common

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# The most elements of a temporary on the host, so that a mapped file of any size streams.
_HOST_PIECE = 2**21
_ALL = slice(None)


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> Any:
    """Each element minus the one before it, `n` times over, as `np.diff`. Bools give `!=`.

    `prepend` and `append` extend the axis first, and a scalar extends it by one.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.diff([1, 4, 9, 16], prepend=0)
    array([1, 3, 5, 7])
    >>> gp.diff([1, 4, 9, 16], 2)
    array([2, 2])
    """
    n = operator.index(n)
    if n < 0:
        raise ValueError(f"the order of a difference must not be negative, but it is {n}")
    array: Any = a
    if n == 1 and prepend is append is None and type(a) in PLAIN_ARRAYS and array.ndim > 0:
        return _difference(array, normalize_axis_index(axis, array.ndim), None, device)
    with Streamed(*(part for part in (prepend, a, append) if part is not None)) as parts:
        array = parts[prepend is not None]
        if n == 0:
            return operand(array)
        if array.ndim == 0:
            raise ValueError("diff needs an array with at least one dimension")
        axis = normalize_axis_index(axis, array.ndim)
        lengths = [_length_of(part, array.shape, axis) for part in parts]
        line = _Line(parts, lengths, axis, common(*(part.dtype for part in parts)))
        shape = _with_length(array.shape, axis, max(sum(lengths) - n, 0))
        has_temporaries = n > 1 or len(parts) > 1 or array.dtype != line.dtype
        if has_temporaries and home_of(*parts) is None and math.prod(shape) > (most := _piece()):
            out = np.empty(shape, np.diff(np.empty(0, line.dtype)).dtype)
            _fill_in_pieces(out, line, n, most, device)
            return out
        return _differences(line.joined(array.shape), n, axis, None, device)


def _piece() -> int:
    """The elements of a temporary. A small `chunk_bytes` asks for little memory, here too."""
    chunk_bytes = _core.configure({})["chunk_bytes"]
    return min(_HOST_PIECE, max(chunk_bytes // 8, 2**14)) if chunk_bytes else _HOST_PIECE


def _with_length(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _length_of(part: Any, shape: tuple[int, ...], axis: int) -> int:
    if part.ndim == 0:
        return 1
    if part.ndim != len(shape) or _with_length(part.shape, axis, shape[axis]) != shape:
        raise ValueError(
            f"an array of shape {part.shape} cannot extend axis {axis} of one of shape {shape}"
        )
    return int(part.shape[axis])


class _Line:
    """Arrays that follow each other along an axis, without being copied. A scalar has length 1."""

    def __init__(
        self, parts: list[Any], lengths: list[int], axis: int, dtype: np.dtype[Any]
    ) -> None:
        self.parts, self.lengths, self.axis, self.dtype = parts, lengths, axis, dtype

    def joined(self, shape: tuple[int, ...]) -> Any:
        """One array, which has this shape apart from its length."""
        if len(self.parts) == 1 and self.parts[0].ndim > 0 and self.parts[0].dtype == self.dtype:
            return self.parts[0]
        shape = _with_length(shape, self.axis, sum(self.lengths))
        whole, start = empty_result(shape, self.dtype, *self.parts), 0
        for part, length in zip(self.parts, self.lengths, strict=True):
            slice_along(whole, self.axis, start, start + length)[...] = operand(part)
            start += length
        return whole

    def cut(self, axis: int, start: int, stop: int) -> _Line:
        """The same for a slice along any axis."""
        parts, lengths = [], []
        for part, length in zip(self.parts, self.lengths, strict=True):
            first, last = start, stop
            if axis == self.axis:
                first, last = max(start, 0), min(stop, length)
                start, stop, length = start - length, stop - length, last - first
            if length > 0:
                parts.append(slice_along(part, axis, first, last) if part.ndim else part)
                lengths.append(length)
        return _Line(parts, lengths, self.axis, self.dtype)


def _difference(values: Any, axis: int, out: Any, device: str | None) -> Any:
    name, before = "not_equal" if values.dtype.kind == "b" else "subtract", (_ALL,) * axis
    return _core.ufunc(name, out, device, values[*before, 1:], values[*before, :-1])


def _differences(values: Any, n: int, axis: int, out: Any, device: str | None) -> Any:
    for left in reversed(range(min(n, values.shape[axis] + 1))):
        values = _difference(values, axis, None if left else out, device)
    return values


def _fill_in_pieces(out: Any, line: _Line, n: int, most: int, device: str | None) -> None:
    """Halves `out` until it has `most` elements, along its outermost axis that has room."""
    if out.size <= most:
        _differences(line.joined(out.shape), n, line.axis, out, device)
        return
    others = (k for k, size in enumerate(out.shape) if size > (2 * n if k == line.axis else 1))
    axis = next(others, line.axis)
    size, overlap = out.shape[axis], n if axis == line.axis else 0
    for start, stop in (0, size // 2), (size // 2, size):
        piece = line.cut(axis, start, stop + overlap)
        _fill_in_pieces(slice_along(out, axis, start, stop), piece, n, most, device)

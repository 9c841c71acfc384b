"""Products and sums over chosen axes. Like the calls that they are made of, they do not wait."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._ops import _reduce
from gpuprim._ops._matmul import matmul
from gpuprim._ops._views import diagonal

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


def _split_axes(array: Any, given: Any) -> tuple[list[int], list[int]]:
    """Those that are summed, and the others."""
    summed = list(np.lib.array_utils.normalize_axis_tuple(given, array.ndim, "axes"))
    return summed, [axis for axis in range(array.ndim) if axis not in summed]


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2, *, device: str | None = None) -> Any:
    """Sums of products over pairs of axes, as `np.tensordot`. It is one `matmul`.

    `axes` is the two arrays' lists of axes, or n for the last n of `a` and the first n of `b`.

    >>> gp.tensordot([[1, 2], [3, 4]], [10, 1], axes=(0, 0))
    array([13, 24])
    """
    if not np.iterable(axes):
        axes = range(-operator.index(axes), 0), range(operator.index(axes))
    axes_of_a, axes_of_b = axes
    with Operands(a, b) as (left, right):
        left_summed, left_kept = _split_axes(left, axes_of_a)
        right_summed, right_kept = _split_axes(right, axes_of_b)
        left, right = (
            left.transpose(left_kept + left_summed),
            right.transpose(right_summed + right_kept),
        )
        rows, depth = left.shape[: len(left_kept)], left.shape[len(left_kept) :]
        other, columns = right.shape[: len(right_summed)], right.shape[len(right_summed) :]
        if depth != other:
            raise ValueError(f"the axes to sum over have the sizes {depth} and {other}")
        m, k, n = map(math.prod, (rows, depth, columns))
        return matmul(left.reshape(m, k), right.reshape(k, n), device=device).reshape(
            rows + columns
        )


def outer(a: ArrayLike, b: ArrayLike, out: Out = None, *, device: str | None = None) -> Any:
    """The product of each element of `a` with each of `b`, as `np.outer`.

    >>> gp.outer([1, 2], [1, 10])
    array([[ 1, 10],
           [ 2, 20]])
    """
    with Operands(a, b) as (left, right):
        return _core.ufunc("multiply", out, device, left.ravel()[:, None], right.ravel())


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DType = None,
    out: Out = None,
    *,
    device: str | None = None,
) -> Any:
    """The sum along a diagonal, as `np.trace`.

    >>> gp.trace([[1, 2], [3, 4]])
    np.int64(5)
    """
    with Operands(a) as (array,):
        return _reduce.sum(diagonal(array, offset, axis1, axis2), -1, dtype, out, device=device)

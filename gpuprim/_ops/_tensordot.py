"""Products and sums over chosen axes. Like the calls that they are made of, they do not wait."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._ops import _reduce
from gpuprim._ops._views import diagonal

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


_Shape = tuple[int, ...]


def _split_axes(ndim: int, given: Any) -> tuple[_Shape, _Shape]:
    """Those that are summed, and the others."""
    summed = np.lib.array_utils.normalize_axis_tuple(given, ndim, "axes")
    return summed, tuple(axis for axis in range(ndim) if axis not in summed)


def _plan(left: _Shape, right: _Shape, axes: Any) -> tuple[_Shape, _Shape, _Shape, _Shape]:
    """The order of each operand's axes, the sizes (m, k, n) of the product, and its shape."""
    if not np.iterable(axes):
        axes = range(-operator.index(axes), 0), range(operator.index(axes))
    axes_of_a, axes_of_b = axes
    left_summed, left_kept = _split_axes(len(left), axes_of_a)
    right_summed, right_kept = _split_axes(len(right), axes_of_b)
    rows, depth = (tuple(left[axis] for axis in part) for part in (left_kept, left_summed))
    other, columns = (tuple(right[axis] for axis in part) for part in (right_summed, right_kept))
    if depth != other:
        raise ValueError(f"the axes to sum over have the sizes {depth} and {other}")
    sizes = tuple(map(math.prod, (rows, depth, columns)))
    return left_kept + left_summed, right_summed + right_kept, sizes, rows + columns


# Planning takes as long as a small product.
_known_plan = functools.lru_cache(maxsize=256)(_plan)


def _contract(left: Any, right: Any, axes: Any, device: str | None) -> Any:
    plan = _known_plan if type(axes) is int else _plan
    left_order, right_order, (m, k, n), shape = plan(left.shape, right.shape, axes)
    if type(axes) is not int:
        left, right = left.transpose(left_order), right.transpose(right_order)
    return _core.matmul(left.reshape(m, k), right.reshape(k, n), None, device, False).reshape(shape)


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2, *, device: str | None = None) -> Any:
    """Sums of products over pairs of axes, as `np.tensordot`. It is one `matmul`.

    `axes` is the two arrays' lists of axes, or n for the last n of `a` and the first n of `b`.

    >>> gp.tensordot([[1, 2], [3, 4]], [10, 1], axes=(0, 0))
    array([13, 24])
    """
    if type(a) is type(b) is _core.DeviceArray:
        return _contract(a, b, axes, device)
    with Operands(a, b) as (left, right):
        return _contract(left, right, axes, device)


def outer(a: ArrayLike, b: ArrayLike, out: Out = None, *, device: str | None = None) -> Any:
    """The product of each element of `a` with each of `b`, as `np.outer`.

    >>> gp.outer([1, 2], [1, 10])
    array([[ 1, 10],
           [ 2, 20]])
    """
    if type(a) is type(b) is _core.DeviceArray:
        return _outer(a, b, out, device)
    with Operands(a, b) as (left, right):
        return _outer(left, right, out, device)


def _outer(left: Any, right: Any, out: Out, device: str | None) -> Any:
    return _core.ufunc("multiply", out, device, left.reshape(-1, 1), right.reshape(-1))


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

"""Variances, weighted means and ranges."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpuprim import _core
from gpuprim._array._formulas import converted, is_weak, step
from gpuprim._array._layout import viewed
from gpuprim._array._operands import (
    Operands,
    Streamed,
    as_result,
    check_out_shape,
    empty_result,
    kind_of,
    writable,
)
from gpuprim._array._promotion import common
from gpuprim._ops import _reduce

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, DType, Out


def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
    device: str | None = None,
) -> Any:
    """The variance, as `np.var`.

    It is computed in one pass in float64, and keeps its precision when the mean is large.
    So `mean` saves nothing: it costs a second pass. `correction` is another name for `ddof`.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.var([1e15 + 1, 1e15 + 3])
    np.float64(1.0)
    """
    return spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction, device)


def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
    device: str | None = None,
) -> Any:
    """The standard deviation, as `np.std`. See `var`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.std([1, 3, 5], ddof=1)
    np.float64(2.0)
    """
    return spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction, device)


def either_ddof(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError("`correction` is another name for `ddof`: give only one of them")
    return ddof if correction is None else correction


def spread(
    name: str,
    a: ArrayLike,
    axis: Axes,
    dtype: DType,
    out: Out,
    ddof: float,
    keepdims: bool,
    where: ArrayLike,
    mean: ArrayLike | None,
    correction: float | None,
    device: str | None,
) -> Any:
    """`var`, `std` or the nan form of either, by name."""
    ddof = either_ddof(ddof, correction)
    if mean is not None:
        return _spread_about(mean, name, a, where, axis, dtype, out, keepdims, ddof, device)
    return _core.reduce(name, a, where, axis, dtype, out, keepdims, None, ddof, device)


def _converted(result: Any, dtype: Any) -> Any:
    return result if result.dtype == dtype else as_result(converted(result, dtype))


def _spread_about(
    center: ArrayLike,
    name: str,
    a: ArrayLike,
    where: ArrayLike,
    axis: Axes,
    dtype: DType,
    out: Out,
    keepdims: bool,
    ddof: float,
    device: str | None,
) -> Any:
    """The mean square about any point is the variance plus its squared distance from the mean."""
    with Streamed(a) as (array,), Operands(center) as (point,):
        given = common(array.dtype, type(center) if is_weak(center) else point.dtype, float)
        dtype = np.empty(0, given if dtype is None else dtype).real.dtype
        if kind_of(dtype) != "f":
            raise TypeError(f"a variance cannot have the dtype {dtype}")

        def fold(op: str, dtype: DType, keepdims: bool) -> Any:
            op = "nan" + op if name.startswith("nan") else op
            return _core.reduce(op, array, where, axis, dtype, None, keepdims, None, 0, device)

        true = fold("mean", common(given, np.dtype(float)), True)
        if np.broadcast_shapes(point.shape, true.shape) != true.shape:
            raise ValueError(f"mean has shape {point.shape}, but the mean's is {true.shape}")
        variance = fold("var", float, keepdims)
        gap = step("absolute", step("subtract", true, point)).reshape(variance.shape)
        # An infinite value makes the variance NaN, but is infinitely far from the point.
        square = step("add", variance, step("multiply", gap, gap))
        result = step("where", gap, square, step("isinf", gap))
        if ddof != 0:
            count = _count_terms(name, array, where, axis, keepdims, device)
            freedom = step("maximum", step("subtract", count, float(ddof)), 0)
            if name.startswith("nan") and kind_of(array.dtype) in "fc":
                freedom = step("where", freedom, math.nan, freedom)
            result = step("divide", step("multiply", result, count), freedom)
        result = _converted(step("sqrt", result) if name.endswith("std") else result, dtype)
        return result if out is None else _core.deliver(result, out)


def _count_terms(
    name: str, array: Any, where: ArrayLike, axis: Axes, keepdims: bool, device: str | None
) -> Any:
    if name.startswith("nan"):
        mask = _core.ufunc("equal", None, device, array, array)
    elif where is True:
        return _line_length(array, axis)
    else:
        mask, where = viewed(np.broadcast_to, where, array.shape), True
    return _reduce.sum(mask, axis, keepdims=keepdims, where=where, device=device)


def _line_length(array: Any, axis: Axes) -> int:
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    return math.prod(array.shape[k] for k in axes)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The weighted mean, as `np.average`. With `returned`, also the sum of the weights.

    `weights` has the shape of `a`, or of its axes that are averaged. Weights that sum to 0 raise
    ZeroDivisionError, so with weights it waits for the GPU. Its bits are the same everywhere.

    >>> gp.average([1, 2, 4], weights=[2, 1, 1])
    np.float64(2.0)
    """
    if type(a) is type(weights) is _core.DeviceArray and not returned:
        axes = _axes_of(a, axis)
        means = _core.average(a, weights, axes, keepdims, device)
        return _weighted_mean(a, weights, axes, keepdims, device)[0] if means is None else means
    with Streamed(a, *([] if weights is None else [weights])) as (array, *given):
        axes = _axes_of(array, axis)
        if given:
            result, total = _weighted_mean(array, given[0], axes, keepdims, device)
        else:
            result = _reduce.mean(array, axes, keepdims=keepdims, device=device)
            total = _line_length(array, axes)
        if not returned:
            return result
        totals = empty_result(result.shape, result.dtype, result)
        totals[...] = total
        return result, as_result(totals)


def _axes_of(array: Any, axis: Axes) -> tuple[int, ...] | None:
    if type(axis) is int:
        return (normalize_axis_index(axis, array.ndim),)
    return None if axis is None else normalize_axis_tuple(axis, array.ndim)


@lru_cache(maxsize=256)
def _dtypes_of_mean(values: np.dtype[Any], weights: np.dtype[Any]) -> tuple[Any, Any]:
    """That of a weighted mean, and the one in which it is added up."""
    dtype = common(values, weights, *([np.dtype(float)] if kind_of(values) in "biu" else []))
    return dtype, common(dtype, np.dtype(np.float32))


def _weighted_mean(
    array: Any, weights: Any, axes: tuple[int, ...] | None, keepdims: bool, device: str | None
) -> tuple[Any, Any]:
    if weights.shape != array.shape:
        if axes is None:
            raise TypeError("weights that do not have the array's shape need an axis")
        if weights.shape != tuple(array.shape[k] for k in axes):
            raise ValueError(
                f"weights have shape {weights.shape}, which is neither the array's, "
                f"{array.shape}, nor that of its axes {axes}"
            )
        places = tuple(slice(None) if k in axes else None for k in range(array.ndim))
        weights = weights.transpose(sorted(range(len(axes)), key=axes.__getitem__))[places]
    dtype, wide = _dtypes_of_mean(array.dtype, weights.dtype)
    total = _core.reduce("add", weights, True, axes, wide, None, keepdims, None, 0, device)
    products = _core.reduce("dot", array, weights, axes, wide, None, keepdims, None, 0, device)
    means = _converted(step("divide", products, total), dtype)
    # The wait comes last, so that the GPU is not idle while the rest is queued.
    if not (total if total.ndim == 0 else total.all()):
        raise ZeroDivisionError("the weights sum to zero, so they cannot be normalised")
    return means, total


def minmax(
    a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, device: str | None = None
) -> tuple[Any, Any]:
    """The pair of `min` and `max`, from one pass over the array.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.minmax([3, 1, 2])
    (np.int64(1), np.int64(3))
    """
    lowest, highest = _core.reduce("minmax", a, True, axis, None, None, keepdims, None, 0, device)
    return lowest, highest


def ptp(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """The maximum minus the minimum, as `np.ptp`, from one pass. Integers wrap, as in NumPy.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.ptp([[3, 1], [2, 9]], axis=1)
    array([2, 7])
    """
    lowest, highest = minmax(a, axis, keepdims=keepdims, device=device)
    if out is not None:
        check_out_shape(writable(out, "out"), lowest.shape)
    return step("subtract", highest, lowest, out=out)

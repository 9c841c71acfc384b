"""Medians, quantiles and percentiles. They are exact, and found by selection."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpuprim import _core
from gpuprim._array._operands import Streamed, as_result, empty_result, kind_of, writable
from gpuprim._ops._order_statistics import Quantiles, median_rule, quantile_rule

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, Out


def _of_nothing(array: Any, rule: Quantiles, shape: tuple[int, ...], device: str | None) -> Any:
    _core.sort(array, None, False, device)  # which has nothing to do but check the device
    if rule.method != "median" and not rule.skips_nan:
        raise IndexError("a quantile needs an element, but the axis is empty")
    is_time = rule.result.kind in "mM"
    dtype = rule.result if is_time or kind_of(rule.result) == "f" else np.dtype(float)
    result = empty_result(shape, dtype, array)
    result[...] = np.array("NaT", dtype) if is_time else np.nan
    return result


def _check_out(out: Out, rule: Quantiles, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Gives its shape, which as in NumPy may have more ones in front."""
    target = writable(out, "out")
    if target.shape != (1,) * (target.ndim - len(shape)) + shape:
        raise ValueError(f"out has shape {target.shape}, but the result has shape {shape}")
    # NumPy's median and nan forms cast their result to any number.
    is_strict = rule.method != "median" and not rule.skips_nan
    kinds = kind_of(rule.result), kind_of(target.dtype)
    changes_meaning = kinds[0] != kinds[1] and not {"m", "M"}.isdisjoint(kinds)
    if changes_meaning or (is_strict and kinds[0] == "f" and kinds[1] in "biu"):
        raise TypeError(f"out has dtype {target.dtype}, which cannot hold {rule.result}")
    return tuple(target.shape)


def _select(
    array: Any, rule: Quantiles, axis: Axes, out: Out, keepdims: bool, device: str | None
) -> Any:
    if axis is not None and type(axis) is not int:
        axis = normalize_axis_tuple(axis, array.ndim)
    if out is None and not keepdims and rule.q.ndim == 0 and array.size > 0:
        return _core.quantile(array, axis, rule, True, device)  # with no shape to work out
    axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
    sizes = [1 if k in axes else n for k, n in enumerate(array.shape) if keepdims or k not in axes]
    shape = (*rule.q.shape, *sizes)
    if out is not None:
        shape = _check_out(out, rule, shape)
    if math.prod(array.shape[k] for k in axes) == 0:
        result = _of_nothing(array, rule, shape, device)
    else:
        result = _core.quantile(array, axes, rule, False, device).reshape(shape)
    if out is not None:
        return _core.deliver(result, out)
    return as_result(result)


def _quantiles(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes,
    out: Out,
    method: str,
    keepdims: bool,
    weights: object,
    device: str | None,
    *,
    skips_nan: bool,
    in_percent: bool = False,
) -> Any:
    if weights is not None:
        raise TypeError("gpuprim has no weighted quantiles, so weights must be None")
    with Streamed(a) as (array,):
        rule = quantile_rule(array.dtype, q, method, skips_nan=skips_nan, in_percent=in_percent)
        return _select(array, rule, axis, out, keepdims, device)


def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """The median, as `np.median`: the middle value, or the mean of the middle two.

    Integers give float64, and a line with a NaN gives NaN. The input is never overwritten.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.median([[10, 7, 4], [3, 2, 1]], axis=1)
    array([7., 2.])
    """
    with Streamed(a) as (array,):
        return _select(array, median_rule(array.dtype, False), axis, out, keepdims, device)


def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """The median of the values that are not NaN, as `np.nanmedian`. With none, it is NaN.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanmedian([1.0, np.nan, 4.0])
    np.float64(2.5)
    """
    with Streamed(a) as (array,):
        return _select(array, median_rule(array.dtype, True), axis, out, keepdims, device)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    device: str | None = None,
) -> Any:
    """Quantiles for `q` from 0 to 1, as `np.quantile`, with each of its methods and dtypes.

    The dimensions of `q` come first. A line with a NaN gives NaN. The input is never overwritten.
    It waits for the GPU only if `q` is there, and its bits are the same everywhere.

    >>> gp.quantile([1, 2, 4, 8], [0.25, 0.5])
    array([1.75, 3.  ])
    >>> gp.quantile([1, 2, 4, 8], 0.5, method="lower")
    np.int64(2)
    """
    return _quantiles(a, q, axis, out, method, keepdims, weights, device, skips_nan=False)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    device: str | None = None,
) -> Any:
    """Quantiles of the values that are not NaN, as `np.nanquantile`. With none, they are NaN.

    It waits for the GPU only if `q` is there, and its bits are the same everywhere.

    >>> gp.nanquantile([[1.0, np.nan], [3.0, np.nan]], 0.25, axis=0)
    array([1.5, nan])
    """
    return _quantiles(a, q, axis, out, method, keepdims, weights, device, skips_nan=True)


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    device: str | None = None,
) -> Any:
    """`quantile` with `q` from 0 to 100, as `np.percentile`.

    It waits for the GPU only if `q` is there, and its bits are the same everywhere.

    >>> gp.percentile(np.arange(101), [50, 99])
    array([50., 99.])
    """
    return _quantiles(
        a, q, axis, out, method, keepdims, weights, device, skips_nan=False, in_percent=True
    )


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    device: str | None = None,
) -> Any:
    """`nanquantile` with `q` from 0 to 100, as `np.nanpercentile`.

    It waits for the GPU only if `q` is there, and its bits are the same everywhere.

    >>> gp.nanpercentile([0.0, np.nan, 10.0], 90)
    np.float64(9.0)
    """
    return _quantiles(
        a, q, axis, out, method, keepdims, weights, device, skips_nan=True, in_percent=True
    )

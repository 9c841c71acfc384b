"""Reductions and scans that skip NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import PLAIN_ARRAYS, Streamed, kind_of, local_device, writable
from gpuprim._ops._statistics import spread

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, DType, Out


def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The sum of the values that are not NaN, as `np.nansum`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nansum([1.0, np.nan, 2.0])
    np.float64(3.0)
    """
    return _core.reduce("nansum", a, where, axis, dtype, out, keepdims, initial, 0, device)


def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The product of the values that are not NaN, as `np.nanprod`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanprod([2.0, np.nan, 3.0])
    np.float64(6.0)
    """
    return _core.reduce("nanprod", a, where, axis, dtype, out, keepdims, initial, 0, device)


def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    device: str | None = None,
) -> Any:
    """The mean of the values that are not NaN, as `np.nanmean`. With none, it is NaN.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanmean([1.0, np.nan, 2.0])
    np.float64(1.5)
    """
    return _core.reduce("nanmean", a, where, axis, dtype, out, keepdims, None, 0, device)


def nanvar(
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
    """The variance of the values that are not NaN, as `np.nanvar`. See `var`.

    With no more than `ddof` of them, it is NaN.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanvar([1.0, np.nan, 3.0])
    np.float64(1.0)
    """
    return spread("nanvar", a, axis, dtype, out, ddof, keepdims, where, mean, correction, device)


def nanstd(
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
    """The standard deviation of the values that are not NaN, as `np.nanstd`. See `nanvar`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanstd([1.0, np.nan, 5.0])
    np.float64(2.0)
    """
    return spread("nanstd", a, axis, dtype, out, ddof, keepdims, where, mean, correction, device)


def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The smallest value that is not NaN, as `np.nanmin`. With none, it is NaN.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanmin([2.0, np.nan, 9.0])
    np.float64(2.0)
    """
    return _core.reduce("nanmin", a, where, axis, None, out, keepdims, initial, 0, device)


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The largest value that is not NaN, as `np.nanmax`. With none, it is NaN.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nanmax([2.0, np.nan, 9.0])
    np.float64(9.0)
    """
    return _core.reduce("nanmax", a, where, axis, None, out, keepdims, initial, 0, device)


def nanargmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The index of the first smallest value that is not NaN or NaT, as `np.nanargmin`.

    A line of only those raises ValueError, so for floats and times it waits for the GPU.
    Its bits are the same everywhere.

    >>> gp.nanargmin([np.nan, 2.0, 9.0])
    np.int64(1)
    """
    return _position("nanargmin", a, axis, out, keepdims, device)


def nanargmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The index of the first largest value that is not NaN or NaT, as `np.nanargmax`.

    A line of only those raises ValueError, so for floats and times it waits for the GPU.
    Its bits are the same everywhere.

    >>> gp.nanargmax([np.nan, 2.0, 9.0])
    np.int64(2)
    """
    return _position("nanargmax", a, axis, out, keepdims, device)


def _position(
    name: str, a: ArrayLike, axis: int | None, out: Out, keepdims: bool, device: str | None
) -> Any:
    array: Any = a
    if type(a) in PLAIN_ARRAYS and array.dtype.kind in "biu":
        return _core.reduce(name, a, True, axis, None, out, keepdims, None, 0, device)
    with Streamed(a) as (array,):
        if kind_of(array.dtype) not in "fmM":
            return _core.reduce(name, array, True, axis, None, out, keepdims, None, 0, device)
        if out is not None and not np.can_cast(dtype := writable(out, "out").dtype, np.intp):
            raise TypeError(f"out must have a dtype that indices can have, not {dtype}")
        found = _core.reduce(name, array, True, axis, None, None, keepdims, None, 0, device)
        where = local_device(found)
        if not (_core.lacks_negatives(found, where) if found.ndim > 0 else int(found) >= 0):
            raise ValueError("All-NaN slice encountered")
        return found if out is None else _core.deliver(found, out)


def nancumsum(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    *,
    device: str | None = None,
) -> Any:
    """The running sum, with NaN taken as 0, as `np.nancumsum`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nancumsum([2.0, np.nan, 3.0])
    array([2., 2., 5.])
    """
    return _core.scan("nansum", a, axis, dtype, out, False, False, None, device)


def nancumprod(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    *,
    device: str | None = None,
) -> Any:
    """The running product, with NaN taken as 1, as `np.nancumprod`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nancumprod([2.0, np.nan, 3.0])
    array([2., 2., 6.])
    """
    return _core.scan("nanprod", a, axis, dtype, out, False, False, None, device)

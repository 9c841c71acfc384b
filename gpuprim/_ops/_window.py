"""Rolling windows, filling gaps and exponential smoothing."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._operands import PLAIN_ARRAYS, Streamed, check_out, kind_of, native, writable
from gpuprim._ops._window_plan import as_real, at_least, plan, plan_filling

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Out

# Planning takes longer than a small call's kernel, so it is kept for options of these types.
_HASHED = frozenset({int, str, bool, type(None)})
_known_plan = lru_cache(maxsize=256, typed=True)(plan)


def rolling(
    a: ArrayLike,
    window: Any,
    op: str | np.ufunc = "mean",
    axis: int = -1,
    *,
    min_count: int | None = None,
    center: bool = False,
    ddof: float = 0,
    times: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    fill_value: Any = None,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """A statistic of the `window` elements that end at each one, or with `center` lie around it.

    `op` is "sum", "mean", "var", "std", "min", "max", "median" or "count". NaNs are skipped, and
    fewer than `min_count` values give NaN or `fill_value`. With sorted `times`, `window` is a span
    of those. With `offsets`, no window leaves its segment. No value outside a window affects it.
    It waits only to check times and offsets, and its bits are the same everywhere.

    >>> gp.rolling([1.0, 2.0, 3.0, 4.0], 2)
    array([nan, 1.5, 2.5, 3.5])
    >>> gp.rolling([1, 2, 3, 4], 10, "sum", times=[0, 5, 10, 30])
    array([1, 3, 5, 4])
    """
    array: Any = a
    if (
        type(a) in PLAIN_ARRAYS
        and times is offsets is fill_value is None
        and _HASHED.issuperset(map(type, (window, op, min_count, center, ddof)))
        and not array.dtype.hasobject
    ):
        dtype, reach = _known_plan(array.dtype, window, op, None, min_count, center, ddof, None)
        return _core.rolling(array, axis, dtype, out, False, device, None, None, 0, reach)
    with Streamed(a, *(() if times is None else (times,))) as (array, *clock):
        time_dtype = clock[0].dtype if clock else None
        dtype, reach = plan(
            array.dtype, window, op, time_dtype, min_count, center, ddof, fill_value
        )
        lists = clock[0] if clock else None, offsets
        return _core.rolling(array, axis, dtype, out, False, device, *lists, 0, reach)


def _fill(
    a: Any, axis: int, limit: int | None, reverse: bool, dtype: Any, out: Out, device: str | None
) -> Any:
    reach = None if limit is None else at_least(1, limit, "limit")
    with Streamed(a) as (array,):
        dtype = dtype or native(array.dtype)
        if kind_of(dtype) not in "biufmM":
            raise TypeError(f"gaps can be filled in real numbers and times, not in {dtype}")
        length = array.shape[normalize_axis_index(axis, array.ndim)]
        if dtype.kind in "biu":
            if out is not None:
                check_out(writable(out, "out"), array.shape, dtype)
            return _core.astype(array, dtype, True, out, device)
        if reach is None or reach >= length:
            return _core.fill_gaps(array, axis, dtype, out, reverse, device)
        window = plan_filling(dtype, reach)
        return _core.rolling(array, axis, dtype, out, reverse, device, None, None, 0, window)


def ffill(
    a: ArrayLike,
    axis: int = -1,
    *,
    limit: int | None = None,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """Replaces each NaN or NaT with the latest value, if that is at most `limit` places back.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.ffill([np.nan, 1, np.nan, np.nan, 4], limit=1)
    array([nan,  1.,  1., nan,  4.])
    """
    return _fill(a, axis, limit, False, None, out, device)


def bfill(
    a: ArrayLike,
    axis: int = -1,
    *,
    limit: int | None = None,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """Replaces each NaN or NaT with the next value, if that is at most `limit` places ahead.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.bfill([np.nan, 1, np.nan, np.nan, 4])
    array([1., 1., 4., 4., 4.])
    """
    return _fill(a, axis, limit, True, None, out, device)


def ewm_mean(
    a: ArrayLike,
    alpha: float,
    axis: int = -1,
    *,
    adjust: bool = True,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """The exponentially weighted mean, as pandas' `ewm(alpha=alpha, adjust=adjust).mean()`.

    A NaN repeats the latest mean, and ages the earlier values. Infinities count as numbers.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.ewm_mean([8, 16, np.nan], 0.25, adjust=False)
    array([ 8., 10., 10.])
    """
    if not 0 < (alpha := as_real(alpha, "alpha")) <= 1:
        raise ValueError(f"alpha must be above 0 and at most 1, not {alpha!r}")
    with Streamed(a) as (array,):
        if kind_of(array.dtype) not in "biuf":
            raise TypeError(f"ewm_mean is not defined for {array.dtype}")
        dtype = np.dtype(np.float64) if array.dtype.kind in "biu" else native(array.dtype)
        if alpha == 1:  # Nothing is remembered, not even an infinity.
            return _fill(array, axis, None, False, dtype, out, device)
        return _core.ewm_mean(array, axis, dtype, out, False, device, alpha, bool(adjust))

"""The options of `rolling`, checked and turned into the numbers that its binding takes."""

from __future__ import annotations

import datetime
import math
import numbers
import operator
import sys
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from gpuprim._array import _fill_value, _times
from gpuprim._array._operands import kind_of, native
from gpuprim._ops._operators import usual_name

# In the order of gp_window_operation (csrc/runtime/ops/window.h). Only ffill uses the last.
_OPERATIONS = ("sum", "mean", "var", "std", "min", "max", "median", "count", "latest")
# No array is longer than this, so a longer window covers the same.
_LONGEST = 2**61
_MOST_COUNTED = 2**32 - 1

# The most ticks by which an integer time may be earlier, and a span of floats as a sum of two.
Span = tuple[int, float, float]
_NO_SPAN = 0, 0.0, 0.0


class Window(NamedTuple):
    operation: int
    before: int
    after: int
    min_count: int
    ddof: float
    fill: bytes
    span: Span = _NO_SPAN


def _operation_name(op: Any) -> str:
    name = usual_name(op)
    if isinstance(name, str) and name in ("add", *_OPERATIONS[:-1]):
        return "sum" if name == "add" else name
    error = ValueError if isinstance(op, str | np.ufunc) else TypeError
    raise error(f"op must be one of {list(_OPERATIONS[:-1])}, not {op!r}")


def at_least(least: int, value: Any, role: str, hint: str = "") -> int:
    if isinstance(value, bool | np.timedelta64) or not hasattr(value, "__index__"):
        raise TypeError(f"{role} must be an integer, not {value!r}{hint}")
    if (number := operator.index(value)) < least:
        raise ValueError(f"{role} must be at least {least}, not {number}")
    return number


def as_real(value: Any, role: str) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{role} must be a real number, not {value!r}")
    return float(value)


def _span_of_dates(window: Any, dtype: np.dtype[Any]) -> Fraction:
    """In ticks of the times."""
    span, scale = window, 1
    if hasattr(window, "to_timedelta64"):  # pandas keeps nanoseconds
        span = window.to_timedelta64()
    elif isinstance(window, datetime.timedelta):  # which may be too long for NumPy
        span, scale = np.timedelta64(1, "us"), window // datetime.timedelta(microseconds=1)
    if not isinstance(span, np.timedelta64) or np.datetime_data(span.dtype)[0] == "generic":
        raise TypeError(
            f"a span of {dtype} must be a timedelta, such as np.timedelta64(7, 'D'), not {window!r}"
        )
    units = np.datetime_data(span.dtype), np.datetime_data(dtype)
    if (units[0][0] in "YM") != (units[1][0] in "YM"):
        raise TypeError(
            f"months and years vary in length, so a span of {span.dtype} does not suit times of "
            f"{dtype}: convert both to days or a finer unit"
        )
    change = _times.unit_change(span.dtype, np.dtype(f"m8[{units[1][1]}{units[1][0]}]"))
    ticks = Fraction(scale * int(span.astype(np.int64)))
    return ticks if change is None else ticks * change.numerator / change.denominator


def _span(window: Any, dtype: np.dtype[Any]) -> Span:
    if kind_of(dtype) not in "iufmM":
        raise TypeError(f"times must be dates, durations or real numbers, not {dtype}")
    window = window[()] if isinstance(window, np.ndarray) else window
    if dtype.kind in "mM":
        exact = _span_of_dates(window, dtype)
    elif isinstance(window, bool | np.timedelta64) or not isinstance(window, numbers.Real):
        raise TypeError(f"a span of {dtype} must be a number, not {window!r}")
    elif window == math.inf or (isinstance(window, int) and window > sys.float_info.max):
        return 2**64 - 1, math.inf, 0.0
    elif isinstance(window, numbers.Rational):
        exact = Fraction(int(window.numerator), int(window.denominator))
    else:
        exact = Fraction(float(window) if float(window) > 0 else 0)
    if exact <= 0:
        raise ValueError(f"window must be a span above 0, not {window!r}")
    return min(math.ceil(exact), 2**64) - 1, float(exact), float(exact - Fraction(float(exact)))


def _result_dtype(name: str, dtype: np.dtype[Any], has_no_nan: bool) -> np.dtype[Any]:
    kind = kind_of(dtype)
    if kind not in ("biufmM" if name in ("min", "max", "count") else "biuf"):
        raise TypeError(f"a rolling {name} is not defined for {dtype}")
    if name == "count":
        return np.dtype(np.int64)
    if kind not in "biu" or (has_no_nan and name in ("min", "max")):
        return native(dtype)
    if has_no_nan and name == "sum":
        return np.dtype(np.uint64 if kind == "u" else np.int64)
    return np.dtype(np.float64)


def plan(
    dtype: np.dtype[Any],
    window: Any,
    op: Any,
    time_dtype: np.dtype[Any] | None,
    min_count: int | None,
    center: bool,
    ddof: float,
    fill_value: Any,
) -> tuple[np.dtype[Any], Window]:
    """The result's dtype, and the window."""
    name = _operation_name(op)
    if time_dtype is None:
        length, span = at_least(1, window, "window", ": a span of time needs times="), _NO_SPAN
    elif center:
        raise ValueError("center does not go with times: such a window ends at its own time")
    else:
        length, span = _LONGEST, _span(window, time_dtype)
    if min_count is None:
        min_count = length if time_dtype is None else 1
    elif (min_count := at_least(0, min_count, "min_count")) > length and name != "count":
        raise ValueError(f"min_count is {min_count}, but a window has only {length} elements")
    result = _result_dtype(name, dtype, min_count <= 1 or fill_value is not None)
    if not math.isfinite(ddof := as_real(ddof, "ddof")):
        raise ValueError(f"ddof must be finite, not {ddof}")
    least = {"sum": 0, "var": math.floor(ddof) + 1, "std": math.floor(ddof) + 1}.get(name, 1)
    needed = 0 if name == "count" else min(max(min_count, least, name != "sum"), _MOST_COUNTED)
    length = min(length, _LONGEST)
    after = (length - 1) // 2 if center else 0
    fill = _fill_value.bytes_of(None if name == "count" else fill_value, result)
    return result, Window(
        _OPERATIONS.index(name), length - 1 - after, after, needed, ddof, fill, span
    )


def plan_filling(dtype: np.dtype[Any], limit: int) -> Window:
    fill = _fill_value.bytes_of(None, dtype)
    return Window(_OPERATIONS.index("latest"), min(limit, _LONGEST), 0, 1, 0.0, fill)

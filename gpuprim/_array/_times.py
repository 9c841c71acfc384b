"""Times: Python's and pandas' as NumPy's, exact changes of unit, and plans for arithmetic."""

from __future__ import annotations

import datetime
import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._array._promotion import Kind

_NAT, _LAST = -(2**63), 2**63 - 1
_MONTHS = {"Y": 12, "M": 1}
_ATTOSECONDS = {unit: 1000**k for k, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms"])} | {
    unit: seconds * 10**18
    for unit, seconds in {"s": 1, "m": 60, "h": 3600, "D": 86400, "W": 604800}.items()
}
# The calendar repeats after an era of 400 years.
_ERA_MONTHS, _ERA_DAYS = 4800, 146097


class UnitChange(NamedTuple):
    """As gp_unit_change in csrc/core/dtype.h."""

    months_in: int
    numerator: int
    denominator: int
    months_out: int


def as_numpy(value: datetime.date | datetime.timedelta) -> Any:
    if getattr(value, "tzinfo", None) is not None:
        raise TypeError(
            f"gpuprim does not take a {type(value).__name__} with a time zone, which would be "
            "lost: pass one without, as from .tz_convert(None) or .replace(tzinfo=None)"
        )
    if hasattr(value, "to_numpy"):  # pandas keeps nanoseconds
        return value.to_numpy()
    return np.timedelta64(value) if isinstance(value, datetime.timedelta) else np.datetime64(value)


def _tick(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Its months, or 0 if it has a fixed length. And its attoseconds, or else those of a day."""
    unit, count = np.datetime_data(dtype)
    if unit not in _MONTHS:
        return 0, count * _ATTOSECONDS[unit]
    if dtype.kind == "M":
        return count * _MONTHS[unit], _ATTOSECONDS["D"]
    # As in NumPy, a duration's month is the average one.
    return 0, count * _MONTHS[unit] * _ATTOSECONDS["D"] * _ERA_DAYS // _ERA_MONTHS


@lru_cache(maxsize=256)
def unit_change(source: np.dtype[Any], target: np.dtype[Any]) -> UnitChange | None:
    """None if both count the same ticks, as an integer or a time without a unit does."""
    units = [np.datetime_data(dtype) for dtype in (source, target) if dtype.kind in "mM"]
    if len(set(units)) < 2 or any(unit == "generic" for unit, _ in units):
        return None
    (months_in, numerator), (months_out, denominator) = _tick(source), _tick(target)
    if months_in and months_out:
        months_in, numerator, denominator, months_out = 0, months_in, months_out, 0
    common = math.gcd(numerator, denominator)
    return UnitChange(months_in, numerator // common, denominator // common, months_out)


def _changed(ticks: int, change: UnitChange) -> tuple[int, bool]:
    """Rounds down, and tells whether that lost anything. It is gp_in_unit for one time."""
    if change.months_in:
        era, month = divmod(ticks * change.months_in, _ERA_MONTHS)
        ticks = era * _ERA_DAYS + int(np.datetime64(month, "M").astype("M8[D]").astype(np.int64))
    ticks, rest = divmod(ticks * change.numerator, change.denominator)
    if not change.months_out:
        return ticks, rest != 0
    era, day = divmod(ticks, _ERA_DAYS)
    start = np.datetime64(day, "D").astype("M8[M]")
    ticks, months = divmod(era * _ERA_MONTHS + int(start.astype(np.int64)), change.months_out)
    return ticks, bool(rest or months or start != np.datetime64(day, "D"))


def in_unit(time: Any, dtype: np.dtype[Any], saturates: bool) -> tuple[int, int]:
    """The ticks of a time, rounded down to a unit, and the sign of the time minus those.

    A time beyond the unit's range raises OverflowError, or if it `saturates` gives the nearest end.
    """
    time = time[()]
    ticks, change = int(time.astype(np.int64)), unit_change(time.dtype, dtype)
    if ticks == _NAT or change is None:
        return ticks, 0
    ticks, has_fraction = _changed(ticks, change)
    if _NAT < ticks <= _LAST:
        return ticks, int(has_fraction)
    if not saturates:
        raise OverflowError(f"{time!r} is out of the range of {dtype}")
    return (_LAST, 1) if ticks > 0 else (_NAT + 1, -1)


def as_array(time: Any, dtype: np.dtype[Any]) -> Any:
    """The text of a date keeps its own unit. Any other text has none, and takes `dtype`'s."""
    if not isinstance(time, str):
        return np.asarray(time)
    has_unit = dtype.kind == "M" and time.lower() not in ("", "nat")
    return np.array(time, dtype.kind if has_unit else dtype)


def exactly(time: Any, dtype: np.dtype[Any]) -> Any:
    """A time, or its text, in a unit that must hold it. An integer counts that unit's ticks."""
    if isinstance(time, datetime.date | datetime.timedelta):
        time = as_numpy(time)
    time = as_array(time, dtype)
    if time.dtype.kind not in "iu" + dtype.kind:
        raise TypeError(f"a value of {time.dtype} does not convert to {dtype}")
    ticks, has_fraction = in_unit(time, dtype, saturates=False)
    if has_fraction:
        raise ValueError(f"{time[()]!r} does not fit {dtype}: convert the array to a finer unit")
    return np.array(ticks).view(dtype)[()]


# ---- Plans for the engines' work on times (see csrc/python/call/times.h) ----

_NO_CHANGE = UnitChange(0, 1, 1, 0)
_BOOL = np.dtype(bool)


class Port(NamedTuple):
    """The dtype in which an operand is read or the result is written, and its change of unit."""

    dtype: np.dtype[Any]
    change: UnitChange = _NO_CHANGE


def _is_generic(dtype: np.dtype[Any]) -> bool:
    return np.datetime_data(dtype)[0] == "generic"


def _change(source: np.dtype[Any], target: np.dtype[Any]) -> UnitChange:
    if source.kind != target.kind or (_is_generic(target) and not _is_generic(source)):
        raise TypeError(f"a value of {source} does not convert to {target}")
    change = unit_change(source, target) or _NO_CHANGE
    if max(change) > _LAST:
        raise OverflowError(f"the units of {source} and {target} are too far apart")
    return change


def _reading(given: Kind, wanted: np.dtype[Any]) -> Port:
    """Numbers are read in 64 bits, and times in their own unit."""
    dtype = np.dtype(given)
    if dtype.kind in "mM":
        return Port(dtype.newbyteorder("="), _change(dtype, wanted))
    if dtype.kind == "c":
        raise TypeError(f"a value of {dtype} does not convert to {wanted}")
    return Port(np.dtype({"b": "i8", "i": "i8", "u": "u8"}.get(dtype.kind, "f8")))


def _choosing(types: tuple[Kind, ...], dtype: np.dtype[Any]) -> tuple[Port, ...]:
    return _reading(types[0], dtype), _reading(types[1], dtype), Port(_BOOL), Port(dtype)


@lru_cache(maxsize=256)
def plan_conversion(name: str, types: tuple[Kind, ...], target: np.dtype[Any]) -> tuple[Port, ...]:
    target = target.newbyteorder("=")
    if name == "where":
        return _choosing(types, target)
    return _reading(types[0], target), Port(target)


@lru_cache(maxsize=256)
def plan_function(
    name: str, types: tuple[Kind, ...], out: np.dtype[Any] | None
) -> tuple[Port, ...]:
    if name in ("where", "clip"):
        result = _core.common_dtype(*types[: 2 if name == "where" else 3])
        loop = [result] * 3
    else:
        known = (np.dtype("f2") if np.dtype(kind).name == "bfloat16" else kind for kind in types)
        try:
            *loop, result = getattr(np, name).resolve_dtypes((*known, None))
        except TypeError:
            listed = " and ".join(getattr(kind, "__name__", str(kind)) for kind in types)
            raise TypeError(f"'{name}' is not defined for {listed}") from None
    ports = _choosing(types, result)[:3] if name == "where" else tuple(map(_reading, types, loop))
    if out is None:
        return *ports, Port(result)
    if not np.can_cast(result, out, "same_kind"):
        raise TypeError(
            f"the result of '{name}' cannot be cast from {result} to {out} with the rule "
            "'same_kind'"
        )
    if result.kind not in "mM":
        return *ports, Port(result)
    return *ports, Port(out.newbyteorder("="), _change(result, out))

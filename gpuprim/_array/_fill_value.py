"""What a take with mode="fill" gives for an index that is outside its axis."""

from __future__ import annotations

import cmath
import datetime
from typing import Any

import numpy as np

from gpuprim._array import _times
from gpuprim._core import DeviceArray


def _default(dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max
    return {"b": False, "m": "NaT", "M": "NaT"}.get(dtype.kind, np.nan)


def _as_number(value: Any, dtype: np.dtype[Any]) -> Any:
    """Floats may round, but nothing else may change."""
    number = value if isinstance(value, int) else np.asarray(value).item()
    is_time = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM"
    if is_time or not isinstance(number, int | float | complex):
        raise TypeError(f"fill_value must be a number for {dtype}, not {value!r}")
    if isinstance(number, complex) and dtype.kind != "c":
        raise TypeError(f"fill_value must be real for {dtype}, not {value!r}")
    if dtype.kind in "biu" and isinstance(number, float) and not number.is_integer():
        raise ValueError(f"fill_value must be a whole number for {dtype}, not {value!r}")
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if low <= number.real <= high:
            return np.array(int(number.real), dtype)
    else:
        with np.errstate(all="ignore"):
            held = np.array(number + 0.0 if isinstance(number, int) else number).astype(dtype)
        if all(test(held.item()) == test(number) for test in (cmath.isinf, cmath.isnan)):
            return held
    raise OverflowError(f"fill_value {value!r} is out of the range of {dtype}")


def bytes_of(value: Any, dtype: np.dtype[Any]) -> bytes:
    """The value as an element of a native dtype, which must hold it. None is the default."""
    if value is None:
        value = _default(dtype)
    elif isinstance(value, DeviceArray) and value.ndim == 0:
        value = value.to_numpy()
    if not isinstance(value, datetime.date | datetime.timedelta) and np.ndim(value) != 0:
        raise ValueError(f"fill_value must be a scalar, but its shape is {np.shape(value)}")
    held = _times.exactly(value, dtype) if dtype.kind in "mM" else _as_number(value, dtype)
    return np.asarray(held).tobytes()

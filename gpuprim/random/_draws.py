"""The distributions: their parameters are checked here, before a draw advances the generator.

`words` is a generator's state on its device. Single parameters travel with the draw. Arrays of
them are applied to a standard draw afterwards, by the same arithmetic.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._input import as_dtype, checked
from gpuprim._array._layout import operand
from gpuprim._array._operands import kind_of

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import DType, Out

# gp_distribution, in csrc/core/random.h. Each float32 one is just before its float64 one.
UNIFORM, NORMAL, EXPONENTIAL, _INTEGERS, _INTEGERS_UPTO = 1, 3, 4, 5, 6

_FLOAT32, _FLOAT64, _UINT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint64)
_LIMITS = {np.dtype(code): (np.iinfo(code).min, np.iinfo(code).max) for code in "bBhHiIqQ"}
_LIMITS[np.dtype(bool)] = (0, 1)


def shape_of(size: Any) -> tuple[int, ...]:
    return () if size is None else np.broadcast_to(0, size).shape


def _result_shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    shape = np.broadcast_shapes(shape_of(size), *map(np.shape, parameters))
    if size is not None and shape != shape_of(size):
        raise ValueError(f"the parameters broadcast to shape {shape}, but size is {size}")
    return shape


def _as_array(given: Any, role: str) -> Any:
    array = operand(given)
    if kind_of(array.dtype) not in "biuf":
        raise TypeError(f"{role} must hold real numbers, not {array.dtype}")
    return array


def _any(flags: Any) -> bool:
    return bool(flags if isinstance(flags, bool) else flags.any())


# ---- Floats ----


def standard(words: DeviceArray, distribution: int, size: Any, dtype: DType, out: Out) -> Any:
    dtype = _FLOAT64 if dtype is np.float64 else as_dtype(dtype)
    if dtype not in (_FLOAT64, _FLOAT32):
        raise TypeError(f"dtype must be float32 or float64, not {dtype}")
    return _core.draw(words, distribution - (dtype.itemsize == 4), dtype, size, out, 0.0, 1.0)


def real(given: Any, role: str) -> Any:
    """A float, or float64s that stay on the host if they are there, so that no check waits."""
    if isinstance(given, int | float):
        return float(given)
    array = _as_array(given, role)
    return float(array) if array.ndim == 0 else array.astype(_FLOAT64, copy=False)


def _has_minus_sign(values: Any) -> bool:
    """Like NumPy, this counts -0.0 and no NaN."""
    if isinstance(values, float):
        return math.copysign(1, values) < 0 and not math.isnan(values)
    return _any((values.view(np.int64) < 0) & (values == values))


def scaled(words: DeviceArray, distribution: int, offset: Any, scale: Any, size: Any) -> Any:
    """offset + scale * x, for parameters from `real`."""
    if _has_minus_sign(scale):
        raise ValueError("high - low < 0" if distribution == UNIFORM else "scale < 0")
    if isinstance(offset, float) and isinstance(scale, float) and math.isfinite(offset + scale):
        return _core.draw(words, distribution, _FLOAT64, size, None, offset, scale)
    shape = _result_shape(size, offset, scale)
    offset, scale = (x if np.ndim(x) == 0 else placed(x, words) for x in (offset, scale))
    result = _core.draw(words, distribution, _FLOAT64, shape or size, None, 0.0, 1.0)
    result *= scale
    result += offset
    return result


def placed(array: Any, words: DeviceArray) -> DeviceArray:
    """The array on the generator's device. Like any operand, it must not be on another one."""
    if isinstance(array, _core.DeviceArray) and array.device != words.device:
        raise ValueError(
            f"the generator is on {words.device} and an operand on {array.device}: "
            "move that with gp.to_device"
        )
    return _core.to_device(array, words.device)


def uniform(words: DeviceArray, low: Any, high: Any, size: Any) -> Any:
    low, high = real(low, "low"), real(high, "high")
    if isinstance(low, float) and isinstance(high, float):
        is_finite = math.isfinite(width := high - low)
    else:
        with np.errstate(all="ignore"):
            is_finite = bool(np.isfinite(width := high - low).all())
    if not is_finite:
        raise OverflowError("high - low is not finite")
    return scaled(words, UNIFORM, low, width, size)


# ---- Integers ----


def _bound(given: Any, role: str) -> Any:
    """An int, or an array. Python's ints stay as they are, since they may exceed 64 bits."""
    if isinstance(given, int | np.integer):
        return int(given)
    if isinstance(given, list | tuple | np.ndarray):
        items = np.asarray(checked(given), None if isinstance(given, np.ndarray) else object)
        if (
            items.ndim > 0
            and items.dtype == object
            and all(isinstance(item, int) for item in items.flat)
        ):
            return items
    array = _as_array(given, role)
    _core.refuse_nulls(array)
    return int(array) if array.ndim == 0 else array


def _check_limits(least: int, most: int, dtype: np.dtype[Any]) -> None:
    if least < _LIMITS[dtype][0]:
        raise ValueError(f"low is out of bounds for {dtype}")
    if most > _LIMITS[dtype][1]:
        raise ValueError(f"high is out of bounds for {dtype}")


def _extremes(bound: Any) -> tuple[int, int]:
    return (bound, bound) if isinstance(bound, int) else (int(bound.min()), int(bound.max()))


def _above(bound: Any, base: int, words: DeviceArray) -> Any:
    """bound - base, which is known to fit, as uint64s on the device. Floats are truncated first."""
    if isinstance(bound, int):
        return np.uint64(bound - base)
    if isinstance(bound, np.ndarray) and (bound.dtype == object or kind_of(bound.dtype) == "f"):
        exact: Any = np.frompyfunc(int, 1, 1)(bound)
        return placed((exact - base).astype(_UINT64), words)
    wide = placed(bound, words).astype(np.int64 if base < 0 else _UINT64)
    return wide.view(_UINT64) - np.uint64(base % 2**64)


def _between_arrays(
    words: DeviceArray, low: Any, high: Any, size: Any, dtype: np.dtype[Any], is_open: bool
) -> Any:
    shape = _result_shape(size, low, high)
    if math.prod(shape) == 0:
        return gp.empty(shape, dtype, device=words.device)
    (base, most_low), (least_high, top) = _extremes(low), _extremes(high)
    _check_limits(base, top - is_open, dtype)
    disordered = ValueError("low >= high" if is_open else "low > high")
    if least_high - is_open < base or most_low > top - is_open:
        raise disordered
    low, high = _above(low, base, words), _above(high, base + is_open, words)
    if most_low > least_high - is_open and _any(low > high):
        raise disordered
    result = gp.full(shape, high - low, _UINT64, device=words.device)
    _core.draw(words, _INTEGERS_UPTO, _UINT64, None, result, 0, 0)
    result += low + np.uint64(base % 2**64)
    return result.view(dtype) if dtype.itemsize == 8 else result.astype(dtype)


def integers(
    words: DeviceArray, low: Any, high: Any, size: Any, dtype: DType, is_open: bool
) -> Any:
    dtype = as_dtype(dtype)
    if dtype not in _LIMITS:
        if not dtype.isnative and dtype.kind in "iu":
            raise ValueError(f"dtype must be in native byte order, which {dtype} is not")
        raise TypeError(f"dtype must be an integer type or bool, not {dtype}")
    low, high = _bound(low, "low"), _bound(high, "high")
    if not (isinstance(low, int) and isinstance(high, int)):
        return _between_arrays(words, low, high, size, dtype, is_open)
    # Like NumPy, an empty draw takes any bounds.
    if not _LIMITS[dtype][0] <= low <= high - is_open <= _LIMITS[dtype][1] and all(shape_of(size)):
        _check_limits(low, high - is_open, dtype)
        raise ValueError(f"low {'>=' if is_open else '>'} high: they are {low} and {high}")
    return _core.draw(words, _INTEGERS, dtype, size, None, low, high - is_open - low)


def below(words: DeviceArray, end: int, size: Any) -> Any:
    return integers(words, 0, end, size, np.int64, True)

"""New DeviceArrays, and `where`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._input import as_dtype
from gpuprim._array._layout import operand
from gpuprim._ops._compact import nonzero

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType, Shape

_ABSENT: Any = object()
_SCALARS = (int, float, complex, str, np.generic)
_INDEX = np.dtype(np.intp)


def empty(
    shape: Shape, dtype: DType = float, order: str = "C", *, device: str | None = None
) -> DeviceArray:
    """An uninitialised DeviceArray, as `np.empty`.

    It does not wait for the GPU, and its bits are arbitrary.

    >>> gp.empty((2, 3), np.float32).shape
    (2, 3)
    """
    return _core.empty(shape, dtype, order, device)


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DType = None,
    order: str = "C",
    *,
    device: str | None = None,
) -> DeviceArray:
    """A DeviceArray filled with a value, or with an array that broadcasts, as `np.full`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.full(3, 7).to_numpy()
    array([7, 7, 7])
    """
    if type(fill_value) in (int, float) and dtype is not None:
        return _core.full(shape, dtype, order, device, fill_value)
    if not isinstance(fill_value, _SCALARS):
        if dtype is not None and as_dtype(dtype).kind in "biu":
            _core.refuse_nulls(operand(fill_value))  # which a copy would forget
        fill_value = _core.to_device(fill_value, device)
        device = fill_value.device
    if dtype is None:
        dtype = getattr(fill_value, "dtype", None) or np.asarray(fill_value).dtype
    result = _core.empty(shape, dtype, order, device)
    result[...] = fill_value
    return result


def zeros(
    shape: Shape, dtype: DType = float, order: str = "C", *, device: str | None = None
) -> DeviceArray:
    """A DeviceArray of zeros, as `np.zeros`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.zeros(2).to_numpy()
    array([0., 0.])
    """
    return _core.full(shape, dtype, order, device, False)


def ones(
    shape: Shape, dtype: DType = float, order: str = "C", *, device: str | None = None
) -> DeviceArray:
    """A DeviceArray of ones, as `np.ones`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.ones(2, int).to_numpy()
    array([1, 1])
    """
    return _core.full(shape, dtype, order, device, True)


def _single(value: Any) -> Any:
    if value is None or isinstance(value, int | float | np.generic):
        return value
    return np.asarray(operand(value))[()]


def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: DType = None,
    *,
    device: str | None = None,
) -> DeviceArray:
    """Evenly spaced real numbers in a DeviceArray, as `np.arange`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.arange(2, 10, 3).to_numpy()
    array([2, 5, 8])
    """
    if stop is None:
        start, stop = None, start
    start, step = 0 if start is None else start, 1 if step is None else step
    if (
        type(start) is type(stop) is type(step) is int
        and abs(start) + abs(stop) + abs(step) < 2**63
    ):
        limits = _INDEX
    else:
        start, stop, step = map(_single, (start, stop, step))
        limits = np.result_type(np.intp, *map(np.asarray, (start, stop, step)))
        start, stop, step = (
            int(x) if isinstance(x, np.integer) else x for x in (start, stop, step)
        )
    dtype = limits if dtype is None else as_dtype(dtype)
    if limits.kind not in "iuf" or dtype.kind in "bcmM":
        raise TypeError(f"arange takes real numbers, not {start!r}, {stop!r}, {step!r} as {dtype}")
    if step == 0:
        raise ZeroDivisionError("the step of arange is zero")
    steps = float((stop - start) / step)
    if not steps < 2**63:
        raise ValueError(f"arange({start}, {stop}, {step}) has no length that an array can have")
    # A step so long that the quotient is 0 still takes in the start.
    length = math.ceil(steps) if steps > 0 else int(start < stop if step > 0 else start > stop)
    second = start + step if length > 1 else None
    return _core.arange(length, dtype, "C", device, start, second)


def where(
    condition: ArrayLike,
    x: ArrayLike = _ABSENT,
    y: ArrayLike = _ABSENT,
    *,
    device: str | None = None,
) -> Any:
    """Elements of `x` where the condition is true and of `y` elsewhere, as `np.where`.

    With neither, it is `nonzero`. Otherwise it does not wait for the GPU.
    Its bits are the same everywhere.

    >>> gp.where([True, False, True], [1, 2, 3], 0)
    array([1, 0, 3])
    """
    if x is _ABSENT and y is _ABSENT:
        return nonzero(condition, device=device)
    if x is _ABSENT or y is _ABSENT:
        raise ValueError("where takes both x and y, or neither")
    return _core.ufunc("where", None, device, x, y, condition)

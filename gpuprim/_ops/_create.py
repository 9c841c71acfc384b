"""New DeviceArrays, and `where`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._input import as_dtype
from gpuprim._array._layout import operand
from gpuprim._ops._compact import nonzero
from gpuprim._ops._scan import scan

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType, Shape

_ABSENT: Any = object()


def empty(
    shape: Shape, dtype: DType = float, order: str = "C", *, device: str | None = None
) -> DeviceArray:
    """An uninitialised DeviceArray, as `np.empty`.

    It does not wait for the GPU, and its bits are arbitrary.

    >>> gp.empty((2, 3), np.float32).shape
    (2, 3)
    """
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return _core.empty_like(
        np.broadcast_to(np.empty((), as_dtype(dtype)), shape), order == "F", device
    )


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
    if not isinstance(fill_value, int | float | complex | str | np.generic):
        if dtype is not None and as_dtype(dtype).kind in "biu":
            _core.refuse_nulls(operand(fill_value))  # which a copy would forget
        fill_value = _core.to_device(fill_value, device)
        device = fill_value.device
    if dtype is None:
        dtype = getattr(fill_value, "dtype", None) or np.asarray(fill_value).dtype
    result = empty(shape, dtype, order, device=device)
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
    return full(shape, np.zeros((), dtype := as_dtype(dtype))[()], dtype, order, device=device)


def ones(
    shape: Shape, dtype: DType = float, order: str = "C", *, device: str | None = None
) -> DeviceArray:
    """A DeviceArray of ones, as `np.ones`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.ones(2, int).to_numpy()
    array([1, 1])
    """
    return full(shape, np.ones((), dtype := as_dtype(dtype))[()], dtype, order, device=device)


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
    start, stop, step = map(_single, (start, stop, step))
    limits = np.result_type(np.intp, *map(np.asarray, (start, stop, step)))
    dtype = as_dtype(limits if dtype is None else dtype)
    if limits.kind not in "iuf" or dtype.kind in "bcmM":
        raise TypeError(f"arange takes real numbers, not {start!r}, {stop!r}, {step!r} as {dtype}")
    start, stop, step = (int(x) if isinstance(x, np.integer) else x for x in (start, stop, step))
    if step == 0:
        raise ZeroDivisionError("the step of arange is zero")
    steps = float((stop - start) / step)
    if not steps < 2**63:
        raise ValueError(f"arange({start}, {stop}, {step}) has no length that an array can have")
    # A step so long that the quotient is 0 still takes in the start.
    length = max(math.ceil(max(steps, 0)), int(start < stop if step > 0 else start > stop))
    result = empty(length, dtype, device=device)

    # Like NumPy, this steps by the difference between the first two values as they are stored.
    ends = np.array([start, start + step][: len(result)], dtype)
    if len(result) > 2 and dtype.kind in "iu":
        result[...] = np.diff(ends)[0]
        scan(result, exclusive=True, initial=ends[0], dtype=dtype, out=result)
    elif len(result) > 2:
        wide = ends.astype(np.promote_types(dtype, np.float32))
        counts = ones(len(result), np.int64, device=result.device)
        values = scan(counts, exclusive=True, out=counts).astype(wide.dtype)
        values *= wide[1] - wide[0]
        _core.ufunc("add", result, None, values, wide[0])
    for index, value in enumerate(ends):
        result[index] = value
    return result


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

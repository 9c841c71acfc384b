"""NumPy's elementwise functions that are composed of ufuncs."""

from __future__ import annotations

import itertools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim import _core, _dtypes
from gpuprim._array._expression import node_if_lazy
from gpuprim._array._formulas import (
    converted,
    evaluate,
    fits_at_once,
    holds_everywhere,
    is_weak,
    step,
)
from gpuprim._array._layout import on_one_device
from gpuprim._array._operands import (
    PLAIN_ARRAYS,
    Streamed,
    as_result,
    check_out,
    kind_of,
    native,
    writable,
)
from gpuprim._ops._ufunc import apply

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpuprim._types import ArrayLike, DType, Out

_ABSENT: Any = object()
_MOST_DECIMALS = 309  # whose power of ten is already infinite
_POWERS_OF_TEN = list(itertools.accumulate([10.0] * _MOST_DECIMALS, operator.mul, initial=1.0))


def divmod(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: tuple[Out, Out] = (None, None),
    *,
    where: ArrayLike = True,
    dtype: DType = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """`(x1 // x2, x1 % x2)`, as `np.divmod`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.divmod([7, -7], 3)
    (array([ 2, -3]), array([1, 2]))
    """
    if type(out) is not tuple or len(out) != 2:
        raise TypeError("out must be a tuple of two arrays for divmod")
    # The remainder is defined for fewer dtypes, so its errors come first.
    if out[0] is None and out[1] is None:
        rest = apply("remainder", x1, x2, where=where, dtype=dtype, device=device)
        return apply("floor_divide", x1, x2, where=where, dtype=dtype, device=device), rest
    # Either may go where an input is, so both are worked out before one is written.
    both = divmod(x1, x2, dtype=dtype, device=device)
    results = [x.compute(device=device) if isinstance(x, gpuprim.LazyArray) else x for x in both]
    for result, target in zip(results, out, strict=True):
        if target is not None:
            _check_holds(target, result)
    quotient, rest = (
        result
        if to is None and where is True
        else apply("positive", result, out=to, where=where, device=device)
        for result, to in zip(results, out, strict=True)
    )
    return quotient, rest


def _check_holds(out: Any, result: Any) -> None:
    target = writable(out, "out")
    check_out(target, np.broadcast_shapes(result.shape, target.shape), result.dtype)


def clip(
    a: ArrayLike,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Out = None,
    *,
    a_min: ArrayLike | None = _ABSENT,
    a_max: ArrayLike | None = _ABSENT,
    where: ArrayLike = True,
    dtype: DType = None,
    device: str | None = None,
) -> Any:
    """Limits values to a range, as `np.clip`. Either bound may be None, and a NaN wins.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.clip([1, 5, 9], 2, 6), gp.clip([1, 5, 9], max=4)
    (array([2, 5, 6]), array([1, 4, 4]))
    """
    if (a_min is not _ABSENT and min is not None) or (a_max is not _ABSENT and max is not None):
        raise ValueError("clip takes each bound once: as min and max, or as a_min and a_max")
    low, high = min if a_min is _ABSENT else a_min, max if a_max is _ABSENT else a_max
    if type(a) in PLAIN_ARRAYS:
        return _clip(a, low, high, out, where, dtype, device)
    with Streamed(a, stay_lazy=True) as (x,):
        return _clip(x, low, high, out, where, dtype, device)


def _clip(
    x: Any, low: Any, high: Any, out: Any, where: Any, dtype: DType, device: str | None
) -> Any:
    own = x.dtype
    bounds: tuple[Any, ...]
    if own.kind in "iu":  # a Python integer beyond the dtype's range limits nothing
        least = -(1 << 8 * own.itemsize - 1) if own.kind == "i" else 0
        most = least + (1 << 8 * own.itemsize) - 1
        low = None if type(low) is int and low <= least else low
        high = None if type(high) is int and high >= most else high
    if low is None:
        name, bounds = ("positive", ()) if high is None else ("minimum", (high,))
    else:
        name, bounds = ("maximum", (low,)) if high is None else ("clip", (low, high))
    return apply(name, x, *bounds, out=out, where=where, dtype=dtype, device=device)


def _by_parts(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Extends a formula of real numbers to each part of complex ones."""

    def of_any(z: Any, *others: Any) -> Any:
        if z.dtype.kind != "c":
            return formula(z, *others)
        if isinstance(z, gpuprim.LazyArray):
            return formula(z.real, *others)._with_imag(formula(z.imag, *others))
        result = step("positive", z)
        for part in (result.real, result.imag):
            _core.deliver(formula(part, *others), part)
        return result

    return of_any


def _rounding_ufunc(dtype: np.dtype[Any], decimals: int) -> str | None:
    """The one that does all the work, if there is one."""
    if decimals >= 0 and dtype.kind in "iu":
        return "positive"
    return "rint" if decimals == 0 else None


def round(a: ArrayLike, decimals: int = 0, out: Out = None, *, device: str | None = None) -> Any:
    """Rounds to so many decimals, and ties to even, as `np.round`.

    Like NumPy it scales by a power of ten, which is quick but not exact.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.round([0.5, 1.5]), gp.round([3.14159], 2), gp.round([1250], -2)
    (array([0., 2.]), array([3.14]), array([1200]))
    """
    decimals = operator.index(decimals)
    scale = _POWERS_OF_TEN[min(abs(decimals), _MOST_DECIMALS)]
    given: Any = a
    if type(a) in PLAIN_ARRAYS and (name := _rounding_ufunc(given.dtype, decimals)):
        return _core.ufunc(name, out, device, a)
    if decimals and (fused := _core.fused_round(a, out, device, scale, decimals > 0)) is not None:
        return fused
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")

    def formula(x: Any) -> Any:
        scaled = step(there, x, scale)
        rounded = step(back, step("rint", scaled, out=scaled), scale, out=scaled)
        return converted(rounded, native(x.dtype))

    with Streamed(a, stay_lazy=True) as (x,):
        if name := _rounding_ufunc(x.dtype, decimals):
            return _core.ufunc(name, out, device, x)
        if x.dtype.kind in "bmM":
            raise TypeError(f"round with decimals is not defined for {x.dtype}")
        return evaluate(_by_parts(formula), x, out=out, device=device)


around = round


def nan_to_num(
    x: ArrayLike,
    copy: bool | None = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> Any:
    """Replaces NaN and the infinities, by default with 0 and the ends of the dtype's range, as
    `np.nan_to_num`. With `copy=False` it changes an array in place.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.nan_to_num([1.0, np.nan, -np.inf], neginf=-9)
    array([ 1.,  0., -9.])
    """
    given: Any = x
    is_plain = type(x) in PLAIN_ARRAYS and given.ndim > 0
    if is_plain and given.dtype.kind in "biu":
        return _core.astype(x, given.dtype, bool(copy), None, device)
    if copy or is_plain:
        fused = _core.fused_nan_to_num(x, None if copy else x, device, nan, posinf, neginf)
        if fused is not None:
            return fused

    def formula(part: Any, *stand_ins: Any) -> Any:
        dtype, rest = native(part.dtype), iter(stand_ins)

        def replaced(kept: Any, mask: Any) -> Any:
            value = next(rest)
            if np.iscomplexobj(value):
                raise TypeError(
                    "nan_to_num replaces real numbers and parts, but got a complex value"
                )
            return step("where", value if is_weak(value) else converted(value, dtype), kept, mask)

        most = float(_dtypes.finfo(dtype).max)
        result = replaced(step("clip", part, -most, most), step("isnan", part))
        for infinity, value in ((math.inf, posinf), (-math.inf, neginf)):
            if value is not None:
                result = replaced(result, step("equal", part, infinity))
        return result

    with Streamed(x, stay_lazy=True) as (array,):
        if kind_of(array.dtype) not in "fc":
            same = _core.astype(array, array.dtype, bool(copy), None, device)
            return as_result(same)
        stand_ins = [value for value in (nan, posinf, neginf) if value is not None]
        shapes = [() if is_weak(value) else np.shape(value) for value in stand_ins]
        if np.broadcast_shapes(array.shape, *shapes) != array.shape:
            raise ValueError(f"values of shapes {shapes} do not fit an array of {array.shape}")
        is_scalar = np.isscalar(x) or getattr(x, "_is_scalar", False)
        out = None if copy or is_scalar or node_if_lazy(array) is not None else array
        return evaluate(_by_parts(formula), array, *stand_ins, out=out, device=device)


def _closeness(equal_nan: bool) -> Callable[..., Any]:
    def arithmetic(name: str, a: Any, b: Any) -> Any:
        """As with Python's operators, the result of two weak numbers is weak."""
        if is_weak(a) and is_weak(b):
            return a + b if name == "add" else a * b
        return step(name, a, b)

    def formula(x: Any, y: Any, rtol: Any, atol: Any) -> Any:
        if (fused := _core.fused_isclose(x, y, rtol, atol, equal_nan, "auto")) is not None:
            return fused
        if is_weak(y) or y.dtype.kind in "biuM":
            y = arithmetic("multiply", y, 1.0)
        size = abs(y) if is_weak(y) else step("absolute", y)
        bound = arithmetic("add", atol, arithmetic("multiply", rtol, size))
        near = step("less_equal", step("absolute", step("subtract", x, y)), bound)
        close = step("logical_and", near, step("isfinite", y))
        close = step("logical_or", close, step("equal", x, y))
        if not equal_nan:
            return close
        return step("logical_or", close, step("logical_and", step("isnan", x), step("isnan", y)))

    return formula


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """Where `abs(a - b) <= atol + rtol * abs(b)` or `a == b`, as `np.isclose`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.isclose([1.000001, 1.001, np.nan], 1)
    array([ True, False, False])
    """
    if (fused := _core.fused_isclose(a, b, rtol, atol, equal_nan, device)) is not None:
        return fused
    return evaluate(_closeness(equal_nan), a, b, rtol, atol, device=device)


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
    *,
    device: str | None = None,
) -> bool:
    """Whether `isclose` holds everywhere, as `np.allclose`. It waits, for the verdict alone.

    >>> gp.allclose([1.0, 2.0], [1.0, 2.000001])
    True
    """
    if fits_at_once(a, b):
        fused = _core.fused_isclose(a, b, rtol, atol, equal_nan, device)
        if fused is not None:
            return bool(fused.all())
    return holds_everywhere(_closeness(equal_nan), *on_one_device(a, b), rtol, atol, device=device)


def _equals_infinity(x: ArrayLike, infinity: float, out: Out, device: str | None) -> Any:
    with Streamed(x, stay_lazy=True) as (array,):
        if array.dtype.kind in "cmM":
            raise TypeError(f"the sign of an infinity is not defined for {array.dtype}")
        return _core.ufunc("equal", out, device, array, infinity)


def isposinf(x: ArrayLike, out: Out = None, *, device: str | None = None) -> Any:
    """Whether it is +inf, as `np.isposinf`. It does not wait for the GPU.

    >>> gp.isposinf([np.inf, -np.inf])
    array([ True, False])
    """
    return _equals_infinity(x, math.inf, out, device)


def isneginf(x: ArrayLike, out: Out = None, *, device: str | None = None) -> Any:
    """Whether it is -inf, as `np.isneginf`. It does not wait for the GPU.

    >>> gp.isneginf([np.inf, -np.inf])
    array([False,  True])
    """
    return _equals_infinity(x, -math.inf, out, device)


def angle(z: ArrayLike, deg: bool = False, *, device: str | None = None) -> Any:
    """The argument of a complex number, in radians or degrees, as `np.angle`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.angle([1, 1j, -1], deg=True)
    array([  0.,  90., 180.])
    """
    with Streamed(z, stay_lazy=True) as (x,):
        parts = (x.imag, x.real) if x.dtype.kind == "c" else (0, x)
        radians = _core.ufunc("arctan2", None, device, *parts)
        if not deg:
            return radians
        return step("multiply", radians, 180 / math.pi, out=radians if radians.ndim else None)

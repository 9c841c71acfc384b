"""Sums of exponentials, as in `scipy.special`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import converted, is_weak, step
from gpuprim._array._operands import Streamed
from gpuprim._array._promotion import common
from gpuprim._ops import _reduce

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """`log(sum(b * exp(a)))`, as `scipy.special.logsumexp`.

    Nothing overflows on the way, and small terms keep their precision. A term whose weight is 0 has
    no effect. A negative sum gives NaN, unless `return_sign` asks for the pair of the log of its
    magnitude and its sign. Real numbers take one pass, and complex ones a temporary of their size.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> float(gp.logsumexp([1000.0, 1000.0]) - 1000)
    0.693147180559...
    >>> gp.logsumexp([0.0, 0.0], b=[1, -2], return_sign=True)
    (np.float64(0.0), np.float64(-1.0))
    """
    given = [a] if b is None else [a, b]
    with Streamed(*given) as arrays:
        if times := [array.dtype for array in arrays if array.dtype.kind in "mM"]:
            raise TypeError(f"logsumexp takes numbers, not {times[0]}")
        kinds = [
            type(value) if is_weak(value) else array.dtype
            for value, array in zip(given, arrays, strict=True)
        ]
        dtype = common(*kinds, float)
        if dtype.kind == "c":
            return _complex_logsumexp(arrays, dtype, axis, keepdims, return_sign, device)
        operands = arrays[0], True if b is None else arrays[1]
        if all(array.size for array in arrays):
            name = "signed_logsumexp" if return_sign else "logsumexp"
            return _core.reduce(name, *operands, axis, dtype, None, keepdims, None, 0, device)
        # SciPy gives a sum of nothing the sign of its log.
        name = "add" if b is None else "dot"
        zeros = _core.reduce(name, *operands, axis, dtype, None, keepdims, None, 0, device)
        logs, signs = (_core.ufunc("subtract", None, device, zeros, x) for x in (math.inf, 1))
        return (logs, signs) if return_sign else logs


def softmax(x: ArrayLike, axis: Axes = None, *, device: str | None = None) -> Any:
    """`exp(x) / sum(exp(x))`, as `scipy.special.softmax`: by default over all axes.

    Nothing overflows on the way. A line that has NaN or +inf, or only -inf, becomes NaN.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.softmax([[1000.0, 1000.0], [0.0, -np.inf]], axis=1)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    return _normalised("softmax", x, axis, device)


def log_softmax(x: ArrayLike, axis: Axes = None, *, device: str | None = None) -> Any:
    """The log of `softmax`, as `scipy.special.log_softmax`. It does not underflow.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.log_softmax([1000.0, 1.0])
    array([   0., -999.])
    """
    return _normalised("log_softmax", x, axis, device)


def _normalised(name: str, x: ArrayLike, axis: Axes, device: str | None) -> Any:
    # A DeviceArray goes straight down, since the call itself may be all of the time.
    if type(x) is _core.DeviceArray and x.dtype.kind != "c":
        return _core.softmax(name, x, axis, device)
    with Streamed(x) as (z,):
        if z.dtype.kind != "c":
            return _core.softmax(name, z, axis, device)
        shifted = step("subtract", z, _peak(z, axis, device))
        terms = step("exp", shifted)
        total = _reduce.sum(terms, axis, keepdims=True, device=device)
        if name == "softmax":
            return step("divide", terms, total)
        return step("subtract", shifted, step("log", total))


def _peak(z: Any, axis: Axes, device: str | None) -> Any:
    """Each line's greatest complex number, by real and then imaginary part, or 0 if not finite.

    SciPy subtracts the same one, which decides the branch of the logarithm.
    """
    options: dict[str, Any] = {"keepdims": True, "initial": -math.inf, "device": device}
    real = _reduce.max(z.real, axis, **options)
    imag = _reduce.max(z.imag, axis, where=step("equal", z.real, real), **options)
    peak = step("add", real, step("multiply", imag, 1j))
    return step("where", peak, 0, step("isfinite", peak))


def _complex_logsumexp(
    arrays: list[Any],
    dtype: np.dtype[Any],
    axis: Axes,
    keepdims: bool,
    return_sign: bool,
    device: str | None,
) -> Any:
    z, *weights = (converted(array, dtype) for array in arrays)
    if weights:
        z = step("where", z, -math.inf, weights[0])
    peak = _peak(z, axis, device)
    terms = step("exp", step("subtract", z, peak.real))
    if weights:
        terms = step("multiply", terms, weights[0])
    total = _reduce.sum(terms, axis, keepdims=keepdims, device=device)
    top = peak.real.reshape(total.shape)
    if return_sign:
        return step("add", step("log", step("absolute", total)), top), step("sign", total)
    return step("add", step("log", total), top)

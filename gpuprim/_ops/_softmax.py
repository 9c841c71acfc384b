"""Sums of exponentials, as in `scipy.special`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._operands import Operands, kind_of
from gpuprim._array._promotion import common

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
    """`log(sum(b * exp(a)))` of real numbers, in one pass, as `scipy.special.logsumexp`.

    Nothing overflows on the way, and small terms keep their precision. A term whose weight is 0 has
    no effect. A negative sum gives NaN, unless `return_sign` asks for the pair of the log of its
    magnitude and its sign.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> float(gp.logsumexp([1000.0, 1000.0]) - 1000)
    0.693147180559...
    >>> gp.logsumexp([0.0, 0.0], b=[1, -2], return_sign=True)
    (np.float64(0.0), np.float64(-1.0))
    """
    given = [a] if b is None else [a, b]
    with Operands(*given) as arrays:
        kinds = [
            type(value) if type(value) in (int, float) else array.dtype
            for value, array in zip(given, arrays, strict=True)
        ]
        dtype = common(*kinds, float)
        if kind_of(dtype) != "f":
            raise TypeError(f"logsumexp takes real numbers, not {dtype}")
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
    """`exp(x) / sum(exp(x))` of real numbers, as `scipy.special.softmax`: by default over all axes.

    Nothing overflows on the way. A line that has NaN or +inf, or only -inf, becomes NaN.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.softmax([[1000.0, 1000.0], [0.0, -np.inf]], axis=1)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    return _core.softmax("softmax", x, axis, device)


def log_softmax(x: ArrayLike, axis: Axes = None, *, device: str | None = None) -> Any:
    """The log of `softmax`, as `scipy.special.log_softmax`. It does not underflow.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.log_softmax([1000.0, 1.0])
    array([   0., -999.])
    """
    return _core.softmax("log_softmax", x, axis, device)

"""Comparisons of whole arrays. They wait for the GPU, and only the verdict comes to the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._ops import _reduce

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Any = 1e-5,
    atol: Any = 1e-8,
    equal_nan: bool = False,
    *,
    device: str | None = None,
) -> bool:
    """Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, as `np.allclose`. It waits.

    >>> gp.allclose([1.0, 2.0], [1.0, 2.000001])
    True
    """

    def apply(name: str, *inputs: Any) -> Any:
        return _core.ufunc(name, None, device, *inputs)

    y = apply("multiply", b, 1.0)
    bound = apply("add", apply("multiply", apply("absolute", y), rtol), atol)
    near = apply("less_equal", apply("absolute", apply("subtract", a, y)), bound)
    close = apply(
        "logical_or", apply("logical_and", near, apply("isfinite", y)), apply("equal", a, y)
    )
    if equal_nan:
        close = apply("logical_or", close, _both_nan(a, y, device))
    return bool(_reduce.all(close, device=device))


def _both_nan(a: Any, b: Any, device: str | None) -> Any:
    gaps = (_core.ufunc("not_equal", None, device, x, x) for x in (a, b))
    return _core.ufunc("logical_and", None, device, *gaps)


def array_equal(
    a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False, *, device: str | None = None
) -> bool:
    """Whether two arrays have the same shape and elements, as `np.array_equal`. It waits.

    >>> gp.array_equal([1, 2], [1.0, 2.0]), gp.array_equal([1, 1], 1)
    (True, False)
    """
    if any(x is None or isinstance(x, str) for x in (a1, a2)):
        return bool(np.shape(a1) == np.shape(a2) and a1 == a2)
    with Operands(a1, a2) as (a, b):
        if a.shape != b.shape:
            return False
        same = _core.ufunc("equal", None, device, a, b)
        if equal_nan:
            same = _core.ufunc("logical_or", None, device, same, _both_nan(a, b, device))
        return bool(_reduce.all(same, device=device))

"""Comparisons of whole arrays. They wait for the GPU, and only the verdict comes to the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._ops import _reduce

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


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

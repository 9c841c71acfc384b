"""Comparisons of whole arrays. They wait for the GPU, and only the verdict comes to the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import converted, fits_at_once, holds_everywhere, step
from gpuprim._array._layout import on_one_device
from gpuprim._array._operands import Streamed

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _is_number(dtype: np.dtype[Any]) -> bool:
    """Of those that `equal` takes as they are."""
    return dtype.kind in "biu" or (dtype.kind in "fcV" and dtype.itemsize > 1)


def _comparable(array: Any) -> Any:
    return converted(array, np.dtype(np.float32)) if "float8" in array.dtype.name else array


def array_equal(
    a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False, *, device: str | None = None
) -> bool:
    """Whether two arrays have the same shape and elements, as `np.array_equal`. It waits.

    They may be on two devices.

    >>> gp.array_equal([1, 2], [1.0, 2.0]), gp.array_equal([1, 1], 1)
    (True, False)
    """
    first: Any = a1
    second: Any = a2
    is_alike = type(a1) is type(a2) and fits_at_once(a1, a2) and first.shape == second.shape
    if is_alike and not equal_nan and _is_number(first.dtype) and _is_number(second.dtype):
        return bool(_core.ufunc("equal", None, device, a1, a2).all())

    def same(x: Any, y: Any) -> Any:
        x, y = _comparable(x), _comparable(y)
        equal = step("equal", x, y)
        if not equal_nan:
            return equal
        gaps = step("not_equal", x, x), step("not_equal", y, y)
        return step("logical_or", equal, step("logical_and", *gaps))

    if any(x is None or isinstance(x, str) for x in (a1, a2)):
        return bool(np.shape(a1) == np.shape(a2) and a1 == a2)
    with Streamed(a1) as (a,), Streamed(a2) as (b,):
        if a.shape != b.shape or (a.dtype.kind == "M") != (b.dtype.kind == "M"):
            return False
        return holds_everywhere(same, *on_one_device(a, b), device=device)

"""Searching a sorted array."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._array._times import UnitChange, unit_change
from gpuprim._ops import _reduce
from gpuprim._ops._take import take

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


@lru_cache(maxsize=256)
def unit_for_search(values: np.dtype[Any], table: np.dtype[Any]) -> UnitChange | None:
    """A binding calls this if the two dtypes differ, and one of them is a time's."""
    np.promote_types(table, values)  # which refuses those that do not compare
    if {table.kind, values.kind} == {"m", "M"}:
        raise TypeError(f"dates and durations do not compare, but these are {table} and {values}")
    change = unit_change(values, table)
    if change is not None and max(change) >= 2**63:
        raise OverflowError(f"the units of {table} and {values} are too far apart to compare")
    return change


def _as_float(key: int, right: bool) -> tuple[float, bool]:
    """A float and a side that find the place of an integer of over 64 bits."""
    try:
        near = float(key)
    except OverflowError:
        near = math.inf if key > 0 else -math.inf
    return near, right if near == key else near < key


def _in_order(a: ArrayLike, sorter: ArrayLike, device: str | None) -> Any:
    with Operands(a, sorter) as (table, order):
        if order.ndim != 1 or (order.dtype.kind not in "iu" and order.size > 0):
            raise TypeError("sorter must be a 1-d array of integers")
        if order.shape != table.shape:
            raise ValueError(f"sorter has the shape {order.shape}, but a has {table.shape}")
        if order.size == 0:
            return table
        if _reduce.min(order, device=device) < 0 or _reduce.max(order, device=device) >= table.size:
            raise ValueError("an index in sorter is out of range")
        return take(table, order, mode="clip", device=device)


def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: str = "left",
    sorter: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> Any:
    """Where each of `v` would go in the sorted 1-d array `a`, as `np.searchsorted`.

    Two dtypes or units are compared exactly, with no rounding and no overflow.
    With `sorter`, it is `a[sorter]` that is sorted. It waits only to check those indices, and its
    bits are the same everywhere.

    >>> gp.searchsorted([1, 3, 3, 7], [3, 8])
    array([1, 4])
    >>> gp.searchsorted([1, 3, 3, 7], 3, side="right")
    np.int64(3)
    """
    if side not in ("left", "right"):
        raise (ValueError if isinstance(side, str) else TypeError)(
            f"side must be 'left' or 'right', not {side!r}"
        )
    right = side == "right"
    if isinstance(v, int) and not -(2**63) <= v < 2**64:
        v, right = _as_float(v, right)
    if sorter is not None:
        a = _in_order(a, sorter, device)
    return _core.searchsorted(a, v, right, device)

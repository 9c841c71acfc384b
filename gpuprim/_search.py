"""Searching a sorted array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core, _promotion
from gpuprim._operands import Operands, nearby

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _in_unit(array: Any, dtype: np.dtype[Any]) -> Any:
    """Times, or integers that stand for durations, in a unit that is at least as fine."""
    if np.can_cast(array.dtype, dtype, "equiv"):
        return array
    if isinstance(array, np.ndarray):
        return array.astype(dtype)
    if array.dtype.kind not in "mM":
        return array.astype(np.int64).view(dtype)
    if np.datetime_data(array.dtype)[0] in ("Y", "M"):  # which have no fixed length
        return _core.to_device(array.to_numpy().astype(dtype), array.device)
    ticks, factor = array.view(np.int64), np.array(1, array.dtype).astype(dtype).view(np.int64)
    is_nat = ticks == np.iinfo(np.int64).min
    return _core.ufunc("where", None, None, ticks, ticks * factor, is_nat).view(dtype)


def _comparable_times(table: Any, values: Any, side: str) -> tuple[Any, Any, str]:
    if values.size == 0 and isinstance(values, np.ndarray):
        values = np.empty(values.shape, table.dtype)
    dtype = np.promote_types(table.dtype, values.dtype)
    if values.ndim > 0 or not isinstance(values, np.ndarray) or table.dtype.kind not in "mM":
        return _in_unit(table, dtype), _in_unit(values, dtype), side
    # One time need not cost a copy of the table: a neighbour in its unit has the same place.
    near = values.astype(table.dtype)
    return table, near, "right" if near < values else "left" if near > values else side


def searchsorted(
    a: ArrayLike, v: ArrayLike, side: str = "left", *, device: str | None = None
) -> Any:
    """Where each of `v` would go in the sorted 1-d array `a`, as `np.searchsorted`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.searchsorted([1, 3, 3, 7], [3, 8])
    array([1, 4])
    >>> gp.searchsorted([1, 3, 3, 7], 3, side="right")
    np.int64(3)
    """
    if side not in ("left", "right"):
        raise (ValueError if isinstance(side, str) else TypeError)(
            f"side must be 'left' or 'right', not {side!r}"
        )
    with Operands(a, v) as (table, values):
        if table.ndim != 1:
            raise ValueError(f"searchsorted needs a 1-d array, but its shape is {table.shape}")
        for array in (table, values):
            _core.sorting_device(array, nearby(array))
        if table.dtype.kind in "mM" or values.dtype.kind in "mM":
            table, values, side = _comparable_times(table, values, side)
        else:
            dtype = _promotion.resolve("where", None, table.dtype, values.dtype, np.dtype(bool))[0]
            table = _core.astype(table, dtype, False, None, nearby(table))
        return _core.search(values, table, side == "right", device)

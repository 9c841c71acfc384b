"""A ufunc's `reduceat`, as a segmented reduction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._operands import Operands, check_out, kind_of, writable
from gpuprim._ops._ranges import expand_ranges
from gpuprim._ops._segment import segmented_reduce

if TYPE_CHECKING:
    from gpuprim._types import DType, Operator, Out


def _reduce_rows(rows: Any, starts: Any, op: Operator, dtype: DType) -> Any:
    """An index that the next one does not exceed stands for its own row alone."""
    offsets = np.concatenate([starts, np.full(1, len(rows))])
    stops = offsets[1:]
    if np.all(starts < stops):
        return segmented_reduce(rows, offsets, op, dtype=dtype)
    indices, offsets = expand_ranges(starts, np.maximum(stops, starts + 1))
    return segmented_reduce(rows, offsets, op, indices=indices, dtype=dtype)


def reduceat(a: Any, indices: Any, op: Operator, axis: int, out: Out, dtype: DType = None) -> Any:
    with Operands(a, indices) as (array, starts):
        axis = normalize_axis_index(axis, array.ndim)
        if starts.ndim != 1:
            raise ValueError(f"indices must be 1-d, but their shape is {starts.shape}")
        if starts.size and starts.dtype.kind not in "biu":
            raise TypeError(f"indices must be integers, not {starts.dtype}")
        length = array.shape[axis]
        if len(outside := np.flatnonzero((starts < 0) | (starts >= length))):
            at = int(outside[0])
            raise IndexError(f"indices[{at}] is {int(starts[at])}, which is outside [0, {length})")
        starts = starts.astype(np.int64)
        if dtype is None and out is not None and kind_of(out.dtype) in "fc":
            dtype = _core.common_dtype(array.dtype, out.dtype)
        totals = np.moveaxis(_reduce_rows(np.moveaxis(array, axis, 0), starts, op, dtype), 0, axis)
        if out is None:
            return totals
        check_out(writable(out, "out"), totals.shape, totals.dtype)
        return _core.deliver(totals, out)

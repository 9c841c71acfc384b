"""`check=False`: turning any offsets and indices into good ones, without a wait for the GPU.

`_core.pad_offsets` gives *padded* offsets: 0, the given ones, and the number of rows. Each bad one
is replaced by the one before it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._operands import Operands, home_of


def take_or(values: Any, places: Any, fill: int) -> Any:
    """`values[places]`, with `fill` for a place that is outside them."""
    return gp.take(
        values, places, 0, None, "fill", fill_value=fill, device=home_of(values, places) or "cpu"
    )


def good_indices(indices: Any, rows: int, offsets: Any) -> tuple[Any, Any]:
    """The places of the indices that are within `rows`, in order, and the offsets among those.

    Nobody waits for their number, so the list is filled up with a place that is past the end.
    """
    count, device = len(indices), home_of(indices) or "cpu"
    is_good = gp.less(indices, rows, device=device)
    if indices.dtype.kind == "i":
        is_good = gp.logical_and(
            is_good, gp.greater_equal(indices, -rows, device=device), device=device
        )
    # As offsets, these counts give a good index a segment of one element and a bad one none. The
    # number of each element's segment is then a good index's place.
    before = gp.cumulative_sum(is_good, dtype=np.int64, include_initial=True, device=device)
    places = gp.segment_ids(_core.pad_offsets(before, count)[1:], size=count, device=device)
    offsets = take_or(before, _core.pad_offsets(offsets, count)[1:-1], 0)
    # With no rows, not even a stand-in for an index could be followed.
    return places if rows > 0 else places[:0], offsets


def _length(line: Any) -> int:
    if line.ndim != 1:
        raise ValueError(f"ordering segments needs a 1-d array, but its shape is {line.shape}")
    return len(line)


def sort_segments(
    a: Any, offsets: Any, descending: bool, device: str | None, *, gives_indices: bool
) -> Any:
    with Operands(a, offsets) as (line, bounds):
        padded = _core.pad_offsets(bounds, _length(line))
        if home_of(line, padded) in (None, "cpu"):
            sort = _core.segmented_argsort if gives_indices else _core.segmented_sort
            return sort(line, padded, descending, device)
        # The sort of segments chooses its kernels by their lengths, which the host would have to
        # wait for. So this sorts all the values, and then sorts those stably by their segment.
        order = _core.argsort(line, 0, descending, device)
        narrow = np.min_scalar_type(len(padded))
        ids = take_or(
            gp.segment_ids(padded, size=len(line), dtype=narrow, device=home_of(padded) or "cpu"),
            order,
            0,
        )
        order = take_or(order, _core.argsort(ids, 0, False, None), 0)
        return order if gives_indices else gp.take(line, order, mode="clip")


def topk_segments(
    a: Any, offsets: Any, largest: bool, device: str | None, k: int
) -> tuple[Any, Any, Any]:
    with Operands(a, offsets) as (line, bounds):
        good = _core.pad_offsets(bounds, _length(line))[1:-1]
        return _core.segmented_topk(line, good, largest, device, k)

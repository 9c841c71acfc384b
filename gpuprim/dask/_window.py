"""Rolling windows. Each chunk is joined with as much of its neighbours as its windows reach."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._operands import local_device, slice_along
from gpuprim._ops._window_plan import Window, plan
from gpuprim.dask._graph import Graph, step
from gpuprim.dask._inputs import as_dask, computed, read
from gpuprim.dask._layout import is_known


def _part_of(chunk: Any, axis: int, first: int, end: int) -> Any:
    """A copy, so that the rest of the chunk can be dropped."""
    return slice_along(chunk, axis, first, end).copy()


def _roll(
    *parts: Any,
    axis: int,
    own: tuple[int, int],
    origin: int,
    lists: Any,
    dtype: Any,
    window: Window,
    device: str | None,
) -> Any:
    joined = (
        parts[0] if len(parts) == 1 else gp.concat(parts, axis=axis, device=local_device(parts[0]))
    )
    times, offsets = lists
    rolled = _core.rolling(joined, axis, dtype, None, False, device, times, offsets, origin, window)
    return slice_along(rolled, axis, *own)


def _lists_within(times: Any, offsets: Any, first: int, end: int) -> tuple[Any, Any]:
    if offsets is not None:
        inside = offsets[slice(*np.searchsorted(offsets, [first, end]))]
        offsets = np.append(0, inside - first)
    return None if times is None else times[first:end].copy(), offsets


def rolling(
    a: Any,
    window: Any,
    op: str | np.ufunc = "mean",
    axis: int = -1,
    *,
    min_count: int | None = None,
    center: bool = False,
    ddof: float = 0,
    times: Any = None,
    offsets: Any = None,
    fill_value: Any = None,
    device: str | None = None,
) -> Any:
    """`gp.rolling`, with its bits for any chunks. `times` and `offsets` are computed at once.

    >>> gpd.rolling(da.arange(5.0, chunks=1), 3, "sum").compute()
    array([nan, nan,  3.,  6.,  9.])
    """
    a = as_dask(a)
    axis = normalize_axis_index(axis, a.ndim)
    if not is_known(a.chunks[axis]):
        raise ValueError(
            "rolling needs the sizes of the chunks along its axis: call .compute_chunk_sizes()"
        )
    times, offsets = (None if x is None else computed(x) for x in (times, offsets))
    time_dtype = None if times is None else times.dtype
    dtype, reach = plan(a.dtype, window, op, time_dtype, min_count, center, ddof, fill_value)
    edges = list(accumulate(a.chunks[axis], initial=0))
    covered = None
    if times is not None or offsets is not None:
        ones = np.broadcast_to(np.float32(1), edges[-1])
        covered = gp.rolling(ones, window, "count", times=times, offsets=offsets, device="cpu")
        offsets = None if offsets is None else offsets.astype(np.int64)

    graph = Graph("rolling", a, axis, dtype, reach, times, offsets, device)
    blocks, nodes = read(graph, a), {}
    for places in blocks.groups((axis,)).values():
        chunks = [graph.add("chunk", blocks.nodes[place]) for place in places]
        for at, (start, stop) in enumerate(pairwise(edges)):
            first, end = start, stop
            if start < stop:
                before = reach.before if covered is None else int(covered[start]) - 1
                first, end = max(start - before, 0), min(stop + reach.after, edges[-1])
            neighbours = range(
                min(bisect_right(edges, first) - 1, at), max(bisect_left(edges, end), at + 1)
            )
            parts = [
                chunks[k]
                if first <= edges[k] and edges[k + 1] <= end
                else graph.add(
                    "halo",
                    step(_part_of, chunks[k], axis, max(first - edges[k], 0), end - edges[k]),
                )
                for k in neighbours
            ]
            options = {"axis": axis, "own": (start - first, stop - first), "origin": first}
            lists = _lists_within(times, offsets, first, end)
            nodes[places[at]] = step(
                _roll, *parts, **options, lists=lists, dtype=dtype, window=reach, device=device
            )
    return graph.array(replace(blocks, nodes=nodes, dtype=dtype))

"""argmin and argmax. A part's totals are records of the best value and its index."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from gpuprim._array._operands import local_device, native
from gpuprim.dask._graph import Blocks, Graph, Place, step
from gpuprim.dask._inputs import as_dask, read, stand_in
from gpuprim.dask._layout import corner, edges_of, flat_indices
from gpuprim.dask._parts import Part, axes_of, check_not_empty, count_of, reduced

# A chunk's part, whose indices count from the chunk's own start, and the chunk's shape.
Local = tuple[Part, tuple[int, ...]]


def _best_of(chunk: Any, op: str, axis: int | None, device: str | None) -> Local:
    if (count := count_of(chunk, axes_of(chunk, axis))) == 0:
        return (None, 0), chunk.shape
    indices = getattr(gp, op)(chunk, axis, keepdims=True, device=device)
    fields = [("value", native(chunk.dtype)), ("index", np.int64)]
    best = np.empty(indices.shape, np.dtype(fields, align=True))
    best["index"] = np.asarray(indices)
    if axis is None:
        values = chunk[(*np.unravel_index(best["index"].item(), chunk.shape), ...)]
    else:
        values = gp.take_along_axis(chunk, indices, axis, device=local_device(chunk))
    best["value"] = np.asarray(values)
    return (best, count), chunk.shape


def _placed(local: Local, edges: list[Any], place: Place, axis: int | None) -> Part:
    (best, count), shape = local
    start = corner(edges, place, shape)
    if count == 0:
        return None, 0
    best = best.copy()
    if axis is None:
        best["index"] = flat_indices(best["index"], edges, place, shape)
    else:
        best["index"] += start[axis]
    return best, count


def _best_of_stack(op: str, stack: Any) -> Any:
    """The first tie wins, and the order of a grid's chunks is not that of their flat indices."""
    stack = np.take_along_axis(stack, np.argsort(stack["index"], 0), 0)
    winners = getattr(gp, op)(stack["value"], 0, keepdims=True, device="cpu")
    return np.take_along_axis(stack, winners, 0)[0, ...]


def _as_indices(op: str, part: Part, dtype: Any) -> Any:
    check_not_empty(part, op)
    return part[0]["index"].astype(dtype)


def _position(a: Any, op: str, axis: int | None, keepdims: bool, device: str | None) -> Any:
    dtype = getattr(gp, op)(stand_in(a, may_be_empty=True), axis, device="cpu").dtype
    axes = axes_of(a, axis)
    axis = axes[0] if axis is not None and a.ndim > 0 else None
    graph = Graph(op, a, axis, keepdims, device)
    blocks = read(graph, a)
    edges, parts = edges_of(graph, blocks), Blocks({}, blocks.chunks, dtype)
    for place, chunk in blocks.nodes.items():
        # A task of its own, so that no chunk is held until the sizes of all are known.
        local = graph.add("best", step(_best_of, chunk, op, axis, device))
        parts.nodes[place] = step(_placed, local, edges, place, axis)
    fold, finish = partial(_best_of_stack, op), partial(_as_indices, op)
    return reduced(graph, parts, axes, keepdims, fold, finish)


def argmin(
    a: Any, axis: int | None = None, *, keepdims: bool = False, device: str | None = None
) -> Any:
    """The index of the smallest value, as `gp.argmin`. The first NaN or the first tie wins.

    >>> gpd.argmin(da.from_array([3, 1, 2, 1], chunks=2)).compute()
    np.int64(1)
    """
    return _position(as_dask(a), "argmin", axis, bool(keepdims), device)


def argmax(
    a: Any, axis: int | None = None, *, keepdims: bool = False, device: str | None = None
) -> Any:
    """The index of the largest value, as `gp.argmax`. The first NaN or the first tie wins.

    >>> gpd.argmax(da.from_array([[3, 9], [7, 1]], chunks=1), axis=0).compute()
    array([1, 0])
    """
    return _position(as_dask(a), "argmax", axis, bool(keepdims), device)

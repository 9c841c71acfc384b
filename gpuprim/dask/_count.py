"""Counting. Each chunk is counted alone, and the tables are added."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

import gpuprim as gp
from gpuprim import _core, _histogram
from gpuprim._operands import kind_of, nearby
from gpuprim.dask._graph import Graph, alike, as_dask, chunk_keys, stand_in, stand_in_for
from gpuprim.dask._select import convert


def _add_tables(tables: list[Any], *, dtype: Any) -> Any:
    total = np.zeros(max(map(len, tables)), dtype)
    for table in tables:
        _core.ufunc("add", total[: len(table)], "cpu", total[: len(table)], table)
    return total


def _count_keys(*chunks: Any, dtype: Any, **options: Any) -> Any:
    return gp.astype(np.asarray(gp.bincount(*chunks, **options)), dtype, copy=False, device="cpu")


def bincount(
    x: Any,
    weights: Any = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    device: str | None = None,
) -> Any:
    """How often each integer occurs, as `gp.bincount`. Without `length`, the shape is unknown.

    >>> gpd.bincount(da.from_array([1, 3, 1], chunks=2)).compute()
    array([0, 2, 0, 1])
    """
    arrays = [as_dask(given) for given in (x, weights) if given is not None]
    options: dict[str, Any] = {"minlength": operator.index(minlength), "length": length}
    dtype = gp.bincount(*map(stand_in, arrays), **options, device="cpu").dtype
    lines = alike(*arrays)
    graph = Graph("bincount", lines, options, device)
    count = partial(_count_keys, dtype=dtype, **options, device=device)
    tables = [graph.add("count", count, *keys) for keys in chunk_keys(*lines)]
    total = graph.tree(partial(_add_tables, dtype=dtype), tables)
    return graph.array([total], ((math.nan if length is None else length,),), dtype)


def _count_between(
    limits: Any, chunk: Any, weights: Any = None, *, wide: Any, **options: Any
) -> Any:
    if weights is not None:
        weights = convert(weights, to=wide, device=nearby(weights))
    return np.asarray(gp.histogram(chunk, range=limits, weights=weights, **options)[0])


def _edges_of(limits: Any, *, bins: Any, dtype: Any) -> Any:
    return gp.histogram(np.empty(0, dtype), bins, limits, device="cpu")[1]


def _ends_of(chunk: Any) -> Any:
    """The least and the greatest value, or neither."""
    ends = [end(chunk, device=nearby(chunk)) for end in (gp.min, gp.max) if chunk.size > 0]
    return np.array(list(map(np.asarray, ends)), chunk.dtype)


def _joined_ends(parts: list[Any]) -> Any:
    return _ends_of(np.concatenate(parts))


def _limits_of(ends: Any) -> Any:
    """As one machine finds them, in the dtype from which it makes the edges."""
    return tuple(_histogram.as_sample(ends)) or None


def _range_of(graph: Graph, line: Any, bins: Any, limits: Any) -> Any:
    if limits is not None:
        return graph.add("range", tuple, [graph.scalar(limit) for limit in limits])
    if np.ndim(bins) > 0:
        return graph.scalar(None)
    ends = [graph.add("ends", _ends_of, *key) for key in chunk_keys(line)]
    return graph.add("range", _limits_of, graph.tree(_joined_ends, ends))


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
    *,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The counts and the edges, as `gp.histogram`. Without a `range`, the data is read twice.

    >>> gpd.histogram(da.arange(10, chunks=3), 3)[0].compute()
    array([3, 3, 4])
    """
    if isinstance(bins, str):
        raise ValueError(
            f"bins={bins!r} needs all the data in one place: give their number or edges"
        )
    lines = alike(a, *[weights] * (weights is not None))
    bins = np.asarray(bins) if np.ndim(bins) else operator.index(bins)
    limits = None if range is None else tuple(range)
    samples = [stand_in(line) for line in lines] + [None]
    is_lazy = any(isinstance(limit, da.Array) for limit in limits or ())
    tried: Any = limits and [
        stand_in_for(limit, k) if isinstance(limit, da.Array) or not is_lazy else type(limit)(k)
        for k, limit in enumerate(limits)
    ]
    counts, edges = gp.histogram(samples[0], bins, tried, False, samples[1], device="cpu")
    graph = Graph("histogram", lines, bins, limits, bool(density), device)
    span = _range_of(graph, lines[0], bins, limits)
    # Sums of weights stay wide until the end, so that they are rounded once.
    wide = {"f": np.float64, "c": np.complex128}.get(kind_of(counts.dtype), counts.dtype)
    count = partial(_count_between, wide=wide, bins=bins, device=device)
    tables = [graph.add("count", count, span, *keys) for keys in chunk_keys(*lines)]
    total = graph.tree(partial(_add_tables, dtype=wide), tables)
    total = graph.add("round", partial(convert, to=counts.dtype, device="cpu"), total)
    found = graph.add("edges", partial(_edges_of, bins=bins, dtype=lines[0].dtype), span)
    if density:
        total, counts = (
            graph.add("density", _histogram.density_of, total, found),
            _histogram.density_of(counts, edges),
        )
    return (
        graph.array([total], (counts.shape,), counts.dtype),
        graph.array([found], (edges.shape,), edges.dtype, "-edges"),
    )

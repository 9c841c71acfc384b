"""Counting. Each chunk is counted alone, and the tables are added."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from gpuprim import _core, _histogram
from gpuprim.dask import _fold
from gpuprim.dask._graph import Graph, alike, as_dask, chunk_keys, stand_in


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
    options: dict[str, Any] = {"minlength": minlength, "length": length}
    dtype = gp.bincount(*map(stand_in, arrays), **options, device="cpu").dtype
    lines = alike(*arrays)
    graph = Graph("bincount", lines, options, device)
    count = partial(_count_keys, dtype=dtype, **options, device=device)
    tables = [graph.add("count", count, *keys) for keys in chunk_keys(*lines)]
    total = graph.tree(partial(_add_tables, dtype=dtype), tables)
    return graph.array([total], ((math.nan if length is None else length,),), dtype)


def _count_between(limits: Any, chunk: Any, weights: Any = None, **options: Any) -> Any:
    return np.asarray(gp.histogram(chunk, range=limits, weights=weights, **options)[0])


def _edges_of(limits: Any, *, bins: Any, dtype: Any) -> Any:
    return gp.histogram(np.empty(0, dtype), bins, limits, device="cpu")[1]


def _limits_of(*ends: Any) -> Any:
    """As one machine finds them, in the dtype from which it makes the edges."""
    return tuple(_histogram.as_sample(np.array(ends)))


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
    bins, limits = (
        (np.asarray(bins) if np.ndim(bins) else bins),
        None if range is None else tuple(range),
    )
    samples = [stand_in(line) for line in lines] + [None]
    counts, edges = gp.histogram(samples[0], bins, limits, False, samples[1], device="cpu")
    is_open = limits is None and np.ndim(bins) == 0 and lines[0].size != 0
    ends = [end(lines[0], device=device) for end in (_fold.min, _fold.max) if is_open]
    graph = Graph("histogram", lines + ends, bins, limits, bool(density), device)
    span = graph.add(
        "range", _limits_of if is_open else lambda: limits, *((end.name,) for end in ends)
    )
    count = partial(_count_between, bins=bins, device=device)
    tables = [graph.add("count", count, span, *keys) for keys in chunk_keys(*lines)]
    total = graph.tree(partial(_add_tables, dtype=counts.dtype), tables)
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

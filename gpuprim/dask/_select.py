"""Converting and selecting elements."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import gpuprim as gp
from gpuprim import _core
from gpuprim._operands import nearby
from gpuprim.dask._graph import (
    Graph,
    as_dask,
    chunk_keys,
    flat,
    require_known,
    stand_in,
    stand_in_for,
)

if TYPE_CHECKING:
    from gpuprim._types import DType


def convert(chunk: Any, *, to: Any, device: str | None) -> Any:
    return gp.astype(chunk, to, copy=False, device=device)


def astype(x: Any, dtype: DType, /, *, device: str | None = None) -> Any:
    """Converts each chunk, as `gp.astype`.

    >>> gpd.astype(da.from_array([1.5, 1e9]), np.int8).compute()
    array([  1, 127], dtype=int8)
    """
    x = as_dask(x)
    meta = gp.astype(stand_in(x), dtype, device="cpu")
    return x.map_blocks(partial(convert, to=meta.dtype, device=device), meta=meta)


def _shifted(indices: Any, start: int) -> Any:
    return _core.ufunc("add", None, nearby(indices), indices, start)


def _positions(selected: tuple[Any, Any], start: int) -> Any:
    return _shifted(selected[1], start)


def _select(chunk: Any, value: Any, *, comparison: str, **options: Any) -> Any:
    return gp.select_if(chunk, comparison, value, **options)


def select_if(
    a: Any, comparison: str, value: Any, *, return_index: bool = False, device: str | None = None
) -> Any:
    """The elements that pass a comparison, as `gp.select_if`, in chunks of unknown size.

    >>> gpd.select_if(da.arange(6, chunks=2), ">", 2).compute()
    array([3, 4, 5])
    """
    line = flat(as_dask(a))
    dtype = gp.select_if(stand_in(line), comparison, stand_in_for(value, 0), device="cpu").dtype
    graph = Graph("select_if", [line], comparison, value, return_index, device)
    select = partial(_select, comparison=comparison, return_index=return_index, device=device)
    pivot, chunks = graph.scalar(value), ((math.nan,) * line.npartitions,)
    kept = [graph.add("select", select, *key, pivot) for key in chunk_keys(line)]
    if not return_index:
        return graph.array(kept, chunks, dtype)
    values = [graph.add("values", operator.itemgetter(0), key) for key in kept]
    places = zip(kept, graph.starts(line), strict=False)
    indices = [graph.add("indices", _positions, key, start) for key, start in places]
    return graph.array(values, chunks, dtype), graph.array(indices, chunks, np.int64, "-indices")


def _records(values: Any, indices: Any) -> Any:
    """Dask moves one array from task to task, so values and indices travel in one."""
    records = np.empty(
        values.shape, np.dtype([("index", "i8"), ("value", values.dtype)], align=True)
    )
    records["value"], records["index"] = np.asarray(values), np.asarray(indices)
    return records


def _best_of_block(block: Any, block_info: Any, *, k: int, axis: int, **options: Any) -> Any:
    values, indices = gp.topk(block, min(k, block.shape[axis]), axis, **options)
    return _records(values, _shifted(indices, block_info[0]["array-location"][axis][0]))


def _best_of_records(records: Any, axis: Any, keepdims: bool, *, k: int, largest: bool) -> Any:
    """Earlier blocks come first, so ties keep their order."""
    count = min(k, records.shape[axis[0]])
    values, places = gp.topk(records["value"], count, axis[0], largest=largest, device="cpu")
    return _records(values, gp.take_along_axis(records["index"], places, axis[0], device="cpu"))


def topk(
    a: Any, k: int, axis: int | None = -1, *, largest: bool = True, device: str | None = None
) -> tuple[Any, Any]:
    """The k best elements along an axis and their indices, exactly as `gp.topk`.

    >>> da.compute(*gpd.topk(da.from_array([3, 9, 4, 9], chunks=2), 3))
    (array([9, 9, 4]), array([1, 3, 2]))
    """
    a, k = as_dask(a), operator.index(k)
    a, axis = (flat(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    require_known(a, (axis,))
    if not 0 <= k <= a.shape[axis]:
        raise ValueError(f"k must be from 0 to the axis's size, {a.shape[axis]}, but it is {k}")
    meta = _records(*gp.topk(stand_in(a), 0, device="cpu"))
    chunks = (
        *a.chunks[:axis],
        tuple(min(k, size) for size in a.chunks[axis]),
        *a.chunks[axis + 1 :],
    )
    first = partial(_best_of_block, k=k, axis=axis, largest=largest, device=device)
    later = partial(_best_of_records, k=k, largest=largest)
    best = da.reduction(
        a.map_blocks(first, chunks=chunks, meta=meta),
        lambda records, **_: records,
        later,
        axis=axis,
        keepdims=True,
        dtype=meta.dtype,
        output_size=k,
        meta=meta,
    )
    return best["value"], best["index"]

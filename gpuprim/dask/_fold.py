"""Reductions, products and prefix sums."""

from __future__ import annotations

import builtins
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.core import flatten
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import gpuprim as gp
from gpuprim import _core
from gpuprim._operands import kind_of, nearby
from gpuprim.dask import _nodes
from gpuprim.dask._graph import (
    FAN_IN,
    Graph,
    alike,
    as_dask,
    can_flatten,
    chunk_keys,
    flat,
    require_known,
    stand_in,
)
from gpuprim.dask._select import astype

if TYPE_CHECKING:
    from gpuprim._types import Axes, DType


def _is_inexact(dtype: np.dtype[Any]) -> bool:
    return kind_of(dtype) in "fc"


def _flat_total(lines: list[Any], dtype: Any, device: str | None, averages: bool = False) -> Any:
    graph = Graph("sum", lines, dtype, device, averages)
    find = partial(_nodes.find, dtype=dtype, device=device)
    places = zip(graph.starts(lines[0]), chunk_keys(*lines), strict=False)
    nodes = graph.tree(_nodes.merge, [graph.add("nodes", find, at, *keys) for at, keys in places])
    total = graph.add("total", partial(_nodes.total, dtype=dtype, averages=averages), nodes)
    return graph.array([total], (), dtype)


def _reduce_chunk(chunk: Any, axis: Any, keepdims: bool, *, op: str, wide: Any, device: Any) -> Any:
    """None stands for a chunk with nothing to compare."""
    if op != "add" and any(chunk.shape[dim] == 0 for dim in axis):
        return None
    return np.asarray(gp.reduce(chunk, op, axis, dtype=wide, keepdims=True, device=device))


def _combine(
    parts: Any, axis: Any, keepdims: bool, *, op: str, wide: Any, final: Any = None
) -> Any:
    found = [part for part in flatten([parts]) if part is not None]
    if not found and final is not None:
        raise ValueError(f"{op!r} needs at least one element, but the axis is empty")
    if not found:
        return None
    total = gp.reduce(np.stack(found), op, 0, dtype=wide, device="cpu")
    total = total if final is None else gp.astype(total, final, copy=False, device="cpu")
    return total if keepdims else np.squeeze(total, axis)[()]


def _reduce(a: Any, op: str, axis: Axes, dtype: Any, keepdims: bool, device: str | None) -> Any:
    wide = _nodes.accumulator(dtype)
    return da.reduction(
        a,
        partial(_reduce_chunk, op=op, wide=wide, device=device),
        partial(_combine, op=op, wide=wide, final=dtype),
        combine=partial(_combine, op=op, wide=wide),
        axis=_axes(a, axis),
        keepdims=keepdims,
        dtype=dtype,
        concatenate=False,
        name=f"gpuprim-{op}",
        meta=np.empty(0, dtype),
    )


def _narrowed(a: Any, dtype: Any, device: str | None) -> Any:
    """Elements take a 16-bit result's dtype before they are added in a wider one."""
    return a if dtype in (a.dtype, _nodes.accumulator(dtype)) else astype(a, dtype, device=device)


def _axes(a: Any, axis: Axes) -> tuple[int, ...]:
    return normalize_axis_tuple(range(a.ndim) if axis is None or a.ndim == 0 else axis, a.ndim)


def _is_flat(a: Any, axis: Axes, dtype: Any) -> bool:
    return _is_inexact(dtype) and len(_axes(a, axis)) == a.ndim and can_flatten(a)


def sum(
    a: Any,
    axis: Axes = None,
    dtype: DType = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The sum. Over all axes it has the bits of `gp.sum` of the C-ordered array, for any chunks.

    >>> gpd.sum(da.arange(5.0, chunks=2)).compute()
    np.float64(10.0)
    """
    a = as_dask(a)
    result = gp.sum(stand_in(a), axis, dtype, device="cpu").dtype
    if not _is_flat(a, axis, result):
        return _reduce(_narrowed(a, result, device), "add", axis, result, keepdims, device)
    return _flat_total([flat(a)], result, device)[(None,) * (a.ndim * bool(keepdims))]


def _divide(totals: Any, *, count: int, to: Any) -> Any:
    return gp.astype(
        _core.ufunc("divide", None, "cpu", totals, np.float64(count)), to, device="cpu"
    )


def mean(
    a: Any,
    axis: Axes = None,
    dtype: DType = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The mean, from a sum that is as accurate as `sum`'s.

    >>> gpd.mean(da.arange(6, chunks=4).reshape(2, 3), axis=1).compute()
    array([1., 4.])
    """
    a = as_dask(a)
    result = gp.mean(stand_in(a), axis, dtype, device="cpu").dtype
    if _is_flat(a, axis, result):
        return _flat_total([flat(a)], result, device, True)[(None,) * (a.ndim * bool(keepdims))]
    require_known(a, _axes(a, axis))
    count = math.prod(a.shape[dim] for dim in _axes(a, axis))
    totals = _reduce(
        _narrowed(a, result, device), "add", axis, _nodes.accumulator(result), keepdims, device
    )
    return totals.map_blocks(partial(_divide, count=count, to=result), meta=np.empty(0, result))


def _extreme(a: Any, op: str, axis: Axes, keepdims: bool, device: str | None) -> Any:
    sample = stand_in(a)[tuple(slice(int(size != 0)) for size in a.shape)]
    return _reduce(a, op, axis, gp.reduce(sample, op, axis, device="cpu").dtype, keepdims, device)


def min(a: Any, axis: Axes = None, *, keepdims: bool = False, device: str | None = None) -> Any:
    """The smallest value, or NaN if there is one.

    >>> gpd.min(da.from_array([3, 1, 2], chunks=2)).compute()
    np.int64(1)
    """
    return _extreme(as_dask(a), "min", axis, keepdims, device)


def max(a: Any, axis: Axes = None, *, keepdims: bool = False, device: str | None = None) -> Any:
    """The largest value, or NaN if there is one.

    >>> gpd.max(da.from_array([3, 1, 2], chunks=2)).compute()
    np.int64(3)
    """
    return _extreme(as_dask(a), "max", axis, keepdims, device)


def _multiply(*blocks: Any, wide: Any, device: str | None) -> Any:
    first, second = (gp.astype(b, wide, copy=False, device=nearby(b)) for b in blocks)
    return np.asarray(gp.dot(first, second, device=device))[..., None]


def dot(a: Any, b: Any, *, device: str | None = None) -> Any:
    """The product, as `np.dot`. That of two vectors has the bits of `gp.dot`, for any chunks.

    >>> gpd.dot(da.arange(4.0, chunks=3), da.ones(4, chunks=2)).compute()
    np.float64(6.0)
    """
    a, b = as_dask(a), as_dask(b)
    result = gp.dot(stand_in(a), stand_in(b), device="cpu").dtype
    if a.ndim == 0 or b.ndim == 0:
        return da.map_blocks(partial(gp.dot, device=device), a, b, meta=np.empty(0, result))
    summed = builtins.max(b.ndim - 2, 0)
    require_known(a, (-1,))
    require_known(b, (summed,))
    if a.shape[-1] != b.shape[summed]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} cannot be multiplied")
    if a.ndim == b.ndim == 1 and _is_inexact(result):
        return _flat_total(alike(a, b), result, device)
    first, second = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    inner = second[summed] = first[-1]
    wide = _nodes.accumulator(result)
    products = da.blockwise(
        partial(_multiply, wide=wide, device=device),
        (*(index for index in first + second if index != inner), inner),
        *(a, first, b, second),
        adjust_chunks={inner: 1},
        meta=np.empty(0, wide),
    )
    return _reduce(products, "add", -1, result, False, "cpu")


def _flat_cumsum(line: Any, dtype: Any, device: str | None) -> Any:
    graph = Graph("cumsum", [line], dtype, device)
    find, scan = (
        partial(_nodes.find, dtype=dtype, device=None),
        partial(_nodes.scan, dtype=dtype, device=device),
    )
    earlier: list[Any] = []
    results = []
    for start, (chunk,) in zip(graph.starts(line), chunk_keys(line), strict=False):
        earlier = [*earlier, graph.add("nodes", find, start, chunk)]
        results.append(graph.add("scan", scan, chunk, start, earlier))
        # Each link of a chain costs a round trip to the scheduler, so there is one for many chunks.
        if len(earlier) == FAN_IN:
            earlier = [graph.add("before", _nodes.merge, earlier)]
    return graph.array(results, line.chunks, dtype)


def _block_total(block: Any, *, axis: int, wide: Any) -> Any:
    return np.asarray(gp.sum(block, axis, wide, keepdims=True, device=nearby(block)))


def _scan_block(block: Any, before: Any, *, axis: int, to: Any, device: str | None) -> Any:
    if block.ndim == 1:
        return gp.scan(block, initial=before[0], dtype=to, device=device)
    sums = gp.cumsum(block, axis, before.dtype, device=device)
    _core.ufunc("add", sums, nearby(sums), before, sums)
    return gp.astype(sums, to, copy=False, device=nearby(sums))


def cumsum(
    a: Any, axis: int | None = None, dtype: DType = None, *, device: str | None = None
) -> Any:
    """The running sum. Flat, it has the bits of `gp.cumsum` for any chunks.

    >>> gpd.cumsum(da.ones(5, chunks=2)).compute()
    array([1., 2., 3., 4., 5.])
    """
    a = as_dask(a)
    result = gp.cumsum(stand_in(a), axis, dtype, device="cpu").dtype
    a, axis = (
        (flat(a), 0) if axis is None or a.ndim == 0 else (a, normalize_axis_index(axis, a.ndim))
    )
    if a.ndim == 1 and _is_inexact(result):
        return _flat_cumsum(a, result, device)
    wide = _nodes.accumulator(result)
    a = _narrowed(a, result, device)
    meta, dims = np.empty(0, wide), tuple(range(a.ndim))
    add_up = partial(_block_total, axis=axis, wide=wide)
    totals = da.blockwise(add_up, dims, a, dims, adjust_chunks={axis: 1}, meta=meta)
    scan = partial(gp.scan, axis=axis, exclusive=True, dtype=wide, device="cpu")
    before = totals.rechunk({axis: -1}).map_blocks(scan, meta=meta).rechunk({axis: 1})
    finish = partial(_scan_block, axis=axis, to=result, device=device)
    return da.blockwise(
        finish,
        dims,
        a,
        dims,
        before,
        dims,
        adjust_chunks=dict(enumerate(a.chunks)),
        align_arrays=False,
        meta=np.empty(0, result),
    )

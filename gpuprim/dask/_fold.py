"""Sums, extremes and products."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._operands import kind_of, local_device
from gpuprim.dask import _integers, _nodes
from gpuprim.dask._graph import Blocks, Graph, places_of, step
from gpuprim.dask._inputs import as_dask, read, read_scalar, stand_in
from gpuprim.dask._layout import aligned, can_flatten, flat, paired, starts
from gpuprim.dask._parts import Part, axes_of, check_not_empty, count_of, reduced

if TYPE_CHECKING:
    from gpuprim._types import Axes, DType


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return kind_of(dtype) in "fc"


def _as_total(part: Part, dtype: Any) -> Any:
    return gp.astype(part[0], dtype, copy=False, device="cpu")


def _as_mean(part: Part, dtype: Any) -> Any:
    totals, count = np.asarray(part[0]), np.float64(part[1])
    if totals.dtype.kind == "c":
        # Each half alone, since a complex division would spread an infinity as NaN.
        halves = totals[..., None].view(totals.real.dtype)
        totals = _core.ufunc("divide", None, "cpu", halves, count).view(np.complex128)[..., 0]
    elif totals.dtype != bool:
        totals = _core.ufunc("divide", None, "cpu", totals, count)
    return gp.astype(totals, dtype, copy=False, device="cpu")


def _as_extreme(part: Part, dtype: Any, *, op: str) -> Any:
    check_not_empty(part, op)
    return _as_total(part, dtype)


def _shaped(totals: Any, shape: tuple[int, ...]) -> Any:
    return np.reshape(totals, shape)[()]


def _flat_total(graph: Graph, lines: tuple[Blocks, ...], dtype: Any, device: str | None) -> Any:
    """The step that gives the part of a whole line, or of the products of two."""
    places = zip(starts(graph, lines[0]), *(line.nodes.values() for line in lines), strict=True)
    found = [
        graph.add("nodes", step(_nodes.find, *at, dtype=dtype, device=device)) for at in places
    ]
    return step(_nodes.total, graph.tree(_nodes.merge, found), dtype)


def _sum_of(chunk: Any, axes: tuple[int, ...], dtype: Any, device: str | None) -> Part:
    terms, wide = _nodes.narrowed(chunk, dtype, device), _nodes.accumulator(dtype)
    return np.asarray(gp.sum(terms, axes, wide, keepdims=True, device=device)), count_of(
        chunk, axes
    )


def _exact_sum_of(chunk: Any, axes: tuple[int, ...], device: str | None) -> Part:
    return _integers.digits_of_sum(chunk, axes, device), count_of(chunk, axes)


def _extreme_of(chunk: Any, axes: tuple[int, ...], op: str, device: str | None) -> Part:
    if (count := count_of(chunk, axes)) == 0:
        return None, 0
    return np.asarray(gp.reduce(chunk, op, axes, keepdims=True, device=device)), count


def _folded(op: str, stack: Any) -> Any:
    return gp.reduce(stack, op, 0, dtype=stack.dtype, device="cpu")


_add = partial(_folded, "add")


def _after_rounding(finish: Callable[[Part, Any], Any], part: Part, dtype: Any) -> Any:
    return finish((_integers.rounded(part[0]), part[1]), dtype)


def _is_summed_exactly(op: str, source: np.dtype[Any], result: np.dtype[Any]) -> bool:
    """As on one machine, where narrower integers convert to the dtype of a sum without loss."""
    return source.kind in "biu" and result == np.float64 and (op == "mean" or source.itemsize == 8)


def _reduce(a: Any, op: str, axis: Axes, dtype: Any, keepdims: Any, device: str | None) -> Any:
    axes, keepdims = axes_of(a, axis), bool(keepdims)
    graph = Graph(op, a, axes, dtype, keepdims, device)
    finish: Any = {"add": _as_total, "mean": _as_mean}.get(op, partial(_as_extreme, op=op))
    fold: Callable[[Any], Any]
    if op in ("min", "max"):
        parts, fold = read(graph, a, axes).map(_extreme_of, axes, op, device), partial(_folded, op)
    elif _is_summed_exactly(op, a.dtype, dtype):
        parts, fold = read(graph, a, axes).map(_exact_sum_of, axes, device), _integers.add
        finish = partial(_after_rounding, finish)
    elif is_inexact(dtype) and len(axes) == a.ndim and can_flatten(a):
        # The order changes the bits, so it must be that of one machine.
        total = step(finish, _flat_total(graph, (flat(graph, a),), dtype, device), dtype)
        shape = (1,) * (a.ndim * keepdims)
        return graph.array(Blocks.single(step(_shaped, total, shape), shape, dtype))
    else:
        parts, fold = read(graph, a, axes).map(_sum_of, axes, dtype, device), _add
    return reduced(graph, replace(parts, dtype=dtype), axes, keepdims, fold, finish)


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
    a = as_dask(a, dtype)
    result = gp.sum(stand_in(a), axis, dtype, device="cpu").dtype
    return _reduce(a, "add", axis, result, keepdims, device)


def mean(
    a: Any,
    axis: Axes = None,
    dtype: DType = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The mean, from a sum that is as accurate as `sum`'s.

    >>> gpd.mean(da.from_array([[0, 1, 2], [3, 4, 5]], chunks=2), axis=1).compute()
    array([1., 4.])
    """
    a = as_dask(a, dtype)
    result = gp.mean(stand_in(a), axis, dtype, device="cpu").dtype
    return _reduce(a, "mean", axis, result, keepdims, device)


def _extreme(a: Any, op: str, axis: Axes, keepdims: bool, device: str | None) -> Any:
    dtype = gp.reduce(stand_in(a, may_be_empty=True), op, axis, device="cpu").dtype
    return _reduce(a, op, axis, dtype, keepdims, device)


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


def _scaled(chunk: Any, scalar: Any, is_on_the_left: bool, device: str | None) -> Any:
    return gp.dot(*((scalar, chunk) if is_on_the_left else (chunk, scalar)), device=device)


def _part_of_product(a: Any, b: Any, dtype: Any, device: str | None) -> Part:
    first, second = (_nodes.converted(block, dtype, local_device(block)) for block in (a, b))
    return np.asarray(gp.dot(first, second, device=device))[..., None], a.shape[-1]


def dot(a: Any, b: Any, *, device: str | None = None) -> Any:
    """The product, as `np.dot`. That of two vectors has the bits of `gp.dot`, for any chunks.

    >>> gpd.dot(da.arange(4.0, chunks=3), da.ones(4, chunks=2)).compute()
    np.float64(6.0)
    """
    a, b = as_dask(a), as_dask(b)
    result = gp.dot(stand_in(a), stand_in(b), device="cpu").dtype
    graph = Graph("dot", a, b, device)
    if a.ndim == 0 or b.ndim == 0:
        scalar, array = (a, b) if a.ndim == 0 else (b, a)
        blocks = read(graph, array, range(array.ndim))
        blocks = blocks.map(_scaled, read_scalar(graph, scalar), a.ndim == 0, device)
        return graph.array(replace(blocks, dtype=result))
    last, summed = a.ndim - 1, builtins.max(b.ndim - 2, 0)
    if a.shape[last] != b.shape[summed] and not math.isnan(a.shape[last] + b.shape[summed]):
        raise ValueError(f"the shapes {a.shape} and {b.shape} cannot be multiplied")
    is_flat = a.ndim == b.ndim == 1
    left, right = paired(graph, a, b) if is_flat else aligned(graph, (a, b), (last, summed))
    if is_flat and is_inexact(result):
        total = step(_as_total, _flat_total(graph, (left, right), result, device), result)
        return graph.array(Blocks.single(total, (), result))

    # The products of blocks have the result's axes, and then the one that is summed.
    chunks = (*left.chunks[:last], *right.chunks[:summed], *right.chunks[summed + 1 :])
    chunks, nodes = (*chunks, left.chunks[last]), {}
    for place in places_of(chunks):
        row, column, inner = place[:last], place[last:-1], place[-1]
        factors = (
            left.nodes[(*row, inner)],
            right.nodes[(*column[:summed], inner, *column[summed:])],
        )
        nodes[place] = step(_part_of_product, *factors, result, device)
    parts = Blocks(nodes, chunks, result)
    return reduced(graph, parts, (len(chunks) - 1,), False, _add, _as_total)

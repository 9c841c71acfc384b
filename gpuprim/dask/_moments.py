"""Variances. The moments of aligned pieces are nodes of one machine's tree, as sums are."""

from __future__ import annotations

import math
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._ops._statistics import either_ddof
from gpuprim.dask import _nodes
from gpuprim.dask._graph import Blocks, Graph, step
from gpuprim.dask._inputs import as_dask, stand_in
from gpuprim.dask._layout import in_line_order, lines, starts
from gpuprim.dask._nodes import Node
from gpuprim.dask._parts import as_result, axes_of, check_lined_up

if TYPE_CHECKING:
    from gpuprim._types import Axes, DType


class _Moments(NamedTuple):
    """`gp_moments` of csrc/core/monoid.h, for each line. The first axis of the arrays has one
    item for real numbers, and two for the halves of complex ones."""

    terms: float
    spread: Any
    pivot: Any
    offset: Any


class _Stretch(NamedTuple):
    """Of some lines, which have this shape."""

    nodes: list[Node]
    shape: tuple[int, ...]


def _moments_of(piece: Any, device: str | None) -> _Moments:
    found = []
    for half in (piece.real, piece.imag) if piece.dtype.kind == "c" else (piece,):
        spread, offset = _core.reduce("moments", half, True, 0, None, None, False, None, 0, device)
        pivot = gp.astype(np.asarray(half[0, ...]), np.float64, device="cpu")
        found.append([np.asarray(spread), pivot, np.asarray(offset)])
    return _Moments(float(len(piece)), *np.array(found).swapaxes(0, 1))


@np.errstate(all="ignore")
def _merged(a: _Moments, b: _Moments) -> _Moments:
    """The steps of `gp_merge_moments`, which round alike."""
    terms = a.terms + b.terms
    share = b.terms / terms
    gap = (b.pivot - a.pivot) + (b.offset - a.offset)
    spread = (a.spread + b.spread) + gap * (gap * (a.terms * share))
    return _Moments(terms, spread, a.pivot, a.offset + gap * share)


def _stretch_of(start: int, chunk: Any, device: str | None) -> _Stretch:
    _core.check_device(device)
    nodes = []
    for piece in _nodes.pieces(start, len(chunk)):
        part = chunk[piece]
        moments = _moments_of(part, _nodes.device_for(part, device))
        nodes.append(Node(start + piece.start, len(part), moments))
    return _Stretch(nodes, chunk.shape[1:])


def _joined(*stretches: _Stretch) -> _Stretch:
    filled = [stretch for stretch in stretches if stretch.nodes] or stretches[:1]
    check_lined_up(*(stretch.shape for stretch in filled))
    nodes = _nodes.merge(*(stretch.nodes for stretch in filled), combine=_merged)
    return _Stretch(nodes, filled[0].shape)


@np.errstate(all="ignore")
def _finished(whole: _Stretch, *, op: str, ddof: float, axes: tuple[int, ...], dtype: Any) -> Any:
    terms, spread = 0.0, np.zeros(whole.shape)
    if whole.nodes:
        moments = _nodes.joined(whole.nodes, _merged)
        terms, spread = moments.terms, moments.spread.sum(0)
    result = gp.divide(spread, np.float64(0 if terms <= ddof else terms - ddof), device="cpu")
    if op == "std":
        result = gp.sqrt(result, device="cpu")
    return np.expand_dims(gp.astype(result, dtype, copy=False, device="cpu"), axes)


def _spread(
    a: Any, op: str, axis: Axes, dtype: Any, ddof: float, keepdims: bool, device: str | None
) -> Any:
    dtype = getattr(gp, op)(stand_in(a), axis, dtype, device="cpu").dtype
    axes, ddof = axes_of(a, axis), float(ddof)
    if math.prod(a.shape[axis] for axis in axes) <= ddof:
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=3)
    graph = Graph(op, a, axes, dtype, ddof, keepdims, device)
    blocks = in_line_order(graph, a, axes)
    # A stretch has a few nodes, each with three doubles for every line.
    fan_in = blocks.fan_in(axes, 128)
    finish = partial(_finished, op=op, ddof=ddof, axes=axes, dtype=dtype)
    totals = Blocks({}, blocks.chunks, dtype)
    for first, places in blocks.groups(axes).items():
        line = lines(blocks, axes, places)
        found = [
            graph.add("nodes", step(_stretch_of, start, chunk, device))
            for start, chunk in zip(starts(graph, line), line.nodes.values(), strict=True)
        ]
        totals.nodes[first] = step(finish, graph.tree(_joined, found, fan_in))
    return graph.array(as_result(totals, axes, keepdims))


def var(
    a: Any,
    axis: Axes = None,
    dtype: DType = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    device: str | None = None,
) -> Any:
    """The variance, in one pass. It has the bits of `gp.var` of the C-ordered array, for any
    chunks and axes.

    >>> gpd.var(1e15 + da.arange(4.0, chunks=3)).compute()
    np.float64(1.25)
    """
    ddof = either_ddof(ddof, correction)
    return _spread(as_dask(a), "var", axis, dtype, ddof, bool(keepdims), device)


def std(
    a: Any,
    axis: Axes = None,
    dtype: DType = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    device: str | None = None,
) -> Any:
    """The standard deviation, with the bits of `gp.std`, as `var` has those of `gp.var`.

    >>> gpd.std(da.from_array([[1, 2], [3, 8]], chunks=1), axis=0).compute()
    array([1., 3.])
    """
    ddof = either_ddof(ddof, correction)
    return _spread(as_dask(a), "std", axis, dtype, ddof, bool(keepdims), device)

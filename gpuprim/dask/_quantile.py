"""Medians and quantiles. Lines that fit in a chunk are brought together, and others bracketed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import gpuprim as gp
from gpuprim._ops._order_statistics import Quantiles, median_rule, quantile_rule
from gpuprim.dask import _brackets
from gpuprim.dask._graph import Blocks, Graph, Place, first_of, step
from gpuprim.dask._inputs import as_dask, computed, read, stand_in
from gpuprim.dask._layout import in_whole_lines, lines
from gpuprim.dask._parts import as_result, check_lined_up

if TYPE_CHECKING:
    from gpuprim._types import Axes

# gp.median, or gp.quantile with its q and method.
Function = Callable[..., Any]


class _Each(NamedTuple):
    """An item for each of some lines, which have this shape."""

    items: list[Any]
    shape: tuple[int, ...]


def _lines_of(chunk: Any) -> list[Any]:
    return [chunk[(slice(None), *index)] for index in np.ndindex(chunk.shape[1:])]


def _summaries_of(chunk: Any, count: int, device: str | None) -> _Each:
    summaries = [_brackets.summary_of(line, count, device) for line in _lines_of(chunk)]
    return _Each(summaries, chunk.shape[1:])


def _combined(combine: Callable[..., Any], *parts: _Each) -> _Each:
    check_lined_up(*(part.shape for part in parts))
    return _Each(list(map(combine, *(part.items for part in parts))), parts[0].shape)


def _arrived(rule: Quantiles) -> Quantiles:
    """An array that has travelled to a worker may be misaligned."""
    return rule._replace(q=rule.q.copy())


def _brackets_of(summaries: _Each, rule: Quantiles) -> list[_brackets.Brackets]:
    rule = _arrived(rule)
    return [
        _brackets.brackets_of(summary, rule.ranks(summary.census.valid, summary.census.length))
        for summary in summaries.items
    ]


def _tallies_of(chunk: Any, brackets: list[_brackets.Brackets], device: str | None) -> _Each:
    pairs = zip(_lines_of(chunk), brackets, strict=True)
    return _Each([_brackets.tally_of(*pair, device) for pair in pairs], chunk.shape[1:])


def _interpolated(
    tallies: _Each, brackets: list[_brackets.Brackets], *, rule: Quantiles, function: Function
) -> Any:
    rule = _arrived(rule)
    result = np.empty((*rule.q.shape, *tallies.shape), rule.result)
    for index, tally, wanted in zip(
        np.ndindex(tallies.shape), tallies.items, brackets, strict=True
    ):
        elements, (length, valid, _) = _brackets.elements_at(wanted, tally), tally.census
        if length == 0:
            result[(..., *index)] = function(np.empty(0, rule.dtype), device="cpu")
        else:
            result[(..., *index)] = rule.interpolate(valid, length, elements)
    return result


def _by_brackets(
    graph: Graph, a: Any, axes: tuple[int, ...], rule: Quantiles, function: Function, device: Any
) -> Blocks:
    blocks = read(graph, a, axes)
    groups = blocks.groups(axes)
    count = _brackets.sample_count(len(blocks.nodes) // len(groups), rule.q.size)
    # A summary has a value and a weight for each sample.
    fan_in = blocks.fan_in(axes, 16 * count)
    merge = partial(_combined, partial(_brackets.merged, count=count))
    brackets = {}
    for first, places in groups.items():
        steps = lines(blocks, axes, places).map(_summaries_of, count, device).nodes.values()
        whole = graph.tree(merge, [graph.add("summary", node) for node in steps], fan_in)
        brackets[first] = graph.add("brackets", step(partial(_brackets_of, rule=rule), whole))

    done = graph.add("halfway", graph.tree(first_of, list(brackets.values())))
    blocks, results = graph.afresh(a, blocks, done), {}
    finish = partial(_interpolated, rule=rule, function=function)
    kept = tuple(rule.q.ndim + axis for axis in axes)
    for first, places in groups.items():
        steps = lines(blocks, axes, places).map(_tallies_of, brackets[first], device).nodes.values()
        tallies = [graph.add("tally", node) for node in steps]
        whole = graph.tree(partial(_combined, _brackets.added), tallies)
        results[first] = step(np.expand_dims, step(finish, whole, brackets[first]), kept)
    return replace(blocks, nodes=results)


def _of_whole_lines(function: Function, chunk: Any, axes: tuple[int, ...], device: Any) -> Any:
    return np.asarray(function(chunk, axis=axes, keepdims=True, device=device))


def _select(
    a: Any, rule: Quantiles, function: Function, axis: Axes, keepdims: bool, device: str | None
) -> Any:
    dtype = function(stand_in(a, may_be_empty=True), axis=axis, device="cpu").dtype
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    graph = Graph("quantile", a, tuple(rule), axes, keepdims, device)
    if (whole := in_whole_lines(graph, a, axes)) is not None:
        found = whole.map(partial(_of_whole_lines, function), axes, device)
    else:
        found = _by_brackets(graph, a, axes, rule, function, device)
    ahead = rule.q.ndim
    nodes: dict[Place, Any] = {(0,) * ahead + first: node for first, node in found.nodes.items()}
    results = Blocks(nodes, (*((size,) for size in rule.q.shape), *found.chunks), dtype)
    return graph.array(as_result(results, tuple(ahead + axis for axis in axes), keepdims))


def median(a: Any, axis: Axes = None, *, keepdims: bool = False, device: str | None = None) -> Any:
    """The exact median, with the bits of `gp.median` for any chunks. A line that is longer than a
    chunk is computed twice, so that it need not be held.

    >>> gpd.median(da.from_array([7, 1, 4, 9], chunks=2)).compute()
    np.float64(5.5)
    """
    a = as_dask(a)
    return _select(a, median_rule(a.dtype, False), gp.median, axis, bool(keepdims), device)


def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """Exact quantiles, with the bits of `gp.quantile` for any chunks. They are found as `median`
    is, all in the same two passes.

    >>> gpd.quantile(da.arange(101, chunks=30), [0.5, 0.99]).compute()
    array([50., 99.])
    """
    # As in NumPy, a Python number leaves the result's precision to the array.
    a, q = as_dask(a), q if type(q) in (int, float) else computed(q)
    rule = quantile_rule(a.dtype, q, method, False)
    return _select(a, rule, partial(gp.quantile, q=q, method=method), axis, bool(keepdims), device)

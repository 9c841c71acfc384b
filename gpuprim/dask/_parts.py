"""What reductions share. A chunk gives a *part*: its totals, and the number of terms in each."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpuprim.dask._graph import Blocks, Graph, step

if TYPE_CHECKING:
    from gpuprim._types import Axes

Part = tuple[Any, int]


def axes_of(a: Any, axis: Axes) -> tuple[int, ...]:
    return normalize_axis_tuple(range(a.ndim) if axis is None or a.ndim == 0 else axis, a.ndim)


def count_of(chunk: Any, axes: tuple[int, ...]) -> int:
    return int(math.prod(chunk.shape[axis] for axis in axes))


def check_not_empty(part: Part, op: str) -> None:
    if part[1] == 0:
        raise ValueError(f"{op!r} needs at least one element, but the axis is empty")


def check_lined_up(*shapes: tuple[int, ...]) -> None:
    if len(set(shapes)) > 1:
        raise ValueError("chunks of unknown size do not line up along the axes that are kept")


def _combine(fold: Callable[[Any], Any], *parts: Part) -> Part:
    found = [totals for totals, _ in parts if totals is not None]
    check_lined_up(*(totals.shape for totals in found))
    return fold(np.stack(found)) if found else None, sum(count for _, count in parts)


def _squeezed(totals: Any, axes: tuple[int, ...]) -> Any:
    return np.squeeze(totals, axes)[()]


def as_result(totals: Blocks, axes: tuple[int, ...], keepdims: bool) -> Blocks:
    """Of a node for each group of chunks, which gives a NumPy array of size 1 along the axes."""
    kept = [axis for axis in range(len(totals.chunks)) if keepdims or axis not in axes]
    nodes = {
        tuple(first[axis] for axis in kept): step(_squeezed, node, () if keepdims else axes)
        for first, node in totals.nodes.items()
    }
    chunks = tuple((1,) if axis in axes else totals.chunks[axis] for axis in kept)
    return Blocks(nodes, chunks, totals.dtype)


def reduced(
    graph: Graph,
    parts: Blocks,
    axes: tuple[int, ...],
    keepdims: bool,
    fold: Callable[[Any], Any],
    finish: Callable[[Part, Any], Any],
) -> Any:
    """Of the steps that give each chunk's part. Their dtype is that of the result."""
    totals, fan_in = {}, parts.fan_in(axes)
    for first, places in parts.groups(axes).items():
        found = [graph.add("part", parts.nodes[place]) for place in places]
        whole = graph.tree(partial(_combine, fold), found, fan_in)
        totals[first] = step(finish, whole, parts.dtype)
    return graph.array(as_result(replace(parts, nodes=totals), axes, keepdims))

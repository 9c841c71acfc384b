"""Flattening arrays, and cutting two in the same places.

Chunks are checked before they are cut or moved, since that goes by their declared sizes.
"""

from __future__ import annotations

import math
import operator
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations, pairwise, starmap
from typing import Any

import numpy as np

from gpuprim.dask._graph import (
    USES_EXPRESSIONS,
    Blocks,
    Chunks,
    Graph,
    Place,
    first_of,
    places_of,
    step,
)
from gpuprim.dask._inputs import as_dask, read

# Chunks that are made for a task are not made smaller than this for the sake of small ones.
_LEAST_ROOM = 2**20


def is_known(sizes: Any) -> bool:
    return not math.isnan(sum(sizes))


def room_of(array: Any) -> int:
    """The elements that one task may be given, of an array of known size."""
    return int(max(math.prod(map(max, array.chunks)), _LEAST_ROOM))


def _differ(first: Any, second: Any) -> bool:
    """Whether two sizes are known to."""
    return is_known((first, second)) and first != second


def _filled(sizes: tuple[Any, ...]) -> list[int]:
    """The places along an axis that are not declared empty, or else the first."""
    return [at for at, size in enumerate(sizes) if size != 0] or [0]


def _checks_of(graph: Graph, nodes: dict[Place, Any]) -> Any:
    """A task that waits for the checks of chunks that nothing else will read."""
    checks = [graph.add("check", step(len, node)) for node in nodes.values()]
    return graph.add("check", graph.tree(first_of, checks))


def _without_empty(graph: Graph, blocks: Blocks) -> Blocks:
    """Dask's own steps mishandle empty chunks. The others wait until those have proved empty."""
    kept = [_filled(sizes) for sizes in blocks.chunks]
    chunks = tuple(tuple(blocks.chunks[axis][at] for at in ats) for axis, ats in enumerate(kept))
    rest = dict(blocks.nodes)
    nodes = {
        place: rest.pop(tuple(ats[at] for ats, at in zip(kept, place, strict=True)))
        for place in places_of(chunks)
    }
    if rest:
        proof = _checks_of(graph, rest)
        nodes = {place: step(first_of, node, proof) for place, node in nodes.items()}
    return replace(blocks, nodes=nodes, chunks=chunks)


def _as_nothing(graph: Graph, blocks: Blocks) -> Blocks:
    """An array that is declared empty, as one chunk."""
    nothing = step(first_of, np.empty(0, blocks.dtype), _checks_of(graph, blocks.nodes))
    return Blocks.single(nothing, (0,), blocks.dtype)


def _moved(graph: Graph, array: Any, chunks: Chunks) -> Blocks:
    """Cut anew by Dask, which moves the data through the host."""
    source = Graph("move", array)
    blocks = _without_empty(source, read(source, array)).map(np.asarray)
    moved = source.array(replace(blocks, device=None))
    if not USES_EXPRESSIONS:
        return read(graph, moved.rechunk(chunks))
    from gpuprim.dask._expression import rechunked

    return read(graph, as_dask(rechunked(moved, chunks)))


def _is_in_c_order(chunks: Chunks) -> bool:
    """Whether the chunks, one after another, hold the elements in that order."""
    cut = [axis for axis, sizes in enumerate(chunks) if len(_filled(sizes)) > 1]
    return all(size <= 1 for sizes in chunks[: max(cut, default=0)] for size in sizes)


def can_flatten(array: Any) -> bool:
    return is_known(array.shape) or 0 in array.shape or _is_in_c_order(array.chunks)


def _no_larger(sizes: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Each is cut evenly, and those that are 0 are dropped."""
    counts = ((size, -(-size // most)) for size in sizes)
    return tuple((size + at) // count for size, count in counts for at in range(count))


def _bands(chunks: Chunks) -> Chunks:
    """Chunks in C order that are no larger than these."""
    shape, most = tuple(map(sum, chunks)), math.prod(map(max, chunks))
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    sizes = _no_larger(chunks[axis], most // math.prod(shape[axis + 1 :]))
    return *((1,) * n for n in shape[:axis]), sizes, *((n,) for n in shape[axis + 1 :])


def flat(graph: Graph, array: Any, *, loose: bool = False) -> Blocks:
    """In C order. If `loose`, the caller does not rely on the declared sizes."""
    if not can_flatten(array):
        raise ValueError(
            f"chunks of unknown size cannot be flattened when they are cut as {array.chunks}: "
            "call .compute_chunk_sizes(), or rechunk so that only the first axis is cut"
        )
    if all(count == 1 for count in array.numblocks[1:]):
        blocks = read(graph, array, range(array.ndim * loose))
    elif 0 in array.shape or _is_in_c_order(array.chunks):
        blocks = read(graph, array)
    else:
        blocks = _moved(graph, array, _bands(array.chunks))
    if array.ndim == 1:
        return blocks
    return lines(blocks, tuple(range(array.ndim)), list(blocks.nodes))


def in_line_order(graph: Graph, array: Any, axes: tuple[int, ...]) -> Blocks:
    """Cut so that the chunks of a group, one after another, hold each line over the axes in C
    order. Chunks of unknown size stay as they are."""
    along = tuple(array.chunks[axis] for axis in sorted(axes))
    if _is_in_c_order(along) or 0 in array.shape or not is_known(array.shape):
        return read(graph, array)
    chunks = [tuple(filter(None, sizes)) for sizes in array.chunks]
    for axis, sizes in zip(sorted(axes), _bands(along), strict=True):
        chunks[axis] = sizes
    return _moved(graph, array, tuple(chunks))


def in_whole_lines(graph: Graph, array: Any, axes: tuple[int, ...]) -> Blocks | None:
    """Cut only along the other axes, or None if a line may be too long for that."""
    if all(array.numblocks[axis] == 1 for axis in axes):
        return read(graph, array, axes)
    if not is_known(array.shape):
        return None
    if 0 in array.shape:
        nothing = step(np.reshape, _as_nothing(graph, read(graph, array)).nodes[0,], array.shape)
        return Blocks.single(nothing, array.shape, array.dtype)
    width = room_of(array) // math.prod(array.shape[axis] for axis in axes)
    if width == 0:
        return None
    chunks: list[tuple[int, ...]] = [(size,) for size in array.shape]
    for axis in reversed([axis for axis in range(array.ndim) if axis not in axes]):
        chunks[axis] = _no_larger(array.chunks[axis], width)
        width //= max(chunks[axis])
    return _moved(graph, array, tuple(chunks))


def _as_lines(chunk: Any, axes: tuple[int, ...]) -> Any:
    moved = chunk.transpose((*sorted(axes), *sorted(set(range(chunk.ndim)) - set(axes))))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def lines(blocks: Blocks, axes: tuple[int, ...], places: list[Place]) -> Blocks:
    """One group of chunks as a line of them. In each, the axes have become one, and the first."""
    nodes: dict[Place, Any] = {
        (at,): step(_as_lines, blocks.nodes[place], axes) for at, place in enumerate(places)
    }
    sizes = (math.prod(blocks.chunks[axis][place[axis]] for axis in axes) for place in places)
    return replace(blocks, nodes=nodes, chunks=(tuple(sizes),))


def running(*sizes: int) -> Any:
    """Where each starts, and where the last one ends."""
    return np.cumsum([0, *sizes])


def _listed(*items: Any) -> list[Any]:
    return list(items)


def edges_of(graph: Graph, blocks: Blocks) -> Any:
    """A node that has, for each axis, where its chunks start and where the last one ends."""
    found = []
    for axis, declared in enumerate(blocks.chunks):
        sizes = list(declared)
        for at in (at for at, size in enumerate(declared) if math.isnan(size)):
            place = tuple(at * (other == axis) for other in range(len(blocks.chunks)))
            shape = step(getattr, blocks.nodes[place], "shape")
            sizes[at] = graph.add("size", step(operator.getitem, shape, axis))
        found.append(step(running, *sizes))
    return graph.add("edges", step(_listed, *found))


def corner(edges: list[Any], place: Place, shape: tuple[int, ...]) -> list[int]:
    """The index of the first element of a chunk, whose shape must fit between its edges."""
    spans = [along[at : at + 2] for along, at in zip(edges, place, strict=True)]
    if tuple(stop - start for start, stop in spans) != shape:
        raise ValueError(f"chunk {place} has the shape {shape}, and does not line up with the rest")
    return [start for start, _ in spans]


def flat_indices(within: Any, edges: list[Any], place: Place, shape: tuple[int, ...]) -> Any:
    """Turns flat indices into a chunk into flat indices into the array."""
    first, whole = corner(edges, place, shape), tuple(along[-1] for along in edges)
    if within.size == 0 or shape[1:] == whole[1:]:
        return within + sum(first[:1]) * math.prod(whole[1:])
    indices = map(operator.add, np.unravel_index(within, shape), first)
    return np.ravel_multi_index(tuple(indices), whole)


def _add(*lengths: int) -> int:
    return sum(lengths)


def starts(graph: Graph, line: Blocks) -> list[Any]:
    """A node for the position of each chunk."""
    if is_known(line.chunks[0]):
        return list(accumulate(map(int, line.chunks[0][:-1]), initial=0))
    lengths = [graph.add("length", step(len, node)) for node in line.nodes.values()]
    return list(graph.earlier(_add, lengths))


def _split(graph: Graph, blocks: Blocks, axis: int, edges: list[int]) -> Blocks:
    """Cut at the edges, among which are those of its own chunks."""
    own = list(accumulate(blocks.chunks[axis], initial=0))
    if own == edges:
        return blocks
    sizes = tuple(stop - start for start, stop in pairwise(edges))
    chunks = (*blocks.chunks[:axis], sizes, *blocks.chunks[axis + 1 :])
    nodes = {}
    for place in places_of(chunks):
        start, stop = edges[place[axis] : place[axis] + 2]
        at = bisect_right(own, start) - 1
        whole = blocks.nodes[(*place[:axis], at, *place[axis + 1 :])]
        index = (*[slice(None)] * axis, slice(start - own[at], stop - own[at]))
        nodes[place] = graph.add("split", step(operator.getitem, whole, index))
    return replace(blocks, nodes=nodes, chunks=chunks)


def _are_cut_alike(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    """As far as is known."""
    return len(first) == len(second) and not any(map(_differ, first, second))


def _cannot_pair(*arrays: Any) -> ValueError:
    counts = " and ".join(str(array.numblocks) for array in arrays)
    return ValueError(
        f"chunks of unknown size are paired one to one, but the arrays have {counts} of them or "
        "differ where they are known: call .compute_chunk_sizes()"
    )


def aligned(graph: Graph, arrays: Sequence[Any], axes: Sequence[int]) -> list[Blocks]:
    """Cut in the same places along an axis of each. The caller compares unknown sizes."""

    def cuts() -> list[tuple[Any, ...]]:
        return [blocks.chunks[axis] for blocks, axis in zip(every, axes, strict=True)]

    def are_alike() -> bool:
        return all(starmap(_are_cut_alike, combinations(cuts(), 2)))

    every = [read(graph, array) for array in arrays]
    if not are_alike():
        every = [_without_empty(graph, blocks) for blocks in every]
    if are_alike():
        return every
    if not all(map(is_known, cuts())):
        raise _cannot_pair(*arrays)
    edges = sorted({edge for sizes in cuts() for edge in accumulate(sizes, initial=0)})
    return [_split(graph, blocks, axis, edges) for blocks, axis in zip(every, axes, strict=True)]


def _checked_pair(first: Any, second: Any, names: tuple[str, str], place: Place) -> Any:
    if first.shape != second.shape:
        raise ValueError(
            f"chunk {place} has the shape {first.shape} in {names[0]}, but {second.shape} in "
            f"{names[1]}: call .compute_chunk_sizes() on both"
        )
    return second


def paired(graph: Graph, a: Any, b: Any, *, loose: bool = False) -> tuple[Blocks, Blocks]:
    """Arrays of one shape, cut in the same places. `loose` is as for `flat`."""
    if a.ndim != b.ndim or any(map(_differ, a.shape, b.shape)):
        raise ValueError(f"the shapes {a.shape} and {b.shape} differ")
    if all(map(_are_cut_alike, a.chunks, b.chunks)):
        first, second = (read(graph, array, range(a.ndim * loose)) for array in (a, b))
    elif a.ndim == 1:
        first, second = aligned(graph, (a, b), (0, 0))
    else:
        first, second = (_without_empty(graph, read(graph, array)) for array in (a, b))
        if 0 in a.shape:
            first, second = _as_nothing(graph, first), _as_nothing(graph, second)
        elif not all(map(_are_cut_alike, first.chunks, second.chunks)):
            if not is_known(a.shape + b.shape):
                raise _cannot_pair(a, b)
            second = _moved(graph, b, first.chunks)
    nodes = {
        place: step(_checked_pair, first.nodes[place], node, (a.name, b.name), place)
        for place, node in second.nodes.items()
    }
    return first, replace(second, nodes=nodes)

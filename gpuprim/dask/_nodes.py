"""Float sums over the chunks of a line, in the order of csrc/core/order.h.

Any stretch of the line is made of a few aligned pieces whose lengths are powers of two. Their
totals are nodes of the one tree that a single machine would add, so only those need travel.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._operands import local_device

# The many short pieces at the edge of a chunk are not worth a trip to a GPU each.
_LEAST_GPU_PIECE = 2**18
# One scan keeps the cores or the GPU busy, and each further one needs staging memory of its own.
_SCANS_AT_ONCE = threading.Semaphore(2)


class Node(NamedTuple):
    start: int
    length: int
    total: Any


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.itemsize == 2 and dtype.kind in "fV" else dtype


def pieces(start: int, length: int, *, ragged: bool = False) -> Iterator[slice]:
    """Of a chunk. If `ragged`, the last may stop short of a power of two."""
    done = 0
    while done < length:
        position, left = start + done, length - done
        most = left if ragged else 1 << left.bit_length() - 1
        step = min(position & -position or most, most)
        yield slice(done, done + step)
        done += step


def device_for(piece: Any, device: str | None) -> str | None:
    return local_device(piece) if piece.size < _LEAST_GPU_PIECE else device


def _add(left: Any, right: Any) -> Any:
    return _core.ufunc("add", None, "cpu", left, right)


def converted(part: Any, dtype: np.dtype[Any], device: str | None) -> Any:
    """Elements take the result's dtype first, as on one machine, and then the accumulator's."""
    return gp.astype(
        gp.astype(part, dtype, copy=False, device=device),
        accumulator(dtype),
        copy=False,
        device=device,
    )


def narrowed(part: Any, dtype: np.dtype[Any], device: str | None) -> Any:
    """Elements take a 16-bit result's dtype before they are added in a wider one."""
    if accumulator(dtype) == dtype:
        return part
    return gp.astype(part, dtype, copy=False, device=device)


def _total(parts: list[Any], dtype: np.dtype[Any], device: str | None) -> Any:
    if len(parts) == 2:
        return gp.dot(*(converted(part, dtype, device) for part in parts), device=device)
    wide, part = accumulator(dtype), narrowed(parts[0], dtype, device)
    # Unlike a sum, this start keeps a total of -0.0, which a prefix sum must.
    return gp.reduce(part, "add", dtype=wide, initial=np.negative(wide.type(0)), device=device)


def find(start: int, *chunks: Any, dtype: np.dtype[Any], device: str | None) -> list[Node]:
    """The nodes of one chunk, or of the products of two."""
    _core.check_device(device)
    nodes = []
    for piece in pieces(start, len(chunks[0])):
        parts = [chunk[piece] for chunk in chunks]
        total = _total(parts, dtype, device or local_device(parts[0]))
        nodes.append(Node(start + piece.start, piece.stop - piece.start, np.asarray(total)[()]))
    return nodes


def merge(*lists: list[Node], combine: Callable[[Any, Any], Any] = _add) -> list[Node]:
    """Joins siblings among the nodes of neighbouring stretches."""
    merged: list[Node] = []
    for node in (node for nodes in lists for node in nodes):
        while merged and merged[-1].length == node.length and node.start & node.length:
            left = merged.pop()
            node = Node(left.start, 2 * node.length, combine(left.total, node.total))
        merged.append(node)
    return merged


def joined(nodes: list[Node], combine: Callable[[Any, Any], Any] = _add) -> Any:
    """The total of one or more nodes from the start of a line."""
    result = nodes[-1].total
    for node in reversed(nodes[:-1]):
        result = combine(node.total, result)
    return result


def total(nodes: list[Node], dtype: np.dtype[Any]) -> tuple[Any, int]:
    """The sum of the whole line, in the accumulator's dtype, and its length."""
    zero = accumulator(dtype).type(0)
    return _add(zero, joined(nodes)) if nodes else zero, sum(node.length for node in nodes)


def scan(
    chunk: Any, start: int, before: list[Node], own: list[Node], *, dtype: Any, device: str | None
) -> Any:
    """The chunk's part of the prefix sum, given the nodes before it and its own."""
    _core.check_device(device)
    out: Any
    if isinstance(chunk, _core.DeviceArray):
        out = gp.empty(chunk.shape, dtype, device=chunk.device)
    else:  # On the CPU nothing is pinned, and the memory comes from the pool, with no page faults.
        out = gp.pinned_empty(chunk.shape, dtype, device="cpu")
    for piece in pieces(start, len(chunk), ragged=True):
        nodes = merge(before, [node for node in own if node.start < start + piece.start])
        nearest_first = b"".join(node.total.tobytes() for node in reversed(nodes))
        with _SCANS_AT_ONCE:
            part = chunk[piece]
            _core.cumsum_after(part, out[piece], device_for(part, device), nearest_first)
    return out

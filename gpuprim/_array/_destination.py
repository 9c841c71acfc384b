"""Computing a lazy expression into `out`, which may be on disk, and may be one of its sources."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array._datasets import Dataset, describe, is_dataset
from gpuprim._array._expression import computed, converted, listed, node_of
from gpuprim._array._graph import Node, View, dense_strides, in_order
from gpuprim._array._operands import check_out, native, writable

# A larger result that has to wait for its sources to be read does so in a temporary file.
_MOST_HELD_BYTES = 2**26


def _mapped_file(array: Any) -> str | None:
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    name = array.filename if isinstance(array, np.memmap) else None
    return name if name is not None and os.path.exists(name) else None


def _mapping_may_be_spoiled(view: View, target: Any, may_fail: bool) -> bool:
    """C would hold a result in memory if it overlaps a source, and cannot tell that a file has been
    mapped twice."""
    ours, theirs = _mapped_file(target), _mapped_file(view.origin)
    if ours is None or theirs is None or not os.path.samefile(ours, theirs):
        return False
    place = view.origin.ctypes.data + view.offset, view.shape, view.strides
    return may_fail or place != (target.ctypes.data, target.shape, target.strides)


def _may_be_spoiled(view: View, target: Dataset) -> bool:
    """Two objects of one shape and dtype may be the same array on disk, and not say so.

    Each element is read before it is replaced if the view is the whole of it. If it is known to be
    the target it still waits, since a read that fails must leave the data as it was.
    """
    file = view.origin
    if not isinstance(file, Dataset) or (file.shape, file.dtype) != (target.shape, target.dtype):
        return False
    whole = (0, file.shape, dense_strides(file.shape, file.dtype.itemsize, None))
    return view[2:] != whole or file.array is target.array or (file.array == target.array) is True


def _set_aside(node: Node, device: str | None) -> Node:
    size = node.size * node.dtype.itemsize
    if size <= _MOST_HELD_BYTES:
        return node_of(computed(node, None, device))
    with tempfile.TemporaryFile() as file:
        os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would end the process
        return node_of(computed(node, np.memmap(file, node.dtype, "r+", shape=node.shape), device))


def compute_into(node: Node, out: Any, device: str | None) -> Any:
    target = describe(out) if is_dataset(out) else writable(out, "out")
    check_out(target, node.shape, node.dtype)
    if native(node.dtype) != native(target.dtype):
        node = converted(node, native(target.dtype))
    views = [leaf.what for leaf in in_order(node) if isinstance(leaf.what, View)]
    is_on_disk = isinstance(target, Dataset)
    may_fail = any(isinstance(view.origin, Dataset) for view in views)
    if any(
        _may_be_spoiled(view, target)
        if is_on_disk
        else _mapping_may_be_spoiled(view, target, may_fail)
        for view in views
    ):
        node, device = _set_aside(node, device), None
    if not is_on_disk:
        return computed(node, out, device)
    if node.shape:
        _core.store(listed(node), target.write, target.chunks, device)
    else:
        out[()] = np.asarray(computed(node, None, device))
    return out

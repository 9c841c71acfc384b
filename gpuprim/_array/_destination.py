"""Computing a lazy expression into `out`, which may be on disk, and may be one of its sources."""

from __future__ import annotations

import math
import os
import tempfile
from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array._datasets import Dataset, as_dataset
from gpuprim._array._expression import Expression, converted, listed, node_of, run
from gpuprim._array._graph import Node, View, dense_strides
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


def _storage(array: Any) -> Any:
    """What is equal for two objects only if they are one array on disk, or None if unknown."""
    if hasattr(array, "is_virtual"):  # h5py
        return None if array.is_virtual or array.external else array.id
    root = getattr(getattr(array, "store", None), "root", None)  # Zarr
    return (
        os.path.realpath(os.path.join(root, array.path)) if isinstance(root, os.PathLike) else None
    )


def _may_be_spoiled(view: View, target: Dataset) -> bool:
    file = view.origin
    if not isinstance(file, Dataset):
        names = _mapped_file(file), getattr(getattr(target.array, "file", None), "filename", "")
        return (
            names[0] is not None
            and os.path.exists(names[1])
            and os.path.samefile(names[0], names[1])
        )
    ours, theirs = _storage(target.array), _storage(file.array)
    if ours is not None and theirs is not None:
        return bool(ours == theirs)
    # They may be one array. Each element is then still read before it is replaced, if the view is
    # the whole of it. A read that fails would leave it half done, though.
    whole = (0, target.shape, dense_strides(target.shape, file.dtype.itemsize, None))
    is_rearranged = any(getattr(x, "is_virtual", False) for x in (file.array, target.array))
    return (
        is_rearranged
        or view[2:] != whole
        or file.shape != target.shape
        or file.array is target.array
    )


def _set_aside(expression: Expression, device: str | None) -> Any:
    dtype, shape = expression.layout[:2]
    if (size := math.prod(shape) * dtype.itemsize) <= _MOST_HELD_BYTES:
        return run(expression, None, device)
    with tempfile.TemporaryFile() as file:
        os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would end the process
        return run(expression, np.memmap(file, dtype, "r+", shape=shape), device)


def compute_into(node: Node, out: Any, device: str | None) -> Any:
    target = as_dataset(out) or writable(out, "out")
    check_out(target, node.shape, node.dtype)
    if native(node.dtype) != native(target.dtype):
        node = converted(node, native(target.dtype))
    expression = listed(node)
    views = expression.leaves
    is_on_disk = isinstance(target, Dataset)
    may_fail = any(isinstance(view.origin, Dataset) for view in views)
    if any(
        _may_be_spoiled(view, target)
        if is_on_disk
        else _mapping_may_be_spoiled(view, target, may_fail)
        for view in views
    ):
        expression, device = listed(node_of(_set_aside(expression, device))), None
    if not is_on_disk:
        return run(expression, out, device)
    if node.shape:
        _core.store(expression, target.write, target.chunks, device)
    else:
        out[()] = np.asarray(run(expression, None, device))
    return out

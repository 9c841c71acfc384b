"""Making the nodes of lazy expressions (_graph.py), and handing a graph to C to be run."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuprim import _core
from gpuprim._array._datasets import Dataset, as_dataset
from gpuprim._array._graph import Layout, Node, Shape, View, dense_strides, in_order, step_of
from gpuprim._core import DeviceArray

# So much of what an expression broadcasts is computed ahead, and not again for each repeat.
_MOST_REPEATED_BYTES = 2**25
# If a layer of file chunks is larger, a result is made in blocks of them and not in C order.
_MOST_LAYER_BYTES = 2**24
_NEVER_LAZY = frozenset({np.ndarray, DeviceArray, bool, int, float, complex, list, tuple})


class Lazy:
    """The base of LazyArray."""

    __slots__ = ("_node",)
    _node: Node


class Expression(NamedTuple):
    """A graph as csrc/python/array/expression.c takes it."""

    layout: Layout
    leaves: list[View]
    # Each is the number of a leaf, or an instruction and the numbers of its inputs in this list.
    steps: list[int | tuple[Any, ...]]


# ---- Nodes ----


def node_if_lazy(value: Any) -> Node | None:
    """None unless it is an expression or an array on disk."""
    if type(value) in _NEVER_LAZY:
        return None
    if isinstance(value, Node | Lazy):
        return value if isinstance(value, Node) else value._node
    if (dataset := as_dataset(value)) is None:
        return None
    _core.operand(np.empty(0, dataset.dtype), None)  # which refuses a dtype that we lack
    strides = dense_strides(dataset.shape, dataset.dtype.itemsize, None)
    return Node.leaf(View(dataset, dataset.dtype, 0, dataset.shape, strides), None)


def node_if_streamed(value: Any) -> Node | None:
    """The same, but also None if it is a scalar or empty, and so is simply computed."""
    node = node_if_lazy(value)
    return node if node is not None and node.shape and node.size else None


def node_of(value: Any) -> Node:
    if (node := node_if_lazy(value)) is not None:
        return node
    origin = array = _core.operand(value, None)[0]
    device = array.device if type(array) is DeviceArray else None
    # Another library's GPU array is borrowed again for each use, which puts the streams in order.
    if device is not None and any(
        hasattr(value, name) for name in ("__dlpack__", "__cuda_array_interface__")
    ):
        origin = value
    return Node.leaf(View(origin, array.dtype, 0, array.shape, array.strides), device)


def node_or_scalar(value: Any) -> Any:
    """A scalar on the host stays a NumPy array, and becomes a constant of the step that uses it."""
    if (node := node_if_lazy(value)) is not None:
        return node
    array = _core.operand(value, None)[0]
    if type(array) is not np.ndarray:
        return node_of(value)
    return node_of(array) if array.ndim else array


def converted(node: Node, dtype: Any, device: str | None = None) -> Node:
    recorded = _core.record_astype(node.layout(), dtype, device)
    return step_of(recorded, recorded[1].name, [node])


# ---- Running ----


def is_in_memory(node: Node) -> bool:
    return isinstance(node.what, View) and not isinstance(node.what.origin, Dataset)


def listed(root: Node) -> Expression:
    size, room, ahead = root.size, _MOST_REPEATED_BYTES, set[int]()

    def goes_ahead(node: Node) -> bool:
        nonlocal room
        needed = node.size * node.dtype.itemsize
        if id(node) not in ahead and node.size < size and needed <= room and not is_in_memory(node):
            room -= needed
            ahead.add(id(node))
        return id(node) in ahead

    expression = Expression(root.layout(), [], [])
    numbers: dict[int, int] = {}
    for node in in_order(root, goes_ahead):
        numbers[id(node)] = len(numbers)
        is_ahead = id(node) in ahead or (not node.inputs and goes_ahead(node))
        what = node_of(computed(node)).what if is_ahead else node.what
        if isinstance(what, View):
            if isinstance(what.origin, Dataset) and not what.origin.shape:
                what = what._replace(origin=what.origin.read((), ()))
            expression.steps.append(len(expression.leaves))
            expression.leaves.append(what)
        else:
            expression.steps.append((what.instruction, *(numbers[id(n)] for n in node.inputs)))
    return expression


def to_stream(value: Any) -> Expression | None:
    """For the door of a call that streams. None if the value is to be converted as usual."""
    if type(value) is Expression:
        return value
    return None if (node := node_if_streamed(value)) is None else listed(node)


def _chunks_to_follow(expression: Expression) -> Shape | None:
    for view in expression.leaves:
        file = view.origin
        if isinstance(file, Dataset) and len(file.shape) == len(expression.layout.shape):
            layer = file.chunks[0] * view.dtype.itemsize * np.prod(view.shape[1:], dtype=float)
            if layer > _MOST_LAYER_BYTES:
                return file.chunks
    return None


def run(expression: Expression, out: Any, device: str | None) -> Any:
    """`out` is None, or an array of the expression's shape and dtype."""
    return _core.compute(expression, out, _chunks_to_follow(expression), device)


def computed(node: Node, device: str | None = None) -> Any:
    return run(listed(node), None, device)

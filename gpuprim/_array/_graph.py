"""The graph of a lazy expression, whose *nodes* are immutable.

A *leaf* is a view of a source, and a *step* is an instruction that C has recorded
(csrc/python/call/record.h). No node is a view of another: slicing makes a new graph, in which the
leaves are sliced. Nothing here recurses, since a graph may be thousands of steps deep.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpuprim import _core

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

Shape = tuple[int, ...]
_MOST_BYTES = 2**55  # GP_MOST_VIRTUAL_BYTES


class Layout(NamedTuple):
    """What C needs in order to stand in for a node's array (csrc/python/array/expression.c)."""

    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    device: str | None
    base: Any  # None, or the NumPy array that tells whether NaNs stand for nulls


class View(NamedTuple):
    """Elements of a source, in bytes from its first one."""

    origin: Any  # a NumPy array, a DeviceArray, another library's GPU array, or a Dataset
    dtype: np.dtype[Any]
    offset: int
    shape: Shape
    strides: Shape


class Step(NamedTuple):
    instruction: bytes
    name: str
    # The operands as they are shown: the text of a constant, or None for the next input.
    operands: tuple[str | None, ...]


def dense_strides(shape: Shape, size: int, followed: Sequence[int] | None) -> Shape:
    """With the dimensions in the order of the strides that are followed, as in gp_memory_order."""
    axes = range(len(shape))
    order = axes if followed is None else sorted(axes, key=lambda k: -abs(followed[k]))
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis], size = size, size * max(shape[axis], 1)
    if size >= _MOST_BYTES:
        raise ValueError(f"an expression of shape {shape} is too large: the limit is 2**55 bytes")
    return tuple(strides)


class Node:
    """Functions that stream take one as they take an array, and give ordinary results.

    Its strides are those that its values would have had one step at a time. They decide the order
    in which a sum over several axes adds, and so its bits.
    """

    __slots__ = ("depth", "device", "dtype", "inputs", "latest_view", "shape", "strides", "what")

    def __init__(
        self,
        what: View | Step,
        dtype: np.dtype[Any],
        shape: Shape,
        followed: Sequence[int] | None,
        device: str | None,
        inputs: tuple[Node, ...] = (),
    ) -> None:
        self.what, self.dtype, self.shape, self.device = what, dtype, shape, device
        self.strides = dense_strides(shape, dtype.itemsize, followed)
        self.inputs = inputs
        self.latest_view: tuple[Any, Node] | None = None
        self.depth: int = 1 + max((node.depth for node in inputs), default=0)

    @classmethod
    def leaf(cls, view: View, device: str | None) -> Node:
        return cls(view, view.dtype, view.shape, view.strides, device)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def real(self) -> Node:
        if self.dtype.kind != "c":
            return self
        return step_of(_core.record_parts(self.layout(), 0), "real", [self])

    @property
    def imag(self) -> Node:
        if self.dtype.kind == "c":
            return step_of(_core.record_parts(self.layout(), 1), "imag", [self])
        operands = [np.zeros((), self.dtype), self, True]
        recorded = _core.record_ufunc("where", None, None, operands[0], self.layout(), True)
        return step_of(recorded, "where", operands)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no dimensions has no len()")
        return self.shape[0]

    def layout(self) -> Layout:
        origin = self.what.origin if isinstance(self.what, View) else None
        base = origin if type(origin) is np.ndarray else None
        return Layout(self.dtype, self.shape, self.strides, self.device, base)

    def __getitem__(self, key: Any) -> Node:
        return _viewed(self, _picks(self.shape, key if isinstance(key, tuple) else (key,)))

    def transpose(self, axes: Sequence[int]) -> Node:
        order = normalize_axis_tuple(tuple(axes), self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"axes {tuple(axes)} do not match an array of shape {self.shape}")
        return _viewed(self, [(axis, range(self.shape[axis])) for axis in order])


def step_of(recorded: tuple[Any, ...], name: str, operands: list[Any]) -> Node:
    """From what one of _core's `record` functions gave for these operands."""
    instruction, dtype, shape, followed = recorded
    inputs = tuple(x for x in operands if isinstance(x, Node))
    shown = tuple(None if isinstance(x, Node) else str(x) for x in operands)
    device = next((node.device for node in inputs if node.device), None)
    return Node(Step(instruction, name, shown), dtype, shape, followed, device, inputs)


def in_order(root: Node, stops: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Each node after its inputs, unless it `stops`. Deeper inputs go first, so few values wait."""
    listed: dict[int, Node] = {}
    stack = [(root, False)]
    while stack:
        node, is_ready = stack.pop()
        if id(node) in listed:
            continue
        if is_ready or not node.inputs or stops(node):
            listed[id(node)] = node
        else:
            stack.append((node, True))
            stack += [(n, False) for n in sorted(reversed(node.inputs), key=lambda n: n.depth)]
    return list(listed.values())


# ---- Views ----

# What a view takes from an axis: a range or one index. A new axis takes range(1) from axis None.
_Pick = tuple[int | None, range | int]


def _picks(shape: Shape, key: tuple[Any, ...]) -> list[_Pick]:
    for item in key:
        is_index = isinstance(item, int | np.integer) and not isinstance(item, bool)
        if not (is_index or item is None or item is ... or isinstance(item, slice)):
            raise IndexError(
                "a LazyArray takes only integers, slices, None and ...: for a mask or a list, use "
                "where=, gp.compress or gp.take, or else compute() it first"
            )
    np.broadcast_to(False, shape)[key]  # which raises NumPy's errors
    rest = [slice(None)] * (len(shape) - sum(k is not None and k is not ... for k in key))
    at = next((k for k, item in enumerate(key) if item is ...), len(key))
    axes = iter(enumerate(shape))
    picks: list[_Pick] = []
    for item in (*key[:at], *rest, *key[at + 1 :]):
        axis, length = (None, 1) if item is None else next(axes)
        picks.append((axis, range(length)[slice(None) if item is None else item]))
    return picks


def _picked(
    picks: list[_Pick], whole: Shape, shape: Shape, strides: Shape
) -> tuple[int, Shape, Shape]:
    """The offset, shape and strides of a view of an array that broadcasts to `whole`."""
    offset, dims = 0, []
    for axis, pick in picks:
        own = -1 if axis is None else axis - len(whole) + len(shape)
        is_spread = axis is None or own < 0 or shape[own] != whole[axis]
        stride = 0 if is_spread else strides[own]
        if isinstance(pick, int):
            offset += pick * stride
        else:
            offset += pick.start * stride if pick else 0
            dims.append((1 if is_spread else len(pick), stride * (pick.step if pick[1:] else 1)))
    return offset, tuple(map(operator.itemgetter(0), dims)), tuple(stride for _, stride in dims)


def _viewed(root: Node, picks: list[_Pick]) -> Node:
    """Nodes that come out equal are merged, or each `x[1:] + x[:-1]` would double the graph.

    Each remembers its latest view, so that `y = y + y[0]` in a loop does not rebuild all of it.
    """
    asked = (picks, root.shape)
    made: dict[int, Node] = {}

    def is_made(node: Node) -> bool:
        latest = node.latest_view
        if not node.shape and node is not root:
            made[id(node)] = node
        elif latest is not None and latest[0] == asked:
            made[id(node)] = latest[1]
        return id(node) in made

    known: dict[Any, Node] = {}
    key: tuple[Any, ...]
    for node in in_order(root, is_made):
        if is_made(node):
            continue
        what = node.what
        if isinstance(what, View):
            offset, shape, strides = _picked(picks, root.shape, what.shape, what.strides)
            view = View(what.origin, what.dtype, what.offset + offset, shape, strides)
            key, new = (id(view.origin), *view[1:]), Node.leaf(view, node.device)
        else:
            _, shape, strides = _picked(picks, root.shape, node.shape, node.strides)
            inputs = tuple(made[id(given)] for given in node.inputs)
            new = Node(what, node.dtype, shape, strides, node.device, inputs)
            key = (what.instruction, new.dtype, shape, new.strides, *map(id, inputs))
        made[id(node)] = known.setdefault(key, new)
        node.latest_view = (asked, made[id(node)])
    return made[id(root)]

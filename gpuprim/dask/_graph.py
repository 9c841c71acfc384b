"""Building Dask graphs.

A *node* is anything that a task may take: a constant, a reference to another task's result, or a
step, which runs inside the task that takes it. Dask never searches a constant for keys.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

import gpuprim as gp
from gpuprim._array._operands import Operands
from gpuprim.dask._repeat import renamed, repeat

Place = tuple[int, ...]
# The size of each chunk along each axis, which is NaN if unknown.
Chunks = tuple[tuple[Any, ...], ...]

# Dask chooses between its two back ends once, when dask.array is imported.
USES_EXPRESSIONS = hasattr(da.Array, "expr")

# The results that one task combines, and the bytes beyond which it takes fewer.
FAN_IN, LEAST_FAN_IN, _FAN_IN_BYTES = 32, 4, 2**24


def _run(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """As one call of gpuprim's: in the default float mode, and with our `OutOfMemoryError`."""
    with Operands():
        return function(*arguments, **options)


def step(function: Callable[..., Any], /, *nodes: Any, **options: Any) -> Any:
    return Task(None, _run, function, *nodes, **options)


def first_of(first: Any, *others: Any) -> Any:
    return first


def _with_key(key: Any, node: Any) -> Any:
    if isinstance(node, Task):
        return Task(key, node.func, *node.args, **node.kwargs)
    return Task(key, first_of, node) if isinstance(node, TaskRef) else DataNode(key, node)


def places_of(chunks: Chunks) -> Iterator[Place]:
    return np.ndindex(*map(len, chunks))


@dataclass(frozen=True)
class Blocks:
    """An array within a graph: a node for each chunk, in C order."""

    nodes: dict[Place, Any]
    chunks: Chunks
    dtype: np.dtype[Any]
    # Where the chunks are DeviceArrays, or None for NumPy arrays.
    device: str | None = None

    @classmethod
    def single(cls, node: Any, shape: tuple[Any, ...], dtype: Any) -> Blocks:
        return cls({(0,) * len(shape): node}, tuple((size,) for size in shape), np.dtype(dtype))

    def map(self, function: Callable[..., Any], /, *nodes: Any, **options: Any) -> Blocks:
        steps = {at: step(function, node, *nodes, **options) for at, node in self.nodes.items()}
        return replace(self, nodes=steps)

    def groups(self, axes: tuple[int, ...]) -> dict[Place, list[Place]]:
        """The chunks whose places differ only along the axes, under the place of the first."""
        groups: dict[Place, list[Place]] = {}
        for place in self.nodes:
            first = tuple(0 if axis in axes else at for axis, at in enumerate(place))
            groups.setdefault(first, []).append(place)
        return groups

    def fan_in(self, axes: tuple[int, ...], itemsize: int = 0) -> int:
        """For results that are like a chunk without these axes, but may have larger elements."""
        size = math.prod(max(sizes) for axis, sizes in enumerate(self.chunks) if axis not in axes)
        if math.isnan(size):
            return LEAST_FAN_IN
        fitting = _FAN_IN_BYTES // max(int(size) * (itemsize or self.dtype.itemsize), 1)
        return min(max(fitting, LEAST_FAN_IN), FAN_IN)


def _identity_of(value: Any) -> Any:
    """What Dask's tokens leave out: they confuse some dtypes, an array with its transpose, and a
    Dask array with itself after `compute_chunk_sizes`."""
    if isinstance(value, tuple | list):
        return [_identity_of(item) for item in value]
    if isinstance(value, np.dtype):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, repr(value.dtype), value.shape, value.tobytes()
    if is_lazy(value):
        where = type(value._meta).__name__, str(getattr(value._meta, "device", None))
        return value.name, value.chunks, repr(value.dtype), where
    return value


def is_lazy(value: Any) -> bool:
    """Some of Dask's functions give a classic array with either back end."""
    return isinstance(value, da.Array | da.core.Array)


class Graph:
    """The tasks of one call. Its arguments must include all that the tasks depend on."""

    def __init__(self, label: str, *arguments: Any) -> None:
        self._label, self._token = label, tokenize(label, _identity_of(arguments))
        self._sources: list[Any] = []
        self._tasks: dict[Any, Any] = {}
        self._inner_layers: set[str] = set()  # of the sources, whose results the tasks take too

    def _name(self, part: str) -> str:
        return "-".join(filter(None, ("gpuprim", self._label, part, self._token)))

    def chunks_of(self, array: Any) -> dict[Place, Any]:
        self._sources.append(array)
        return {place: TaskRef((array.name, *place)) for place in places_of(array.chunks)}

    def afresh(self, array: Any, blocks: Blocks, after: Any) -> Blocks:
        """The blocks of an array, made anew once the task `after` is done. Dask then need not keep
        the chunks from a first pass for a second."""
        repeated = repeat(array, self._name("again"), after)
        self._tasks |= repeated.tasks
        self._inner_layers |= repeated.layers
        nodes = {at: renamed(node, repeated.keys) for at, node in blocks.nodes.items()}
        return replace(blocks, nodes=nodes)

    def add(self, part: str, node: Any) -> Any:
        """Makes the node a task of its own."""
        key = self._name(part), len(self._tasks)
        self._tasks[key] = _with_key(key, node)
        return TaskRef(key)

    def tree(self, combine: Callable[..., Any], nodes: list[Any], fan_in: int = FAN_IN) -> Any:
        """The step that combines all the nodes, neighbours first and in order."""
        while len(nodes) > fan_in:
            groups = (nodes[first : first + fan_in] for first in range(0, len(nodes), fan_in))
            nodes = [self.add("combine", step(combine, *group)) for group in groups]
        return step(combine, *nodes)

    def earlier(
        self, combine: Callable[..., Any], nodes: list[Any], fan_in: int = FAN_IN
    ) -> Iterator[Any]:
        """For each node, the step that combines those before it."""
        before: list[Any] = []
        for node in nodes:
            # Each link of a chain costs a round trip to the scheduler, so one serves many nodes.
            if len(before) == fan_in:
                before = [self.add("before", step(combine, *before))]
            yield step(combine, *before)
            before.append(node)

    def array(self, blocks: Blocks, part: str = "") -> Any:
        """A Dask array. `part` tells the results of one call apart."""
        name, shape = self._name(part and f"{part}-result"), (0,) * len(blocks.chunks)
        ends = {(name, *at): _with_key((name, *at), node) for at, node in blocks.nodes.items()}
        meta: Any = np.zeros(shape, blocks.dtype)
        if blocks.device is not None:
            meta = gp.to_device(meta, blocks.device)
        if USES_EXPRESSIONS:
            from gpuprim.dask._expression import Tasks

            return Tasks.array(name, self._tasks | ends, self._sources, blocks.chunks, meta)
        layers = HighLevelGraph.from_collections(name, self._tasks | ends, self._sources)
        layers.dependencies[name] |= self._inner_layers
        return da.Array(layers, name, blocks.chunks, meta=meta)

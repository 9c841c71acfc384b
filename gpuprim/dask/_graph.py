"""Building Dask graphs over the chunks of a line."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

# The results that one task of a tree combines.
FAN_IN = 32


def as_dask(given: Any) -> Any:
    """Without the chunks that are known to be empty, which Dask's own steps mishandle."""
    array = da.asarray(given)
    if array.size == 0:
        return da.zeros(array.shape, dtype=array.dtype, chunks=-1)
    kept = {k: tuple(filter(None, sizes)) for k, sizes in enumerate(array.chunks) if 0 in sizes}
    return array.rechunk(kept) if kept else array


def can_flatten(array: Any) -> bool:
    return not math.isnan(array.size) or all(count == 1 for count in array.numblocks[1:])


def _ravel(chunk: Any) -> Any:
    return chunk.reshape(chunk.size)


def flat(array: Any) -> Any:
    """In C order. Dask moves data for this unless only the first axis is cut."""
    if array.ndim == 1 or not math.isnan(array.size):
        return array.reshape(array.size) if array.ndim != 1 else array
    if not can_flatten(array):
        require_known(array, tuple(range(array.ndim)))
    graph = Graph("ravel", [array])
    lines = [graph.add("ravel", _ravel, key) for key in flatten(array.__dask_keys__())]
    return graph.array(lines, ((math.nan,) * len(lines),), array.dtype)


def alike(*arrays: Any) -> list[Any]:
    """Arrays of one shape, flattened and cut in the same places."""
    first, *others = map(as_dask, arrays)
    for other in others:
        if str(other.shape) != str(first.shape):  # an unknown size is NaN
            raise ValueError(f"the shapes {first.shape} and {other.shape} differ")
    if others and math.isnan(first.size):
        raise ValueError("chunks of unknown size cannot be paired: call .compute_chunk_sizes()")
    return [flat(array) for array in (first, *(other.rechunk(first.chunks) for other in others))]


def require_known(array: Any, axes: tuple[int, ...]) -> None:
    if any(math.isnan(array.shape[axis]) for axis in axes):
        raise ValueError("the chunks' sizes are unknown: call .compute_chunk_sizes() first")


def _only_element(chunk: Any) -> Any:
    return np.asarray(chunk)[()]


def stand_in_for(value: Any, like: int) -> Any:
    """The value, unless it is lazy."""
    return np.full(value.shape, like, value.dtype)[()] if isinstance(value, da.Array) else value


def stand_in(array: Any) -> Any:
    """One element, on which a function checks its arguments and shows its dtype."""
    return np.zeros((1,) * array.ndim, array.dtype)


class Graph:
    """Tasks over some Dask arrays. Functions come with their constants bound, and take keys."""

    def __init__(self, label: str, arrays: list[Any], *options: Any) -> None:
        self.name = f"gpuprim-{label}-{tokenize(*arrays, *options)}"
        self._arrays = arrays
        self._tasks: dict[Any, Any] = {}

    def add(self, step: str, function: Callable[..., Any], *keys: Any) -> Any:
        key = f"{step}-{self.name}", len(self._tasks)
        self._tasks[key] = (function, *keys)
        return key

    def scalar(self, value: Any) -> Any:
        """The key of a value, which may itself be a lazy 0-d array."""
        if not isinstance(value, da.Array):
            return self.add("constant", lambda: value)
        self._arrays = [*self._arrays, value]
        return self.add("scalar", _only_element, (value.name,))

    def starts(self, line: Any) -> list[Any]:
        """The position of each chunk, and then the length: numbers if known, and else keys."""
        starts: list[Any] = [0]
        for size, key in zip(line.chunks[0], line.__dask_keys__(), strict=True):
            if math.isnan(line.size):
                starts.append(self.add("end", operator.add, starts[-1], self.add("len", len, key)))
            else:
                starts.append(starts[-1] + size)
        return starts

    def tree(self, function: Callable[[list[Any]], Any], keys: list[Any]) -> Any:
        """Combines neighbours, in order, until one is left."""
        while len(keys) > 1:
            groups = (keys[first : first + FAN_IN] for first in range(0, len(keys), FAN_IN))
            keys = [self.add("combine", function, group) for group in groups]
        return keys[0]

    def array(self, keys: list[Any], chunks: Any, dtype: Any, suffix: str = "") -> Any:
        """A 0-d or 1-d array, whose chunks are the results of these tasks."""
        name = self.name + suffix
        places = np.ndindex(*map(len, chunks))
        ends = {(name, *place): key for place, key in zip(places, keys, strict=True)}
        layer = HighLevelGraph.from_collections(name, self._tasks | ends, self._arrays)
        return da.Array(layer, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def chunk_keys(*lines: Any) -> list[tuple[Any, ...]]:
    return list(zip(*(line.__dask_keys__() for line in lines), strict=True))

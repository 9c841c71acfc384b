"""Reductions by key. Each chunk gives a *table* of its groups' exact states, and a tree of tasks
merges the tables (csrc/runtime/ops/group_states.h). No row of the values leaves its chunk's task.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpuprim as gp
from gpuprim import _core
from gpuprim._ops._group import ORDER_STATISTICS, operation_names
from gpuprim._ops._runs import key_columns
from gpuprim.dask._graph import LEAST_FAN_IN, Blocks, Graph, Place, step
from gpuprim.dask._inputs import as_dask, holds_lazy
from gpuprim.dask._layout import aligned, is_known, running

if TYPE_CHECKING:
    from collections.abc import Sequence

# Until all chunks' lengths are known, a row's number is its chunk above these bits, and its place
# within the chunk below. That orders the rows as their true numbers do.
_PLACE_BITS = 36


class _Table(NamedTuple):
    keys: tuple[Any, ...]
    states: Any
    lengths: list[int]  # of the chunks that it stands for
    row: Any  # zeros, in the dtype and shape of a row of the values


@dataclass(frozen=True)
class _Request:
    """The steps of one call. Every operation is named once."""

    names: tuple[str, ...]
    is_tuple: bool
    skipna: bool
    ddof: float
    length: int | None
    device: str | None

    def _step(self, keys: Any, values: Any, device: str | None, *others: Any) -> list[Any]:
        request = self.names, self.skipna, self.ddof
        found = _core.group_step(tuple(keys), self.is_tuple, values, device, *request, *others)
        return [np.asarray(array) for array in found]

    def table_of(self, chunk: int, values: Any, *keys: Any) -> _Table:
        first_row = chunk << _PLACE_BITS
        *found, states = self._step(keys, values, self.device, None, None, first_row, False)
        return _Table(tuple(found), states, [len(values)], np.zeros(values.shape[1:], values.dtype))

    def _merge(self, tables: Sequence[_Table], length: int | None, finishes: bool) -> list[Any]:
        keys = map(np.concatenate, zip(*(table.keys for table in tables), strict=True))
        states, row = np.concatenate([table.states for table in tables]), tables[0].row
        values = np.broadcast_to(row, (len(states), *row.shape))
        return self._step(keys, values, "cpu", length, states, 0, finishes)

    def merged(self, *tables: _Table) -> _Table:
        *keys, states = self._merge(tables, None, False)
        lengths = [length for table in tables for length in table.lengths]
        return _Table(tuple(keys), states, lengths, tables[0].row)

    def finished(self, table: _Table) -> list[Any]:
        """Each column of the keys, and then each operation's result."""
        found = self._merge([table], self.length, True)
        starts = np.array(running(*table.lengths))
        for name, rows in zip(self.names, found[-len(self.names) :], strict=True):
            if name in ("argmin", "argmax"):
                chunks, places = np.divmod(rows[rows >= 0], 1 << _PLACE_BITS)
                rows[rows >= 0] = starts[chunks] + places
        return found if self.length is None else [np.arange(self.length), *found]


def _stand_ins(arrays: list[Any]) -> list[Any]:
    """Arrays on which `gp` checks the arguments. They have no rows, unless their lengths differ."""
    known = {array.shape[0] for array in arrays if array.ndim > 0 and is_known(array.shape[:1])}

    def shape_of(array: Any) -> list[int]:
        shape = [size if is_known([size]) else max(known, default=0) for size in array.shape]
        return shape if len(known) > 1 else [0] * array.ndim

    return [np.broadcast_to(np.zeros((), array.dtype), shape_of(array)) for array in arrays]


def group_reduce(
    keys: Any,
    values: Any,
    op: str | Sequence[str] = "sum",
    *,
    skipna: bool = False,
    ddof: float = 0,
    length: int | None = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The sorted distinct keys and a reduction of each one's rows, with the bits of
    `gp.group_reduce`. It has no medians or quantiles. Without `length`, the shapes are unknown.

    >>> da.compute(*gpd.group_reduce(da.from_array([7, 3, 7], chunks=2), [1.0, 2.0, 4.0]))
    (array([3, 7]), array([2., 5.]))
    """
    names = operation_names(op)
    if refused := [name for name in names if name in ORDER_STATISTICS]:
        raise ValueError(
            f"op={refused[0]!r} needs each group's rows in one place, so gpuprim.dask lacks it: "
            "compute the columns, and call gp.group_reduce"
        )
    is_lazy_tuple = isinstance(keys, tuple) and holds_lazy(keys[:1])
    several = keys if is_lazy_tuple and as_dask(keys[0]).ndim > 0 else key_columns(keys)
    values, columns = as_dask(values), [as_dask(column) for column in several or (keys,)]
    request = _Request(
        tuple(dict.fromkeys(names)),
        bool(several),
        bool(skipna),
        ddof,
        None if length is None else operator.index(length),
        device,
    )
    like, *stand_ins = _stand_ins([values, *columns])
    like_keys, like_results = gp.group_reduce(
        tuple(stand_ins) if several else stand_ins[0],
        like,
        request.names,
        ddof=ddof,
        length=request.length and min(request.length, 1),
        device="cpu",
    )

    graph = Graph("group_reduce", values, columns, *vars(request).values())
    rows, *parts = aligned(graph, [values, *columns], [0] * (1 + len(columns)))
    found: dict[Place, Any] = {}
    for first, places in rows.groups((0,)).items():
        chunks = [[rows.nodes[at], *(part.nodes[at[:1]] for part in parts)] for at in places]
        tables = [graph.add("table", step(request.table_of, k, *c)) for k, c in enumerate(chunks)]
        whole = graph.tree(request.merged, tables, LEAST_FAN_IN)
        found[first] = graph.add("finish", step(request.finished, whole))

    groups = (math.nan if request.length is None else request.length,)
    every = Blocks(found, (groups, *rows.chunks[1:]), values.dtype)
    one = Blocks({(0,): next(iter(found.values()))}, (groups,), values.dtype)
    arrays = [
        graph.array(
            Blocks(blocks.map(operator.getitem, k).nodes, blocks.chunks, like.dtype), str(k)
        )
        for k, like in enumerate([*(like_keys if several else [like_keys]), *like_results])
        for blocks in [one if k < len(columns) else every]
    ]
    results = tuple(arrays[len(columns) + request.names.index(name)] for name in names)
    return (
        tuple(arrays[: len(columns)]) if several else arrays[0],
        results if isinstance(op, tuple | list) else results[0],
    )

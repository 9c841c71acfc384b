"""The distinct elements, by a sample sort, since they may be as many as the array's.

Each chunk gives a *table* of its own distinct values. Samples of the tables give *splitters*, which
cut the values into *ranges* of about a chunk each. The tables are cut at those, and the pieces of
each range are merged. With many chunks that takes several stages, as in a butterfly network, so
that the tasks do not grow as the square of the chunks.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import gpuprim as gp
from gpuprim.dask._graph import Blocks, Graph, Place, step
from gpuprim.dask._inputs import as_dask, read, stand_in
from gpuprim.dask._layout import edges_of, flat_indices, is_known, room_of, running

_INDEX = np.dtype(np.int64)
# The most pieces that a stage cuts a table into, and the most that it merges.
_WAYS = 8
_SAMPLES = 256
# Until the lengths of all ranges are known, a value's *rank* is its range above these bits, and
# its place within the range below.
_PLACE_BITS = 40


class _Table(NamedTuple):
    """Sorted distinct values. Of the other columns, those that nothing needs are None."""

    values: Any
    first: Any  # the flat index at which each first occurs
    # For each source of the table, where each of its elements went.
    inverses: Any
    counts: Any


class _Wanted(NamedTuple):
    first: bool
    inverses: bool
    counts: bool
    equal_nan: bool


def _table_of(chunk: Any, wanted: _Wanted, device: str | None) -> _Table:
    found = gp.unique(chunk, *wanted[:3], equal_nan=wanted.equal_nan, device=device)
    columns = map(np.asarray, found if isinstance(found, tuple) else [found])
    values, first, inverse, counts = (next(columns) if has else None for has in (True, *wanted[:3]))
    return _Table(values, first, [inverse], counts)


def _placed_table_of(
    chunk: Any, wanted: _Wanted, device: str | None, edges: list[Any], place: Place
) -> _Table:
    table = _table_of(chunk, wanted, device)
    return table._replace(first=flat_indices(table.first, edges, place, chunk.shape))


def _rows(table: _Table, which: Any) -> _Table:
    """Copies, which do not keep the table alive."""
    values, first, counts = (
        None if column is None else column[which].copy()
        for column in (table.values, table.first, table.counts)
    )
    return _Table(values, first, None, counts)


def _merged(wanted: _Wanted, device: str | None, *tables: _Table) -> _Table:
    values, order = np.concatenate([table.values for table in tables]), slice(None)
    if wanted.first:
        # The earliest of the zeros or the NaNs stands for all, and distinct NaNs keep their order.
        first = np.concatenate([table.first for table in tables])
        order = gp.argsort(first, device=device)
    how = wanted._replace(inverses=wanted.inverses or wanted.counts, counts=False)
    merged = _table_of(values[order], how, device)
    if wanted.first:
        merged = merged._replace(first=first[order][merged.first])
    if not how.inverses:
        return merged
    inverse = np.empty(len(values), _INDEX)
    inverse[order] = merged.inverses[0]
    counts = np.zeros(len(merged.values), _INDEX) if wanted.counts else None
    if counts is not None:
        np.add.at(counts, inverse, np.concatenate([table.counts for table in tables]))
    ends = np.cumsum([len(table.values) for table in tables[:-1]], dtype=_INDEX)
    inverses = np.split(inverse, ends) if wanted.inverses else None
    return merged._replace(inverses=inverses, counts=counts)


def _sample_of(table: _Table, seed: int) -> _Table:
    """Evenly spaced rows, each counting for those that it stands for. They start at random, so
    that the errors of the tables cancel."""
    stride = max(len(table.values) // _SAMPLES, 1)
    sample = _rows(table, slice(np.random.default_rng(seed).integers(stride), None, stride))
    return sample._replace(counts=np.full(len(sample.values), stride))


def _splitters_of(sample: _Table, ranges: int) -> _Table:
    """The first row of each range, or no rows if there are no values."""
    before = np.cumsum(sample.counts) - sample.counts
    shares = np.arange(ranges if len(before) else 0) * int(sample.counts.sum()) // ranges
    return _rows(sample, np.searchsorted(before, shares, "right") - 1)


def _start_of(table: _Table, splitters: _Table, at: int, equal_nan: bool) -> int:
    """The number of the table's rows that come before a range."""
    if at == 0 or at >= len(splitters.values):
        return len(table.values) if at > 0 else 0
    value = splitters.values[at : at + 1]
    start = int(gp.searchsorted(table.values, value, device="cpu")[0])
    if not equal_nan and value != value:
        start += int(np.searchsorted(table.first[start:], splitters.first[at]))
    return start


def _piece_of(table: _Table, splitters: _Table, ranges: range, equal_nan: bool) -> _Table:
    ends = (_start_of(table, splitters, at, equal_nan) for at in (ranges.start, ranges.stop))
    return _rows(table, slice(*ends))


def _ranks_in(table: _Table, at: int) -> Any:
    return np.arange(len(table.values)) + (at << _PLACE_BITS)


def _ranks_of_source(table: _Table, ranks: Any, source: int) -> Any:
    return ranks[table.inverses[source]]


def _joined(*ranks: Any) -> Any:
    return np.concatenate(ranks)


def _inverse_of(table: _Table, ranks: Any, starts: Any) -> Any:
    places = starts[ranks >> _PLACE_BITS] + (ranks & (1 << _PLACE_BITS) - 1)
    return places[table.inverses[0]]


def _length_of(table: _Table) -> int:
    return len(table.values)


def _ways(count: int) -> int:
    """As even as may be over the fewest stages that bring the count down to 1."""
    stages = next(stages for stages in range(1, 64) if _WAYS**stages >= count)
    return next(ways for ways in range(1, _WAYS + 1) if ways**stages >= count)


@dataclass
class _Exchange:
    """Builds the stages, and gathers the table of each range in `ranges`."""

    graph: Graph
    splitters: Any
    wanted: _Wanted
    device: str | None
    ranges: list[Any] = field(default_factory=list)

    def of(self, tables: list[Any], ranges: range) -> list[Any]:
        """Takes tables whose values lie in the ranges. Gives a step for the ranks of each one's
        values, which travel back through the same stages."""
        if len(tables) == len(ranges) == 1:
            self.ranges.append(tables[0])
            return [step(_ranks_in, tables[0], ranges.start)]
        ways, groups = _ways(len(ranges)), -(-len(tables) // _ways(len(tables)))
        cuts = [ranges.start + len(ranges) * way // ways for way in range(ways + 1)]
        returned: list[list[Any]] = [[] for _ in tables]
        for part in (range(start, stop) for start, stop in pairwise(cuts)):
            pieces = tables if ways == 1 else [self._piece(table, part) for table in tables]
            # A group's tables are far apart, so that sorted data does not crowd into one piece.
            merged = [self._merge(pieces[group::groups]) for group in range(groups)]
            ranks = self.of(merged, part)
            if not self.wanted.inverses:
                continue
            ranks = [self.graph.add("ranks", node) for node in ranks]
            for at, parts in enumerate(returned):
                source, group = divmod(at, groups)
                back = step(_ranks_of_source, merged[group], ranks[group], source)
                parts.append(self.graph.add("back", back))
        return [step(_joined, *parts) for parts in returned]

    def _piece(self, table: Any, ranges: range) -> Any:
        piece = step(_piece_of, table, self.splitters, ranges, self.wanted.equal_nan)
        return self.graph.add("piece", piece)

    def _merge(self, pieces: list[Any]) -> Any:
        return self.graph.add("merge", step(_merged, self.wanted, self.device, *pieces))


def _range_count(a: Any, equal_nan: bool) -> int:
    """Enough that none has more values than a chunk."""
    if a.dtype.itemsize <= 2 and equal_nan:
        return 1
    return int(max(-(-a.size // room_of(a)), 1) if is_known(a.shape) else math.prod(a.numblocks))


def _splitters(graph: Graph, tables: list[Any], ranges: int, wanted: _Wanted) -> Any:
    samples = [graph.add("sample", step(_sample_of, table, at)) for at, table in enumerate(tables)]
    how = wanted._replace(inverses=False, counts=True)
    whole = step(_merged, how, "cpu", *samples)
    return graph.add("splitters", step(_splitters_of, whole, ranges))


def unique(
    a: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
    device: str | None = None,
) -> Any:
    """The sorted distinct elements, exactly as `gp.unique`, in chunks of unknown size. The inverse
    is cut as `a` is.

    >>> da.compute(*gpd.unique(da.from_array([7, 3, 7], chunks=2), return_counts=True))
    (array([3, 7]), array([1, 2]))
    """
    a = as_dask(a)
    dtype = gp.unique(stand_in(a), device="cpu").dtype
    has_ties = dtype.kind not in "biu"  # between values that differ in their bits, or are distinct
    wanted = _Wanted(
        bool(return_index) or has_ties, bool(return_inverse), bool(return_counts), bool(equal_nan)
    )
    graph = Graph("unique", a, tuple(wanted), device)
    blocks = read(graph, a)
    if wanted.first:
        edges = edges_of(graph, blocks)
        steps = [
            step(_placed_table_of, chunk, wanted, device, edges, place)
            for place, chunk in blocks.nodes.items()
        ]
    else:
        steps = list(blocks.map(_table_of, wanted, device).nodes.values())
    tables, count = [graph.add("table", node) for node in steps], _range_count(a, wanted.equal_nan)
    splitters = _splitters(graph, tables, count, wanted) if count > 1 else None
    exchange = _Exchange(graph, splitters, wanted, device)
    ranks = exchange.of(tables, range(count))
    nodes: dict[Place, Any] = {(at,): table for at, table in enumerate(exchange.ranges)}
    ranges = Blocks(nodes, ((math.nan,) * count,), _INDEX)

    def column(name: str, dtype: Any = _INDEX) -> Any:
        return graph.array(replace(ranges.map(operator.attrgetter(name)), dtype=dtype), name)

    results = [column("values", dtype)]
    if return_index:
        results.append(column("first"))
    if return_inverse:
        lengths = [graph.add("length", step(_length_of, table)) for table in exchange.ranges]
        starts = graph.add("starts", step(running, *lengths))
        inverses = (step(_inverse_of, *pair, starts) for pair in zip(tables, ranks, strict=True))
        nodes = dict(zip(blocks.nodes, inverses, strict=True))
        results.append(graph.array(Blocks(nodes, blocks.chunks, _INDEX), "inverse"))
    if return_counts:
        results.append(column("counts"))
    return tuple(results) if len(results) > 1 else results[0]

"""Joining and rearranging arrays that are on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident, with_peers
from benchmarks.measure import ELEMENTS, Goal, Result, Row, data, queued_time, require

# The rows of each part, and the parts' widths.
JOINS = {
    "two halves": (1, [ELEMENTS // 2] * 2),
    "three odd lengths": (1, [ELEMENTS // 2 - 1, ELEMENTS // 4 + 3, ELEMENTS // 4 - 2]),
    "rows of 8,191 and 8,193": (2**14, [8191, 8193]),
    "rows of 61 and 67": (2**21, [61, 67]),
    "four single columns": (2**26, [1] * 4),
    "256 arrays": (1, [2**20 - 1, 2**20 + 1] * 128),
}


def parts_of(whole: Any, rows: int, widths: list[int]) -> list[Any]:
    ends = (np.cumsum(widths) * rows).tolist()
    return [
        whole[end - rows * w : end].reshape(rows, w) for end, w in zip(ends, widths, strict=True)
    ]


def joining_time(rows: int, widths: list[int], peer: str | None = None) -> float:
    xp = peers.library(peer) if peer else gp
    return queued_time(partial(xp.concatenate, parts_of(resident(peer), rows, widths), 1))


def concat() -> Iterator[Result]:
    rate = peers.bandwidth(writes=True)
    for label, (rows, widths) in JOINS.items():
        joined = gp.concat(parts_of(resident(), rows, widths), 1).to_numpy()
        require(np.array_equal(joined, np.concatenate(parts_of(data(), rows, widths), 1)), label)
        yield Result(
            f"concat, {label}",
            joining_time(rows, widths),
            [Goal("ceiling", rate and 2 * joined.nbytes / rate, 0.85)],
            peers.time_peers(partial(joining_time, rows, widths)),
        )


def rearranging() -> Iterator[Result]:
    square = (2**14, 2**14)
    yield with_peers("roll, (2^14, 2^14), axis 1", lambda xp, x: xp.roll(x, 5, 1), 0.85, square)
    yield with_peers("tril, (2^14, 2^14)", lambda xp, x: xp.tril(x), 0.5, square)
    yield with_peers("tile, twice", lambda xp, x: xp.tile(x, (1, 2)), 0.5, square)


ROWS: dict[str, Row] = {"concat": concat, "rearranging": rearranging}

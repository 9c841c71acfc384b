"""Looking keys up: `isin` and `join`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.keys import ROWS_OF_TABLE, optional, random_codes, scattered, scattered_keys
from benchmarks.measure import Goal, Result, Row, queued_time, require, wall_time


def isin_result(work: str, keys: Any, values: Any, wanted: Any, least: float) -> Result:
    require(gp.array_equal(gp.isin(keys, values), wanted), work)
    cupy = peers.borrowed_time(lambda xp, x: xp.isin(x, xp.from_dlpack(values)), keys, "CuPy")
    seconds = queued_time(partial(gp.isin, keys, values))
    return Result(f"isin, {work}", seconds, [Goal("CuPy", cupy, least)], {"CuPy": cupy})


def isin() -> Iterator[Result]:
    """Each call builds its table anew."""
    for work, rows, values, kinds, spread, least in [
        ("2^27 int64 in 100 values", ROWS_OF_TABLE, 100, 100, "uniform", 2.5),
        ("123,456,789 in 101 values", 123_456_789, 101, 101, "uniform", 0.9 * 2.5),
        ("2^27 int64 in 10^6 values", ROWS_OF_TABLE, 10**6, 10**6, "uniform", 4),
        ("123,456,789 in 1,000,003 values", 123_456_789, 1_000_003, 1_000_003, "uniform", 0.9 * 4),
        ("2^27 in 100 values, 99% absent", ROWS_OF_TABLE, 100, 10**4, "uniform", 1),
        ("2^27 in 10^6 values, 99% absent", ROWS_OF_TABLE, 10**6, 10**8, "uniform", 1),
        ("2^27 in 10^6 values, one hot key", ROWS_OF_TABLE, 10**6, 10**6, "one hot key", 1),
        ("3,000,017 in 1,009 values, half absent", 3_000_017, 1009, 2018, "uniform", 1),
    ]:
        codes = random_codes(rows, kinds, spread)
        yield isin_result(
            work, scattered(codes), scattered(gp.arange(values)), codes < values, least
        )


def sorted_join(xp: Any, left: Any, right: Any) -> Any:
    """A search in the sorted right side, and an expansion of the ranges that it finds."""
    right, order = xp.sort(right, stable=True)
    starts = xp.searchsorted(right, left)
    lengths = xp.searchsorted(right, left, right=True) - starts
    rows = xp.repeat_interleave(lengths)
    starts -= lengths.cumsum(0) - lengths
    return rows, order[starts[rows] + xp.arange(len(rows), device=rows.device)]


def join() -> Iterator[Result]:
    torch, million = peers.library("PyTorch"), scattered(gp.arange(10**6))
    for work, left, right in [
        ("2^27 rows to 100 distinct keys", scattered_keys(ROWS_OF_TABLE, 100), million[:100]),
        ("2^27 rows to 10^6 distinct keys", scattered_keys(ROWS_OF_TABLE, 10**6), million),
        (
            "123,456,789 rows to 10^6 keys that repeat",
            scattered_keys(123_456_789, 10**6),
            scattered_keys(10**6, 10**6),
        ),
        ("10^5 rows to 10^5, Zipf on both sides", *[scattered_keys(10**5, 10**5, "Zipf")] * 2),
    ]:
        theirs = None
        if torch:
            call = partial(sorted_join, torch, torch.from_dlpack(left), torch.from_dlpack(right))
            require(all(map(gp.array_equal, gp.join(left, right), call())), work)
            theirs = queued_time(call)
        seconds = queued_time(partial(gp.join, left, right))
        yield Result(f"join, {work}", seconds, [Goal("PyTorch", theirs, 1)], {"PyTorch": theirs})


def on_cpu() -> Iterator[Result]:
    previous, pd = gp.configure(threads=2), optional("pandas")
    for label, count in [("100", 100), ("10^5", 10**5)]:
        left, right = scattered_keys(4_000_037, 2 * count).to_numpy(), scattered(np.arange(count))
        found, rows = gp.isin(left, right, device="cpu"), gp.join(left, right, device="cpu")
        require(np.array_equal(found, np.isin(left, right)), "isin")
        require(np.array_equal(left[found], right[rows[1]]), "join")
        tables = pd and [pd.DataFrame({"k": keys}).reset_index() for keys in (left, right)]
        calls: list[tuple[Any, Any]] = [
            (gp.isin, pd and partial(tables[0]["k"].isin, right)),
            (gp.join, pd and partial(pd.merge, *tables, on="k")),
        ]
        for ours, call in calls:
            theirs = call and wall_time(call)
            seconds = wall_time(partial(ours, left, right, device="cpu"))
            work = (
                f"{ours.__name__}, 4,000,037 keys and {label}, half absent, CPU engine, 2 threads"
            )
            yield Result(work, seconds, [Goal("pandas", theirs, 1)], {"pandas": theirs})
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"G4": isin, "join": join}
CPU_ROWS: dict[str, Row] = {"G4-cpu": on_cpu}

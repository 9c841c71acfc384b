"""Looking keys up: `isin` and `join`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import Array, Goal, Result, Row, queued_time, require

ROWS_OF_KEYS = 2**27


def scattered(codes: Array) -> Array:
    """A distinct int64 key for each code, from all over the range."""
    mixed = (codes.astype("u8") + 1) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ mixed >> 29) * np.uint64(0xBF58476D1CE4E5B9)).view("i8")


def random_codes(rows: int, below: int, hot_share: float = 0) -> Array:
    rng = np.random.default_rng(0)
    codes = rng.integers(0, below, rows, "i4")
    if hot_share:
        codes[rng.random(rows, "f4") < hot_share] = 0
    return codes


def isin_result(work: str, keys: Array, values: Array, wanted: Array, least: float) -> Result:
    ours = gp.to_device(keys), gp.to_device(values)
    require(np.array_equal(gp.isin(*ours), wanted), work)

    def time_one(peer: str) -> float:
        xp = peers.library(peer)
        return queued_time(partial(xp.isin, *map(xp.from_dlpack, ours)))

    times = peers.time_peers(time_one)
    goal = Goal("best GPU peer", peers.best(times), least)
    return Result(f"isin, {work}", queued_time(partial(gp.isin, *ours)), [goal], times)


def isin() -> Iterator[Result]:
    """Each call builds its table anew."""
    for work, rows, values, kinds, hot_share, least in [
        ("2^27 int64 in 100 values", ROWS_OF_KEYS, 100, 100, 0, 2.5),
        ("2^27 int64 in 10^6 values", ROWS_OF_KEYS, 10**6, 10**6, 0, 4),
        ("2^27 int64 in 100 values, 99% absent", ROWS_OF_KEYS, 100, 10**4, 0, 1),
        ("2^27 int64 in 10^6 values, 99% absent", ROWS_OF_KEYS, 10**6, 10**8, 0, 1),
        ("2^27 int64 in 10^6 values, 90% one key", ROWS_OF_KEYS, 10**6, 10**6, 0.9, 1),
        ("100,000,007 int64 in 30,011 values, half absent", 10**8 + 7, 30_011, 60_022, 0, 1),
        ("3,000,017 int64 in 1,009 values, half absent", 3_000_017, 1009, 2018, 0, 1),
    ]:
        codes = random_codes(rows, kinds, hot_share)
        yield isin_result(
            work, scattered(codes), scattered(np.arange(values)), codes < values, least
        )
    keys = random_codes(2**24, 2**20)
    values32 = keys[: 2**16]
    yield isin_result("2^24 int32 among 2^16", keys, values32, np.isin(keys, values32), 1)


ROWS: dict[str, Row] = {"G4": isin}

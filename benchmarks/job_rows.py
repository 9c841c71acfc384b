"""Whole jobs, from NumPy arrays to NumPy results, as a user of each library would write them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers, round_trip
from benchmarks.device_rows import Work
from benchmarks.group_rows import index_add
from benchmarks.keys import optional, scattered
from benchmarks.measure import Array, Goal, Result, Row, Times, wall_time
from benchmarks.quantile_rows import FIVE, with_gaps
from benchmarks.round_trip import DefaultCopies, PinnedCopies

WINDOW = 1000
STEPS, PATHS = 50, 10**6


@dataclass
class Job:
    label: str
    arrays: list[Array]
    ours: Callable[..., Any]
    # The library that people use for it on the CPU, and the job in that library.
    usual: tuple[str, Callable[..., Any]]
    on_peer: Work
    # How far a result may be from the usual library's.
    tolerance: float


def group_sum_in_pandas(keys: Array, values: Array) -> tuple[Array, Array]:
    sums = optional("pandas").Series(values, copy=False).groupby(keys).sum()
    return sums.index.to_numpy(), sums.to_numpy()


def group_sum_on_peer(xp: Any, keys: Any, values: Any) -> Any:
    if xp.__name__ == "torch":
        return index_add(xp, keys, values)
    distinct, codes = xp.unique(keys, return_inverse=True)
    return distinct, xp.bincount(codes, values)


def group_by() -> Job:
    rng, rows = np.random.default_rng(0), 2 * 10**7
    return Job(
        "group-by: sums of 20 million float64 rows by 100,000 int64 keys",
        [scattered(rng.integers(0, 10**5, rows)), rng.random(rows)],
        gp.group_reduce,
        ("pandas", group_sum_in_pandas),
        group_sum_on_peer,
        1e-9,
    )


def nanquantile_on_peer(xp: Any, table: Any) -> Any:
    """CuPy has no such function, so it sorts the NaNs to the end and interpolates."""
    shares = xp.asarray(FIVE, dtype=table.dtype, **on_gpu(xp))
    if xp.__name__ == "torch":
        return xp.nanquantile(table, shares, 0)
    ordered, ranks = xp.sort(table, 0), shares[:, None] * ((table == table).sum(0) - 1)
    low, high = (
        xp.take_along_axis(ordered, at(ranks).astype(int), 0) for at in (xp.floor, xp.ceil)
    )
    return low + (high - low) * (ranks % 1)


def on_gpu(xp: Any) -> dict[str, str]:
    return {"device": "cuda"} if xp.__name__ == "torch" else {}


def quantiles() -> Job:
    return Job(
        "nanquantile: five quantiles of each column of float32 (1000, 20000), 10% NaN",
        [with_gaps(np, np.random.default_rng(0).random((1000, 20_000), np.float32))],
        partial(gp.nanquantile, q=FIVE, axis=0),
        ("NumPy", partial(np.nanquantile, q=FIVE, axis=0)),
        nanquantile_on_peer,
        1e-5,
    )


def rolling_std_in_pandas(line: Array) -> Any:
    return optional("pandas").Series(line, copy=False).rolling(WINDOW).std().to_numpy()


def rolling_std_on_peer(xp: Any, line: Any) -> Any:
    """Neither has this function. Differences of running totals are quick, though they drift."""

    def window_sums(terms: Any) -> Any:
        totals = xp.cumsum(terms, 0)
        totals[WINDOW:] = totals[WINDOW:] - totals[:-WINDOW]
        return totals

    deviations = xp.sqrt((window_sums(line**2) - window_sums(line) ** 2 / WINDOW) / (WINDOW - 1))
    deviations[: WINDOW - 1] = np.nan
    return deviations


def rolling() -> Job:
    return Job(
        "rolling: standard deviation over 1,000 of 20 million float64 values",
        [np.random.default_rng(0).standard_normal(2 * 10**7)],
        partial(gp.rolling, window=WINDOW, op="std", ddof=1),
        ("pandas", rolling_std_in_pandas),
        rolling_std_on_peer,
        1e-6,
    )


@cache
def normal_numbers(xp: Any, device: str) -> Callable[[], Any]:
    """Each library's own generator, made once for each of gpuprim's devices."""
    if xp.__name__ == "torch":
        return partial(xp.randn, STEPS, PATHS, **on_gpu(xp))
    return partial(xp.random.default_rng(0).standard_normal, (STEPS, PATHS), dtype=np.float32)


def option_prices(xp: Any, strikes: Any) -> Any:
    """Asian calls: what the mean price over a year exceeds each strike by, at 20% volatility."""
    spread = 0.2 / STEPS**0.5
    moves = normal_numbers(xp, gp.get_device())() * spread - spread**2 / 2
    means = 100 * xp.exp(xp.cumsum(moves, 0)).mean(0)
    return xp.clip(means - strikes[:, None], 0, None).mean(1)


def monte_carlo() -> Job:
    return Job(
        "Monte Carlo: 9 option prices from a million float32 paths of 50 steps",
        [np.linspace(80, 120, 9, dtype=np.float32)],
        lambda strikes: option_prices(gp, gp.to_device(strikes)).to_numpy(),
        ("NumPy", partial(option_prices, np)),
        option_prices,
        0.1,  # six standard errors of the difference between two runs
    )


def parts(result: Any) -> list[Array]:
    return list(result) if isinstance(result, tuple | list) else [result]


def timed(job: Job) -> Result:
    """The usual library takes seconds, so it runs once. Without it, the CPU engine is the check."""
    (usual, in_usual), ours = job.usual, partial(job.ours, *job.arrays)
    others: Times = {usual: None}
    with gp.use_device("cpu"):
        wanted, others["CPU engine"] = ours(), wall_time(ours)
    if optional(usual.lower()):
        start = time.perf_counter()
        wanted, others[usual] = in_usual(*job.arrays), time.perf_counter() - start

    def check(result: Any) -> None:
        for got, right in zip(parts(result), parts(wanted), strict=True):
            np.testing.assert_allclose(got, right, 0, job.tolerance, err_msg=job.label)

    check(ours())
    default, pinned = (
        round_trip.times(copies, job.on_peer, *job.arrays, check=check)
        for copies in (DefaultCopies, PinnedCopies)
    )
    goals = [
        Goal(usual, others[usual], 1),
        Goal("best peer's default copies", peers.best(default), 1),
        Goal("best peer's pinned buffers", peers.best(pinned), 1),
    ]
    return Result(job.label, wall_time(ours), goals, others | default | pinned)


def jobs() -> Iterator[Result]:
    for job in (group_by, quantiles, rolling, monte_carlo):
        yield timed(job())


ROWS: dict[str, Row] = {"jobs": jobs}

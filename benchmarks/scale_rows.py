"""Choosing the engine, and Dask."""

from __future__ import annotations

import importlib.util
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks.measure import ELEMENTS, Goal, Result, Row, data, in_turns, require, wall_time

SIZES = {"10^3": 10**3, "10^4": 10**4, "10^5": 10**5, "10^6": 10**6, "10^7": 10**7, "2^28": 2**28}
# NumPy is slower still beyond this, and would take seconds.
_MOST_FOR_NUMPY = 10**7


# Each takes a library, values, integer keys below 1,000, and the library's options.
Work = Callable[..., Any]
WORKS: dict[str, Work] = {
    "sum": lambda xp, x, _, **options: xp.sum(x, **options),
    "cumsum": lambda xp, x, _, **options: xp.cumsum(x, **options),
    "histogram": lambda xp, x, _, **options: xp.histogram(x, 256, **options),
    "sort": lambda xp, x, _, **options: xp.sort(x, **options),
}
# These go from 10^4 to 10^7 elements, and without NumPy, which lacks some.
OTHER_WORKS: dict[str, Work] = {
    "var": lambda xp, x, _, **options: xp.var(x, **options),
    "median": lambda xp, x, _, **options: xp.median(x, **options),
    "unique": lambda xp, _, keys, **options: xp.unique(keys, **options),
    "group_reduce": lambda xp, x, keys, **options: xp.group_reduce(keys, x, **options),
    "rolling": lambda xp, x, _, **options: xp.rolling(x, 100, "mean", **options),
    "softmax": lambda xp, x, _, **options: xp.softmax(x.reshape(-1, 1000), 1, **options),
    "exp": lambda xp, x, _, **options: xp.exp(x, **options),
}


def engine_times(name: str, size: int) -> dict[str, float]:
    work, values = (WORKS | OTHER_WORKS)[name], data()[:size]
    keys = None if name in WORKS else (values * 1000).astype(np.int64)
    calls = {
        label: partial(work, gp, values, keys, device=device)
        for label, device in [("auto", "auto"), ("CPU engine", "cpu"), ("GPU", "cuda")]
    }
    if size <= _MOST_FOR_NUMPY and name in WORKS:
        calls["NumPy"] = partial(work, np, values, keys)
    return in_turns(
        lambda: {label: wall_time(call, seconds=0.01) for label, call in calls.items()},
        3 if size < ELEMENTS else 1,
    )


def h11() -> Iterator[Result]:
    for name in WORKS | OTHER_WORKS:
        for label in SIZES if name in WORKS else list(SIZES)[1:-1]:
            times = engine_times(name, SIZES[label])
            auto, faster = times.pop("auto"), min(times["CPU engine"], times["GPU"])
            goal = Goal("the faster engine", faster, round(min(0.8, faster / (faster + 2e-6)), 2))
            yield Result(f"{name}, auto, {label}", auto, [goal], dict(times))


def dask() -> Iterator[Result]:
    if importlib.util.find_spec("distributed") is None:
        return
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    import gpuprim.dask as gpd

    def finish(lazy: Any) -> None:
        wait(lazy.persist())

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=1, threads_per_worker=16, **options) as cluster,
        Client(cluster) as client,
    ):
        x = da.random.default_rng(0).random(ELEMENTS, np.float32, chunks=2**25).persist()

        def forget() -> None:
            """Or the next run would find its results already there."""
            while len(client.who_has()) > x.npartitions:
                time.sleep(0.01)

        def compare(name: str, ours: float, theirs: float) -> Result:
            label = f"{name}, 1 GiB, one worker of 16 threads"
            return Result(label, ours, [Goal("dask.array", theirs, 2)], {"dask.array": theirs})

        require(np.isclose(gpd.cumsum(x)[-1].compute(), len(x) / 2, 1e-3), "cumsum")
        yield compare(
            "cumsum", *(wall_time(partial(finish, xp.cumsum(x, 0)), forget, 1) for xp in (gpd, da))
        )

        # dask.array takes seconds, so it runs once.
        start = time.perf_counter()
        wanted = da.histogram(x, 256, (0, 1))[0].compute()
        theirs, counts = time.perf_counter() - start, gpd.histogram(x, 256, (0, 1))[0]
        require(np.array_equal(counts.compute(), wanted), "histogram")
        yield compare("histogram", wall_time(partial(finish, counts), forget), theirs)


ROWS: dict[str, Row] = {"H11": h11, "dask": dask}

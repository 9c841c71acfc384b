"""Choosing the engine, and Dask."""

from __future__ import annotations

import importlib.util
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks.measure import ELEMENTS, Goal, Result, Row, data, require, wall_time

SIZES = {"10^3": 10**3, "10^4": 10**4, "10^5": 10**5, "10^6": 10**6, "10^7": 10**7, "2^28": 2**28}
# NumPy is slower still beyond this, and would take seconds.
_MOST_FOR_NUMPY = 10**7


def engine_times(name: str, size: int) -> dict[str, float]:
    values, options = data()[:size], {"bins": 256} if name == "histogram" else {}
    calls = {
        label: partial(getattr(gp, name), values, **options, device=device)
        for label, device in [("auto", "auto"), ("CPU engine", "cpu"), ("GPU", "cuda")]
    }
    if size <= _MOST_FOR_NUMPY:
        calls["NumPy"] = partial(getattr(np, name), values, **options)
    # They take turns, so that a passing disturbance falls on all of them.
    rounds = [
        [wall_time(call, seconds=0.01) for call in calls.values()]
        for _ in range(3 if size < ELEMENTS else 1)
    ]
    return dict(zip(calls, np.median(rounds, 0).tolist(), strict=True))


def h11() -> Iterator[Result]:
    for name in ("sum", "cumsum", "histogram", "sort"):
        for label, size in SIZES.items():
            times = engine_times(name, size)
            auto, faster = times.pop("auto"), min(times["CPU engine"], times["GPU"])
            goal = Goal("the faster engine", faster, round(min(0.8, faster / (faster + 2e-6)), 2))
            yield Result(f"{name}, auto, {label}", auto, [goal], dict(times))


def dask() -> Iterator[Result]:
    if importlib.util.find_spec("distributed") is None:
        return
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    import gpuprim.dask as gpd

    def finish(work: Any, xp: Any) -> None:
        wait(work(xp).persist())

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=1, threads_per_worker=16, **options) as cluster,
        Client(cluster) as client,
    ):
        x = da.random.default_rng(0).random(ELEMENTS, np.float32, chunks=2**24).persist()

        def forget() -> None:
            """Or the next run would find its results already there."""
            while len(client.who_has()) > x.npartitions:
                time.sleep(0.01)

        works = {
            "cumsum": lambda xp: xp.cumsum(x, 0),
            "histogram": lambda xp: xp.histogram(x, 256, (0, 1))[0],
        }
        require(np.isclose(works["cumsum"](gpd)[-1].compute(), len(x) / 2, 1e-4), "cumsum")
        require(np.array_equal(*da.compute(*map(works["histogram"], (gpd, da)))), "histogram")
        for name, work in works.items():
            ours, theirs = (wall_time(partial(finish, work, xp), forget) for xp in (gpd, da))
            label = f"{name}, 1 GiB, one worker of 16 threads"
            yield Result(label, ours, [Goal("dask.array", theirs, 2)], {"dask.array": theirs})


ROWS: dict[str, Row] = {"H11": h11, "dask": dask}

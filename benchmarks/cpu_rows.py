"""The CPU engine on all its threads: long arrays, and cases that NumPy has a shortcut for."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks.measure import (
    Call,
    Goal,
    Result,
    Row,
    data,
    in_turns,
    queued_time,
    require_close,
    wall_time,
)

THREADS = 16


def threaded_copy() -> float:
    """Into memory that has been written before, as a pooled result has."""
    parts = np.split(data(), THREADS)
    targets = [np.empty_like(part) for part in parts]
    with ThreadPoolExecutor(THREADS) as pool:
        return wall_time(lambda: list(pool.map(np.copyto, targets, parts)))


def c1() -> Iterator[Result]:
    values, previous = data(), gp.configure(threads=THREADS)
    cumsum, total, variance = (
        partial(f, values, device="cpu") for f in (gp.cumsum, gp.sum, gp.var)
    )
    rows = values.reshape(1024, -1)
    sums = rows.sum(1, np.float64)
    squares = np.array([np.square(row, dtype=np.float64).sum() for row in rows])
    require_close(cumsum().reshape(rows.shape)[:, -1], np.cumsum(sums), "cumsum")
    require_close(variance(), squares.sum() / len(values) - (sums.sum() / len(values)) ** 2, "var")
    label = f"1 GiB, CPU engine, {THREADS} threads"
    for name, call, against, yardstick, most in [
        ("cumsum", cumsum, "a threaded copy", threaded_copy(), 1.6),
        ("var", variance, "its own sum", wall_time(total), 2),
    ]:
        goal = Goal(against, yardstick, 1 / most)
        yield Result(f"{name}, {label}", wall_time(call), [goal], {against: yardstick})
    gp.configure(**previous)


def beside_numpy(work: str, ours: Call, theirs: Call) -> Result:
    times = in_turns(
        lambda: {"ours": queued_time(ours, 0.003), "NumPy": queued_time(theirs, 0.003)}
    )
    seconds = times.pop("ours")
    return Result(work, seconds, [Goal("NumPy", times["NumPy"], round(1 / 1.15, 2))], times)


def same_call(work: str, name: str, *arguments: Any, **options: Any) -> Result:
    ours, theirs = (partial(getattr(xp, name), *arguments, **options) for xp in (gp, np))
    np.testing.assert_allclose(ours(), theirs(), 1e-12, err_msg=work)
    return beside_numpy(f"{work}, CPU engine", ours, theirs)


def cliffs() -> Iterator[Result]:
    rng, previous = np.random.default_rng(0), gp.configure(threads=THREADS)
    with gp.use_device("cpu"):
        places, values = rng.integers(0, 2**20, 2**22), rng.random(2**22)
        totals, wanted = np.zeros((2, 2**20))
        ours = partial(gp.add_at, totals, places, values)
        theirs = partial(np.add.at, wanted, places, values)
        ours(), theirs()
        require_close(totals, wanted, "add_at")
        yield beside_numpy("add_at of 2^22 into 2^20 bins, CPU engine", ours, theirs)
        few = places[: 10**5] % 10**5, values[: 10**5]
        yield same_call("weighted bincount of 10^5 into 10^5 bins", "bincount", *few)
        yield same_call("sort of 10^5 float64", "sort", values[: 10**5])
        rising = np.sort(values[: 10**5])
        yield same_call("stable argsort of 10^5 sorted values", "argsort", rising, kind="stable")
        for name in ("any", "all", "argmax"):
            yield same_call(f"{name} of 2^22 random bools", name, values < 0.5)
    gp.configure(**previous)


ROWS: dict[str, Row] = {"C1": c1, "CPU-cliffs": cliffs}

"""The distinct values of scattered int64 keys, with and without the inverse."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.keys import ROWS_OF_TABLE, optional, scattered_keys
from benchmarks.measure import Goal, Result, Row, Times, queued_time, require, wall_time


def distinct(inverse: bool, xp: Any, keys: Any) -> Any:
    return xp.unique(keys, return_inverse=inverse)


def check(keys: Any) -> None:
    values, inverse = gp.unique(keys, return_inverse=True)
    require(gp.array_equal(values, gp.run_length_encode(gp.sort(keys))[0]), "unique")
    require(gp.array_equal(values, gp.unique(keys)), "unique")
    require(gp.array_equal(gp.take(values, inverse), keys), "the inverse")


def against_pytorch(label: str, keys: Any, least: float) -> Iterator[Result]:
    check(keys)
    for inverse in (False, True):
        work = partial(distinct, inverse)
        torch = peers.borrowed_time(work, keys, "PyTorch")
        yield Result(
            "the same, with the inverse" if inverse else f"unique, {label}",
            queued_time(partial(work, gp, keys)),
            [Goal("PyTorch", torch, least)],
            {"PyTorch": torch},
        )


def sort_and_encode(keys: Any) -> Any:
    return gp.run_length_encode(gp.sort(keys))


def of_rows() -> Iterator[Result]:
    for label, table in [
        ("(2^24, 2) int64 below 1,000", gp.random.default_rng(0).integers(0, 1000, (2**24, 2))),
        ("(2^22, 3) float32", gp.round(gp.random.default_rng(0).random((2**22, 3), "f4") * 50)),
    ]:
        require(
            np.array_equal(
                gp.unique(table[:9999], axis=0), np.unique(table[:9999].to_numpy(), axis=0)
            ),
            label,
        )
        torch = peers.borrowed_time(lambda xp, rows: xp.unique(rows, dim=0), table, "PyTorch")
        seconds = queued_time(partial(gp.unique, table, axis=0))
        yield Result(
            f"unique rows of {label}", seconds, [Goal("PyTorch", torch, 1)], {"PyTorch": torch}
        )


def g3() -> Iterator[Result]:
    for label, count, least in [("100", 100, 8), ("10^6", 10**6, 3)]:
        keys = scattered_keys(ROWS_OF_TABLE, count)
        yield from against_pytorch(f"2^27 keys, {label} values", keys, least)
        yield from against_pytorch("123,456,789 of them", keys[1:123_456_790], 0.9 * least)
    yield from against_pytorch("Zipf", scattered_keys(ROWS_OF_TABLE, 10**6, "Zipf"), 3)
    for label, many, spread in [
        ("2 x 10^6 values", 2 * 10**6, "uniform"),
        ("all distinct", None, "uniform"),
        ("one hot key among distinct ones", None, "one hot key"),
    ]:
        keys = scattered_keys(ROWS_OF_TABLE, many, spread)
        check(keys)
        sorting = queued_time(partial(sort_and_encode, keys))
        times = {
            "sorting": sorting,
            "PyTorch": peers.borrowed_time(partial(distinct, False), keys, "PyTorch"),
        }
        seconds = queued_time(partial(gp.unique, keys))
        yield Result(f"unique, {label}", seconds, [Goal("sorting", sorting, 1)], times)
    yield from of_rows()


def host_times(keys: Any, inverse: bool) -> Times:
    """NumPy's, and pandas' with its values sorted."""
    times: Times = {"NumPy": wall_time(partial(distinct, inverse, np, keys)), "pandas": None}
    if pd := optional("pandas"):
        times["pandas"] = wall_time(
            lambda: pd.factorize(keys, sort=True) if inverse else np.sort(pd.unique(keys))
        )
    return times


def on_cpu() -> Iterator[Result]:
    previous = gp.configure(threads=2)
    for label, count in [("100 values", 100), ("10^5 values", 10**5), ("all distinct", None)]:
        keys = scattered_keys(4_000_037, count).to_numpy()
        wanted = np.unique(keys, return_inverse=True)
        np.testing.assert_equal(gp.unique(keys, return_inverse=True, device="cpu"), wanted)
        for inverse in (False, True):
            times = host_times(keys, inverse)
            work = f"unique, 4,000,037 keys, {label}, CPU engine, 2 threads"
            yield Result(
                "the same, with the inverse" if inverse else work,
                wall_time(partial(gp.unique, keys, return_inverse=inverse, device="cpu")),
                [Goal("the faster peer", peers.best(times), 1)],
                times,
            )
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"G3": g3}
CPU_ROWS: dict[str, Row] = {"G3-cpu": on_cpu}

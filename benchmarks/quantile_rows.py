"""Medians and quantiles. PyTorch's median is the lower of the middle two."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.measure import Goal, Result, Row, data, queued_time, require, wall_time
from benchmarks.sort_rows import against_pytorch

FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]


def with_gaps(xp: Any, values: Any) -> Any:
    """A tenth of them become NaN."""
    return xp.where(values * 1000 % 1 < 0.1, np.float32(np.nan), values)


def o4() -> Iterator[Result]:
    for label, array in [("2^28", resident()), ("odd", resident()[1:-12344])]:
        ranks = np.floor(np.multiply(FIVE, array.size - 1)).astype(int)
        require(
            gp.all(gp.quantile(array, FIVE, method="lower") == gp.sort(array)[ranks]), "quantile"
        )
        yield against_pytorch(f"median, {label}", lambda xp, a: xp.median(a), array, 15)
        cupy = peers.borrowed_time(lambda xp, a: xp.quantile(a, FIVE), array, "CuPy")
        seconds = queued_time(partial(gp.quantile, array, FIVE))
        yield Result(f"five quantiles, {label}", seconds, [Goal("CuPy", cupy, 6)], {"CuPy": cupy})


def nanmedian(axis: int, xp: Any, array: Any) -> Any:
    return xp.nanmedian(array, axis)


def o5() -> Iterator[Result]:
    values = with_gaps(gp, resident())
    for shape, axis, least in [
        ((64, 2**22), 0, 8),
        ((61, 4_400_003), 0, 8),
        ((1024, 2**18), 0, 6),
        ((1031, 260_003), 0, 6),
        ((2**14, 2**14), 1, 3),
        ((16_301, 16_411), 1, 3),
    ]:
        array = values[: shape[0] * shape[1]].reshape(shape)
        last = np.nanmedian(gp.moveaxis(array, axis, 0)[:, -99:].to_numpy(), 0)
        require(np.array_equal(gp.nanmedian(array, axis)[-99:], last), "nanmedian")
        label = f"nanmedian, {shape} along axis {axis}"
        yield against_pytorch(label, partial(nanmedian, axis), array, least)


@cache
def table_and_numpy() -> tuple[Any, Any, float]:
    table = with_gaps(np, data()[: 2**24]).reshape(1024, -1)
    start = time.perf_counter()
    return table, np.nanquantile(table, FIVE, 0), time.perf_counter() - start


def host_quantiles(label: str, device: str, least: float) -> Result:
    table, wanted, numpy = table_and_numpy()
    ours = partial(gp.nanquantile, table, FIVE, 0, device=device)
    require(np.array_equal(ours(), wanted), "nanquantile")
    work = f"nanquantile, (1024, 2^14) along axis 0, {label}"
    return Result(work, wall_time(ours), [Goal("NumPy", numpy, least)], {"NumPy": numpy})


def o6() -> Iterator[Result]:
    yield host_quantiles("NumPy in and out", "cuda", 200)


def o6_on_cpu() -> Iterator[Result]:
    values, previous = data()[: 2**24], gp.configure(threads=2)
    yield host_quantiles("CPU engine, 2 threads", "cpu", 5)
    for name, arguments, least in [("median", (values,), 1), ("partition", (values, 2**23), 0.5)]:
        ours = partial(getattr(gp, name), *arguments, device="cpu")
        theirs = partial(getattr(np, name), *arguments)
        require(np.array_equal(np.sort(ours(), None), np.sort(theirs(), None)), name)
        numpy = wall_time(theirs)
        work = f"{name}, CPU engine, 2 threads, 2^24"
        yield Result(work, wall_time(ours), [Goal("NumPy", numpy, least)], {"NumPy": numpy})
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"O4": o4, "O5": o5, "O6": o6}
CPU_ROWS: dict[str, Row] = {"O6-cpu": o6_on_cpu}

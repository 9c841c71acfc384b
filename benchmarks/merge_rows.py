"""Segmented sorts, merging, sets and ranks, and a sort that does not fit on the GPU."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import against_ceiling, calling, resident
from benchmarks.measure import ELEMENTS, Goal, Result, Row, data, queued_time, require, wall_time
from benchmarks.segment_rows import patterns


def cub_time(function: str, *arguments: Any) -> float | None:
    loaded = peers.yardsticks()
    if loaded is None:
        return None
    passed = [
        x if isinstance(x, int) else ctypes.c_void_p(x.__cuda_array_interface__["data"][0])
        for x in arguments
    ]
    return queued_time(partial(peers.checked, partial(loaded[function], *passed)))


def segmented_sorts() -> Iterator[Result]:
    """CUB gives each segment to one block at most, so a giant is held against `sort` instead."""
    for label, starts in patterns():
        bounds = np.append(starts, ELEMENTS).astype("i4")
        offsets = gp.to_device(bounds)
        call = partial(gp.segmented_sort, resident(), offsets)
        wanted = gp.segmented_sort(data(), bounds, device="cpu")
        require(np.array_equal(call().to_numpy(), wanted), "segmented_sort")
        if len(starts) == 1:
            goal = Goal("sort", queued_time(partial(gp.sort, resident())), 0.9)
        else:
            goal = Goal("CUB", cub_time("cub_segmented_sort", offsets, len(starts)), 1)
        yield Result(
            f"segmented_sort, {label}", queued_time(call), [goal], {goal.against: goal.yardstick}
        )


def o7() -> Iterator[Result]:
    yield from segmented_sorts()
    halves = [gp.sort(half) for half in resident().reshape(2, -1)]
    result = against_ceiling("merge", calling("merge"), halves, 0.75)
    result.peers["CUB"] = cub_time("cub_merge", *halves)
    yield result


def o8() -> Iterator[Result]:
    call = partial(gp.sort, data(), device="cuda")
    wanted, unlimited = call(), wall_time(call)
    previous = gp.configure(device_memory_limit=gp.stats()["device_bytes"] + 2**28)
    require(np.array_equal(call(), wanted), "a sort in runs")
    seconds = wall_time(call)
    gp.configure(**previous)
    goal = Goal("no limit", unlimited, 1 / 4)
    yield Result("sort, 1 GiB in 256 MiB of the GPU", seconds, [goal], {"no limit": unlimited})


def sets() -> Iterator[Result]:
    """From NumPy arrays of 2^22 elements, of which about a fifth are in both."""
    a, b = (data()[: 2**23] * 2**24).astype("i8").reshape(2, -1)
    for name in ("intersect1d", "union1d", "setdiff1d"):
        ours, numpys = (partial(getattr(xp, name), a, b) for xp in (gp, np))
        start = time.perf_counter()  # NumPy takes seconds, so once is enough
        wanted = numpys()
        numpy = time.perf_counter() - start
        require(np.array_equal(ours(), wanted), name)
        yield Result(f"{name}, 2^22", wall_time(ours), [Goal("NumPy", numpy, 1)], {"NumPy": numpy})
    ordered = np.sort(a)
    wanted = (np.searchsorted(ordered, a) + np.searchsorted(ordered, a, "right") + 1) / 2
    require(np.array_equal(gp.rankdata(a), wanted), "rankdata")
    numpy = wall_time(partial(np.argsort, a))
    goal = Goal("NumPy's argsort", numpy, 1)
    yield Result(
        "rankdata, 2^22", wall_time(partial(gp.rankdata, a)), [goal], {goal.against: numpy}
    )


ROWS: dict[str, Row] = {"O7": o7, "O8": o8, "sets": sets}

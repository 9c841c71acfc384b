"""Timers, test data, and the record of one measurement."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

import gpuprim as gp

Array = npt.NDArray[Any]
Call = Callable[[], object]
# In seconds. None stands for a peer that is not installed.
Times = dict[str, float | None]

ELEMENTS = 2**28


@dataclass
class Goal:
    """Our speed as a multiple of a yardstick's, or a share of the ceiling."""

    against: str
    yardstick: float | None
    least: float


@dataclass
class Result:
    work: str
    seconds: float
    goals: list[Goal]
    peers: Times = field(default_factory=dict)


Row = Callable[[], Iterator[Result]]


@cache
def data() -> Array:
    return np.random.default_rng(0).random(ELEMENTS, np.float32)


def wall_time(call: Call, before: Call = lambda: None, seconds: float = 0.25) -> float:
    """The median of whole calls for that long: at least three, unless one takes a second."""
    call()
    times: list[float] = []
    total = 0.0
    while total < seconds or (len(times) < 3 and max(times, default=0) < 1):
        before()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return statistics.median(times)


def queued_time(call: Call, seconds: float = 0.015) -> float:
    """The median time for each call of a batch that is queued, and then waited for once."""

    def batch(calls: int) -> float:
        gp.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        gp.synchronize()
        return (time.perf_counter() - start) / calls

    batch(1)  # which may compile
    if (once := batch(1)) > 1:  # one peer takes seconds on some shapes
        return once
    calls = min(int(seconds / once) + 1, 2000)
    return statistics.median(batch(calls) for _ in range(5 if calls > 1 else 1))


def in_turns(time_each: Callable[[], dict[str, Any]], rounds: int = 3) -> dict[str, Any]:
    """The median of each time over rounds, so that a passing disturbance falls on all of them."""
    taken = [time_each() for _ in range(rounds)]
    return {
        name: first and statistics.median(times[name] for times in taken)
        for name, first in taken[0].items()
    }


def require(right: object, work: str) -> None:
    if not right:
        raise AssertionError(f"{work} gave a wrong result")


def require_close(got: Any, wide: Any, work: str) -> None:
    require(np.allclose(got, wide, rtol=64 * np.finfo(np.float32).eps, atol=0), work)

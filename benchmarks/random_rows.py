"""Random numbers. Each peer is timed at the quicker of its calls for the job."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import ELEMENTS, Goal, Result, Row, queued_time, require, wall_time


@dataclass(frozen=True)
class Draw:
    method: str
    dtype: str
    end: int | None = None  # of integers

    def __str__(self) -> str:
        return f"{self.method}, {self.dtype}" + (f" below {self.end:,}" if self.end else "")

    def __call__(self, rng: Any, size: int) -> Any:
        bounds = (0, self.end) if self.end else ()
        return getattr(rng, self.method)(*bounds, size=size, dtype=np.dtype(self.dtype).type)


FLOATS = ("float32", "float64")
DRAWS = [Draw(method, dtype) for method in ("random", "standard_normal") for dtype in FLOATS]
DRAWS += [Draw("integers", "int32", end) for end in (256, 1000, 10**9)]
DRAWS += [Draw("integers", "int64", end) for end in (256, 1000, 10**9, 10**18)]


def check(draw: Draw, size: int, device: str) -> None:
    """NumPy has the same numbers, or for normals the CPU engine, whose fit the tests check."""
    is_normal = draw.method == "standard_normal"
    reference = gp.random.default_rng(0, "cpu") if is_normal else np.random.default_rng(0)
    drawn = draw(gp.random.default_rng(0, device), size)
    require(np.array_equal(drawn.to_numpy(), np.asarray(draw(reference, size))), str(draw))


def peer_time(draw: Draw, name: str) -> float:
    xp = peers.library(name)
    if name == "PyTorch":
        make = {"random": xp.rand, "standard_normal": xp.randn}.get(draw.method)
        make = make or partial(xp.randint, draw.end)
        return queued_time(partial(make, (ELEMENTS,), dtype=getattr(xp, draw.dtype), device="cuda"))
    legacy = replace(
        draw,
        method={"random": "random_sample", "integers": "randint"}.get(draw.method, draw.method),
    )
    return min(
        queued_time(partial(draw, xp.random.default_rng(0), ELEMENTS)),
        queued_time(partial(legacy, xp.random.RandomState(0), ELEMENTS)),
    )


def on_gpu() -> Iterator[Result]:
    for draw in DRAWS:
        check(draw, ELEMENTS, gp.get_device())
        seconds = queued_time(partial(draw, gp.random.default_rng(0), ELEMENTS))
        times = peers.time_peers(partial(peer_time, draw))
        yield Result(str(draw), seconds, [Goal("best peer", peers.best(times), 0.7)], times)


def on_cpu() -> Iterator[Result]:
    size, previous = 2**24, gp.configure(threads=2)
    for draw in DRAWS:
        check(draw, size, "cpu")
        seconds = wall_time(partial(draw, gp.random.default_rng(0, "cpu"), size))
        numpy = wall_time(partial(draw, np.random.default_rng(0), size))
        label = f"{draw}, 2^24 on 2 threads of the CPU engine"
        yield Result(label, seconds, [Goal("NumPy", numpy, 1.5)], {"NumPy": numpy})
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"A2": on_gpu}
CPU_ROWS: dict[str, Row] = {"A2-CPU": on_cpu}

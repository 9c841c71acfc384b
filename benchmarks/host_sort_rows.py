"""The CPU engine's sort on 2 threads, beside NumPy's quickest, whether or not that is stable."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks.measure import Array, Goal, Result, Row, wall_time

SHAPES = {f"10^{power}": (10**power,) for power in range(3, 8)} | {
    f"rows of {length}": (10**6 // length, length) for length in (4, 100)
}
PATTERNS: dict[str, Callable[[Array], Array]] = {
    "normal": lambda x: x,
    "sorted": np.sort,
    "reversed": lambda x: -np.sort(x),
    "10 values": lambda x: np.floor(np.abs(x) * 1e3 % 10) / 7,
    "log-normal": lambda x: np.exp(8 * x),
}


def on_each(function: Callable[[Array], Any], arrays: Array) -> None:
    for array in arrays:
        function(array)


def measure(name: str, dtype: str, pattern: str, size: str) -> Result:
    # A branch predictor would learn one short array by heart.
    count = max(10**5 // math.prod(SHAPES[size]), 1)
    normal = np.random.default_rng(0).standard_normal((count, *SHAPES[size]))
    arrays = PATTERNS[pattern](normal).astype(dtype)
    ours, theirs = partial(getattr(gp, name), device="cpu"), getattr(np, name)
    np.testing.assert_array_equal(ours(arrays[0]), theirs(arrays[0], stable=True), name)
    seconds, unstable, stable = (
        wall_time(partial(on_each, function, arrays), seconds=0.05) / count
        for function in (ours, theirs, partial(theirs, stable=True))
    )
    return Result(
        f"{name}, {dtype}, {pattern}, {size}, CPU engine, 2 threads",
        seconds,
        [Goal("NumPy", min(unstable, stable), 0.8)],
        {"NumPy": unstable, "NumPy, stable": stable},
    )


def on_cpu() -> Iterator[Result]:
    previous = gp.configure(threads=2)
    for size in SHAPES:
        for name, dtype in [("sort", "float32"), ("sort", "float64"), ("argsort", "float64")]:
            yield measure(name, dtype, "normal", size)
    for pattern in list(PATTERNS)[1:]:
        for name in ("sort", "argsort"):
            yield measure(name, "float64", pattern, "10^5")
    gp.configure(**previous)


ROWS: dict[str, Row] = {"C2-sort": on_cpu}

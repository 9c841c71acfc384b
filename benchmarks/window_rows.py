"""Rolling windows, fills and exponential means."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.keys import optional
from benchmarks.measure import ELEMENTS, Goal, Result, Row, data, queued_time, require, wall_time

CHECKED = 3 * 10**6


def against_ceiling(work: str, call: Any, a: Any, least: float) -> Result:
    """The CPU engine checks the start of the result, which nothing later affects."""
    start = slice(CHECKED * len(a) // a.size)
    wanted = call(a[start].to_numpy(), device="cpu")
    require(call(a)[start].to_numpy().tobytes() == wanted.tobytes(), work)
    rate = peers.bandwidth(writes=True)
    return Result(
        work, queued_time(partial(call, a)), [Goal("ceiling", rate and 2 * a.nbytes / rate, least)]
    )


def rolling(window: int, op: str, axis: int = -1) -> Any:
    return partial(gp.rolling, window=window, op=op, axis=axis)


def w1() -> Iterator[Result]:
    for window, least in [(16, 0.7), (1000, 0.7), (10**6, 0.45)]:
        for op in ("sum", "mean", "min", "max"):
            yield against_ceiling(
                f"rolling {op}, window {window:,}", rolling(window, op), resident(), least
            )
    for work, window, a in [
        ("window 5", 5, resident()),
        ("window 999, 2^28 - 3 from an odd address", 999, resident()[3:]),
        ("window 100, float64", 100, resident()[: ELEMENTS // 2].astype(np.float64)),
        ("window 100, rows of 10,007", 100, resident()[: 26_000 * 10_007].reshape(-1, 10_007)),
    ]:
        yield against_ceiling(f"rolling mean, {work}", rolling(window, "mean"), a, 0.9 * 0.7)


def w2() -> Iterator[Result]:
    gappy, square = gp.where(resident() < 0.3, np.nan, resident()), resident().reshape(2**14, -1)
    for work, call, a, least in [
        ("rolling std, window 1,000", rolling(1000, "std"), resident(), 0.4),
        ("rolling mean, (2^14, 2^14), axis 0, window 30", rolling(30, "mean", 0), square, 0.65),
        ("ffill, 30% NaN", gp.ffill, gappy, 0.8),
        ("ffill, 30% NaN, `limit=20`", partial(gp.ffill, limit=20), gappy, 0.7),
        ("ewm_mean, 30% NaN", partial(gp.ewm_mean, alpha=0.01), gappy, 0.1),
    ]:
        yield against_ceiling(work, call, a, least)


def w3() -> Iterator[Result]:
    line, theirs = resident()[: 2**24], None
    ours = partial(gp.rolling, line, 101, "median", center=True)
    if cupy := peers.library("CuPy"):
        call = partial(optional("cupyx.scipy.ndimage").median_filter, cupy.from_dlpack(line), 101)
        require(gp.array_equal(ours()[50:-50], call()[50:-50]), "rolling median")
        theirs = queued_time(call)
    yield Result(
        "rolling median, 2^24, window 101",
        queued_time(ours),
        [Goal("CuPy", theirs, 4)],
        {"CuPy": theirs},
    )

    line, theirs, span = resident()[: 2**26], None, np.timedelta64(1, "s")
    times = gp.random.default_rng(0).integers(0, 2001, 2**26).cumsum().view("M8[us]")
    ours = partial(gp.rolling, line, span, times=times)
    if pd := optional("pandas"):
        call = pd.Series(line.to_numpy(), times.to_numpy()).rolling("1s").mean
        require(np.allclose(ours().to_numpy(), call(), rtol=1e-5), "rolling mean over times")
        theirs = wall_time(call, seconds=0)
    work = "rolling mean over `times`, 2^26, about 1,000 a window"
    yield Result(work, queued_time(ours), [Goal("pandas", theirs, 200)], {"pandas": theirs})


def w4() -> Iterator[Result]:
    previous, bottleneck, line = gp.configure(threads=2), optional("bottleneck"), data()[: 2**24]
    for op, least in [("mean", 1.5), ("std", 1.5), ("median", 1.5), ("max", 4)]:
        ours, theirs = partial(gp.rolling, line, 1000, op, device="cpu"), None
        require(np.isclose(ours()[-1], getattr(np, op)(line[-1000:])), op)
        if bottleneck:
            theirs = wall_time(partial(getattr(bottleneck, f"move_{op}"), line, 1000))
        work = f"rolling {op}, 2^24, window 1,000, CPU engine, 2 threads"
        yield Result(
            work, wall_time(ours), [Goal("Bottleneck", theirs, least)], {"Bottleneck": theirs}
        )
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"W1": w1, "W2": w2, "W3": w3}
CPU_ROWS: dict[str, Row] = {"W4": w4}

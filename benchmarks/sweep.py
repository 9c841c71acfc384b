"""Times many sizes, shapes, views and dtypes on the GPU, and lists those where a peer is faster."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers, report
from benchmarks.device_rows import Work, random_as, resident
from benchmarks.measure import ELEMENTS, Times, in_turns, queued_time

PLOT = peers.ROOT / "docs/speed.png"
PLOTTED = ["sum", "cumsum", "compress", "sort"]
POWERS = range(10, 31, 2)
DTYPES = ["?", "i1", "u1", "i2", "i4", "i8", "f2", ml_dtypes.bfloat16, "f8", "c8", "c16"]
SHAPES = [(-1, 3), (3, -1), (-1, 33), (33, -1), (-1, 1000), (1000, -1), (257, 257, -1)]


def is_torch(xp: Any) -> bool:
    return bool(xp.__name__ == "torch")


def histogram(xp: Any, x: Any) -> Any:
    return xp.histc(x, 256, 0, 1) if is_torch(xp) else xp.histogram(x, 256, (0, 1))


def argsort(xp: Any, x: Any, axis: int = 0) -> Any:
    return xp.argsort(x, dim=axis, stable=True) if is_torch(xp) else xp.argsort(x, axis)


def along(name: str) -> Work:
    def work(xp: Any, x: Any, axis: int = 0) -> Any:
        return getattr(xp, "amax" if is_torch(xp) and name == "max" else name)(x, axis)

    return work


# Each takes the library, an array, and perhaps an axis.
WORKS: dict[str, Work] = {
    **{name: along(name) for name in ("sum", "max", "argmax", "var", "cumsum", "sort")},
    "argsort": argsort,
    "dot": lambda xp, x: xp.dot(x, x),
    "astype": lambda xp, x: x.half() if is_torch(xp) else x.astype("f2"),
    "add": lambda xp, x: x + x,
    "compress": lambda xp, x: x[x > 0.5],
    "histogram": histogram,
    "topk": lambda xp, x: xp.topk(x, 100),
    "add a line": lambda xp, x, axis: x + (x[0] if axis else x[..., :1]),
    "transpose": lambda xp, x: x.T.contiguous() if is_torch(xp) else x.T.copy(),
    "matmul": lambda xp, x: x @ x,
}
ORDERING = ["max", "argmax", "sort", "argsort", "compress", "topk"]
ON_LINES = [name for name in WORKS if name not in ("add a line", "transpose", "matmul")]


class Case(NamedTuple):
    name: str
    label: str
    array: gp.DeviceArray
    axis: tuple[int, ...] = ()


def cases() -> Iterator[Case]:
    for power in POWERS:
        x = resident()[: 2**power]
        if len(x) < 2**power:
            x = (gp.zeros((2**power // len(x), 1), "f4") + x).ravel()
        yield from (Case(name, f"2^{power}", x) for name in (ON_LINES if power <= 28 else PLOTTED))
    for label, x in [
        ("2^26 - 1", resident()[: 2**26 - 1]),
        ("2^26, misaligned", resident()[1 : 2**26 + 1]),
    ]:
        yield from (Case(name, label, x) for name in ON_LINES)
    for dtype in DTYPES:
        x = random_as(dtype)[: 2**26].copy()
        names = ["sum", "cumsum", "add", *([] if x.dtype.kind == "c" else ORDERING)]
        yield from (Case(name, f"2^26 {x.dtype}", x) for name in names)
    for shape in SHAPES:
        x = resident()[: 2**25 - 2**25 % -math.prod(shape)].reshape(shape)
        for axis in range(x.ndim):
            label = f"{x.shape}, axis {axis}"
            yield from (
                Case(name, label, x, (axis,))
                for name in ("sum", "argmax", "cumsum", "sort", "add a line")
            )
        yield from [Case("transpose", str(x.shape), x)] * (x.ndim == 2)
    for square in [(64, 64), (257, 257), (1000, 1000), (2**16, 4, 4), (1000, 33, 33)]:
        yield Case("matmul", str(square), resident()[: math.prod(square)].reshape(square))


def peer_time(case: Case, peer: str) -> float | None:
    """CuPy compiles a kernel for each dtype and rank, so it takes only lines of float32."""
    xp = peers.library(peer)
    if peer == "CuPy" and (case.array.dtype != "f4" or case.array.ndim > 1 or case.name == "topk"):
        return None
    try:
        return queued_time(
            partial(WORKS[case.name], xp, xp.from_dlpack(case.array), *case.axis), 0.002
        )
    except (RuntimeError, NotImplementedError):  # PyTorch lacks some dtypes
        return None


def time_case(case: Case) -> Times:
    ours = queued_time(partial(WORKS[case.name], gp, case.array, *case.axis), 0.002)
    return {"gpuprim": ours} | peers.time_peers(partial(peer_time, case))


def plot(results: dict[tuple[str, str], Times]) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, len(PLOTTED), figsize=(11, 3), sharey=True, layout="constrained")
    for axis, name in zip(axes, PLOTTED, strict=True):
        for library in ("gpuprim", *peers.MODULES):
            times = np.array([results[name, f"2^{power}"][library] for power in POWERS], float)
            sizes = 2.0 ** np.array(POWERS)
            axis.loglog(sizes, 4 * sizes / times / 1e9, marker=".", label=library)
        axis.set(title=name, xlabel="float32 elements")
        axis.set_xscale("log", base=2)
    axes[0].set(ylabel="GB/s of input")
    axes[0].legend()
    figure.savefig(PLOT, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument(
        "--write", action="store_true", help="update docs/performance.md and its plot"
    )
    writes = parser.parse_args().write
    gp.set_device("cuda")
    results, lines = {}, ["| work | gpuprim | the faster peer |", "|---|---|---|"]
    for case in cases():
        times = in_turns(partial(time_case, case), 3 if case.array.size < ELEMENTS else 1)
        results[case.name, case.label], ours = times, times["gpuprim"]
        if (best := peers.best(times)) and 1.1 * best < ours:
            peer = next(name for name, seconds in times.items() if seconds == best)
            cells = (
                f"{case.name}, {case.label}",
                report.duration(ours),
                f"{peer} {report.duration(best)}",
            )
            lines.append(f"| {' | '.join(cells)} |")
            print(lines[-1], flush=True)
    print(summary := f"A peer is over 10% faster in {len(lines) - 2} of {len(results)} cases.")
    if writes:
        report.write_page("sweep", "\n".join([summary, "", *lines]))
        plot(results)


if __name__ == "__main__":
    main()

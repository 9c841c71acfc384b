"""Plots speed against size on the GPU, beside CuPy and PyTorch, into docs/speed.png."""

from __future__ import annotations

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import Work, resident
from benchmarks.measure import Times, queued_time

PLOT = peers.ROOT / "docs/speed.png"
SIZES = 2 ** np.arange(10, 29, 2)
WORKS: dict[str, Work] = {
    "sum": lambda xp, x: xp.sum(x),
    "cumsum": lambda xp, x: xp.cumsum(x, 0),
    "x[x > 0.5]": lambda xp, x: x[x > 0.5],
    "sort": lambda xp, x: xp.sort(x),
}


def times(work: Work, size: int) -> Times:
    x = resident()[:size]
    ours = queued_time(partial(work, gp, x))
    return {"gpuprim": ours} | peers.time_peers(partial(peers.borrowed_time, work, x))


def main() -> None:
    gp.set_device("cuda")
    figure, axes = plt.subplots(1, len(WORKS), figsize=(11, 3), sharey=True, layout="constrained")
    for axis, (name, work) in zip(axes, WORKS.items(), strict=True):
        taken = [times(work, size) for size in SIZES.tolist()]
        for library in taken[0]:
            seconds = np.array([each[library] for each in taken], float)
            axis.loglog(SIZES, 4 * SIZES / seconds / 1e9, marker=".", label=library)
        axis.set(title=name, xlabel="float32 elements")
        axis.set_xscale("log", base=2)
    axes[0].set(ylabel="GB/s of input")
    axes[0].legend()
    figure.savefig(PLOT, dpi=90)


if __name__ == "__main__":
    main()

"""Users' own CUDA."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import random_as, resident
from benchmarks.measure import Goal, Result, Row, queued_time, require

SAXPY = """extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    const int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k < n) y[k] += a * x[k];
}"""


def launch() -> Iterator[Result]:
    kernel, x, y = gp.Kernel(SAXPY, "saxpy"), gp.ones(1000, "f4"), gp.zeros(1000, "f4")
    kernel[4, 256](2.0, x, y, 1000)
    require(gp.all(y == 2), "Kernel")
    theirs = None
    if cupy := peers.library("CuPy"):
        arguments = np.float32(2), cupy.ones(1000, "f4"), cupy.zeros(1000, "f4"), np.int32(1000)
        raw = cupy.RawKernel(SAXPY, "saxpy")
        theirs = queued_time(lambda: raw((4,), (256,), arguments))
    ours = queued_time(lambda: kernel[4, 256](2.0, x, y, 1000))
    yield Result("a cached `Kernel`", ours, [Goal("CuPy", theirs, 1)], {"CuPy's RawKernel": theirs})


def elementwise() -> Iterator[Result]:
    rate, x = peers.bandwidth(writes=True), resident()
    for label, arrays in {
        "float32": (x, x[::-1].copy()),
        "float16": (x.astype("f2"), x[::-1].astype("f2").copy()),
        "a row added to each": (x.reshape(2**14, -1), x[: 2**14]),
    }.items():
        call = partial(gp.elementwise, "a * x + y", a=2.0, x=arrays[0], y=arrays[1])
        require(gp.all(call() == 2 * arrays[0] + arrays[1]), "elementwise")
        ceiling = rate and (2 * arrays[0].nbytes + arrays[1].nbytes) / rate
        yield Result(f"`a * x + y`, {label}", queued_time(call), [Goal("ceiling", ceiling, 0.9)])


def operator() -> Iterator[Result]:
    for dtype, expression, name in [("f4", "a + b", "add"), ("i4", "a > b ? a : b", "max")]:
        values, op = random_as(dtype), gp.Operator(expression)
        require(gp.all(gp.scan(values, op) == gp.scan(values, name)), "Operator")
        ours, built_in = (queued_time(partial(gp.scan, values, each)) for each in (op, name))
        work = f"scan of {values.dtype} with `{expression}`"
        yield Result(work, ours, [Goal("built-in", built_in, 0.9)], {"built-in": built_in})


ROWS: dict[str, Row] = {"launch": launch, "elementwise": elementwise, "operator": operator}

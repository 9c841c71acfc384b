"""Matrix products. PyTorch's are cuBLAS's."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.device_rows import random_as
from benchmarks.measure import Goal, Result, Row, in_turns, queued_time, require

SIDE = 4096


def compare(dtype: str, peer: str, label: str, least: float) -> Result:
    a, b = (random_as(dtype).reshape(-1, SIDE, SIDE)[k].copy() for k in range(2))
    rows, got = a[::512].to_numpy(), (a @ b)[::512].to_numpy()
    if got.dtype.kind == "f":
        wide = rows.astype(float) @ b.to_numpy().astype(float)
        require(np.allclose(got, wide, rtol=1e-3 if dtype == "f2" else 1e-5, atol=0), "matmul")
    else:
        require(np.array_equal(got, rows @ b.to_numpy().copy(order="F")), "matmul")
    xp: Any = peers.library(peer)
    calls = {"ours": partial(operator.matmul, a, b)}
    if xp:
        calls[peer] = partial(operator.matmul, xp.from_dlpack(a), xp.from_dlpack(b))
    # The clock falls as the GPU heats.
    times = in_turns(lambda: {name: queued_time(call) for name, call in calls.items()})
    ours, time = times["ours"], times.get(peer)
    return Result(f"matmul 4096^3, {a.dtype}", ours, [Goal(label, time, least)], {label: time})


def d18() -> Iterator[Result]:
    for dtype in ("f4", "f8", "f2"):
        yield compare(dtype, "PyTorch", "cuBLAS", 0.97)


def d19() -> Iterator[Result]:
    for dtype, least in [("i4", 2.5), ("i1", 1), ("i8", 1)]:
        yield compare(dtype, "CuPy", "CuPy", least)


ROWS: dict[str, Row] = {"D18": d18, "D19": d19}

"""Elementwise functions of arrays that are on the GPU."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import Work, against_ceiling, calling, resident, with_peers
from benchmarks.measure import Result, Row

NAMED: dict[str, Work] = {
    **{name: calling(name) for name in ("exp", "log", "sin", "tanh")},
    "`x ** 3`": lambda xp, x: x**3,
    "clip": calling("clip", 0.25, 0.75),
}
OTHERS: dict[str, Work] = {
    **{name: calling(name) for name in ("expm1", "log1p", "tan", "arcsin", "arcsinh")},
    "`x ** 1.7`": lambda xp, x: x**1.7,
}


def converted(label: str, work: Work, values: gp.DeviceArray) -> Result:
    result = against_ceiling(label, work, [values], 0.85)
    if peers.library("PyTorch") is not None:
        result.peers["PyTorch"] = peers.borrowed_time(work, values, "PyTorch")
    return result


def functions() -> Iterator[Result]:
    for label, work in (NAMED | OTHERS).items():
        yield with_peers(label, work, 0.85)
    yield converted("sin, 2^28 - 3 from an odd address", NAMED["sin"], resident()[3:])
    yield converted("sin, of up to 10^4", NAMED["sin"], resident() * 1e4)
    for dtype, name in [("f8", "exp"), ("f8", "log"), ("f8", "sin"), ("f2", "exp"), ("f2", "tanh")]:
        values = resident()[: 2**30 // np.dtype(dtype).itemsize].astype(dtype)
        yield converted(f"{name}, {values.dtype}", NAMED[name], values)


def formulas() -> Iterator[Result]:
    """These take several kernels, so each can reach only a share of the ceiling."""
    yield with_peers("nan_to_num", calling("nan_to_num"), 0.25)
    yield with_peers("isclose", calling("isclose"), 0.1, operands=2)
    yield with_peers(
        "einsum ij,ij->i", lambda xp, x, y: xp.einsum("ij,ij->i", x, y), 0.85, (2**14, 2**14), 2
    )


def times() -> Iterator[Result]:
    ticks = (resident()[: 2**27] * 2**30).astype("i8")
    dates, steps = ticks.view("M8[s]"), ticks.astype("m8[ms]")
    yield against_ceiling("seconds + milliseconds", calling("add"), [dates, steps], 0.5)
    yield against_ceiling("seconds to months", calling("astype", "M8[M]"), [dates], 0.25)


ROWS: dict[str, Row] = {"A1": functions, "formulas": formulas, "times": times}

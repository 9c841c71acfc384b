"""softmax, and reductions that mask, skip or give two results."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import Work, against_ceiling, resident
from benchmarks.measure import Goal, Result, Row, data, queued_time


def beside_pytorch(label: str, work: Work, theirs: Work, arrays: list[Any], least: float) -> Result:
    result = against_ceiling(label, work, arrays, 0)
    torch = peers.library("PyTorch")
    seconds = torch and queued_time(partial(theirs, torch, *map(torch.from_dlpack, arrays)))
    result.goals, result.peers = [Goal("PyTorch", seconds, least)], {"PyTorch": seconds}
    return result


def exponentials(name: str, shape: tuple[int, int], axis: int, dtype: Any, least: float) -> Result:
    def work(xp: Any, values: Any) -> Any:
        return getattr(xp, name)(values, axis)

    logits = gp.to_device(data()[: math.prod(shape)].reshape(shape) * 20).astype(dtype)
    return beside_pytorch(
        f"{name}, {logits.dtype} {shape}, axis {axis}", work, work, [logits], least
    )


def a3() -> Iterator[Result]:
    for shape in (64, 128256), (1, 128256):
        yield exponentials("softmax", shape, 1, "f4", 1)


def softmax() -> Iterator[Result]:
    for shape, axis in [
        ((63, 50257), 1),
        ((2**16, 1000), 1),
        ((2**20, 10), 1),
        ((2**13, 2**13), 0),
    ]:
        yield exponentials("softmax", shape, axis, "f4", 0.6)
    for dtype in ml_dtypes.bfloat16, "f8":
        yield exponentials("softmax", (64, 128256), 1, dtype, 0.6)
    yield exponentials("logsumexp", (2**10, 2**16), 1, "f4", 1)


def statistics() -> Iterator[Result]:
    values = resident()
    mask = values.astype(np.float16) > 0.5
    yield against_ceiling(
        "mean with a mask", lambda xp, x, m: xp.mean(x, where=m), [values, mask], 0.8
    )
    yield against_ceiling(
        "prod with a mask", lambda xp, x, m: xp.prod(x, where=m), [values, mask], 0.25
    )
    yield against_ceiling("nanvar", lambda xp, x: xp.nanvar(x), [values], 0.25)
    yield against_ceiling("nancumsum", lambda xp, x: xp.nancumsum(x), [values], 0.25)
    yield against_ceiling("diff", lambda xp, x: xp.diff(x), [values], 0.6)
    yield beside_pytorch(
        "minmax", lambda xp, x: xp.minmax(x)[0], lambda xp, x: xp.aminmax(x), [values], 0.9
    )


ROWS: dict[str, Row] = {"A3": a3, "softmax": softmax, "statistics": statistics}

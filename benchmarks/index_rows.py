"""Gathering and scattering by index, on arrays that are already on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from operator import getitem, setitem

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.measure import Goal, Result, Row, queued_time, require

# A gather may take 1.15 times as long as the best peer's, which checks no index on the host.
LEAST = 1 / 1.15


def part(shape: tuple[int, ...]) -> gp.DeviceArray:
    array: gp.DeviceArray = resident()[: np.prod(shape)].reshape(shape).copy()
    return array


def places(bound: int, shape: int | tuple[int, ...]) -> gp.DeviceArray:
    return gp.to_device(np.random.default_rng(0).integers(0, bound, shape))


def take() -> Iterator[Result]:
    """Gathers by one index are among the sweep's cliffs."""
    label, square, indices = "`x[i, j]` of 2^24", part((8192, 8192)), places(8192, (2, 2**24))
    wanted = square.to_numpy()[tuple(indices.to_numpy())]
    require(np.array_equal(square[tuple(indices)].to_numpy(), wanted), label)

    def time_one(name: str) -> float:
        theirs, pair = map(peers.library(name).from_dlpack, (square, indices))
        return queued_time(partial(getitem, theirs, tuple(pair)))

    times = peers.time_peers(time_one)
    goal = Goal("best GPU peer", peers.best(times), LEAST)
    yield Result(label, queued_time(partial(getitem, square, tuple(indices))), [goal], times)


def pytorch_put_time(arrays: list[gp.DeviceArray], repeatable: bool) -> float | None:
    torch = peers.library("PyTorch")
    if torch is None:
        return None
    target, indices, values = map(torch.from_dlpack, arrays)
    with peers.pytorch_mode(repeatable):
        return queued_time(partial(target.index_put_, (indices,), values))


def put() -> Iterator[Result]:
    for label, shape, count in [
        ("2^24 elements into 2^26", (2**26,), 2**24),
        ("2^24 elements into 256", (256,), 2**24),
        ("1,000 elements into 2^26", (2**26,), 1000),
        ("65,536 rows into (50000, 768)", (50_000, 768), 2**16),
    ]:
        arrays = [gp.zeros(shape, "f4"), places(shape[0], count), part((count, *shape[1:]))]
        wanted = arrays[0].to_numpy()
        wanted[arrays[1].to_numpy()] = arrays[2].to_numpy()
        seconds = queued_time(partial(setitem, *arrays))
        require(np.array_equal(arrays[0].to_numpy(), wanted), label)
        goal = Goal("repeatable PyTorch", pytorch_put_time(arrays, True), 1)
        times = {"PyTorch": pytorch_put_time(arrays, False)}
        yield Result(f"`x[i] = v`, {label}", seconds, [goal], times)


ROWS: dict[str, Row] = {"take": take, "put": put}

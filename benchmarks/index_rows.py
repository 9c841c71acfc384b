"""Gathering and scattering by index, on arrays that are already on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import getitem, setitem
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.measure import Goal, Result, Row, Times, queued_time, require

# A gather may take 1.15 times as long as the best peer's, which checks no index on the host.
LEAST = 1 / 1.15


def part(shape: tuple[int, ...], dtype: str = "f4") -> gp.DeviceArray:
    array: gp.DeviceArray = resident()[: np.prod(shape)].reshape(shape).astype(dtype)
    return array


def places(bound: int, shape: int | tuple[int, ...]) -> gp.DeviceArray:
    return gp.to_device(np.random.default_rng(0).integers(0, bound, shape))


def peer_times(work: Callable[..., Any], *arrays: gp.DeviceArray) -> Times:
    def time_one(name: str) -> float:
        xp = peers.library(name)
        return queued_time(partial(work, xp, *map(xp.from_dlpack, arrays)))

    return peers.time_peers(time_one)


def gathering(label: str, work: Callable[..., Any], *arrays: gp.DeviceArray) -> Result:
    wanted = work(np, *map(np.asarray, arrays))
    require(np.array_equal(work(gp, *arrays).to_numpy(), wanted), label)
    times = peer_times(work, *arrays)
    goal = Goal("best GPU peer", peers.best(times), LEAST)
    return Result(label, queued_time(partial(work, gp, *arrays)), [goal], times)


def by_index(xp: Any, array: Any, *indices: Any) -> Any:
    return getitem(array, indices)


def along_rows(xp: Any, array: Any, indices: Any) -> Any:
    if xp.__name__ == "torch":
        return array.gather(1, indices)
    return xp.take_along_axis(array, indices, 1)


def take() -> Iterator[Result]:
    square = part((8192, 8192))
    yield gathering("16 rows of a transposed array", by_index, square.T, places(8192, 16))
    yield gathering("4 rows of a cropped array", by_index, square[1:-1, 1:-1], places(8190, 4))
    yield gathering("`x[i]` of 10^5", by_index, part((10**5,)), places(10**5, 10**5))
    yield gathering("`x[i, j]` of 2^24", by_index, square, *places(8192, (2, 2**24)))
    table = part((50_000, 4096), "f2")
    yield gathering("8,192 rows of float16 (50000, 4096)", by_index, table, places(50_000, 8192))
    shape = (2**15, 1024)
    yield gathering("take_along_axis, 2^25", along_rows, part(shape), places(1024, shape))


def pytorch_put_time(arrays: list[gp.DeviceArray], repeatable: bool) -> float | None:
    torch = peers.library("PyTorch")
    if torch is None:
        return None
    target, indices, values = map(torch.from_dlpack, arrays)
    torch.use_deterministic_algorithms(repeatable)
    seconds = queued_time(partial(target.index_put_, (indices,), values))
    torch.use_deterministic_algorithms(False)
    return seconds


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

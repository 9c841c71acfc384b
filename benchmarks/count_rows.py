"""Counting and scatter-adding, on arrays that are already on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import against_ceiling, resident
from benchmarks.measure import Goal, Result, Row, queued_time, require, require_close


def histogram(xp: Any, values: Any) -> Any:
    if xp.__name__ == "torch":
        return xp.histc(values, 256, 0, 1)
    return xp.histogram(values, 256, (0, 1))[0]


def bincount(xp: Any, keys: Any) -> Any:
    return gp.bincount(keys, length=256) if xp is gp else xp.bincount(keys, minlength=256)


def beside_peers(label: str, work: Any, array: gp.DeviceArray) -> Result:
    result = against_ceiling(label, work, [array], 0.85)
    result.peers = peers.time_peers(partial(peers.borrowed_time, work, array))
    return result


def d11() -> Iterator[Result]:
    result = beside_peers("histogram, 256 bins", histogram, resident())
    result.peers["CUB"] = peers.yardstick_time("cub_histogram")
    yield result


def d12() -> Iterator[Result]:
    for label, spread in [("uniform", 256), ("all equal", 0)]:
        keys = (resident() * spread).astype("i4")
        yield beside_peers(f"bincount, int32, `length=256`, {label}", bincount, keys)


def pytorch_add_time(indices: gp.DeviceArray, repeatable: bool) -> float | None:
    torch = peers.library("PyTorch")
    if torch is None:
        return None
    target = torch.zeros(2**20, device="cuda")
    with peers.pytorch_mode(repeatable):
        return queued_time(
            partial(target.index_add_, 0, torch.from_dlpack(indices), resident("PyTorch"))
        )


def add_time(indices: gp.DeviceArray) -> float:
    target = gp.zeros(2**20, "f4")
    gp.add_at(target, indices, resident())
    require_close(target, np.bincount(indices.to_numpy(), resident().to_numpy(), 2**20), "add_at")
    again = gp.zeros(2**20, "f4")
    gp.add_at(again, indices[::-1], resident()[::-1])
    require(np.array_equal(again, target), "add_at, backward")
    return queued_time(partial(gp.add_at, target, indices, resident()))


def d13() -> Iterator[Result]:
    indices = (resident()[::-1] * 2**20).astype("i8")
    repeatable, atomic = (pytorch_add_time(indices, mode) for mode in (True, False))
    uniform = add_time(indices)
    times = {"PyTorch's repeatable mode": repeatable, "PyTorch's atomics": atomic}
    goals = [Goal("repeatable PyTorch", repeatable, 6), Goal("PyTorch's atomics", atomic, 0.6)]
    yield Result("add_at, 2^20 bins, uniform", uniform, goals, times)
    yield Result("add_at, all into one bin", add_time(indices * 0), [Goal("uniform", uniform, 1)])


NORMAL_RANGE = (-4, 4)


def beside_histc(label: str, size: int, all_bins: list[int]) -> Iterator[Result]:
    host = np.random.default_rng(0).standard_normal(size, np.float32)
    values, torch = gp.to_device(host), peers.library("PyTorch")
    inside = np.sort(host[(host >= NORMAL_RANGE[0]) & (host <= NORMAL_RANGE[1])])
    for bins in all_bins:
        work = f"histogram of {label} normal values, {bins:,} bins"
        ours = partial(gp.histogram, values, bins, NORMAL_RANGE)
        edges = np.histogram_bin_edges(host, bins, NORMAL_RANGE)
        counts = np.diff(np.searchsorted(inside, edges[:-1]), append=len(inside))
        require(all(map(np.array_equal, ours(), (counts, edges))), work)
        theirs = torch and queued_time(
            partial(torch.histc, torch.from_dlpack(values), bins, *NORMAL_RANGE)
        )
        goal = Goal("PyTorch", theirs, 0.87)  # at most 1.15 times as long
        yield Result(work, queued_time(ours), [goal], {"PyTorch": theirs})


def many_bins() -> Iterator[Result]:
    yield from beside_histc("2^26", 2**26, [10**5, 10**6, 10**7])
    yield from beside_histc("1,000", 1000, [256, 50_000, 10**6])


def grid_counts(bins: int, ends: tuple[int, int], xp: Any, *columns: Any) -> Any:
    if len(columns) == 2:
        return xp.histogram2d(*columns, bins, [ends, ends])[0]
    return xp.histogramdd(columns, bins, [ends] * len(columns))[0]


def grids() -> Iterator[Result]:
    half = resident().size // 2
    uniform = [resident()[:half], resident()[half:]]
    work = partial(grid_counts, 256, (0, 1))
    result = against_ceiling("histogram2d, 2^27 uniform points, 256 x 256", work, uniform, 0.25)
    if cupy := peers.library("CuPy"):
        result.peers["CuPy"] = queued_time(partial(work, cupy, *map(cupy.from_dlpack, uniform)))
    yield result
    normal = list(gp.random.default_rng(0).standard_normal((2, half), np.float32))
    for label, ends, columns in [
        ("normal", NORMAL_RANGE, normal),
        ("all in one cell", (0, 1), [column * 0 + 0.3 for column in uniform]),
        ("all on edges", (0, 256), [gp.floor(column * 256) for column in uniform]),
        ("the columns of a matrix", (0, 1), list(resident().reshape(-1, 2).T)),
    ]:
        work = partial(grid_counts, 256, ends)
        yield against_ceiling(f"histogram2d, 256 x 256, {label}", work, columns, 0.25)
    odd = [resident()[1 : half - 2], resident()[half + 3 :]]
    for bins, least in [(10, 0.25), (251, 0.25), (512, 0.15), (2000, 0.1)]:
        work = partial(grid_counts, bins, (0, 1))
        yield against_ceiling(f"histogram2d, 2^27 - 3 points, {bins} x {bins}", work, odd, least)
    thirds = list(resident()[1:].reshape(3, -1))
    work = partial(grid_counts, 32, (0, 1))
    yield against_ceiling("histogramdd, 2^28 / 3 points, 32 x 32 x 32", work, thirds, 0.25)


def line_counts(bins: int, axis: int, xp: Any, array: Any) -> Any:
    if array.dtype.kind == "f":
        return xp.histogram(array, bins, (0, 1), axis=axis)[0]
    return xp.bincount(array, length=bins, axis=axis)


def lines() -> Iterator[Result]:
    for shape, axis, bins, least in [
        ((16384, 16384), 1, 256, 0.8),
        ((16381, 16383), 1, 251, 0.8),
        ((3, 89478485), 1, 256, 0.8),
        ((16384, 16384), 0, 256, 0.6),
        ((89478485, 3), 0, 256, 0.6),
        ((2**19, 512), 1, 256, 0.6),
        ((2**24, 16), 1, 8, 0.5),
    ]:
        keys = (resident()[: shape[0] * shape[1]] * bins).astype("i4").reshape(shape)
        label = f"bincount, int32 {shape} along axis {axis}, {bins} bins"
        yield against_ceiling(label, partial(line_counts, bins, axis), [keys], least)
    work, square = partial(line_counts, 256, 1), resident().reshape(2**14, -1)
    yield against_ceiling(
        "bincount along axis 1, all equal", work, [(square * 0).astype("i4")], 0.8
    )
    yield against_ceiling("histogram along axis 1, 256 bins", work, [square], 0.6)


def g5() -> Iterator[Result]:
    yield from grids()
    yield from lines()


ROWS: dict[str, Row] = {"D11": d11, "D12": d12, "D13": d13, "bins": many_bins, "G5": g5}

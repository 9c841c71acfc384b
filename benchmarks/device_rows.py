"""Arrays that are already on the GPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import (
    ELEMENTS,
    Array,
    Goal,
    Result,
    Row,
    data,
    queued_time,
    require,
    wall_time,
)

# Called with gpuprim or a peer, and one or two of its arrays.
Work = Callable[..., Any]

SHAPES = {
    "(2^14, 2^14)": (2**14, 2**14),
    "(2^26, 4)": (2**26, 4),
    "(4, 2^26)": (4, 2**26),
    "(2^21, 128)": (2**21, 128),
}
ODD_SHAPE = (5003, 53653)
SIZED_2_TO_8 = ["i2", "u2", "f2", ml_dtypes.bfloat16, "i4", "u4", "f4", "i8", "u8", "f8", "c8"]


@cache
def resident(peer: str | None = None) -> Any:
    return peers.upload(peer, data()) if peer else gp.to_device(data())


def random_as(dtype: Any) -> gp.DeviceArray:
    """Floats in [0, 1), and integers and bools with random low bits."""
    exact = np.dtype(dtype).kind in "biu"
    source = (
        gp.to_device(data().view("i4") & 1 if dtype == "?" else data().view("i4"))
        if exact
        else resident()
    )
    return source.astype(dtype)


def bytes_of(array: gp.DeviceArray) -> Array:
    return array.to_numpy().reshape(-1).view("u1")


def against_ceiling(label: str, work: Work, arrays: list[gp.DeviceArray], least: float) -> Result:
    """The CPU engine, which the tests compare with NumPy, checks the result."""
    result = work(gp, *arrays)
    expected = work(gp, *(gp.to_device(array, "cpu") for array in arrays))
    require(np.array_equal(bytes_of(result), bytes_of(expected)), label)
    read = sum(array.nbytes for array in arrays)
    rate = peers.bandwidth(writes=result.nbytes > read / 20)
    ceiling = rate and (read + result.nbytes) / rate
    return Result(label, queued_time(partial(work, gp, *arrays)), [Goal("ceiling", ceiling, least)])


def with_peers(
    label: str, work: Work, least: float, shape: tuple[int, ...] = (ELEMENTS,), operands: int = 1
) -> Result:
    def arrays(peer: str | None) -> list[Any]:
        first = resident(peer)[: math.prod(shape)].reshape(shape)
        copy = first.clone if peer == "PyTorch" else first.copy
        return [first, *(copy() for _ in range(operands - 1))]

    result = against_ceiling(label, work, arrays(None), least)
    result.peers = peers.time_peers(
        lambda peer: queued_time(partial(work, peers.library(peer), *arrays(peer)))
    )
    return result


def calling(name: str, *extra: Any) -> Work:
    return lambda xp, *arrays: getattr(xp, name)(*arrays, *extra)


def d1() -> Iterator[Result]:
    for name in ("sum", "max", "argmax"):
        result = with_peers(name, calling(name), 0.96)
        result.peers["CUB"] = peers.yardstick_time(f"cub_{name}")
        yield result
    yield with_peers("dot", calling("dot"), 0.96, operands=2)


def along_each_axis(name: str, least: float, least_if_odd: float) -> Iterator[Result]:
    for (label, shape), axis in itertools.product(SHAPES.items(), (0, 1)):
        yield with_peers(f"{name}, {label}, axis {axis}", calling(name, axis), least, shape)
    yield with_peers(f"{name}, {ODD_SHAPE}, axis 0", calling(name, 0), least_if_odd, ODD_SHAPE)


def d3() -> Iterator[Result]:
    result = with_peers("cumsum", calling("cumsum", 0), 0.86)
    result.peers["CUB"] = peers.yardstick_time("cub_cumsum")
    result.goals.append(Goal("CUB", result.peers["CUB"], 1))
    yield result
    for dtype in ["?", "i1", "u1", *SIZED_2_TO_8, "c16"]:
        values = random_as(dtype)
        for name, least in [("sum", 0.7), ("cumsum", 0.85)] if dtype != "f4" else ():
            yield against_ceiling(f"{name}, {values.dtype}", calling(name), [values], least)


def d5() -> Iterator[Result]:
    def to_half(xp: Any, values: Any) -> Any:
        return values.half() if xp.__name__ == "torch" else values.astype("f2")

    yield with_peers("astype, float32 to float16", to_half, 0.93)
    rate, results = peers.bandwidth(writes=True), []
    for source in SIZED_2_TO_8:
        values = random_as(source)
        small = gp.astype(data()[: 2**20] * 100, source)
        for target in (np.dtype(other) for other in SIZED_2_TO_8 if other != source):
            label = f"astype, {values.dtype} to {target}"
            expected = gp.astype(small, target, device="cpu")
            require(gp.astype(small, target).tobytes() == expected.tobytes(), label)
            ceiling = rate and ELEMENTS * (values.itemsize + target.itemsize) / rate
            seconds = queued_time(partial(values.astype, target))
            results.append(Result(label, seconds, [Goal("ceiling", ceiling, 0.93)]))
    results.sort(key=lambda result: (result.goals[0].yardstick or 1) / result.seconds)
    for rank, result in [("slowest", results[0]), ("median", results[len(results) // 2])]:
        result.work += f" ({rank} of {len(results)} pairs)"
        yield result


def d6() -> Iterator[Result]:
    values = data()[:1000]
    ours = gp.to_device(values)
    require(np.array_equal(gp.cumsum(ours), gp.cumsum(values, device="cpu")), "cumsum")
    times = peers.time_peers(
        lambda peer: queued_time(partial(peers.library(peer).cumsum, peers.upload(peer, values), 0))
    )
    seconds = queued_time(partial(gp.cumsum, ours, 0))
    yield Result(
        "cumsum, 1,000 elements", seconds, [Goal("best GPU peer", peers.best(times), 2)], times
    )


def d21() -> Iterator[Result]:
    yield with_peers("`x + y`", lambda xp, x, y: x + y, 0.9, operands=2)
    yield with_peers("`x * 2.0`", lambda xp, x: x * 2.0, 0.9)
    yield with_peers("`x > 0`", lambda xp, x: x > 0, 0.9)


def tensor() -> Iterator[Result]:
    torch, values = peers.library("PyTorch"), data()[:1000]
    if torch is None:
        yield Result("cumsum of a PyTorch tensor", math.nan, [Goal("PyTorch", None, 1)])
        return
    theirs = peers.upload("PyTorch", values)
    require(np.array_equal(gp.cumsum(theirs), gp.cumsum(values)), "cumsum")
    own, seconds = (queued_time(partial(xp.cumsum, theirs, 0)) for xp in (torch, gp))
    yield Result(
        "cumsum of a PyTorch tensor, 1,000 elements",
        seconds,
        [Goal("PyTorch", own, 1)],
        {"PyTorch": own},
    )


def threads() -> Iterator[Result]:
    """The time for each call when threads, each on its own stream, share a batch of calls."""
    host = data()[: 2**20]
    expected = gp.cumsum(host)

    def work(values: Any, calls: int) -> None:
        with gp.Stream() as stream:
            for _ in range(calls):
                result = gp.cumsum(values)
            stream.synchronize()
        require(np.array_equal(result[-8:], expected[-8:]), "cumsum")

    def each_call(values: Any, calls: int, count: int) -> float:
        with ThreadPoolExecutor(count) as pool:
            batch = partial(pool.map, work, [values] * count, [calls // count] * count)
            return wall_time(lambda: list(batch())) / calls

    for label, values, calls in [("NumPy", host, 160), ("device", gp.to_device(host), 1600)]:
        one, eight = (each_call(values, calls, count) for count in (1, 8))
        yield Result(
            f"cumsum of 4 MiB {label} arrays, 8 threads",
            eight,
            [Goal("one thread", one, 1)],
            {"one thread": one},
        )


ROWS: dict[str, Row] = {
    "D1": d1,
    "D2": partial(along_each_axis, "sum", 0.85, 0.9),
    "D3": d3,
    "D4": partial(along_each_axis, "cumsum", 0.75, 0.8),
    "D5": d5,
    "D6": d6,
    "D21": d21,
    "tensor": tensor,
    "threads": threads,
}

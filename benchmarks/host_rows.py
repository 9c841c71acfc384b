"""NumPy in, NumPy out: whole calls on pageable arrays."""

from __future__ import annotations

import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

import gpuprim as gp
from benchmarks import peers, round_trip
from benchmarks.count_rows import histogram
from benchmarks.device_rows import Work
from benchmarks.measure import (
    ELEMENTS,
    Array,
    Goal,
    Result,
    Row,
    Times,
    data,
    require,
    require_close,
    wall_time,
)
from benchmarks.round_trip import DefaultCopies, PinnedCopies
from benchmarks.sort_rows import order

MIB = 2**18  # float32 elements


def check(name: str, values: Array) -> None:
    require_close(getattr(gp, name)(values), getattr(np, name)(values, dtype=np.float64), name)


def by_default_copies(times: Times, least: float) -> list[Goal]:
    return [Goal("best peer's default copies", peers.best(times), least)]


@cache
def round_trips(name: str, size: int, copies: type[DefaultCopies] = DefaultCopies) -> Times:
    return round_trip.times(copies, lambda _, array: getattr(array, name)(0), data()[:size])


def against_peers(name: str, size: int, label: str, least: float) -> Result:
    values, times = data()[:size], round_trips(name, size)
    check(name, values)
    others = round_trips(name, size, PinnedCopies) | {
        "NumPy": wall_time(partial(getattr(np, name), values)),
        "CPU engine": wall_time(partial(getattr(gp, name), values, device="cpu")),
    }
    seconds = wall_time(partial(getattr(gp, name), values))
    return Result(f"{name}, {label}", seconds, by_default_copies(times, least), times | others)


def h1() -> Iterator[Result]:
    result, torch = against_peers("sum", ELEMENTS, "1 GiB", 5), peers.library("PyTorch")
    result.peers["PyTorch on the CPU"] = torch and wall_time(torch.from_numpy(data()).sum)
    yield result


def cumsum_goal(least: float) -> list[Goal]:
    return by_default_copies(round_trips("cumsum", ELEMENTS), least)


def h2() -> Iterator[Result]:
    yield against_peers("cumsum", ELEMENTS, "1 GiB", 10)
    out = gp.pinned_empty(ELEMENTS, np.float32)
    require(np.array_equal(gp.cumsum(data(), out=out), gp.cumsum(data())), "cumsum")
    seconds = wall_time(lambda: gp.cumsum(data(), out=out))
    yield Result("cumsum, 1 GiB, pinned `out=`", seconds, cumsum_goal(13))


def h3() -> Iterator[Result]:
    check("cumsum", data())
    seconds = wall_time(lambda: gp.cumsum(data()), before=gp.release_memory)
    yield Result("cumsum, 1 GiB, nothing pooled", seconds, cumsum_goal(5))


def h4() -> Iterator[Result]:
    yield against_peers("sum", 64 * MIB, "64 MiB", 4)
    yield against_peers("cumsum", 64 * MIB, "64 MiB", 8)


def h5() -> Iterator[Result]:
    yield against_peers("sum", 4 * MIB, "4 MiB", 2)
    yield against_peers("cumsum", 4 * MIB, "4 MiB", 2.5)


def h6() -> Iterator[Result]:
    yield against_peers("sum", 1000, "1,000 elements", 2)


def first_call(module: str, expression: str) -> float:
    code = (
        f"import time; start = time.perf_counter(); import numpy, {module} as xp\n"
        f"a = numpy.ones(1000, 'f4'); assert {expression}[-1] == 1000\n"
        "print(time.perf_counter() - start)"
    )
    command = [sys.executable, "-c", code]
    times = [float(subprocess.check_output(command, cwd=peers.ROOT)) for _ in range(4)]
    return statistics.median(times[1:])


def h7() -> Iterator[Result]:
    compileall.compile_dir(peers.ROOT / "gpuprim", quiet=1)  # as installing it would
    cupy = peers.library("CuPy") and first_call("cupy", "xp.cumsum(xp.asarray(a)).get()")
    seconds = first_call("gpuprim", "xp.cumsum(a, device='cuda')")
    yield Result("import and first cumsum", seconds, [Goal("CuPy", cupy, 1.5)], {"CuPy": cupy})


def slow_in_numpy(label: str, work: Work, least: float) -> Result:
    start = time.perf_counter()
    expected = work(np, data())
    others: Times = {"NumPy": time.perf_counter() - start}
    require(np.array_equal(work(gp, data()), expected), label)
    times, pinned = (round_trip.times(way, work, data()) for way in (DefaultCopies, PinnedCopies))
    with gp.use_device("cpu"):
        others["CPU engine"] = wall_time(partial(work, gp, data()))
    seconds = wall_time(partial(work, gp, data()))
    return Result(label, seconds, by_default_copies(times, least), times | pinned | others)


def h8() -> Iterator[Result]:
    yield slow_in_numpy("histogram, 256 bins, 1 GiB", histogram, 5)


def h9() -> Iterator[Result]:
    yield slow_in_numpy("sort, 1 GiB", partial(order, "sort"), 8)


def h10() -> Iterator[Result]:
    values, previous = data()[: 2**24], gp.configure(threads=2)
    for name, dtype, least in [
        ("sum", None, 1),
        ("max", None, 1),
        ("astype", "float16", 1),
        ("astype", "float64", 1),
        ("astype", "int32", 1),
        ("cumsum", None, 2),
    ]:
        extra = [dtype] if dtype else []
        ours = partial(getattr(gp, name), values, *extra, device="cpu")
        require_close(ours(), getattr(np, name)(values.astype(np.float64), *extra), name)
        numpy = wall_time(partial(getattr(np, name), values, *extra))
        work = " ".join([name, *extra]) + ", CPU engine, 2 threads, 2^24"
        yield Result(work, wall_time(ours), [Goal("NumPy", numpy, least)], {"NumPy": numpy})
    for name, arguments, multiple in [
        ("compress", (values < 0.5, values), 2),
        ("bincount", ((values * 256).astype(np.int64),), 1),
        ("histogram", (values, 256), 5),
        ("sort", (values,), 0.8),
    ]:
        ours = partial(getattr(gp, name), *arguments, device="cpu")
        theirs = partial(getattr(np, name), *arguments)
        np.testing.assert_equal(ours(), theirs(), name)
        numpy = wall_time(theirs)
        work = f"{name}, CPU engine, 2 threads, 2^24"
        yield Result(work, wall_time(ours), [Goal("NumPy", numpy, multiple)], {"NumPy": numpy})
    gp.configure(**previous)


def h12() -> Iterator[Result]:
    goals = [Goal("the dense sum", wall_time(lambda: gp.sum(data())), 0.5)]
    for label, values in [
        ("`x[::2]`", np.repeat(data(), 2)[::2]),
        ("big-endian", data().astype(">f4")),
    ]:
        require(gp.sum(values) == gp.sum(data()), label)
        yield Result(f"sum, 1 GiB, {label}", wall_time(partial(gp.sum, values)), goals)


def lookup() -> Iterator[Result]:
    """A few elements of a large table, which should not cross PCIe for their sake."""
    table = np.arange(0, 3 * 10**8, 3, dtype=np.int32)
    for label, name, wanted in [
        ("take of 100", "take", np.random.default_rng(0).integers(0, len(table), 100)),
        ("searchsorted of one value", "searchsorted", np.int32(123_456_788)),
    ]:
        ours, theirs = (partial(getattr(xp, name), table, wanted) for xp in (gp, np))
        require(np.array_equal(ours(), theirs()), name)
        yield Result(
            f"{label}, a NumPy table of 10^8",
            wall_time(ours),
            [Goal("the limit of 50 µs", 50e-6, 1)],
            {"NumPy": wall_time(theirs)},
        )


def scaling() -> Iterator[Result]:
    large = np.resize(data(), 10 * 2**25)
    for name in ("sum", "cumsum"):
        small = wall_time(partial(getattr(gp, name), large[: 2**25]))
        seconds = wall_time(partial(getattr(gp, name), large))
        yield Result(f"{name}, 10 x 2^25", seconds, [Goal("eleven calls on 2^25", 11 * small, 1)])


CPU_ROWS: dict[str, Row] = {"H10": h10}
GPU_ROWS: dict[str, Row] = {
    "H1": h1,
    "H2": h2,
    "H3": h3,
    "H4": h4,
    "H5": h5,
    "H6": h6,
    "H7": h7,
    "H8": h8,
    "H9": h9,
    "H12": h12,
    "lookup": lookup,
    "scaling": scaling,
}

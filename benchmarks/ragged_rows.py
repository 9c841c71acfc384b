"""Ragged data: from ranges to their elements, sparse products and scattered extremes."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.keys import optional, random_codes
from benchmarks.measure import Call, Goal, Result, Row, queued_time, require, wall_time

ENTRIES, COLUMNS = 2**27, 2**22


def offsets_of(spread: str, entries: int = ENTRIES, dtype: Any = np.int64) -> Any:
    if spread == "a power law":
        lengths = np.minimum(2 * np.random.default_rng(0).pareto(1, entries // 16), entries // 8)
        starts = np.append(0, np.cumsum(lengths.astype(int)))
    elif spread == "one huge segment":
        starts = np.zeros(1, int)
    elif spread == "8 million empty ones":
        starts = np.repeat(np.arange(0, entries, entries // 8), 2**20)
    else:
        starts = np.arange(0, entries, int(spread.split()[-1]))
    return gp.asarray(np.append(starts[starts < entries], entries), dtype)


def against(peer: str, work: str, ours: Call, theirs: Call | None, least: float) -> Result:
    seconds = queued_time(theirs) if theirs else None
    return Result(work, queued_time(ours), [Goal(peer, seconds, least)], {peer: seconds})


def enumerations() -> Iterator[Result]:
    torch = peers.library("PyTorch")
    for spread, size in [
        ("lengths of 16", ENTRIES),
        ("a power law", ENTRIES),
        ("a power law", 123_456_789),
        ("one huge segment", ENTRIES),
        ("8 million empty ones", ENTRIES),
    ]:
        offsets, theirs = offsets_of(spread, size), None
        lengths, starts, stops = gp.diff(offsets), offsets[:-1] + 5, offsets[1:] + 5
        ids = partial(gp.segment_ids, offsets, size=size)
        ranges = partial(gp.expand_ranges, starts, stops, size=size)
        require(gp.array_equal(ranges()[0], gp.arange(5, size + 5)), "expand_ranges")
        require(gp.array_equal(gp.bincount(ids(), minlength=len(lengths)), lengths), "segment_ids")
        if torch:
            theirs = partial(torch.repeat_interleave, torch.from_dlpack(lengths), output_size=size)
        calls = {"segment_ids": ids, "expand_ranges": ranges}
        if size != ENTRIES:
            calls["local_index"] = partial(gp.local_index, offsets, size=size)
            calls["repeat"] = partial(gp.repeat, starts, lengths, size=size)
        work = f"{'2^27' if size == ENTRIES else f'{size:,}'} int64, {spread}"
        for name, ours in calls.items():
            yield against("PyTorch", f"{name}, {work}", ours, theirs, 2)


def is_near(ours: Any, theirs: Any) -> bool:
    return bool(gp.allclose(ours, theirs, rtol=2e-3))


def products() -> Iterator[Result]:
    """PyTorch's CSR product is cuSPARSE's."""
    torch, rng = peers.library("PyTorch"), gp.random.default_rng(0)
    for spread, size, hot, dtype in [
        ("rows of 16", ENTRIES, "uniform", np.float32),
        ("a power law", ENTRIES, "uniform", np.float32),
        ("a power law", 123_456_789, "Zipf", np.float32),
        ("a power law", 123_456_789, "uniform", np.float64),
    ]:
        offsets, theirs = offsets_of(spread, size, np.int32), None
        indices = random_codes(size, COLUMNS, hot).astype(np.int32)
        x, data = rng.random(COLUMNS, dtype), rng.random(size, dtype)
        ours = partial(gp.segmented_reduce, x, offsets, indices=indices, weights=data)
        require(gp.array_equal(ours(), gp.segmented_reduce(x[indices] * data, offsets)), spread)
        if torch:
            with warnings.catch_warnings(action="ignore"):
                parts = map(torch.from_dlpack, (offsets, indices, data))
                matrix = torch.sparse_csr_tensor(*parts, (len(offsets) - 1, COLUMNS))
            theirs = partial(torch.mv, matrix, torch.from_dlpack(x))
        entries = "2^27" if size == ENTRIES else f"{size:,}"
        work = f"CSR product, {entries} {dtype.__name__}, {spread}, 2^22 {hot} columns"
        yield against("cuSPARSE", work, ours, theirs, 1)


def bags() -> Iterator[Result]:
    torch, rng = peers.library("PyTorch"), gp.random.default_rng(0)
    for spread, width in [("bags of 32", 64), ("bags of 7", 100), ("a power law", 64)]:
        table, indices = rng.random((2**20, width), np.float32), random_codes(2**22, 2**20)
        offsets, theirs = offsets_of(spread, 2**22), None
        ours = partial(gp.segmented_reduce, table, offsets, indices=indices)
        if torch:
            arrays = map(torch.from_dlpack, (indices, table, offsets[:-1]))
            theirs = partial(torch.nn.functional.embedding_bag, *arrays, mode="sum")
            require(is_near(ours(), theirs()), spread)
        work = f"embedding bag, 2^22 rows of (2^20, {width}), {spread}"
        yield against("PyTorch", work, ours, theirs, 1)


def gathered() -> Iterator[Result]:
    yield from products()
    yield from bags()


def scattered_minima() -> Iterator[Result]:
    torch, values = peers.library("PyTorch"), gp.random.default_rng(1).random(ENTRIES, np.float32)
    for label, slots, spread, least in [
        ("256", 256, "uniform", 50),
        ("2^20", 2**20, "uniform", 4),
        ("1,000,003, Zipf", 1_000_003, "Zipf", 4),
    ]:
        indices, theirs = random_codes(ENTRIES, slots, spread), None
        targets = gp.empty((2, slots), np.float32)

        def ours(indices: Any = indices, target: Any = targets[0]) -> None:
            target[...] = np.inf
            gp.reduce_at(target, indices, values, "min")

        def scatter(indices: Any, values: Any, target: Any) -> None:
            target.fill_(np.inf).scatter_reduce_(0, indices, values, "amin")

        if torch:
            theirs = partial(scatter, *map(torch.from_dlpack, (indices, values, targets[1])))
        result = against("PyTorch", f"reduce_at with min, 2^27 into {label}", ours, theirs, least)
        require(not torch or gp.array_equal(*targets), label)
        yield result


def other_calls() -> Iterator[Result]:
    """Beside CuPy's function of the same name, or else the steps that each call replaces."""
    size, cupy = 123_456_789, peers.library("CuPy")
    values, offsets = (
        gp.random.default_rng(0).random(size, np.float32),
        offsets_of("a power law", size),
    )
    flat, grid = random_codes(size, 10**6), gp.linspace(0, 1, 1000)
    cells, squares = gp.unravel_index(flat, (1000, 1000)), grid**2
    for name, arrays, arguments in [
        ("interp", (values, grid, squares), ()),
        ("unravel_index", (flat,), ((1000, 1000),)),
        ("ravel_multi_index", (gp.stack(cells),), ((1000, 1000),)),
    ]:
        theirs = cupy and partial(getattr(cupy, name), *map(cupy.from_dlpack, arrays), *arguments)
        ours = partial(getattr(gp, name), *arrays, *arguments)
        yield against("CuPy", f"{name}, {size:,}", ours, theirs, 1)
    steps: list[tuple[str, Call, str, Call, float]] = [
        ("bitwise_count", lambda: gp.bitwise_count(flat), "a cast", lambda: flat.astype("u1"), 0.9),
        (
            "take with a fill",
            lambda: gp.take(grid, flat, mode="fill"),
            "clipping",
            lambda: gp.take(grid, flat, mode="clip"),
            0.9,
        ),
        (
            "linear_recurrence of uint64",
            lambda: gp.linear_recurrence(31, flat, dtype=np.int64),
            "cumsum",
            flat.cumsum,
            0.75,
        ),
        (
            "segmented mean",
            partial(gp.segmented_reduce, values, offsets, "mean"),
            "the sum",
            partial(gp.segmented_reduce, values, offsets),
            0.5,
        ),
        (
            "segmented argmax",
            partial(gp.segmented_reduce, values, offsets, "argmax"),
            "the sum",
            partial(gp.segmented_reduce, values, offsets),
            0.5,
        ),
        (
            "segmented_scan, reversed",
            partial(gp.segmented_scan, values, offsets, reverse=True),
            "forwards",
            partial(gp.segmented_scan, values, offsets),
            0.75,
        ),
        (
            "segmented_topk of 5",
            partial(gp.segmented_topk, values, offsets, 5),
            "segmented_argsort",
            partial(gp.segmented_argsort, values, offsets),
            0.75,
        ),
    ]
    for work, call, yardstick, other, least in steps:
        yield Result(
            f"{work}, {size:,}", queued_time(call), [Goal(yardstick, queued_time(other), least)]
        )


def on_cpu() -> Iterator[Result]:
    previous, sparse = (
        gp.configure(threads=2),
        optional("scipy.sparse") if optional("scipy") else None,
    )
    rng, size = np.random.default_rng(0), 2**24
    for columns, spread in itertools.product([2**22, 10**4], ["rows of 16", "a power law"]):
        offsets = offsets_of(spread, size, np.int32).to_numpy()
        x, data = rng.random(columns, np.float32), rng.random(size, np.float32)
        indices, theirs = rng.integers(0, columns, size, np.int32), None
        ours = partial(gp.segmented_reduce, x, offsets, indices=indices, weights=data, device="cpu")
        if sparse:
            matrix = sparse.csr_array((data, indices, offsets), (len(offsets) - 1, columns))
            require(is_near(ours(), matrix.astype(float) @ x), spread)
            theirs = wall_time(partial(matrix.dot, x))
        work = f"CSR product, 2^24 float32, {spread}, {columns:,} columns, CPU engine, 2 threads"
        yield Result(work, wall_time(ours), [Goal("SciPy", theirs, 1)], {"SciPy": theirs})
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {
    "R1": enumerations,
    "R2": gathered,
    "R3": scattered_minima,
    "ragged": other_calls,
}
CPU_ROWS: dict[str, Row] = {"R2-cpu": on_cpu}

"""Float64 values grouped by scattered int64 keys: on the GPU, from NumPy arrays and on the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.keys import ROWS_OF_TABLE, optional, scattered_keys
from benchmarks.measure import (
    Array,
    Call,
    Goal,
    Result,
    Row,
    Times,
    queued_time,
    require,
    wall_time,
)


def sort_and_reduce(keys: Any, values: Any) -> Any:
    order = gp.argsort(keys)
    return gp.reduce_by_key(gp.take(keys, order), gp.take(values, order))


def index_add(torch: Any, keys: Any, values: Any) -> Any:
    distinct, inverse = torch.unique(keys, return_inverse=True)
    return distinct, values.new_zeros(len(distinct)).index_add_(0, inverse, values)


def segment_reduce(torch: Any, keys: Any, values: Any) -> Any:
    keys, order = torch.sort(keys)
    distinct, counts = torch.unique_consecutive(keys, return_counts=True)
    return distinct, torch.segment_reduce(values[order], "sum", lengths=counts, unsafe=True)


def pytorch_time(keys: Any, values: Any) -> float | None:
    """That of its faster recipe."""
    if (torch := peers.library("PyTorch")) is None:
        return None
    given = torch, torch.from_dlpack(keys), torch.from_dlpack(values)
    return min(queued_time(partial(recipe, *given)) for recipe in (index_add, segment_reduce))


def checked_time(keys: Any, values: Any) -> float:
    (found, sums), (wanted, totals) = gp.group_reduce(keys, values), sort_and_reduce(keys, values)
    require(
        gp.array_equal(found, wanted) and gp.allclose(sums, totals, 1e-12, 1e-9), "group_reduce"
    )
    return queued_time(partial(gp.group_reduce, keys, values))


def g1() -> Iterator[Result]:
    values = gp.random.default_rng(1).standard_normal(ROWS_OF_TABLE)
    for label, groups, least in [("100", 100, 25), ("10^6", 10**6, 3.5)]:
        keys = scattered_keys(ROWS_OF_TABLE, groups)
        uniform, torch = checked_time(keys, values), pytorch_time(keys, values)
        work = f"group sum, 2^27 rows, {label} groups"
        yield Result(work, uniform, [Goal("PyTorch", torch, least)], {"PyTorch": torch})
        odd = keys[1:123_456_790], values[3:123_456_792]
        torch = pytorch_time(*odd)
        goals = [Goal("PyTorch", torch, 0.9 * least)]
        yield Result("the same, 123,456,789 rows", checked_time(*odd), goals, {"PyTorch": torch})
        seconds = queued_time(
            partial(gp.group_reduce, keys, values, ("count", "mean", "max", "std"))
        )
        yield Result(
            "the same, with count, mean, max and std", seconds, [Goal("the sum", uniform, 0.25)]
        )
        for spread in ("Zipf", "one hot key", "sorted", "multiples of 2^32"):
            seconds = checked_time(scattered_keys(ROWS_OF_TABLE, groups, spread), values)
            yield Result(f"the sum, {spread}", seconds, [Goal("uniform", uniform, 1)])
    for label, many in [("all distinct", None), ("10^7 groups", 10**7)]:
        keys = scattered_keys(ROWS_OF_TABLE, many)
        sorting, uniform = (
            queued_time(partial(sort_and_reduce, keys, values)),
            checked_time(keys, values),
        )
        times = {"sorting": sorting, "PyTorch": pytorch_time(keys, values)}
        yield Result(f"group sum, {label}", uniform, [Goal("sorting", sorting, 1)], times)
        for spread in ("one hot key", "Zipf")[: 2 if many else 1]:
            seconds = checked_time(scattered_keys(ROWS_OF_TABLE, many, spread), values)
            yield Result(f"the same, {spread}", seconds, [Goal("uniform", uniform, 1)])


def engine_times(keys: Array, values: Array) -> Times:
    """Arrow's and DuckDB's, on every core and with no copy. Neither sorts its groups."""
    calls: dict[str, Call] = {}
    if pyarrow := optional("pyarrow"):
        table = pyarrow.table({"k": keys, "v": values})
        calls["Arrow"] = lambda: table.group_by("k").aggregate([("v", "sum")])
    if duckdb := optional("duckdb"):
        connection = duckdb.connect()
        connection.register("t", {"k": keys, "v": values})
        calls["DuckDB"] = lambda: connection.sql("select k, sum(v) from t group by k").fetchnumpy()
    return {name: wall_time(calls[name]) if name in calls else None for name in ("Arrow", "DuckDB")}


def g2() -> Iterator[Result]:
    values = gp.random.default_rng(1).standard_normal(ROWS_OF_TABLE).to_numpy()
    for label, groups, peer, least in [("100", 100, "Arrow", 1), ("10^6", 10**6, "DuckDB", 10)]:
        keys = scattered_keys(ROWS_OF_TABLE, groups).to_numpy()
        before = gp.stats()["bytes_to_device"]
        sums = gp.group_reduce(keys, values)[1]
        require(gp.stats()["bytes_to_device"] - before <= keys.nbytes + values.nbytes, "one trip")
        require(
            np.allclose(sums, sort_and_reduce(*map(gp.to_device, (keys, values)))[1]), "the sum"
        )
        seconds, times = (
            wall_time(partial(gp.group_reduce, keys, values)),
            engine_times(keys, values),
        )
        work = f"group sum of NumPy arrays, {label} groups"
        yield Result(work, seconds, [Goal(peer, times[peer], least)], times)


def sorted_scan(xp: Any, keys: Any, values: Any) -> Any:
    """One prefix sum of the sorted rows, less its value at each group's start."""
    keys, order = xp.sort(keys, stable=True)
    lengths = xp.unique_consecutive(keys, return_counts=True)[1]
    sums = values[order].cumsum(0)
    before = xp.cat([sums.new_zeros(1), sums])[lengths.cumsum(0) - lengths]
    sums -= before.repeat_interleave(lengths, output_size=len(sums))
    return xp.empty_like(sums).index_copy_(0, order, sums)


def sorted_median(xp: Any, keys: Any, values: Any) -> Any:
    values, order = xp.sort(values)
    keys, order = xp.sort(keys[order], stable=True)
    lengths = xp.unique_consecutive(keys, return_counts=True)[1]
    starts = lengths.cumsum(0) - lengths
    return (values[order[starts + (lengths - 1) // 2]] + values[order[starts + lengths // 2]]) / 2


def group_median(keys: Any, values: Any) -> Any:
    return gp.group_reduce(keys, values, "median")[1]


def in_order() -> Iterator[Result]:
    """The operations that need each group's rows together. PyTorch has only recipes for them."""
    torch, values = (
        peers.library("PyTorch"),
        gp.random.default_rng(1).standard_normal(ROWS_OF_TABLE),
    )
    for label, groups in [("100", 100), ("10^6", 10**6)]:
        keys = scattered_keys(ROWS_OF_TABLE, groups)
        for name, ours, recipe in [
            ("group_scan", gp.group_scan, sorted_scan),
            ("group median", group_median, sorted_median),
        ]:
            theirs = None
            if torch:
                call = partial(recipe, torch, torch.from_dlpack(keys), torch.from_dlpack(values))
                require(gp.allclose(ours(keys, values), call(), 0, 1e-8), name)
                theirs = queued_time(call)
            seconds, work = (
                queued_time(partial(ours, keys, values)),
                f"{name}, 2^27 rows, {label} groups",
            )
            yield Result(work, seconds, [Goal("PyTorch", theirs, 1)], {"PyTorch": theirs})


def with_pandas(table: Any, op: str | list[str]) -> Any:
    grouped = table.groupby("k")["v"]
    return getattr(grouped, op)() if isinstance(op, str) else grouped.agg(op)


def on_cpu() -> Iterator[Result]:
    """pandas is given its table, and a warm-up, but groups it anew in each call."""
    previous, pd, rows = gp.configure(threads=2), optional("pandas"), 4_000_037
    values, several = (
        np.random.default_rng(1).standard_normal(rows),
        ["count", "mean", "max", "std"],
    )
    for label, groups in [("100 groups", 100), ("10^5 groups", 10**5), ("all distinct", None)]:
        keys = scattered_keys(rows, groups).to_numpy()
        table = pd and pd.DataFrame({"k": keys, "v": values})
        for op in ("sum", several, "median", "cumsum"):
            ours = partial(gp.group_reduce, keys, values, op, ddof=1, device="cpu")
            ours = partial(gp.group_scan, keys, values, device="cpu") if op == "cumsum" else ours
            theirs = None
            if pd:
                call = partial(with_pandas, table, op)
                got = ours() if op == "cumsum" else np.transpose(ours()[1])
                require(np.allclose(got, call(), equal_nan=True), f"the group's {op}")
                theirs = wall_time(call)
            name = op if isinstance(op, str) else ", ".join(op)
            work = f"group {name}, 4,000,037 rows, {label}, CPU engine, 2 threads"
            yield Result(work, wall_time(ours), [Goal("pandas", theirs, 1)], {"pandas": theirs})
    gp.configure(**previous)


GPU_ROWS: dict[str, Row] = {"G1": g1, "G2": g2, "group-order": in_order}
CPU_ROWS: dict[str, Row] = {"G1-cpu": on_cpu}

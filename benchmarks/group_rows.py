"""Sums of float64 values by scattered int64 keys, on the GPU and from NumPy arrays."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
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

ROWS_OF_TABLE = 2**27


def scattered_keys(rows: int, groups: int | None, spread: str = "uniform") -> gp.DeviceArray:
    """Keys from all over int64's range. With no number of groups, they are all distinct."""
    rng = gp.random.default_rng(0)
    if groups is None:
        codes = gp.arange(rows)
    elif spread == "Zipf":
        codes = gp.astype(gp.exp(rng.random(rows) * np.log(groups + 1)), np.int64)
    else:
        codes = rng.integers(0, groups, rows)
    if spread == "one hot key":
        codes = gp.where(rng.random(rows) < 0.9, 0, codes)
    if spread == "sorted":
        codes = gp.sort(codes)
    if spread == "multiples of 2^32":
        return codes << 32
    mixed = codes * 0x1E3779B97F4A7C15
    return (mixed ^ (mixed >> 29 & (2**35 - 1))) * 0x3F58476D1CE4E5B9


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
    for label, many, spread in [
        ("all distinct", None, "uniform"),
        ("10^7 groups", 10**7, "uniform"),
        ("one hot key among distinct ones", None, "one hot key"),
    ]:
        keys = scattered_keys(ROWS_OF_TABLE, many, spread)
        sorting = queued_time(partial(sort_and_reduce, keys, values))
        times = {"sorting": sorting, "PyTorch": pytorch_time(keys, values)}
        goals = [Goal("sorting", sorting, 1)]
        yield Result(f"group sum, {label}", checked_time(keys, values), goals, times)


def engine_times(keys: Array, values: Array) -> Times:
    """Arrow's and DuckDB's, on every core and with no copy. Neither sorts its groups."""
    calls: dict[str, Call] = {}
    if importlib.util.find_spec("pyarrow"):
        table = importlib.import_module("pyarrow").table({"k": keys, "v": values})
        calls["Arrow"] = lambda: table.group_by("k").aggregate([("v", "sum")])
        if importlib.util.find_spec("duckdb"):
            connection = importlib.import_module("duckdb").connect()
            connection.register("t", {"k": keys, "v": values})
            query = "select k, sum(v) from t group by k"
            calls["DuckDB"] = lambda: connection.sql(query).fetchnumpy()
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


ROWS: dict[str, Row] = {"G1": g1, "G2": g2}

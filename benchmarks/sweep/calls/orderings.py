"""Sorts, order statistics and sets."""

from __future__ import annotations

from benchmarks.sweep.case import Case
from benchmarks.sweep.draw import INDICES, REALS, WIDE, Draw


def ordering(draw: Draw) -> Case:
    x = draw.array(REALS)
    axis = draw.axis(x)
    k = draw.size(1, x.shape[axis] - 1)
    call, numpy, cupy, torch = draw.choice(
        [
            (f"xp.sort(x, {axis})", "same", "same", "same"),
            (
                f"xp.argsort(x, {axis}, kind='stable')",
                "same",
                "same",
                f"x.argsort(dim={axis}, stable=True)",
            ),
        ]
        * 2
        + [(f"xp.topk(x, {k}, {axis})", None, None, "same")]
    )
    return Case(call, {"x": x}, numpy, cupy, torch)


def order_statistic(draw: Draw) -> Case:
    x = draw.array(WIDE)
    axis = draw.axis(x)
    k = draw.randrange(x.shape[axis])
    kth = f"xp.take(result, {k}, {axis})"
    if (kind := draw.randrange(5)) == 0:
        return Case(f"xp.partition(x, {k}, {axis})", {"x": x}, torch=None, compared=kth)
    if kind == 1:
        picked = f"xp.take(xp.take_along_axis(x, result, {axis}), {k}, {axis})"
        return Case(f"xp.argpartition(x, {k}, {axis})", {"x": x}, torch=None, compared=picked)
    name = draw.choice(
        ["median", "median", "quantile", "nanquantile", "percentile", "nanpercentile"]
    )
    q = "" if name == "median" else "90, " if "percentile" in name else "0.9, "
    call = f"xp.{name}(x, {q}{axis})"
    torch = call.replace("percentile(x, 90", "quantile(x, 0.9")
    return Case(call, {"x": x}, torch=torch, rounds=True)


def sets(draw: Draw) -> Case:
    distinct = draw.size(2, draw.elements)
    x = draw.array(INDICES, high=distinct) if draw.random() < 0.7 else draw.array(WIDE)
    if draw.random() < 0.15:
        name = draw.choice(["all", "counts", "inverse", "values"])
        option = f", return_{name}=True" * (name != "values")
        # NumPy leaves the order of unique_values open.
        return Case(
            f"xp.unique_{name}(x)",
            {"x": x},
            torch=None if name == "all" else f"xp.unique(x{option})",
            compared="xp.sort(result)" if name == "values" else "result",
        )
    if draw.random() < 0.75:
        option = draw.choice(["", ", return_counts=True", ", return_inverse=True"])
        return Case(f"xp.unique(x{option})", {"x": x})
    name = draw.choice(["union1d", "intersect1d", "setdiff1d", "setxor1d"])
    y = draw.line((x.dtype,), draw.size(2, draw.elements), high=x.high)
    return Case(f"xp.{name}(x, y)", {"x": x, "y": y}, torch=None)

"""Reductions and scans, of whole lines, segments, groups and windows."""

from __future__ import annotations

from benchmarks.sweep.calls.spelling import in_torch
from benchmarks.sweep.case import Case, Operand
from benchmarks.sweep.draw import EVERY, FLOATS, INDICES, REALS, WIDE, Draw


def signs(draw: Draw, dtypes: tuple[str, ...], nans: float = 0) -> Operand:
    """Factors whose long products neither vanish nor drift."""
    signed = tuple(dtype for dtype in dtypes if dtype[0] != "u")
    return draw.array(signed, then="xp.where(x >= 0, 1, xp.sign(x))", low=-1, high=1, nans=nans)


def reduction(draw: Draw) -> Case:
    name = draw.choice(
        ["sum"] * 4
        + ["mean", "max"] * 2
        + ["min", "var", "std", "prod", "any", "all", "count_nonzero", "ptp"]
    )
    x = draw.array(REALS if name in ("min", "max", "ptp") else EVERY)
    x = signs(draw, REALS) if name == "prod" else x
    axes = draw.axes(x)
    torch = f"{in_torch(name)}(x, dim={axes}{', correction=0' * (name in ('var', 'std'))})"
    if name == "ptp":
        torch = f"x.amax({axes}) - x.amin({axes})"
    if name == "prod" and axes is None:
        torch = "x.prod()"
    return Case(f"xp.{name}(x, axis={axes})", {"x": x}, torch=torch, rounds=True)


def reduction_with_nans(draw: Draw) -> Case:
    name = "nan" + draw.choice(["sum", "mean", "var", "std", "min", "max", "median", "prod"])
    x = (signs if name == "nanprod" else Draw.array)(draw, FLOATS[:-1], nans=0.01)
    axes = draw.axes(x)
    torch = f"xp.{name}(x{'' if axes is None else f', dim={axes}'})"
    return Case(f"xp.{name}(x, axis={axes})", {"x": x}, torch=torch, rounds=True)


def position(draw: Draw) -> Case:
    name = draw.choice(["argmax", "argmin"] * 3 + ["nanargmax", "nanargmin"])
    x = draw.array((*REALS, "bool"))
    return Case(f"xp.{name}(x, axis={draw.axis_or_all(x)})", {"x": x})


def weighted_reduction(draw: Draw) -> Case:
    x = draw.array(WIDE)
    y, axis = draw.array((x.dtype,), x.shape, low=0.1), draw.axis(x)
    call, torch = draw.choice(
        [
            (f"xp.vecdot(x, y, axis={axis})", f"xp.linalg.vecdot(x, y, dim={axis})"),
            (f"xp.average(x, {axis}, y)", f"(x * y).sum({axis}) / y.sum({axis})"),
            (f"xp.sum(x, {axis}, where=y > 0.5)", f"xp.where(y > 0.5, x, 0).sum({axis})"),
        ]
    )
    return Case(call, {"x": x, "y": y}, torch=torch, rounds=True)


def exponential(draw: Draw) -> Case:
    name = draw.choice(["softmax", "log_softmax", "logsumexp"])
    x = draw.array(FLOATS, low=-8, high=8)
    return Case(f"xp.{name}(x, {draw.axis(x)})", {"x": x}, numpy=None, cupy=None)


def scan(draw: Draw) -> Case:
    name = draw.choice(["cumsum"] * 4 + ["cumprod", "nancumsum", "nancumprod", "diff"])
    x = draw.array(FLOATS[:-1], nans=0.01) if "nan" in name else draw.array(EVERY)
    if "prod" in name:
        x = signs(draw, FLOATS[:-1], nans=0.01) if "nan" in name else signs(draw, REALS)
    axis = draw.axis(x)
    call = f"xp.{name}(x, axis={axis})"
    if name.startswith("cum") and draw.random() < 0.15:
        call, peers = call.replace("cum", "cumulative_"), call
        return Case(call, {"x": x}, cupy=peers, torch=peers, rounds=True)
    return Case(call, {"x": x}, rounds=True)


def segments(draw: Draw) -> Case:
    x = draw.array(WIDE, draw.shape(draw.choice([1, 1, 2])))
    rows = x.shape[0]
    offsets, op = draw.offsets(rows), draw.choice(["sum", "max"])
    if draw.random() < 0.3:
        offsets = draw.offsets(rows := draw.elements)
        torch = f"xp.repeat_interleave(o.diff(), output_size={rows})"
        return Case(f"xp.segment_ids(o, size={rows})", {"o": offsets}, None, None, torch)
    call = f"xp.segmented_reduce(x, o, '{op}', initial=0)"
    torch = f"xp.segment_reduce(x, '{op}', offsets=o, initial=0)"
    return Case(call, {"x": x, "o": offsets}, None, None, torch)


def groups(draw: Draw) -> Case:
    keys = draw.line(INDICES, high=draw.size(2, draw.elements))
    if draw.random() < 0.3:
        torch = "xp.unique_consecutive(k, return_counts=True)"
        return Case("xp.run_length_encode(k)", {"k": keys}, None, None, torch)
    torch = (
        "((u := k.unique(return_inverse=True))[0], v.new_zeros(len(u[0])).index_add_(0, u[1], v))"
    )
    return Case("xp.group_reduce(k, v)", {"k": keys, "v": draw.line(WIDE)}, None, None, torch)


def windows(draw: Draw) -> Case:
    x, op = draw.array(WIDE), draw.choice(["mean", "max", "sum"])
    axis = draw.axis(x)
    window = draw.size(2, min(x.shape[axis], 1000))
    # PyTorch leaves out the windows that are not full, and so does less.
    torch = f"{in_torch(op)}(x.unfold({axis}, {window}, 1), -1)"
    return Case(f"xp.rolling(x, {window}, '{op}', {axis})", {"x": x}, None, None, torch)

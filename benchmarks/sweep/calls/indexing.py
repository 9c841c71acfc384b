"""Masks, indices and bins."""

from __future__ import annotations

import math
from dataclasses import replace

from benchmarks.sweep.case import Case, Operand
from benchmarks.sweep.draw import EVERY, INDICES, INTEGERS, KEYS, WIDE, Draw


def mask(draw: Draw, shape: tuple[int, ...]) -> Operand:
    share = draw.choice([0.01, 0.1, 0.5, 0.9])
    return draw.array(("bool",), shape, skew="uniform", low=share, high=1 + share)


def compaction(draw: Draw) -> Case:
    x = draw.array(EVERY)
    axis, kind = draw.axis(x), draw.randrange(5)
    if kind < 2:
        return Case("x[m]", {"x": x, "m": mask(draw, x.shape)})
    if kind == 2:
        operands = {"x": x, "m": mask(draw, (x.shape[axis],))}
        return Case(f"xp.compress(m, x, {axis})", operands, torch=f"x[{':, ' * axis}m]")
    call, torch = draw.choice(
        [
            ("xp.nonzero(m)", "m.nonzero(as_tuple=True)"),
            ("xp.argwhere(m)", "same"),
            ("xp.flatnonzero(m)", "m.ravel().nonzero(as_tuple=True)"),
        ]
    )
    return Case(call, {"m": mask(draw, x.shape)}, torch=torch)


def gather(draw: Draw) -> Case:
    x = draw.array(EVERY)
    axis = draw.axis(x)
    side = x.shape[axis]
    count = draw.size(1, side)
    if draw.random() < 0.3:
        i = draw.array(("int64",), (*x.shape[:axis], count, *x.shape[axis + 1 :]), high=side)
        return Case(
            f"xp.take_along_axis(x, i, {axis})", {"x": x, "i": i}, torch=f"x.gather({axis}, i)"
        )
    operands = {"x": x, "i": draw.line(INDICES, count, high=side)}
    if draw.random() < 0.5:
        return Case(f"xp.take(x, i, {axis})", operands, torch=f"x.index_select({axis}, i)")
    return Case(f"x[{':, ' * axis}i]", operands)


def scatter(draw: Draw) -> Case:
    count, *row = draw.shape(draw.choice([1, 1, 2]))
    values = draw.array(KEYS, (count, *row), high=100)
    target = Operand((draw.size(2, count), *row), values.dtype, high=0)
    operands = {"t": target, "i": draw.line(("int64",), count, high=target.shape[0]), "v": values}
    if draw.random() < 0.3:  # CuPy keeps any one of the values for an index that repeats
        torch = "t.index_put_((i,), v)"
        return Case("t.__setitem__(i, v)", operands, cupy=None, torch=torch, repeatable=True)
    floats, at = "float" in values.dtype, "xp.add.at(t, i, v)"
    return Case(
        "xp.add_at(t, i, v)",
        operands,
        numpy=at,
        cupy=None if floats else at,
        torch="t.index_add_(0, i, v)",
        rounds=True,
        repeatable=floats,
    )


def put(draw: Draw) -> Case:
    t = Operand(draw.shape(), draw.choice(KEYS), high=0)
    if draw.random() < 0.5:
        count = draw.size(1, draw.elements)
        i = draw.line(("int64",), count, high=math.prod(t.shape))
        operands = {"t": t, "i": i, "v": draw.line((t.dtype,), count, high=100)}
        torch = "t.view(-1).index_put_((i,), v)"
        return Case("xp.put(t, i, v)", operands, cupy=None, torch=torch, repeatable=True)
    axis = draw.axis(t)
    shape = (*t.shape[:axis], draw.size(1, t.shape[axis]), *t.shape[axis + 1 :])
    i, v = draw.array(("int64",), shape, high=t.shape[axis]), draw.array((t.dtype,), shape, high=9)
    call, torch = f"xp.put_along_axis(t, i, v, {axis})", f"t.scatter_({axis}, i, v)"
    return Case(call, {"t": t, "i": i, "v": v}, cupy=None, torch=torch, repeatable=True)


def counting(draw: Draw) -> Case:
    bins, kind = draw.size(2, min(draw.elements, 10**6)), draw.randrange(6)
    if kind < 2:
        x = draw.line((*INDICES, "uint8") if bins < 256 else INDICES, high=bins)
        return Case("xp.bincount(x)", {"x": x})
    if kind == 2:
        operands = {"x": draw.line(("int64",), high=bins), "w": draw.line(("float64",))}
        torch = "w.new_zeros(int(x.max()) + 1).index_add_(0, x, w)"
        return Case(
            "xp.bincount(x, w)", operands, cupy=None, torch=torch, rounds=True, repeatable=True
        )
    if kind == 3:
        operands, side = {"x": draw.line(WIDE), "y": draw.line(WIDE)}, math.isqrt(bins) + 1
        return Case(f"xp.histogram2d(x, y, {side}, [(0, 1), (0, 1)])[0]", operands, torch=None)
    if kind == 4 and draw.random() < 0.4:
        x, side = draw.array(WIDE, (draw.elements // 3, 3)), round(bins ** (1 / 3)) + 1
        return Case(f"xp.histogramdd(x, {side}, [(0, 1)] * 3)[0]", {"x": x}, torch=None)
    x, torch = draw.array(WIDE), f"xp.histc(x, {bins}, 0, 1).long()"
    return Case(f"xp.histogram(x, {bins}, (0, 1))[0]", {"x": x}, torch=torch)


def lookup(draw: Draw) -> Case:
    x = draw.array(
        KEYS, draw.shape(elements=draw.size(1, draw.elements)) if draw.random() < 0.3 else None
    )
    table = draw.sorted_line(x.dtype, draw.size(2, draw.elements))
    operands, kind = {"x": x, "t": table}, draw.randrange(5)
    if kind == 0:
        return Case("xp.isin(x, t)", operands)
    if kind == 1:
        return Case("xp.digitize(x, t)", operands, torch="xp.bucketize(x, t, right=True)")
    if kind == 2:
        table = replace(table, dtype="float64", skew="uniform", high=1)
        operands = {"x": draw.array(WIDE), "t": table, "f": draw.line(("float64",), table.shape[0])}
        return Case("xp.interp(x, t, f)", operands, torch=None, rounds=True)
    return Case("xp.searchsorted(t, x)", operands)


def bits_and_coordinates(draw: Draw) -> Case:
    shape = draw.shape(3)
    call, x, torch = draw.choice(
        [
            ("xp.packbits(x)", draw.array(("bool", "uint8"), high=2), None),
            ("xp.unpackbits(x)", draw.line(("uint8",), draw.elements // 8), None),
            (f"xp.unravel_index(x, {shape})", draw.line(INDICES, high=math.prod(shape)), "same"),
            (
                "xp.ravel_multi_index(x, (9, 9, 9))",
                draw.array(INTEGERS[:4], (3, draw.elements // 3), high=9),
                None,
            ),
            ("xp.lexsort(x)", draw.array(KEYS, (2, draw.elements // 2), high=100), None),
        ]
    )
    return Case(call, {"x": x}, torch=torch)

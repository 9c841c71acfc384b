"""The calls that the sweep draws from. Each function draws one case of a family."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import gpuprim as gp
from benchmarks.sweep.case import Case, Operand
from benchmarks.sweep.draw import EVERY, FLOATS, INDICES, INTEGERS, NUMBERS, REALS, Draw

Family = Callable[[Draw], Case]
WIDE = ("float32", "float32", "float64")
KEYS = WIDE + INDICES
# NumPy's ufuncs that gpuprim has too, each under one name.
UFUNCS = sorted(
    {
        function.__name__
        for name in gp.__all__
        if isinstance(function := getattr(np, name, None), np.ufunc) and not function.signature
    }
    - {"isnat", "positive", "conjugate"}  # PyTorch returns the operand of the last two itself
)
TORCH_NAMES = {
    "equal": "eq",
    "power": "pow",
    "rint": "round",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "degrees": "rad2deg",
    "radians": "deg2rad",
    "fabs": "abs",
    "min": "amin",
    "max": "amax",
}


def in_torch(name: str) -> str:
    return f"xp.{TORCH_NAMES.get(name, name)}"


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
    name = draw.choice(["nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nanmedian"])
    x = draw.array(FLOATS[:-1], nans=0.01)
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
    return Case(f"xp.{name}(x, axis={axis})", {"x": x}, rounds=True)


def ufunc(draw: Draw) -> Case:
    common = draw.random() < 0.4
    name = draw.choice(["add", "multiply", "divide", "less", "maximum"] if common else UFUNCS)
    function = getattr(np, name)
    inputs = {signature[0] for signature in function.types}
    dtypes = tuple(dtype for dtype in NUMBERS if np.dtype(dtype).char in inputs)
    if "complex64" in dtypes and name not in ("add", "subtract", "multiply", "divide", "absolute"):
        dtypes = tuple(dtype for dtype in dtypes if "complex" not in dtype)
    x = draw.array(dtypes)
    if name == "arccosh":
        x = replace(x, low=1, high=10)
    operands = {"x": x}
    if function.nin == 2:
        operands["y"] = draw.partner(
            x, tuple(d for d in dtypes if "complex" not in d), low=1, high=7
        )
    names = ", ".join(operands)
    if function.nin == 2 and draw.random() < 0.2:
        names = "x, 3"
        del operands["y"]
    return Case(f"xp.{name}({names})", operands, torch=f"{in_torch(name)}({names})", rounds=True)


def other_elementwise(draw: Draw) -> Case:
    x, dtype = draw.array(REALS, high=100), draw.choice(REALS)
    call, torch = draw.choice(
        [
            (f"x.astype('{dtype}')", f"x.to(xp.{dtype}, copy=True)"),
            (f"x.astype('{dtype}')", f"x.to(xp.{dtype}, copy=True)"),
            ("x.copy(order='C')", "x.clone(memory_format=xp.contiguous_format)"),
            ("xp.where(m, x, y)", "same"),
            ("xp.clip(x, 10, 50)", "same"),
            ("xp.isclose(x, y)", "same"),
            ("xp.allclose(x, z)", "same"),
            ("xp.array_equal(x, z)", "xp.equal(x, z)"),
            ("xp.nan_to_num(x)", "same"),
            ("xp.round(x, 1)", "xp.round(x, decimals=1)"),
        ]
    )
    operands = {"x": x}
    if "y)" in call:
        operands["y"] = draw.partner(x)
    if "z)" in call:
        operands["z"] = x
    if "m," in call:
        operands["m"] = draw.array(("bool",), x.shape)
    return Case(call, operands, torch=torch)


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
    name = draw.choice(["median", "median", "quantile", "nanquantile", "percentile"])
    return Case(f"xp.{name}(x, {'' if name == 'median' else '0.9, '}{axis})", {"x": x}, rounds=True)


def sets(draw: Draw) -> Case:
    distinct = draw.size(2, draw.elements)
    x = draw.array(INDICES, high=distinct) if draw.random() < 0.7 else draw.array(WIDE)
    if draw.random() < 0.75:
        option = draw.choice(["", ", return_counts=True", ", return_inverse=True"])
        return Case(f"xp.unique(x{option})", {"x": x})
    name = draw.choice(["union1d", "intersect1d", "setdiff1d", "setxor1d"])
    y = draw.line((x.dtype,), draw.size(2, draw.elements), high=x.high)
    return Case(f"xp.{name}(x, y)", {"x": x, "y": y}, torch=None)


def rearrangement(draw: Draw) -> Case:
    x = draw.array(EVERY, draw.shape(elements=draw.elements // 2))
    axis, rank = draw.axis(x), len(x.shape)
    shift, times = draw.randrange(x.shape[axis]), (*[1] * axis, 2, *[1] * (rank - axis - 1))
    call, torch = draw.choice(
        [
            (f"xp.concatenate([x, x], {axis})", "same"),
            (f"xp.stack([x, x], {draw.randrange(rank + 1)})", "same"),
            (f"xp.roll(x, {shift}, {axis})", "same"),
            (f"xp.repeat(x, 2, {axis})", f"x.repeat_interleave(2, {axis})"),
            (f"xp.tile(x, {times})", "same"),
            ("xp.pad(x, 1)", f"xp.nn.functional.pad(x, {(1,) * 2 * rank})"),
        ]
        + [("xp.tril(x)", "same"), ("xp.triu(x, 1)", "same")] * (rank > 1)
    )
    return Case(call, {"x": x}, torch=torch)


def product(draw: Draw) -> Case:
    dtype = draw.choice((*FLOATS, "int32", "complex64"))
    side = min(math.isqrt(draw.elements), 4096)
    m, k, n = (draw.size(2, side) for _ in range(3))
    batch = draw.elements // max(m * k, k * n, m * n)
    outer = draw.shape(draw.choice([1, 2]), batch) if batch > 4 and draw.random() < 0.6 else ()
    shared = tuple(draw.choice([1, side, side]) for side in outer)
    shapes = draw.choice(
        [((*outer, m, k), (*shared, k, n))] * 4
        + [((draw.elements // k, k), (k,)), ((draw.elements,), (draw.elements,))]
    )
    high = 10 if dtype == "int32" else 2 / math.sqrt(shapes[0][-1])
    x, y = (draw.array((dtype,), shape, high=high) for shape in shapes)
    return Case("x @ y", {"x": x, "y": y}, rounds=True)


def creation(draw: Draw) -> Case:
    dtype, shape, n = draw.choice(KEYS), draw.shape(), draw.elements
    call = draw.choice(
        [
            f"zeros({shape}",
            f"full({shape}, 3",
            f"arange({min(n, 2**24)}",
            f"eye({math.isqrt(n)}",
            *[f"linspace(0, 1, {n}"] * ("float" in dtype),
        ]
    )
    torch = f"xp.{call}, dtype=xp.{dtype}, device='cuda')"
    return Case(f"xp.{call}, dtype='{dtype}')", {}, torch=torch, rounds=True)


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


# How often each family is drawn.
FAMILIES: dict[Family, int] = {
    reduction: 8,
    reduction_with_nans: 2,
    position: 2,
    weighted_reduction: 1,
    exponential: 2,
    scan: 3,
    ufunc: 6,
    other_elementwise: 3,
    compaction: 2,
    gather: 3,
    scatter: 2,
    counting: 2,
    lookup: 2,
    ordering: 3,
    order_statistic: 2,
    sets: 2,
    rearrangement: 2,
    product: 2,
    creation: 1,
    segments: 1,
    groups: 1,
    windows: 1,
    bits_and_coordinates: 1,
}

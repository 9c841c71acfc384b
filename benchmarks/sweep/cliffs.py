"""Fixed cases of kinds that are easy to get very wrong: a view, a few values, or an odd shape."""

from __future__ import annotations

from benchmarks.sweep.case import Case, Operand


def bell(*shape: int) -> Operand:
    return Operand(shape, skew="bell")


def places(bound: int, *shape: int) -> Operand:
    return Operand(shape, "int64", high=bound)


def table(length: int, dtype: str) -> Operand:
    return Operand((length,), dtype, high=2**30, then="xp.sort(x)")


def histogram(count: int, bins: int) -> Case:
    call, torch = f"xp.histogram(x, {bins}, (0, 1))[0]", f"xp.histc(x, {bins}, 0, 1).long()"
    return Case(
        call,
        {"x": Operand((count,), "float64" if bins > 10**6 else "float32", skew="bell")},
        torch=torch,
    )


def adding_rows(count: int, shape: tuple[int, int]) -> Case:
    operands = {
        "t": Operand(shape, high=0),
        "i": places(shape[0], count),
        "v": bell(count, shape[1]),
    }
    numpy, torch = "xp.add.at(t, i, v)", "t.index_add_(0, i, v)"
    return Case("xp.add_at(t, i, v)", operands, numpy, None, torch, rounds=True, repeatable=True)


def reduction(name: str, x: Operand, axes: object) -> Case:
    torch = {"sum": "x.sum({})", "max": "x.amax({})", "var": "x.var({}, correction=0)"}[name]
    return Case(f"xp.{name}(x, {axes})", {"x": x}, torch=torch.format(axes), rounds=True)


SQUARE = (8192, 8192)
CLIFFS = [
    *(histogram(2**26, bins) for bins in (10**5, 10**6, 10**7)),
    *(histogram(1000, bins) for bins in (256, 5 * 10**4, 10**6)),
    Case("xp.searchsorted(t, 5)", {"t": table(10**8, "int32")}),
    Case(
        "xp.searchsorted(t, x)", {"t": table(2**26, "float32"), "x": Operand((2**25,), high=2**30)}
    ),
    Case("x[i]", {"x": Operand(SQUARE, view="x.T"), "i": places(8192, 16)}),
    Case("x[i]", {"x": Operand(SQUARE, view="x[1:-1, 1:-1]"), "i": places(8190, 4)}),
    Case("x[i]", {"x": bell(10**5), "i": places(10**5, 10**5)}),
    Case("x[i]", {"x": Operand((50_000, 4096), "float16"), "i": places(50_000, 8192)}),
    Case(
        "xp.take_along_axis(x, i, 1)",
        {"x": bell(2**15, 1024), "i": places(1024, 2**15, 1024)},
        torch="x.gather(1, i)",
    ),
    adding_rows(2**16, (50_000, 768)),
    adding_rows(10**6, (10**6, 64)),
    reduction("sum", Operand(SQUARE, view="x[1:-1, 1:-1]"), None),
    *(reduction("sum", Operand((256, 512, 512), view="x[1:-1, 1:-1, 1:-1]"), i) for i in range(3)),
    *(
        reduction(name, bell(64, 64, 128, 128), axes)
        for name in ("sum", "max", "var")
        for axes in [(0, 2, 3), (0, 2), (1, 3)]
    ),
    Case(
        "x @ y",
        {"x": Operand((64, 1, 128, 64), "float16"), "y": Operand((1, 16, 64, 128), "float16")},
        rounds=True,
    ),
    Case("x + y", {"x": bell(2**26), "y": Operand((2**26,), "float64")}),
    Case("xp.topk(x, 50, 1)", {"x": bell(256, 50257)}, None, None),
]

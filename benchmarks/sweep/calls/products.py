"""Matrix products and other contractions."""

from __future__ import annotations

import math

from benchmarks.sweep.case import Case, Shape
from benchmarks.sweep.draw import FLOATS, WIDE, Draw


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


def contraction(draw: Draw) -> Case:
    dtype, side = draw.choice(WIDE), min(math.isqrt(draw.elements), 4096)
    m, k, n = (draw.size(2, side) for _ in range(3))
    batch = max(draw.elements // max(m * k, k * n, m * n), 1)
    long, rows = (draw.elements,), (draw.elements // k, k)
    shapes_of: dict[str, list[Shape]] = {
        "xp.dot(x, y)": [long, long],
        "xp.outer(x, y)": [(m,), (draw.elements // m,)],
        "xp.tensordot(x, y, 1)": [(batch, m, k), (k, n)],
        "xp.einsum('bij,bjk->bik', x, y)": [(batch, m, k), (batch, k, n)],
        "xp.einsum('ij,ij->i', x, y)": [rows, rows],
        "xp.trace(x)": [(side, side)],
    }
    call, shapes = draw.choice(list(shapes_of.items()))
    operands = {"xy"[k]: draw.array((dtype,), shape) for k, shape in enumerate(shapes)}
    return Case(call, operands, rounds=True)

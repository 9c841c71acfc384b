"""New arrays, from nothing or from the elements of others."""

from __future__ import annotations

import math

from benchmarks.sweep.case import Case
from benchmarks.sweep.draw import EVERY, KEYS, WIDE, Draw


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
            (f"xp.append(x, x, {axis})", f"xp.cat([x, x], {axis})"),
            (f"xp.{draw.choice(['hstack', 'vstack', 'column_stack'])}([x, x])", "same"),
            ("xp.pad(x, 1)", f"xp.nn.functional.pad(x, {(1,) * 2 * rank})"),
        ]
        + [("xp.tril(x)", "same"), ("xp.triu(x, 1)", "same")] * (rank > 1)
    )
    return Case(call, {"x": x}, torch=torch)


def creation(draw: Draw) -> Case:
    dtype, shape, n = draw.choice(KEYS), draw.shape(), draw.elements
    call = draw.choice(
        [
            f"zeros({shape}",
            f"ones({shape}",
            f"full({shape}, 3",
            f"arange({min(n, 2**24)}",
            f"eye({math.isqrt(n)}",
            *[f"linspace(0, 1, {n}"] * ("float" in dtype),
        ]
    )
    torch = f"xp.{call}, dtype=xp.{dtype}, device='cuda')"
    return Case(f"xp.{call}, dtype='{dtype}')", {}, torch=torch, rounds=True)


def creation_from_arrays(draw: Draw) -> Case:
    line = draw.line(KEYS, math.isqrt(draw.elements))
    grids = "[g.contiguous() for g in xp.meshgrid(x, x, indexing='xy')]"
    call, x, torch = draw.choice(
        [
            (f"xp.{draw.choice(['zeros', 'ones'])}_like(x)", draw.array(KEYS), "same"),
            ("xp.full_like(x, 3)", draw.array(KEYS), "same"),
            ("xp.diag(x)", line, "same"),
            ("xp.meshgrid(x, x)", line, grids),
        ]
    )
    return Case(call, {"x": x}, torch=torch)


def random_numbers(draw: Draw) -> Case:
    n, dtype = draw.elements, draw.choice(WIDE)
    new = f"xp.empty({n}, dtype=xp.float64, device='cuda')"
    typed = f"({n}, dtype=xp.{dtype}, device='cuda')"
    # Only uniform numbers are NumPy's own. The others must have its mean and its spread.
    alike = "[round(float(x) / 2) for x in (result.mean(), 2 * result.std())]"
    call, torch, compared = draw.choice(
        [
            (f"random({n}, dtype='{dtype}')", f"xp.rand{typed}", "result"),
            (f"uniform(2, 3, {n})", f"{new}.uniform_(2, 3)", "result"),
            (f"integers(0, 1000, {n})", f"xp.randint(1000, ({n},), device='cuda')", "result"),
            (f"standard_normal({n}, dtype='{dtype}')", f"xp.randn{typed}", alike),
            (f"normal(4, 2, {n})", f"{new}.normal_(4, 2)", alike),
            (f"exponential(2, {n})", f"{new}.exponential_(0.5)", alike),
            (f"choice(1000, {n})", f"xp.randint(1000, ({n},), device='cuda')", "result"),
            (f"permutation({n})", f"xp.randperm({n}, device='cuda')", "xp.sort(result)"),
        ]
    )
    return Case(f"rng.{call}", {}, torch=torch, compared=compared)

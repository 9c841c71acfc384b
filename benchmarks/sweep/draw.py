"""Random sizes, shapes, dtypes, views and axes."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.sweep.case import SKEWS, Operand, Shape

# A dtype that is named several times is drawn more often.
FLOATS = ("float32",) * 4 + ("float64",) * 2 + ("float16", "bfloat16")
INTEGERS = ("int64", "int64", "int32", "int32", "int16", "int8", "uint8", "uint32")
REALS = FLOATS * 2 + INTEGERS
NUMBERS = (*REALS, "complex64", "complex128")
EVERY = (*NUMBERS, "bool")
INDICES = ("int64", "int64", "int32")
WIDE = ("float32", "float32", "float64")
KEYS = WIDE + INDICES
VIEWS = (
    ("dense",) * 6 + ("permuted",) * 2 + ("cropped", "stepped", "reversed", "offset", "broadcast")
)


class Draw(random.Random):
    """The generator of one case, whose largest array has from `fewest` to `most` elements."""

    def __init__(self, seed: str, fewest: int, most: int) -> None:
        super().__init__(seed)
        self.elements = self.size(fewest, most)

    def size(self, low: int, high: int) -> int:
        """Each order of magnitude is as likely as the next."""
        return round(math.exp(self.uniform(math.log(low), math.log(max(low, high)))))

    def shape(self, rank: int | None = None, elements: int | None = None) -> Shape:
        rank = rank or self.choice([1, 1, 2, 2, 2, 3, 3, 4, 5])
        elements = elements or self.elements
        shares = [self.expovariate(1) for _ in range(rank)]
        sides = [max(round(elements ** (share / sum(shares))), 2) for share in sorted(shares)[:-1]]
        sides.append(max(elements // math.prod(sides), 2))
        return tuple(self.sample(sides, rank))

    def layout(self, shape: Shape) -> tuple[Shape, str]:
        """A dense shape, and the text of a view of it that has `shape`."""
        rank, view = len(shape), self.choice(VIEWS)
        axis = self.randrange(rank)
        before, side, after = shape[:axis], shape[axis], shape[axis + 1 :]
        if view == "permuted" and (order := self.sample(range(rank), rank)) != sorted(order):
            return tuple(shape[order.index(i)] for i in range(rank)), f"x.transpose{(*order,)}"
        if view == "cropped":
            cut = range(self.randrange(rank), rank)
            dense = tuple(side + 2 * (i in cut) for i, side in enumerate(shape))
            return dense, f"x[{', '.join('1:-1' if i in cut else ':' for i in range(rank))}]"
        if view == "stepped":
            return (*before, 2 * side, *after), f"x[{':, ' * axis}::2]"
        if view == "reversed":
            return shape, f"x[{':, ' * axis}::-1]"
        if view == "offset":
            return (math.prod(shape) + 1,), f"x[1:].reshape({shape})"
        if view == "broadcast" and rank > 1:
            return (*before, 1, *after), f"xp.broadcast_to(x, {shape})"
        return shape, ""

    def array(self, dtypes: tuple[str, ...], shape: Shape | None = None, **facts: Any) -> Operand:
        dtype = self.choice(dtypes)
        dense, view = self.layout(shape or self.shape())
        high = 2 if dtype == "bool" else min(np.iinfo(dtype).max, 2**30) if "int" in dtype else 1
        skew = self.choice(["uniform"] * 4 + list(SKEWS))
        return replace(
            Operand(dense, dtype, view, skew, high=high, seed=self.getrandbits(16)), **facts
        )

    def line(self, dtypes: tuple[str, ...], length: int | None = None, **facts: Any) -> Operand:
        return self.array(dtypes, (length or self.elements,), **facts)

    def sorted_line(self, dtype: str, length: int) -> Operand:
        return self.line((dtype,), length, dense=(length,), view="", then="xp.sort(x)")

    def partner(self, x: Operand, dtypes: tuple[str, ...] | None = None, **facts: Any) -> Operand:
        """An array that broadcasts with `x`, and mostly has its dtype."""
        shape = x.shape
        if self.random() < 0.35:
            shape = tuple(self.choice([1, side]) for side in shape)
        # NumPy has no common dtype for bfloat16 and most others.
        mixed = [dtype for dtype in dtypes or () if "bfloat16" not in (dtype, x.dtype)]
        return self.array(
            tuple(mixed) if mixed and self.random() < 0.25 else (x.dtype,), shape, **facts
        )

    def offsets(self, rows: int) -> Operand:
        """Those of segments that cover `rows`."""
        count = max(rows // self.size(2, rows), 1) + 1
        then = f"xp.concat([x[:1] * 0, xp.sort(x[2:]), x[:1] * 0 + {rows}])"
        skew = self.choice(["uniform", "power law"])
        return Operand((count,), "int64", skew=skew, high=rows, then=then)

    def axis(self, x: Operand) -> int:
        return self.randrange(len(x.shape))

    def axis_or_all(self, x: Operand) -> int | None:
        return None if self.random() < 0.25 else self.axis(x)

    def axes(self, x: Operand) -> int | Shape | None:
        rank = len(x.shape)
        if rank < 3 or self.random() < 0.5:
            return self.axis_or_all(x)
        return tuple(sorted(self.sample(range(rank), self.randrange(2, rank))))

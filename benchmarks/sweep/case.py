"""A case: one call, written as text for each library, and a recipe for each of its arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  gives NumPy the name "bfloat16"
import numpy as np

import gpuprim as gp

Shape = tuple[int, ...]
# Each turns numbers that are uniform in [0, 1) into others in that range.
SKEWS: dict[str, Callable[[Any], Any]] = {
    "uniform": lambda u: u,
    "bell": lambda u: (u + gp.roll(u, 1) + gp.roll(u, 2)) / 3,
    "power law": lambda u: u**16,
    "7 values": lambda u: gp.floor(u * 7) / 7,
    "one hot value": lambda u: gp.where(u < 0.9, 0.25, (u - 0.9) * 10),
    "sorted": gp.sort,
}


@dataclass(frozen=True)
class Operand:
    """An array with values in [low, high). `view` is the text that makes it from a dense one."""

    dense: Shape
    dtype: str = "float32"
    view: str = ""
    skew: str = "uniform"
    low: float = 0
    high: float = 1
    nans: float = 0
    # A function of the flat values, for one that must be sorted or be offsets.
    then: str = "x"
    seed: int = 0

    def viewed(self, dense: Any, xp: Any = np) -> Any:
        return eval(self.view or "x", {"x": dense, "xp": xp})

    @property
    def shape(self) -> Shape:
        return tuple(self.viewed(np.broadcast_to(0, self.dense)).shape)

    def make_dense(self) -> gp.DeviceArray:
        rng, count = gp.random.default_rng([self.seed, *self.dense]), math.prod(self.dense)
        values = self.low + (self.high - self.low) * SKEWS[self.skew](rng.random(count))
        if self.dtype.startswith("complex"):
            values = values + 1j * gp.flip(values)
        elif np.dtype(self.dtype).kind in "biu":
            values = gp.floor(values)
        elif self.nans:
            values = gp.where(rng.random(count) < self.nans, np.nan, values)
        made = eval(self.then, {"x": values.astype(self.dtype), "xp": gp})
        dense: gp.DeviceArray = made.reshape(self.dense)
        return dense

    def __str__(self) -> str:
        facts = [f"{self.dtype} {self.shape}", *[f"`{self.view}`"] * bool(self.view)]
        return " ".join(facts + [self.skew] * (self.skew != "uniform"))


@dataclass(frozen=True)
class Case:
    """In each text `xp` is the library, and `rng` a generator of its own.

    A call that gives nothing has changed its first operand.
    """

    call: str
    operands: dict[str, Operand]
    # "same" stands for the text of `call`, and None for a library that lacks the job.
    numpy: str | None = "same"
    cupy: str | None = "same"
    torch: str | None = "same"
    # Whether NumPy's result may differ by rounding.
    rounds: bool = False
    # The part of a result that is specified, if not all of it: a text in `result`.
    compared: str = "result"
    # Whether PyTorch must be told to give the same bits each time, as gpuprim does.
    repeatable: bool = False

    def text(self, library: str) -> str | None:
        written: str | None = self.call if library == "gpuprim" else getattr(self, library)
        return self.call if written == "same" else written

    def function(self, text: str, xp: Any) -> Callable[..., Any]:
        names = {"xp": xp, "rng": xp.random.default_rng(0) if "rng." in text else None}
        function: Callable[..., Any] = eval(f"lambda {', '.join(self.operands)}: {text}", names)
        return function

    def __str__(self) -> str:
        operands = "; ".join(f"{name}: {operand}" for name, operand in self.operands.items())
        return f"`{self.call.replace('xp.', '')}`, {operands}"

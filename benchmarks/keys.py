"""Keys for the rows that hash them."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

import numpy as np

import gpuprim as gp

ROWS_OF_TABLE = 2**27


def scattered(codes: Any) -> Any:
    """A distinct int64 key for each code, from all over the range."""
    mixed = (codes + 1) * 0x1E3779B97F4A7C15
    return (mixed ^ (mixed >> 29 & (2**35 - 1))) * 0x3F58476D1CE4E5B9


def random_codes(rows: int, groups: int | None, spread: str = "uniform") -> Any:
    """On the default device. With no number of groups, they are all distinct."""
    rng = gp.random.default_rng(0)
    if groups is None:
        codes = gp.arange(rows)
    elif spread == "Zipf":
        codes = gp.astype(gp.exp(rng.random(rows) * np.log(groups + 1)), np.int64) - 1
    else:
        codes = rng.integers(0, groups, rows)
    if spread == "one hot key":
        codes = gp.where(rng.random(rows) < 0.9, 0, codes)
    return gp.sort(codes) if spread == "sorted" else codes


def scattered_keys(rows: int, groups: int | None, spread: str = "uniform") -> Any:
    codes = random_codes(rows, groups, spread)
    return codes << 32 if spread == "multiples of 2^32" else scattered(codes)


def optional(module: str) -> Any:
    """A peer on the CPU, or None if it is not installed."""
    return importlib.import_module(module) if importlib.util.find_spec(module) else None

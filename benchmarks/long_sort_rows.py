"""One long row, of easy keys and of hard ones, beside CUB's radix sort of the same keys."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import ELEMENTS, Goal, Result, Row, queued_time, require
from benchmarks.sort_rows import against_pytorch, check_order, order

# Called with a generator and a length.
Keys = Callable[[Any, int], Any]

HARD: dict[str, Keys] = {
    "log-normal": lambda rng, n: gp.exp(3 * rng.standard_normal(n)),
    "Zipf": lambda rng, n: gp.floor(gp.minimum(rng.random(n) ** -5, 1e9)),
    "100 values": lambda rng, n: rng.integers(100, size=n),
    "all equal": lambda rng, n: gp.ones(n),
    "sorted": lambda rng, n: gp.sort(rng.standard_normal(n)),
    "reversed": lambda rng, n: gp.sort(rng.standard_normal(n), descending=True),
    "1% NaN": lambda rng, n: gp.where(rng.random(n) < 0.01, np.nan, rng.standard_normal(n)),
    "rounded, with both zeros": lambda rng, n: rng.standard_normal(n).round(3),
}


def cub_time(keys: gp.DeviceArray) -> float | None:
    loaded = peers.yardsticks()
    if loaded is None:
        return None
    arrays = keys, gp.empty_like(keys), gp.empty(keys.nbytes * 5 // 4, "u1")
    source, target, work = (ctypes.c_void_p(a.__cuda_array_interface__["data"][0]) for a in arrays)
    kind, room = ord(keys.dtype.kind), ctypes.c_size_t(arrays[2].nbytes)
    call = partial(loaded.cub_sort_of, kind, keys.itemsize, source, target, keys.size, work, room)
    gp.synchronize()
    return queued_time(lambda: peers.checked(call))


def against_cub(label: str, keys: gp.DeviceArray, least: float) -> Result:
    values = gp.sort(keys)
    require(not gp.any(values[1:] < values[:-1]), label)
    words = f"u{keys.itemsize}"
    require(gp.sum(values.view(words)) == gp.sum(keys.view(words)), label)
    cub, seconds = cub_time(keys), queued_time(partial(gp.sort, keys))
    return Result(f"sort, {keys.dtype}, {label}", seconds, [Goal("CUB", cub, least)], {"CUB": cub})


def o1() -> Iterator[Result]:
    rng = gp.random.default_rng(0)
    for size, least in [(8, 2.4), (4, 1.4)]:
        yield against_cub("normal", rng.standard_normal(ELEMENTS, f"f{size}"), least)
        yield against_cub(
            "uniform, 2^28 - 12,345", rng.random(ELEMENTS - 12_345, f"f{size}"), least
        )
        bound = 2 ** (8 * size - 1)
        yield against_cub("uniform", rng.integers(-bound, bound, ELEMENTS, f"i{size}"), least)
        normal = rng.standard_normal(ELEMENTS) * (bound / 8)
        yield against_cub("normal", normal.astype(f"i{size}"), least)


def o2() -> Iterator[Result]:
    rng = gp.random.default_rng(0)
    for label, keys in HARD.items():
        made = keys(rng, ELEMENTS)
        for dtype in ("f8", "f4"):
            yield against_cub(label, made.astype(dtype), 0.95)
    packed = rng.integers(10**5, size=ELEMENTS) << 14 | rng.integers(4, size=ELEMENTS)
    yield against_cub("two packed fields", packed.astype("i4"), 0.95)
    yield against_cub("two packed fields", packed << 18 | rng.integers(2**10, size=ELEMENTS), 0.95)


def o3() -> Iterator[Result]:
    keys = gp.random.default_rng(0).standard_normal(2**27)
    check_order(keys)
    yield against_pytorch("argsort, 2^27 float64", partial(order, "argsort"), keys, 2.3)


ROWS: dict[str, Row] = {"O1": o1, "O2": o2, "O3": o3}

"""Dtypes, sizes and layouts to test, and seeded arrays that have them."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
BOOL = np.dtype(bool)
INTEGERS = [np.dtype(kind + size) for size in "1248" for kind in "iu"]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
COMPLEX = [np.dtype("c8"), np.dtype("c16")]
FLOAT8 = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
TIMES = [np.dtype("M8[ns]"), np.dtype("m8[D]")]
BITWISE = [BOOL, *INTEGERS]
NUMBERS = [*BITWISE, *FLOATS, *COMPLEX]
ORDERED = [*BITWISE, *FLOATS, *TIMES]

# A GPU tile holds this much, a thread's run 128 bytes, and a group of the look-back 32 tiles.
TILE_BYTES = 32768


def edge_lengths(dtype):
    run, tile = 128 // dtype.itemsize, TILE_BYTES // dtype.itemsize
    edges = [4, run, 32, 32 * run, tile]
    return sorted(
        {1, 2, 1000, 3 * tile + 5, *(edge + step for edge in edges for step in (-1, 0, 1))}
    )


def is_inexact(dtype):
    return dtype.kind in "fc" or dtype in [BFLOAT16, *FLOAT8]


def sample(shape, dtype, seed=0):
    """Integers over their whole range, and floats of order one."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "mM":
        return rng.integers(-(2**62), 2**62, shape).astype(dtype)
    if not is_inexact(dtype):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape) + 0.25
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def factors(shape, dtype, seed=0):
    """Values whose products neither vanish nor overflow."""
    values, dtype = sample(shape, dtype, seed), np.dtype(dtype)
    if dtype == BOOL:
        return np.asarray(np.random.default_rng(seed).random(shape) > 2 / max(values.size, 1))
    if not is_inexact(dtype):
        return np.asarray(values | 1)
    wide = values.astype(complex if dtype.kind == "c" else float) - 0.25
    signs = np.where(sample(shape, BOOL, seed + 1), 1, -1)
    return np.asarray(signs * np.exp(wide / np.sqrt(max(values.size, 1)))).astype(dtype)


def with_nans(values, share=0.1, seed=0):
    if not is_inexact(values.dtype) and values.dtype.kind not in "mM":
        return values
    holes = np.random.default_rng(seed).random(values.shape) < share
    values = values.copy()
    values[holes] = np.nan if is_inexact(values.dtype) else "NaT"
    return values


SEGMENT_PATTERNS = [
    "ones",
    "fours",
    "small",
    "thousands",
    "giant",
    "power_law",
    "mostly_empty",
    "aligned",
]


def offsets_of(pattern, length):
    """Cuts a line into segments whose lengths follow a pattern."""
    rng = np.random.default_rng(length)
    lengths = {
        "ones": lambda: np.ones(length, int),
        "fours": lambda: np.full(length, 4),
        "small": lambda: rng.integers(0, 9, length),
        "thousands": lambda: rng.integers(500, 1500, length),
        "giant": lambda: [1, length - 2],
        "power_law": lambda: np.minimum(rng.zipf(1.4, length), length // 3),
        "mostly_empty": lambda: rng.integers(0, 99, length) * (rng.random(length) < 0.03),
        "aligned": lambda: 32 << rng.integers(0, 10, length),
    }[pattern]()
    ends = np.cumsum(lengths, dtype=int)
    return np.concatenate([[0], ends[(ends >= 0) & (ends < length)], [length]])


def keys_of(skew, length, bins):
    rng = np.random.default_rng(length)
    uniform = rng.integers(0, bins, length)
    return {
        "uniform": lambda: uniform,
        "equal": lambda: np.full(length, bins - 1),
        "sorted": lambda: np.sort(uniform),
        "zipf": lambda: rng.zipf(1.2, length) % bins,
        "strided": lambda: uniform & -2048,
    }[skew]()


def shifted(values, offset):
    """The same values, `offset` bytes past a 64-byte boundary."""
    memory = np.zeros(values.nbytes + 128, np.uint8)
    start = -memory.ctypes.data % 64 + offset
    result = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    result[...] = values
    return result


def _within(values, step, margin):
    room = np.zeros([abs(step) * size + 2 * margin for size in values.shape], values.dtype)
    inner = room[(*(slice(margin, size - margin) for size in room.shape), ...)]
    result = inner[(*[slice(None, None, step)] * values.ndim, ...)]
    result[...] = values
    return result


def _rolled(values):
    order = np.roll(np.arange(values.ndim), 1)
    return values.transpose(order).copy().transpose(np.argsort(order))


def _swapped(values):
    return values if values.dtype.kind == "V" else values.astype(values.dtype.newbyteorder())


# Each gives a writable array with the same values, laid out differently.
LAYOUTS = {
    "c": lambda a: a.copy(),
    "fortran": lambda a: a.copy(order="F"),
    "rolled": _rolled,
    "stepped": lambda a: _within(a, 2, 0),
    "backward": lambda a: _within(a, -1, 0),
    "padded": lambda a: _within(a, 1, 3),
    "backward_stepped": lambda a: _within(a, -3, 1),
    "misaligned": lambda a: shifted(a, 1),
    "shifted": lambda a: shifted(a, a.itemsize),
    "swapped": _swapped,
    "swapped_stepped": lambda a: _within(_swapped(a), 2, 1),
}

# Rows and columns that are short, narrow, ragged, or span several tiles.
SHAPES = [
    (5000, 1),
    (3001, 2),
    (2100, 3),
    (9000, 4),
    (4, 9000),
    (3, 20001),
    (700, 16),
    (333, 33),
    (130, 128),
    (70, 1000),
    (1100, 257),
    (3, 5, 7),
    (17, 300, 6),
    (2, 1030, 70),
]

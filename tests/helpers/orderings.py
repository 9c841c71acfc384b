"""Keys that are hard to order, and the right order of any."""

import contextlib
import gc

import numpy as np
from samples import BFLOAT16, BOOL, is_inexact, sample

import gpuprim as gp
from gpuprim import _core

PATTERNS = ["bits", "few", "special", "equal", "rising", "falling", "close"]


def _special_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if is_inexact(dtype):
        ones = np.array([-1, 2 ** (8 * dtype.itemsize - 1) - 1, 1], f"i{dtype.itemsize}")
        values = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, -1], dtype)
        return np.concatenate([values, ones.view(dtype)])
    limits = np.iinfo("i8" if dtype.kind in "mM" else dtype)
    return np.array([limits.min, limits.min + 1, 0, 1, limits.max], limits.dtype).view(dtype)


def keys_like(pattern, shape, dtype):
    rng, dtype = np.random.default_rng(1), np.dtype(dtype)
    size, unsigned = int(np.prod(shape)), f"u{dtype.itemsize}"
    special = rng.choice(_special_values(dtype), size)
    anything = special if dtype == BOOL else sample(size, unsigned).view(dtype)
    return {
        "bits": lambda: np.where(rng.random(size) < 0.1, special, anything),
        "few": lambda: rng.choice(sample(5, dtype), size),
        "special": lambda: special,
        "equal": lambda: np.ones(size, dtype),
        "rising": lambda: np.sort(sample(size, dtype)),
        "falling": lambda: np.sort(sample(size, dtype))[::-1],
        "close": lambda: (np.ones(1, dtype).view(unsigned) + sample(size, "u1") % 9).view(dtype),
    }[pattern]().reshape(shape)


def comparable(values):
    """NumPy does not order bfloat16's NaNs, and orders true bools by their bytes."""
    if values.dtype == BOOL:
        return values.view("u1") != 0
    with np.errstate(invalid="ignore"):
        return values.astype("f4") if values.dtype == BFLOAT16 else values


def stable_order(values, axis=-1, descending=False):
    """With NaN and NaT as the largest."""
    if axis is None:
        values, axis = values.ravel(), 0
    if not descending:
        return np.argsort(comparable(values), axis, kind="stable")
    backward = stable_order(np.flip(values, axis), axis)
    return values.shape[axis] - 1 - np.flip(backward, axis)


def sort_order(values, axis=-1, descending=False):
    """With NaN and NaT last, in either direction."""
    if axis is None:
        values, axis = values.ravel(), 0
    order = stable_order(values, axis, descending)
    if not descending:
        return order
    ranked = np.take_along_axis(comparable(values), order, axis)
    return np.take_along_axis(order, np.argsort(ranked != ranked, axis, kind="stable"), axis)


def by_value_and_sign(values, axis=-1):
    """Sorted as a selection sees them: -0.0 before 0.0, and np.nan for each NaN."""
    if not is_inexact(values.dtype):
        return np.sort(values, axis)
    wide = comparable(values)
    order = np.lexsort([~np.signbit(wide), wide], axis)
    return np.take_along_axis(np.where(wide != wide, values.dtype.type("nan"), values), order, axis)


def _sampled_positions(length):
    """Where a selection samples a line of up to 2^24 elements (csrc/core/sift.h)."""
    size = 1 << (2 * (length - 1).bit_length() + 1) // 3
    x = np.arange(1, size + 1, dtype="u8")
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return ((np.arange(size) + ((x ^ x >> 31) >> 40) / 2**24) * (length / size)).astype(int)


def against_the_sample(values, how="overflows"):
    """A line whose sample brackets none of the other values, or else all of them."""
    values, positions = values.copy(), _sampled_positions(len(values))
    values[positions] = 10**4 + np.arange(len(positions))
    if how == "overflows":
        values[positions[::2]] *= -1
    return values


@contextlib.contextmanager
def batches_of(elements):
    """Both engines take host arrays in batches, as if a GPU had room for no more than these."""
    _core.limit_batches(elements)
    try:
        yield
    finally:
        _core.limit_batches(0)


def leave_room(size):
    gc.collect()
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + size)

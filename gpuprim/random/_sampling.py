"""Permutations and samples, composed of draws, sorts and gathers."""

from __future__ import annotations

import math
import operator
from collections.abc import MutableSequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._layout import operand
from gpuprim._array._operands import writable
from gpuprim.random import _draws

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray

# A sample without replacement permutes a population of up to this size, or this many times its own.
_SMALL_POPULATION, _DENSE_RATIO = 2**16, 8


def _permuted(words: DeviceArray, array: Any, axis: int) -> DeviceArray:
    axis = normalize_axis_index(axis, array.ndim)
    array = _draws.placed(array, words)
    permuted: DeviceArray = gp.take(
        array, _core.permutation(words, array.shape[axis]), axis, mode="clip"
    )
    return permuted


def permutation(words: DeviceArray, x: Any, axis: int) -> DeviceArray:
    if isinstance(x, int | np.integer):
        return _core.permutation(words, int(x))
    array = operand(x)
    if array.ndim == 0 and array.dtype.kind in "iu" and isinstance(x, _core.DeviceArray):
        return _core.permutation(words, int(array))  # which is how a scalar result is held
    return _permuted(words, array, axis)


def shuffle(words: DeviceArray, x: Any, axis: int) -> None:
    len(x)  # which raises TypeError for a scalar, as in NumPy
    if isinstance(x, np.ndarray):
        # NumPy moves the elements, so they may be of any dtype, or masked.
        axis = normalize_axis_index(axis, x.ndim)
        if not x.flags.writeable:
            raise ValueError("the array to shuffle is read-only")
        x[...] = x.take(_core.permutation(words, x.shape[axis]).to_numpy(), axis)
    elif isinstance(x, MutableSequence):
        if axis != 0:
            raise NotImplementedError("only an array can be shuffled along another axis than 0")
        items = list(x)
        for place, index in enumerate(_core.permutation(words, len(x)).to_numpy().tolist()):
            x[place] = items[index]
    else:
        array = writable(x, "the array to shuffle")
        _core.deliver(_permuted(words, array, axis), x)


def _distinct(words: DeviceArray, population: int, count: int) -> DeviceArray:
    """`count` integers below `population`, of which each choice and order is equally likely."""
    if population <= max(_SMALL_POPULATION, _DENSE_RATIO * count):
        return _core.permutation(words, population)[:count].copy()
    # The first distinct values among independent draws. So few repeat that one try is the rule.
    while True:
        drawn = _draws.below(words, population, count + count // _DENSE_RATIO + 8)
        firsts = gp.unique(drawn, return_index=True)[1]
        if len(firsts) >= count:
            sample: DeviceArray = gp.take(drawn, gp.sort(firsts)[:count], mode="clip")
            return sample


def _probabilities(words: DeviceArray, p: Any, population: int) -> DeviceArray:
    len(p)  # which raises TypeError for a scalar, as in NumPy
    p = operand(p)
    precision = np.finfo(p.dtype if p.dtype.kind == "f" else np.float64)
    if p.ndim != 1:
        raise ValueError(f"p must be 1-dimensional, not of shape {p.shape}")
    if len(p) != population:
        raise ValueError(f"a and p must have the same size, not {population} and {len(p)}")
    weights = _draws.placed(_draws.real(p, "p"), words)
    total = float(weights.sum())
    if math.isnan(total):
        raise ValueError("p contains NaN")
    if population > 0 and weights.min() < 0:
        raise ValueError("p has a negative probability")
    if abs(total - 1) > math.sqrt(precision.eps):
        raise ValueError(f"p must sum to 1, not to {total}")
    return weights


def _weighted(words: DeviceArray, p: DeviceArray, size: Any) -> Any:
    # The running total is of integers. In floats, a parallel scan's rounding could give a width to
    # an entry of 0.
    ends = gp.cumsum((p * 2.0**62).astype(np.int64))
    return gp.searchsorted(ends, _draws.below(words, int(ends[-1]), size), side="right")


def _weighted_distinct(words: DeviceArray, p: DeviceArray, count: int) -> Any:
    """The first to finish a race with exponential times at rates p (Efraimidis and Spirakis)."""
    if gp.count_nonzero(p) < count:
        raise ValueError(f"p has fewer non-zero entries than the {count} samples")
    times = _draws.scaled(words, _draws.EXPONENTIAL, 0.0, 1.0, len(p))
    # The factor keeps the least rates from underflowing.
    return gp.topk(gp.where(p > 0, p * 2.0**500 / times, -1.0), count)[1]


def _indices(words: DeviceArray, population: int, size: Any, replace: bool, p: Any) -> Any:
    if replace and p is None and population > 0:
        return _draws.below(words, population, size)
    shape = _draws.shape_of(size)
    count = math.prod(shape)
    if population <= 0 and count > 0:
        raise ValueError("a must be a positive integer or not empty, unless no samples are taken")
    if p is not None:
        p = _probabilities(words, p, population)
    if replace or count == 0:
        return _draws.below(words, population, size) if p is None else _weighted(words, p, size)
    if count > population:
        raise ValueError(f"cannot take {count} samples of {population} when replace is False")
    flat = _distinct(words, population, count) if p is None else _weighted_distinct(words, p, count)
    return flat[0] if size is None else flat.reshape(shape)


def choice(words: DeviceArray, a: Any, size: Any, replace: bool, p: Any, axis: int) -> Any:
    array = None if isinstance(a, int | np.integer) else operand(a)
    if array is None or array.ndim == 0:
        if array is not None and array.dtype.kind not in "iu":
            raise ValueError(f"a must be a sequence or an integer, not {a!r}")
        return _indices(words, operator.index(a), size, replace, p)
    axis = normalize_axis_index(axis, array.ndim)
    array = _draws.placed(array, words)
    return gp.take(array, _indices(words, array.shape[axis], size, replace, p), axis, mode="clip")

"""One integer for each row of a table, so that whole rows can be ordered and told apart.

A row is read as the *digits* of a number, and as many digits as fit are packed into a 64-bit word.
If that takes several words, their ranks among all words are the digits of the next round. Each
round at least halves the width, so all of them take twice the work of the first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import local_device
from gpuprim._ops._compare import array_equal
from gpuprim._ops._concat import concat
from gpuprim._ops._reduce import any as any_of
from gpuprim._ops._reduce import count_nonzero, vecdot
from gpuprim._ops._scan import cumsum
from gpuprim._ops._statistics import minmax
from gpuprim._ops._take import take

_WORDS = 2**64
_LARGEST_BASE = 2**32  # of which a word holds two digits


def _digits(table: Any, device: str | None) -> tuple[Any, range]:
    """Integers that are ordered as the elements are, and a range that has them all."""
    if table.dtype.kind in "biu":
        low, high = map(int, minmax(table, device=local_device(table, device)))
        if high - low < _LARGEST_BASE:
            return table, range(low, max(high, low + 1) + 1)
    values, ranks = _core.unique(table, False, True, False, True, device)
    if len(values) > _LARGEST_BASE:
        raise ValueError(f"with an axis, unique takes 2**32 distinct elements, not {len(values)}")
    return ranks, range(max(len(values), 2))


def _pack(digits: Any, span: range, device: str | None) -> Any:
    """The last axis as one uint64. The sums wrap around, which taking off the offset undoes."""
    places = [len(span) ** power for power in reversed(range(digits.shape[-1]))]
    weights = np.array(places, np.int64 if digits.dtype.kind == "i" else np.uint64)
    words = vecdot(digits, weights, device=device).view(np.uint64)
    offset = np.uint64(span.start * sum(places) % _WORDS)
    return _core.ufunc("subtract", words, device, words, offset) if offset else words


def _words(table: Any, device: str | None) -> Any:
    """A word for each row. NaNs are equal here."""
    near = local_device(table, device)
    while True:
        digits, span = _digits(table, device)
        rows, width = digits.shape
        most = max(count for count in range(2, 65) if len(span) ** count <= _WORDS)
        if width <= most:
            return _pack(digits, span, near)
        whole = width - width % most
        table = _pack(digits[:, :whole].reshape(rows, -1, most), span, near)
        if whole < width:
            table = concat([table, _pack(digits[:, None, whole:], span, near)], 1, device=near)


def _words_of_first_columns(table: Any, device: str | None) -> Any:
    """The same from as few columns as will do, since a few often tell wide rows apart."""
    near = local_device(table, device)
    width = 4
    while 4 * width <= table.shape[1]:
        words = _words(table[:, :width], device)
        _, firsts, inverse = _core.unique(words, True, True, False, True, device)
        if len(firsts) == len(table):
            return inverse
        alike = take(table, take(firsts, inverse, device=near), 0, mode="clip", device=near)
        if array_equal(alike, table, equal_nan=True, device=near):
            return inverse
        del alike
        width *= 16
    return _words(table, device)


def row_keys(table: Any, device: str | None) -> Any:
    """A row with a NaN or NaT equals no other, and comes after earlier ones like it."""
    near = local_device(table, device)
    if table.size == 0:
        _core.unique(table, False, False, False, True, device)  # for a dtype that has no order
        return count_nonzero(_core.ufunc("not_equal", None, near, table, table), 1, device=near)
    words = _words_of_first_columns(table, device)
    if table.dtype.kind in "biu":
        return words
    has_nan = any_of(_core.ufunc("not_equal", None, near, table, table), 1, device=near)
    if not any_of(has_nan, device=near):
        return words
    ranks = _core.unique(words, False, True, False, True, device)[1]
    turns = _core.ufunc("multiply", None, near, cumsum(has_nan, device=near), has_nan)
    return _words(concat([ranks[:, None], turns[:, None]], 1, device=near), device)

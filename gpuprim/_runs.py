"""Runs of equal neighbours. A result's length depends on the data, so these wait for the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core, _reduce
from gpuprim._compact import compress, flatnonzero
from gpuprim._operands import Operands, beside, empty_beside, kind_of, leader, nearby, zeros_beside
from gpuprim._operators import operator_name
from gpuprim._segments import ENDS_IN_WORD, find_totals

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Operator

# Keys are compared this many at a time, which bounds the temporary arrays.
_COMPARED_AT_ONCE = 2**26


def _differ(later: Any, earlier: Any, out: Any) -> None:
    device = nearby(later)
    differs = _core.ufunc("not_equal", out if later.ndim == 1 else None, device, later, earlier)
    if kind_of(later.dtype) in "fcmM":
        are_numbers = [_core.ufunc("equal", None, device, keys, keys) for keys in (later, earlier)]
        _core.ufunc("logical_or", are_numbers[0], device, *are_numbers)
        _core.ufunc("logical_and", differs, device, differs, are_numbers[0])
    if later.ndim > 1:
        _reduce.any(differs, tuple(range(1, later.ndim)), out, device=device)


def boundaries(keys: Any) -> Any:
    """For each place before, between and after the keys, whether a run starts or ends there."""
    if keys.ndim == 0:
        raise ValueError("runs lie along axis 0, which a scalar does not have")
    length = len(keys)
    flags = empty_beside(keys, (length + 1,), bool)
    flags[:: max(length, 1)] = True
    step = max(_COMPARED_AT_ONCE * length // max(keys.size, 1), 1)
    for first in range(1, length, step):
        end = min(first + step, length)
        _differ(keys[first:end], keys[first - 1 : end - 1], flags[first:end])
    return flags


def run_lengths(flags: Any, device: str | None) -> Any:
    """The length of each run, given their `boundaries`."""
    offsets = flatnonzero(flags, device=device)
    return _core.ufunc("subtract", None, nearby(offsets), offsets[1:], offsets[:-1])


def run_length_encode(a: ArrayLike, *, device: str | None = None) -> tuple[Any, Any]:
    """The first value and the length of each run of equal neighbours. It waits for their number.

    Runs lie along axis 0, so the rows of a matrix are compared whole. NaNs are equal.
    Its bits are the same everywhere.

    >>> gp.run_length_encode([7, 7, 3, 7])
    (array([7, 3, 7]), array([2, 1, 1]))
    """
    with Operands(a) as (array,):
        flags = boundaries(array)
        counts = run_lengths(flags, device)
        return compress(flags[:-1], array, 0, device=device), counts


def reduce_by_key(
    keys: ArrayLike, values: ArrayLike, op: Operator = "add", *, device: str | None = None
) -> tuple[Any, Any]:
    """Each run of equal adjacent keys, and the total of its values. It waits for their number.

    Both arrays run along axis 0. NaNs are equal. The totals are those of `segmented_reduce`.
    Its bits are the same everywhere.

    >>> gp.reduce_by_key([7, 7, 3, 7], [1.0, 2.0, 4.0, 8.0])
    (array([7, 3, 7]), array([3., 4., 8.]))
    """
    name = operator_name(op)
    with Operands(keys, values) as (labels, array):
        if labels.shape[:1] != array.shape[:1]:
            raise ValueError(
                f"keys of shape {labels.shape} and values of shape {array.shape} differ in length"
            )
        flags = boundaries(labels)
        firsts = compress(flags[:-1], labels, 0, device=device)
        ends = zeros_beside(flags, (-(-len(array) // ENDS_IN_WORD),), np.uint32)
        packed = ends.view(np.uint8)[: -(-len(array) // 8)]
        _core.pack(flags[1:], packed, None, False, True, nearby(flags))
        totals = find_totals(array, ends, len(firsts), name, None, None, device)
        return firsts if leader(labels, array) is labels else beside(array, firsts), totals

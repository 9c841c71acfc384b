"""Runs of equal neighbours. A result's length depends on the data, so these wait for the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._layout import operand
from gpuprim._ops._operators import operator_name

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Operator


def key_columns(keys: Any) -> tuple[Any, ...] | None:
    """A tuple of arrays is several columns. One of scalars is an array, like any other sequence."""
    if not isinstance(keys, tuple) or not keys:
        return None
    return keys if isinstance(keys[0], list | tuple) or operand(keys[0]).ndim else None


def run_length_encode(
    a: ArrayLike | tuple[ArrayLike, ...], *, device: str | None = None
) -> tuple[Any, Any]:
    """The first value and the length of each run of equal neighbours. It waits for their number.

    Runs lie along axis 0, so the rows of a matrix are compared whole. NaNs are equal.
    A tuple of arrays is several columns of any dtypes, and gives a tuple of first values.
    Its bits are the same everywhere.

    >>> gp.run_length_encode([7, 7, 3, 7])
    (array([7, 3, 7]), array([2, 1, 1]))
    """
    several = key_columns(a)
    *firsts, lengths = _core.run_length_encode(several or (a,), device)
    return tuple(firsts) if several else firsts[0], lengths


def reduce_by_key(
    keys: ArrayLike | tuple[ArrayLike, ...],
    values: ArrayLike,
    op: Operator = "add",
    *,
    device: str | None = None,
) -> tuple[Any, Any]:
    """Each run of equal adjacent keys, and the total of its values. It waits for their number.

    Both arrays run along axis 0. NaNs are equal. The totals are those of `segmented_reduce`.
    A tuple of key arrays gives a tuple back, and a run ends wherever any of them changes.
    Its bits are the same everywhere.

    >>> gp.reduce_by_key([7, 7, 3, 7], [1.0, 2.0, 4.0, 8.0])
    (array([7, 3, 7]), array([3., 4., 8.]))
    """
    several = key_columns(keys)
    *firsts, totals = _core.reduce_by_key(several or (keys,), values, operator_name(op), device)
    return tuple(firsts) if several else firsts[0], totals

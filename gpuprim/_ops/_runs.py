"""Runs of equal neighbours. A result's length depends on the data, so these wait for the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._layout import described
from gpuprim._array._operands import Streamed, home_of
from gpuprim._devices import to_device
from gpuprim._ops._operators import reduction_name
from gpuprim._ops._scan import cumulative_sum
from gpuprim._ops._segment import segmented_reduce

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Operator


def key_columns(keys: Any) -> tuple[Any, ...] | None:
    """A tuple of arrays is several columns. One of scalars is an array, like any other sequence."""
    if not isinstance(keys, tuple) or not keys:
        return None
    if isinstance(keys[0], list | tuple):
        return keys
    return keys if described(keys[0]).ndim else None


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


def _mean_by_key(columns: tuple[Any, ...], values: Any, device: str | None) -> tuple[Any, ...]:
    with Streamed(values, *columns) as (rows, *keys):
        if rows.shape[:1] != keys[0].shape[:1]:
            raise ValueError(
                f"keys of shape {keys[0].shape} and values of shape {rows.shape} differ in length"
            )
        *firsts, lengths = _core.run_length_encode(tuple(keys), device)
        offsets = cumulative_sum(lengths, include_initial=True, device=device)
        means = segmented_reduce(rows, offsets, "mean", device=device)
        return (
            *(
                first if home_of(means) is None else to_device(first, means.device)
                for first in firsts
            ),
            means,
        )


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
    several, name = key_columns(keys), reduction_name(op)
    if name == "mean":
        *firsts, totals = _mean_by_key(several or (keys,), values, device)
    else:
        *firsts, totals = _core.reduce_by_key(several or (keys,), values, name, device)
    return tuple(firsts) if several else firsts[0], totals

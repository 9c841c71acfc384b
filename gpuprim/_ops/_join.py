"""Pairing the rows of two tables by their keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._ops._runs import key_columns

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def join(
    left: ArrayLike | tuple[ArrayLike, ...],
    right: ArrayLike | tuple[ArrayLike, ...],
    how: str = "inner",
    *,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The left and the right row of every pair with equal keys. It waits for their number.

    Pairs are ordered by left row, and then by right row. With `how="left"`, a left row that has no
    partner is paired with -1. A tuple of arrays is several key columns. Two dtypes or units are
    compared exactly, and NaN and NaT match nothing. The left side streams, so make it the longer.

    >>> gp.join([7, 3, 5], [3, 7, 7])
    (array([0, 0, 1]), array([1, 2, 0]))
    >>> gp.join([7, 3, 5], [3, 7, 7], "left")
    (array([0, 0, 1, 2]), array([ 1,  2,  0, -1]))
    """
    if not isinstance(how, str) or how not in ("inner", "left"):
        error = ValueError if isinstance(how, str) else TypeError
        raise error(f"how must be 'inner' or 'left', not {how!r}")
    lefts, rights = key_columns(left), key_columns(right)
    rows = _core.join(
        lefts or (left,), bool(lefts), rights or (right,), bool(rights), how == "left", device
    )
    return rows[0], rows[1]

"""Partial sorts, in one fixed order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._operands import Operands

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# Shorter lines, and those with more pivots, are sorted. These two are part of the documented order.
_SHORTEST_PARTITIONED = 33
_MOST_PIVOTS = 15


def _ranks(kth: ArrayLike, length: int, is_empty: bool) -> list[int]:
    """The distinct ranks that `kth` names, rising. As in NumPy, an empty array takes any."""
    if type(kth) is int and -length <= kth < length and not is_empty:
        return [kth % length]
    with Operands(kth) as (given,):
        ranks = given if isinstance(given, np.ndarray) else given.to_numpy()
    if ranks.dtype.kind == "b":
        raise ValueError("kth must be integers, not bools")
    if ranks.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers, not {ranks.dtype}")
    if ranks.ndim > 1:
        raise ValueError(
            f"kth must be an integer or a sequence of them, not of shape {ranks.shape}"
        )
    wanted = [] if is_empty else ranks.ravel().tolist()
    for rank in wanted:
        if not -length <= rank < length:
            raise ValueError(f"kth {rank} is out of bounds for an axis of size {length}")
    return sorted({rank % length for rank in wanted})


def _partition(
    a: ArrayLike, kth: ArrayLike, axis: int | None, kind: str, indices: bool, device: str | None
) -> Any:
    if kind != "introselect":
        np.zeros(1).partition(0, kind=kind)  # type: ignore[arg-type]
    with Operands(a) as (array,):
        # As in NumPy, argpartition takes a scalar for a line of one.
        shape = array.shape or (1,) * indices
        length = array.size if axis is None else shape[normalize_axis_index(axis, len(shape))]
        ranks = _ranks(kth, length, array.size == 0)
        if length >= _SHORTEST_PARTITIONED and 0 < len(ranks) <= _MOST_PIVOTS:
            return _core.partition(array, ranks, axis, indices, device)
        return (_core.argsort if indices else _core.sort)(array, axis, False, device)


def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    *,
    device: str | None = None,
) -> Any:
    """A copy with each `kth` element where a sort would put it, as `np.partition`.

    Smaller elements come before it and larger ones after, in the order in which they came. Lines of
    up to 32 elements, or with over 15 `kth`, are sorted whole.
    It waits for the GPU only if `kth` is there, and its bits are the same everywhere.

    >>> gp.partition(np.arange(40)[::-1], 3)[:6]
    array([ 2,  1,  0,  3, 39, 38])
    """
    return _partition(a, kth, axis, kind, False, device)


def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    *,
    device: str | None = None,
) -> Any:
    """The int64 indices that give `partition`, as `np.argpartition`.

    It waits for the GPU only if `kth` is there, and its bits are the same everywhere.

    >>> gp.argpartition(np.arange(40)[::-1], 3)[:6]
    array([37, 38, 39, 36,  0,  1])
    """
    return _partition(a, kth, axis, kind, True, device)

"""The best few elements of each line or segment."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._ops import _unchecked

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def topk(
    a: ArrayLike,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The k largest or smallest elements along an axis, best first, and their indices.

    NaNs count as largest, and the earlier of two ties is better.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.topk([3, 9, 4, 9], 3)
    (array([9, 9, 4]), array([1, 3, 2]))
    """
    return _core.topk(a, k, axis, bool(largest), device)


def segmented_topk(
    a: ArrayLike,
    offsets: ArrayLike,
    k: int,
    *,
    largest: bool = True,
    check: bool = True,
    device: str | None = None,
) -> tuple[Any, Any, Any]:
    """Up to k of the best elements of each segment, in `topk`'s order. It waits for their number.

    The results are the values, their indices into the 1-d array `a`, and the offsets of each
    segment's share of those two. With `check=False` it ignores a bad offset, but it still waits.
    Its bits are the same everywhere.

    >>> gp.segmented_topk([3, 9, 4, 7], [0, 3, 3, 4], 2)
    (array([9, 4, 7]), array([1, 2, 3]), array([0, 2, 2, 3]))
    """
    if not check:
        return _unchecked.topk_segments(a, offsets, bool(largest), device, k)
    return _core.segmented_topk(a, offsets, bool(largest), device, k)

"""The distinct elements of an array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def unique(
    a: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
    device: str | None = None,
) -> Any:
    """The sorted distinct elements, as `np.unique`. It waits for their number.

    Both zeros are one value, and with `equal_nan` so are all NaNs. The first of each to occur is
    the one returned. Its bits are the same everywhere.

    >>> gp.unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    """
    return _core.unique(
        a, bool(return_index), bool(return_inverse), bool(return_counts), bool(equal_nan), device
    )

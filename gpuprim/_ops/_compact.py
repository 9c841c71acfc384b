"""Selecting elements, in order. A result's shape depends on the data, so these wait for the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

_COMPARISONS = {
    "<": "less",
    "<=": "less_equal",
    "==": "equal",
    "!=": "not_equal",
    ">=": "greater_equal",
    ">": "greater",
}


def flatnonzero(a: ArrayLike, *, device: str | None = None) -> Any:
    """The flat indices of the non-zero elements, as `np.flatnonzero`. It waits for their number.

    Its bits are the same everywhere.

    >>> gp.flatnonzero([[0, 3], [4, 0]])
    array([1, 2])
    """
    return _core.nonzero(a, True, device)


def nonzero(a: ArrayLike, *, device: str | None = None) -> tuple[Any, ...]:
    """Each axis's indices of the non-zero elements, as `np.nonzero`. It waits for their number.

    Its bits are the same everywhere.

    >>> gp.nonzero([[0, 3], [4, 0]])
    (array([0, 1]), array([1, 0]))
    """
    indices: tuple[Any, ...] = _core.nonzero(a, False, device)
    return indices


def argwhere(a: ArrayLike, *, device: str | None = None) -> Any:
    """A row of indices for each non-zero element, as `np.argwhere`. It waits for their number.

    Its bits are the same everywhere.

    >>> gp.argwhere([[0, 3], [4, 0]])
    array([[0, 1],
           [1, 0]])
    """
    return _core.argwhere(a, device).T


def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, *, device: str | None = None
) -> Any:
    """The slices along an axis whose condition is true, as `np.compress`. It waits for the count.

    Its bits are the same everywhere.

    >>> gp.compress([True, False, True], [10, 20, 30])
    array([10, 30])
    """
    return _core.compress(a, condition, axis, device)


def select_if(
    a: ArrayLike,
    comparison: str,
    value: Any,
    *,
    return_index: bool = False,
    device: str | None = None,
) -> Any:
    """`a[a > value]`, or another comparison with a scalar, in one pass. It waits for the count.

    `comparison` is "<", "<=", "==", "!=", ">=" or ">", and compares as NumPy 2 does. With
    `return_index`, the result is the values and their flat indices.
    Its bits are the same everywhere.

    >>> gp.select_if([5, 1, 7], ">", 2.5, return_index=True)
    (array([5, 7]), array([0, 2]))
    """
    if not isinstance(comparison, str) or comparison not in _COMPARISONS:
        raise ValueError(f"comparison must be one of {list(_COMPARISONS)}, not {comparison!r}")
    return _core.select_if(a, value, _COMPARISONS[comparison], bool(return_index), device)

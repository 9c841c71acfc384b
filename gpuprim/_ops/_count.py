"""Counting keys, and adding values at indices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def bincount(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    axis: int | None = None,
    device: str | None = None,
) -> Any:
    """How often each integer occurs, or the float64 sum of its weights, as `np.bincount`.

    It waits for the largest key, unless `length` fixes the shape and drops the keys outside it.
    With an `axis`, each line along it is counted alone, and the bins take its place.
    Its bits are the same everywhere.

    >>> gp.bincount([1, 3, 1])
    array([0, 2, 0, 1])
    >>> gp.bincount([1, 3, 1, -1], [0.5, 1, 2, 4], length=2)
    array([0. , 2.5])
    >>> gp.bincount([[1, 2, 1], [0, 0, 0]], axis=1)
    array([[0, 2, 1],
           [3, 0, 0]])
    """
    return _core.bincount(x, weights, minlength, length, axis, device)


def add_at(a: ArrayLike, indices: Any, values: ArrayLike, *, device: str | None = None) -> None:
    """`a[indices] += values` along axis 0 with repeats all counted, as `np.add.at`.

    It waits to check the indices, and a bad one leaves `a` unchanged. Each element's floats are
    summed to its full precision, with the same bits on every run, and then added to it.

    >>> a = np.zeros(3)
    >>> gp.add_at(a, [0, -1, 0], [1.0, 2.0, 4.0])
    >>> a
    array([5., 0., 2.])
    """
    _core.add_at(a, indices, values, device)

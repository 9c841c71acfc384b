"""Counting keys, and reducing values at indices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._ops._operators import operator_name

if TYPE_CHECKING:
    import numpy as np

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


def add_at(
    a: ArrayLike, indices: Any, values: ArrayLike, *, check: bool = True, device: str | None = None
) -> None:
    """`a[indices] += values` with repeats all counted, as `np.add.at`.

    `indices` is an array for axis 0, or a tuple with one for each of the first few axes.
    It waits to check the indices, and a bad one leaves `a` unchanged. With `check=False` it does
    not wait, and leaves out the values of a bad one. Each element's floats are summed to its full
    precision, with the same bits on every run, and then added to it.

    >>> a = np.zeros(3)
    >>> gp.add_at(a, [0, -1, 0], [1.0, 2.0, 4.0])
    >>> a
    array([5., 0., 2.])
    """
    _core.add_at(a, indices, values, device, bool(check))


def reduce_at(
    a: ArrayLike, indices: Any, values: ArrayLike, op: str | np.ufunc, *, device: str | None = None
) -> None:
    """Combines each value with its element of `a[indices]`, in place, as `np.minimum.at` does.

    `op` is "sum" or "add", "min" or "max", or its ufunc. The rest is as in `add_at`: it waits to
    check the indices, and a bad one leaves `a` unchanged. NaN and NaT win both extremes.
    Its bits are the same everywhere.

    >>> nearest = np.full(3, np.inf)
    >>> gp.reduce_at(nearest, [0, -1, 0], [4.0, 2.0, 1.0], "min")
    >>> nearest
    array([ 1., inf,  2.])
    >>> grid = np.zeros((2, 2), int)
    >>> gp.reduce_at(grid, ([0, 1, 0], [1, 0, 1]), [5, 7, 3], "max")
    >>> grid
    array([[0, 5],
           [7, 0]])
    """
    name = operator_name(op)
    if name not in ("add", "min", "max"):
        raise ValueError(f"reduce_at takes 'sum' or 'add', 'min' or 'max', not {op!r}")
    if name == "add":
        _core.add_at(a, indices, values, device, True)
    else:
        (_core.min_at if name == "min" else _core.max_at)(a, indices, values, device)

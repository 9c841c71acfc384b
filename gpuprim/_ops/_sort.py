"""Sorting. Ties keep their order, -0.0 ties with 0.0, and NaN and NaT come last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._ops import _unchecked

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _check_algorithm(kind: str | None, stable: bool | None) -> None:
    """Every kind gives the stable order, but NumPy says which ones may be asked for."""
    np.empty(0).sort(kind=kind, stable=stable)  # type: ignore[arg-type]


def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    device: str | None = None,
) -> Any:
    """A sorted copy, as a stable `np.sort`. NaNs come last either way, and values keep their bits.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.sort([2.0, np.nan, -1.0])
    array([-1.,  2., nan])
    >>> gp.sort([[3, 1], [2, 4]], axis=0, descending=True)
    array([[3, 4],
           [2, 1]])
    """
    if kind is not None or stable is not None:
        _check_algorithm(kind, stable)
    return _core.sort(a, axis, bool(descending), device)


def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    device: str | None = None,
) -> Any:
    """The indices that would sort an array, as `np.argsort`. Ties keep their order, either way.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.argsort([5, 1, 5, 3])
    array([1, 3, 0, 2])
    >>> gp.argsort([5, 1, 5, 3], descending=True)
    array([0, 2, 3, 1])
    """
    if kind is not None or stable is not None:
        _check_algorithm(kind, stable)
    return _core.argsort(a, axis, bool(descending), device)


def lexsort(keys: Any, axis: int = -1, *, device: str | None = None) -> Any:
    """The indices that sort by the last key, then by the one before it and so on, as `np.lexsort`.

    `keys` is a sequence of arrays of one shape and any dtypes, or an array with a key in each row.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.lexsort([[0.5, 0.25, 0.75], [2, 2, 1]])
    array([2, 1, 0])
    """
    if isinstance(keys, Sequence) and not isinstance(keys, memoryview):
        keys = tuple(keys)
    return _core.lexsort(keys, axis, device)


def segmented_sort(
    a: ArrayLike,
    offsets: ArrayLike,
    *,
    descending: bool = False,
    check: bool = True,
    device: str | None = None,
) -> Any:
    """Sorts each segment `a[offsets[i]:offsets[i + 1]]` of a 1-d array, in the order of `sort`.

    Offsets never fall, and may repeat. The result has the elements from `offsets[0]` to
    `offsets[-1]`. It waits to check them, and its bits are the same everywhere.

    `check=False` is as in `segmented_scan`. On a GPU it takes two sorts of the whole array.

    >>> gp.segmented_sort([5, 1, 9, 4, 7], [0, 2, 2, 5])
    array([1, 5, 4, 7, 9])
    """
    if not check:
        return _unchecked.sort_segments(a, offsets, bool(descending), device, gives_indices=False)
    return _core.segmented_sort(a, offsets, bool(descending), device)


def segmented_argsort(
    a: ArrayLike,
    offsets: ArrayLike,
    *,
    descending: bool = False,
    check: bool = True,
    device: str | None = None,
) -> Any:
    """The int64 indices into `a` that give `segmented_sort`. Ties keep their order, either way.

    It waits to check the offsets unless `check=False`, and its bits are the same everywhere.

    >>> gp.segmented_argsort([5, 1, 9, 4, 9], [0, 2, 5], descending=True)
    array([0, 1, 2, 4, 3])
    """
    if not check:
        return _unchecked.sort_segments(a, offsets, bool(descending), device, gives_indices=True)
    return _core.segmented_argsort(a, offsets, bool(descending), device)

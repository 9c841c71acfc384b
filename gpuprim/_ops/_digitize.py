"""Finding the bin of each value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import PLAIN_ARRAYS, Operands, Streamed, kind_of, local_device
from gpuprim._ops._ufuncs import subtract

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, NDArray


def _never_falls(edges: NDArray) -> bool:
    """The usual case, in one pass."""
    return bool(_core.ufunc("less_equal", None, "auto", edges[:-1], edges[1:]).all())


def _decreases(edges: NDArray) -> bool:
    """As in NumPy, the first step that is not level decides, and a step to or from NaN is down."""
    before, after = edges[:-1], edges[1:]
    with np.errstate(invalid="ignore"):
        changes, rises, falls = before != after, before < after, before > after
    if not changes.any():
        return False
    decreases = not rises[changes.argmax()]
    if (rises if decreases else falls).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return decreases


def _search(values: Any, edges: Any, right: bool, device: str | None) -> Any:
    if type(edges) is not np.ndarray:
        places = _core.search_if_rising(edges, values, not right, device)
        if places is not None:
            return places
    if values.dtype.kind == "c":
        raise TypeError("x may not be complex")
    if kind_of(edges.dtype) not in "biuf":
        raise TypeError(f"bins must be real numbers, not {edges.dtype}")
    if edges.ndim != 1:
        raise ValueError(f"bins must be 1-d, but their shape is {edges.shape}")
    on_host = np.asarray(edges)
    if _never_falls(on_host) or not _decreases(on_host):
        return _core.searchsorted(edges, values, not right, device)
    places = _core.searchsorted(edges[::-1], values, not right, device)
    out = places if places.ndim > 0 else None
    return subtract(len(edges), places, out=out, device=local_device(places, device))


def digitize(
    x: ArrayLike, bins: ArrayLike, right: bool = False, *, device: str | None = None
) -> Any:
    """The number of the bin that each value is in, as `np.digitize`, with exact comparisons.

    The edges `bins` rise or fall, and with `right` a bin includes its higher edge instead of its
    lower one. It waits only to check edges that are on a GPU, and its bits are the same everywhere.

    >>> gp.digitize([0.2, 1.0, 6.4], [0, 1, 5])
    array([1, 2, 3])
    >>> gp.digitize([0.2, 1.0, 6.4], [5, 1, 0], right=True)
    array([2, 2, 0])
    """
    given: Any = bins
    if type(x) in PLAIN_ARRAYS and type(bins) in PLAIN_ARRAYS and not given.dtype.hasobject:
        return _search(x, bins, right, device)
    with Streamed(x) as (values,), Operands(bins) as (edges,):
        return _search(values, edges, right, device)

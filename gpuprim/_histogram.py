"""Histograms. NumPy chooses the edges, and an engine counts between them."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core, _reduce
from gpuprim._compact import compress
from gpuprim._count import accumulate, count
from gpuprim._operands import (
    RANKS,
    Operands,
    beside,
    kind_of,
    leader,
    native,
    nearby,
    rank_of,
    zeros_beside,
)

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, NDArray

_MOST_BINS, _MOST_KEPT_BINS = 2**31 - 2, 2**14
_EXACT_IN_FLOAT64 = 2**53


def _on_host(value: Any) -> Any:
    """Numbers stay as they are, since their types decide the dtype of the edges."""
    if isinstance(value, str | int | float | list | tuple | np.generic | np.ndarray):
        return value
    with Operands(value) as (array,):
        return np.asarray(array)[()]


def as_sample(values: NDArray) -> NDArray:
    """In a dtype for which NumPy makes edges."""
    return values.astype(
        {"b": np.uint8, "V": np.float32}.get(values.dtype.kind, values.dtype), copy=False
    )


def _sample(array: Any, bins: Any, limits: Any) -> NDArray:
    """As little of the data as gives the same edges."""
    if isinstance(bins, str):
        return as_sample(np.asarray(array))
    if limits is not None or np.ndim(bins) > 0 or array.size == 0:
        return as_sample(np.empty(0, array.dtype))
    ends = [end(array, device=nearby(array)) for end in (_reduce.min, _reduce.max)]
    return as_sample(np.array([np.asarray(end) for end in ends]))


def _choose_edges(array: Any, bins: Any, limits: Any, is_weighted: bool) -> NDArray:
    if isinstance(bins, str) and is_weighted:
        raise TypeError(f"bins={bins!r} cannot estimate a number of bins for weighted data")
    if isinstance(bins, int | np.integer) and bins > _MOST_BINS:
        raise ValueError(f"a histogram has at most 2**31 - 2 bins, not {bins}")
    with np.errstate(all="ignore"):
        edges = np.histogram_bin_edges(_sample(array, bins, limits), bins, limits)
    if kind_of(edges.dtype) not in "biuf" or edges.itemsize > 8:
        raise TypeError(f"edges must be real numbers of at most 64 bits, not {edges.dtype}")
    if np.isnan(edges).any():
        raise ValueError("an edge is NaN")
    return edges


@lru_cache(maxsize=64)
def _even_edges(dtype: np.dtype[Any], bins: int, limits: Any, exactly: str) -> NDArray:
    """NumPy takes longer to make these than a GPU to count. `exactly` tells 0 from 0.0 and -0.0."""
    return _choose_edges(np.empty(0, dtype), bins, limits, False)


def _edges_for(array: Any, bins: Any, limits: Any, is_weighted: bool) -> NDArray:
    is_plain = limits is not None and all(type(limit) in (int, float) for limit in limits)
    if is_plain and type(bins) is int and bins <= _MOST_KEPT_BINS:
        return _even_edges(array.dtype, bins, limits, repr(limits)).copy()
    return _choose_edges(array, bins, limits, is_weighted)


def _widened(edges: NDArray, values: np.dtype[Any]) -> NDArray:
    """The edges in the 64-bit dtype that compares with the values as NumPy's choice does."""
    is_exact = edges.dtype.kind in "biu" and values.kind in "iu"
    common = np.promote_types(edges.dtype, values).kind if is_exact else "f"
    return np.ascontiguousarray(edges, f"{common}8")


def _within_huge_integers(array: Any, weights: Any, limits: Any) -> tuple[Any, Any]:
    """NumPy tests 64-bit integers against an integer range exactly, before it rounds them."""
    if limits is None or array.dtype.kind not in "iu" or array.itemsize < 8:
        return array, weights
    for name, limit in zip(("greater_equal", "less_equal"), limits, strict=True):
        if isinstance(limit, int | np.integer) and abs(int(limit)) >= _EXACT_IN_FLOAT64:
            inside = _core.ufunc(name, None, nearby(array), array, int(limit)).reshape(array.size)
            array, weights = (
                None if part is None else compress(inside, part, device=nearby(leader(array, part)))
                for part in (array, weights)
            )
    return array, weights


def _count_between(array: Any, weights: Any, edges: NDArray, device: str | None) -> Any:
    if array.ndim > 1:
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        array, weights = (
            part if part is None else part.transpose(order) for part in (array, weights)
        )
    edges, bins = _widened(edges, array.dtype), len(edges) - 1
    if weights is None:
        return count(array, edges if bins > 0 else 0, device)
    totals = zeros_beside(leader(array, weights), (max(bins, 0),), native(weights.dtype))
    accumulate(totals, array, weights, edges if bins > 0 else 0, device)
    return totals


def density_of(counts: Any, edges: NDArray) -> Any:
    with np.errstate(all="ignore"):
        widths = beside(counts, np.array(np.diff(edges), float))
    device = nearby(counts)
    heights = _core.ufunc("divide", None, device, counts, widths)
    return _core.ufunc("divide", None, device, heights, _reduce.sum(counts, device=device))


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: tuple[Any, Any] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The count in each bin and the edges, as `np.histogram`, with every value in NumPy's bin.

    `bins` is their number, their edges or the name of an estimator. With a `range` or edges the
    call does not wait. An estimator is NumPy's own, which reads the data on the host.
    Its bits are the same everywhere.

    >>> gp.histogram([0.3, 0.6, 0.7, 1.0], 4, (0, 1))
    (array([0, 1, 2, 1]), array([0.  , 0.25, 0.5 , 0.75, 1.  ]))
    """
    bins = _on_host(bins)
    limits = None if range is None else tuple(_on_host(limit) for limit in range)
    with Operands(a, 1 if weights is None else weights) as (array, amounts):
        rank_of(amounts, "weights")
        if rank_of(array, "a") == RANKS["c"]:
            raise TypeError(f"histogram needs an order, which {array.dtype} does not have")
        if weights is None:
            amounts = None
        elif amounts.shape != array.shape:
            raise ValueError(f"weights have shape {amounts.shape}, but a has {array.shape}")
        edges = _edges_for(array, bins, limits, weights is not None)
        if isinstance(bins, int) or np.ndim(bins) == 0:
            array, amounts = _within_huge_integers(array, amounts, limits)
        counts = _count_between(array, amounts, edges, device)
    return density_of(counts, edges) if density else counts, beside(counts, edges)

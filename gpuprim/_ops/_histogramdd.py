"""Histograms of points that have several coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Streamed

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _length(given: Any) -> int | None:
    """None for a single number."""
    if shape := getattr(given, "shape", None):  # a Zarr array has no len()
        return int(shape[0])
    try:
        return len(given)
    except TypeError:
        return None


def _common_dtype(columns: list[Any]) -> np.dtype[Any]:
    """That of the one array which NumPy makes of them. It decides the dtype of the edges."""
    dtypes = [column.dtype for column in columns]
    # bfloat16 counts as float32, and the binding refuses whatever else is no real number.
    return np.result_type(*(dtype if dtype.kind in "biuf" else np.float32 for dtype in dtypes))


def _count(
    columns: list[Any], bins: Any, ranges: Any, density: Any, weights: Any, device: str | None
) -> tuple[Any, ...]:
    rank = columns[0].shape[1] if len(columns) == 1 and columns[0].ndim == 2 else len(columns)
    bins = (bins,) * rank if _length(bins) is None else tuple(bins)
    ranges = (None,) * rank if ranges is None else tuple(ranges)
    dtype = _common_dtype(columns)
    return _core.histogramdd(weights, columns, dtype, bins, ranges, bool(density), device)


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> tuple[Any, list[Any]]:
    """The float64 count in each cell of a grid, and each axis's edges, as `np.histogramdd`.

    `sample` is an array with a row for each point, or a sequence of one array for each coordinate.
    `bins` is one number, or a number or edges for each coordinate. Each value is placed exactly.
    It waits only to find a range that is not given, and its bits are the same everywhere.

    >>> points = np.array([[0.1, 5], [0.2, 7], [0.9, 7]])
    >>> gp.histogramdd(points, (2, [0, 6, 8]), [(0, 1), None])
    (array([[1., 1.],
           [0., 1.]]), [array([0. , 0.5, 1. ]), array([0, 6, 8])])
    """
    has_columns = isinstance(sample, Sequence) and len(sample) > 0
    has_columns = has_columns and _length(sample[0]) is not None
    with Streamed(*(sample if has_columns else [sample])) as columns:
        if has_columns and columns[0].ndim != 1:
            raise ValueError(
                f"each coordinate must be a 1-d array, but one has shape {columns[0].shape}"
            )
        if columns[0].ndim == 0:
            raise TypeError("sample must be an array of points, not a single number")
        counts, *edges = _count(columns, bins, range, density, weights, device)
        return counts, edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    device: str | None = None,
) -> tuple[Any, Any, Any]:
    """The float64 counts of the points (x, y), and the edges of x and of y, as `np.histogram2d`.

    `bins` is a number or edges for both, or a pair of those. Each value is placed exactly.
    It waits only to find a range that is not given, and its bits are the same everywhere.

    >>> gp.histogram2d([0.1, 0.2, 0.9], [0.3, 0.7, 1.0], 2, [(0, 1), (0, 1)])[0]
    array([[1., 1.],
           [0., 1.]])
    """
    if _length(bins) not in (None, 1, 2):
        bins = bins, bins
    with Streamed(x, y) as columns:
        if len(columns[0]) != len(columns[1]):
            raise ValueError("x and y must have the same length.")
        counts, x_edges, y_edges = _count(columns, bins, range, density, weights, device)
        return counts, x_edges, y_edges

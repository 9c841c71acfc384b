"""Histograms, with NumPy's edges."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._ops._edges import estimate_bins

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# Since then, NumPy refuses a number of bins for which two edges would be equal.
_NEEDS_DISTINCT_EDGES = np.lib.NumpyVersion(np.__version__) >= "2.2.0"


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: tuple[Any, Any] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    axis: int | None = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The count in each bin and the edges, as `np.histogram`, with each value placed exactly.

    Integer and bool weights are summed in 64 bits.
    `bins` is their number, their edges or the name of an estimator. With a `range` or edges the
    call does not wait. An estimator is NumPy's own, which reads the data on the host.
    With an `axis`, each line along it is counted alone, and the bins take its place. All lines
    share the edges of the whole array.
    Its bits are the same everywhere.

    >>> gp.histogram([0.3, 0.6, 0.7, 1.0], 4, (0, 1))
    (array([0, 1, 2, 1]), array([0.  , 0.25, 0.5 , 0.75, 1.  ]))
    >>> gp.histogram([[0.3, 0.6, 0.7], [0.1, 0.2, 0.3]], 2, (0, 1), axis=1)[0]
    array([[1, 2],
           [3, 0]])
    """
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(f"bins={bins!r} cannot estimate a number of bins for weighted data")
        range = None if range is None else tuple(range)
        bins = estimate_bins(a, bins, range)
    return _core.histogram(
        a, weights, bins, range, bool(density), _NEEDS_DISTINCT_EDGES, axis, device
    )

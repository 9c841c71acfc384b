"""Views in which elements appear more than once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim._array._layout import viewed

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, Shape

__all__ = ["sliding_window_view"]


def sliding_window_view(
    x: ArrayLike, window_shape: Shape, axis: Axes = None, *, writeable: bool = False
) -> Any:
    """A view of every window, whose axes come last, as NumPy's `sliding_window_view`.

    It is read-only unless `writeable`. If windows overlap, one of the values written wins.

    >>> gp.lib.stride_tricks.sliding_window_view(gp.arange(4), 3).tolist()
    [[0, 1, 2], [1, 2, 3]]
    """
    windows = np.lib.stride_tricks.sliding_window_view
    return viewed(windows, x, window_shape, axis, writeable=writeable)

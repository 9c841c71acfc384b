"""Cutting an array into views."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim._array._input import checked
from gpuprim._array._layout import operand, viewed
from gpuprim._core import DeviceArray
from gpuprim._ops._views import moveaxis

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _on_host(cuts: Any) -> Any:
    return cuts.to_numpy().tolist() if isinstance(cuts, DeviceArray) else checked(cuts)


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Views of so many equal parts, or of the parts between some indices, as `np.split`.

    It waits for indices that are on a GPU, since they decide the shapes.

    >>> gp.split([1, 2, 3, 4], [1])
    [array([1]), array([2, 3, 4])]
    """
    return list(viewed(np.split, ary, _on_host(indices_or_sections), axis))


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """As `split`, but the first parts may be one longer than the rest, as in `np.array_split`.

    >>> gp.array_split([1, 2, 3], 2)
    [array([1, 2]), array([3])]
    """
    return list(viewed(np.array_split, ary, _on_host(indices_or_sections), axis))


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Any, ...]:
    """A view for each index along an axis, or of a 1-d array its scalars, as `np.unstack`.

    >>> gp.unstack([[1, 2], [3, 4]], axis=1)
    (array([1, 3]), array([2, 4]))
    """
    array = operand(x)
    if array.ndim == 0:
        raise ValueError("a 0-d array cannot be unstacked")
    return tuple(moveaxis(array, axis, 0))

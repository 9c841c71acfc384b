"""The distinct elements of an array."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._layout import operand
from gpuprim._array._operands import Streamed, local_device
from gpuprim._ops._row_keys import row_keys
from gpuprim._ops._take import take

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def unique(
    a: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    device: str | None = None,
) -> Any:
    """The sorted distinct elements, as `np.unique`. It waits for their number.

    Both zeros are one value, and with `equal_nan` so are all NaNs. The first of each to occur is
    the one returned. With `axis`, the slices along it are compared whole, and one with a NaN equals
    no other. Its bits are the same everywhere.

    >>> gp.unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    """
    index, inverse, counts = bool(return_index), bool(return_inverse), bool(return_counts)
    if axis is None:
        return _core.unique(a, index, inverse, counts, bool(equal_nan), device)
    with Streamed(a) as (array,):
        axis = normalize_axis_index(axis, array.ndim)
        if array.ndim == 1:
            return _core.unique(array, index, inverse, counts, bool(equal_nan), device)
        array = operand(array)
        others = tuple(k for k in range(array.ndim) if k != axis)
        width = math.prod(array.shape[k] for k in others)
        keys = row_keys(array.transpose(axis, *others).reshape(array.shape[axis], width), device)
        _, firsts, *rest = _core.unique(keys, True, inverse, counts, True, device)
        slices = take(array, firsts, axis, mode="clip", device=local_device(array, device))
    return (slices, *[firsts][:index], *rest) if index or rest else slices

"""Gathering by index."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core, _reduce
from gpuprim._operands import Operands, broadcast, nearby

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Out

_MODES = ("raise", "clip", "wrap")


def check_bounds(indices: Any, length: int, axis: int) -> None:
    if indices.size == 0:
        return
    ends = [end(indices, device=nearby(indices)) for end in (_reduce.max, _reduce.min)]
    for index in map(int, ends):
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _folded(array: Any, axis: int) -> Any:
    shape = array.shape
    return array.reshape(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


def gather(a: Any, indices: Any, axis: int, mode: str, device: str | None) -> Any:
    """`take` with no checks, where "raise" only counts negative indices from the end."""
    flat = indices.reshape(1, indices.size, 1)
    result = _core.take(flat, _folded(a, axis), _MODES.index(mode), device)
    return result.reshape(a.shape[:axis] + indices.shape + a.shape[axis + 1 :])


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    mode: str = "raise",
    *,
    device: str | None = None,
) -> Any:
    """The elements at `indices` along an axis, as `np.take`.

    "raise" waits to check indices that are on a GPU. "clip" and "wrap" never wait.
    Its bits are the same everywhere.

    >>> gp.take([10, 20, 30], [2, -3])
    array([30, 10])
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, not {mode!r}")
    with Operands(a, indices) as (source, places):
        if places.dtype.kind not in "biu" and (places.size > 0 or hasattr(indices, "dtype")):
            raise TypeError(f"indices must be integers, not {places.dtype}")
        if axis is None or source.ndim == 0:
            source = source.reshape(source.size)
        axis = normalize_axis_index(axis or 0, source.ndim)
        if mode == "raise":
            check_bounds(places, source.shape[axis], axis)
        result = gather(source, places, axis, mode, device)
    if out is None:
        return result[()]
    target = _core.operand(out, "out")[0]
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(f"out has dtype {target.dtype}, which cannot hold {result.dtype}")
    return _core.astype(result, target.dtype, True, out, nearby(target) and nearby(result))


def take_along_axis(
    arr: ArrayLike, indices: ArrayLike, axis: int | None = -1, *, device: str | None = None
) -> Any:
    """From each line along an axis, the elements at that line's indices, as `np.take_along_axis`.

    It waits to check indices that are on a GPU. Its bits are the same everywhere.

    >>> gp.take_along_axis([[10, 20], [30, 40]], [[1], [0]])
    array([[20],
           [30]])
    """
    with Operands(arr, indices) as (source, places):
        if axis is None:
            source, axis = source.reshape(source.size), 0
        axis = normalize_axis_index(axis, source.ndim)
        if places.dtype.kind not in "iu":
            raise IndexError(f"indices must be integers, not {places.dtype}")
        if places.ndim != source.ndim:
            raise ValueError(f"the shapes {source.shape} and {places.shape} differ in rank")
        others = [(*a.shape[:axis], 1, *a.shape[axis + 1 :]) for a in (source, places)]
        try:
            common = np.broadcast_shapes(*others)
        except ValueError:
            raise IndexError(f"the shapes {source.shape} and {places.shape} do not fit") from None

        def spread(array: Any) -> Any:
            """The kernel repeats an array over all of the outer or inner axes, but not some."""
            sides = [
                (array.shape[part], common[part]) for part in (slice(axis), slice(axis + 1, None))
            ]
            outer, inner = (own if math.prod(own) == 1 else full for own, full in sides)
            return _folded(broadcast(array, (*outer, array.shape[axis], *inner)), axis)

        check_bounds(places, source.shape[axis], axis)
        result = _core.take(spread(places), spread(source), 0, device)
        return result.reshape(*common[:axis], places.shape[axis], *common[axis + 1 :])

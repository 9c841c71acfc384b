"""Evenly spaced points, in DeviceArrays. Their bits are the same everywhere."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import is_weak
from gpuprim._array._input import as_dtype
from gpuprim._array._layout import operand
from gpuprim._array._operands import Operands, home_of
from gpuprim._dtypes import result_type
from gpuprim._ops._create import arange
from gpuprim._ops._views import broadcast_arrays, moveaxis

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`num` evenly spaced numbers in a DeviceArray, as `np.linspace`.

    It waits only if the ends are arrays, or on a GPU.

    >>> gp.linspace(0, 1, 5).to_numpy()
    array([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """
    if (num := operator.index(num)) < 0:
        raise ValueError(f"num must not be negative, but is {num}")
    if type(start) in (int, float) and type(stop) in (int, float) and axis == 0 and not retstep:
        points: Any = _core.linspace(num, dtype, "C", device, start, stop, bool(endpoint))
        if points is not None:
            return points
    ends: list[Any] = [x if is_weak(x) else operand(x) for x in (start, stop)]
    working = result_type(*ends, 1.0)
    if working.kind in "mM":
        raise TypeError(f"linspace takes numbers, not {working}")
    dtype = working if dtype is None else as_dtype(dtype)
    for end in ends if dtype.kind in "biu" else ():
        _core.refuse_nulls(end)
    device = home_of(*ends) if device is None else device
    first, last = (
        np.asarray(x, working) if home_of(x) is None else x.to_device(device).astype(working)
        for x in ends
    )
    gaps = num - 1 if endpoint else num
    with Operands(first, last), np.errstate(all="ignore"):
        span = last - first
        step: Any = span / gaps if gaps > 0 else np.nan
        counts = arange(num, device=device).astype(working).reshape((-1,) + (1,) * span.ndim)
        # As in NumPy, a step that underflows is applied in two parts.
        if gaps > 0 and (step == 0).any():
            points = counts / gaps * span
        else:
            points = counts * (step if gaps > 0 else span)
        points += first
    if endpoint and num > 1:
        points[-1, ...] = last
    if dtype.kind in "iu":
        _core.ufunc("floor", points, None, points)
    points = moveaxis(points, 0, axis).astype(dtype, copy=False)
    return (points, step) if retstep else points


def meshgrid(
    *arrays: ArrayLike,
    copy: bool = True,
    sparse: bool = False,
    indexing: str = "xy",
    device: str | None = None,
) -> tuple[DeviceArray, ...]:
    """For each vector, a DeviceArray of that coordinate at each point of a grid, as `np.meshgrid`.

    With `copy=False` they are views, which are read-only if they repeat elements.

    >>> [grid.tolist() for grid in gp.meshgrid([1, 2], [3, 4])]
    [[[1, 2], [1, 2]], [[3, 3], [4, 4]]]
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    places = list(range(len(arrays)))
    if indexing == "xy":
        places[:2] = places[:2][::-1]
    with Operands(*arrays) as vectors:
        device = home_of(*vectors) if device is None else device
        shape = [vectors[place].size for place in places]
        grids = []
        for vector, place in zip(vectors, places, strict=True):
            own, repeats = [1] * len(shape), shape.copy()
            own[place], repeats[place] = shape[place], 1
            line = _core.to_device(vector, device).reshape(*own)
            if copy:
                line = line.copy() if sparse else _core.tile(line, tuple(repeats), None)
            grids.append(line)
        return tuple(grids) if copy or sparse else broadcast_arrays(*grids)

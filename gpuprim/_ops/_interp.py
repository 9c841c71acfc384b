"""Linear interpolation in a table of points."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim import _core
from gpuprim._array._operands import PLAIN_ARRAYS, Operands, Streamed, kind_of, local_device

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _check(x: Any, xp: Any, fp: Any) -> None:
    for name, array, kinds in ("x", x, "biuf"), ("xp", xp, "biuf"), ("fp", fp, "biufc"):
        if kind_of(array.dtype) not in kinds:
            wanted = "numbers" if name == "fp" else "real numbers"
            raise TypeError(f"{name} must be {wanted}, not {array.dtype}")
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError(
            f"xp and fp must be 1-d and of one length, but their shapes are {xp.shape} and "
            f"{fp.shape}"
        )
    if xp.size == 0 and x.size > 0:
        raise ValueError("xp and fp are empty, so there is nothing to interpolate between")


def _one_period(xp: Any, fp: Any, period: float) -> tuple[Any, Any]:
    """The points in order within [0, period), and one more from the period on each side."""
    here = local_device(xp)
    xp = gpuprim.remainder(gpuprim.astype(xp, np.float64, device=here), period, device=here)
    order = gpuprim.argsort(xp, device=here)
    order = gpuprim.concat([order[-1:], order, order[:1]])
    xp = gpuprim.take(xp, order, mode="clip", device=here)
    xp[:1] -= period
    xp[-1:] += period
    return xp, gpuprim.take(fp, order, mode="clip")


def _interpolate(
    x: Any, xp: Any, fp: Any, left: Any, right: Any, cycle: float, device: str | None
) -> Any:
    number: Any = complex if fp.dtype.kind == "c" else float
    first = None if left is None else number(left)
    last = None if right is None else number(right)
    return _core.interp(x, xp, fp, first, last, cycle, device)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: complex | None = None,
    right: complex | None = None,
    period: float | None = None,
    *,
    device: str | None = None,
) -> Any:
    """The value at each `x` of the straight lines through the points `(xp, fp)`, as `np.interp`.

    `xp` must not fall, which is not checked, unless there is a `period`. Outside it the value is
    `left` or `right`, by default that of the nearest point. It does not wait for the GPU, and its
    bits are NumPy's everywhere.

    >>> gp.interp([0, 1.5, 9], [1, 2, 3], [30, 20, 0], right=-1)
    array([30., 25., -1.])
    """
    if period is not None and period == 0:
        raise ValueError("period must not be 0")
    if period is None and {type(x), type(xp), type(fp)} <= PLAIN_ARRAYS:
        _check(x, xp, fp)
        return _interpolate(x, xp, fp, left, right, 0.0, device)
    cycle = 0.0 if period is None else abs(float(period))
    with Streamed(x) as (places,), Operands(xp, fp) as (xs, ys):
        _check(places, xs, ys)
        if period is not None and xs.size > 0:
            (xs, ys), left, right = _one_period(xs, ys, cycle), None, None
        return _interpolate(places, xs, ys, left, right, cycle, device)

"""Ranks, with SciPy's rules for ties and for NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# In the order of the enums in runtime/ops/rank.h.
_METHODS = ("average", "min", "max", "dense", "ordinal")
_NAN_POLICIES = ("propagate", "omit", "raise")


def rankdata(
    a: ArrayLike,
    method: str = "average",
    *,
    axis: int | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
) -> Any:
    """The rank of each element, from 1, as `scipy.stats.rankdata`.

    Ties get their "average", "min" or "max" rank, "dense" ranks with no gaps, or "ordinal" ones in
    the order in which they came. A NaN or NaT makes its whole line NaN, with "omit" only its own
    rank, and with "raise" a ValueError. Ranks are float64 for "average", floats and times, and else
    int64. It waits only for "raise", and its bits are the same everywhere.

    >>> gp.rankdata([30, 10, 30, 20])
    array([3.5, 1. , 3.5, 2. ])
    >>> gp.rankdata([0.5, np.nan, 0.5, 2.0], "dense", nan_policy="omit")
    array([ 1., nan,  1.,  2.])
    """
    if method not in _METHODS:
        raise ValueError(f'unknown method "{method}": it must be one of {_METHODS}')
    if nan_policy not in _NAN_POLICIES:
        raise ValueError(f"nan_policy must be one of {_NAN_POLICIES}, not {nan_policy!r}")
    return _core.rankdata(a, _METHODS.index(method), axis, _NAN_POLICIES.index(nan_policy), device)

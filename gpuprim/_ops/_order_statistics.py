"""What medians and quantiles are made of: a rule for each call, and its two halves.

`gpuprim.dask` finds the order statistics of a line that is in many chunks itself. It gets their
ranks from `Quantiles.ranks` and its result from `Quantiles.interpolate`, and so has the same bits.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands, kind_of, native
from gpuprim._array._promotion import common

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

_FLOAT64 = np.dtype(np.float64)
_PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
_METHODS = (
    *_PICKING,
    *("averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull", "linear"),
    *("median_unbiased", "normal_unbiased", "midpoint"),
)


class Quantiles(NamedTuple):
    """The quantiles that are wanted of each line, as csrc/core/quantile.h has them."""

    q: np.ndarray[Any, Any]  # dense float64, in the shape of the result's first dimensions
    method: str
    skips_nan: bool
    dtype: np.dtype[Any]  # of the elements
    result: np.dtype[Any]
    precision: np.dtype[Any]

    def ranks(self, valid: int, length: int) -> np.ndarray[Any, Any]:
        """The ranks that each quantile lies between, in shape `(2, q.size)`, or -1 if it is NaN.

        The line has `length` elements, of which `valid` are not NaN or NaT.
        """
        return _core.quantile_ranks(self, valid, length)

    def interpolate(self, valid: int, length: int, elements: ArrayLike) -> Any:
        """The quantiles, from the elements at `ranks`. Anything may stand for those at -1."""
        with Operands():
            dense = np.require(elements, self.dtype, ["C", "A"])
            return _core.interpolate(self, valid, length, dense).reshape(self.q.shape)[()]


def _check_real(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if kind_of(dtype) not in "biufmM":
        raise TypeError(f"a must be an array of real numbers or times, not of {dtype}")
    return native(dtype)


@lru_cache(maxsize=64)
def median_rule(dtype: np.dtype[Any], skips_nan: bool) -> Quantiles:
    dtype = _check_real(dtype)
    if dtype.kind == "M":
        raise TypeError("dates cannot be added, so they have no median: use quantile with q=0.5")
    result = _FLOAT64 if dtype.kind in "biu" else dtype
    return Quantiles(np.array(0.5), "median", skips_nan, dtype, result, _FLOAT64)


def _fractions(q: ArrayLike, in_percent: bool) -> np.ndarray[Any, Any]:
    """q on the host, from 0 to 1, and in its own dtype if that is one of NumPy's numbers."""
    with Operands(q) as (given,):
        fractions: Any = given if isinstance(given, np.ndarray) else given.to_numpy()
        if kind_of(fractions.dtype) not in "biuf":
            raise TypeError(f"q must be real numbers, not {fractions.dtype}")
        fractions = fractions.astype(
            np.float32 if fractions.dtype.kind == "V" else native(fractions.dtype)
        )
        if in_percent:
            fractions = np.asarray(fractions / 100)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        name, most = ("Percentiles", 100) if in_percent else ("Quantiles", 1)
        raise ValueError(f"{name} must be in the range [0, {most}]")
    return fractions  # type: ignore[no-any-return]


def quantile_rule(
    dtype: np.dtype[Any], q: ArrayLike, method: str, skips_nan: bool, in_percent: bool = False
) -> Quantiles:
    """Checks the arguments, and chooses NumPy's dtypes. A `q` on a GPU is waited for."""
    dtype, fractions = _check_real(dtype), _fractions(q, in_percent)
    if method not in _METHODS:
        raise ValueError(f"{method!r} is not a valid method. Use one of: {', '.join(_METHODS)}")
    is_whole = fractions.dtype.kind != "f"
    precision = _FLOAT64 if is_whole else fractions.dtype
    if is_whole and method == "linear":
        method = "lower"
    if method in _PICKING or dtype.kind in "mM":
        result = dtype
    elif dtype.kind == "b":
        raise TypeError(f"method {method!r} cannot interpolate between bools: use 'nearest'")
    elif type(q) in (int, float):
        result = common(dtype, float)
    else:
        result = common(dtype, precision)
    return Quantiles(fractions.astype(float, "C"), method, skips_nan, dtype, result, precision)

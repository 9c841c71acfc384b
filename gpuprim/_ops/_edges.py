"""The number of bins that one of NumPy's named estimators chooses for a histogram."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._layout import operand
from gpuprim._array._operands import Operands, native

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, NDArray

# An estimator may choose this many bins, or one for each value if that is more.
_MOST_ESTIMATED_BINS = 2**24
# Since NumPy 2.3, "auto" limits the number of bins that "fd" asks for.
_UNBOUNDED_ESTIMATORS = ("fd", "auto") if np.lib.NumpyVersion(np.__version__) < "2.3.0" else ("fd",)


def as_sample(values: NDArray) -> NDArray:
    """In a dtype for which NumPy makes edges."""
    return values.astype(
        {"b": np.uint8, "V": np.float32}.get(values.dtype.kind, values.dtype), copy=False
    )


def _estimated_count(sample: NDArray, name: str, limits: Any) -> float:
    """About how many bins NumPy will make, where that could be far more than there are values."""
    is_unbounded = name in _UNBOUNDED_ESTIMATORS
    if limits is None and not is_unbounded:
        return 0
    if limits is not None:
        low, high = limits
        sample = sample[(sample >= low) & (sample <= high)]
    if sample.size == 0:
        return 0
    spread = float(sample.max()) - float(sample.min())
    span = spread if limits is None else float(high) - float(low)
    if spread == 0 or not math.isfinite(span):
        return 0
    width = math.inf
    if is_unbounded:  # Freedman and Diaconis's rule
        lower, upper = np.percentile(sample, [25, 75])
        width = 2 * (float(upper) - float(lower)) / sample.size ** (1 / 3) or math.inf
    # The other rules give the values' own spread a modest number of bins, but a range extends them.
    is_stretched = span / spread * max(sample.size, 100) > _MOST_ESTIMATED_BINS
    if name != "fd" and is_stretched and span / width <= _MOST_ESTIMATED_BINS:
        width = min(width, spread / (len(np.histogram_bin_edges(sample, name)) - 1))
    return span / (max(width, 1) if sample.dtype.kind in "iu" else width)


def _as_number(end: Any) -> Any:
    """Python's numbers stay as they are, since their types decide the dtype of the edges."""
    return end if isinstance(end, int | float) else np.asarray(operand(end))[()]


def estimate_bins(a: ArrayLike, name: str, limits: Any) -> int:
    """An absurd number is refused before NumPy spends time and memory on the edges."""
    with Operands(a) as (array,), np.errstate(all="ignore"):
        # This refuses a dtype or a range that no number of bins would suit.
        _core.histogram(np.empty(0, array.dtype), None, 1, limits, False, False, None, "cpu")
        limits = limits and tuple(map(_as_number, limits))
        values = np.asarray(array)
        if not values.flags.forc:
            # Our allocator refuses a vast broadcast. NumPy's may be granted it, and then be killed.
            values = _core.astype(values, native(values.dtype), True, None, "cpu")
        sample = as_sample(np.ravel(values))
        count = _estimated_count(sample, name, limits)
        if count > max(_MOST_ESTIMATED_BINS, sample.size):
            raise ValueError(
                f"bins={name!r} would make about {count:.3g} bins for {sample.size} values: "
                "pass a range that leaves out the outliers, or a number of bins"
            )
        return len(np.histogram_bin_edges(sample, name, limits)) - 1

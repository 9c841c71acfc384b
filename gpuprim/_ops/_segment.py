"""Reduce and scan over segments of the first axis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import evaluate, step
from gpuprim._array._operands import Operands, Streamed, empty_result, kind_of
from gpuprim._ops import _unchecked
from gpuprim._ops._operators import operator_name, reduction_name

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Operator


def _unwrapped(wrapped: Any, rounded: Any) -> Any:
    """A sum of 64-bit integers, from its low bits and an estimate of the rest."""
    turns = step("rint", step("multiply", step("subtract", rounded, wrapped), 2.0**-64))
    return step("add", step("multiply", turns, 2.0**64), wrapped)


def mean_of_segments(
    a: Any,
    offsets: Any,
    indices: Any,
    weights: Any,
    dtype: DType,
    device: str | None,
    check: bool,
    out: Any = None,
) -> Any:
    given = (a,) if weights is None else (a, weights)
    with Streamed(*given) as (rows, *factors), Operands(offsets) as (bounds,):

        def sums(wide: DType) -> Any:
            return _core.segmented_reduce(
                rows, offsets, "add", wide, device, check, None, indices, weights, None
            )

        product = _core.common_dtype(rows.dtype, *(factor.dtype for factor in factors))
        is_whole = product.kind in "biu"
        result = np.dtype(dtype if dtype is not None else np.float64 if is_whole else product)
        if kind_of(result) not in "fc":
            raise TypeError(f"a mean of segments must be a float or complex, not {result}")
        totals = sums(None if is_whole else np.float32 if result.itemsize < 4 else result)
        if is_whole and product.itemsize == 8:
            totals = evaluate(_unwrapped, totals, sums(np.float64), device=device)
        if not check and indices is None:  # with indices, _reduce_good_rows has mended the offsets
            bounds = _core.pad_offsets(bounds, len(rows))[1:-1]
        lengths = _core.ufunc("subtract", None, device, bounds[1:], bounds[:-1])
        if out is None:
            out = totals if totals.dtype == result else empty_result(totals.shape, result, totals)
        counts = lengths.reshape(-1, *(1,) * (rows.ndim - 1))
        return _core.ufunc("divide", out, device, totals, counts)


def _reduce_good_rows(
    a: Any,
    offsets: Any,
    op: Any,
    indices: Any,
    weights: Any,
    initial: Any,
    dtype: DType,
    device: str | None,
) -> Any:
    """The reduction of `a[indices]` with `check=False`."""
    with Operands(a, offsets, indices, *(() if weights is None else (weights,))) as arrays:
        rows, bounds, chosen, *factors = arrays
        places = None
        # Anything else is for the reduction itself to refuse.
        if (
            rows.ndim > 0
            and chosen.ndim == 1
            and chosen.dtype.kind in "iu"
            and all(factor.shape == chosen.shape for factor in factors)
        ):
            places, bounds = _unchecked.good_indices(chosen, len(rows), bounds)
            chosen, *factors = (_unchecked.take_or(each, places, 0) for each in (chosen, *factors))
        weights = factors[0] if factors else None
        if op == "mean":
            return mean_of_segments(rows, bounds, chosen, weights, dtype, device, False)
        result = _core.segmented_reduce(
            rows, bounds, op, dtype, device, False, initial, chosen, weights, None
        )
        if op in ("argmin", "argmax") and places is not None:
            return _unchecked.take_or(places, result, -1)
        return result


def segmented_reduce(
    a: ArrayLike,
    offsets: ArrayLike,
    op: Operator = "add",
    *,
    indices: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    initial: Any = None,
    dtype: DType = None,
    check: bool = True,
    device: str | None = None,
) -> Any:
    """Reduces each segment `a[offsets[i]:offsets[i + 1]]` along axis 0. It waits to check offsets.

    Offsets never fall, and may repeat. `initial` joins every segment. Without it an empty segment
    gives the identity, which for "max" is -inf or the lowest integer, and for "mean" NaN.
    "argmin" and "argmax" give the number of a row, or -1 for an empty segment.

    With `indices` or `weights`, the rows are those of `a[indices] * weights`, with one weight to a
    row. They are made as they are read, and the result has the bits of the separate steps.
    With `check=False` it does not wait, and ignores a bad offset or index.
    Its bits are the same everywhere.

    >>> gp.segmented_reduce([1, 2, 3, 4, 5], [0, 2, 2, 5])
    array([ 3,  0, 12])
    >>> gp.segmented_reduce([1.0, 10.0], [0, 2, 3], indices=[0, 1, 1], weights=[2, 3, 4])
    array([32., 40.])
    """
    name = reduction_name(op, initial, dtype)
    if not check and indices is not None:
        return _reduce_good_rows(a, offsets, name, indices, weights, initial, dtype, device)
    if name == "mean":
        return mean_of_segments(a, offsets, indices, weights, dtype, device, bool(check))
    return _core.segmented_reduce(
        a, offsets, name, dtype, device, bool(check), initial, indices, weights, None
    )


def segmented_scan(
    a: ArrayLike,
    offsets: ArrayLike,
    op: Operator = "add",
    *,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DType = None,
    check: bool = True,
    device: str | None = None,
) -> Any:
    """A scan along axis 0 that starts anew at each offset. It waits to check the offsets.

    Offsets never fall, and may repeat. The result has the rows from `offsets[0]` to `offsets[-1]`.
    With `reverse`, each segment is scanned from its end. In an exclusive scan, each starts with
    the operator's identity. Its bits are the same everywhere.

    With `check=False` it does not wait, and ignores a bad offset. The result then has all of `a`'s
    rows: those before the first offset and those after the last are two more segments.

    >>> gp.segmented_scan([1, 2, 3, 4, 5], [0, 2, 5])
    array([ 1,  3,  3,  7, 12])
    """
    name = operator_name(op)
    return _core.segmented_scan(
        a, offsets, name, dtype, device, bool(check), bool(exclusive), bool(reverse)
    )

"""NumPy's operations on two sets. Values of two dtypes or units are compared exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands, native
from gpuprim._dtypes import result_type
from gpuprim._ops._compact import compress
from gpuprim._ops._concat import concat, joined_dtype
from gpuprim._ops._merge import merge
from gpuprim._ops._reduce import count_nonzero
from gpuprim._ops._sort import sort
from gpuprim._ops._unique import unique

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# Up to this size, one sort of two arrays is quicker than a sort of each and a merge.
_MOST_JOINED = 2**16


def _among(values: Any, others: Any, device: str | None, *, invert: bool = False) -> Any:
    """`isin` of sorted values."""
    return _core.sorted_isin(others, values, invert, device)


def _without(values: Any, others: Any, device: str | None) -> Any:
    return compress(_among(values, others, device, invert=True), values, device=device)


def _is_unchanged(values: Any, converted: Any, device: str | None) -> bool:
    """Whether a conversion has kept every value. Only 64-bit integers and times can suffer from a
    promotion, and those are compared exactly."""
    source, target = values.dtype, converted.dtype
    is_wide = source.kind in "iumM" and source.itemsize == 8
    if source == target or (not is_wide and result_type(source, target) == target):
        return True
    nans = [_core.ufunc("not_equal", None, device, x, x) for x in (values, converted)]
    kept = _among(values, converted, device), _core.ufunc("logical_and", None, device, *nans)
    return bool(sum(int(count_nonzero(flags, device=device)) for flags in kept) == values.size)


def _in_one_dtype(parts: list[Any], arrays: list[Any], device: str | None) -> list[Any]:
    """The parts in NumPy's dtype for the two arrays. If that would change a value, they take the
    dtype of the first array that holds them all."""
    first, second = (native(array.dtype) for array in arrays)
    candidates = list(dict.fromkeys((joined_dtype(first, second), first, second)))
    for dtype in candidates:
        converted = [
            part if part.dtype == dtype else _core.astype(part, dtype, False, None, device)
            for part in parts
        ]
        if all(_is_unchanged(*pair, device) for pair in zip(parts, converted, strict=True)):
            return converted
    raise ValueError(
        f"neither {' nor '.join(map(str, candidates))} holds every value of the result exactly: "
        "convert both arrays to one dtype first"
    )


def intersect1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    return_indices: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """The sorted distinct values that are in both arrays, as `np.intersect1d`. NaN is in neither.

    `return_indices` adds where each value first occurs in each flattened array. `assume_unique`
    changes nothing. It waits for the count, and its bits are the same everywhere.

    >>> gp.intersect1d([7, 1, 7, 3], [3, 7, 8], return_indices=True)
    (array([3, 7]), array([3, 0]), array([0, 1]))
    """
    with Operands(ar1, ar2) as arrays:
        found = [unique(array, return_indices, device=device) for array in arrays]
        first, second = (x[0] for x in found) if return_indices else found
        shared = _among(first, second, device)
        (values,) = _in_one_dtype([compress(shared, first, device=device)], arrays, device)
        if not return_indices:
            return values
        return (
            values,
            compress(shared, found[0][1], device=device),
            compress(_among(second, first, device), found[1][1], device=device),
        )


def union1d(ar1: ArrayLike, ar2: ArrayLike, *, device: str | None = None) -> Any:
    """The sorted distinct values that are in either array, as `np.union1d`. NaNs count as one.

    It waits for the count, and its bits are the same everywhere.

    >>> gp.union1d([7, 1, 7], [3, 7])
    array([1, 3, 7])
    """
    with Operands(ar1, ar2) as arrays:
        first, second = arrays
        if first.dtype == second.dtype and first.size + second.size <= _MOST_JOINED:
            return unique(concat(arrays, None, device=device), device=device)
        parts = _in_one_dtype([unique(array, device=device) for array in arrays], arrays, device)
        return _core.run_length_encode((merge(*parts, device=device),), device)[0]


def setdiff1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, *, device: str | None = None
) -> Any:
    """The sorted distinct values of `ar1` that are not in `ar2`, as `np.setdiff1d`.

    With `assume_unique` they stay in their order. They have the dtype of `ar1`, and a NaN is never
    removed. It waits for the count, and its bits are the same everywhere.

    >>> gp.setdiff1d([7, 1, 7, 3], [3.0, 1.5])
    array([1, 7])
    """
    with Operands(ar1, ar2) as (first, second):
        if second.size == 0 and not hasattr(ar2, "dtype"):
            second = np.empty(0, first.dtype)
        if assume_unique:
            flat = first.ravel()
            return compress(_core.isin(second, flat, True, device), flat, device=device)
        return _without(unique(first, device=device), unique(second, device=device), device)


def setxor1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, *, device: str | None = None
) -> Any:
    """The sorted distinct values that are in just one of the arrays, as `np.setxor1d`.

    The NaN of each array is one of them. It waits for the count, and its bits are the same
    everywhere.

    >>> gp.setxor1d([7, 1, 7, 3], [3, 8])
    array([1, 7, 8])
    """
    with Operands(ar1, ar2) as arrays:
        first, second = (
            sort(array, None, device=device) if assume_unique else unique(array, device=device)
            for array in arrays
        )
        parts = [_without(first, second, device), _without(second, first, device)]
        return merge(*_in_one_dtype(parts, arrays, device), device=device)

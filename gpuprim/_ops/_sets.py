"""The array API standard's set functions. NaNs are distinct, and the bits the same everywhere.

The engines do not order complex numbers, so those are first replaced by integers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Operands, Streamed
from gpuprim._ops._concat import concat
from gpuprim._ops._scan import cumsum
from gpuprim._ops._sort import argsort, lexsort
from gpuprim._ops._take import take
from gpuprim._ops._unique import unique
from gpuprim._ops._views import ravel

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


def _ranks(numbers: Any, device: str | None) -> Any:
    """Integers that are equal and ordered as these complex numbers are, in NumPy's order."""
    flat = ravel(numbers)
    parts = flat.imag, flat.real
    gaps = [_core.ufunc("isnan", None, device, part) for part in parts]
    order = lexsort((*parts, *gaps), device=device)
    ordered = take(flat, order, mode="clip", device=device)
    before = concat([ordered[:1], ordered[:-1]], device=device)
    ranks = cumsum(_core.ufunc("not_equal", None, device, ordered, before), device=device)
    return take(ranks, argsort(order, device=device), mode="clip", device=device).reshape(
        numbers.shape
    )


def _distinct(x: ArrayLike, index: bool, inverse: bool, counts: bool, device: str | None) -> Any:
    with Streamed(x) as (array,):
        if array.dtype.kind != "c":
            found = unique(array, index, inverse, counts, equal_nan=False, device=device)
            return found if isinstance(found, tuple) else (found,)
        _, firsts, *rest = unique(_ranks(array, device), True, inverse, counts, device=device)
        return take(array, firsts, mode="clip", device=device), *[firsts][:index], *rest


def unique_all(x: ArrayLike, /, *, device: str | None = None) -> UniqueAllResult:
    """The sorted distinct values, where each is first, the inverse and the counts. It waits.

    >>> gp.unique_all([7, 3, 7]).indices
    array([1, 0])
    """
    return UniqueAllResult(*_distinct(x, True, True, True, device))


def unique_counts(x: ArrayLike, /, *, device: str | None = None) -> UniqueCountsResult:
    """The sorted distinct values and their counts, as `np.unique_counts`. It waits.

    >>> gp.unique_counts([7, 3, 7])
    UniqueCountsResult(values=array([3, 7]), counts=array([1, 2]))
    """
    return UniqueCountsResult(*_distinct(x, False, False, True, device))


def unique_inverse(x: ArrayLike, /, *, device: str | None = None) -> UniqueInverseResult:
    """The sorted distinct values, and each element's index among them. It waits.

    >>> gp.unique_inverse([7, 3, 7]).inverse_indices
    array([1, 0, 1])
    """
    return UniqueInverseResult(*_distinct(x, False, True, False, device))


def unique_values(x: ArrayLike, /, *, device: str | None = None) -> Any:
    """The sorted distinct values, as `np.unique_values`. Each NaN is one of them. It waits.

    >>> gp.unique_values([np.nan, 2, np.nan, 2])
    array([ 2., nan, nan])
    """
    return _distinct(x, False, False, False, device)[0]


def _codes(keys: Any, table: Any, device: str | None) -> tuple[Any, Any]:
    """An integer for each number of both arrays. A key has one of the table's only if it equals
    that number. Each part is coded by its first place among the table's sorted parts."""

    def apply(name: str, *inputs: Any) -> Any:
        return _core.ufunc(name, None, device, *inputs)

    key_codes: Any = 0
    table_codes: Any = 0
    for key_part, table_part in ((keys.real, table.real), (keys.imag, table.imag)):
        known = _core.sort(table_part, None, False, device)
        places = [_core.searchsorted(known, x, False, device) for x in (key_part, table_part)]
        is_known = _core.isin(known, key_part, False, device)
        places[0] = apply("where", places[0], known.size, is_known)
        key_codes, table_codes = (
            apply("add", apply("multiply", codes, known.size + 1), place)
            for codes, place in zip((key_codes, table_codes), places, strict=True)
        )
    return key_codes, table_codes


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    device: str | None = None,
) -> Any:
    """Whether each element equals one of `test_elements`, as `np.isin`. NaN and NaT equal nothing.

    Two dtypes or units are compared exactly. The test elements must fit on the GPU, where they are
    hashed or sorted, whatever `assume_unique` and `kind` say. With 2**21 elements or more it waits
    for the hash table, unless it is being captured in a CUDA graph.

    >>> gp.isin([[1, 2], [3, 4]], [4, 1.0, 2.5])
    array([[ True, False],
           [False,  True]])
    """
    if kind not in (None, "sort", "table"):
        raise ValueError(f"kind must be None, 'sort' or 'table', not {kind!r}")
    with Streamed(element) as (keys,), Operands(test_elements) as (table,):
        if table.size == 0 and not hasattr(test_elements, "dtype"):
            table = np.empty(0, keys.dtype)
        if "c" in (keys.dtype.kind, table.dtype.kind):
            keys, table = _codes(keys, table, device)
        return _core.isin(table, keys, bool(invert), device)

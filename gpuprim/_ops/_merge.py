"""Merging two sorted arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._operands import Operands, native
from gpuprim._ops._concat import joined_dtype
from gpuprim._ops._reduce import count_nonzero

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def _in_unit(line: Any, dtype: Any, device: str | None) -> Any:
    """A time that the unit cannot hold would become NaT, and leave the line out of order."""
    if native(line.dtype) == dtype:
        return line
    converted = _core.astype(line, dtype, False, None, device)
    before, after = (
        int(count_nonzero(_core.ufunc("not_equal", None, device, x, x), device=device))
        for x in (line, converted)
    )
    if after > before:
        raise OverflowError(
            f"{dtype} cannot hold every value of the {line.dtype} array: "
            "convert both arrays to a coarser unit first"
        )
    return converted


def merge(
    a: ArrayLike, b: ArrayLike, *, return_index: bool = False, device: str | None = None
) -> Any:
    """Merges two sorted 1-d arrays, into what a stable sort of their concatenation gives.

    So `a` comes first on ties, NaNs come last, and two dtypes are promoted. `return_index` adds the
    int64 indices into the concatenation. Nothing checks that the arrays are sorted, and if they are
    not, the result is unspecified. It waits for the GPU only to check that times fit in a new unit,
    and its bits are the same everywhere.

    >>> gp.merge([1, 4, 9], [2, 4], return_index=True)
    (array([1, 2, 4, 4, 9]), array([0, 3, 1, 4, 2]))
    """
    with Operands(a, b) as lines:
        dtype = joined_dtype(lines[0].dtype, lines[1].dtype)
        if dtype.kind in "mM":
            lines = [_in_unit(line, dtype, device) for line in lines]
        return _core.merge(lines[0], lines[1], dtype, bool(return_index), device)

"""Merging two sorted arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._operands import Operands, native
from gpuprim._dtypes import result_type

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike


def merge(
    a: ArrayLike, b: ArrayLike, *, return_index: bool = False, device: str | None = None
) -> Any:
    """Merges two sorted 1-d arrays, into what a stable sort of their concatenation gives.

    So `a` comes first on ties, NaNs come last, and two dtypes are promoted. `return_index` adds the
    int64 indices into the concatenation. Nothing checks that the arrays are sorted, and if they are
    not, the result is unspecified. It does not wait for the GPU, and its bits are the same
    everywhere.

    >>> gp.merge([1, 4, 9], [2, 4], return_index=True)
    (array([1, 2, 4, 4, 9]), array([0, 3, 1, 4, 2]))
    """
    with Operands(a, b) as lines:
        dtype = native(result_type(lines[0].dtype, lines[1].dtype))
        if dtype.kind in "mM":
            lines = [
                x if native(x.dtype) == dtype else _core.astype(x, dtype, False, None, device)
                for x in lines
            ]
        return _core.merge(lines[0], lines[1], dtype, bool(return_index), device)

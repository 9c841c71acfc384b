"""The same elements in another shape or order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Shape


def reshape(a: ArrayLike, /, shape: Shape, *, copy: bool | None = None) -> Any:
    """Another shape, as `np.reshape`: a view where NumPy's is one, and else a copy.

    >>> gp.reshape([1, 2, 3, 4], (2, -1))
    array([[1, 2],
           [3, 4]])
    """
    array = _core.operand(a, None)[0]
    return (array.copy() if copy else array).reshape(shape)

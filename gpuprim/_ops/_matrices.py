"""Diagonal and triangular matrices. They wait only to copy from the host."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._operands import Operands
from gpuprim._ops._views import diagonal

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DType = float,
    order: str = "C",
    *,
    device: str | None = None,
) -> DeviceArray:
    """An N by M DeviceArray with ones on diagonal `k` and zeros elsewhere, as `np.eye`.

    >>> gp.eye(2, 3, k=1, dtype=int).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    return _core.eye((N, N if M is None else M), dtype, order, device, k)


def diag(v: ArrayLike, k: int = 0, *, device: str | None = None) -> Any:
    """A matrix with the vector on diagonal `k`, or a view of that of a matrix, as `np.diag`.

    >>> gp.diag([1, 2])
    array([[1, 0],
           [0, 2]])
    """
    k = operator.index(k)
    if type(v) is _core.DeviceArray and v.ndim == 1:
        return _core.diag(v, k, device)
    with Operands(v) as (array,):
        if array.ndim == 2:
            return diagonal(array, k)
        if array.ndim != 1:
            raise ValueError(f"diag takes a vector or a matrix, not the shape {array.shape}")
        return _core.diag(array, k, device)


def tril(m: ArrayLike, k: int = 0, *, device: str | None = None) -> DeviceArray:
    """A DeviceArray with zeros above diagonal `k` of each matrix, as `np.tril`.

    >>> gp.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    return _core.triangle(m, k, True, device)


def triu(m: ArrayLike, k: int = 0, *, device: str | None = None) -> DeviceArray:
    """A DeviceArray with zeros below diagonal `k` of each matrix, as `np.triu`.

    >>> gp.triu([[1, 2], [3, 4]]).tolist()
    [[1, 2], [0, 4]]
    """
    return _core.triangle(m, k, False, device)

"""Reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._ops._operators import reduction_name

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Axes, DType, Operator, Out


def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The sum, as `np.sum`.

    Floats are added pairwise along every axis, in at least float32. `initial` joins every result.
    Elements that the mask `where` leaves out have no effect, even if they are NaN.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    >>> gp.sum([1.0, np.nan, 2.0], initial=10, where=[True, False, True])
    np.float64(13.0)
    """
    return _core.reduce("add", a, where, axis, dtype, out, keepdims, initial, 0, device)


def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The product, as `np.prod`.

    Partial products of floats carry their exponent apart, so only the result can overflow.
    The relative error for n real factors is at most about n * eps / 2.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.prod([2, 3, 4])
    np.int64(24)
    """
    return _core.reduce("mul", a, where, axis, dtype, out, keepdims, initial, 0, device)


def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    device: str | None = None,
) -> Any:
    """The arithmetic mean, as `np.mean`. Where the mask selects nothing, it is NaN.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.mean([1, 2, 6])
    np.float64(3.0)
    >>> gp.mean([1, 2, 6], where=[True, True, False])
    np.float64(1.5)
    """
    return _core.reduce("mean", a, where, axis, dtype, out, keepdims, None, 0, device)


def min(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The smallest value, as `np.min`. NaN propagates, and -0.0 is below +0.0.

    `where` needs `initial`, which joins every result.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.min([3, 1, 2])
    np.int64(1)
    """
    return _core.reduce("min", a, where, axis, None, out, keepdims, initial, 0, device)


def max(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    *,
    device: str | None = None,
) -> Any:
    """The largest value, as `np.max`. NaN propagates, and +0.0 is above -0.0.

    `where` needs `initial`, which joins every result.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.max([[3, 1], [2, 5]], axis=1)
    array([3, 5])
    """
    return _core.reduce("max", a, where, axis, None, out, keepdims, initial, 0, device)


def any(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    device: str | None = None,
) -> Any:
    """Whether any value is non-zero, as `np.any`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.any([0, 0, 7])
    np.True_
    """
    return _core.reduce("any", a, where, axis, None, out, keepdims, None, 0, device)


def all(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    device: str | None = None,
) -> Any:
    """Whether every value is non-zero, as `np.all`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.all([0, 0, 7])
    np.False_
    """
    return _core.reduce("all", a, where, axis, None, out, keepdims, None, 0, device)


def argmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The index of the smallest value, as `np.argmin`. The first NaN or the first tie wins.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.argmin([3, 1, 1])
    np.int64(1)
    """
    return _core.reduce("argmin", a, True, axis, None, out, keepdims, None, 0, device)


def argmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    *,
    keepdims: bool = False,
    device: str | None = None,
) -> Any:
    """The index of the largest value, as `np.argmax`. The first NaN or the first tie wins.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.argmax([2.0, np.nan, 9.0])
    np.int64(1)
    """
    return _core.reduce("argmax", a, True, axis, None, out, keepdims, None, 0, device)


def count_nonzero(
    a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, device: str | None = None
) -> Any:
    """The number of non-zero values, as `np.count_nonzero`.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.count_nonzero([0.0, -0.0, np.nan, 2.0])
    np.int64(2)
    """
    return _core.reduce("count_nonzero", a, True, axis, None, None, keepdims, None, 0, device)


def reduce(
    a: ArrayLike,
    op: Operator,
    axis: Axes = None,
    *,
    dtype: DType = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
    device: str | None = None,
) -> Any:
    """Combines the values with `op`, as a ufunc's `reduce` does, but over all axes by default.

    `op` is "sum" or "add", "prod" or "mul", "min", "max", "and", "or" or "xor" (bitwise), its ufunc
    or an `Operator`. "mean", "argmin" and "argmax" are the functions of those names.
    `initial` joins every result, and is the result for an empty axis. With the mask `where`,
    "min" and "max" need `initial`, and an `Operator` needs an identity.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.reduce([0b110, 0b011], "xor")
    np.int64(5)
    >>> gp.reduce([], np.maximum, initial=0)
    np.float64(0.0)
    """
    name = reduction_name(op, initial, dtype, where)
    return _core.reduce(name, a, where, axis, dtype, out, keepdims, initial, 0, device)


def dot(a: ArrayLike, b: ArrayLike, out: Out = None, *, device: str | None = None) -> Any:
    """The product of vectors, matrices or scalars, as `np.dot`. For matrices, see `matmul`.

    It does not wait for the GPU. Its bits are the same everywhere, except for float matrices.

    >>> gp.dot([0.5, 0.25], [0.5, 0.5])
    np.float64(0.375)
    """
    return _core.dot(a, b, out, device)


def vecdot(
    x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1, out: Out = None, device: str | None = None
) -> Any:
    """Dot products along `axis`, as `np.vecdot`. Other axes broadcast, and `x1` is conjugated.

    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    return _core.vecdot(x1, x2, out, device, axis)

"""Scans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_index

from gpuprim import _core
from gpuprim._array._operands import (
    Operands,
    Streamed,
    check_out_shape,
    empty_result,
    slice_along,
    writable,
)
from gpuprim._ops._operators import operator_name

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Operator, Out


def cumsum(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    *,
    device: str | None = None,
) -> Any:
    """The running sum, as `np.cumsum`.

    Floats are added pairwise in at least float32, which is far more accurate than NumPy's serial
    loop. The running sum of non-negative values never decreases.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.cumsum([[1, 2], [3, 4]], axis=1)
    array([[1, 3],
           [3, 7]])
    """
    return _core.scan("add", a, axis, dtype, out, False, False, None, device)


def cumprod(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    *,
    device: str | None = None,
) -> Any:
    """The running product, as `np.cumprod`.

    Partial products of floats carry their exponent apart, so only a result can overflow.
    The relative error after n real factors is at most about n * eps / 2.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.cumprod([1, 2, 3, 4])
    array([ 1,  2,  6, 24])
    """
    return _core.scan("mul", a, axis, dtype, out, False, False, None, device)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    include_initial: bool = False,
    device: str | None = None,
) -> Any:
    """The running sum, as `np.cumulative_sum`, with the bits of `cumsum`.

    Only a 1-d array may leave `axis` out. With `include_initial`, each line starts with a 0.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.cumulative_sum([3, 1, 4], include_initial=True)
    array([0, 3, 4, 8])
    """
    return _cumulative("add", x, axis, dtype, out, include_initial, device)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType = None,
    out: Out = None,
    include_initial: bool = False,
    device: str | None = None,
) -> Any:
    """The running product, as `np.cumulative_prod`, with the bits of `cumprod`.

    Only a 1-d array may leave `axis` out. With `include_initial`, each line starts with a 1.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.cumulative_prod([3, 1, 4], include_initial=True)
    array([ 1,  3,  3, 12])
    """
    return _cumulative("mul", x, axis, dtype, out, include_initial, device)


def _cumulative(
    op: str,
    x: ArrayLike,
    axis: int | None,
    dtype: DType,
    out: Out,
    include_initial: bool,
    device: str | None,
) -> Any:
    with Streamed(x) as (array,):
        array = array if array.ndim else array[None]
        if axis is None and array.ndim > 1:
            raise ValueError(f"an array of {array.ndim} dimensions needs an axis")
        axis = normalize_axis_index(0 if axis is None else axis, array.ndim)
        if not include_initial:
            return _core.scan(op, array, axis, dtype, out, False, False, None, device)

        shape = (*array.shape[:axis], array.shape[axis] + 1, *array.shape[axis + 1 :])
        if out is None:
            nothing = slice_along(array, axis, 0, 0)
            trial = _core.scan(op, nothing, axis, dtype, None, False, False, None, device)
            out = empty_result(shape, trial.dtype, array)
        with Operands(out):
            result = writable(out, "out")
            check_out_shape(result, shape)
            rest = slice_along(result, axis, 1, None)
            _core.scan(op, array, axis, dtype, rest, False, False, None, device)
            slice_along(result, axis, 0, 1)[...] = int(op == "mul")
        return out


def scan(
    a: ArrayLike,
    op: Operator = "add",
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    dtype: DType = None,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """The running result of `op`, as a ufunc's `accumulate`, but flattened by default.

    `op` is "add", "mul", "min", "max", "and", "or" or "xor" (bitwise), its ufunc or an `Operator`.
    `initial` joins every result. An exclusive scan leaves each element out of its own result, so
    it starts with `initial`, or else the operator's identity. `reverse` runs from the end.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.scan([3, 1, 4], exclusive=True)
    array([0, 3, 4])
    >>> gp.scan([3, 1, 4, 1], "max", reverse=True)
    array([4, 4, 4, 1])
    """
    return _core.scan(operator_name(op), a, axis, dtype, out, exclusive, reverse, initial, device)

"""First-order linear recurrences."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


def linear_recurrence(
    a: ArrayLike,
    b: ArrayLike,
    axis: int = -1,
    *,
    initial: ArrayLike = 0,
    reverse: bool = False,
    dtype: DType = None,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """`y[i] = a[i] * y[i - 1] + b[i]` along an axis, or with `reverse` from `y[i + 1]`.

    `a` and `b` broadcast. `initial` stands before the first element, and may hold one value for
    each line. The result has the float or complex dtype of `b / a + initial`, or else `dtype`.
    If that is an integer, so are the operands, and the arithmetic wraps, as a rolling hash needs.

    A real term that has passed through k factors has a relative error of at most about
    (k + 1) * eps. Products of factors carry their exponent apart, so they cannot overflow.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.linear_recurrence(0.5, [4, 4, 4])
    array([4., 6., 7.])
    >>> gp.linear_recurrence([0.5, 0, 0.5], [1, 1, 1], initial=10, reverse=True)
    array([1.5, 1. , 6. ])
    >>> gp.linear_recurrence(31, [1, 2, 3], dtype=np.uint64)
    array([   1,   33, 1026], dtype=uint64)
    """
    return _core.linear_recurrence(b, a, initial, axis, reverse, dtype, out, device)

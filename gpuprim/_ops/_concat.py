"""Joining arrays. These wait only to copy a part from the host, and keep every bit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._input import as_dtype
from gpuprim._array._layout import operand
from gpuprim._array._operands import PLAIN_ARRAYS, Operands, local_device, native, writable
from gpuprim._dtypes import result_type
from gpuprim._ops._views import atleast_1d, atleast_2d

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


def _listed(arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__getitem__") or isinstance(arrays, dict):
        raise TypeError(f"the arrays to join must be in a sequence, not a {type(arrays).__name__}")
    return list(arrays)


def _has_dims(part: Any, least: int) -> bool:
    """Whether it can be joined as it is, which spares a small call the making of a view."""
    return type(part) in PLAIN_ARRAYS and part.ndim >= least


def _as_rows(part: Any) -> Any:
    return part[None] if _has_dims(part, 1) else atleast_2d(part)


def joined_dtype(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """Promotion takes a date and a duration to a date, which suits only their sum."""
    if {"m", "M"} <= {dtype.kind for dtype in dtypes}:
        raise TypeError("dates and durations cannot be in one array")
    return native(result_type(*dtypes))


def _join(
    arrays: Any,
    axis: int | None,
    stacks: bool,
    out: Out,
    dtype: DType,
    casting: Any,
    device: str | None,
) -> Any:
    if out is None and dtype is None:
        joined = _core.concat(arrays, axis, stacks, None, None, device)
        if joined is not None:
            return joined
    if out is not None and dtype is not None:
        raise TypeError("only one of out= and dtype= may be given")
    with Operands(*_listed(arrays)) as parts:
        if not parts:
            raise ValueError("there is no array to join")
        kinds = {part.dtype for part in parts}
        if out is not None:
            dtype = writable(out, "out").dtype
        dtype = joined_dtype(*kinds) if dtype is None else native(as_dtype(dtype))
        for kind in kinds - {dtype}:
            is_promoted = casting == "same_kind" and joined_dtype(kind, dtype) == dtype
            if not is_promoted and not np.can_cast(kind, dtype, casting):
                raise TypeError(f"{kind} does not convert to {dtype} by the rule {casting!r}")
        if dtype.kind in "mM":
            parts = [_core.astype(p, dtype, False, None, local_device(p, device)) for p in parts]
        if axis is None and not stacks:
            parts, axis = [part.ravel() for part in parts], 0
        if isinstance(out, np.ndarray) and all(
            type(part) is np.ndarray and not np.may_share_memory(part, out) for part in parts
        ):  # with no temporary, since they may be mapped files
            return _core.concat(parts, axis, stacks, dtype, out, device)
        result = _core.concat(parts, axis, stacks, dtype, None, device)
        return result if out is None else _core.deliver(result, out)


def concat(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DType = None,
    casting: str = "same_kind",
    device: str | None = None,
) -> Any:
    """Joins arrays along one of their axes, or flattened if that is None, as `np.concatenate`.

    >>> gp.concat([[1, 2], [3.5]])
    array([1. , 2. , 3.5])
    """
    return _join(arrays, axis, False, out, dtype, casting, device)


concatenate = concat


def stack(
    arrays: Any,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DType = None,
    casting: str = "same_kind",
    device: str | None = None,
) -> Any:
    """Joins arrays of one shape along a new axis, as `np.stack`.

    >>> gp.stack([[1, 2], [3, 4]], axis=-1)
    array([[1, 3],
           [2, 4]])
    """
    return _join(arrays, axis, True, out, dtype, casting, device)


def hstack(
    tup: Any, *, dtype: DType = None, casting: str = "same_kind", device: str | None = None
) -> Any:
    """Joins vectors end to end, and other arrays along axis 1, as `np.hstack`.

    >>> gp.hstack([0, [1, 2]])
    array([0, 1, 2])
    """
    parts = [part if _has_dims(part, 1) else atleast_1d(part) for part in _listed(tup)]
    axis = 1 if parts and parts[0].ndim > 1 else 0
    return concat(parts, axis, dtype=dtype, casting=casting, device=device)


def vstack(
    tup: Any, *, dtype: DType = None, casting: str = "same_kind", device: str | None = None
) -> Any:
    """Joins arrays along axis 0, where a vector is one row, as `np.vstack`.

    >>> gp.vstack([[1, 2], [[3, 4], [5, 6]]]).shape
    (3, 2)
    """
    parts = [part if _has_dims(part, 2) else _as_rows(part) for part in _listed(tup)]
    return concat(parts, dtype=dtype, casting=casting, device=device)


def column_stack(tup: Any, *, device: str | None = None) -> Any:
    """Joins arrays along axis 1, where a vector is one column, as `np.column_stack`.

    >>> gp.column_stack([[1, 2], [[3, 4], [5, 6]]]).shape
    (2, 3)
    """
    parts = map(operand, _listed(tup))
    return concat([p if p.ndim > 1 else p.reshape(p.size, 1) for p in parts], 1, device=device)


def append(
    arr: ArrayLike, values: ArrayLike, axis: int | None = None, *, device: str | None = None
) -> Any:
    """Joins two arrays, flattened unless there is an axis, as `np.append`.

    >>> gp.append([1, 2], 3)
    array([1, 2, 3])
    """
    return concat((arr, values), axis, device=device)

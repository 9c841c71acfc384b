"""segmented_reduce, whose gradient hands each segment's back to its rows."""

from __future__ import annotations

from typing import Any

import torch

import gpuprim as gp
from gpuprim import _core
from gpuprim._ops._segment import mean_of_segments
from gpuprim.torch._index_add import take_rows
from gpuprim.torch._library import (
    check_integers,
    define,
    differentiate,
    dtype_of_sum,
    is_inexact,
    refuse_capture,
    refuse_tangents,
    run,
    to_float32,
)

_SUMS = ("add", "sum")
_OPS = (*_SUMS, "mean", "min", "max")


def segmented_reduce(
    x: torch.Tensor, offsets: torch.Tensor, op: str = "add", *, check: bool = True
) -> torch.Tensor:
    """Reduces each segment `x[offsets[i]:offsets[i + 1]]`, with the bits of `gp.segmented_reduce`.

    `op` is "add" or "sum", "mean", "min" or "max". An empty segment gives 0, NaN, inf or -inf.
    Equal extremes share their gradient evenly, and every gradient has the same bits on every run.

    It waits to check the offsets, and raises ValueError. With `check=False` it does not wait, and
    ignores a bad offset.

    >>> segmented_reduce(torch.tensor([1.0, 2.0, 3.0, 4.0]), torch.tensor([0, 1, 4]), "mean")
    tensor([1., 3.])
    """
    refuse_tangents("segmented_reduce", x)
    return _OPERATOR(x, offsets, op, check)


def _fake(x: Any, offsets: Any, op: str = "add", *_: Any) -> Any:
    if op not in _OPS:
        raise ValueError(f"op must be one of {list(_OPS)}, not {op!r}")
    check_integers(offsets, "offsets")
    if offsets.shape[0] == 0:
        raise ValueError("offsets must not be empty: n segments have n + 1")
    if x.ndim == 0:
        raise ValueError("segments lie along dimension 0, which a scalar does not have")
    dtype = dtype_of_sum(x.dtype) if op in _SUMS else x.dtype
    if op == "mean" and not is_inexact(dtype):
        dtype = torch.float64
    return x.new_empty((offsets.shape[0] - 1, *x.shape[1:]), dtype=dtype)


def _reduce(x: Any, offsets: Any, out: Any, op: str, check: bool) -> None:
    if op == "mean":
        mean_of_segments(x, offsets, None, None, None, None, check, out)
    else:
        name = "add" if op in _SUMS else op
        _core.segmented_reduce(x, offsets, name, out.dtype, None, check, None, None, None, out)


def _kernel(x: Any, offsets: Any, op: str = "add", check: bool = True) -> Any:
    if check:
        refuse_capture("segmented_reduce", x)
    out = _fake(x, offsets, op)
    run(_reduce, x, offsets, out, op, check)
    return out


# ---- Each row's segment, which for a row outside them all is -1 or their number.


def _fake_ids(offsets: Any, rows: int) -> Any:
    return offsets.new_empty(rows, dtype=torch.int64)


def _number_rows(offsets: Any, out: Any) -> None:
    gp.subtract(gp.segment_ids(_core.pad_offsets(offsets, len(out)), size=len(out)), 1, out=out)


def _ids_kernel(offsets: Any, rows: int) -> Any:
    out = _fake_ids(offsets, rows)
    run(_number_rows, offsets, out)
    return out


# ---- Backward ----


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    x, offsets, ctx.op, _ = inputs
    ctx.rows = x.shape[0]
    ctx.save_for_backward(offsets, *((x, output) if ctx.op in ("min", "max") else ()))


def _share(gradient: Any, offsets: Any, counted: Any) -> Any:
    """Each segment's gradient, over the number of its rows that are `counted`."""
    counts = _OPERATOR(counted, offsets, "add", False).clamp(min=1)
    # A count may be too large for a 16-bit float.
    wide = gradient.to(torch.promote_types(gradient.dtype, torch.float32))
    return (wide / counts).to(gradient.dtype)


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    offsets, *values = ctx.saved_tensors
    ids = _SEGMENT_IDS(offsets, ctx.rows)
    if ctx.op in _SUMS:
        result = take_rows(gradient, ids)
    elif ctx.op == "mean":
        every = ids.new_ones((ctx.rows,) + (1,) * (gradient.ndim - 1), dtype=torch.int32)
        result = take_rows(_share(gradient, offsets, every), ids)
    else:
        x, extremes = (each.detach() for each in values)
        wins = (x == take_rows(extremes, ids)) | x.isnan()
        result = torch.where(wins, take_rows(_share(gradient, offsets, wins), ids), 0)
    return result, None, None, None


_OPERATOR = define(
    'segmented_reduce(Tensor x, Tensor offsets, str op="add", bool check=True) -> Tensor',
    _kernel,
    _fake,
    to_float32,
)
differentiate(_OPERATOR, _save, _backward)
_SEGMENT_IDS = define("_segment_ids(Tensor offsets, SymInt rows) -> Tensor", _ids_kernel, _fake_ids)

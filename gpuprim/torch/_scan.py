"""cumsum, whose gradient is the same scan from the other end."""

from __future__ import annotations

from typing import Any

import torch

import gpuprim as gp
from gpuprim.torch._library import (
    define,
    differentiate,
    dtype_of_sum,
    refuse_tangents,
    run,
    to_float32,
)


def cumsum(x: torch.Tensor, dim: int) -> torch.Tensor:
    """The running sum, as `torch.cumsum`, with the accuracy and the bits of `gp.cumsum`.

    Integers and bools give int64. Its gradient too has the same bits on every run and device.

    >>> cumsum(torch.tensor([[1, 2], [3, 4]]), 1)
    tensor([[1, 3],
            [3, 7]])
    """
    refuse_tangents("cumsum", x)
    return _OPERATOR(x, dim)


def _fake(x: Any, *_: Any) -> Any:
    return x.new_empty(x.shape, dtype=dtype_of_sum(x.dtype))


def _scan(x: Any, out: Any, dim: int, reverse: bool) -> None:
    if x.ndim == 0:
        x, out = x[None], out[None]
    if reverse:
        x, out = gp.flip(x, dim), gp.flip(out, dim)
    gp.cumsum(x, dim, out.dtype, out)


def _kernel(x: Any, dim: int, reverse: bool = False) -> Any:
    out = _fake(x)
    run(_scan, x, out, dim, reverse)
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    _, ctx.dim, ctx.reverse = inputs


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    return _OPERATOR(gradient, ctx.dim, not ctx.reverse), None, None


_OPERATOR = define(
    "cumsum(Tensor x, int dim, bool reverse=False) -> Tensor", _kernel, _fake, to_float32
)
differentiate(_OPERATOR, _save, _backward)

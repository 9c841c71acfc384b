"""The gradient of an operand that was broadcast: a sum whose order is fixed, compiled or not."""

from __future__ import annotations

from typing import Any

import gpuprim as gp
from gpuprim.torch._library import define, differentiate, run


def gradient_for(gradient: Any, shape: Any, dtype: Any) -> Any:
    """Brings a gradient with the result's shape and dtype to those of an operand."""
    if gradient.is_complex() and not dtype.is_complex:
        gradient = gradient.real
    if gradient.shape == shape:
        return gradient.to(dtype)
    return _SUM_TO_SIZE(gradient, shape, dtype)


def _fake(x: Any, size: list[int], dtype: Any) -> Any:
    return x.new_empty(size, dtype=dtype)


def _sum(x: Any, out: Any) -> None:
    out = out.reshape((1,) * (x.ndim - out.ndim) + out.shape)
    axes = tuple(axis for axis in range(x.ndim) if out.shape[axis] != x.shape[axis])
    gp.sum(x, axes, out=out, keepdims=True)


def _kernel(x: Any, size: list[int], dtype: Any) -> Any:
    out = _fake(x, size, dtype)
    run(_sum, x, out)
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.shape, ctx.dtype = inputs[0].shape, inputs[0].dtype


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    return gradient.to(ctx.dtype).expand(ctx.shape), None, None


_SUM_TO_SIZE = define(
    "_sum_to_size(Tensor x, SymInt[] size, ScalarType dtype) -> Tensor", _kernel, _fake
)
differentiate(_SUM_TO_SIZE, _save, _backward)

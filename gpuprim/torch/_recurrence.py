"""linear_recurrence, whose gradient is another recurrence, from the other end.

If y[i] = a[i] * y[i - 1] + b[i] has the gradient g, that of b is the *adjoint*
d[i] = a[i + 1] * d[i + 1] + g[i]. That of a[i] is d[i] * y[i - 1], and that of the initial value is
a[0] * d[0]. The kernels get these shifts from views, so they copy nothing.
"""

from __future__ import annotations

from typing import Any

import torch

import gpuprim as gp
from gpuprim._array._operands import slice_along
from gpuprim.torch._broadcast import gradient_for
from gpuprim.torch._library import (
    define,
    differentiate,
    is_inexact,
    refuse_tangents,
    run,
    to_float32,
)


def linear_recurrence(
    a: torch.Tensor | complex,
    b: torch.Tensor,
    dim: int = -1,
    *,
    initial: torch.Tensor | complex = 0,
    reverse: bool = False,
) -> torch.Tensor:
    """`y[i] = a[i] * y[i - 1] + b[i]` along `dim`, with the bits of `gp.linear_recurrence`.

    `a` and `b` broadcast, and `reverse` takes `y[i + 1]` instead. `initial` stands before the first
    element, and may hold one value for each line. The result is real or complex floats. All three
    have gradients, with the same bits on every run.

    >>> linear_recurrence(0.5, torch.tensor([4.0, 4.0, 4.0]))
    tensor([4., 6., 7.])
    """
    if not isinstance(b, torch.Tensor):
        raise TypeError(f"b must be a tensor, not {type(b).__name__}")
    refuse_tangents("linear_recurrence", a, b, initial)
    is_zero = isinstance(initial, (int, float)) and initial == 0
    first = None if is_zero else _as_tensor(initial, b, a)
    return _OPERATOR(_as_tensor(a, b, first), b, dim, first, reverse)


def _as_tensor(value: Any, b: Any, other: Any) -> Any:
    """A number is kept in at least float32, since bfloat16 cannot tell 0.999 from 1."""
    if isinstance(value, torch.Tensor):
        return value.to(b.device) if value.ndim == 0 else value
    dtype = torch.complex64 if isinstance(value, complex) else torch.float32
    for operand in (b, other):
        if isinstance(operand, torch.Tensor) and operand.dtype in (torch.float64, torch.complex128):
            dtype = torch.promote_types(dtype, torch.float64)
    return b.new_full((), value, dtype=dtype)


# ---- Forward ----


def _dtype(a: Any, b: Any, initial: Any) -> Any:
    """As elsewhere in PyTorch, a scalar gives the result its kind but not its precision."""
    operands = [x for x in (a, b, initial) if x is not None and is_inexact(x.dtype)]
    precise = [x for x in operands if x.ndim > 0] or operands
    dtype = precise[0].dtype if precise else torch.get_default_dtype()
    for x in precise:
        dtype = torch.promote_types(dtype, x.dtype)
    is_complex = any(x.is_complex() for x in operands)
    return torch.promote_types(dtype, torch.complex64) if is_complex else dtype


def _fake(a: Any, b: Any, dim: int = -1, initial: Any = None, *_: Any) -> Any:
    shape = b.shape if a.ndim == 0 else torch.broadcast_tensors(a, b)[0].shape
    return b.new_empty(shape, dtype=_dtype(a, b, initial))


def _recur(a: Any, b: Any, out: Any, dim: int, initial: Any, reverse: bool) -> None:
    gp.linear_recurrence(a, b, dim, initial=initial, reverse=reverse, dtype=out.dtype, out=out)


def _kernel(a: Any, b: Any, dim: int = -1, initial: Any = None, reverse: bool = False) -> Any:
    out = _fake(a, b, dim, initial)
    run(_recur, a, b, out, dim, 0 if initial is None else initial, reverse)
    return out


# ---- The two kernels of the backward pass. Their lines are not empty, and `dim` is not negative.


def _split(x: Any, dim: int, at_end: bool) -> tuple[Any, Any]:
    """Views of each line's first or last element, and of its other elements."""
    if at_end:
        return slice_along(x, dim, -1, None), slice_along(x, dim, None, -1)
    return slice_along(x, dim, None, 1), slice_along(x, dim, 1, None)


def _find_adjoint(g: Any, a: Any, out: Any, dim: int, reverse: bool) -> None:
    (last, terms), (out_last, out_rest) = _split(g, dim, not reverse), _split(out, dim, not reverse)
    out_last[...] = last
    _recur(_split(a, dim, reverse)[1], terms, out_rest, dim, last, not reverse)


def _multiply_by_previous(d: Any, y: Any, initial: Any, out: Any, dim: int, reverse: bool) -> None:
    (first, rest), (out_first, out_rest) = _split(d, dim, reverse), _split(out, dim, reverse)
    gp.multiply(first, initial, out=out_first)
    gp.multiply(rest, _split(y, dim, not reverse)[1], out=out_rest)


def _fake_like(x: Any, *_: Any) -> Any:
    return x.new_empty(x.shape)


def _adjoint_kernel(g: Any, a: Any, dim: int, reverse: bool) -> Any:
    out = _fake_like(g)
    run(_find_adjoint, g, a.expand(g.shape), out, dim, reverse)
    return out


def _times_previous_kernel(d: Any, y: Any, initial: Any, dim: int, reverse: bool) -> Any:
    out = _fake_like(d)
    run(_multiply_by_previous, d, y, 0 if initial is None else initial, out, dim, reverse)
    return out


# ---- Backward ----


def _previous(x: Any, first: Any, dim: int, reverse: bool) -> Any:
    """Each line moved on by one place, after `first` or 0. It is a copy that autograd follows."""
    edge = x.narrow(dim, 0, 1)
    edge = torch.zeros_like(edge) if first is None else first.expand_as(edge)
    rest = x.narrow(dim, int(reverse), x.shape[dim] - 1)
    return torch.cat([rest, edge] if reverse else [edge, rest], dim)


def _with_dim(initial: Any, ndim: int, dim: int) -> Any:
    """The initial values, with size 1 along the lines, which they may have left out."""
    if initial.ndim == ndim:
        return initial
    return initial.reshape((1,) * (ndim - 1 - initial.ndim) + initial.shape).unsqueeze(dim)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    a, b, dim, initial, ctx.reverse = inputs
    ctx.dim, ctx.b_shape, ctx.b_dtype = dim % output.ndim, b.shape, b.dtype
    ctx.save_for_backward(a, output if a.requires_grad else None, initial)


def _backward(ctx: Any, g: Any) -> tuple[Any, ...]:
    (a, y, initial), dim, reverse = ctx.saved_tensors, ctx.dim, ctx.reverse
    wants_a, wants_b = ctx.needs_input_grad[:2]
    wants_initial = initial is not None and ctx.needs_input_grad[3]
    if g.numel() == 0:
        zeros = g.new_zeros(ctx.b_shape, dtype=ctx.b_dtype)
        return (
            torch.zeros_like(a),
            zeros,
            None,
            torch.zeros_like(initial) if wants_initial else None,
            None,
        )
    first = None if initial is None else _with_dim(initial, g.ndim, dim)
    a_gradient = b_gradient = initial_gradient = None
    # For a second derivative, the same steps are made of operators that have gradients.
    is_recorded = torch.is_grad_enabled()
    factors = a.conj().expand(g.shape)
    if is_recorded:
        d = _OPERATOR(_previous(factors, None, dim, not reverse), g, dim, None, not reverse).to(
            g.dtype
        )
    else:
        d = _ADJOINT(g, a.conj(), dim, reverse)
    if wants_a:
        before = None if first is None else first.conj().to(g.dtype)
        if is_recorded:
            products = d * _previous(y.conj(), before, dim, reverse)
        else:
            products = _TIMES_PREVIOUS(d, y.conj(), before, dim, reverse)
        a_gradient = gradient_for(products, a.shape, a.dtype)
    if wants_b:
        b_gradient = gradient_for(d, ctx.b_shape, ctx.b_dtype)
    if first is not None and wants_initial:
        start = -1 if reverse else 0
        products = factors.narrow(dim, start, 1) * d.narrow(dim, start, 1)
        initial_gradient = gradient_for(products, first.shape, first.dtype).reshape(initial.shape)
    return a_gradient, b_gradient, None, initial_gradient, None


_OPERATOR = define(
    "linear_recurrence(Tensor a, Tensor b, int dim=-1, Tensor? initial=None, bool reverse=False)"
    " -> Tensor",
    _kernel,
    _fake,
    to_float32,
)
differentiate(_OPERATOR, _save, _backward)
_ADJOINT = define(
    "_recurrence_adjoint(Tensor g, Tensor a, int dim, bool reverse) -> Tensor",
    _adjoint_kernel,
    _fake_like,
)
_TIMES_PREVIOUS = define(
    "_times_previous(Tensor d, Tensor y, Tensor? initial, int dim, bool reverse) -> Tensor",
    _times_previous_kernel,
    _fake_like,
)

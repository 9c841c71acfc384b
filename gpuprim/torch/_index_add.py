"""index_add and the gather of rows, each of which is the other's gradient."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

import gpuprim as gp
from gpuprim.torch._broadcast import gradient_for
from gpuprim.torch._library import (
    check_integers,
    define,
    differentiate,
    refuse_capture,
    refuse_tangents,
    run,
)


def index_add(
    x: torch.Tensor, index: torch.Tensor, source: torch.Tensor, *, check: bool = True
) -> torch.Tensor:
    """A copy of `x` with each `source[i]` added to row `index[i]`, as `x.index_add(0, ...)`.

    The sums have the bits of `gp.add_at`, on every run and device, and the dtype of `x`. As in
    PyTorch, a negative index is bad. It waits to check the indices, and raises IndexError. With
    `check=False` it does not wait, and a row with a bad index adds nothing and gets no gradient.

    >>> index_add(torch.zeros(3), torch.tensor([0, 2, 0]), torch.tensor([1.0, 2.0, 4.0]))
    tensor([5., 0., 2.])
    """
    refuse_tangents("index_add", x, source)
    return _INDEX_ADD(x, index, source, check)


def _fake(x: Any, index: Any, source: Any, *_: Any) -> Any:
    check_integers(index, "index")
    if x.ndim == 0:
        raise ValueError("x is a scalar, which has no rows to add to")
    if source.shape != (wanted := (index.shape[0], *x.shape[1:])):
        raise ValueError(
            f"source has shape {tuple(source.shape)}, but a row of x for each index makes {wanted}"
        )
    return x.new_empty(x.shape)


def _add(out: Any, index: Any, source: Any, check: bool) -> None:
    # As an unsigned number, a negative index is past the end and does not count from there.
    gp.add_at(out, index.view(f"u{index.itemsize}"), source, check=check)


def _kernel(x: Any, index: Any, source: Any, check: bool = True) -> Any:
    if check:
        refuse_capture("index_add", x)
    out = _fake(x, index, source).copy_(x)
    if index.dtype != torch.int32 or len(x) > 2**31:
        index = index.long()
    try:
        run(_add, out, index, source, check)
    except IndexError:
        for place in ((index < 0) | (index >= len(x))).nonzero()[:1, 0].tolist():
            raise IndexError(
                f"index[{place}] is {int(index[place])}, but x has {len(x)} rows"
            ) from None
        raise
    return out


def _widen(device: str, x: Any, index: Any, source: Any, *rest: Any) -> tuple[Any, ...]:
    """Under autocast, the result has the wider of two floats, as for `scatter_add`."""
    if x.is_floating_point() and source.is_floating_point():
        x = x.to(torch.promote_types(x.dtype, source.dtype))
    return x, index, source, *rest


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    _, index, source, _ = inputs
    ctx.save_for_backward(index)
    ctx.dtype = source.dtype


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    if not ctx.needs_input_grad[2]:
        return gradient, None, None, None
    rows = take_rows(gradient, *ctx.saved_tensors)
    return gradient, None, gradient_for(rows, rows.shape, ctx.dtype), None


_INDEX_ADD = define(
    "index_add(Tensor x, Tensor index, Tensor source, bool check=True) -> Tensor",
    _kernel,
    _fake,
    _widen,
)
differentiate(_INDEX_ADD, _save, _backward)


# ---- take_rows(x, index) is x[index], with zeros for an index that is negative or past the end.


def _fake_rows(x: Any, index: Any) -> Any:
    return x.new_empty((index.shape[0], *x.shape[1:]))


def _rows_kernel(x: Any, index: Any) -> Any:
    out = _fake_rows(x, index)
    run(partial(gp.take, fill_value=0), x, index, 0, out, "fill")
    return out


def _save_rows(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.shape = inputs[0].shape
    ctx.save_for_backward(inputs[1])


def _rows_backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    return _INDEX_ADD(gradient.new_zeros(ctx.shape), *ctx.saved_tensors, gradient, False), None


take_rows = define("_take_rows(Tensor x, Tensor index) -> Tensor", _rows_kernel, _fake_rows)
differentiate(take_rows, _save_rows, _rows_backward)

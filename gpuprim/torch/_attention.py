"""paged_attention and write_kv_cache, which are for inference and have no gradients.

A schema's argument is a number or a tensor, never both. So each scale is two arguments, of which
the tensor counts if it is given. A decoding step is so short that the host's time is what counts,
so a plain eager call goes straight to its kernel.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.compiler import is_compiling

import gpuprim as gp
from gpuprim._array._pytorch import announce_write
from gpuprim.torch._eager import is_plain_call
from gpuprim.torch._library import define, refuse_capture, run


def paged_attention(
    query: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    block_tables: torch.Tensor,
    seq_lens: torch.Tensor,
    *,
    query_offsets: torch.Tensor | None = None,
    layout: str = "NHD",
    scale: float | None = None,
    alibi_slopes: torch.Tensor | None = None,
    window: int | None = None,
    softcap: float | None = None,
    k_scale: torch.Tensor | float = 1.0,
    v_scale: torch.Tensor | float = 1.0,
    return_lse: bool = False,
    check: bool = False,
) -> Any:
    """`gp.paged_attention` of tensors, which has no gradient.

    It does not wait for the GPU, so a later call or wait of gpuprim's raises for a bad block or
    length. With `check=True` it waits, and raises at once.

    >>> keys = torch.zeros(1, 4, 1, 8)    # one block of four slots, with one head
    >>> values = torch.arange(32.0).reshape(keys.shape)
    >>> paged_attention(torch.ones(1, 1, 8), keys, values, torch.tensor([[0]]), torch.tensor([2]))
    tensor([[[ 4.,  5.,  6.,  7.,  8.,  9., 10., 11.]]])
    """
    args = (
        query, key_cache, value_cache, block_tables, seq_lens, query_offsets,
        layout, scale, window, softcap, alibi_slopes, k_scale, v_scale,
    )  # fmt: skip
    if not (return_lse or check or is_compiling()) and is_plain_call(args) and not query.is_meta:
        out = _fake(query)
        run(_attend, out, None, False, *args)
        return out
    _refuse_gradients("paged_attention", args)
    operator = _ATTEND_WITH_LSE if return_lse else _ATTEND
    return operator(*args[:-2], *_as_arguments(k_scale, v_scale), check)


def write_kv_cache(
    key: torch.Tensor,
    value: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    slot_mapping: torch.Tensor,
    *,
    layout: str = "NHD",
    k_scale: torch.Tensor | float = 1.0,
    v_scale: torch.Tensor | float = 1.0,
    check: bool = False,
) -> None:
    """`gp.write_kv_cache` of tensors, which changes the caches in place and has no gradient.

    It does not wait for the GPU, so a later call or wait of gpuprim's raises for a slot past the
    end. With `check=True` it waits, and raises at once.

    >>> keys, values, token = torch.zeros(3, 4, 1, 8), torch.zeros(3, 4, 1, 8), torch.ones(1, 1, 8)
    >>> write_kv_cache(token, 2 * token, keys, values, torch.tensor([6]))
    >>> values[1, :, 0, 0]
    tensor([0., 0., 2., 0.])
    """
    args = key, value, key_cache, value_cache, slot_mapping, layout, k_scale, v_scale
    if not (check or is_compiling()) and is_plain_call(args) and not key.is_meta:
        _write_and_announce(*args, False)
    else:
        _refuse_gradients("write_kv_cache", args)
        _WRITE(*args[:-2], *_as_arguments(k_scale, v_scale), check)


def _refuse_gradients(name: str, operands: tuple[Any, ...]) -> None:
    for operand in operands:
        if isinstance(operand, torch.Tensor) and operand.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(
                f"{name} has no gradient, but a tensor has requires_grad set: pass its .detach(), "
                "or call under torch.no_grad()"
            )


def _as_arguments(k_scale: Any, v_scale: Any) -> tuple[Any, ...]:
    """The two scales as numbers, and then as tensors."""
    k_scales = v_scales = None
    if isinstance(k_scale, torch.Tensor):
        k_scale, k_scales = 1.0, k_scale
    if isinstance(v_scale, torch.Tensor):
        v_scale, v_scales = 1.0, v_scale
    return k_scale, v_scale, k_scales, v_scales


def _either(number: float, tensor: Any) -> Any:
    return number if tensor is None else tensor


_SCALES = "float k_scale=1., float v_scale=1., Tensor? k_scales=None, Tensor? v_scales=None"

# ---- Attention ----


def _fake(query: Any, *_: Any) -> Any:
    if query.is_contiguous():  # which saves parsing an argument
        return torch.empty_like(query)
    return query.new_empty(query.shape)


def _fake_with_lse(query: Any, *_: Any) -> tuple[Any, Any]:
    return _fake(query), query.new_empty(query.shape[:2], dtype=torch.float32)


def _attend(
    out: Any,
    lse: Any,
    check: bool,
    query: Any,
    key_cache: Any,
    value_cache: Any,
    block_tables: Any,
    seq_lens: Any,
    query_offsets: Any,
    layout: str,
    scale: float | None,
    window: int | None,
    softcap: float | None,
    alibi_slopes: Any,
    k_scale: Any,
    v_scale: Any,
) -> None:
    results = gp.paged_attention(
        query,
        key_cache,
        value_cache,
        block_tables,
        seq_lens,
        query_offsets=query_offsets,
        layout=layout,
        scale=scale,
        window=window,
        softcap=softcap,
        alibi_slopes=alibi_slopes,
        k_scale=k_scale,
        v_scale=v_scale,
        return_lse=lse is not None,
        check=check,
        out=out,
    )
    if lse is not None:
        lse[...] = results[1]


def _kernel(
    query: Any,
    key_cache: Any,
    value_cache: Any,
    block_tables: Any,
    seq_lens: Any,
    query_offsets: Any = None,
    layout: str = "NHD",
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    alibi_slopes: Any = None,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
    k_scales: Any = None,
    v_scales: Any = None,
    check: bool = False,
    *,
    lse: Any = None,
) -> Any:
    if check:
        refuse_capture("paged_attention", query)
    arrays = query, key_cache, value_cache, block_tables, seq_lens
    options = query_offsets, layout, scale, window, softcap, alibi_slopes
    out = _fake(query)
    run(
        _attend,
        out,
        lse,
        check,
        *arrays,
        *options,
        _either(k_scale, k_scales),
        _either(v_scale, v_scales),
    )
    return out


def _kernel_with_lse(query: Any, *rest: Any) -> tuple[Any, Any]:
    lse = query.new_empty(query.shape[:2], dtype=torch.float32)
    return _kernel(query, *rest, lse=lse), lse


def _narrow_query(device: str, query: Any, *rest: Any) -> tuple[Any, ...]:
    """Under autocast the query, and so the result, has its dtype, as in PyTorch's own attention."""
    is_cast = query.is_floating_point() and query.dtype != torch.float64
    return query.to(torch.get_autocast_dtype(device)) if is_cast else query, *rest


_ARGUMENTS = (
    "Tensor query, Tensor key_cache, Tensor value_cache, Tensor block_tables, Tensor seq_lens, "
    'Tensor? query_offsets=None, str layout="NHD", float? scale=None, int? window=None, '
    f"float? softcap=None, Tensor? alibi_slopes=None, {_SCALES}, bool check=False"
)
_ATTEND = define(f"paged_attention({_ARGUMENTS}) -> Tensor", _kernel, _fake, _narrow_query)
_ATTEND_WITH_LSE = define(
    f"paged_attention_with_lse({_ARGUMENTS}) -> (Tensor, Tensor)",
    _kernel_with_lse,
    _fake_with_lse,
    _narrow_query,
)

# ---- Writing ----


def _write(*args: Any) -> None:
    *arrays, layout, k_scale, v_scale, check = args
    gp.write_kv_cache(*arrays, layout=layout, k_scale=k_scale, v_scale=v_scale, check=check)


def _write_and_announce(key: Any, value: Any, key_cache: Any, value_cache: Any, *rest: Any) -> None:
    run(_write, key, value, key_cache, value_cache, *rest)
    announce_write(key_cache)
    announce_write(value_cache)


def _write_kernel(
    key: Any,
    value: Any,
    key_cache: Any,
    value_cache: Any,
    slot_mapping: Any,
    layout: str = "NHD",
    k_scale: float = 1.0,
    v_scale: float = 1.0,
    k_scales: Any = None,
    v_scales: Any = None,
    check: bool = False,
) -> None:
    if check:
        refuse_capture("write_kv_cache", key)
    arrays = key, value, key_cache, value_cache, slot_mapping
    _write_and_announce(
        *arrays, layout, _either(k_scale, k_scales), _either(v_scale, v_scales), check
    )


_WRITE = define(
    "write_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache, Tensor(b!) value_cache, "
    f'Tensor slot_mapping, str layout="NHD", {_SCALES}, bool check=False) -> ()',
    _write_kernel,
    lambda *_: None,
)

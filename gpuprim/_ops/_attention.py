"""Attention for prompts and for decoding, over a paged cache of keys and values."""

from __future__ import annotations

import operator
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Out

# The normal range of float32, in which the engines work.
_LEAST, _MOST = 2.0**-126, 2.0**127


def _positive(name: str, value: float) -> float:
    if not _LEAST <= (number := float(value)) <= _MOST:
        raise ValueError(f"{name} must be a positive number that float32 can hold, not {value!r}")
    return number


def _cache_scale(name: str, value: Any) -> Any:
    """A float, or else an array, which is left where it is."""
    if isinstance(value, (float, np.generic)) or not hasattr(value, "__len__"):
        return _positive(name, value)
    return value


def paged_attention(
    query: ArrayLike,
    key_cache: ArrayLike,
    value_cache: ArrayLike,
    block_tables: ArrayLike,
    seq_lens: ArrayLike,
    *,
    query_offsets: ArrayLike | None = None,
    layout: str = "NHD",
    scale: float | None = None,
    alibi_slopes: ArrayLike | None = None,
    window: int | None = None,
    softcap: float | None = None,
    k_scale: float | ArrayLike = 1.0,
    v_scale: float | ArrayLike = 1.0,
    return_lse: bool = False,
    check: bool = False,
    out: Out = None,
    device: str | None = None,
) -> Any:
    """Attends from the new tokens of each sequence to the tokens that it has in a paged cache.

    `query` and the result are (sequences, heads, head size), for one new token of each sequence.
    With `query_offsets` they are (tokens, heads, head size): sequence i owns the rows from
    `query_offsets[i]` to `query_offsets[i + 1]`, those are its last tokens, and each sees the
    tokens up to itself. Token j of sequence i lies in block `block_tables[i, j // page size]`.
    `seq_lens` counts the new tokens, and `window` a query's own. `k_scale` and `v_scale` are
    numbers, or arrays of one value or one for each KV head. With `return_lse`, it also gives the
    float32 log-sum-exp of each head's scores.

    A bad block or length raises IndexError, and a bad offset ValueError. With tables on a GPU and
    without `check=True` the call never waits, so a later call or wait raises it. A sequence's bits
    repeat from run to run and do not depend on its batch, but they differ between engines.

    >>> keys = np.zeros((1, 4, 1, 8), np.float32)    # one block of four slots, with one head
    >>> values = np.arange(32, dtype=np.float32).reshape(keys.shape)
    >>> gp.paged_attention(np.ones((1, 1, 8), np.float32), keys, values, [[0]], [2])
    array([[[ 4.,  5.,  6.,  7.,  8.,  9., 10., 11.]]], dtype=float32)
    >>> prompt = np.ones((3, 1, 8), np.float32)
    >>> gp.paged_attention(prompt, keys, values, [[0]], [3], query_offsets=[0, 3])[:, 0, 0]
    array([0., 4., 8.], dtype=float32)
    """
    if window is not None and operator.index(window) < 1:
        raise ValueError(f"window counts the new token, so it must be at least 1, not {window}")
    return _core.attention(
        (query, key_cache, value_cache, block_tables, seq_lens, alibi_slopes, query_offsets),
        out,
        device,
        (layout, _cache_scale("k_scale", k_scale), _cache_scale("v_scale", v_scale), check),
        scale,
        window or sys.maxsize,
        _positive("softcap", softcap) if softcap else 0.0,
        bool(return_lse),
    )


def write_kv_cache(
    key: ArrayLike,
    value: ArrayLike,
    key_cache: ArrayLike,
    value_cache: ArrayLike,
    slot_mapping: ArrayLike,
    *,
    layout: str = "NHD",
    k_scale: float | ArrayLike = 1.0,
    v_scale: float | ArrayLike = 1.0,
    check: bool = False,
    device: str | None = None,
) -> None:
    """Writes tokens of (tokens, KV heads, head size) into the caches, in place.

    Token i goes to block `slot_mapping[i] // page size`, and a negative slot is padding. What is
    stored is the value over its scale, which saturates in float8. A scale is a number, or an array
    of one value or one for each KV head. Of equal slots, the last wins.

    A slot past the end raises IndexError. With slots on a GPU and without `check=True` the call
    never waits, so a later call or wait raises it. Both engines write the same bits.

    >>> keys, values = np.zeros((2, 3, 4, 1, 8), np.float16)
    >>> token = np.ones((1, 1, 8), np.float16)
    >>> gp.write_kv_cache(token, 2 * token, keys, values, [6])
    >>> values[1, :, 0, 0]
    array([0., 0., 2., 0.], dtype=float16)
    """
    _core.write_cache(
        (key, value, slot_mapping, key_cache, value_cache),
        device,
        (layout, _cache_scale("k_scale", k_scale), _cache_scale("v_scale", v_scale), check),
    )

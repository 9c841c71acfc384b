"""Paged attention over shuffled pages, against cuDNN's attention over a dense cache."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.measure import Goal, Result, Row, queued_time, require

HEADS, KV_HEADS, SIZE, PAGE = 32, 8, 128, 16


def uniform(shape: tuple[int, ...], backward: int) -> Any:
    """Values with a variance of one."""
    values = resident()[::-1] if backward else resident()
    return ((values[: np.prod(shape)] - 0.5) * 12**0.5).astype("f2").reshape(shape)


def cache_shapes(layout: str, blocks: int, itemsize: int) -> list[tuple[int, ...]]:
    if layout == "vllm":
        x = 16 // itemsize
        return [(blocks, KV_HEADS, SIZE // x, PAGE, x), (blocks, KV_HEADS, SIZE, PAGE)]
    return [
        (blocks, PAGE, KV_HEADS, SIZE) if layout == "NHD" else (blocks, KV_HEADS, PAGE, SIZE)
    ] * 2


def dense_time(query: Any, tokens: list[Any]) -> float | None:
    torch = peers.library("PyTorch")
    if torch is None:
        return None
    dense = [torch.from_dlpack(t).transpose(1, 2).contiguous() for t in tokens]
    attend = partial(torch.nn.functional.scaled_dot_product_attention, enable_gqa=True)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
        return queued_time(partial(attend, torch.from_dlpack(query)[:, :, None], *dense))


def check(result: Any, query: Any, tokens: list[Any], dtype: Any) -> None:
    """The last head of the last sequence."""
    keys, values = (t[-1, :, -1].astype(dtype).to_numpy().astype(float) for t in tokens)
    weights = np.exp(keys @ query[-1, -1].to_numpy().astype(float) / SIZE**0.5)
    wanted = weights @ values / weights.sum()
    error = abs(result[-1, -1].to_numpy().astype(float) - wanted).max()
    require(error < abs(wanted).max() / 100, "paged_attention")


def measure(sequences: int, length: int, layout: str = "NHD", dtype: Any = "f2") -> Result:
    blocks, dtype = sequences * length // PAGE, np.dtype(dtype)
    tokens = [uniform((sequences, length, KV_HEADS, SIZE), k) for k in range(2)]
    query = uniform((sequences, HEADS, SIZE), 1).astype(dtype if dtype.itemsize > 1 else "f2")
    tables = np.random.default_rng(0).permutation(blocks).astype("i4").reshape(sequences, -1)
    slots = (tables[..., None] * PAGE + np.arange(PAGE)).ravel()
    keys, values = (
        gp.empty(shape, dtype) for shape in cache_shapes(layout, blocks, dtype.itemsize)
    )
    key, value = (t.reshape(-1, KV_HEADS, SIZE) for t in tokens)
    gp.write_kv_cache(key, value, keys, values, slots, layout=layout)
    arrays = query, keys, values, gp.to_device(tables), gp.full(sequences, length, "i4")
    call = partial(gp.paged_attention, *arrays, layout=layout)
    check(call(), query, tokens, dtype)
    work = f"paged_attention, {sequences} x {length:,}, {layout}, {dtype}"
    if (layout, dtype) == ("NHD", "f2"):
        dense = dense_time(query, tokens)
        return Result(work, queued_time(call), [Goal("dense cuDNN", dense, 0.9)], {"cuDNN": dense})
    rate = peers.bandwidth(writes=False)
    return Result(work, queued_time(call), [Goal("ceiling", rate and 2 * keys.nbytes / rate, 0.7)])


def d20() -> Iterator[Result]:
    yield measure(64, 4096)
    yield measure(1, 131072)
    yield from (measure(64, 4096, layout) for layout in ("HND", "vllm"))
    for layout in ("NHD", "HND", "vllm"):
        yield measure(64, 4096, layout, ml_dtypes.float8_e4m3fn)
    yield from (measure(64, 4096, "NHD", dtype) for dtype in (ml_dtypes.bfloat16, "f4"))


ROWS: dict[str, Row] = {"D20": d20}

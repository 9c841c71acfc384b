"""Paged attention over shuffled pages, against PyTorch's attention over a dense cache."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.measure import Call, Goal, Result, Row, Times, in_turns, queued_time, require

HEADS, KV_HEADS, SIZE, PAGE = 32, 8, 128, 16
BACKENDS = {"cuDNN": "CUDNN_ATTENTION", "FlashAttention": "FLASH_ATTENTION"}
# As in a model, whose graph has a call for each layer.
CALLS_IN_A_GRAPH = 16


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


def graph_time(call: Call) -> float:
    """The time for each call in a CUDA graph, which leaves out the host's work."""
    torch = peers.library("PyTorch")
    call()
    gp.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), gp.Stream(torch.cuda.current_stream()):
        for _ in range(CALLS_IN_A_GRAPH):
            call()
    return queued_time(graph.replay) / CALLS_IN_A_GRAPH


class Case:
    """Sequences of one length, of which the last `new` tokens have queries."""

    def __init__(
        self, sequences: int, length: int, new: int = 1, layout: str = "NHD", dtype: Any = "f2"
    ) -> None:
        self.length, self.new, self.dtype = length, new, np.dtype(dtype)
        wide = self.dtype if self.dtype.itemsize > 1 else np.dtype("f2")
        shape = sequences, length, KV_HEADS, SIZE
        self.tokens = [uniform(shape, k).astype(wide, copy=False) for k in range(2)]
        self.query = uniform((sequences * new, HEADS, SIZE), 1).astype(wide)
        blocks = sequences * -(-length // PAGE)
        tables = np.random.default_rng(0).permutation(blocks).astype("i4").reshape(sequences, -1)
        slots = (tables[..., None] * PAGE + np.arange(PAGE)).reshape(sequences, -1)[:, :length]
        shapes = cache_shapes(layout, blocks, self.dtype.itemsize)
        keys, values = (gp.empty(shape, dtype) for shape in shapes)
        key, value = (t.reshape(-1, KV_HEADS, SIZE) for t in self.tokens)
        gp.write_kv_cache(key, value, keys, values, slots.ravel(), layout=layout)
        self.bytes = keys.nbytes + values.nbytes
        arrays = self.query, keys, values, gp.to_device(tables), gp.full(sequences, length, "i4")
        offsets = gp.arange(sequences + 1) * new if new > 1 else None
        self.call = partial(gp.paged_attention, *arrays, query_offsets=offsets, layout=layout)
        self.check(self.call(), "paged_attention")

    def check(self, result: Any, work: str) -> None:
        """The last head of the last sequence, for its first, middle and last new token."""
        keys, values = (
            t[-1, :, -1].astype(self.dtype).to_numpy().astype(float) for t in self.tokens
        )
        for later in {0, self.new // 2, self.new - 1}:
            seen = self.length - later
            query, got = (x[-1 - later, -1].to_numpy().astype(float) for x in (self.query, result))
            weights = np.exp(keys[:seen] @ query / SIZE**0.5)
            wanted = weights @ values[:seen] / weights.sum()
            require(abs(got - wanted).max() < abs(wanted).max() / 100, work)

    def dense_times(self, timer: Callable[[Call], float], names: Collection[str]) -> Times:
        """PyTorch's back ends, each at its best among the ways to say what is masked."""
        torch = peers.library("PyTorch")
        times: Times = dict.fromkeys(names)
        if torch is None:
            return times
        from torch.nn.attention import SDPBackend, bias, sdpa_kernel

        query = torch.from_dlpack(self.query).reshape(-1, self.new, HEADS, SIZE)
        arrays = query, *map(torch.from_dlpack, self.tokens)
        dense = [array.transpose(1, 2).contiguous() for array in arrays]
        masks: list[dict[str, Any]] = [{"is_causal": self.new > 1}]
        if 1 < self.new < self.length:
            seen = torch.ones(self.new, self.length, device=query.device).tril(
                self.length - self.new
            )
            lower_right = bias.causal_lower_right(self.new, self.length)
            masks = [{"attn_mask": mask} for mask in (lower_right, seen.log().to(query.dtype))]
        for name, mask in itertools.product(names, masks):
            sdpa = torch.nn.functional.scaled_dot_product_attention
            call = partial(sdpa, *dense, enable_gqa=True, **mask)
            # A back end that lacks such a mask warns, and then raises.
            with (
                sdpa_kernel(getattr(SDPBackend, BACKENDS[name])),
                warnings.catch_warnings(action="ignore"),
                suppress(RuntimeError),
            ):
                self.check(gp.from_dlpack(call().transpose(1, 2).flatten(0, 1)), name)
                times[name] = min(timer(call), times[name] or np.inf)
        return times


def in_a_graph(work: str, case: Case, least: float) -> Result:
    dense = case.dense_times(graph_time, BACKENDS)
    timer = graph_time if peers.library("PyTorch") else queued_time
    return Result(work, timer(case.call), [Goal("dense SDPA", peers.best(dense), least)], dense)


def decoding(sequences: int, length: int, layout: str = "NHD", dtype: Any = "f2") -> Result:
    case = Case(sequences, length, 1, layout, dtype)
    work = f"paged_attention, {sequences} x {length:,}, {layout}, {case.dtype}"
    if (layout, case.dtype) == ("NHD", "f2"):
        times = in_turns(
            lambda: {"ours": queued_time(case.call)} | case.dense_times(queued_time, ["cuDNN"])
        )
        return Result(work, times.pop("ours"), [Goal("dense cuDNN", times["cuDNN"], 0.97)], times)
    rate = peers.bandwidth(writes=False)
    return Result(work, queued_time(case.call), [Goal("ceiling", rate and case.bytes / rate, 0.7)])


def d20() -> Iterator[Result]:
    yield from (decoding(*size) for size in [(64, 4096), (61, 4133), (1, 131072), (1, 130003)])
    yield from (decoding(64, 4096, layout) for layout in ("HND", "vllm"))
    for layout in ("NHD", "HND", "vllm"):
        yield decoding(64, 4096, layout, ml_dtypes.float8_e4m3fn)
    yield from (decoding(64, 4096, "NHD", dtype) for dtype in (ml_dtypes.bfloat16, "f4"))


def t1() -> Iterator[Result]:
    for length in (2048, 2101, 8192, 8011):
        case = Case(1, length, length, dtype=ml_dtypes.bfloat16)
        yield in_a_graph(f"paged_attention, a prompt of {length:,}", case, 0.4)
    for new, length in [(8, 8000), (7, 8219)]:
        case = Case(1, length, new, dtype=ml_dtypes.bfloat16)
        yield in_a_graph(f"paged_attention, {new} draft tokens on {length:,}", case, 1)


def t2() -> Iterator[Result]:
    for length in (500, 531, 2000, 2077, 8000, 8219):
        case = Case(1, length, dtype=ml_dtypes.bfloat16)
        yield in_a_graph(f"paged_attention, 1 x {length:,}", case, 0.75)


ROWS: dict[str, Row] = {"D20": d20, "T1": t1, "T2": t2}

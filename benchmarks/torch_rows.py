"""gpuprim.torch: the cost of an eager call, and a recurrence with its gradients."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import gpuprim as gp
from benchmarks import peers
from benchmarks.attention_rows import HEADS, KV_HEADS, PAGE, SIZE
from benchmarks.measure import Goal, Result, Row, in_turns, queued_time, require

# The least that both passes can move: forward reads a and b and writes y. Backward reads a, y and
# the gradient of y, and writes those of a and b.
ARRAYS_MOVED = 8


def decode(torch: Any, operators: Any, length: int) -> Result:
    """One short sequence, so that the host's time for a call is what counts."""
    pages = -(-length // PAGE)
    normal = partial(torch.randn, device="cuda", dtype=torch.bfloat16)
    query, caches = normal(1, HEADS, SIZE), normal(2, pages, PAGE, KV_HEADS, SIZE)
    table = torch.randperm(pages, device="cuda", dtype=torch.int32)
    arrays = query, *caches, table[None], table.new_tensor([length])
    dense = [c[table].flatten(0, 1)[None, :length].transpose(1, 2).contiguous() for c in caches]
    attend = partial(torch.nn.functional.scaled_dot_product_attention, enable_gqa=True)
    ours, plain = (partial(module.paged_attention, *arrays) for module in (operators, gp))
    wanted = attend(query[:, :, None].double(), *(x.double() for x in dense))[:, :, 0]
    for call in (ours, plain):
        error = (torch.from_dlpack(call()) - wanted).abs().max()
        require(error < wanted.abs().max() / 100, "paged_attention")

    def dense_time(backend: str) -> float:
        with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
            return queued_time(partial(attend, query[:, :, None], *dense))

    def time_each() -> dict[str, float]:
        return {
            "ours": queued_time(ours),
            "cuDNN": dense_time("CUDNN_ATTENTION"),
            "FlashAttention": dense_time("FLASH_ATTENTION"),
            "gp.paged_attention": queued_time(plain),
        }

    with torch.no_grad():
        times = in_turns(time_each, 7)
    goal = Goal("SDPA", min(times["cuDNN"], times["FlashAttention"]), 1)
    work = f"gpuprim.torch.paged_attention, eager, 1 x {length:,}"
    return Result(work, times.pop("ours"), [goal], times)


def check_recurrence(torch: Any, a: Any, b: Any, g: Any, results: list[Any]) -> None:
    """The last few lines, against autograd through a loop in float64."""
    factors, terms = (x[-1, :, -8:].detach().cpu().double().requires_grad_() for x in (a, b))
    y = 0
    whole = torch.stack(
        [y := factor * y + term for factor, term in zip(factors, terms, strict=True)]
    )
    gradients = torch.autograd.grad(whole, (factors, terms), g[-1, :, -8:].cpu().double())
    for got, wanted in zip(results, (whole, *gradients), strict=True):
        error = (got[-1, :, -8:].cpu() - wanted).abs().max()
        require(error < wanted.abs().max() / 10**6, "linear_recurrence")


def recurrence(torch: Any, operators: Any, shape: tuple[int, ...]) -> Result:
    a, b, g = (make(shape, device="cuda") for make in (torch.rand, torch.randn, torch.randn))
    inputs = a.requires_grad_(), b.requires_grad_()

    def both_passes() -> list[Any]:
        y = operators.linear_recurrence(*inputs, 1)
        return [y, *torch.autograd.grad(y, inputs, g)]

    check_recurrence(torch, a, b, g, both_passes())
    rate = peers.bandwidth(writes=True)
    goal = Goal("ceiling", rate and ARRAYS_MOVED * a.nbytes / rate, 0.7)
    work = f"gpuprim.torch.linear_recurrence, forward and backward, {shape}, dim 1"
    return Result(work, queued_time(both_passes, 0.05), [goal])


def t3() -> Iterator[Result]:
    if (torch := peers.library("PyTorch")) is None:
        return
    operators = importlib.import_module("gpuprim.torch")
    torch.manual_seed(0)
    yield from (decode(torch, operators, length) for length in (500, 2000, 2039))
    for shape in ((64, 4096, 1024), (63, 4099, 1020), (63, 4099, 1021)):
        yield recurrence(torch, operators, shape)
    torch.cuda.empty_cache()


ROWS: dict[str, Row] = {"T3": t3}

"""Compaction and the gradient codecs, on arrays that are already on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import against_ceiling, resident
from benchmarks.measure import Goal, Result, Row, data, queued_time, require

# The benchmarks send the same elements over and over, so each must last for many messages.
THRESHOLD, HIT = 2.0**-10, 100.0


def select_below(limit: float, xp: Any, values: Any) -> Any:
    return gp.select_if(values, "<", limit) if xp is gp else values[values < limit]


def d7() -> Iterator[Result]:
    def peer_time(work: Any, peer: str) -> float:
        return queued_time(partial(work, None, resident(peer)))

    for percent, least in [(50, 0.8), (1, 0.85)]:
        work = partial(select_below, percent / 100)
        result = against_ceiling(f"select_if keeping {percent}%", work, [resident()], least)
        result.peers = peers.time_peers(partial(peer_time, work))
        result.peers["CUB"] = peers.yardstick_time(f"cub_select_{percent}")
        result.goals.append(Goal("CUB", result.peers["CUB"], 1))
        yield result


def d8() -> Iterator[Result]:
    def compress(xp: Any, values: Any, mask: Any) -> Any:
        return gp.compress(mask, values) if xp is gp else values[mask]

    def flatnonzero(xp: Any, values: Any, mask: Any) -> Any:
        return mask.nonzero() if xp.__name__ == "torch" else xp.flatnonzero(mask)

    def timed(work: Any, peer: str | None) -> float:
        return queued_time(
            partial(work, peers.library(peer) if peer else gp, resident(peer), resident(peer) < 0.5)
        )

    for work, least in [(compress, 2.5), (flatnonzero, 1.3)]:
        require(
            np.array_equal(work(gp, resident(), resident() < 0.5), work(np, data(), data() < 0.5)),
            work.__name__,
        )
        times = peers.time_peers(partial(timed, work))
        yield Result(
            f"{work.__name__}, 50% mask",
            timed(work, None),
            [Goal("best GPU peer", peers.best(times), least)],
            times,
        )


def residual_with(share: float, encode: Any) -> gp.DeviceArray:
    """Both signs reach the threshold. The encoder is checked against the CPU engine."""
    signs = gp.where(resident() < share / 2, np.float32(-HIT), np.float32(HIT))
    residual: gp.DeviceArray = gp.where(resident() < share, signs, resident() * (THRESHOLD / 2))
    host = residual.to_numpy()
    messages = encode(residual, THRESHOLD), encode(host, THRESHOLD, device="cpu")
    require(np.array_equal(*messages) and np.array_equal(residual, host), encode.__name__)
    return residual


def d9() -> Iterator[Result]:
    residual, torch = residual_with(0.01, gp.codec.threshold_encode), peers.library("PyTorch")

    def composed(tensor: Any) -> Any:
        places = (tensor.abs() >= THRESHOLD).nonzero().squeeze(1)
        signs = tensor[places].sign()
        tensor.index_add_(0, places, signs, alpha=-THRESHOLD)
        return (places.int() + 1) * signs.int()

    theirs = torch and queued_time(partial(composed, torch.from_dlpack(residual.copy())))
    seconds = queued_time(partial(gp.codec.threshold_encode, residual, THRESHOLD))
    yield Result(
        "threshold_encode, 1% hits", seconds, [Goal("PyTorch", theirs, 4)], {"PyTorch": theirs}
    )


def d10() -> Iterator[Result]:
    residual, rate = residual_with(0.1, gp.codec.bitmap_encode), peers.bandwidth(writes=True)
    goals = [Goal("ceiling", rate and 2 * residual.nbytes / rate, 0.75)]
    encode = partial(gp.codec.bitmap_encode, residual, THRESHOLD)
    yield Result("bitmap_encode, 10% hits", queued_time(encode), goals)
    message = encode()
    expected = gp.codec.decode(message.to_numpy(), residual.to_numpy(), device="cpu")
    require(np.array_equal(gp.codec.decode(message, residual), expected), "decode")
    yield Result(
        "decode of that bitmap", queued_time(partial(gp.codec.decode, message, residual)), goals
    )


ROWS: dict[str, Row] = {"D7": d7, "D8": d8, "D9": d9, "D10": d10}

"""A peer's whole trip from NumPy arrays to NumPy results, by its default copies or pinned ones."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.measure import Array, Times, wall_time


class DefaultCopies:
    """What a program gets that simply asks for an array to be moved."""

    label = "{}"

    def __init__(self, peer: str) -> None:
        self.peer, self.xp = peer, peers.library(peer)

    def upload(self, host: Array, name: str) -> Any:
        return peers.upload(self.peer, host)

    def download(self, resident: Any, name: str) -> Any:
        return resident.get() if self.peer == "CuPy" else resident.cpu().numpy()

    def trip(self, work: Callable[..., Any], *hosts: Array) -> list[Array]:
        """Uploads, does work(the peer's module, *its arrays), and downloads each result."""
        made = work(self.xp, *(self.upload(host, f"input {i}") for i, host in enumerate(hosts)))
        results = made if isinstance(made, tuple) else [made]
        return [self.download(result, f"result {i}") for i, result in enumerate(results)]


class PinnedCopies(DefaultCopies):
    """Each array has a pinned buffer, which the first trip allocates. Results stay in theirs."""

    label = "pinned {}"

    def __init__(self, peer: str) -> None:
        super().__init__(peer)
        self.buffers: dict[str, Any] = {}

    def buffer(self, like: Any, name: str) -> Any:
        if name not in self.buffers:
            self.buffers[name] = (
                importlib.import_module("cupyx").empty_pinned(like.shape, like.dtype)
                if self.peer == "CuPy"
                else self.xp.empty(like.shape, dtype=like.dtype, pin_memory=True)
            )
        return self.buffers[name]

    def upload(self, host: Array, name: str) -> Any:
        if self.peer == "PyTorch":  # whose copy on the host takes every core
            source = self.xp.from_numpy(host)
            return self.buffer(source, name).copy_(source).cuda(non_blocking=True)
        pinned, resident = self.buffer(host, name), self.xp.empty(host.shape, host.dtype)
        np.copyto(pinned, host)
        resident.set(pinned)
        return resident

    def download(self, resident: Any, name: str) -> Any:
        pinned = self.buffer(resident, name)
        return resident.get(out=pinned) if self.peer == "CuPy" else pinned.copy_(resident).numpy()


def times(
    copies: type[DefaultCopies],
    work: Callable[..., Any],
    *hosts: Array,
    check: Callable[[list[Array]], object] | None = None,
) -> Times:
    def time_one(peer: str) -> float:
        trip = partial(copies(peer).trip, work, *hosts)
        if check:
            check(trip())
        return wall_time(trip)

    return {copies.label.format(peer): taken for peer, taken in peers.time_peers(time_one).items()}

"""Settings and counters of the whole process."""

from __future__ import annotations

import time
from collections.abc import Callable
from types import EllipsisType, SimpleNamespace
from typing import Any

from gpuprim import _core, _libraries

Progress = bool | Callable[[int, int], object] | None

_QUIET_SECONDS = 1.0
_chosen: dict[str, Any] = {"progress": None}


class _Bar:
    """It makes no widget until there is something to show."""

    def __init__(self, make: Any) -> None:
        self._make, self._start = make, time.monotonic()
        self._bar: Any = None

    def report(self, done: int, total: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._start >= _QUIET_SECONDS:
            self._bar = self._make(initial=done, total=total, unit=" elements", unit_scale=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _reporter_for(progress: Progress) -> Callable[[], Any] | None:
    """What makes the reporter of each pass."""
    if progress is None or progress is False:
        return None
    if progress is True:
        make = _libraries.require("tqdm.auto", "progress").tqdm
        return lambda: _Bar(make)
    if not callable(progress):
        raise TypeError(f"progress must be a bool, a function or None, not {progress!r}")
    return lambda: SimpleNamespace(report=progress, close=lambda: None)


def configure(
    *,
    threads: int | EllipsisType | None = ...,
    device_memory_limit: int | EllipsisType | None = ...,
    host_pool_limit: int | EllipsisType | None = ...,
    chunk_bytes: int | EllipsisType | None = ...,
    progress: Progress | EllipsisType = ...,
) -> dict[str, Any]:
    """Changes the settings that are given, and returns all the previous ones.

    None leaves a setting to gpuprim. No setting changes the bits of a result.

    threads: how many run the CPU engine and the copies to and from a GPU.
    device_memory_limit: the most bytes to hold on each GPU.
    host_pool_limit: the most bytes of freed results to keep for reuse.
    chunk_bytes: the size of the pieces in which arrays are streamed.
    progress: True for a tqdm bar once a streamed pass has taken a second, or a function that gets
        the elements (done, total) after each chunk.

    >>> previous = gp.configure(threads=1)
    >>> gp.configure(**previous)["threads"]
    1
    """
    given = {name: value for name, value in locals().items() if value is not ...}
    shown = given.pop("progress", _chosen["progress"])
    reporter = _reporter_for(shown)
    previous = _core.configure(given) | _chosen
    _core.set_reporter(reporter)
    _chosen["progress"] = shown
    return previous


def stats() -> dict[str, int]:
    """Counters over all GPUs: three totals so far, and the bytes now held.

    >>> list(gp.stats())
    ['kernel_launches', 'bytes_to_device', 'bytes_to_host', 'device_bytes', 'pinned_bytes']
    """
    return _core.stats()

"""Streams and events."""

from __future__ import annotations

import operator
from typing import Any, Self

from gpuprim import _core
from gpuprim._array import _pytorch
from gpuprim._devices import without_last

_PER_THREAD_STREAM = 2


def _describe(handle: Any) -> tuple[int, str | None]:
    """The address of another library's stream, and its device if it says."""
    if isinstance(handle, Stream):
        return handle.handle, handle.device
    if hasattr(handle, "cuda_stream"):
        return handle.cuda_stream, str(handle.device)
    if hasattr(handle, "stream_id"):
        return _pytorch.describe_stream(handle)
    if hasattr(handle, "ptr"):
        number = getattr(handle, "device_id", -1)
        return handle.ptr, f"cuda:{number}" if number >= 0 else None
    if hasattr(handle, "__cuda_stream__"):
        return handle.__cuda_stream__()[1], None
    if hasattr(handle, "__index__"):
        return operator.index(handle), None
    raise TypeError(f"handle must be a PyTorch or CuPy stream, or its address, not {handle!r}")


class Stream:
    """A queue of GPU work. Within `with stream:`, calls in this thread or task are queued on it.

    With no `handle` the stream is new, and does not wait for the default stream. Otherwise it wraps
    a PyTorch or CuPy stream, or an address that must stay valid while arrays used on it live.
    Arrays may move between streams freely: each use waits for the work that it would race with.

    >>> with gp.Stream() as stream:
    ...     total = gp.sum(gp.arange(5))
    >>> stream.synchronize()
    >>> int(total)
    10
    """

    handle: int
    """The address of the CUDA stream, or 0 for the default stream and on the CPU."""
    device: str

    def __init__(self, handle: Any = None, *, device: str | None = None) -> None:
        address, home = (0, None) if handle is None else _describe(handle)
        if address < 0 or address == _PER_THREAD_STREAM:
            raise ValueError(f"{address} is not the address of one stream")
        if home is not None and (device and str(device)) not in (
            None,
            "auto",
            home,
            home.partition(":")[0],
        ):
            raise ValueError(f"device={device!r} conflicts with a stream on {home}")
        self._stream, self.handle, self.device = _core.open_stream(home or device, address, handle)

    def __enter__(self) -> Self:
        _core.scoped_streams.set((*_core.scoped_streams.get(()), self._stream))
        return self

    def __exit__(self, *exception: object) -> None:
        _core.scoped_streams.set(without_last(_core.scoped_streams.get(()), self._stream))

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __repr__(self) -> str:
        return f"Stream({self.handle:#x}, device={self.device!r})"

    def synchronize(self) -> None:
        """Waits until the work queued so far has finished."""
        _core.synchronize_stream(self._stream)

    def wait(self, event: Event) -> None:
        """Makes later work on this stream wait for the event. The caller does not wait."""
        _core.await_event(self._stream, _recorded(event))


class Event:
    """A point in a stream's work, for waiting and timing.

    >>> start = gp.Event().record()
    >>> _ = gp.sum(gp.arange(5))
    >>> start.elapsed_ms(gp.Event().record()) >= 0
    True
    """

    def __init__(self) -> None:
        self._event: object = None

    def record(self, stream: Stream | None = None) -> Self:
        """Marks the work queued so far on `stream`, or else the current one. Returns the event."""
        if stream is None:
            self._event = _core.record_event((None, *_core.scoped_streams.get(()))[-1])
        else:
            self._event = _core.record_event(Stream(stream)._stream)
        return self

    def synchronize(self) -> None:
        """Waits until the marked work has finished."""
        _core.synchronize_event(_recorded(self))

    def elapsed_ms(self, end: Event) -> float:
        """Waits for both events, and gives the time from this one to `end`."""
        return _core.elapsed_ms(_recorded(self), _recorded(end))


def _recorded(event: Event) -> object:
    if not isinstance(event, Event):
        raise TypeError(f"expected a gpuprim.Event, not {event!r}")
    if event._event is None:
        raise ValueError("the event has not been recorded")
    return event._event


def __getattr__(name: str) -> Any:
    """Pickles of version 0.1.0 look for `Timing` in this module."""
    if name != "Timing":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gpuprim._timing import Timing

    return Timing

"""Other libraries' GPU arrays, through DLPack and `__cuda_array_interface__`."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _pytorch

_GPU_DEVICE_TYPES = (2, 13)
_DEFAULT_STREAM = 1


def from_dlpack(
    x: Any, *, device: str | None = None, copy: bool | None = None
) -> _core.DeviceArray:
    """A DeviceArray that shares the memory of any array with `__dlpack__`, or of a DLPack capsule.

    The current stream waits for the work that is pending on `x`. The result is read-only if `x` is,
    or if `x` does not say. An array on the host gives one on the device "cpu".
    The caller does not wait, and the bits are shared. Another `device`, or `copy=True`, makes a
    copy, and `copy=False` raises ValueError instead.

    >>> host = np.arange(3)
    >>> gp.from_dlpack(host)[0] = 7
    >>> host
    array([7, 1, 2])
    """
    if isinstance(x, _core.DeviceArray):
        shared = x
    elif hasattr(x, "__dlpack__"):
        shared = _through_dlpack(x)[0]
    else:
        shared = _core.from_capsule(x, False, None)
    moved = shared if device is None else _core.to_device(shared, device)
    if copy is False and moved is not shared:
        raise ValueError(f"copy=False, but the array is on {shared.device}, not on {moved.device}")
    return shared.copy("K") if copy and moved is shared else moved


def _through_dlpack(x: Any) -> tuple[_core.DeviceArray, int | None]:
    is_tensor = _pytorch.is_tensor(x)
    source = _pytorch.plain_tensor(x) if is_tensor else x
    device_type, number = source.__dlpack_device__()
    stream = None
    if device_type in _GPU_DEVICE_TYPES:
        stream = _core.current_stream_address(f"cuda:{number}") or _DEFAULT_STREAM
    # PyTorch exports only from its current GPU.
    cuda = sys.modules["torch"].cuda if is_tensor and x.is_cuda else None
    with cuda.device(number) if cuda else contextlib.nullcontext():
        try:
            capsule = source.__dlpack__(stream=stream, max_version=(1, 1))
        except TypeError:
            capsule = source.__dlpack__(stream=stream)

    # DLPack does not tell which stream the library is using, nor always whether we may write.
    if is_tensor:
        theirs = cuda.current_stream(number).cuda_stream if cuda else None
        return _core.from_capsule(capsule, True, x), theirs
    if isinstance(x, np.ndarray):
        return _core.from_capsule(capsule, x.flags.writeable, None), None
    interface = getattr(x, "__cuda_array_interface__", {"data": (0, True)})
    return _core.from_capsule(capsule, not interface["data"][1], None), interface.get("stream")


def _through_interface(x: Any, interface: dict[str, Any]) -> tuple[_core.DeviceArray, int | None]:
    if interface.get("mask") is not None:
        raise TypeError("gpuprim does not support a GPU array with a mask")
    if interface.get("stream") == 0:
        raise ValueError("__cuda_array_interface__ forbids the stream 0: the default one is 1")
    address, read_only = interface["data"]
    template = np.broadcast_to(np.empty((), interface["typestr"]), interface["shape"])
    array = _core.from_address(template, address or 0, interface.get("strides"), not read_only, x)
    return array, interface.get("stream")


def borrow(x: Any) -> tuple[_core.DeviceArray, int | None] | None:
    """For a GPU array, a view of it and its library's current stream if that is known."""
    try:
        device_type = x.__dlpack_device__()[0]
    except (
        AttributeError,
        TypeError,
        BufferError,
    ):  # a column with nulls has the method, and raises
        device_type = None
    if device_type in _GPU_DEVICE_TYPES:
        return _through_dlpack(x)
    interface = getattr(x, "__cuda_array_interface__", None)
    return None if interface is None else _through_interface(x, interface)

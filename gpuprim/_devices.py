"""Choosing where operations run."""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING

from gpuprim import _core

if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpuprim._types import ArrayLike


def cuda_available() -> bool:
    """Whether there is a GPU that this build can use. If not, `set_device("cuda")` says why.

    >>> gp.cuda_available() == ("cuda:0" in gp.devices())
    True
    """
    return _core.gpu_count() > 0


def devices() -> list[str]:
    """The names of the GPUs, and then "cpu".

    >>> gp.devices()[-1]
    'cpu'
    """
    return [*(f"cuda:{number}" for number in range(_core.gpu_count())), "cpu"]


def get_device() -> str:
    """The default device here: "cuda:N", "cpu" or "auto".

    >>> gp.get_device() in [*gp.devices(), "auto"]
    True
    """
    return _core.get_device()


def set_device(device: str | None) -> None:
    """Sets the default device of the whole process, or undoes that with None.

    The default comes from the innermost `use_device`, else this, else the environment variable
    GPUPRIM_DEVICE. With none of them it is the first GPU if there is one, and else the CPU.

    >>> gp.set_device("cpu")
    >>> gp.get_device()
    'cpu'
    >>> gp.set_device(None)
    """
    _core.set_device(device)


@contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Sets the default device of this thread or task, within a `with` block.

    >>> with gp.use_device("cpu"):
    ...     gp.to_device([1, 2]).device
    'cpu'
    """
    _core.check_device(device)
    token = _core.scoped_device.set(_core.scoped_device.get(None) if device is None else device)
    try:
        yield
    finally:
        _core.scoped_device.reset(token)


def to_device(a: ArrayLike, device: str | None = None) -> _core.DeviceArray:
    """Copies an array to a device. One that is already there is returned itself.

    Operations on the result stay on that device, until `to_numpy()` or `np.asarray` fetches them.
    It waits for a copy from the host or another device, which keeps every bit.

    >>> gp.cumsum(gp.to_device([1, 2, 3])).to_numpy()
    array([1, 3, 6])
    """
    return _core.to_device(a, device)


def synchronize() -> None:
    """Waits until every GPU in use has finished its work.

    >>> gp.synchronize()
    """
    _core.synchronize()

"""How a library that follows the array API standard finds our namespace, and asks what it has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim import _core, _devices
from gpuprim._dtypes import isdtype

if TYPE_CHECKING:
    from types import ModuleType

__array_api_version__ = "2025.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)
_STANDARD_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64", "complex64", "complex128"),
)


def array_namespace(self: _core.DeviceArray, /, *, api_version: str | None = None) -> ModuleType:
    """The module `gpuprim`."""
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(f"api_version must be one of {_VERSIONS}, not {api_version!r}")
    return gpuprim


class __array_namespace_info__:
    """The standard's inspection functions. Every device has every dtype.

    >>> gp.__array_namespace_info__().default_dtypes()["real floating"]
    dtype('float64')
    """

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Where new arrays are made, which for the default "auto" is a GPU if there is one."""
        device = _devices.get_device()
        return _devices.devices()[0] if device == "auto" else device

    def default_dtypes(self, *, device: str | None = None) -> dict[str, np.dtype[Any]]:
        _core.check_device(device)
        return {
            "real floating": np.dtype(np.float64),
            "complex floating": np.dtype(np.complex128),
            "integral": np.dtype(np.int64),
            "indexing": np.dtype(np.int64),
        }

    def devices(self) -> tuple[str, ...]:
        return tuple(_devices.devices())

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, np.dtype[Any]]:
        _core.check_device(device)
        every = {name: np.dtype(name) for name in _STANDARD_DTYPES}
        return {name: one for name, one in every.items() if kind is None or isdtype(one, kind)}

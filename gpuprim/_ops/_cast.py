"""Conversion between dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


def astype(
    x: ArrayLike, dtype: DType, /, *, copy: bool = True, out: Out = None, device: str | None = None
) -> Any:
    """Converts to `dtype`, as `np.astype`.

    Values round once, to nearest even. Floats become integers by truncating; those out of range
    saturate, and NaN gives the type's lowest value. With `copy=False`, an array that has the dtype
    is returned itself. A DeviceArray is moved to `device`.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.astype([1.9, -1.9, 1e9, np.nan], np.int8)
    array([   1,   -1,  127, -128], dtype=int8)
    """
    if device is not None and out is None and isinstance(x, _core.DeviceArray):
        stays = str(device) in ("auto", x.device, x.device.partition(":")[0])
        if not stays:
            return _core.to_device(_core.astype(x, dtype, False, None, None), device)
    return _core.astype(x, dtype, copy, out, device)

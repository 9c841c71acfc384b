"""DeviceArrays from data that exists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._assignment import read_as
from gpuprim._array._input import MOST_DIMENSIONS, as_dtype
from gpuprim._array._interop import from_dlpack
from gpuprim._array._operands import Operands, home_of, native
from gpuprim._core import DeviceArray
from gpuprim._ops._concat import stack
from gpuprim._ops._like import empty_like

if TYPE_CHECKING:
    from gpuprim._types import DType


def _device_among(items: Any, depth: int = 0) -> str | None:
    """That of a DeviceArray in nested lists, if there is one."""
    kinds = set(map(type, items))
    if DeviceArray in kinds:
        return home_of(*items)
    if kinds.isdisjoint((list, tuple)) or depth == MOST_DIMENSIONS:
        return None
    inner = (_device_among(item, depth + 1) for item in items if type(item) in (list, tuple))
    return next(filter(None, inner), None)


def _from_python(obj: Any, dtype: DType, device: str | None) -> DeviceArray:
    if isinstance(obj, list | tuple) and (home := _device_among(obj)) is not None:
        home = home if device is None else device
        parts = [
            item.to_device(home) if type(item) is DeviceArray else asarray(item, dtype, device=home)
            for item in obj
        ]
        stacked: DeviceArray = stack(parts, dtype=dtype, casting="unsafe")
        return stacked
    return _core.to_device(obj if dtype is None else read_as(obj, as_dtype(dtype)), device)


def _from_host(array: Any, dtype: Any, device: str | None, copy: bool | None) -> DeviceArray:
    if copy is False:
        if array.dtype != dtype or empty_like(array, shape=0, device=device).device != "cpu":
            raise ValueError("copy=False, but the array must be converted or copied to a GPU")
        try:
            return from_dlpack(array)
        except BufferError as error:
            raise ValueError(f"copy=False, but the array cannot be shared: {error}") from None
    if native(array.dtype) == dtype:
        return _core.to_device(array, device)
    result = empty_like(array, dtype, device=device)
    _core.astype(array, dtype, True, result, None)
    return result


def asarray(
    obj: Any, /, dtype: DType = None, *, device: str | None = None, copy: bool | None = None
) -> DeviceArray:
    """A DeviceArray of anything that `np.asarray` takes, or of another library's GPU array.

    An array on a device stays there and is not copied, unless `device`, `dtype` or `copy` asks for
    that. DeviceArrays in a list are stacked on their device. Data on the host is copied, which
    waits; only with `copy=False` does an array on "cpu" share its memory.

    >>> gp.asarray([1, 2], dtype=gp.float32).to_numpy()
    array([1., 2.], dtype=float32)
    """
    if (
        type(obj) is DeviceArray
        and dtype is None
        and device is None
        and not (copy or obj._is_scalar)
    ):
        return obj
    if type(obj) in (list, tuple, bool, int, float, complex, str):
        if copy is False:
            raise ValueError(f"copy=False, but a {type(obj).__name__} has no memory to share")
        return _from_python(obj, dtype, device)
    with Operands(obj) as (array,):
        dtype = native(array.dtype) if dtype is None else as_dtype(dtype)
        if type(array) is not DeviceArray:
            return _from_host(array, dtype, device, copy)
        moved = _core.to_device(array, device)
        if copy is False and (moved is not array or dtype != array.dtype):
            raise ValueError("copy=False, but the array must change its dtype or its device")
        if moved._is_scalar and copy is not False:
            moved = moved[...]  # a copy, which is an array
        return moved.astype(dtype, copy=bool(copy) and moved is array)

"""DeviceArrays from data that exists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._assignment import read_as
from gpuprim._array._input import as_dtype
from gpuprim._array._operands import Operands, native
from gpuprim._core import DeviceArray

if TYPE_CHECKING:
    from gpuprim._types import DType


def asarray(
    obj: Any, /, dtype: DType = None, *, device: str | None = None, copy: bool | None = None
) -> DeviceArray:
    """A DeviceArray of anything that `np.asarray` takes, or of another library's GPU array.

    >>> gp.asarray([1, 2], dtype=gp.float32).to_numpy()
    array([1., 2.], dtype=float32)
    """
    if dtype is not None and isinstance(obj, list | tuple | int | float | complex | str):
        obj = read_as(obj, as_dtype(dtype))
    with Operands(obj) as (source,):
        dtype = native(source.dtype) if dtype is None else as_dtype(dtype)
        moved = _core.to_device(source, device)
        if copy is False and (moved is not source or dtype != source.dtype):
            raise ValueError("asarray needs a copy")
        if moved._is_scalar and copy is not False:
            moved = moved[...]
        result: DeviceArray = moved.astype(dtype, copy=bool(copy) and moved is source)
        return result

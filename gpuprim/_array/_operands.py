"""For Python code that composes public calls: the codecs, users' kernels and Dask's tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._expression import Lazy, node_if_streamed
from gpuprim._array._graph import Node
from gpuprim._core import DeviceArray

if TYPE_CHECKING:
    from collections.abc import Callable

# A function that makes one call, or needs only the dtype and shape, can take arrays of these types
# as they are. That saves the 0.3 us of `Operands`, which is up to a quarter of a small call.
PLAIN_ARRAYS = frozenset({np.ndarray, DeviceArray})


# Within `with`, gives each argument as a NumPy array or a DeviceArray. A call stays open meanwhile,
# so the steps in the block act as one: they run in the default float mode, and another library's
# stream waits for all of them.
Operands = _core.Operands

# The same for a function that streams. An expression or an array on disk is not computed, but
# becomes a Node, which has only a shape, a dtype and slices. With `stay_lazy=True`, a LazyArray is
# left as it is, so that elementwise calls only record.
Streamed = _core.Streamed


def find_lazy(value: Any, stay_lazy: bool) -> Lazy | Node | None:
    """For the C code of `Streamed`: what stands for a value, or None for an array."""
    return value if stay_lazy and isinstance(value, Lazy) else node_if_streamed(value)


def pass_on(error: BaseException, arrays: list[Any]) -> None:
    """For the C code of `Operands` and `Streamed`, when an exception ends their block."""
    _vouch_for_update(error, arrays)
    if isinstance(error, MemoryError) and not isinstance(error, _core.OutOfMemoryError):
        raise _core.OutOfMemoryError(str(error) or "host memory ran out") from None


def _vouch_for_update(error: BaseException, arrays: list[Any]) -> None:
    """An exception may say that an update was finished (see gp_call_close). If that was of a
    temporary and not of one of these arrays, it is no concern of the caller's."""
    updated = vars(error).pop("_updated", None)
    if updated is not None and not any(_core.aliasing(updated, array) for array in arrays):
        del vars(error)["result"], error.__notes__[-1]


def local_device(array: Any, device: str | None = None) -> str | None:
    """The `device=` that works on an array where it is, with no transfer."""
    return "cpu" if home_of(array) is None else device


def writable(given: Any, role: str) -> Any:
    return _core.operand(given, role)[0]


def check_out_shape(out: Any, shape: tuple[int, ...]) -> None:
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")


def check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    check_out_shape(out, shape)
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"out has dtype {out.dtype}, which cannot hold a result of dtype {dtype}")


def as_result(array: Any) -> Any:
    """A 0-d array becomes a scalar, as a sum is. `array[()]` would be an element, which on a device
    refuses writes."""
    if array.ndim > 0:
        return array
    return _core.copy_as_scalar(array) if isinstance(array, DeviceArray) else array[()]


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder()


def update(given: Any, change: Callable[..., Any], *arguments: Any) -> Any:
    """Calls change(array, *arguments), through a copy if the array is misaligned or swapped."""
    array, is_plain = _core.operand(given, "out")
    target = given if is_plain else array.astype(native(array.dtype))
    try:
        result = change(target, *arguments)
    except BaseException as error:
        _vouch_for_update(error, [target])
        if not is_plain and hasattr(error, "result"):
            _core.deliver(target, given)
            vars(error)["result"] = given if error.result is target else error.result
        raise
    if not is_plain:
        try:
            _core.deliver(target, given)
        except BaseException as error:
            _vouch_for_update(error, [array])
            if hasattr(error, "result") and result is not target:
                error.result = result
            raise
    return result


def kind_of(dtype: np.dtype[Any]) -> str:
    """NumPy's letter, with bfloat16 among the floats."""
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind


def home_of(*arrays: Any) -> str | None:
    """The device of the first array that has one, where one with dimensions goes first, or None."""
    home = None
    for array in arrays:
        if isinstance(array, (DeviceArray, Node)) and (device := array.device) is not None:
            if array.ndim > 0:
                return device
            home = home or device
    return home


def empty_result(shape: tuple[int, ...], dtype: np.dtype[Any], *operands: Any) -> Any:
    """An uninitialised array in the place where the result of these operands belongs."""
    if (home := home_of(*operands)) is None:
        return np.empty(shape, dtype)
    return _core.empty(shape, dtype, "C", home)


def slice_along(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    """The view `array[..., start:stop]`, at an axis that is not negative."""
    return array[(*(slice(None),) * axis, slice(start, stop))]

"""DeviceArray's methods that only forward to functions."""

from __future__ import annotations

import operator
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim import _devices, _libraries
from gpuprim._array import _display, _pytorch
from gpuprim._array._layout import flattening_order
from gpuprim._array_function import array_function
from gpuprim._array_ufunc import array_ufunc
from gpuprim._core import DeviceArray
from gpuprim._inspection import array_namespace
from gpuprim._ops import _partition, _reduce, _sort, _views

if TYPE_CHECKING:
    from gpuprim._streams import Stream

# These methods are the public functions of the same names.
_FUNCTIONS = [
    *("sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all", "dot"),
    *("cumsum", "cumprod", "nonzero", "take", "put", "repeat", "argsort", "searchsorted"),
    *("squeeze", "swapaxes", "diagonal", "trace", "clip", "round", "argpartition"),
]


def _pickled(self: DeviceArray) -> tuple[Any, ...]:
    values = self.to_numpy()
    return _unpickle, (values[()] if self._is_scalar else values, self.device)


# Stored pickles name this function and its arguments, so neither may change.
def _unpickle(values: Any, device: str) -> DeviceArray:
    is_present = device == "cpu" or device in _devices.devices()
    array = _devices.to_device(values, device if is_present else None)
    return array[()].copy() if isinstance(values, np.generic) else array


def _copy(self: DeviceArray, memo: object = None) -> DeviceArray:
    return self.astype(self.dtype)


def _as_bytes(self: DeviceArray) -> bytes:
    return self.to_numpy().tobytes()


def _rounded(self: DeviceArray, digits: int | None = None) -> Any:
    if self.ndim > 0:
        raise TypeError("only a 0-d DeviceArray can be rounded by round(): see its .round()")
    number: Any = self.to_numpy()[()]
    return round(number, digits)


def _as_arrow(self: DeviceArray, requested_schema: Any = None) -> Any:
    """Arrow and Polars take a column through this, and download it as they would convert one."""
    column = _libraries.require("pyarrow", "arrow").array(self.to_numpy())
    return column.__arrow_c_array__(requested_schema)


def _sort_in_place(
    self: DeviceArray, axis: int = -1, kind: str | None = None, **options: Any
) -> None:
    """Sorts in place, with the arguments of `gp.sort`."""
    self[...] = _sort.sort(self, operator.index(axis), kind, **options)


def _partition_in_place(
    self: DeviceArray, kth: Any, axis: int = -1, kind: str = "introselect"
) -> None:
    """Partitions in place, with the arguments of `gp.partition`."""
    self[...] = _partition.partition(self, kth, operator.index(axis), kind)


def _to_device(
    self: DeviceArray, device: str | None, /, *, stream: Stream | None = None
) -> DeviceArray:
    """The same as `gp.to_device`, on the current stream or on `stream`."""
    if stream is None:
        return _devices.to_device(self, device)
    with stream:
        return _devices.to_device(self, device)


def _tolist(self: DeviceArray) -> Any:
    """Waits for the array, and gives its elements as nested lists of Python's values."""
    return self.to_numpy().tolist()


def _flatten(self: DeviceArray, order: str = "C") -> Any:
    """A copy of the elements in one dimension."""
    return self.transpose(tuple(flattening_order(self, order))).copy().ravel()


def _fill(self: DeviceArray, value: Any) -> None:
    """Sets every element to one value."""
    if np.ndim(value) > 0:
        raise ValueError("fill takes a single value")
    self[...] = value


def _conjugate(self: DeviceArray) -> Any:
    """The complex conjugate, or the array itself if it is not complex."""
    return gpuprim.conjugate(self) if self.dtype.kind == "c" else self


def _set_real(self: DeviceArray, value: Any) -> None:
    _views.real(self)[...] = value


def _set_imag(self: DeviceArray, value: Any) -> None:
    if self.dtype.kind != "c":
        raise TypeError(f"an array of {self.dtype} has no imaginary parts to set")
    _views.imag(self)[...] = value


def _size_in_bytes(self: DeviceArray) -> int:
    """Schedulers such as Dask's weigh what they move by this."""
    return object.__sizeof__(self) + self.nbytes


def _contains(self: DeviceArray, value: Any) -> bool:
    return bool(_reduce.any(self == value))


def add_methods() -> None:
    # NumPy's shuffle ignores its protocols and swaps views, which loses rows. It warns first.
    warnings.filterwarnings("error", "you are shuffling a 'DeviceArray'", UserWarning)
    methods: dict[str, Any] = {name: getattr(gpuprim, name) for name in _FUNCTIONS} | {
        "sort": _sort_in_place,
        "partition": _partition_in_place,
        "to_device": _to_device,
        "tolist": _tolist,
        "flatten": _flatten,
        "fill": _fill,
        "conj": _conjugate,
        "conjugate": _conjugate,
        "real": property(_views.real, _set_real, doc="A view of the real parts."),
        "imag": property(_views.imag, _set_imag, doc="A view of the imaginary parts."),
        "mT": property(_views.matrix_transpose, doc="A view with the last two axes swapped."),
        "__array_function__": array_function,
        "__array_ufunc__": array_ufunc,
        "__array_namespace__": array_namespace,
        "__torch_function__": classmethod(_pytorch.torch_function),
        "__arrow_c_array__": _as_arrow,
        "__bytes__": _as_bytes,
        "__round__": _rounded,
        "__str__": _display.elements_as_text,
        "__contains__": _contains,
        "__copy__": _copy,
        "__deepcopy__": _copy,
        "__sizeof__": _size_in_bytes,
        "__reduce__": _pickled,
        "__repr__": _display.array_as_text,
        "_repr_html_": _display.array_as_html,
    }
    for name, method in methods.items():
        setattr(DeviceArray, name, method)

"""Whose turn it is, when a DeviceArray meets another library's array in an operator or a function.

An operand that adds something to its numbers, such as labels, units or laziness, must compute the
result itself, or that would be lost. PyTorch's, CuPy's and JAX's arrays are only memory.
"""

from __future__ import annotations

import datetime
import numbers
import operator
import sys
from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import as_result
from gpuprim._core import DeviceArray

COMPARISONS = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}
UFUNCS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{
        "floordiv": "floor_divide",
        "mod": "remainder",
        "lshift": "left_shift",
        "rshift": "right_shift",
    },
    **{
        "and": "bitwise_and",
        "or": "bitwise_or",
        "xor": "bitwise_xor",
        "eq": "equal",
        "ne": "not_equal",
    },
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}
_ARRAY_PROTOCOLS = ("__array__", "__dlpack__", "__cuda_array_interface__", "__array_interface__")
_TIMES = datetime.date | datetime.timedelta


def overrides(kind: type, protocol: str) -> bool:
    """Whether a type has its own `__array_ufunc__` or `__array_function__`, and so goes first."""
    if kind is DeviceArray or _is_only_memory(kind):
        return False
    usual = getattr(np.ndarray, protocol)
    if getattr(kind, protocol, usual) is usual:
        return False
    # Dask works only with the arrays that it has been told of.
    if (chunks := sys.modules.get("dask.array.chunk_types")) and not chunks.is_valid_chunk_type(
        DeviceArray
    ):
        chunks.register_chunk_type(DeviceArray)
    return True


def takes_only_numpy(other: Any) -> bool:
    """A subclass of ndarray, such as astropy's, or a Polars column: it works on the host."""
    return isinstance(other, np.ndarray) or hasattr(type(other), "null_count")


def _is_only_memory(kind: type) -> bool:
    if issubclass(kind, np.ndarray):
        return False
    return hasattr(kind, "__dlpack__") or hasattr(kind, "__cuda_array_interface__")


def _goes_first(other: Any) -> bool:
    kind = type(other)
    if isinstance(other, _TIMES | np.generic) or _is_only_memory(kind):
        return False
    return overrides(kind, "__array_ufunc__") or getattr(other, "__array_priority__", 0) > 0


def is_operand(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "OSUT"
    if isinstance(value, int | float | complex | list | tuple | range | _TIMES):
        return True
    if any(hasattr(type(value), name) or hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def _compare_objects(name: str, array: DeviceArray, other: Any) -> Any:
    """Only Python knows how a number compares with a Fraction, say, so that is done on the host."""
    if (
        name in ("eq", "ne")
        and (other is None or isinstance(other, str))
        and array.dtype.kind not in "mM"
    ):
        result = _core.empty(array.shape, bool, "C", array.device)
        result[...] = name == "ne"
        return as_result(result)
    answer = _core.to_device(getattr(operator, name)(array.to_numpy(), other), array.device)
    return as_result(answer)


def operate(name: str, a: Any, b: Any) -> Any:
    """`a.__name__(b)` or its reflection, of which one is a DeviceArray."""
    ours, other = (a, b) if isinstance(a, DeviceArray) else (b, a)
    if _goes_first(other):
        method = COMPARISONS.get(name, f"r{name}") if other is b else name
        given = ours.to_numpy() if takes_only_numpy(other) else ours
        result = getattr(type(other), f"__{method}__", lambda *_: NotImplemented)(other, given)
        if result is not NotImplemented or getattr(other, "__array_ufunc__", ...) is None:
            return result
    if not is_operand(other):
        if name in COMPARISONS:
            return _compare_objects(name, a, b)
        if not isinstance(other, numbers.Number | np.ndarray):
            return NotImplemented
    if name == "matmul":
        return _core.matmul(a, b, None, None, False)
    if name == "divmod":
        return tuple(_core.ufunc(part, None, None, a, b) for part in ("floor_divide", "remainder"))
    return _core.ufunc(UFUNCS[name], None, None, a, b)

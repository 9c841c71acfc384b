"""Questions about dtypes. The answers are NumPy's, and bfloat16 follows float16's rules."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from gpuprim._array._input import as_dtype
from gpuprim._array._promotion import common
from gpuprim._core import DeviceArray


def _dtype_of(value: Any) -> np.dtype[Any]:
    if isinstance(value, DeviceArray | np.ndarray | np.generic):
        return value.dtype
    return as_dtype(value)


def _is_from_ml_dtypes(dtype: np.dtype[Any]) -> bool:
    return bool(dtype.type.__module__ == "ml_dtypes")


class FloatInfo:
    """The attributes of `np.finfo`, with Python's floats in place of NumPy's."""

    def __init__(self, limits: Any) -> None:
        self.bits: int = limits.bits
        self.dtype: np.dtype[Any] = limits.dtype
        self.eps, self.epsneg = float(limits.eps), float(limits.epsneg)
        self.min, self.max = float(limits.min), float(limits.max)
        self.smallest_normal = self.tiny = float(limits.smallest_normal)
        self.smallest_subnormal = float(limits.smallest_subnormal)
        self.precision, self.resolution = int(limits.precision), float(limits.resolution)
        self.minexp, self.maxexp = int(limits.minexp), int(limits.maxexp)
        self.nexp, self.nmant = int(limits.nexp), int(limits.nmant)

    def __repr__(self) -> str:
        return f"finfo(eps={self.eps}, min={self.min}, max={self.max}, dtype={self.dtype})"


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating dtype, or of an array's, as `np.finfo` but in Python's floats.

    >>> gp.finfo(gp.float16).max
    65504.0
    """
    dtype = _dtype_of(type)
    library = importlib.import_module("ml_dtypes") if _is_from_ml_dtypes(dtype) else np
    return FloatInfo(library.finfo(dtype))


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """The limits of an integer dtype, or of an array's, as `np.iinfo`.

    >>> gp.iinfo(gp.int8).min
    -128
    """
    return np.iinfo(_dtype_of(type))


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether a dtype, or an array's, converts to another under a rule, as `np.can_cast`.

    >>> gp.can_cast(gp.int16, gp.float32), gp.can_cast(gp.int32, gp.float32)
    (True, False)
    """
    return bool(np.can_cast(_dtype_of(from_), as_dtype(to), casting))


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is of a kind, or of one in a tuple, as `np.isdtype`.

    A kind is a dtype, "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" or "numeric". bfloat16 and float8 are real floating.

    >>> gp.isdtype(gp.uint8, "integral"), gp.isdtype(gp.bool, ("numeric", gp.float32))
    (True, False)
    """
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, one) for one in kind]
    if not isinstance(dtype, np.dtype | type):
        raise TypeError(f"isdtype takes a dtype, not {dtype!r}")
    dtype = np.dtype(dtype)
    if isinstance(kind, np.dtype | type):
        return dtype.type is np.dtype(kind).type
    return np.isdtype(np.dtype(np.float16) if _is_from_ml_dtypes(dtype) else dtype, kind)


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype that promotion gives for arrays, dtypes and Python's numbers, as `np.result_type`.

    >>> gp.result_type(gp.ones(2, gp.int8), gp.uint8, 1000)
    dtype('int16')
    """
    given: list[Any] = [
        x if type(x) in (bool, int, float, complex) else _dtype_of(x) for x in arrays_and_dtypes
    ]
    if any(isinstance(x, np.dtype) and _is_from_ml_dtypes(x) for x in given):
        return common(*(x if isinstance(x, np.dtype) else type(x) for x in given))
    return np.result_type(*given)

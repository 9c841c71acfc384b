"""The door for input that is not plainly an array (see csrc/python/array/input.h).

`np.asarray` drops masks, units, time zones and the order of categories, and rounds integers that
have nulls among them. Here each is honoured, or refused by name. The libraries that have them are
known by their attributes, and never imported.
"""

from __future__ import annotations

import datetime
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _times

_EXACT_IN_FLOAT64 = 2**53
MOST_DIMENSIONS = 64
_PLAIN = (bool, int, float, complex, str, np.generic, _core.DeviceArray)


class WithNulls:
    """The base of an array whose NaNs stand for nulls, and so must not become integers."""

    def __init__(self, array: Any) -> None:
        self.array, self.__array_interface__ = array, array.__array_interface__


def name_of(value: Any) -> str:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    return kind.__name__ if library == "builtins" else f"{library}.{kind.__name__}"


def _refuse(value: Any, reason: str, fix: str) -> TypeError:
    return TypeError(f"gpuprim does not take a {name_of(value)} {reason}: {fix}")


def _own(value: Any, *names: str) -> Any:
    """The first of these attributes that is set. A table's columns do not count as attributes."""
    found = (
        getattr(value, n, None) for n in names if inspect.getattr_static(value, n, None) is not None
    )
    return next((attribute for attribute in found if attribute is not None), None)


def check_mask_and_unit(value: Any) -> None:
    mask = _own(value, "mask")
    if isinstance(mask, np.ndarray) and mask.dtype == bool and mask.any():
        raise _refuse(
            value,
            "whose mask hides values, which would then count",
            "fill them, as with .filled(np.nan), or drop them, as with .compressed()",
        )
    for holder in (value, _own(value, "dtype")):
        # Text there is a label, or the resolution of a time.
        unit = _own(holder, "unit", "units")
        if (
            unit is not None
            and not isinstance(unit, str)
            and str(unit) not in ("", "dimensionless")
        ):
            raise _refuse(
                value,
                f"with units ({unit}), which would be lost",
                "pass its numbers in one unit, as with .to_value(unit) or .m_as(unit)",
            )


def _check_type_of_column(column: Any, kind: Any) -> None:
    if (zone := _own(kind, "tz", "time_zone")) is not None:
        raise _refuse(
            column,
            f"with a time zone ({zone}), which would be lost",
            "pass times without one, as from .dt.tz_convert(None) for UTC",
        )
    rises = getattr(_own(kind, "categories"), "is_monotonic_increasing", False)
    if _own(kind, "ordered") is True and not rises:
        raise _refuse(
            column,
            "of ordered categories, whose order would be lost",
            "pass their codes, as from .cat.codes or .indices",
        )


def _counts_nulls(column: Any) -> bool:
    if (count := _own(column, "null_count")) is not None:
        return bool(count() if callable(count) else count)
    return bool(column.isna().any()) if hasattr(column, "isna") else False


def _from_column(column: Any, kind: Any) -> Any:
    """Of pandas, Arrow or Polars, with a type of that library's."""
    kind = getattr(kind, "pyarrow_dtype", kind)
    _check_type_of_column(column, kind)
    is_gapped = _counts_nulls(column)
    array = np.asarray(column, None if is_gapped else _own(kind, "numpy_dtype"))
    if array.dtype.kind in "OSU":
        if is_gapped and "bool" in str(kind).lower():
            raise _refuse(column, "of bools with nulls", "fill or drop the nulls first")
        raise _refuse(
            column,
            f"of {kind}",
            "pass numbers or times, such as the codes from .cat.codes or pd.factorize",
        )
    if array.dtype.kind != "f":
        return array
    stored = getattr(_own(kind, "categories"), "dtype", None) or _own(kind, "value_type") or kind
    # Only nulls make floats of integers.
    if "int" in str(stored).lower():
        is_gapped = True
        ends = (end.reduce(array, None, initial=0) for end in (np.fmin, np.fmax))
        if max(map(abs, ends)) >= _EXACT_IN_FLOAT64:
            raise ValueError(
                f"this {name_of(column)} has nulls, and integers too large for the float64 in "
                "which a null is NaN: fill or drop the nulls first"
            )
    return np.asarray(WithNulls(array)) if is_gapped else array


def _columns_of(table: Any) -> list[Any] | None:
    """None unless it is a table whose columns have several types, or one of its library's own."""
    if hasattr(type(table), "get_columns"):
        return list(table.get_columns())
    if hasattr(type(table), "column_names"):
        return list(table.columns)
    if hasattr(type(table), "iterrows"):
        kinds = set(table.dtypes)
        if len(kinds) > 1 or not all(isinstance(kind, np.dtype) for kind in kinds):
            return [column for _, column in table.items()]
    return None


def has_nulls(value: Any) -> bool:
    """Of what `checked` gives."""
    if isinstance(value, list):
        return any(map(has_nulls, value))
    return isinstance(value, WithNulls) or (isinstance(value, np.ndarray) and has_nulls(value.base))


def _unrounded(parts: list[Any], rounded: Any) -> Any:
    """Integers beyond 2**53, which NumPy has read as float64, in a dtype that holds them."""
    if not (abs(rounded) >= _EXACT_IN_FLOAT64).any():
        return rounded
    exact = np.array(parts, np.longdouble)  # which holds every float64, int64 and uint64
    if np.array_equal(exact, rounded, equal_nan=True):
        return rounded
    for dtype in (np.int64, np.uint64):
        limits = np.iinfo(dtype)
        if ((exact >= limits.min) & (exact <= limits.max) & (exact == np.floor(exact))).all():
            return exact.astype(dtype)
    raise ValueError(
        "no dtype holds all of these numbers exactly, and float64 would round "
        f"{int(exact[abs(exact - np.nan_to_num(rounded)) > 0][0])}: pass an array of the dtype "
        "that you mean, or the columns of a table one by one"
    )


def check_times_fit(value: Any, dtype: np.dtype[Any]) -> None:
    """Of what `checked` gives. NumPy wraps around a time that is beyond a finer unit's range."""
    if isinstance(value, list):
        for item in value:
            check_times_fit(item, dtype)
        return
    times = _times.as_array(value, dtype)
    if times.dtype.kind != dtype.kind or times.dtype == dtype:
        return
    known = times[~np.isnat(times)]
    for end in (known.min(), known.max()) if known.size else ():
        _times.in_unit(end, dtype, saturates=False)


def _joined(parts: list[Any]) -> Any:
    array = np.asarray(parts)
    if array.dtype == np.float64:
        array = _unrounded(parts, array)
    elif array.dtype.kind in "mM":
        check_times_fit(parts, array.dtype)
    return np.asarray(WithNulls(array)) if has_nulls(parts) else array


def _is_sequence(value: Any) -> bool:
    """Whether NumPy would look at its items one by one."""
    return isinstance(value, Sequence) and not (
        isinstance(value, str | bytes | bytearray | memoryview | range)
        or hasattr(value, "__array__")
        or hasattr(value, "typecode")
    )


def checked(value: Any, depth: int = 0) -> Any:
    """Something that NumPy converts with nothing lost. Nested sequences become nested lists."""
    if type(value) is np.ndarray or isinstance(value, _PLAIN):
        return value
    if isinstance(value, bytes):  # which NumPy would read as one string
        return memoryview(value) if depth == 0 else value
    if isinstance(value, datetime.date | datetime.timedelta):
        return _times.as_numpy(value)
    if _is_sequence(value):
        if depth == MOST_DIMENSIONS:
            raise ValueError(f"an array has at most {MOST_DIMENSIONS} dimensions")
        return [checked(item, depth + 1) for item in value]
    check_mask_and_unit(value)
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    from gpuprim._array import _expression  # which reads its slabs through this door

    if (node := _expression.node_if_lazy(value)) is not None:
        return _expression.computed(node)
    if (columns := _columns_of(value)) is not None:
        return _joined([checked(column) for column in columns]).T if columns else np.asarray(value)
    # xarray and Dask hold other arrays, and would hand over only their numbers.
    if hasattr(type(value), "dims") and hasattr(type(value), "data"):
        return checked(value.data)
    if hasattr(type(value), "__dask_graph__"):
        return checked(value.compute())
    kind = _own(value, "dtype", "type")
    is_column = hasattr(type(value), "null_count") or hasattr(type(value), "isna")
    if is_column and kind is not None and not isinstance(kind, np.dtype):
        return _from_column(value, kind)
    if not hasattr(value, "__array__"):
        return value
    return checked(np.asanyarray(value))  # a netCDF4 variable gives a masked array


def _refuse_objects(value: Any, array: Any) -> TypeError:
    if array.ndim == 0 and array[()] is value:
        fix = "pass an array or a number"
        if hasattr(value, "toarray"):
            fix = "it is sparse, so pass its .toarray(), or its .data"
        elif isinstance(value, Iterator) or hasattr(value, "__iter__"):
            fix = "make a list of it, or use np.fromiter"
        if type(value) is not int:
            return TypeError(f"gpuprim does not take a {name_of(value)}: {fix}")
    odd = next((item for item in array.flat if not isinstance(item, bool | int | float)), ...)
    if odd is not ...:
        reason = f"that holds {'None' if odd is None else f'a {name_of(odd)}'}"
    elif any(isinstance(item, int) and not -(2**63) <= item < 2**64 for item in array.flat):
        reason = "with an integer beyond 64 bits"
    else:
        reason = "of dtype object"
    return _refuse(value, reason, "convert it first, as with np.asarray(x, float)")


def as_array(value: Any) -> Any:
    """A plain NumPy array, or the DeviceArray that another library's array wraps."""
    try:
        array = checked(value)
        if isinstance(array, _core.DeviceArray):
            return array
        array = _joined(array) if isinstance(array, list) else np.asarray(array)
    except MemoryError as error:
        raise _core.OutOfMemoryError(str(error) or "host memory ran out") from None
    if array.dtype == object:
        raise _refuse_objects(value, array)
    return array


def as_target(array: Any, role: str) -> Any:
    """A plain view of a subclass of ndarray that is about to be written."""
    try:
        check_mask_and_unit(array)
    except TypeError as error:
        error.add_note(f"This is about {role}.")
        raise
    return np.asarray(array)


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """As `np.dtype`, which also takes PyTorch's."""
    if type(dtype) in (str, type) or name_of(dtype) != "torch.dtype":
        described: np.dtype[Any] = np.dtype(dtype)
        return described
    name = str(dtype).removeprefix("torch.")
    if not hasattr(np, name):
        import ml_dtypes  # noqa: F401, for the names that it gives to NumPy
    return np.dtype(name)

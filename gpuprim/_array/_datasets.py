"""Arrays on disk, such as h5py's, Zarr's and netCDF4's.

They are known by having a shape, a dtype and slicing, but no memory or arithmetic of their own.
Their libraries are never imported. csrc/runtime/slabs.c decides what to read, and when.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from gpuprim._array._input import as_array, check_mask_and_unit, name_of

_OF_OTHER_ARRAYS = (
    *("__add__", "__array_interface__", "__array_ufunc__", "__dlpack__"),
    *("__cuda_array_interface__", "isna", "null_count"),
)


def _looks_like_one(value: Any) -> bool:
    kind = type(value)
    return (
        hasattr(kind, "__getitem__")
        and not any(hasattr(kind, name) for name in _OF_OTHER_ARRAYS)
        and isinstance(getattr(value, "shape", None), tuple)
        and hasattr(value, "dtype")
    )


def _key(first: tuple[int, ...], end: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, first, end))


class Dataset(NamedTuple):
    """csrc/python/array/dataset.c knows the order of these fields."""

    array: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]  # ones if it has none

    def read(self, first: tuple[int, ...], end: tuple[int, ...]) -> Any:
        given = self.array[_key(first, end)]
        try:
            check_mask_and_unit(given)
            slab = as_array(np.asanyarray(given))
        except TypeError as error:
            if hasattr(self.array, "set_auto_mask"):
                error.add_note("To stream its fill values as they are, call set_auto_mask(False).")
            raise
        wanted = tuple(map(operator.sub, end, first))
        if (slab.shape, slab.dtype) != (wanted, self.dtype):
            raise ValueError(
                f"a slice of this {name_of(self.array)} has shape {slab.shape} "
                f"and dtype {slab.dtype}, where its own shape and dtype promised {wanted} and "
                f"{self.dtype}"
            )
        return slab

    def write(self, first: tuple[int, ...], block: Any) -> None:
        self.array[_key(first, tuple(map(operator.add, first, block.shape)))] = block


def as_dataset(array: Any) -> Dataset | None:
    """Its dtype is that of an empty slice, since a library may scale or swap what it has stored.

    None if it is no array on disk, or cannot be sliced as an array is.
    """
    if not _looks_like_one(array):
        return None
    check_mask_and_unit(array)
    try:
        shape = tuple(map(operator.index, array.shape))
        nothing = np.asanyarray(array[_key((0,) * len(shape), (0,) * len(shape))])
    except (TypeError, IndexError):
        return None
    if nothing.ndim != len(shape):
        return None
    chunks = getattr(array, "chunks", None)
    if not isinstance(chunks, tuple) or len(chunks) != len(shape):
        chunks = (1,) * len(shape)
    # A grid of uneven chunks lists the sizes along each axis.
    sides = (int(np.max(chunk, initial=1)) for chunk in chunks)
    return Dataset(array, shape, nothing.dtype, tuple(map(min, sides, (max(n, 1) for n in shape))))

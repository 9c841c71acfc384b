"""Taking arguments in. Every chunk passes gpuprim's own checks, and is what its array declares."""

from __future__ import annotations

import math
import threading
import uuid
from contextlib import nullcontext
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import is_dask_collection

import gpuprim as gp
from gpuprim._array._input import has_nulls
from gpuprim._array._operands import Operands, kind_of, local_device, native
from gpuprim.dask._graph import USES_EXPRESSIONS, Blocks, Graph, Place, is_lazy, places_of, step

# The netCDF library crashes if two threads are in it.
_NETCDF = threading.Lock()


def _plain(given: Any) -> Any:
    """A NumPy array or a DeviceArray. Unlike `np.asarray`, this never drops a mask or a unit."""
    with Operands(given) as (array,):
        return array


def _device_of(array: Any) -> str | None:
    return array.device if isinstance(array, gp.DeviceArray) else None


def _is_stored(given: Any) -> bool:
    """Whether it is read by slicing, as the arrays of HDF5, netCDF and Zarr are."""
    in_memory = ("__array_ufunc__", "__array_interface__", "__dlpack__", "__cuda_array_interface__")
    return (
        not any(hasattr(type(given), name) for name in in_memory)
        and all(hasattr(given, name) for name in ("shape", "ndim", "__getitem__"))
        and isinstance(getattr(given, "dtype", None), np.dtype)
    )


def _load(stored: Any, index: tuple[slice, ...]) -> Any:
    with _NETCDF if type(stored).__module__.startswith("netCDF4") else nullcontext():
        return stored[index]


def _copy_of(given: Any, target: Any) -> Any:
    with Operands(given) as (array,):
        # A copy forgets that its NaNs are nulls, so a dtype that cannot hold them is refused now.
        if target is not None and has_nulls(array):
            gp.astype(array[:1], target, device="cpu")
        return array.copy()


def _from_frame(frame: Any) -> Any:
    """Of a Dask Series or DataFrame."""
    if USES_EXPRESSIONS:
        raise TypeError(
            f"Dask cannot make an array of a {type(frame).__name__} while array.query-planning is "
            "set: unset it, or pass the result of .compute()"
        )
    meta = frame._meta
    _plain(meta)
    for dtype in meta.dtypes if meta.ndim > 1 else [meta.dtype]:
        # Dask would make objects of it, and only the data tells whether there are nulls.
        if not isinstance(dtype, np.dtype):
            raise TypeError(
                f"gpuprim.dask does not take a column of {dtype}: fill or drop any nulls, and "
                "give it a NumPy dtype with .astype()"
            )
    return frame.to_dask_array()


def _from_array(given: Any, target: Any) -> Any:
    """Dask's `from_array` drops the masks of what it loads, and gives `a` and `a.T` one name."""
    graph, stored = Graph("array", uuid.uuid4().hex), _is_stored(given)
    if stored:
        # A file may scale or swap its values as they are read.
        like = np.asarray(_load(given, (slice(1),) * given.ndim))
    else:
        like = given = _plain(given) if isinstance(given, np.memmap) else _copy_of(given, target)
    chunks = normalize_chunks(
        -1 if 0 in given.shape or like.dtype.hasobject else "auto",
        given.shape,
        dtype=like.dtype,
        previous_chunks=getattr(given, "chunks", None),
    )
    indices = zip(places_of(chunks), slices_from_chunks(chunks), strict=True)
    if stored:
        source = graph.add("source", given)
        nodes = {place: step(_load, source, index) for place, index in indices}
    else:
        nodes = {place: given[(*index, ...)] for place, index in indices}
    return graph.array(Blocks(nodes, chunks, like.dtype, _device_of(like)))


def holds_lazy(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(holds_lazy(item) for item in given if not isinstance(item, int | float))
    return bool(is_dask_collection(given))


def as_dask(given: Any, target: Any = None) -> Any:
    """A Dask array whose keys are its name and its chunks' places.

    `target` is the dtype, if any, to which the caller will convert its elements.
    """
    if is_lazy(given):
        return given.optimize() if hasattr(given, "expr") else given
    if type(given).__module__.partition(".")[0] == "xarray" and hasattr(type(given), "data"):
        return as_dask(given.data)
    if not holds_lazy(given):
        return _from_array(given, target)
    if isinstance(given, list | tuple):
        return as_dask(da.stack([as_dask(item, target) for item in given]))
    if hasattr(type(given), "to_dask_array") and np.ndim(given._meta) > 0:
        return as_dask(_from_frame(given))
    if hasattr(type(given), "units"):
        raise TypeError(
            f"gpuprim would drop the units ({given.units}) of a {type(given).__name__}: "
            "convert it to the units that you mean, and pass its .magnitude"
        )
    raise TypeError(f"gpuprim.dask takes Dask arrays, not a {type(given).__name__}: make it one")


def _converts_exactly(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    if kind_of(source) not in "biufc" or kind_of(target) not in "biufc":
        return False
    rounds = source.kind in "iu" and source.itemsize == 8 and target.kind in "fc"
    return not rounds and np.can_cast(source, target)


def _checked(chunk: Any, name: str, place: Place, shape: tuple[Any, ...], dtype: Any) -> Any:
    try:
        array = _plain(chunk)
    except (TypeError, ValueError) as error:
        error.add_note(f"in chunk {place} of {name}")
        raise
    if array.ndim != len(shape) or any(
        not math.isnan(told) and told != size for told, size in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(
            f"chunk {place} of {name} has the shape {array.shape}, but the array declares {shape}: "
            "give map_blocks the right chunks=, with NaN for a size that is unknown, "
            "or call .compute_chunk_sizes()"
        )
    if dtype is None or native(array.dtype) == native(dtype):
        return array
    if array.size == 0:
        empty = np.empty(array.shape, native(dtype))
        return empty if isinstance(array, np.ndarray) else gp.to_device(empty, array.device)
    if not _converts_exactly(array.dtype, dtype):
        raise TypeError(
            f"chunk {place} of {name} has the dtype {array.dtype}, but the array declares {dtype}: "
            "give map_blocks or from_delayed the right dtype=, or convert with gpuprim.dask.astype"
        )
    return gp.astype(array, native(dtype), device=local_device(array))


def read(graph: Graph, array: Any, loose: Any = (), *, any_dtype: bool = False) -> Blocks:
    """The chunks, checked by the tasks that take them. Along the `loose` axes the answer does not
    depend on the declared sizes, so any will do."""
    # A 0-d meta holds an arbitrary element, which may be a masked one.
    meta = array._meta if isinstance(array._meta, np.ndarray) else _plain(array._meta)
    nodes = {}
    for place, chunk in graph.chunks_of(array).items():
        shape = tuple(
            math.nan if axis in loose else array.chunks[axis][at] for axis, at in enumerate(place)
        )
        dtype = None if any_dtype else array.dtype
        nodes[place] = step(_checked, chunk, array.name, place, shape, dtype)
    return Blocks(nodes, array.chunks, array.dtype, _device_of(meta))


def on_host(array: Any) -> Any:
    """A NumPy array, or a scalar if it is 0-d."""
    return np.asarray(array)[()]


def as_scalar(given: Any, role: str) -> Any:
    """A 0-d Dask array, or a value that later writes to the argument do not change."""
    if holds_lazy(given):
        given = as_dask(given)
    elif hasattr(given, "shape") and not isinstance(given, np.generic):
        given = np.array(_plain(given))[()]
    if getattr(given, "shape", ()) != ():
        raise ValueError(f"{role} must be a scalar, but its shape is {given.shape}")
    return given


def read_scalar(graph: Graph, scalar: Any) -> Any:
    if not is_lazy(scalar):
        return scalar
    return graph.add("scalar", step(on_host, read(graph, scalar).nodes[()]))


def computed(given: Any) -> Any:
    """A NumPy array of its own, for a small argument that decides a result's shape."""
    if holds_lazy(given):
        given = as_dask(given)
        graph = Graph("computed", given)
        given = graph.array(read(graph, given, range(given.ndim))).compute()
    with Operands(given) as (array,):
        return np.array(array)


def stand_in(array: Any, *, may_be_empty: bool = False) -> Any:
    """One element, on which a function checks its arguments and shows its dtype."""
    return np.zeros([0 if may_be_empty and size == 0 else 1 for size in array.shape], array.dtype)


def stand_in_for(scalar: Any, like: int) -> Any:
    """The scalar, unless it is lazy."""
    return np.full((), like, scalar.dtype)[()] if is_lazy(scalar) else scalar

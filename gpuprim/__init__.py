"""Parallel primitives on the GPU for NumPy arrays, with the same bits on every engine.

>>> gp.cumsum([1, 2, 3])
array([1, 3, 6])

Every operation takes anything that `np.asarray` takes and returns NumPy arrays or scalars. If an
operand is a `DeviceArray` or another library's GPU array, the result is a `DeviceArray`, queued on
the current stream, and the call waits only to copy an operand from the host.
`device=` is "cuda", "cuda:N", "cpu", "auto" or None for the default (see `set_device`).
The module is also a namespace of the array API standard, whose arrays are `DeviceArray`s.
Bits that are "the same everywhere" are so on every run, on every GPU and on the CPU engine.
"""

import importlib as _importlib
import typing as _typing
from importlib.util import find_spec as _find_spec

if _find_spec("gpuprim._core") is None:
    raise ImportError(
        f"gpuprim has not been built in {__path__[0]}: run `pip install -e .` in the checkout, "
        "or leave the checkout to use an installed copy"
    )

from numpy import (
    bool,
    complex64,
    complex128,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from gpuprim._array._interop import from_dlpack
from gpuprim._core import CudaError, DeviceArray, OutOfMemoryError
from gpuprim._device_array import add_methods as _add_methods
from gpuprim._devices import (
    cuda_available,
    devices,
    get_device,
    set_device,
    synchronize,
    to_device,
    use_device,
)
from gpuprim._dtypes import can_cast, finfo, iinfo, isdtype, result_type
from gpuprim._inspection import __array_api_version__ as __array_api_version__
from gpuprim._inspection import __array_namespace_info__ as __array_namespace_info__
from gpuprim._memory import pinned_empty, release_memory
from gpuprim._ops._asarray import asarray
from gpuprim._ops._attention import paged_attention, write_kv_cache
from gpuprim._ops._cast import astype
from gpuprim._ops._compact import compress, flatnonzero, nonzero, select_if
from gpuprim._ops._compare import allclose, array_equal
from gpuprim._ops._concat import append, column_stack, concat, concatenate, hstack, stack, vstack
from gpuprim._ops._count import add_at, bincount
from gpuprim._ops._create import arange, empty, full, ones, where, zeros
from gpuprim._ops._diff import diff
from gpuprim._ops._grids import linspace, meshgrid
from gpuprim._ops._histogram import histogram
from gpuprim._ops._like import empty_like, full_like, ones_like, zeros_like
from gpuprim._ops._matmul import matmul
from gpuprim._ops._matrices import diag, eye, tril, triu
from gpuprim._ops._pack import packbits, unpackbits
from gpuprim._ops._rearrange import copy, pad, roll, tile
from gpuprim._ops._recurrence import linear_recurrence
from gpuprim._ops._reduce import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    dot,
    max,
    mean,
    min,
    nanmax,
    nanmean,
    nanmin,
    nansum,
    prod,
    reduce,
    std,
    sum,
    var,
    vecdot,
)
from gpuprim._ops._runs import reduce_by_key, run_length_encode
from gpuprim._ops._scan import cumprod, cumsum, cumulative_prod, cumulative_sum, scan
from gpuprim._ops._search import searchsorted
from gpuprim._ops._segment import segmented_reduce, segmented_scan
from gpuprim._ops._sets import isin, unique_all, unique_counts, unique_inverse, unique_values
from gpuprim._ops._sort import argsort, lexsort, sort
from gpuprim._ops._split import array_split, split, unstack
from gpuprim._ops._take import take, take_along_axis
from gpuprim._ops._tensordot import outer, tensordot, trace
from gpuprim._ops._topk import topk
from gpuprim._ops._unique import unique
from gpuprim._ops._views import (
    atleast_1d,
    atleast_2d,
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    diagonal,
    expand_dims,
    flip,
    imag,
    matrix_transpose,
    moveaxis,
    permute_dims,
    ravel,
    real,
    reshape,
    squeeze,
    swapaxes,
    transpose,
)
from gpuprim._settings import configure, stats
from gpuprim._streams import Event, Stream

# What many programs never use is imported when it is first asked for. A subpackage has no home.
_HOMES = {
    "CompileError": "_jit._nvrtc",
    "Kernel": "_jit._kernel",
    "KernelError": "_jit._faults",
    "Operator": "_jit._custom",
    "benchmark": "_timing",
    "codec": None,
    "elementwise": "_jit._elementwise",
    "get_include": "_jit._nvrtc",
    "lib": None,
    "load_ipython_extension": "_jit._jupyter",
    "random": None,
    "testing": None,
    "tune": "_timing",
}

if _typing.TYPE_CHECKING:
    from gpuprim import codec, lib, random, testing
    from gpuprim._jit._custom import Operator
    from gpuprim._jit._elementwise import elementwise
    from gpuprim._jit._faults import KernelError
    from gpuprim._jit._jupyter import load_ipython_extension as load_ipython_extension
    from gpuprim._jit._kernel import Kernel
    from gpuprim._jit._nvrtc import CompileError, get_include
    from gpuprim._timing import benchmark, tune
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gpuprim' has no attribute {name!r}")
        module = _importlib.import_module(f"gpuprim.{_HOMES[name] or name}")
        globals()[name] = getattr(module, name) if _HOMES[name] else module
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


_add_methods()

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "CudaError",
    "DeviceArray",
    "Event",
    "Kernel",
    "KernelError",
    "Operator",
    "OutOfMemoryError",
    "Stream",
    "add_at",
    "all",
    "allclose",
    "any",
    "append",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "array_equal",
    "array_split",
    "asarray",
    "astype",
    "atleast_1d",
    "atleast_2d",
    "benchmark",
    "bincount",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "can_cast",
    "codec",
    "column_stack",
    "complex64",
    "complex128",
    "compress",
    "concat",
    "concatenate",
    "configure",
    "copy",
    "count_nonzero",
    "cuda_available",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "devices",
    "diag",
    "diagonal",
    "diff",
    "dot",
    "e",
    "elementwise",
    "empty",
    "empty_like",
    "expand_dims",
    "eye",
    "finfo",
    "flatnonzero",
    "flip",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "full_like",
    "get_device",
    "get_include",
    "histogram",
    "hstack",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "isin",
    "lexsort",
    "lib",
    "linear_recurrence",
    "linspace",
    "matmul",
    "matrix_transpose",
    "max",
    "mean",
    "meshgrid",
    "min",
    "moveaxis",
    "nan",
    "nanmax",
    "nanmean",
    "nanmin",
    "nansum",
    "newaxis",
    "nonzero",
    "ones",
    "ones_like",
    "outer",
    "packbits",
    "pad",
    "paged_attention",
    "permute_dims",
    "pi",
    "pinned_empty",
    "prod",
    "random",
    "ravel",
    "real",
    "reduce",
    "reduce_by_key",
    "release_memory",
    "reshape",
    "result_type",
    "roll",
    "run_length_encode",
    "scan",
    "searchsorted",
    "segmented_reduce",
    "segmented_scan",
    "select_if",
    "set_device",
    "sort",
    "split",
    "squeeze",
    "stack",
    "stats",
    "std",
    "sum",
    "swapaxes",
    "synchronize",
    "take",
    "take_along_axis",
    "tensordot",
    "testing",
    "tile",
    "to_device",
    "topk",
    "trace",
    "transpose",
    "tril",
    "triu",
    "tune",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unpackbits",
    "unstack",
    "use_device",
    "var",
    "vecdot",
    "vstack",
    "where",
    "write_kv_cache",
    "zeros",
    "zeros_like",
]

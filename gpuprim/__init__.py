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
from gpuprim._lazy import LazyArray, lazy
from gpuprim._memory import pinned_empty, release_memory
from gpuprim._ops._asarray import asarray
from gpuprim._ops._attention import paged_attention, write_kv_cache
from gpuprim._ops._cast import astype
from gpuprim._ops._compact import argwhere, compress, flatnonzero, nonzero, select_if
from gpuprim._ops._compare import array_equal
from gpuprim._ops._concat import append, column_stack, concat, concatenate, hstack, stack, vstack
from gpuprim._ops._count import add_at, bincount, reduce_at
from gpuprim._ops._create import arange, empty, full, ones, where, zeros
from gpuprim._ops._diff import diff
from gpuprim._ops._digitize import digitize
from gpuprim._ops._einsum import einsum
from gpuprim._ops._elementwise import (
    allclose,
    angle,
    around,
    clip,
    divmod,
    isclose,
    isneginf,
    isposinf,
    nan_to_num,
    round,
)
from gpuprim._ops._grids import linspace, meshgrid
from gpuprim._ops._group import group_reduce, group_scan
from gpuprim._ops._histogram import histogram
from gpuprim._ops._histogramdd import histogram2d, histogramdd
from gpuprim._ops._interp import interp
from gpuprim._ops._join import join
from gpuprim._ops._like import empty_like, full_like, ones_like, zeros_like
from gpuprim._ops._matmul import matmul
from gpuprim._ops._matrices import diag, eye, tril, triu
from gpuprim._ops._merge import merge
from gpuprim._ops._nan import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from gpuprim._ops._pack import packbits, unpackbits
from gpuprim._ops._partition import argpartition, partition
from gpuprim._ops._quantile import (
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
)
from gpuprim._ops._ranges import expand_ranges, local_index, segment_ids
from gpuprim._ops._rank import rankdata
from gpuprim._ops._ravel import ravel_multi_index, unravel_index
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
    prod,
    reduce,
    sum,
    vecdot,
)
from gpuprim._ops._runs import reduce_by_key, run_length_encode
from gpuprim._ops._scan import cumprod, cumsum, cumulative_prod, cumulative_sum, scan
from gpuprim._ops._search import searchsorted
from gpuprim._ops._segment import segmented_reduce, segmented_scan
from gpuprim._ops._set_operations import intersect1d, setdiff1d, setxor1d, union1d
from gpuprim._ops._sets import isin, unique_all, unique_counts, unique_inverse, unique_values
from gpuprim._ops._softmax import log_softmax, logsumexp, softmax
from gpuprim._ops._sort import argsort, lexsort, segmented_argsort, segmented_sort, sort
from gpuprim._ops._split import array_split, split, unstack
from gpuprim._ops._statistics import average, minmax, ptp, std, var
from gpuprim._ops._take import ix_, put, put_along_axis, repeat, take, take_along_axis
from gpuprim._ops._tensordot import outer, tensordot, trace
from gpuprim._ops._topk import segmented_topk, topk
from gpuprim._ops._ufuncs import (
    abs,
    absolute,
    acos,
    acosh,
    add,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_count,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    cbrt,
    ceil,
    conj,
    conjugate,
    copysign,
    cos,
    cosh,
    deg2rad,
    degrees,
    divide,
    equal,
    exp,
    exp2,
    expm1,
    fabs,
    floor,
    floor_divide,
    fmax,
    fmin,
    fmod,
    greater,
    greater_equal,
    hypot,
    invert,
    isfinite,
    isinf,
    isnan,
    isnat,
    left_shift,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mod,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    power,
    rad2deg,
    radians,
    reciprocal,
    remainder,
    right_shift,
    rint,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    true_divide,
    trunc,
)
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
from gpuprim._ops._window import bfill, ewm_mean, ffill, rolling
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
    "LazyArray",
    "Operator",
    "OutOfMemoryError",
    "Stream",
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "add_at",
    "all",
    "allclose",
    "angle",
    "any",
    "append",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argpartition",
    "argsort",
    "argwhere",
    "around",
    "array_equal",
    "array_split",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "atleast_1d",
    "atleast_2d",
    "average",
    "benchmark",
    "bfill",
    "bincount",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "can_cast",
    "cbrt",
    "ceil",
    "clip",
    "codec",
    "column_stack",
    "complex64",
    "complex128",
    "compress",
    "concat",
    "concatenate",
    "configure",
    "conj",
    "conjugate",
    "copy",
    "copysign",
    "cos",
    "cosh",
    "count_nonzero",
    "cuda_available",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "deg2rad",
    "degrees",
    "devices",
    "diag",
    "diagonal",
    "diff",
    "digitize",
    "divide",
    "divmod",
    "dot",
    "e",
    "einsum",
    "elementwise",
    "empty",
    "empty_like",
    "equal",
    "ewm_mean",
    "exp",
    "exp2",
    "expand_dims",
    "expand_ranges",
    "expm1",
    "eye",
    "fabs",
    "ffill",
    "finfo",
    "flatnonzero",
    "flip",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "from_dlpack",
    "full",
    "full_like",
    "get_device",
    "get_include",
    "greater",
    "greater_equal",
    "group_reduce",
    "group_scan",
    "histogram",
    "histogram2d",
    "histogramdd",
    "hstack",
    "hypot",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "interp",
    "intersect1d",
    "invert",
    "isclose",
    "isdtype",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "isnat",
    "isneginf",
    "isposinf",
    "ix_",
    "join",
    "lazy",
    "left_shift",
    "less",
    "less_equal",
    "lexsort",
    "lib",
    "linear_recurrence",
    "linspace",
    "local_index",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_softmax",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "matmul",
    "matrix_transpose",
    "max",
    "maximum",
    "mean",
    "median",
    "merge",
    "meshgrid",
    "min",
    "minimum",
    "minmax",
    "mod",
    "moveaxis",
    "multiply",
    "nan",
    "nan_to_num",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "negative",
    "newaxis",
    "nextafter",
    "nonzero",
    "not_equal",
    "ones",
    "ones_like",
    "outer",
    "packbits",
    "pad",
    "paged_attention",
    "partition",
    "percentile",
    "permute_dims",
    "pi",
    "pinned_empty",
    "positive",
    "pow",
    "power",
    "prod",
    "ptp",
    "put",
    "put_along_axis",
    "quantile",
    "rad2deg",
    "radians",
    "random",
    "rankdata",
    "ravel",
    "ravel_multi_index",
    "real",
    "reciprocal",
    "reduce",
    "reduce_at",
    "reduce_by_key",
    "release_memory",
    "remainder",
    "repeat",
    "reshape",
    "result_type",
    "right_shift",
    "rint",
    "roll",
    "rolling",
    "round",
    "run_length_encode",
    "scan",
    "searchsorted",
    "segment_ids",
    "segmented_argsort",
    "segmented_reduce",
    "segmented_scan",
    "segmented_sort",
    "segmented_topk",
    "select_if",
    "set_device",
    "setdiff1d",
    "setxor1d",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stats",
    "std",
    "subtract",
    "sum",
    "swapaxes",
    "synchronize",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "tensordot",
    "testing",
    "tile",
    "to_device",
    "topk",
    "trace",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "tune",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unpackbits",
    "unravel_index",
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

"""gpuprim's operations on Dask arrays. They give lazy Dask arrays, and run on any scheduler.

Chunks are NumPy arrays or DeviceArrays. `device=` is read on each worker, so None is that worker's
own GPU, or else its CPU engine.
"""

from gpuprim import _libraries

_libraries.require("dask.array", "dask")

from gpuprim.dask._count import bincount, histogram  # noqa: E402
from gpuprim.dask._fold import dot, max, mean, min, sum  # noqa: E402
from gpuprim.dask._group import group_reduce  # noqa: E402
from gpuprim.dask._moments import std, var  # noqa: E402
from gpuprim.dask._position import argmax, argmin  # noqa: E402
from gpuprim.dask._quantile import median, quantile  # noqa: E402
from gpuprim.dask._scan import cumsum  # noqa: E402
from gpuprim.dask._select import astype, select_if, topk  # noqa: E402
from gpuprim.dask._unique import unique  # noqa: E402
from gpuprim.dask._window import rolling  # noqa: E402

__all__ = [
    "argmax",
    "argmin",
    "astype",
    "bincount",
    "cumsum",
    "dot",
    "group_reduce",
    "histogram",
    "max",
    "mean",
    "median",
    "min",
    "quantile",
    "rolling",
    "select_if",
    "std",
    "sum",
    "topk",
    "unique",
    "var",
]

"""NumPy's ufuncs, called with a DeviceArray."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _turns
from gpuprim._array._operands import Operands
from gpuprim._array_function import refuse
from gpuprim._core import DeviceArray
from gpuprim._ops import _count, _elementwise, _matmul, _nan, _reduce, _scan, _ufunc
from gpuprim._ops._operators import UFUNCS
from gpuprim._ops._reduceat import reduceat

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpuprim._types import DType, Out

_PRODUCTS: dict[str, Callable[..., Any]] = {"vecdot": _reduce.vecdot, "matmul": _matmul.matmul}
# The usual call has these ufuncs and operands, and goes straight down.
_ROWS = {getattr(np, name): name for name in _core.ufunc_names}
_PLAIN = {DeviceArray, np.ndarray, bool, int, float, complex}
_NAMES = {*_core.ufunc_names, "divmod"}
_LOGICAL = {np.logical_and: "and", np.logical_or: "or", np.logical_xor: "xor"}
_FOLDS: dict[str, Callable[..., Any]] = {
    "reduce": _reduce.reduce,
    "accumulate": _scan.scan,
    "reduceat": reduceat,
}
_SKIPPING_NAN = {np.fmin: "nanmin", np.fmax: "nanmax"}


def _call(name: str, inputs: tuple[Any, ...], outs: tuple[Any, ...], options: Any) -> Any:
    if name == "divmod":
        return _elementwise.divmod(inputs[0], inputs[1], outs, **options)
    return _ufunc.apply(name, *inputs, out=outs[0], **options)


def _fold_for(ufunc: np.ufunc, method: str) -> Callable[..., Any] | None:
    """The ufunc's `reduce`, `accumulate` or `reduceat`, if we have it."""
    fold = _FOLDS[method]
    if ufunc in UFUNCS.values():
        return functools.partial(fold, op=ufunc)
    if ufunc in _LOGICAL:
        return lambda *operands, dtype=None, **options: fold(
            *operands, _LOGICAL[ufunc], dtype=_as_truth(dtype), **options
        )
    if ufunc not in _SKIPPING_NAN or method == "reduceat":
        return None
    name = _SKIPPING_NAN[ufunc]

    def reduce(a: Any, dtype: DType = None, **options: Any) -> Any:
        return getattr(_nan, name)(a if dtype is None else a.astype(dtype), **options)

    def accumulate(a: Any, axis: int, out: Out, dtype: DType = None) -> Any:
        return _core.scan(name, a, axis, dtype, out, False, False, None, None)

    return reduce if method == "reduce" else accumulate


def _as_truth(dtype: DType) -> type[bool]:
    if dtype is not None and np.dtype(dtype) != bool:
        raise TypeError(f"a logical ufunc gives bools, not {np.dtype(dtype)}")
    return bool


def twin_of(ufunc: np.ufunc, method: str, kwargs: Any) -> Callable[..., Any] | None:
    """Our function of the inputs, if we have one, for a ufunc's method with these keywords."""
    name, options = ufunc.__name__, dict(kwargs)
    outs = options.pop("out", (None,) * ufunc.nout)
    if getattr(np, name, None) is not ufunc:
        return None
    if method == "__call__" and name in _PRODUCTS:
        return functools.partial(_PRODUCTS[name], out=outs[0], **options)
    if method in _FOLDS and (fold := _fold_for(ufunc, method)):
        return functools.partial(fold, out=outs[0], **{"axis": 0, **options})
    if method == "__call__" and name in _NAMES and options.keys() <= {"where", "dtype"}:
        return lambda *inputs: _call(name, inputs, outs, options)
    return None


def array_ufunc(
    self: DeviceArray, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any
) -> Any:
    if (
        method == "__call__"
        and not kwargs
        and ufunc in _ROWS
        and _PLAIN.issuperset(map(type, inputs))
    ):
        return _core.ufunc(_ROWS[ufunc], None, None, *inputs)
    name, outs = ufunc.__name__, kwargs.pop("out", (None,) * ufunc.nout)
    others = (*inputs, *outs) if type(outs[0]) is not DeviceArray and method != "at" else ()
    if first := [other for other in others if _turns.overrides(type(other), "__array_ufunc__")]:
        if method != "__call__" or not all(map(_turns.takes_only_numpy, first)):
            return NotImplemented
        downloaded = (x.to_numpy() if isinstance(x, DeviceArray) else x for x in inputs)
        return ufunc(*downloaded, **kwargs, **({} if outs[0] is None else {"out": outs}))
    if method == "at" and not isinstance(inputs[0], DeviceArray):
        raise TypeError(
            f"numpy.{name}.at into a NumPy array does not take a DeviceArray: move the target with "
            "gp.to_device, or download the other arguments with .to_numpy()"
        )
    if any(isinstance(out, np.ndarray) for out in outs):
        raise refuse(f"numpy.{name} into a NumPy array")
    if getattr(np, name, None) is not ufunc:
        raise refuse(f"the ufunc {name}")
    if (ours := twin_of(ufunc, method, {**kwargs, "out": outs})) is not None:
        return ours(*inputs)
    if method == "at" and ufunc in (np.add, np.minimum, np.maximum):
        target, indices, values = inputs
        return _count.reduce_at(target, indices, values, ufunc)
    if method not in ("__call__", "outer") or name not in _NAMES:
        raise refuse(f"numpy.{name}" + ("" if method == "__call__" else f".{method}"))
    if unknown := kwargs.keys() - {"where", "dtype"}:
        raise TypeError(f"numpy.{name} of a DeviceArray does not take {min(unknown)}=")
    with Operands(*inputs) as (a, b):
        return _call(name, (a.reshape(a.shape + (1,) * b.ndim), b), outs, kwargs)

"""NumPy's ufuncs, called with a DeviceArray."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _turns
from gpuprim._array_function import refuse
from gpuprim._core import DeviceArray
from gpuprim._ops import _count, _matmul, _reduce, _scan
from gpuprim._ops._operators import UFUNCS

if TYPE_CHECKING:
    from collections.abc import Callable

_PRODUCTS: dict[str, Callable[..., Any]] = {"vecdot": _reduce.vecdot, "matmul": _matmul.matmul}


def array_ufunc(
    self: DeviceArray, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any
) -> Any:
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
    if method == "__call__" and name in _PRODUCTS:
        return _PRODUCTS[name](*inputs, out=outs[0], **kwargs)
    if method == "at" and ufunc is np.add:
        return _count.add_at(*inputs)
    if method in ("reduce", "accumulate") and ufunc in UFUNCS.values():
        function: Any = _reduce.reduce if method == "reduce" else _scan.scan
        return function(*inputs, ufunc, out=outs[0], **{"axis": 0, **kwargs})
    if method != "__call__" or name not in (*_core.ufunc_names, "divmod"):
        raise refuse(f"numpy.{name}" + ("" if method == "__call__" else f".{method}"))
    if kwargs or (name == "divmod" and any(out is not None for out in outs)):
        raise TypeError(f"numpy.{name} of a DeviceArray does not take {next(iter(kwargs), 'out')}=")
    if name == "divmod":
        return tuple(
            _core.ufunc(part, None, None, *inputs) for part in ("floor_divide", "remainder")
        )
    return _core.ufunc(name, outs[0], None, *inputs)

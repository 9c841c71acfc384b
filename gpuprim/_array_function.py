"""NumPy's functions, called with a DeviceArray: `np.<name>` runs the public `gp.<name>`."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim._array import _turns
from gpuprim._core import DeviceArray

if TYPE_CHECKING:
    from collections.abc import Callable

# NumPy's other names for a function of ours.
_SPELLINGS = {"amin": "min", "amax": "max", "around": "round", "asanyarray": "asarray"}
_READING_LAYOUT = {"shape", "ndim", "size", "iscomplexobj", "isrealobj"}
# These come here only through `like=`, whose device is then the default.
_CREATING = {"arange", "array", "asarray", "asanyarray", "empty", "eye", "full", "ones", "zeros"}
# NumPy's default for `keepdims`, `initial` and others, which wrappers pass on. It counts as true.
_NO_VALUE = np._NoValue


def refuse(name: str) -> TypeError:
    return TypeError(f"{name} does not take a DeviceArray: call .to_numpy() to download it first")


def _array(obj: Any, dtype: Any = None, *, copy: bool | None = True, device: str) -> Any:
    return gpuprim.asarray(obj, dtype, device=device, copy=copy)


def _on_layouts(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    def layout(a: Any) -> Any:
        return (
            np.broadcast_to(np.empty((), a.dtype), a.shape)
            if type(a) in (DeviceArray, gpuprim.LazyArray)
            else a
        )

    return function(*map(layout, args), **{name: layout(a) for name, a in kwargs.items()})


@functools.lru_cache(maxsize=1024)
def _twin_of(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """Ours, from the same place in our package as NumPy's is in its own."""
    module, name = function.__module__, function.__name__
    library, *path = module.split(".")
    if library == "numpy" and getattr(sys.modules[module], name, None) is function:
        if not path and name in _READING_LAYOUT:
            return functools.partial(_on_layouts, function)
        if function is np.array:
            return _array
        twin: Any = gpuprim
        for part in (*path, _SPELLINGS.get(name, name)):
            is_public = inspect.ismodule(twin) and part in twin.__all__
            twin = getattr(twin, part) if is_public else None
        if callable(twin):
            return twin  # type: ignore[no-any-return]
    return None


def _without_absent(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Leaves out each argument that is NumPy's marker, and names those that follow the first."""
    first = next((k for k, value in enumerate(args) if value is _NO_VALUE), len(args))
    names = list(inspect.signature(function).parameters)
    named = dict(zip(names[first : len(args)], args[first:], strict=True)) | kwargs
    return args[:first], {name: value for name, value in named.items() if value is not _NO_VALUE}


def has_twin(function: Any) -> bool:
    return _twin_of(function) is not None


def call_twin(function: Any, args: Any, kwargs: Any) -> Any:
    if (twin := _twin_of(function)) is None:
        raise refuse(f"{function.__module__}.{function.__name__}")
    for value in (*args, *kwargs.values()):
        if value is _NO_VALUE:
            args, kwargs = _without_absent(function, args, kwargs)
            break
    return twin(*args, **kwargs)


def array_function(self: DeviceArray, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if any(_turns.overrides(kind, "__array_function__") for kind in types):
        return NotImplemented
    if function.__name__ in _CREATING and kwargs.get("device") is None:
        kwargs = {**kwargs, "device": self.device}
    return call_twin(function, args, kwargs)

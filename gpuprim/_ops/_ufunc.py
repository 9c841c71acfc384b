"""Makes a public function of a row of csrc/core/functions.h, and sees to a ufunc's keywords."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import converted, evaluate, is_weak
from gpuprim._array._operands import Operands, Streamed, native, writable

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpuprim._types import ArrayLike, DType, Out

_Function = TypeVar("_Function", bound="Callable[..., Any]")

_DOC = """{summary}, as `np.{name}`.

    `dtype` is that of the result. With `where`, `out` keeps its values where that is false.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.{name}({arguments})
    {result}
    """


class Unary(Protocol):
    __name__: str

    def __call__(
        self,
        x: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        dtype: DType = None,
        device: str | None = None,
    ) -> Any: ...


class Binary(Protocol):
    __name__: str

    def __call__(
        self,
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        dtype: DType = None,
        device: str | None = None,
    ) -> Any: ...


def _masked(
    name: str, inputs: tuple[Any, ...], out: Any, where: Any, dtype: DType, device: str | None
) -> Any:
    if out is None:
        raise TypeError(f"where= needs out=, or the rest of the result of {name} is undefined")
    target = writable(out, "out")

    def formula(old: Any, mask: Any, *pieces: Any) -> Any:
        # A result of scalars alone stays on the host, and so travels with the kernel's arguments.
        new = _core.ufunc_as(dtype, name, None, "auto", *pieces)
        if not np.can_cast(new.dtype, old.dtype, "same_kind"):
            raise TypeError(
                f"the result of '{name}' cannot be cast from {new.dtype} to {old.dtype} with the "
                "rule 'same_kind'"
            )
        return _core.ufunc("where", None, "auto", converted(new, native(old.dtype)), old, mask)

    with Streamed(where) as (mask,):
        if hasattr(where, "dtype") and mask.dtype != bool:
            raise TypeError(f"where must have the dtype bool, not {mask.dtype}")
        if name == "power" and not is_weak(inputs[1]):
            inputs = (inputs[0], _wanted_exponents(inputs, mask, dtype))
        evaluate(formula, target, mask, *inputs, out=out, device=device)
    return out


def _wanted_exponents(inputs: tuple[Any, ...], mask: Any, dtype: DType) -> Any:
    """A negative exponent of an integer is an error only where the mask is true."""
    with Operands(*inputs) as (bases, exponents):
        gives_integers = np.dtype(dtype or np.result_type(bases.dtype, exponents.dtype)).kind == "i"
        if exponents.dtype.kind != "i" or not gives_integers:
            return inputs[1]
        exponents = _core.ufunc("where", None, "auto", exponents, 0, mask)
    if isinstance(exponents, np.ndarray):  # all are checked before the first piece is written
        _core.ufunc("power", None, "auto", 1, exponents.min(initial=0))
    return exponents


def apply(
    name: str,
    *inputs: Any,
    out: Any = None,
    where: ArrayLike = True,
    dtype: DType = None,
    device: str | None = None,
) -> Any:
    """Any ufunc of one result, with its keywords."""
    if type(out) is tuple:
        if len(out) != 1:
            raise ValueError(f"out must hold one array for {name}, not {len(out)}")
        out = out[0]
    if where is not True:
        return _masked(name, inputs, out, where, dtype, device)
    return _core.ufunc_as(dtype, name, out, device, *inputs)


def _named(function: _Function, name: str, summary: str, arguments: str, result: str) -> _Function:
    """Pickle finds it by its name, and so do tracebacks and profiles."""
    function.__module__, function.__name__, function.__qualname__ = "gpuprim", name, name
    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
    function.__doc__ = _DOC.format(name=name, summary=summary, arguments=arguments, result=result)
    return function


def unary(name: str, summary: str, arguments: str, result: str) -> Unary:
    """The last two are the docstring's example."""

    def function(
        x: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        dtype: DType = None,
        device: str | None = None,
    ) -> Any:
        if where is True and type(out) is not tuple:
            return _core.ufunc_as(dtype, name, out, device, x)
        return apply(name, x, out=out, where=where, dtype=dtype, device=device)

    return _named(function, name, summary, arguments, result)


def binary(name: str, summary: str, arguments: str, result: str) -> Binary:
    def function(
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        dtype: DType = None,
        device: str | None = None,
    ) -> Any:
        if where is True and type(out) is not tuple:
            return _core.ufunc_as(dtype, name, out, device, x1, x2)
        return apply(name, x1, x2, out=out, where=where, dtype=dtype, device=device)

    return _named(function, name, summary, arguments, result)

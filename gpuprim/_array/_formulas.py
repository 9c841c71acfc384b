"""Elementwise functions that take several steps.

A *formula* is a function of arrays that calls `step` for each of those. Host arrays go through it
in pieces (csrc/python/ops/compose.c), so that its temporaries keep to the bound on memory.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpuprim
from gpuprim import _core
from gpuprim._array._expression import Lazy, node_if_lazy, node_or_scalar
from gpuprim._array._operands import Operands, as_result, check_out, native, writable
from gpuprim._core import DeviceArray

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpuprim._types import Out

_OVERLAPS_PARTLY = 2  # an answer of _core.aliasing
_MOST_AT_ONCE = 2**24


def step(name: str, *inputs: Any, out: Out = None) -> Any:
    """A ufunc, on the engine that has its operands. A lazy `out` has no memory to reuse."""
    return _core.ufunc(name, None if isinstance(out, Lazy) else out, "auto", *inputs)


def converted(array: Any, dtype: np.dtype[Any]) -> Any:
    return _core.astype(array, dtype, False, None, "auto")


def is_weak(value: Any) -> bool:
    """Python's numbers take their dtype from the other operands."""
    return type(value) in (int, float, complex)


def _split(formula: Callable[..., Any], operands: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The formula as a function of only the operands that are arrays, and those operands."""
    places = [k for k, x in enumerate(operands) if not is_weak(x)] or [0]

    def work(*arrays: Any) -> Any:
        arguments = list(operands)
        for k, array in zip(places, arrays, strict=True):
            arguments[k] = array
        return formula(*arguments)

    return work, [operands[k] for k in places]


def _spread(arrays: list[Any], shape: tuple[int, ...]) -> list[Any]:
    """Host arrays, as _core.compose takes them."""
    shape = shape or (1,)
    return [
        a if a.shape == shape or (k > 0 and a.ndim == 0) else np.broadcast_to(a, shape)
        for k, a in enumerate(arrays)
    ]


def _result_dtype(work: Callable[..., Any], arrays: list[Any]) -> np.dtype[Any]:
    """This also raises whatever error depends only on dtypes and scalars."""
    dtype: np.dtype[Any] = work(*(np.empty(0, a.dtype) if a.ndim else a for a in arrays)).dtype
    return dtype


def _on_host(work: Callable[..., Any], arrays: list[Any], out: Any, device: str | None) -> Any:
    shape = np.broadcast_shapes(*(a.shape for a in arrays))
    first = arrays[0]
    arrays = _spread(arrays, shape)
    dtype = _result_dtype(work, arrays)
    if out is None:
        target = np.empty_like(first, dtype) if first.shape == shape else np.empty(shape, dtype)
    else:
        target = writable(out, "out")
        check_out(target, shape, dtype)
    filled, dtype = target if shape else target.reshape(1), native(target.dtype)
    arrays = [a.copy() if _core.aliasing(a, filled) == _OVERLAPS_PARTLY else a for a in arrays]
    _core.compose(lambda *pieces: converted(work(*pieces), dtype), arrays, filled, device)
    return out if out is not None else as_result(target)


def _on_device(work: Callable[..., Any], arrays: list[Any], out: Any, device: str | None) -> Any:
    shape = np.broadcast_shapes(*(a.shape for a in arrays))
    first, *others = arrays
    values = _core.compose(work, [first if first.ndim else first[None], *others], out, device)
    if out is None:
        return values if shape else as_result(values.reshape(()))
    check_out(writable(out, "out"), shape, values.dtype)
    return _core.deliver(values.reshape(shape), out)


def _lazily(work: Callable[..., Any], given: list[Any]) -> Any:
    """The formula as an expression if it has a lazy operand or one on disk, and else None."""
    nodes = [node_if_lazy(x) for x in given]
    if all(node is None for node in nodes):
        return None
    operands: Any = (
        node_or_scalar(x) if n is None else n for x, n in zip(given, nodes, strict=True)
    )
    return work(*(gpuprim.lazy(x) if type(x) is not np.ndarray else x for x in operands))


def evaluate(
    formula: Callable[..., Any], *operands: Any, out: Out = None, device: str | None = None
) -> Any:
    """The formula's result, as a ufunc would give it. Its first array always has dimensions."""
    work, given = _split(formula, operands)
    if (expression := _lazily(work, given)) is not None:
        stays_lazy = out is None and any(isinstance(x, Lazy) for x in given)
        return expression if stays_lazy else expression.compute(out, device=device)
    with Operands(*given, *([] if out is None else [out])) as arrays:
        run = _on_device if any(type(a) is DeviceArray for a in arrays) else _on_host
        return run(work, arrays[: len(given)], out, device)


def fits_at_once(a: Any, b: Any) -> bool:
    """Whether a bool for each pair of these may be made whole, within the bound on host memory."""
    if type(a) is DeviceArray:
        return is_weak(b) or (type(b) is DeviceArray and a.device == b.device)
    is_alike = type(a) is np.ndarray and (is_weak(b) or (type(b) is type(a) and a.shape == b.shape))
    return is_alike and a.size <= _MOST_AT_ONCE


def holds_everywhere(formula: Callable[..., Any], *operands: Any, device: str | None) -> bool:
    """Whether all of a formula's result is true, which is never kept whole on the host."""
    work, given = _split(formula, operands)
    if (expression := _lazily(work, given)) is not None:
        return bool(expression.all(device=device))
    verdicts = set()

    def judge(*pieces: Any) -> None:
        verdicts.add(bool(work(*pieces).all()))

    with Operands(*given) as arrays:
        if not any(type(a) is DeviceArray for a in arrays):
            arrays = _spread(arrays, np.broadcast_shapes(*(a.shape for a in arrays)))
            _result_dtype(work, arrays)
        _core.compose(judge, arrays, None, device)
    return all(verdicts)

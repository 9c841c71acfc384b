"""Sums, means and prefix sums of timedelta64, which the bindings of the folds pass on to here.

They are those of the ticks, which wrap. A result is then made NaT if a term is, or if it wrapped.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _expression
from gpuprim._array._expression import node_if_lazy
from gpuprim._array._formulas import converted, evaluate, step
from gpuprim._array._layout import described, operand, viewed
from gpuprim._array._operands import as_result, check_out, native, writable
from gpuprim._ops import _reduce, _scan

if TYPE_CHECKING:
    from gpuprim._types import Axes, Out

_NAT = -(2**63)
_INT64 = np.dtype(np.int64)


def _ticks(durations: Any) -> Any:
    if (node := node_if_lazy(durations)) is not None:
        return _expression.converted(node, _INT64)
    return durations.view(_INT64.newbyteorder(durations.dtype.byteorder))


def _as_durations(ticks: Any, like: Any, out: Out) -> Any:
    result = ticks.view(native(like.dtype))
    if out is None:
        return as_result(result)
    check_out(writable(out, "out"), result.shape, result.dtype)
    return _core.deliver(result, out)


def _sum(wrapped: Any, rounded: Any, least: Any) -> Any:
    has_wrapped = step("greater", step("absolute", step("subtract", rounded, wrapped)), 2.0**63)
    return step("where", _NAT, wrapped, step("logical_or", has_wrapped, step("equal", least, _NAT)))


def _mean(wrapped: Any, rounded: Any, least: Any, count: Any) -> Any:
    """Exact even if the sum has wrapped: what a near quotient leaves of it is small again."""
    near = converted(step("divide", rounded, count), _INT64)
    rest = step("subtract", wrapped, step("multiply", near, count))
    below = step("add", near, step("floor_divide", rest, count))
    rounds_up = step("logical_and", step("less", below, 0), step("remainder", rest, count))
    is_nat = step("logical_or", step("equal", least, _NAT), step("equal", count, 0))
    return step("where", _NAT, step("add", below, rounds_up), is_nat)


def reduce(
    name: str, a: Any, where: Any, axis: Axes, out: Out, keepdims: bool, device: str | None
) -> Any:
    a = described(a)
    ticks = _ticks(a)
    options: dict[str, Any] = {"keepdims": keepdims, "where": where, "device": device}
    parts = [_reduce.sum(ticks, axis, dtype, **options) for dtype in (np.int64, np.float64)]
    parts.append(_reduce.min(ticks, axis, initial=0, **options))
    if name == "add":
        return _as_durations(evaluate(_sum, *parts, device=device), a, out)
    count = a.size // max(parts[0].size, 1)
    if where is not True:
        mask = viewed(np.broadcast_to, where, a.shape)
        count = _reduce.count_nonzero(mask, axis, keepdims=keepdims, device=device)
    return _as_durations(evaluate(_mean, *parts, count, device=device), a, out)


def _spoils(total: Any, term: Any) -> Any:
    """Whether adding the term gave NaT, or wrapped: then the total has neither addend's sign."""
    before = step("subtract", total, term)
    signs = step(
        "bitwise_and", step("bitwise_xor", total, before), step("bitwise_xor", total, term)
    )
    return step(
        "logical_or", step("less", signs, 0), step("equal", step("minimum", total, term), _NAT)
    )


def cumsum(a: Any, axis: int | None, out: Out, device: str | None) -> Any:
    a = operand(a)
    ticks = _ticks(a) if axis is not None and a.ndim else _ticks(a).ravel()
    totals = _scan.cumsum(ticks, axis, device=device)
    is_nat = evaluate(_spoils, totals, ticks, device=device)
    _scan.scan(is_nat, "or", axis, out=is_nat, device=device)
    return _as_durations(_core.ufunc("where", totals, device, _NAT, totals, is_nat), a, out)

"""Reductions and scans of the rows that share a key, in any order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import Streamed, home_of
from gpuprim._ops._create import arange
from gpuprim._ops._operators import operator_name, usual_name
from gpuprim._ops._order_statistics import Quantiles, median_rule, quantile_rule
from gpuprim._ops._runs import key_columns

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpuprim._types import ArrayLike, Operator

ORDER_STATISTICS = ("median", "quantile")
OPERATIONS = (
    *("sum", "mean", "var", "std", "min", "max", "argmin", "argmax"),
    *("first", "last", "count", "any", "all", *ORDER_STATISTICS),
)


def _operation_name(op: str | np.ufunc) -> str:
    name = usual_name(op)
    if isinstance(name, str) and name in (*OPERATIONS, "add"):
        return "sum" if name == "add" else str(name)
    error = ValueError if isinstance(op, str | np.ufunc) else TypeError
    raise error(f"op must be one of {list(OPERATIONS)} or a tuple of them, not {op!r}")


def operation_names(op: str | np.ufunc | Sequence[str | np.ufunc]) -> tuple[str, ...]:
    given: Any = op if isinstance(op, tuple | list) else (op,)
    if not given:
        raise ValueError("op must name at least one operation")
    return tuple(map(_operation_name, given))


def _rules(names: tuple[str, ...], dtype: Any, q: Any, skipna: bool) -> dict[str, Quantiles]:
    if q is None and "quantile" in names:
        raise TypeError("op='quantile' needs q=, a number or a sequence of numbers from 0 to 1")
    if q is not None and "quantile" not in names:
        raise TypeError(f"q= is only for op='quantile', but op has {', '.join(names)}")
    rules = {"median": median_rule(dtype, skipna)} if "median" in names else {}
    return rules if q is None else rules | {"quantile": quantile_rule(dtype, q, "linear", skipna)}


def group_reduce(
    keys: ArrayLike | tuple[ArrayLike, ...],
    values: ArrayLike,
    op: str | np.ufunc | Sequence[str | np.ufunc] = "sum",
    *,
    skipna: bool = False,
    ddof: float = 0,
    q: ArrayLike | None = None,
    length: int | None = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The sorted distinct keys, and a reduction of each one's rows. It waits for their number.

    A tuple of key columns gives a tuple back, and so does a tuple of operations. With `skipna`,
    every operation sees only the values that are not NaN. "quantile" takes `q`, whose dimensions
    come first. With `length`, the keys are codes below it: each gets a row, and nothing waits.
    Its bits are the same everywhere, and those of sums, means, variances and quantiles are the
    same for any order of the rows.

    >>> gp.group_reduce([7, 3, 7], [1.0, 2.0, 4.0], ("count", "mean"))
    (array([3, 7]), (array([1, 2]), array([2. , 2.5])))
    >>> gp.group_reduce([7, 3, 7], [1.0, 2.0, 4.0], "quantile", q=0.25)
    (array([3, 7]), array([2.  , 1.75]))
    """
    several, names = key_columns(keys), operation_names(op)
    others = tuple(name for name in dict.fromkeys(names) if name not in ORDER_STATISTICS)
    if length is not None and not others:
        others = ("count",)  # which checks the codes
    with Streamed(values) as (rows,):
        rules = _rules(names, rows.dtype, q, bool(skipna))
        request = others, bool(skipna), ddof, length, tuple(rules.values())
        found = _core.group_reduce(several or (keys,), bool(several), rows, device, *request)
    first = len(found) - len(others) - len(rules)
    groups, totals = found[:first], dict(zip((*others, *rules), found[first:], strict=True))
    for name, rule in rules.items():
        totals[name] = totals[name].reshape(*rule.q.shape, totals[name].shape[1], *rows.shape[1:])
    if length is not None:
        home = home_of(found[0])
        groups = (np.arange(length) if home is None else arange(length, device=home),)
    results = tuple(
        totals[name].copy() if name in names[:k] else totals[name] for k, name in enumerate(names)
    )
    return groups if several else groups[0], results if isinstance(op, tuple | list) else results[0]


def group_scan(
    keys: ArrayLike | tuple[ArrayLike, ...],
    values: ArrayLike,
    op: Operator = "add",
    *,
    exclusive: bool = False,
    device: str | None = None,
) -> Any:
    """Scans the rows of each key along axis 0, and leaves every row in its place. It waits.

    `keys` may be a tuple of columns. The operators and dtypes are those of `segmented_scan`. Each
    group of an exclusive scan starts with the operator's identity.
    Its bits are the same everywhere.

    >>> gp.group_scan([7, 3, 7, 3, 7], [1, 2, 3, 4, 5])
    array([1, 2, 4, 6, 9])
    """
    several = key_columns(keys)
    return _core.group_scan(
        several or (keys,), bool(several), values, device, operator_name(op), bool(exclusive)
    )

"""Reductions of the rows that share a key, in any order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._operands import home_of
from gpuprim._ops._create import arange
from gpuprim._ops._runs import key_columns

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpuprim._types import ArrayLike

OPERATIONS = (
    *("sum", "mean", "var", "std", "min", "max", "argmin", "argmax"),
    *("first", "last", "count", "any", "all"),
)


def operation_names(op: str | Sequence[str]) -> tuple[str, ...]:
    given = tuple(op) if isinstance(op, tuple | list) else (op,)
    if not given:
        raise ValueError("op must name at least one operation")
    for name in given:
        if not isinstance(name, str) or name not in (*OPERATIONS, "add"):
            error = ValueError if isinstance(name, str) else TypeError
            raise error(f"op must be one of {list(OPERATIONS)} or a tuple of them, not {name!r}")
    return tuple("sum" if name == "add" else str(name) for name in given)


def group_reduce(
    keys: ArrayLike | tuple[ArrayLike, ...],
    values: ArrayLike,
    op: str | Sequence[str] = "sum",
    *,
    skipna: bool = False,
    ddof: float = 0,
    length: int | None = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The sorted distinct keys, and a reduction of each one's rows. It waits for their number.

    A tuple of key columns gives a tuple back, and so does a tuple of operations. With `skipna`,
    every operation sees only the values that are not NaN. With `length`, the keys are codes below
    it: each gets a row, and nothing waits. Its bits are the same everywhere, and those of sums,
    means and variances are the same for any order of the rows.

    >>> gp.group_reduce([7, 3, 7], [1.0, 2.0, 4.0], ("count", "mean"))
    (array([3, 7]), (array([1, 2]), array([2. , 2.5])))
    """
    several, names = key_columns(keys), operation_names(op)
    distinct = tuple(dict.fromkeys(names))
    found = _core.group_reduce(
        several or (keys,), bool(several), values, distinct, bool(skipna), ddof, length, device
    )
    groups, totals = (
        found[: -len(distinct)],
        dict(zip(distinct, found[-len(distinct) :], strict=True)),
    )
    if length is not None:
        home = home_of(found[0])
        groups = (np.arange(length) if home is None else arange(length, device=home),)
    results = tuple(
        totals[name].copy() if name in names[:k] else totals[name] for k, name in enumerate(names)
    )
    return groups if several else groups[0], results if isinstance(op, tuple | list) else results[0]

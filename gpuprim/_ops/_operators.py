"""The `op` argument, which has the same names in every function that takes it."""

from __future__ import annotations

from typing import Any

import numpy as np

import gpuprim

UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_NAMES: dict[str | np.ufunc, str] = {"sum": "add", "prod": "mul"}
_NAMES |= {spelling: name for name, ufunc in UFUNCS.items() for spelling in (name, ufunc)}
# These reduce, but have no scan.
_ONLY_REDUCTIONS = ("mean", "argmin", "argmax")


def usual_name(op: Any) -> Any:
    """The one name of an operator that has several. Anything else comes back as it is."""
    return _NAMES.get(op, op) if isinstance(op, str | np.ufunc) else op


def _as_operator(op: Any, names: list[str]) -> gpuprim.Operator:
    if isinstance(op, gpuprim.Operator):
        return op
    error = ValueError if isinstance(op, str | np.ufunc) else TypeError
    raise error(f"op must be one of {names}, its NumPy ufunc or an Operator, not {op!r}")


def operator_name(op: str | np.ufunc | gpuprim.Operator) -> str | gpuprim.Operator:
    if isinstance(op, str | np.ufunc) and op in _NAMES:
        return _NAMES[op]
    return _as_operator(op, ["sum", "prod", *UFUNCS])


def reduction_name(
    op: str | np.ufunc | gpuprim.Operator, initial: Any = None, dtype: Any = None, where: Any = True
) -> str | gpuprim.Operator:
    """As `operator_name`, with more names. It refuses the arguments that mean nothing to those."""
    if isinstance(op, str | np.ufunc) and op in _NAMES:
        return _NAMES[op]
    if not isinstance(op, str) or op not in _ONLY_REDUCTIONS:
        return _as_operator(op, ["sum", "prod", *UFUNCS, *_ONLY_REDUCTIONS])
    if initial is not None:
        raise TypeError(f"op={op!r} does not take initial=")
    if op != "mean" and (dtype is not None or where is not True):
        raise TypeError(f"op={op!r} does not take {'where' if dtype is None else 'dtype'}=")
    return op

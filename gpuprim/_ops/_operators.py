"""The `op` argument of reduce and scan."""

from __future__ import annotations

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
_NAMES = {spelling: name for name, ufunc in UFUNCS.items() for spelling in (name, ufunc)}


def operator_name(op: str | np.ufunc | gpuprim.Operator) -> str | gpuprim.Operator:
    known = isinstance(op, str | np.ufunc)
    if known and op in _NAMES:
        return _NAMES[op]
    if isinstance(op, gpuprim.Operator):
        return op
    error = ValueError if known else TypeError
    raise error(f"op must be one of {list(UFUNCS)}, its NumPy ufunc or an Operator, not {op!r}")

"""What NumPy says that a call should give, and how far a float may be from it."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from samples import BFLOAT16, is_inexact

from gpuprim.testing import assert_matches

UFUNCS = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
SUMS = {"sum", "nansum", "mean", "nanmean", "cumsum", "nancumsum", "dot", "vecdot", "add"}
PRODUCTS = {"prod", "nanprod", "cumprod", "nancumprod", "mul"}
SPREADS = {"var", "std", "nanvar", "nanstd"}


@dataclass
class Expected:
    dtype: np.dtype
    values: np.ndarray
    tolerance: np.ndarray | None = None  # or else exact


def identity(op, dtype):
    if op not in ("min", "max"):
        return np.array(UFUNCS[op].identity).astype(dtype)
    if is_inexact(dtype):
        ends = [-np.inf, np.inf]
    elif dtype.kind in "mM":
        ends = [1 - 2**63, 2**63 - 1]
    else:
        ends = [False, True] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    return np.array(ends[op == "min"], dtype)


def reduce(a, op, axis=None, *, initial=None, **options):
    return UFUNCS[op].reduce(
        a, axis, **options, **({} if initial is None else {"initial": initial})
    )


def scan(a, op="add", axis=None, *, exclusive=False, reverse=False, initial=None, dtype=None):
    if axis is None or a.ndim == 0:
        a, axis = a.ravel(), 0
    dtype = UFUNCS[op].accumulate(a, axis, dtype).dtype
    lines = np.moveaxis(a, axis, 0)[:: -1 if reverse else 1].astype(dtype)
    first = np.full(
        (1, *lines.shape[1:]), identity(op, dtype) if initial is None else initial, dtype
    )
    running = UFUNCS[op].accumulate(np.concatenate([first, lines]), 0, type(dtype))
    return np.moveaxis(
        (running[:-1] if exclusive else running[1:])[:: -1 if reverse else 1], 0, axis
    )


def widen(a, result):
    """Converts to a type whose own rounding does not matter to a result of this dtype."""
    wide = np.longdouble if result.char in "dD" else np.float64
    return a.astype(np.result_type(wide, np.complex64) if a.dtype.kind == "c" else wide)


def expect(name, arrays, options):
    function = {"reduce": reduce, "scan": scan}.get(name) or getattr(np, name)
    if any(a.dtype == BFLOAT16 for a in arrays) and len({a.dtype for a in arrays}) == 1:
        # It follows float16's rules, and few of NumPy's functions know it.
        dtype = np.asarray(function(*(a.astype("f2") for a in arrays), **options)).dtype
        dtype = BFLOAT16 if dtype == "f2" and "dtype" not in options else dtype
        plain = np.asarray(function(*(a.astype("f4") for a in arrays), **options))
    else:
        plain = np.asarray(function(*arrays, **options))
        dtype = plain.dtype.newbyteorder("=") if plain.dtype.kind != "V" else plain.dtype
    kind = options.get("op", "add" if name == "scan" else name)
    if not is_inexact(dtype) or kind not in {*SUMS, *PRODUCTS, *SPREADS}:
        return Expected(dtype, plain.astype(dtype))

    options = dict(options)
    if options.pop("dtype", None) is not None and kind not in SPREADS:
        arrays = [a.astype(dtype) for a in arrays]
    wide = [widen(a, dtype) for a in arrays]
    values = np.asarray(function(*wide, **options))
    stored = ml_dtypes.finfo(dtype)
    eps = min(float(stored.eps), float(np.finfo("f4").eps))
    if kind in SUMS:
        if options.get("initial") is not None:
            options["initial"] = abs(options["initial"])
        tolerance = 64 * eps * np.asarray(function(*map(np.abs, wide), **options))
    else:
        tolerance = (2 * arrays[0].size + 2 if kind in PRODUCTS else 64) * eps * np.abs(values)
    if dtype.itemsize == 2:
        tolerance = tolerance + float(stored.eps) / 2 * np.abs(values)
        overflows = np.abs(values) - tolerance > float(stored.max)
        values = np.where(overflows, values * np.inf, values)
    return Expected(dtype, values, tolerance + float(stored.smallest_subnormal))


def assert_close(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.values.shape)
    assert_matches(got, expected.values, rtol=0, atol=expected.tolerance)


# The most units in the last place that docs/numerics.md allows each elementary function.
ULPS = {
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p"], 2),
    **dict.fromkeys(["sin", "cos", "tan", "cbrt", "hypot", "power"], 2),
    **dict.fromkeys(["arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"], 4),
    **dict.fromkeys(["arcsinh", "arccosh", "arctanh"], 4),
}

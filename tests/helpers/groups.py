"""Groups in plain Python, and their reductions in exact arithmetic."""

import contextlib
import math
from fractions import Fraction

import numpy as np
from samples import sample, with_nans
from support import assert_same_bits

import gpuprim as gp
from gpuprim import _core

EXACT = ("min", "max", "argmin", "argmax", "first", "last", "count", "any", "all")
OPERATIONS = ("sum", "mean", "var", "std", *EXACT)


def scattered(rows, groups, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(-(2**63), 2**63, groups)[rng.integers(0, groups, rows)]


def values_like(shape, dtype, seed=0):
    dtype = np.dtype(dtype)
    if dtype.kind not in "mM":
        return (
            with_nans(sample(shape, dtype, seed), 0.03)
            if dtype.kind in "fcV"
            else sample(shape, dtype, seed)
        )
    ticks = np.random.default_rng(seed).integers(-40, 40, shape) * 10**9
    return np.where(ticks == 10**9, np.iinfo("i8").min, ticks).view(dtype)


def of_every_size(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(rows) * 2.0 ** rng.integers(-150, 150, rows)


def is_nan(values):
    return values != values


def rows_by_group(*columns):
    """The rows of each group, with the groups in their order."""
    places = [zip(is_nan(c).tolist(), _comparable(c).tolist(), strict=True) for c in columns]
    rows = {}
    for row, key in enumerate(zip(*places, strict=True)):
        rows.setdefault(tuple((nan, 0 if nan else x) for nan, x in key), []).append(row)
    return [np.array(rows[key]) for key in sorted(rows)]


def _comparable(column):
    if column.dtype.kind in "mM":
        return column.astype("i8")
    return column.astype("f4") if column.dtype.kind == "V" else column


def key_of_each(column, groups):
    """A zero is +0.0, and a NaN is np.nan."""
    keys = column[np.array([rows[0] for rows in groups], int)].astype(
        column.dtype.newbyteorder("=")
    )
    if keys.dtype.kind in "fV":
        keys[is_nan(keys)] = np.nan
        keys[keys == 0] = 0
    return keys


def exact_moment(values, op, ddof=0):
    """Of finite real numbers, as a Fraction. For "std" it is the variance."""
    terms = [Fraction(x) for x in _comparable(values).tolist()]
    if op == "sum":
        return sum(terms)
    mean = sum(terms) / len(terms)
    return (
        mean
        if op == "mean"
        else sum((x - mean) ** 2 for x in terms) / (len(terms) - Fraction(ddof))
    )


def assert_near_exact(got, values, op, ddof=0):
    """The bounds of docs/groups.md, for values whose bits all lie within a sum's window."""
    exact = exact_moment(values, op, ddof)
    wanted = math.sqrt(exact) if op == "std" else float(exact)
    with np.errstate(over="ignore"):
        rounded = np.asarray(wanted).astype(got.dtype)
    if got == rounded:
        return
    ulp = abs(float(np.spacing(abs(rounded))))
    error = abs(Fraction(float(got)) - (Fraction(wanted) if op == "std" else exact))
    assert error <= Fraction(ulp) * {"sum": 0.5, "mean": 0.501}.get(op, 3), (op, got, wanted)


def everywhere(function, keys, *arrays, **options):
    """The default engine's results, having checked that other routes give their bits."""

    def resident(given):
        return tuple(map(resident, given)) if isinstance(given, tuple) else gp.to_device(given)

    result = function(keys, *arrays, **options)
    assert_same_results(function(resident(keys), *map(resident, arrays), **options), result)
    if gp.get_device() != "cpu":
        assert_same_results(function(keys, *arrays, **options, device="cpu"), result)
    return result


def assert_same_results(got, wanted):
    if not isinstance(wanted, tuple):
        return assert_same_bits(got, wanted)
    for pair in zip(got, wanted, strict=True):
        assert_same_results(*pair)


@contextlib.contextmanager
def keys_that_collide(count, seed=12345):
    """Gives int64 keys that all start at the first bucket of each new table, until it gets another
    seed. The first one's hash is 0, which stands for a vacant slot."""

    def unshift(x, by):
        return x ^ x >> by ^ x >> 2 * by

    def key_with_hash(x):
        x = unshift(x, 31) * pow(0x94D049BB133111EB, -1, 2**64) % 2**64
        x = unshift(x, 27) * pow(0xBF58476D1CE4E5B9, -1, 2**64) % 2**64
        return unshift(x, 30) ^ seed

    _core.set_hash_seed(seed)
    try:
        yield np.array([key_with_hash(x) for x in range(count)], "u8").view("i8")
    finally:
        _core.set_hash_seed(0)

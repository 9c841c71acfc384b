"""Rolling windows, one at a time and in exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np

OPERATIONS = ["sum", "mean", "var", "std", "min", "max", "median", "count"]


def bounds_of(length, window, center=False, times=None, offsets=None):
    """The first position and the end of each window."""
    cuts = sorted({0, length, *([] if offsets is None else map(int, offsets))})
    exact = None if times is None else [Fraction(time) for time in times.tolist()]
    for start, stop in itertools.pairwise(cuts):
        first = start
        for at in range(start, stop):
            if times is None:
                end = at + 1 + (window - 1) // 2 * center
                yield max(end - window, start), min(end, stop)
                continue
            while exact[first] <= exact[at] - Fraction(window):
                first += 1
            yield first, at + 1


def _exact(values, op, ddof):
    """The statistic of finite values, and the size that its error is relative to."""
    terms, count = list(map(Fraction, values)), len(values)
    if op in ("sum", "mean"):
        share = 1 if op == "sum" else count
        return sum(terms) / share, sum(map(abs, terms)) / share
    if op in ("var", "std"):
        mean = sum(terms) / count
        variance = sum((term - mean) ** 2 for term in terms) / (count - Fraction(ddof))
        return (variance if op == "var" else math.sqrt(variance),) * 2
    middle = sorted(terms)[(count - 1) // 2 : count // 2 + 1]
    return sum(middle) / len(middle), max(map(abs, middle)) / 32


def assert_window(got, values, op, min_count, ddof=0):
    """`got` is a NumPy scalar, and `values` a list of Python's numbers."""
    values = [value for value in values if value == value]
    if op == "count":
        assert got == len(values)
    elif len(values) < max(min_count, op != "sum") or (
        op in ("var", "std") and len(values) <= ddof
    ):
        assert np.isnan(got)
    elif op in ("min", "max"):
        assert got.item() == {"min": min, "max": max}[op](values)
    elif not all(map(math.isfinite, values)):
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(float(got), getattr(np, op)(values), rtol=1e-2)
    elif got.dtype.kind in "iu":
        assert (int(got) - sum(values)) % 2**64 == 0
    else:
        wanted, size = _exact(values, op, ddof)
        rounding = {2: 2.0**-8}.get(got.itemsize, 0) * abs(wanted) + 2.0**-24 * (got.itemsize == 2)
        eps = 2.0**-52 if got.itemsize == 8 else 2.0**-23
        assert abs(Fraction(float(got)) - Fraction(wanted)) <= 64 * eps * size + rounding


def assert_rolled(got, line, window, op, min_count=None, ddof=0, most=40, **bounds):
    """Checks both ends of the line, and a sample of the rest."""
    assert got.shape == line.shape
    if min_count is None:
        min_count = window if bounds.get("times") is None else 1
    values = (line if line.dtype.kind in "biu" else line.astype(float)).tolist()
    windows = list(bounds_of(len(line), window, **bounds))
    places = np.random.default_rng(len(line)).permutation(len(line))[:most]
    for at in {*places, 0, len(line) - 1} if len(line) else ():
        assert_window(got[at], values[slice(*windows[at])], op, min_count, ddof)

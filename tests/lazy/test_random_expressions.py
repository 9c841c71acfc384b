"""Random expressions, compared bit for bit with the same steps done one at a time."""

import random
import warnings

import numpy as np
import pytest
from lazies import OnDisk
from samples import BOOL, FLOAT8, LAYOUTS, NUMBERS, TIMES, sample, with_nans
from support import assert_same_bits, device_view, simulated

import gpuprim as gp
from gpuprim import _core

COMMON = [BOOL, *map(np.dtype, ["i4", "i8", "f4", "f4", "f4", "f8"])]
UFUNCS = [getattr(gp, name) for name in _core.ufunc_names if name not in ("where", "clip")]
USUAL = [gp.add, gp.subtract, gp.multiply, gp.greater, gp.absolute, gp.maximum, gp.divide]
CONSTANTS = [2, 3, -1, 0.5, 2.0, 1e300, 300, 1j, True, np.float32(1.5), np.int8(7), np.array(2.5)]
SHAPES = [(), (1,), (5000,), (3, 2100), (2100, 3), (70, 67), (5, 1, 130), (4, 9, 7, 11), (0, 5)]
ENDINGS = ["sum", "mean", "var", "max", "argmin", "any", "nanmean", "prod", "minmax", "cumsum"]
ENDINGS += ["count_nonzero", "median", "sort", "flatnonzero"]


def source(rng, shape, dtypes, place):
    """The pair of an array and its LazyArray."""
    if rng.random() < 0.3:
        shape = tuple(n if rng.random() < 0.6 else 1 for n in shape[rng.randint(0, len(shape)) :])
    values = with_nans(sample(shape, rng.choice(dtypes), rng.randrange(99)), rng.choice([0, 0.01]))
    if values.dtype.kind in "iu" and rng.random() < 0.5:
        values = np.asarray(values % 5)
    if place == "disk" and rng.random() < 0.7:
        chunks = tuple(rng.randint(1, max(n, 1)) for n in shape)
        return values, gp.lazy(OnDisk(values, rng.choice([chunks, None])))
    values = LAYOUTS[rng.choice(["c"] * 8 + list(LAYOUTS)) if shape else "c"](values)
    if place == "device" and rng.random() < 0.9:
        values = gp.to_device(values) if values.dtype in FLOAT8 else device_view(values)
    return values, gp.lazy(values)


def step(rng, dtypes):
    """A function of arrays, and their number."""
    kind, dtype = rng.random(), rng.choice(dtypes)
    if kind < 0.8:
        function = rng.choice(UFUNCS if kind < 0.3 else USUAL)
        return function, getattr(np, function.__name__).nin
    return rng.choice(
        [
            (lambda x: gp.astype(x, dtype), 1),
            (gp.where, 3),
            (gp.clip, 3),
            (lambda x: gp.power(x, 2), 1),
            (lambda x: gp.round(x, 1), 1),
            (gp.nan_to_num, 1),
        ]
    )


def view(rng, shape):
    """A basic index or a transposition."""
    if rng.random() < 0.3:
        axes = rng.sample(range(len(shape)), len(shape))
        return lambda x: x.transpose(axes)
    key = [
        rng.choice([slice(None), slice(1, None), slice(None, None, -1), slice(n // 3, None, 2)])
        if n == 0 or rng.random() < 0.9
        else rng.randrange(-n, n)
        for n in shape
    ]
    key.insert(rng.randint(0, len(key)), None if rng.random() < 0.2 else ...)
    return lambda x: x[(*key, ...) if ... not in key else tuple(key)]


def outcome(function, *operands, **options):
    """The result, or the type of the error that the operands' dtypes or shapes cause."""
    try:
        return function(*operands, **options)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


def grow(rng, place):
    """Pairs of a computed array and the expression for it."""
    shape, dtypes = rng.choice(SHAPES), rng.choice([COMMON, COMMON, NUMBERS + TIMES + FLOAT8])
    pairs = [source(rng, shape, dtypes, place) for _ in range(rng.choice([1, 2, 2, 3, 9]))]
    for _ in range(rng.choice([1, 2, 4, 12, 40])):
        function, count = step(rng, dtypes)
        chosen = [rng.choice(pairs[-3:]), *(rng.choice(pairs) for _ in range(count - 1))]
        if count > 1 and rng.random() < 0.3:
            chosen[rng.randrange(1, count)] = (rng.choice(CONSTANTS),) * 2
        if count == 2 and rng.random() < 0.5:
            chosen.reverse()
        if function is gp.power and np.dtype(getattr(chosen[1][0], "dtype", "?")).kind == "i":
            continue  # a negative exponent is an error of the values
        given, lazies = zip(*chosen, strict=True)
        if isinstance(eager := outcome(function, *given), type):
            assert outcome(function, *lazies) is eager
            continue
        lazy = function(*lazies)
        assert (type(lazy), lazy.shape, lazy.dtype) == (gp.LazyArray, eager.shape, eager.dtype)
        pairs.append((eager, lazy))
    return pairs


def assert_same(got, wanted):
    if isinstance(wanted, type):
        assert got is wanted
    elif isinstance(wanted, tuple):
        assert_same(got[0], wanted[0])
        assert_same(got[1], wanted[1])
    else:
        assert isinstance(got, gp.DeviceArray) == isinstance(wanted, gp.DeviceArray)
        assert_same_bits(got, wanted)


def check_one(seed, place):
    rng = random.Random(f"{seed} {place}")
    gp.configure(chunk_bytes=rng.choice([None, None, 2**11, 2**14]))
    pairs = grow(rng, place)
    eager, lazy = pairs[-1]
    mask = next((p for p in pairs if p[0].dtype == bool and p[0].shape == eager.shape), None)
    if rng.random() < 0.4:
        take = view(rng, eager.shape)
        eager, lazy, mask = take(eager), take(lazy), mask and (take(mask[0]), take(mask[1]))
    assert_same(lazy.compute(), eager.astype(eager.dtype))
    for name in rng.sample(ENDINGS, 3):
        options = {} if name == "flatnonzero" else {"axis": rng.choice([None, *range(eager.ndim)])}
        wheres = [{}, {}]
        if mask and name in ("sum", "mean", "var", "any", "prod"):
            wheres = [{"where": x} for x in mask]
        wanted, got = (
            outcome(getattr(gp, name), x, **options, **where)
            for x, where in zip((eager, lazy), wheres, strict=True)
        )
        assert_same(got, wanted)


@pytest.mark.parametrize("place", ["host", "device", "disk"])
@pytest.mark.parametrize("batch", [simulated(0), *range(1, 8)])
def test_random_expressions(batch, place, engine, request):
    count = request.config.getoption("--examples") // (10 if batch == 0 else 2)
    for seed in range(batch * 10**6, batch * 10**6 + count):
        try:
            with warnings.catch_warnings(action="ignore"):
                check_one(seed, place)
        except BaseException as error:
            error.add_note(f"check_one({seed}, {place!r})")
            raise

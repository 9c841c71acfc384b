"""The order of operations, and everything that must not affect it."""

import functools
import hashlib
import itertools
import json
import os

import numpy as np
import pytest
from reference import ULPS
from samples import COMPLEX, FLOATS, sample, shifted
from support import DATA, assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

DIGESTS = DATA / "digests.json"


def documented_scan(values):
    """The scan along axis 0 as docs/numerics.md states it."""
    result, positions = values.copy(), np.arange(len(values))
    for half in (2**level for level in range(len(values).bit_length())):
        right = positions[positions & half != 0]
        result[right] = result[(right & -half) - 1] + result[right]
    return result


@pytest.mark.simulated
@pytest.mark.parametrize("shape", [(7,), (1000,), (300_007,), (5003, 3), (1100, 300)], ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_the_documented_order(shape, dtype):
    values = sample(shape, dtype)
    expected = documented_scan(values)
    assert_same_bits(run_everywhere(gp.cumsum, values, axis=0), expected)
    assert_same_bits(run_everywhere(gp.sum, values, axis=0), expected[-1])
    assert_same_bits(run_everywhere(gp.cumsum, values.T.copy(), axis=-1), expected.T)


def documented_recurrence(a, b, initial):
    """Along axis 0, for factors whose products stay in range."""
    group, result = 128 // b.itemsize, np.empty_like(b)

    @functools.cache
    def block(first, length):
        if length == group:
            factor, offset = a[first], b[first]
            for k in range(first + 1, first + group):
                factor, offset = a[k] * factor, a[k] * offset + b[k]
            return factor, offset
        left, right = block(first, length // 2), block(first + length // 2, length // 2)
        return right[0] * left[0], right[0] * left[1] + right[1]

    for start in range(0, len(b), group):
        y, first = initial, 0
        while first < start:
            length = 2 ** ((start - first).bit_length() - 1)
            factor, offset = block(first, length)
            y, first = factor * y + offset, first + length
        own = 0
        for k in range(start, min(start + group, len(b))):
            y, own = a[k] * y, a[k] * own + b[k]
            result[k] = y + own
    return result


@pytest.mark.simulated
@pytest.mark.parametrize("shape", [(7,), (50,), (40_007,), (5003, 3), (1100, 300)], ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_documented_order_of_a_recurrence(shape, dtype):
    b = sample(shape, dtype)
    a = 1 + b[::-1] / 4096
    got = run_everywhere(gp.linear_recurrence, a, b, axis=0, initial=3)
    assert_same_bits(got, documented_recurrence(a, b, 3))


@pytest.mark.parametrize("chunk_bytes", [1, 24, 100, 4096, 40_000, 2**17, 2**20])
def test_chunk_size(chunk_bytes):
    n = min(chunk_bytes, 2**16)
    calls = [
        lambda a, axis: gp.sum(a, axis),
        lambda a, axis: gp.var(a, axis),
        lambda a, axis: gp.argmax(a, axis),
        lambda a, axis: gp.vecdot(a, a, axis=axis),
        lambda a, axis: gp.cumsum(a, axis),
        lambda a, axis: gp.cumsum(a, axis, dtype="f8"),
        lambda a, axis: gp.scan(a, "add", axis, exclusive=True, reverse=True, initial=0.1),
        lambda a, axis: gp.astype(a, "f2"),
    ]
    for shape in [(11 * n + 37,), (3, 2 * n + 11), (2 * n + 11, 3), (2, 150, n // 50 + 2)]:
        values = sample(shape, "f4")
        for call, axis in itertools.product(calls, range(len(shape))):
            gp.configure(chunk_bytes=None)
            expected = call(values, axis)
            gp.configure(chunk_bytes=chunk_bytes)
            assert_same_bits(call(values, axis), expected)
            assert_same_bits(call(gp.to_device(values), axis), expected)


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_thread_count(threads):
    values = sample((3001, 1001), "f4")
    calls = list(itertools.product([gp.sum, gp.cumsum], [None, 0, 1]))
    expected = [function(values, axis) for function, axis in calls]
    gp.configure(threads=threads)
    for (function, axis), result in zip(calls, expected, strict=True):
        assert_same_bits(function(values, axis), result)


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "c16"])
def test_alignment(dtype):
    values = sample(70_001, dtype)
    for offset in range(1, 16):
        assert_same_bits(gp.cumsum(shifted(values, offset)), gp.cumsum(values))
        assert_same_bits(gp.sum(shifted(values, offset)), gp.sum(values))


@pytest.mark.parametrize("length", [3, 100, 9000])
def test_a_row_does_not_depend_on_the_others(length):
    rows = sample((70, length), "f4")
    for function in (gp.sum, gp.cumsum, gp.std):
        assert_same_bits(function(rows, axis=1)[41], function(rows[41]))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_a_computed_nan_has_one_pattern(dtype):
    every_bit = np.full(dtype.itemsize * 50_000, 0xFF, "u1").view(dtype)
    nan = np.array(complex(np.nan, np.nan) if dtype.kind == "c" else np.nan, dtype)
    for function in [gp.sum, gp.prod, gp.mean, gp.cumsum] + [gp.max, gp.min] * (dtype in FLOATS):
        result = run_everywhere(function, every_bit)
        assert_same_bits(result, np.broadcast_to(nan, result.shape))


def portable_values(dtype):
    """Values near one, made with integer arithmetic so that no library's rounding affects them."""
    counter = np.arange(1, 2 * 601 * 499 + 1, dtype="u8")
    mixed = counter * counter * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)
    values = (1 + (mixed * 2.0**-53 - 0.5) / 64) * np.where(mixed % 3 == 0, -1, 1)
    if dtype.kind == "c":
        values[1::2] /= 256
    values = values.view("c16") if dtype.kind == "c" else values[::2]
    return gp.astype(values.reshape(601, 499), dtype)


def windows(values):
    calls = itertools.product(["mean", "std"], [7, 40, 300], [None, [0, 99, 601]])
    results = [gp.rolling(values, size, op, 0, offsets=offsets) for op, size, offsets in calls]
    return np.stack(results + [gp.ewm_mean(values, 0.1, 0, adjust=a) for a in (False, True)])


def elementary_functions(values):
    spread = gp.multiply(values, gp.astype(np.arange(len(values)) / 256, values.dtype))
    names = [
        name
        for name in ULPS
        if values.dtype.kind != "c" or name not in ("cbrt", "hypot", "arctan2")
    ]
    operands = spread, spread[::-1]
    return np.stack([getattr(gp, name)(*operands[: getattr(np, name).nin]) for name in names])


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_committed_digests(dtype):
    values, found = portable_values(dtype), {}
    for name in ["sum", "prod", "mean", "nanmean", "std", "cumsum", "cumprod", "vecdot"]:
        if name == "vecdot":
            results = [gp.vecdot(values, values[::-1], axis=axis) for axis in (0, 1)]
        else:
            results = [getattr(gp, name)(values, axis=axis) for axis in (None, 0, 1)]
        found[name] = hashlib.sha256(b"".join(r.tobytes() for r in results)).hexdigest()[:16]
    offsets, totals = np.array([0, 0, 3, 100, 101, 601]), np.zeros((7, 499), dtype)
    gp.add_at(totals, np.arange(601) % 7, values)
    moments = "sum", "mean", "std"
    for name, result in [
        ("segmented_reduce", gp.segmented_reduce(values, offsets)),
        ("segmented_scan", gp.segmented_scan(values, offsets)),
        ("linear_recurrence", gp.linear_recurrence(values.ravel()[::-1], values.ravel())),
        ("add_at", totals),
        ("group_reduce", np.stack(gp.group_reduce(np.arange(601) % 7, values, moments)[1])),
        ("group_scan", gp.group_scan(np.arange(601) ** 2 % 7, values)),
        *([] if dtype.kind == "c" else [("windows", windows(values[:, :2]))]),
        ("elementary", elementary_functions(values[:2].ravel())),
    ]:
        found[name] = hashlib.sha256(result.tobytes()).hexdigest()[:16]
    committed = json.loads(DIGESTS.read_text())
    if os.environ.get("GPUPRIM_WRITE_DIGESTS"):
        DIGESTS.write_text(json.dumps(committed | {str(dtype): found}, indent=2) + "\n")
    assert found == committed.get(str(dtype))

"""linear_recurrence, against a serial loop in a wider type."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from reference import Expected, assert_close, widen
from samples import COMPLEX, FLOAT8, FLOATS, INTEGERS, LAYOUTS, SHAPES, TIMES, edge_lengths, sample
from support import assert_same_bits, device_view, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def fading(shape, dtype, seed=1):
    """Factors of either sign or any phase, at most 0.9 in size."""
    values = sample(shape, "c16" if np.dtype(dtype).kind == "c" else "f8", seed)
    return np.asarray(0.9 * values / np.maximum(abs(values), 1)).astype(dtype)


def serial(a, b, initial):
    result, y = np.empty(b.shape, np.result_type(a, b, initial)), initial
    for k in range(len(b)):
        result[k] = y = a[k] * y + b[k]
    return result


def expected(a, b, dtype, axis=-1, initial=0, reverse=False):
    order = -1 if reverse else 1
    a, b = (np.moveaxis(widen(x, dtype), axis, 0)[::order] for x in np.broadcast_arrays(a, b))
    start = widen(np.asarray(initial), dtype)
    values, sizes = (
        np.moveaxis(x[::order], 0, axis)
        for x in (serial(a, b, start), serial(abs(a), abs(b), abs(start)))
    )
    stored = ml_dtypes.finfo(dtype)
    tolerance = 64 * min(float(stored.eps), 2.0**-23) * sizes + float(stored.smallest_subnormal)
    return Expected(dtype, values, tolerance + float(stored.eps) / 2 * abs(values))


def check(a, b, **options):
    if np.ndim(a) == 0:
        result = run_everywhere(lambda b, **o: gp.linear_recurrence(a, b, **o), b, **options)
    else:
        result = run_everywhere(gp.linear_recurrence, a, b, **options)
    assert_close(result, expected(a, b, result.dtype, **options))
    return result


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_every_dtype_and_length(dtype):
    for length in edge_lengths(np.dtype(f"V{max(2 * dtype.itemsize, 8)}")):
        b = sample(length, dtype)
        assert check(fading(length, dtype), b).dtype == dtype
        assert check(0.75, b, initial=3, reverse=True).dtype == dtype


@pytest.mark.parametrize("shape", [*SHAPES[2:6], *SHAPES[7:]], ids=str)
def test_every_axis(shape):
    a, b = fading(shape, "f4"), sample(shape, "f4")
    for axis in range(len(shape)):
        initial = sample(shape[:axis] + shape[axis + 1 :], "f4", 2)
        check(a, b, axis=axis, initial=initial, reverse=axis == 1)
        check(-0.5, b, axis=axis, initial=initial, reverse=axis == 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    arrays = fading((5, 300, 7), "f4"), sample((5, 300, 7), "f4"), sample((5, 7), "f4")
    wanted = check(*arrays[:2], axis=1, initial=arrays[2])
    for move in (np.asarray, device_view):
        a, b, initial = (move(LAYOUTS[layout](x)) for x in arrays)
        assert_same_bits(gp.linear_recurrence(a, b, 1, initial=initial), wanted)


def test_broadcasting():
    full = (4, 50, 3)
    shapes = [full, (50, 1), (3,), (4, 1, 1), (1,)]
    for one, other in itertools.product(shapes, repeat=2):
        check(fading(one, "f8"), sample(other, "f8"), axis=0)
    check(fading(100, "f4"), np.asarray(2, "f4"))
    assert gp.linear_recurrence([2.0, 2.0, 2.0], 1).tolist() == [1, 3, 7]


def test_the_forms_of_initial():
    b = np.zeros((2, 3))
    for initial in ([1, 2], [[1], [2]], gp.to_device([1.0, 2.0])):
        assert np.asarray(gp.linear_recurrence(2, b, initial=initial))[:, -1].tolist() == [8, 16]
    for initial in (1, np.float32(1), np.ones(()), [1], gp.ones(())):
        assert np.asarray(gp.linear_recurrence(2, b, initial=initial))[:, -1].tolist() == [8, 8]


def test_a_constant_factor_gives_the_bits_of_an_array_of_it():
    b = sample(70_001, "f4")
    wanted = gp.linear_recurrence(np.full(b.shape, 0.99, "f4"), b)
    for a in (0.99, np.float32(0.99), gp.full((), 0.99, "f4")):
        assert_same_bits(gp.linear_recurrence(a, b), wanted)


@pytest.mark.parametrize(
    ("a", "b", "initial", "dtype"),
    [
        (2, np.ones(3, "i8"), 0, "f8"),
        (0.5, np.ones(3, "f2"), 1.0, "f2"),
        (np.float64(0.5), np.ones(3, "f4"), 0, "f8"),
        (np.ones(3, "f2"), np.ones(3, "i2"), 0, "f4"),
        (1j, np.ones(3, "f4"), 0, "c8"),
        (0.5, np.ones(3, "f4"), 1j, "c8"),
        (0.5, np.ones(3, "f4"), np.float64(1), "f8"),
        (np.ones(3, bool), np.ones(3, "f4"), 2**70, "f4"),
    ],
)
def test_promotion(a, b, initial, dtype):
    result = gp.linear_recurrence(a, b, initial=initial)
    assert_close(result, expected(a, b, np.dtype(dtype), initial=initial + 0.0))


def test_the_dtype_is_that_of_the_same_arithmetic_in_numpy():
    dtypes = ["?", "i1", "u2", "i4", "f2", "f4", "f8", "c8", "c16"]
    operands = [2, 0.5, 1j, True, *(np.ones(1, dtype) for dtype in dtypes)]
    for a, b, initial in itertools.product(operands, repeat=3):
        if np.ndim(a) + np.ndim(b) > 0:
            assert gp.linear_recurrence(a, b, initial=initial).dtype == (b / a + initial).dtype


def test_bfloat16_is_promoted_as_float16_is():
    b = np.ones(1, ml_dtypes.bfloat16)
    for other, dtype in [("i1", b.dtype), ("i2", "f4"), ("f2", "f4"), ("c8", "c8"), ("i4", "f8")]:
        assert gp.linear_recurrence(np.ones(1, other), b).dtype == dtype
        assert gp.linear_recurrence(2, b, initial=np.ones((), other)).dtype == dtype


def test_a_scalar_factor_beside_an_array_of_initial_values():
    for a in (np.float32(2), np.array(2, ">i2"), np.array(2, ml_dtypes.bfloat16)):
        result = gp.linear_recurrence(a, np.zeros((2, 3), "f4"), initial=np.float32([1, 2]))
        assert_same_bits(result, np.float32([[2, 4, 8], [4, 8, 16]]))


def test_a_long_memory_stays_accurate():
    result = run_everywhere(gp.linear_recurrence, np.ones(2**21, "f4"), np.full(2**21, 0.1, "f4"))
    np.testing.assert_allclose(result, np.arange(1, 2**21 + 1) * float(np.float32(0.1)), 1e-6)


@pytest.mark.parametrize("chunk_bytes", [1, 100, 4096, 2**17])
def test_chunks_and_threads_do_not_change_the_bits(chunk_bytes):
    n = min(chunk_bytes, 2**14)
    for shape, dtype in itertools.product([(11 * n + 137,), (2 * n + 71, 3)], ["f4", "c16"]):
        a, b = 1 - fading(shape, dtype) / 4096, sample(shape, dtype)
        options = {"axis": 0, "initial": sample(shape[1:], dtype)}
        gp.configure(chunk_bytes=None, threads=None)
        wanted = gp.linear_recurrence(a, b, **options)
        gp.configure(chunk_bytes=chunk_bytes, threads=3)
        assert_same_bits(run_everywhere(gp.linear_recurrence, a, b, **options), wanted)


@pytest.mark.parametrize("move", [np.array, gp.to_device])
def test_out(move):
    a, b = fading(40_001, "f4"), sample(40_001, "f4")
    wanted = gp.linear_recurrence(a, b)
    for which in range(2):
        operands = move(a), move(b)
        assert gp.linear_recurrence(*operands, out=operands[which]) is operands[which]
        assert_same_bits(operands[which], wanted)
    overlapping = move(np.append(b, b[0]))
    assert_same_bits(gp.linear_recurrence(a, overlapping[:-1], out=overlapping[1:]), wanted)
    wide = gp.linear_recurrence(a.astype("f8"), b)
    assert_same_bits(gp.linear_recurrence(a, b, out=move(np.empty(40_001))), wide)


def test_nan_reaches_only_later_values():
    b = np.ones(50_000, "f4")
    b[30_000] = np.nan
    result = run_everywhere(gp.linear_recurrence, np.full_like(b, 0.5), b)
    assert np.isnan(result).tolist() == [False] * 30_000 + [True] * 20_000


def test_empty():
    for shape in [(0,), (0, 3), (3, 0)]:
        assert check(0.5, np.zeros(shape)).shape == shape


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1.0] * 2, [1.0] * 3), {}, ValueError, "broadcast"),
        ((0.5, 1.0), {}, np.exceptions.AxisError, "dimension 0"),
        ((0.5, [1.0], 1), {}, np.exceptions.AxisError, "axis 1"),
        ((0.5, np.ones((2, 3))), {"initial": [1, 2, 3]}, ValueError, r"need \(2,\)"),
        ((0.5, np.ones((2, 3))), {"initial": np.ones((2, 3))}, ValueError, "initial"),
        ((0.5, np.ones(3)), {"initial": np.ones((1, 1))}, ValueError, "initial"),
        ((0.5, np.ones(3)), {"out": np.ones(4)}, ValueError, "out has shape"),
        ((0.5, np.ones(3, TIMES[1])), {}, TypeError, "timedelta"),
        ((0.5, np.ones(3, FLOAT8[1])), {}, TypeError, "float8"),
        (("a", np.ones(3)), {}, TypeError, "U1"),
    ],
)
def test_errors(arguments, options, error, message):
    with pytest.raises(error, match=message):
        gp.linear_recurrence(*arguments, **options)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("shape", [(5003,), (70, 33)], ids=str)
def test_integers_wrap(dtype, shape):
    a, b = sample(shape, dtype, 1) | 1, sample(shape, dtype)
    with np.errstate(over="ignore"):
        wanted = serial(a, b, dtype.type(7)), serial(np.full_like(a, 31), b[::-1], dtype.type(0))
    options = {"axis": 0, "dtype": dtype}
    assert_same_bits(run_everywhere(gp.linear_recurrence, a, b, initial=7, **options), wanted[0])
    assert_same_bits(gp.linear_recurrence(31, b, reverse=True, **options), wanted[1][::-1])


def test_a_rolling_hash_with_pythons_integers():
    text, base, hashes = np.frombuffer(b"ragged data" * 999, "u1"), 2**64 - 59, [-5]
    for byte in text.tolist():
        hashes.append((hashes[-1] * base + byte) % 2**64)
    for factor in (base, -59, base + 2**70, np.int8(-59), gp.asarray(-59)):
        assert gp.linear_recurrence(factor, text, initial=-5, dtype="u8").tolist() == hashes[1:]
    assert gp.linear_recurrence([1, 1], 2**64 + 3, dtype="i8").tolist() == [3, 6]


def test_an_inexact_dtype():
    assert_same_bits(gp.linear_recurrence(0.5, [4, 4], dtype="f4"), np.float32([4, 6]))


@pytest.mark.parametrize(
    ("a", "b", "dtype", "message"),
    [
        (0.5, [1], "i8", "a must be integers"),
        (2, [1.0], "u8", "b must be integers"),
        (1j, [1.0], "f8", "complex dtype"),
        (1, [1], "?", "not bool"),
    ],
)
def test_a_dtype_that_would_lose_the_operands(a, b, dtype, message):
    with pytest.raises(TypeError, match=message):
        gp.linear_recurrence(a, b, dtype=dtype)

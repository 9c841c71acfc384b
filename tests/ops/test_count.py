"""bincount and add_at."""

import _thread
import contextlib
import functools
import itertools
import math
import operator
import threading
import warnings

import ml_dtypes
import numpy as np
import pytest
from reference import Expected, assert_close, widen
from samples import (
    BITWISE,
    FLOAT8,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    TIMES,
    is_inexact,
    keys_of,
    sample,
)
from support import assert_same_bits, check, device_view, run_everywhere

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")

SKEWS = ["uniform", "equal", "sorted", "zipf", "strided"]


def added(target, indices, values, move=np.array, **options):
    result = move(target)
    assert gp.add_at(result, indices, values, **options) is None
    return np.asarray(result)


def expected_sums(target, indices, values):
    values = np.asarray(values)
    if not is_inexact(target.dtype):
        wanted = target.copy()
        np.add.at(wanted, indices, values.astype(target.dtype))
        return Expected(target.dtype, wanted)
    wanted, sizes = widen(target, target.dtype), abs(widen(target, target.dtype))
    np.add.at(wanted, indices, widen(values, target.dtype))
    np.add.at(sizes, indices, abs(widen(values, target.dtype)))
    stored = ml_dtypes.finfo(target.dtype)
    tolerance = 4 * min(float(stored.eps), 2.0**-23) * sizes + float(stored.eps) * abs(wanted)
    return Expected(target.dtype, wanted, tolerance + float(stored.smallest_subnormal))


def check_add(target, indices, values):
    result = added(target, indices, values)
    with warnings.catch_warnings(action="ignore"):
        assert_close(result, expected_sums(target, indices, values))
    resident = gp.to_device(values) if np.ndim(values) else values
    assert_same_bits(added(target, gp.to_device(indices), resident, gp.to_device), result)
    assert_same_bits(added(target, indices, values, gp.to_device), result)
    if gp.get_device() != "cpu":
        assert_same_bits(added(target, indices, values, device="cpu"), result)
    return result


# ---- bincount ----


def test_a_million_increments_over_ten_counters():
    keys = np.arange(10**6) % 10
    assert check("bincount", keys).tolist() == [10**5] * 10
    for dtype, values in itertools.product(["i4", "f4"], [1, np.ones(10**6, "i1")]):
        assert check_add(np.zeros(10, dtype), keys, values).tolist() == [10**5] * 10


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", BITWISE, ids=str)
def test_every_dtype_of_keys(dtype):
    for length in (0, 1, 255, 4096, 4097, 50_001):
        keys = keys_of("uniform", length, 120).astype(dtype)
        wanted = np.bincount(keys.astype(int), minlength=3)
        assert_same_bits(run_everywhere(gp.bincount, keys, minlength=3), wanted)
    keys = sample(5000, dtype)
    inside = keys[(keys >= 0) & (keys < 100)].astype(int)
    assert_same_bits(run_everywhere(gp.bincount, keys, length=100), np.bincount(inside, None, 100))


@pytest.mark.parametrize("skew", SKEWS)
@pytest.mark.parametrize("bins", [1, 256, 383, 384, 5000, 12_287, 12_288, 2**20])
def test_any_number_of_bins_under_any_skew(bins, skew):
    keys = keys_of(skew, 200_003, bins).astype("i4")
    check("bincount", keys, minlength=bins)
    weights = sample(len(keys), "i2")
    assert_same_bits(run_everywhere(gp.bincount, keys, weights), np.bincount(keys, weights))


def test_tens_of_millions_of_bins():
    counts = gp.bincount([5, 2 * 10**7])
    assert (len(counts), counts.nonzero()[0].tolist()) == (20_000_001, [5, 2 * 10**7])


@pytest.mark.parametrize("skew", ["uniform", "equal", "zipf"])
def test_a_large_table_is_counted_in_32_bits(skew):
    bins = 2**21 + 1
    keys = keys_of(skew, 2 * bins + 5, bins).astype("i4")
    keys[-1] = bins - 1
    assert_same_bits(run_everywhere(gp.bincount, keys), np.bincount(keys))


def test_length_drops_what_is_outside():
    keys = np.array([0, -1, 3, 2**32, 2**32 + 1, -(2**63), 2])
    assert run_everywhere(gp.bincount, keys, length=3).tolist() == [1, 0, 1]
    assert run_everywhere(gp.bincount, keys, np.arange(1, 8), length=3).tolist() == [1, 0, 7]
    assert run_everywhere(gp.bincount, keys, length=20_000).sum() == 3
    assert run_everywhere(gp.bincount, keys, length=0).shape == (0,)
    assert_same_bits(gp.bincount([], [], length=2), np.zeros(2))


def test_nothing_to_count():
    assert_same_bits(gp.bincount([]), np.zeros(0, int))
    check("bincount", np.zeros(0, int), np.zeros(0), minlength=2)


def test_odd_bool_bytes():
    assert gp.bincount(np.uint8([0, 2, 128, 1]).view(bool)).tolist() == [1, 3]


@pytest.mark.huge
def test_counts_pass_2_to_the_32():
    counts = gp.bincount(np.zeros(2**32 + 3, np.uint8), length=2)
    assert counts.tolist() == [2**32 + 3, 0]


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", BITWISE + FLOATS, ids=str)
def test_every_dtype_of_weights(dtype):
    keys, weights = keys_of("zipf", 10_001, 50), sample(10_001, dtype)
    result = run_everywhere(gp.bincount, keys, weights, minlength=50)
    assert_close(result, expected_sums(np.zeros(50), keys, weights))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_bincount(layout):
    arrays = keys_of("uniform", 9001, 300).astype("i4"), sample(9001, "f4")
    for move, count in itertools.product([np.asarray, device_view], [1, 2]):
        moved = [move(LAYOUTS[layout](x)) for x in arrays[:count]]
        assert_same_bits(gp.bincount(*moved), gp.bincount(*arrays[:count]))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([2, -1],), {}, ValueError, "one is -1"),
        ((np.int8([-128]),), {}, ValueError, "one is -128"),
        (([1, np.nan],), {}, TypeError, "x must hold integer keys, not float64"),
        (([[1]],), {}, ValueError, "1-d"),
        ((1,), {}, ValueError, "1-d"),
        (([1], [1, 2]), {}, ValueError, "weights have shape"),
        (([1], [1j]), {}, TypeError, "complex"),
        (([1], np.ones(1, TIMES[1])), {}, TypeError, "timedelta"),
        (([1],), {"minlength": -1}, ValueError, "minlength"),
        (([1],), {"minlength": 1.5}, TypeError, "integer"),
        (([1],), {"length": -1}, ValueError, "length"),
        (([1],), {"length": 2, "minlength": 3}, ValueError, "more than"),
        (([2**50],), {}, MemoryError, "bytes"),
        ((np.uint64([2**64 - 1]),), {}, MemoryError, "bins"),
    ],
)
def test_errors_of_bincount(arguments, options, error, message):
    with pytest.raises(error, match=message):
        gp.bincount(*arguments, **options)


# ---- add_at ----


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("rows", [7, 30_000])
def test_every_dtype_of_target(dtype, rows):
    indices = keys_of("zipf", 3001, rows) - rows // 2
    values = sample(3001, dtype, 1) & (indices > 0) if dtype.kind == "b" else sample(3001, dtype, 1)
    check_add(sample(rows, dtype), indices, values)
    check_add(sample(rows, dtype), indices, values[0])
    check_add(sample(rows, dtype), indices, True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_every_dtype_of_indices_and_values(dtype):
    indices = (keys_of("uniform", 999, 100) - 50 * (dtype.kind == "i")).astype(dtype)
    for target in (np.zeros(100, "i4"), np.zeros(5000), np.zeros(300, "c8")):
        check_add(target, indices, sample(999, dtype))


@pytest.mark.parametrize("row", [(1,), (3,), (530,), (4, 5)], ids=str)
@pytest.mark.parametrize("rows", [5, 500])
def test_rows_and_broadcasting(row, rows):
    indices = keys_of("zipf", 120, rows).reshape(30, 4)
    for dtype in ("f4", "i2", "c16"):
        for shape in [(30, 4, *row), row, (30, 1, *[1] * len(row)), ()]:
            check_add(sample((rows, *row), dtype), indices, sample(shape, dtype, 1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [9, 900])
def test_layouts_of_add_at(layout, rows):
    arrays = sample((rows, 2, 3), "c8"), keys_of("zipf", 200, rows), sample((200, 2, 3), "c8")
    wanted = added(*arrays)
    for move in (np.asarray, device_view):
        target, indices, values = (move(LAYOUTS[layout](x)) for x in arrays)
        gp.add_at(target, indices, values)
        assert_same_bits(np.asarray(target).astype("c8"), wanted)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("skew", SKEWS)
def test_the_bits_depend_on_neither_order_nor_chunks(dtype, skew):
    indices = keys_of(skew, 100_001, 9000)
    values = (sample(100_001, "f8") * 10.0 ** (sample(100_001, "i1") // 8)).astype(dtype)
    wanted = check_add(np.zeros(9000, dtype), indices, values)
    order = np.random.default_rng(0).permutation(100_001)
    gp.configure(chunk_bytes=2**15, threads=5)
    assert_same_bits(added(np.zeros(9000, dtype), indices[order], values[order]), wanted)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c16"])
def test_one_value_adds_the_same_bits_however_it_is_given(dtype):
    indices = keys_of("zipf", 10**5, 9) * (np.arange(10**5) % 1000 > 0)
    for value in (1 / 3, np.float32(-0.1), 5e-324, 2**62 + 1, -0.0, 1e308, -np.inf, np.nan):
        target = np.full(10, -0.0, dtype)
        wanted = added(target, indices, np.full(len(indices), value))
        for form in (value, [value], gp.to_device(value), np.broadcast_to(value, len(indices))):
            assert_same_bits(added(target, indices, form, gp.to_device), wanted)
        assert_same_bits(added(target, indices, value), wanted)


def test_broadcast_keys_are_counted_once():
    thirds = added(np.zeros(1), np.zeros(10**5, int), np.full(10**5, 1 / 3))
    for value in ([1 / 3], gp.to_device([1 / 3])):
        assert_same_bits(added(np.zeros(1), np.broadcast_to(0, 10**5), value), thirds)
    keys = np.broadcast_to(2, 2**40)
    assert gp.bincount(keys).tolist() == [0, 0, 2**40]
    assert gp.bincount(keys, np.broadcast_to(0.5, 2**40)).tolist() == [0, 0, 2**39]
    assert added(np.zeros((3, 2), int), keys, [1, -3])[2].tolist() == [2**40, -3 * 2**40]
    grid = np.broadcast_to([[0], [-1], [0]], (3, 2**40))
    assert added(np.zeros(2), grid, [[1], [2], [4]]).tolist() == [5 * 2**40, 2**41]
    check_add(np.zeros(4, "f4"), np.broadcast_to([1, 3, 1], (50, 3)), sample((50, 1), "f4"))
    with pytest.raises(IndexError, match="index 2"):
        gp.add_at(np.zeros(2), keys, 1)
    with pytest.raises(ValueError, match="terms"):
        gp.add_at(np.zeros(1), np.broadcast_to(np.uint8(0), 2**62), 1.0)
    for shape, indices in [((2**40, 0), [5]), ((0, 2**40), [])]:
        assert added(np.zeros(shape), indices, 1).shape == shape
    assert added(np.zeros((2, *[1] * 40)), [1, 1], 2).ravel().tolist() == [0, 4]


@pytest.mark.parametrize(
    ("shape", "strides"), [((4,), (0,)), ((3, 2), (8, 8)), ((2, 3), (8, 0)), ((4,), (4,))], ids=str
)
def test_a_target_whose_elements_overlap_is_refused(shape, strides):
    memory = np.zeros(8)
    target = np.lib.stride_tricks.as_strided(memory, shape, strides)
    with pytest.raises(ValueError, match="overlap"):
        gp.add_at(target, [0, 1], 1.0)
    assert not memory.any()


def test_numbers_that_do_not_fit_the_target():
    for dtype, value in [
        ("i1", 128),
        ("i1", [1, -129]),
        ("u1", np.int64(256)),
        ("u1", -256),
        ("i8", 2**63),
        ("u8", 2**64),
        ("i8", [1, 2**63 + 1]),
    ]:
        target = np.zeros(2, dtype)
        with pytest.raises(OverflowError, match=f"does not fit a, whose dtype is {target.dtype}"):
            gp.add_at(target, [0, 1], value)
        assert not target.any()
    assert added(np.uint8([5, 5]), [0, 1], [-1, 250]).tolist() == [4, 255]
    assert added(np.zeros(2, "u8"), [0, 1], [1, 2**63 + 1]).tolist() == [1, 2**63 + 1]
    assert added(np.zeros(1), [0, 0], 2**70).tolist() == [2**71]


@pytest.mark.parametrize("layout", ["c", "swapped", "misaligned"])
@pytest.mark.parametrize("rows", [300, 10**5])
def test_stopping_add_at_leaves_the_target_unchanged(layout, rows):
    indices, values = keys_of("uniform", 9000, rows), sample(9000, "c8")
    wanted, target = (
        added(np.zeros(rows, "c8"), indices, values),
        LAYOUTS[layout](np.zeros(rows, "c8")),
    )
    for reports in itertools.count():
        left = iter(range(reports))
        gp.configure(chunk_bytes=2**14, progress=lambda *_, left=left: next(left))
        try:
            gp.add_at(target, indices, values)
            break
        except StopIteration:
            assert not target.any()
    assert reports > 1
    assert_same_bits(target.astype("c8"), wanted)


def test_indices_that_another_thread_changes_write_nothing_outside():
    memory, indices, done = np.zeros(3 * 10**5), np.arange(20_000), threading.Event()

    def scramble():
        while not done.is_set():
            np.bitwise_xor(indices, 2**17, out=indices)

    thread = threading.Thread(target=scramble)
    thread.start()
    try:
        for _ in range(100):
            with contextlib.suppress(IndexError):
                gp.add_at(memory[: 10**5], indices, 1.0)
    finally:
        done.set()
        thread.join()
    assert not memory[10**5 :].any()


def test_wide_rows_span_chunks():
    gp.configure(chunk_bytes=2**12)
    check_add(np.zeros((4, 300), "f4"), keys_of("uniform", 150, 4), sample((150, 300), "f4"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_small_bins_are_accurate_beside_huge_ones(dtype):
    limits = np.finfo(dtype)
    scales = np.array([limits.max / 2**20, 1, limits.tiny, limits.smallest_subnormal], dtype)
    indices = np.arange(200_000) % 4
    values = (1 + abs(sample(200_000, dtype))) * scales[indices]
    exact = [math.fsum(values[k::4]) for k in range(4)]
    np.testing.assert_allclose(check_add(np.zeros(4, dtype), indices, values), exact, limits.eps)


def test_many_tiny_terms_beside_a_large_one():
    values = np.append(np.full(2**18, 2.0**-70), 1.0)
    assert gp.bincount(np.zeros(len(values), "u1"), values)[0] == 1 + 2.0**-52


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_one_term_is_added_as_numpy_adds_it(dtype):
    target, values = (sample(20_000, f"u{dtype[1]}", seed).view(dtype) for seed in range(2))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(added(target, np.arange(20_000), values), target + values)


def test_infinities_nan_and_zeros_stay_in_their_bins():
    inf, nan = np.inf, np.nan
    terms = [
        [inf, 1],
        [-inf, 1],
        [inf, -inf],
        [nan, 1],
        [-nan, inf],
        [-0.0, -0.0],
        [0, -0.0],
        [1, -1],
    ]
    result = check_add(np.full(9, -0.0), np.arange(16) // 2, np.ravel(terms))
    assert_same_bits(result, [inf, -inf, nan, nan, nan, -0.0, 0, 0, -0.0])
    assert_same_bits(check_add(np.zeros(2), [1], inf), [0, inf])


@pytest.mark.parametrize("move", [np.array, gp.to_device])
def test_the_target_may_be_an_input(move):
    a = move([1, 2, 0, 0])
    gp.add_at(a, a, a)
    assert np.asarray(a).tolist() == [1, 3, 2, 0]


def test_other_forms_of_indices():
    for indices in (1, -2, [], [[0, 0], [2, 0]], [True, False, True], ([2, 2],)):
        wanted = np.zeros(3)
        np.add.at(wanted, indices, 1.5)
        assert_same_bits(added(np.zeros(3), indices, 1.5), wanted)
    assert added(np.zeros((0, 2)), [], 1).shape == (0, 2)
    assert added(np.zeros((2, 0)), [1], 1).shape == (2, 0)


def test_a_few_indices_into_a_long_array_take_little_memory():
    a = np.zeros((2**13, 2**12), "f4")
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + 2**26)
    gp.add_at(a, [5, -1, 5], np.ones((3, 2**12), "f4"))
    assert a[[5, -1, 6], 9].tolist() == [2, 1, 0]


@pytest.mark.parametrize("move", [np.array, gp.to_device])
@pytest.mark.parametrize("bad", [3, -4, 2**32, -(2**63), np.uint64(2**64 - 1)])
@pytest.mark.parametrize("padding", [1, 300_001])
def test_a_bad_index_changes_nothing(move, bad, padding):
    gp.configure(chunk_bytes=2**18)
    a, indices = move(np.zeros(3)), np.zeros(padding + 1, np.asarray(bad).dtype)
    indices[-1] = bad
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
        gp.add_at(a, move(indices), 1)
    gp.add_at(a, [1], 1)
    assert np.asarray(a).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([0, 0], [0], 1), TypeError, "a must be an array"),
        ((np.broadcast_to(0, 2), [0], 1), ValueError, "read-only"),
        ((np.zeros(()), [0], 1), IndexError, "scalar"),
        ((np.zeros(2), [0.0], 1), IndexError, "float64"),
        ((np.zeros(2), [True], 1), IndexError, "mask"),
        ((np.zeros((2, 2)), ([0], [1], [0]), 1), IndexError, "from 1 to 2 arrays"),
        ((np.zeros(2), [0, 1], [1, 2, 3]), ValueError, "broadcast"),
        ((np.zeros(2, int), [0], 0.5), TypeError, "cannot take float64"),
        ((np.zeros(2), [0], 1j), TypeError, "cannot take complex"),
        ((np.zeros(2, TIMES[1]), [0], 1), TypeError, "timedelta"),
        *[((np.zeros(2, dtype), [0], 1), TypeError, "float8") for dtype in FLOAT8],
    ],
)
def test_errors_of_add_at(arguments, error, message):
    with pytest.raises(error, match=message):
        gp.add_at(*arguments)


def test_a_weighted_count_fails_as_a_plain_one_does():
    for weights in (None, [1.0]):
        with pytest.raises(gp.OutOfMemoryError):
            gp.bincount([2**55], weights)
        with pytest.raises(ValueError, match="tpu"):
            gp.bincount([], weights and [], device="tpu")


# The rows of the target, its dtype, the indices and the values: one for each way through add_at.
UPDATES = {
    "dense": (4, "f4", [0, 1, 1], [1.0, 2.0, 4.0]),
    "sparse": (99, "f4", [0, 1, 1], [1.0, 2.0, 4.0]),
    "one value": (4, "f8", [0, 1, 1], 2),
    "a mask": (2, "f4", [True, True], [1.0, 2.0]),
    "complex": (4, "c8", [0, 1, 1], [1j, 2, 4]),
    "real parts": (4, "c8", [0, 1, 1], [1, 2, 4]),
}


@pytest.mark.parametrize("name", UPDATES)
def test_autograd_sees_that_the_target_changed(name, engine):
    torch = pytest.importorskip("torch")
    if engine != "cpu" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    rows, dtype, indices, values = UPDATES[name]
    target = torch.from_numpy(np.zeros(rows, dtype)).to(engine)
    loss = (torch.ones_like(target, requires_grad=True) * target).abs().sum()
    gp.add_at(target, indices, values)
    assert_same_bits(target.cpu().numpy(), added(np.zeros(rows, dtype), indices, values))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("layout", ["c", "swapped", "misaligned"])
@pytest.mark.parametrize("name", UPDATES)
def test_ctrl_c_in_the_last_step_of_add_at_says_that_it_finished(name, layout, monkeypatch):
    def add_at(*arguments):
        # The signal is pending as the call starts, and one this small only looks at its end.
        steps = [_thread.interrupt_main, functools.partial(real_add_at, *arguments)]
        return list(map(operator.call, steps))[-1]

    rows, dtype, *inputs = UPDATES[name]
    indices, values = map(np.array, inputs)  # NumPy looks for signals as it reads a list
    wanted, real_add_at = added(np.zeros(rows, dtype), indices, values), _core.add_at
    target = LAYOUTS[layout](np.zeros(rows, dtype))
    monkeypatch.setattr(_core, "add_at", add_at)
    with pytest.raises(KeyboardInterrupt) as caught:
        gp.add_at(target, indices, values)
    assert "finished updating" in caught.value.__notes__[-1]
    assert caught.value.result is None
    assert_same_bits(target.astype(dtype), wanted)


@pytest.mark.gpu
@pytest.mark.simulated
def test_the_check_of_device_indices_is_not_cut_into_chunks():
    indices = gp.to_device(np.arange(2**14) % 8)
    target, values = gp.zeros(8, "f4"), gp.to_device(np.ones(2**14, "f4"))

    def launches(chunk_bytes):
        gp.configure(chunk_bytes=chunk_bytes)
        before = gp.stats()["kernel_launches"]
        gp.add_at(target, indices, values)
        return gp.stats()["kernel_launches"] - before

    assert launches(2**12) == launches(2**20)
    assert_same_bits(target.to_numpy(), np.full(8, 2**12, "f4"))

"""topk, which is the start of a stable sort."""

import itertools

import numpy as np
import pytest
from orderings import PATTERNS, keys_like, stable_order
from samples import LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


# From this size on, lines that are much longer than k are cut into groups.
GROUPED_SIZE = 2**20


def check(values, ks, axis=-1, move=gp.to_device):
    arrays, native = [values, move(values)], values.astype(values.dtype.newbyteorder("="))
    for largest in (True, False):
        order = stable_order(values, axis, largest)
        for k, array in itertools.product(ks, arrays):
            best, indices = gp.topk(array, k, axis, largest=largest)
            assert type(best) is type(indices) is type(array)
            assert_same_bits(indices, np.take(order, np.arange(k), axis))
            assert_same_bits(best, np.take_along_axis(native, np.asarray(indices), axis))


def check_in_groups(values, ks):
    """Stacks enough copies of the lines. Each must give what the lines give alone."""
    copies = np.stack([values] * -(-GROUPED_SIZE // values.size))
    for k, largest in itertools.product(ks, (True, False)):
        alone = gp.topk(values, k, largest=largest)
        for array in (copies, gp.to_device(copies)):
            for result, one in zip(gp.topk(array, k, largest=largest), alone, strict=True):
                assert_same_bits(result, np.broadcast_to(one, result.shape))


def check_either_way(values, ks):
    check(values, ks)
    check_in_groups(values, [k for k in ks if 32 * k <= values.shape[-1]])


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    check(keys_like("bits", (7, 60), dtype), [0, 1, 7, 60])
    check_either_way(keys_like("bits", (3, 5001), dtype), [1, 50, 2500, 5000])
    check_either_way(keys_like("bits", 140_001, dtype), [3, 1000, 20_000])


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_patterns(pattern, dtype):
    check_either_way(keys_like(pattern, (5, 4096), dtype), [1, 33, 2000])
    check_either_way(keys_like(pattern, (2, 2**17 + 2**12), dtype), [50, 60_000])


def test_the_best_are_in_the_ragged_end_or_all_in_one_group():
    for where in (slice(-5, None), slice(300, 305)):
        values = np.zeros((2, 10_007), "f4")
        values[:, where] = [[1, 5, 3, 5, 2], [-1, -5, -3, -5, -2]]
        check_either_way(values, [4, 9])


@pytest.mark.parametrize("shape", [(65_537, 5), (1100, 300), (32, 2**16), (2**21 + 3,)], ids=str)
def test_many_rows_and_long_ones(shape):
    check(sample(shape, "i2"), [2])


@pytest.mark.parametrize("length", [2, 257, 2049, 4096, 4097])
def test_the_start_of_a_sorted_line(length):
    for rows, dtype in itertools.product([1, 3], ["u1", "f4", "f8"]):
        check(keys_like("bits", (rows, length), dtype), [1, (length + 1) // 2, length - 1])


@pytest.mark.parametrize("shape", [(4, 701, 3), (4, 701, 375)], ids=["whole", "groups"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_axes(layout, shape):
    values = LAYOUTS[layout](keys_like("few", shape, "f4"))
    for axis in (0, 1, -1, None):
        check(values, [2], axis, device_view)


@pytest.mark.parametrize("layout", ["c", "fortran", "padded", "swapped_stepped"])
def test_a_host_array_goes_in_batches(layout):
    gp.configure(chunk_bytes=8000)
    values = LAYOUTS[layout](keys_like("special", (5, 701, 9), "f4"))
    for axis in (0, 1, -1, None):
        check(values, [0, 1, 4], axis, np.asarray)
    check(values, [500, 501], None, np.asarray)


@pytest.mark.parametrize("layout", ["c", "fortran", "padded", "swapped_stepped"])
def test_batches_and_pieces_go_in_groups(layout):
    gp.configure(chunk_bytes=8 * GROUPED_SIZE)
    values = LAYOUTS[layout](keys_like("special", (4, 513, 2**10), "u1"))
    check(values, [4], None, np.asarray)
    check(values, [16], 1, np.asarray)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "m8[s]"])
def test_the_one_best(dtype):
    values = keys_like("special", (3, 70, 40), dtype)
    if dtype[0] in "fm":
        values[1], values[:, 2] = ("NaT" if dtype[0] == "m" else np.nan,) * 2
        values[2, 5:9] = np.array([0.0, -0.0] * 20).astype(dtype)
    for axis in (0, 1, 2, None):
        check(values, [1], axis)
        check(values[:, :2, :1], [1], axis)


def test_nans_are_largest():
    values = [np.nan, 3, -np.nan, 3]
    assert_same_bits(gp.topk(values, 3)[0], [np.nan, -np.nan, 3])
    assert gp.topk(values, 3, largest=False)[1].tolist() == [1, 3, 0]


def test_empty():
    check(np.zeros((0, 400)), [0, 3])
    check(np.zeros((4, 0)), [0])


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
def test_a_host_array_streams_through():
    values = sample(2**23, "f4")
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + values.nbytes // 4)
    indices = gp.topk(values, 10, device="cuda")[1]
    assert_same_bits(indices, gp.topk(values, 10, device="cpu")[1])


def test_errors():
    for k in (-1, 3):
        with pytest.raises(ValueError, match=f"2, but it is {k}"):
            gp.topk([1, 2], k)
    with pytest.raises(TypeError, match="integer"):
        gp.topk([1, 2], 1.0)
    with pytest.raises(TypeError, match="complex"):
        gp.topk([1j], 1)
    with pytest.raises(np.exceptions.AxisError):
        gp.topk(1, 1)

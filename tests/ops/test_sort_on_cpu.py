"""The CPU engine's quicksort, with each set of instructions that this CPU has."""

import itertools

import numpy as np
import pytest
from orderings import PATTERNS, keys_like, sort_order, stable_order
from samples import sample
from support import assert_same_bits

import gpuprim as gp
from gpuprim import _core

LONG = 2**17 + 4099  # enough for the threads to share a row


@pytest.fixture(params=[0, 256, 512], ids="up to {} bits".format)
def vectors(request):
    previous = _core.limit_sort_vectors(request.param)
    yield
    _core.limit_sort_vectors(previous)


def check(values, descending=False):
    order = sort_order(values, -1, descending)
    assert_same_bits(gp.argsort(values, descending=descending, device="cpu"), order)
    wanted = np.take_along_axis(values, order, -1)
    assert_same_bits(gp.sort(values, descending=descending, device="cpu"), wanted)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_every_length_of_a_network_and_of_a_short_partition(dtype, vectors):
    values = keys_like("bits", 3 * 530, dtype)
    for length in range(1, 530):
        check(values[: 3 * length].reshape(3, length))


@pytest.mark.parametrize("dtype", ["u4", "i4", "f4", "f8", "m8[s]"])
def test_patterns(dtype, vectors):
    for pattern, shape in itertools.product(PATTERNS, [(130, 5), (5, 200), (4100,)]):
        for descending in (False, True):
            check(keys_like(pattern, shape, dtype), descending)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_share_a_long_row(threads):
    gp.configure(threads=threads)
    for pattern, dtype in [("bits", "f4"), ("bits", "f8"), ("few", "i8"), ("special", "f4")]:
        check(keys_like(pattern, LONG, dtype), descending=threads == 2)
    check(np.arange(LONG, 0, -1) // 3)


@pytest.mark.parametrize("length", [900, LONG])
def test_keys_that_differ_only_far_below_their_highest_bits(length):
    rng = np.random.default_rng(0)
    for clusters in (2, 3, length // 3):
        tops = rng.integers(-(2**63), 2**63, clusters) >> 20 << 20
        check(rng.choice(tops, length) + rng.integers(0, 2**14, length))
    check(np.append(rng.integers(0, 1000, length), [2**63 - 1, -(2**63)]))


def test_such_runs_stop_at_the_end_of_each_short_row():
    values = sample((400, 6), "u8") % 50
    values[::40, 0] = 2**64 - 1
    check(values)


@pytest.mark.parametrize("distinct", [255, 256, 257, 600])
def test_about_as_many_distinct_keys_as_are_counted(distinct):
    rng, keys = np.random.default_rng(0), sample(distinct, "f8")
    check(rng.choice(keys, 5000))
    # Each thread's part then has only some of them.
    check(keys[np.arange(LONG) * distinct // LONG])


def test_keys_that_collide_in_the_hash_table():
    inverse = np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))
    for distinct in (8, 9):
        check((sample(5000, "u8") % np.uint64(distinct) * inverse).view("i8"))


def test_data_that_misleads_the_samples(vectors):
    steps = np.arange(20_000)
    for values in (
        np.minimum(steps, steps[::-1]),
        steps % 311,
        np.roll(steps, 1),
        2 ** (steps % 63),
    ):
        check(values)
    # The lowest values sit just where each partition takes its samples.
    for count in (2000, 20_000):
        stride = count // 9 if count < 4096 else (count // 64 - 1) | 1
        for dtype in ("i4", "i8"):
            values = sample(count, dtype)
            values[stride // 2 :: stride] = np.iinfo(dtype).min
            check(values)


def test_values_and_positions_together_and_only_the_first_ones(vectors):
    for pattern, shape in itertools.product(["bits", "few", "rising"], [(300, 7), (2, 4096)]):
        values, k = keys_like(pattern, shape, "f8"), shape[1] - 2
        order = stable_order(values, descending=True)[:, :k]
        best, positions = gp.topk(values, k, device="cpu")
        assert_same_bits(positions, order)
        assert_same_bits(best, np.take_along_axis(values, order, -1))


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_partition_keeps_its_order_with_any_vectors(vectors, dtype):
    for length in (33, 511, 512, 1031):
        values = sample(length, dtype)
        pivot = np.sort(values)[length // 3]
        classes = [values[values < pivot], values[values == pivot], values[values > pivot]]
        assert_same_bits(gp.partition(values, length // 3, device="cpu"), np.concatenate(classes))

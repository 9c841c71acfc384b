"""segmented_sort and segmented_argsort."""

import contextlib
import itertools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, batches_of, keys_like, leave_room, sort_order
from samples import LAYOUTS, ORDERED
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def offsets_of(lengths):
    return np.cumsum([0, *lengths])


def segment_order(values, offsets, descending=False):
    order = sort_order(values, descending=descending)
    segments = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets).astype(int))
    return order[np.argsort(segments[order], kind="stable")]


def check(values, offsets, descending=False):
    order = segment_order(values, offsets, descending)
    for function, wanted in [(gp.segmented_argsort, order), (gp.segmented_sort, values[order])]:
        assert_same_bits(run_everywhere(function, values, offsets, descending=descending), wanted)


@given(
    st.lists(st.integers(0, 13).flatmap(lambda bits: st.integers(0, 2**bits + 1)), max_size=20),
    st.sampled_from(PATTERNS),
    st.sampled_from(ORDERED),
    st.booleans(),
    st.sampled_from([0, 1000]),
)
def test_each_segment_is_in_the_stable_order(lengths, pattern, dtype, descending, batch):
    with batches_of(batch):
        check(keys_like(pattern, sum(lengths), dtype), offsets_of(lengths), descending)


@pytest.mark.parametrize(
    ("dtype", "lengths"),
    [
        simulated("f4", [3, 0, 8, 9, 16, 1, 700, 8200]),
        simulated("f8", [4097, 2, 11]),
        simulated("u2", [5, 33]),
    ],
)
def test_a_few_of_each_kind(dtype, lengths):
    values, offsets = keys_like("bits", sum(lengths), dtype), offsets_of(lengths)
    order = segment_order(values, offsets, True)
    assert_same_bits(gp.segmented_argsort(values, offsets, descending=True), order)
    assert_same_bits(
        gp.segmented_sort(gp.to_device(values), offsets, descending=True), values[order]
    )


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_every_class_of_length(dtype):
    lengths = [2**bits + more for bits in range(17) for more in (-1, 0, 1)]
    check(keys_like("bits", sum(lengths), dtype), offsets_of(lengths), dtype == "f4")


@pytest.mark.parametrize("length", [1, 4, 9, 17, 1000, 4097])
def test_many_of_one_length(length):
    check(keys_like("special", 70_000 // length * length, "f4"), np.arange(0, 70_001, length))


def test_long_segments_among_a_million_empty_ones():
    lengths = np.zeros(10**6, int)
    lengths[[5, 70_000, 70_001, -9]] = 3, 2**20 + 1, 2**20, 12
    check(keys_like("bits", lengths.sum(), "i2"), offsets_of(lengths))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_dtypes_of_offsets(layout):
    values, offsets = keys_like("few", 120, "f4"), np.array([0, 0, 5, 70, 70, 120, 120])
    wanted, host = segment_order(values, offsets), LAYOUTS[layout](values)
    for dtype, batch in itertools.product(["i1", "u4", "i4", "u8"], [0, 60]):
        bounds = LAYOUTS[layout](offsets.astype(dtype))
        with batches_of(batch):
            for arrays in [
                (host, bounds),
                (device_view(host), bounds),
                (host, device_view(bounds)),
            ]:
                assert_same_bits(gp.segmented_argsort(*arrays), wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
def test_host_arrays_stream():
    offsets = offsets_of([1000] * 3000 + [0] * 10**6 + [2**21] + [3] * 10**5)
    values = keys_like("bits", offsets[-1], "f4")
    order = segment_order(values, offsets)
    leave_room(values.nbytes // 4)
    assert_same_bits(gp.segmented_argsort(values, offsets), order)
    assert_same_bits(gp.segmented_sort(values, offsets), values[order])


@pytest.mark.simulated
@pytest.mark.parametrize("function", [gp.segmented_sort, gp.segmented_argsort])
def test_errors(function):
    for move in (np.asarray, gp.to_device):
        for offsets, message in [
            ([-1, 3], "within 0 to 3"),
            ([0, 4], "within 0 to 3"),
            ([0, 2, 1, 3], r"offsets\[1\] is 2"),
            ([0, 2**40, 3], "must not fall"),
            ([0, -(2**63), 3], "must not fall"),
            ([[0, 3]], "1-d"),
        ]:
            with pytest.raises(ValueError, match=message):
                function(move([3, 1, 2]), move(offsets))
    with pytest.raises(TypeError, match="integers"):
        function([1], [0.0, 1.0])
    with pytest.raises(ValueError, match="1-d array"):
        function([[1]], [0, 1])
    with pytest.raises(TypeError, match="complex"):
        function([1j], [0, 1])


@pytest.mark.parametrize("function", [gp.segmented_sort, gp.segmented_argsort])
def test_offsets_that_another_thread_changes_do_no_harm(function):
    """Each set of offsets is good, but the segments of one overlap those of another."""
    values, done = keys_like("bits", 300_000, "f8"), threading.Event()
    steps = np.linspace(0, 1, 50)
    choices = [(steps**power * len(values)).astype(int) for power in (1, 10**6, 0.5)]
    offsets = choices[0].copy()

    def change():
        for choice in itertools.cycle(choices):
            offsets[:] = choice
            if done.wait(1e-4):
                return

    gp.configure(threads=8)
    thread = threading.Thread(target=change)
    thread.start()
    try:
        for _ in range(100):
            with contextlib.suppress(ValueError):
                assert function(values, offsets).shape == values.shape
    finally:
        done.set()
        thread.join()

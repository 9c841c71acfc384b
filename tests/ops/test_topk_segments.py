"""segmented_topk, against a stable sort of each segment."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, batches_of, keys_like, stable_order
from samples import LAYOUTS, ORDERED, SEGMENT_PATTERNS, offsets_of
from support import assert_same_bits, device_view

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def check(a, offsets, k, largest=True, moves=(np.asarray, gp.to_device)):
    best = [
        first + stable_order(a[first:end], descending=largest)[:k]
        for first, end in itertools.pairwise(offsets)
    ]
    indices = np.concatenate([np.zeros(0, int), *best])
    for move in moves:
        results = gp.segmented_topk(move(a), move(offsets), k, largest=largest)
        for got, wanted in zip(
            results, (a[indices], indices, np.cumsum([0, *map(len, best)])), strict=True
        ):
            assert_same_bits(got, wanted)


@given(
    st.sampled_from(ORDERED),
    st.sampled_from(PATTERNS),
    st.sampled_from(SEGMENT_PATTERNS),
    st.sampled_from([2, 50, 3000]),
    st.sampled_from([0, 1, 3, 100, 2**70]),
    st.booleans(),
)
def test_random_segments(dtype, values, lengths, count, k, largest):
    check(keys_like(values, count + 9, dtype), offsets_of(lengths, count) + 4, k, largest)


@pytest.mark.simulated
def test_nans_and_ties():
    check(keys_like("special", 700, np.dtype("f4")), offsets_of("power_law", 700).astype("i4"), 3)


@pytest.mark.parametrize("pattern", ["small", "giant", "power_law", "mostly_empty"])
def test_long_segments_and_batches(pattern):
    with batches_of(5000):
        check(keys_like("few", 40_001, np.dtype("f4")), offsets_of(pattern, 40_001), 5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    moves = [LAYOUTS[layout], lambda x: device_view(LAYOUTS[layout](x))]
    check(keys_like("bits", 500, np.dtype("i4")), offsets_of("small", 500), 2, moves=moves)


def test_no_segments():
    check(np.ones(3), np.array([2]), 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1], [0, 1], -1), ValueError, "negative"),
        (([1], [0, 1], 1.0), TypeError, "integer"),
        (([[1]], [0, 1], 1), ValueError, "1-d"),
        (([1j], [0, 1], 1), TypeError, "complex"),
        (([1, 2], [0, 2, 1, 2], 1), ValueError, r"offsets\[1\] is 2"),
        (([1, 2], [0, 3], 1), ValueError, "within 0 to 2"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        gp.segmented_topk(*arguments)

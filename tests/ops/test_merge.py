"""merge."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, batches_of, keys_like, leave_room, stable_order
from samples import LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def sorted_halves(pattern, lengths, dtype):
    parts = np.split(keys_like(pattern, sum(lengths), dtype), lengths[:1])
    return [part[stable_order(part)] for part in parts]


def check(a, b):
    both = np.concatenate([a, b])
    order = stable_order(both)
    assert_same_bits(run_everywhere(gp.merge, a, b), both[order])
    assert_same_bits(
        run_everywhere(lambda *x, **on: gp.merge(*x, return_index=True, **on)[1], a, b), order
    )


@given(
    st.sampled_from(PATTERNS),
    st.tuples(st.integers(0, 9000), st.integers(0, 9000)),
    st.sampled_from(ORDERED),
    st.sampled_from([0, 700]),
)
def test_it_is_a_stable_sort_of_the_concatenation(pattern, lengths, dtype, batch):
    with batches_of(batch):
        check(*sorted_halves(pattern, lengths, dtype))


@pytest.mark.simulated
@pytest.mark.parametrize(("pattern", "dtype"), [("special", "f4"), ("bits", "f8"), ("bits", "u1")])
def test_whole_tiles_and_a_part(pattern, dtype):
    check(*sorted_halves(pattern, (5000, 3300), dtype))


@pytest.mark.parametrize(
    "lengths", [(0, 0), (0, 4096), (8192, 0), (1, 200_000), (2**17, 2**17)], ids=str
)
def test_lengths(lengths):
    for pattern in ("bits", "equal", "rising", "falling"):
        check(*sorted_halves(pattern, lengths, "f4"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    a, b = sorted_halves("special", (900, 500), "f4")
    wanted, host = gp.merge(a, b), LAYOUTS[layout](a)
    for batch, first in itertools.product([0, 300], [host, device_view(host)]):
        with batches_of(batch):
            assert_same_bits(gp.merge(first, LAYOUTS[layout](b)), wanted)


def test_two_dtypes_are_promoted():
    for dtypes in [
        ("i1", "u1"),
        ("f2", ">i4"),
        ("u8", "i8"),
        ("?", "f4"),
        ("M8[s]", "M8[ms]"),
        ("m8[s]", "i2"),
    ]:
        with batches_of(100):
            check(
                *(np.sort((sample(300, "i2") % 99).astype(dtype)).astype(dtype) for dtype in dtypes)
            )


@pytest.mark.parametrize("length", [simulated(6000), 150_000])
def test_arrays_that_are_not_sorted_give_some_of_their_elements(length):
    for pattern, move in itertools.product(["bits", "falling"], [np.asarray, gp.to_device]):
        both = keys_like(pattern, 2 * length + 5, "i4")
        with batches_of(length):
            values, index = gp.merge(move(both[:length]), move(both[length:]), return_index=True)
        assert np.asarray(index).min() >= 0
        assert_same_bits(values, both[np.asarray(index)])


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
def test_host_arrays_stream():
    a, b = sorted_halves("bits", (2**22, 2**22 + 1), "f4")
    leave_room(a.nbytes // 4)
    values, index = gp.merge(a, b, return_index=True)
    assert_same_bits(index, stable_order(np.concatenate([a, b])))
    assert_same_bits(values, gp.merge(a, b, device="cpu"))


def test_errors():
    for bad in (5, [[1]]):
        with pytest.raises(ValueError, match="1-d"):
            gp.merge([1], bad)
    with pytest.raises(TypeError, match="complex"):
        gp.merge([1], [1j])
    with pytest.raises(TypeError):
        gp.merge([1.0], np.zeros(1, "M8[s]"))
    with pytest.raises(gp.OutOfMemoryError):
        gp.merge(*[np.broadcast_to(True, 2**62)] * 2)


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_a_time_that_the_common_unit_cannot_hold_is_refused(move):
    instants, seconds = np.array(["2021", "NaT"], "M8[ns]"), np.array([1], "m8[s]")
    for pair in [
        (np.array(["1000", "2020"], "M8[D]"), instants),
        (np.array(["2020", "9999", "NaT"], "M8[D]"), instants),
        (np.array([2**62], "m8[D]"), seconds),
        (np.array([-(2**63), 0]), seconds),
    ]:
        for a, b in (pair, pair[::-1]):
            with pytest.raises(OverflowError, match="cannot hold"):
                gp.merge(move(a), b)
    days = move(np.array(["2020", "NaT"], "M8[D]"))
    assert_same_bits(gp.merge(days, instants), np.array(["2020", "2021", "NaT", "NaT"], "M8[ns]"))


def test_dates_and_durations_are_never_joined():
    dates, durations = np.array([1], "M8[D]"), np.array([1], "m8[D]")
    for join in (
        gp.merge,
        gp.union1d,
        gp.append,
        lambda *pair: gp.concat(pair),
        lambda *pair: gp.stack(pair),
        lambda *pair: gp.concat(pair, dtype=dates.dtype),
    ):
        for pair in [(dates, durations), (durations, dates)]:
            with pytest.raises(TypeError, match="dates and durations"):
                join(*pair)

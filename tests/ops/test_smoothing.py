"""ffill, bfill and ewm_mean, against plain loops and against pandas."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FLOATS, LAYOUTS, TIMES, sample, with_nans
from support import assert_same_bits, device_view, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def check_fills(a, axis, limit):
    for function, order in [(gp.ffill, 1), (gp.bfill, -1)]:
        lines = np.moveaxis(a, axis, -1)[..., ::order]
        places = np.arange(lines.shape[-1])
        latest = np.maximum.accumulate(np.where(lines == lines, places, 0), -1)
        sources = np.where(places - latest <= (limit or np.inf), latest, places)
        wanted = np.moveaxis(np.take_along_axis(lines, sources, -1)[..., ::order], -1, axis)
        assert_same_bits(run_everywhere(function, a, axis=axis, limit=limit), wanted)


@given(
    st.sampled_from([*FLOATS, *TIMES, np.dtype("i2")]),
    st.sampled_from([((0,), 0), ((1,), 0), ((30_001,), 0), ((500, 7), 0), ((3, 1100), 1)]),
    st.sampled_from([0.1, 0.97, 1]),
    st.sampled_from([None, 1, 20, 100, 10**30]),
    st.sampled_from([None, 2**12]),
)
def test_random_gaps(dtype, shape_and_axis, share, limit, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    shape, axis = shape_and_axis
    check_fills(with_nans(sample(shape, dtype), share), axis, limit)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("limit", [None, 90, 4100])
def test_infinities_and_zeros_are_values(dtype, limit):
    a = np.full(9001, np.nan, dtype)
    a[[5, 200, 300, 8000]] = -np.inf, -0.0, np.inf, 0.0
    check_fills(a, 0, limit)


def smoothed(line, alpha, adjust):
    means, mean, weight = [], np.longdouble("nan"), 0
    for x in line.astype(np.longdouble):
        weight *= 1 - np.longdouble(alpha)
        if x == x:
            own = 1 if adjust else alpha
            mean = x if mean != mean else (weight * mean + own * x) / (weight + own)
            weight = weight + 1 if adjust else 1
        means.append(mean)
    return np.array(means, float)


@given(
    st.sampled_from([1e-4, 0.02, 0.5, 0.999, 1]),
    st.booleans(),
    st.sampled_from([0, 0.3, 0.99]),
    st.sampled_from(["f4", "f8", "i1"]),
    st.sampled_from([1, 700]),
)
def test_random_means(alpha, adjust, share, dtype, length):
    line = with_nans(sample(length, dtype), share)
    got = run_everywhere(gp.ewm_mean, line, alpha=alpha, adjust=adjust)
    assert got.dtype == ("f4" if dtype == "f4" else "f8")
    np.testing.assert_allclose(
        got, smoothed(line, alpha, adjust), rtol=0, atol=1e-6 if dtype == "f4" else 1e-11
    )


@pytest.mark.simulated
@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize("shape", [(9001,), (300, 5)], ids=str)
def test_means_as_in_pandas(adjust, shape):
    a = with_nans(sample(shape, "f8"), 0.3)
    a[100:5000] = np.nan
    got = run_everywhere(gp.ewm_mean, a, alpha=0.3, axis=0, adjust=adjust)
    gp.configure(chunk_bytes=2**13)
    assert_same_bits(gp.ewm_mean(a, 0.3, 0, adjust=adjust), got)
    table = pytest.importorskip("pandas").DataFrame(a)
    np.testing.assert_allclose(
        got, table.ewm(alpha=0.3, adjust=adjust).mean().squeeze(), atol=1e-13
    )


@pytest.mark.parametrize("adjust", [False, True])
def test_constants_stay_and_infinities_are_never_forgotten(adjust):
    for value in (0.1, 1.7e308):
        constant = with_nans(np.full(5000, value))
        assert_same_bits(gp.ewm_mean(constant, 0.3, adjust=adjust), gp.ffill(constant))
    line = np.ones(9000)
    line[[10, 8000]] = np.inf, -np.inf
    wanted = np.repeat([1, np.inf, np.nan], [10, 7990, 1000])
    assert_same_bits(run_everywhere(gp.ewm_mean, line, alpha=0.9, adjust=adjust), wanted)
    assert_same_bits(gp.ewm_mean(line, 1, adjust=adjust), line)


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize(
    ("line", "alpha"),
    [([0, 1, 1], 1e-17), ([0, 1], 1e-6), ([1e308, -1e308, 1e308, 1], 0.01), ([1, 2, 3], 1e-310)],
)
def test_means_of_extreme_values_and_weights(line, alpha, adjust):
    line = np.array(line, float)
    got = run_everywhere(gp.ewm_mean, line, alpha=alpha, adjust=adjust)
    np.testing.assert_allclose(got, smoothed(line, alpha, adjust), rtol=1e-13)


CALLS = [
    gp.ffill,
    lambda a, **o: gp.bfill(a, limit=2, **o),
    lambda a, **o: gp.ewm_mean(a, 0.1, **o),
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    a = with_nans(sample((5, 1100), "f4"), 0.5)
    for call, move in itertools.product(CALLS, [np.asarray, device_view]):
        assert_same_bits(call(move(LAYOUTS[layout](a))), call(a))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_out_may_be_the_input(dtype):
    gp.configure(chunk_bytes=2**12)
    a = with_nans(sample(9001, dtype), 0.7)
    for call, move in itertools.product(CALLS, [np.array, gp.to_device]):
        own = move(a)
        assert call(own, out=own) is own
        assert_same_bits(own, call(a))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.ffill([1.0], limit=0), ValueError, "limit must be at least 1"),
        (lambda: gp.ffill([1], device="bogus"), ValueError, "bogus"),
        (lambda: gp.ewm_mean([1.0], "a"), TypeError, "alpha"),
        (lambda: gp.bfill([1j]), TypeError, "complex"),
        (lambda: gp.ffill(1.0), np.exceptions.AxisError, "dimension 0"),
        (lambda: gp.ffill([1], out=np.zeros(2, int)), ValueError, "shape"),
        (lambda: gp.ewm_mean([1.0], 0), ValueError, "alpha"),
        (lambda: gp.ewm_mean([1.0], np.nan), ValueError, "alpha"),
        (lambda: gp.ewm_mean(np.ones(1, "m8[s]"), 0.5), TypeError, "not defined"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.gpu
def test_very_long_columns():
    column = with_nans(sample((2**22 + 1, 1), "f8"))
    got = gp.ewm_mean(gp.tile(gp.to_device(column), 16), 0.1, 0, adjust=False)
    assert_same_bits(got[:, -1], gp.ewm_mean(column[:, 0], 0.1, adjust=False, device="cpu"))

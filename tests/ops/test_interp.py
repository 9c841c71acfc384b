"""interp."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from samples import LAYOUTS, TIMES
from support import assert_same_bits, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

NUMBERS = st.floats() | st.floats(-9, 9) | st.integers(-3, 3).map(float)


def with_one_nan(values):
    parts = np.array(values).reshape(-1).view("f8")
    return np.where(np.isnan(parts), np.nan, parts)


def check_interp(*arrays, **options):
    got = run_everywhere(gp.interp, *arrays, **options)
    with np.errstate(all="ignore"):
        wanted = np.interp(*arrays, **options)
    assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape)
    assert_same_bits(with_one_nan(got), with_one_nan(wanted))


@given(st.integers(1, 12), st.booleans(), st.data())
def test_random_tables(length, is_complex, data):
    points = NUMBERS.filter(lambda x: not np.isnan(x))
    xp = np.sort(data.draw(hnp.arrays("f8", length, elements=points)))
    fp = data.draw(hnp.arrays("f8", length * (1 + is_complex), elements=NUMBERS))
    shape = hnp.array_shapes(min_dims=0, min_side=0, max_dims=2, max_side=9)
    x = data.draw(hnp.arrays("f8", shape, elements=NUMBERS | st.sampled_from(list(xp))))
    ends = {end: data.draw(st.none() | NUMBERS) for end in ("left", "right")}
    check_interp(x, xp, fp.view("c16") if is_complex else fp, **ends)


@pytest.mark.parametrize("period", [simulated(None), simulated(7.3), -360, 0.1])
@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_periods_and_complex_values(period, dtype):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0, 90, 1100), [np.nan, np.inf, -0.0, -1e-30, 7.3])
    xp = rng.normal(0, 50, 37)
    fp = rng.normal(size=74).view("c16").astype(dtype) if dtype == "c8" else rng.normal(size=37)
    check_interp(x, np.sort(xp) if period is None else xp, fp, left=-1, right=2.5, period=period)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_layouts_in_chunks(layout, dtype):
    gp.configure(chunk_bytes=2**12)
    rng = np.random.default_rng(0)
    x = LAYOUTS[layout](rng.uniform(-99, 3000, (70, 43)).astype(dtype))
    check_interp(x, np.arange(2999, dtype=dtype)[::3], rng.integers(0, 9, 1000)[::-1])


@pytest.mark.parametrize("period", [None, 4])
@pytest.mark.parametrize("resident", range(3))
def test_numpy_dispatches_on_any_operand(resident, period):
    arrays = [[0.5, 2.5], [0, 1, 3], [0, 10, 20]]
    arrays[resident] = gp.asarray(arrays[resident])
    assert np.interp(*arrays, period=period).to_numpy().tolist() == [5, 17.5]


def test_no_places_need_no_points():
    assert_same_bits(gp.interp([], [], []), np.zeros(0))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, [], []), ValueError, "empty"),
        ((0, [0, 1], [0]), ValueError, "one length"),
        ((0, [[0]], [[0]]), ValueError, "1-d"),
        ((0, 0, 0), ValueError, "1-d"),
        ((0, [0], [0], None, None, 0), ValueError, "period"),
        (([1j], [0], [0]), TypeError, "x must be real"),
        ((0, np.zeros(1, TIMES[0]), [0]), TypeError, "xp must be real"),
        ((0, [0], [0], 1j), TypeError, "complex"),
    ],
)
def test_errors_are_numpys(arguments, error, message):
    with pytest.raises(error, match=message):
        gp.interp(*arguments)
    with pytest.raises(error):
        np.interp(*arguments)


def test_sorted_places_with_ties_and_a_nan():
    xp, fp = np.repeat(np.arange(100.0), 2), np.arange(200.0) ** 2
    x = np.arange(-3, 103, 0.125)
    x[300] = np.nan
    np.testing.assert_array_equal(gp.interp(x, xp, fp), np.interp(x, xp, fp))

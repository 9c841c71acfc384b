"""rolling, against exact arithmetic and against pandas."""

import datetime
import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BITWISE, FLOATS, LAYOUTS, offsets_of, sample, with_nans
from support import (
    assert_same_bits,
    device_view,
    raises_by_the_next_wait,
    run_everywhere,
    simulated,
)
from windows import OPERATIONS, assert_rolled

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

each_operation = pytest.mark.parametrize("op", OPERATIONS)
each_place = pytest.mark.parametrize("move", [np.array, gp.to_device], ids=["host", "device"])


def check(line, window, op, most=40, **options):
    got = run_everywhere(gp.rolling, line, window=window, op=op, **options)
    assert_rolled(got, line, window, op, most=most, **options)
    return got


def gappy(shape, dtype="f4", share=0.1):
    return with_nans(sample(shape, dtype), share)


def uneven_times(length, dtype="i8"):
    """With repeats, and now and then a long pause."""
    steps = np.random.default_rng(length).choice([0, 1, 3, 500], length, p=[0.3, 0.4, 0.298, 0.002])
    return steps.cumsum().astype(dtype)


@given(
    st.sampled_from(OPERATIONS),
    st.sampled_from([*FLOATS, *BITWISE]),
    st.sampled_from([0, 1, 16, 300, 1100]),
    st.sampled_from([1, 2, 14, 15, 16, 31, 74, 75, 200, 2000]),
    st.sampled_from([0, 1, None]),
    st.booleans(),
    st.sampled_from([0, 1, 2.5]),
    st.sampled_from([None, None, "small", "power_law"]),
)
def test_random_windows(op, dtype, length, window, min_count, center, ddof, pattern):
    line = gappy(length, dtype, 0.2 if min_count is not None else 0.002)
    if dtype.kind in "iu" and dtype.itemsize == 8 and min_count is None:
        line >>= 22
    offsets = pattern and offsets_of(pattern, length)
    check(line, window, op, 12, min_count=min_count, center=center, ddof=ddof, offsets=offsets)


@given(
    st.sampled_from(OPERATIONS),
    st.sampled_from(["i2", "u8", "f4", "f8"]),
    st.sampled_from([0.5, 1, 7, 300.25, 10**6]),
    st.booleans(),
)
def test_random_spans(op, dtype, span, has_segments):
    times, offsets = uneven_times(700, dtype), None
    if has_segments:
        times, offsets = np.concatenate([times[400:], times[:400]]), np.array([300, 300, 650])
    check(gappy(700, "f8"), span, op, 12, times=times, offsets=offsets)


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *itertools.product(["mean", "std", "min", "count", "median"], ["f4", "f8"]),
        ("sum", "i8"),
        ("max", "i4"),
    ],
)
@pytest.mark.parametrize("window", [3, 20, 200, 4100])
def test_every_kernel(op, dtype, window):
    line, options = gappy(4500 if window > 3 else 1100, dtype), {"min_count": 1, "center": True}
    whole = check(line, window, op, 4, **options)
    columns = run_everywhere(
        gp.rolling, np.stack([line, line], 1)[:900], window=window, op=op, axis=0, **options
    )
    assert_same_bits(columns[: max(900 - window, 0), 1], whole[: max(900 - window, 0)])
    check(line[:1100], window, op, 4, times=uneven_times(1100), offsets=[0, 99])


@pytest.mark.simulated
@pytest.mark.parametrize(("op", "dtype"), [("sum", "f4"), ("std", "f8"), ("max", "f4")])
def test_short_windows_on_short_lines_and_narrow_columns(op, dtype):
    for shape, window in [
        *[((9, 2, 1), 2), ((2, 5, 9), 3), ((1, 70, 3), 14), ((3, 61, 1), 15), ((1, 29, 11), 7)],
        *[((2, 4, 2), 5), ((1, 1, 1), 1), ((1, 40, 9), 5)],
    ]:
        a = gappy(shape, dtype)
        for options in [{}, {"min_count": 1, "center": True}]:
            run_everywhere(gp.rolling, a, window=window, op=op, axis=1, **options)


@each_operation
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_the_engines_agree_on_every_path(op, dtype):
    a = gappy((9001, 2), dtype)
    for window, options in itertools.product([5, 40, 500, 4103], [{}, {"offsets": [0, 77]}]):
        for lines in (a, a[:, 0].copy()):
            run_everywhere(
                gp.rolling, lines, window=window, op=op, axis=0, min_count=1, center=True, **options
            )


@each_operation
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("window", [16, 1000, 3840, 3841, 70_001])
def test_long_lines(op, dtype, window):
    line = gappy(150_001, dtype, 0.01)
    got = run_everywhere(gp.rolling, line, window=window, op=op, min_count=2, center=window % 2)
    pd = pytest.importorskip("pandas")
    theirs = pd.Series(line).rolling(window, 0 if op == "count" else 2, bool(window % 2))
    wanted = getattr(theirs, op)(**({"ddof": 0} if op in ("var", "std") else {}))
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6 * window if op == "sum" else 1e-6)


@each_operation
@pytest.mark.parametrize("window", [7, 100, 3000])
@pytest.mark.parametrize("chunk_bytes", [1000, 2**15])
def test_any_chunks_give_the_same_bits(op, window, chunk_bytes):
    for shape, axis in [((20_011,), 0), ((2, 5003), 1), ((4001, 5), 0)]:
        a, length = gappy(shape), shape[axis]
        for options in [
            {"center": True},
            {"times": uneven_times(length)},
            {"center": True, "offsets": offsets_of("thousands", length)},
        ]:
            gp.configure(chunk_bytes=None, threads=3)
            wanted = gp.rolling(a, window, op, axis, min_count=1, **options)
            gp.configure(chunk_bytes=chunk_bytes)
            assert_same_bits(gp.rolling(a, window, op, axis, min_count=1, **options), wanted)


@pytest.mark.parametrize("op", ["sum", "std"])
def test_every_shape_of_a_core(op):
    """The CPU adds a tree's nodes in one way along a row, and in another down columns."""
    a = gappy((3001, 9))
    for window in range(75, 1100, 14):
        wanted = gp.rolling(a, window, op, 0, min_count=1, device="cpu")[:, 0]
        got = run_everywhere(gp.rolling, a[:, 0].copy(), window=window, op=op, min_count=1)
        assert_same_bits(got, wanted)


@pytest.mark.parametrize("op", ["sum", "std", "max"])
@pytest.mark.parametrize("shape", [(1, 200_003, 1), (40, 5003, 1), (2, 4001, 45)], ids=str)
def test_parts_of_a_chunk_give_the_same_bits(op, shape):
    """One thread cuts these arrays into parts, and eight share each pass over the whole."""
    a, length = gappy(shape), shape[1]
    for window, options in itertools.product(
        [7, 100],
        [
            {"center": True},
            {"times": uneven_times(length)},
            {"center": True, "offsets": offsets_of("thousands", length)},
        ],
    ):
        call = partial(gp.rolling, a, window, op, 1, min_count=1, device="cpu", **options)
        gp.configure(threads=8)
        wanted = call()
        gp.configure(threads=1)
        assert_same_bits(call(), wanted)


@each_operation
@pytest.mark.parametrize("shape", [(3, 1500, 2), (130, 40, 33), (2, 3, 5000)], ids=str)
def test_a_line_does_not_depend_on_its_axis(op, shape):
    a = gappy(shape)
    for axis, window in itertools.product(range(3), [2, 30, 90]):
        got = run_everywhere(gp.rolling, a, window=window, op=op, axis=axis, min_count=1)
        at = (*(-1,) * axis, slice(None), *(-1,) * (2 - axis))
        assert_same_bits(got[at], gp.rolling(a[at].copy(), window, op, min_count=1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("op", ["mean", "median"])
def test_layouts(layout, op):
    a, times = gappy((5, 2003)), uneven_times(2003)
    for move, axis in itertools.product([np.asarray, device_view], [0, 1]):
        assert_same_bits(
            gp.rolling(move(LAYOUTS[layout](a)), 4, op, axis), gp.rolling(a, 4, op, axis)
        )
        assert_same_bits(
            gp.rolling(a, 99, op, times=move(LAYOUTS[layout](times))),
            gp.rolling(a, 99, op, times=times),
        )


@each_place
@pytest.mark.parametrize("window", [1, simulated(40), 5000])
def test_out_may_be_the_input(move, window):
    gp.configure(chunk_bytes=2**13)
    a = sample(9001, "f4")
    wanted, own, wide = gp.rolling(a, window, center=True), move(a), move(np.zeros(18_002))[::2]
    assert gp.rolling(own, window, center=True, out=wide) is wide
    assert gp.rolling(own, window, center=True, out=own) is own
    assert_same_bits(own, wanted)
    assert_same_bits(wide, wanted.astype("f8"))


@each_operation
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("window", [3, 50, 333])
def test_no_value_outside_a_window_affects_it(op, dtype, window):
    a = sample(2000, dtype)
    for options in [{}, {"times": np.arange(2000)}]:
        clean = gp.rolling(a, window, op, **options)
        for spike in (1e16, np.inf, -np.inf, np.nan):
            spoilt = a.copy()
            spoilt[777] = spike
            got, own = gp.rolling(spoilt, window, op, **options), np.s_[777 : 777 + window]
            assert_same_bits(np.delete(got, own), np.delete(clean, own))


@each_operation
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_hard_values(op, dtype):
    steps = np.arange(200) % 3 * np.finfo(dtype).eps
    parts = [
        [1e16],
        np.ones(200),
        [np.inf, 1, -np.inf],
        np.full(200, np.nan),
        np.full(200, 0.1),
        2.0**30 * (1 + steps),
    ]
    line = np.concatenate(parts).astype(dtype)
    for window in (1, 4, 90):
        check(line, window, op, 100, min_count=1)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8"])
def test_a_constant_window_has_no_variance(dtype):
    line = np.concatenate([sample(500, dtype), np.repeat(sample(1, dtype, 1), 500)])
    assert_same_bits(
        run_everywhere(gp.rolling, line, window=100, op="std")[599:],
        np.zeros(401, gp.std(line).dtype),
    )


def test_zeros_of_both_signs():
    zeros = np.array([-0.0, 0.0, -0.0, -0.0], "f4")
    for line in (zeros, zeros.astype("f8")):
        for op, signs in [
            ("min", [1, 1, 1, 1]),
            ("max", [1, 0, 0, 1]),
            ("sum", [0] * 4),
            ("median", [0] * 4),
        ]:
            got = run_everywhere(gp.rolling, line, window=2, op=op, min_count=1)
            assert np.signbit(got).tolist() == signs


@pytest.mark.parametrize("dtype", BITWISE, ids=str)
def test_the_dtypes_of_integers(dtype):
    a = np.ones(3, dtype)
    for op, exact in [("sum", gp.sum(a).dtype), ("min", dtype), ("mean", np.dtype("f8"))]:
        assert gp.rolling(a, 2, op).dtype == "f8"
        assert gp.rolling(a, 2, op, min_count=1).dtype == exact
        assert_same_bits(
            gp.rolling(a, 2, op, fill_value=0), np.array([0, *[1 + (op == "sum")] * 2], exact)
        )


@pytest.mark.simulated
@each_place
@pytest.mark.parametrize("op", ["sum", "min", "max"])
def test_integers_are_never_rounded(move, op):
    assert gp.rolling(move(np.full(2, 2**62)), 2, op).tolist()[1] == 2 ** (62 + (op == "sum"))
    with raises_by_the_next_wait(ValueError, "would be rounded .* min_count=1"):
        gp.rolling(move(np.full(3, 2**53 + 1)), 3, op)


def test_extremes_of_dates():
    dates = np.array(["2026-03-01", "NaT", "2026-01-01", "NaT", "NaT"], "M8[D]")
    assert_same_bits(
        run_everywhere(gp.rolling, dates, window=2, op="max", min_count=1), dates[[0, 0, 2, 2, 1]]
    )
    assert gp.rolling(dates, 3, "count", min_count=9).tolist() == [1, 1, 2, 1, 1]


def test_a_window_longer_than_any_array():
    a = np.arange(1100.0)
    assert np.isnan(gp.rolling(a, 10**30)).all()
    for op in ("sum", "median"):
        assert_same_bits(
            gp.rolling(a, 10**30, op, min_count=1, center=True), np.full(1100, getattr(np, op)(a))
        )


@each_operation
@pytest.mark.parametrize(
    "span", [np.timedelta64(90, "s"), np.timedelta64(1500, "ms"), datetime.timedelta(hours=1)]
)
def test_dates_as_in_pandas(op, span):
    pd = pytest.importorskip("pandas")
    series = pd.Series(gappy(3000, "f8"), uneven_times(3000).astype("M8[s]"))
    theirs = series.set_axis(series.index.as_unit("ms")).rolling(
        pd.Timedelta(span), 0 if op == "count" else 1
    )
    got = gp.rolling(series, span, op, times=series.index, ddof=1)
    np.testing.assert_allclose(got, getattr(theirs, op)(), atol=1e-6)


@pytest.mark.parametrize(
    ("times", "span", "counts"),
    [
        (np.array([-(2**63), 2**63 - 1]), 2**64 - 1, [1, 1]),
        (np.array([-(2**63), 2**63 - 1]), 2**64, [1, 2]),
        (np.array([2**60, 2**60 + 1, 2**60 + 2]), 1.5, [1, 2, 2]),
        (np.array([1e-30, 1.0]), 1, [1, 2]),
        (np.array([-1e-30, 1.0]), 1, [1, 1]),
        (np.array([0.0, 2.0**60]), 2**60 + 1, [1, 2]),
        (np.array([-1e308, 1e308]), np.inf, [1, 2]),
        (np.array([0.0, 1e308]), 10**400, [1, 2]),
        (np.array([0, 1, 2]), np.array(2), [1, 2, 2]),
        (np.array([0, 9], "M8[D]"), datetime.timedelta.max, [1, 2]),
        (np.array([0, 11, 12], "M8[M]"), np.timedelta64(1, "Y"), [1, 2, 2]),
    ],
)
def test_spans_compare_exactly(times, span, counts):
    assert (
        gp.rolling(np.ones(len(times)), span, "count", times=gp.to_device(times)).tolist() == counts
    )


DAYS = np.arange(3).astype("M8[D]")


@pytest.mark.parametrize(
    ("window", "options", "error", "message"),
    [
        (0, {}, ValueError, "window must be at least 1"),
        (2.0, {}, TypeError, "integer"),
        (np.timedelta64(1, "D"), {}, TypeError, "needs times="),
        (2, {"op": "prod"}, ValueError, "op must be"),
        (2, {"min_count": 3}, ValueError, "only 2"),
        (2, {"min_count": -1}, ValueError, "at least 0"),
        (2, {"ddof": None}, TypeError, "ddof must be"),
        (2, {"axis": 1}, np.exceptions.AxisError, "axis 1"),
        (2, {"fill_value": "x"}, TypeError, "fill_value"),
        (2, {"out": np.zeros(3, int)}, TypeError, "cannot hold"),
        (2, {"out": np.zeros(4)}, ValueError, "shape"),
        (2, {"offsets": [0, 2, 1, 3]}, ValueError, r"offsets\[1\] is 2"),
        (2, {"offsets": [0, 4]}, ValueError, "within 0 to 3"),
        (2, {"times": [0, 2, 1]}, ValueError, r"sorted, but times\[2\]"),
        (
            2,
            {"times": [5, 2, 1], "offsets": [0, 1, 3]},
            ValueError,
            r"each segment, but times\[2\]",
        ),
        (2, {"times": [0, np.nan, 1]}, ValueError, r"times\[1\] is NaN"),
        (2, {"times": [0, 1]}, ValueError, r"shape \(2,\)"),
        (2, {"times": [0, 1, 2], "center": True}, ValueError, "center"),
        (0, {"times": [0, 1, 2]}, ValueError, "above 0"),
        (np.nan, {"times": [0, 1, 2]}, ValueError, "above 0"),
        (2, {"times": DAYS}, TypeError, "must be a timedelta"),
        (np.timedelta64(1, "M"), {"times": DAYS}, TypeError, "vary in length"),
        (np.timedelta64("NaT", "D"), {"times": DAYS}, ValueError, "above 0"),
        (np.timedelta64(1, "D"), {"times": [0, 1, 2]}, TypeError, "must be a number"),
        (
            np.timedelta64(1, "D"),
            {"times": np.array([0, 1, "NaT"], "M8[D]")},
            ValueError,
            r"times\[2\] is NaT",
        ),
    ],
)
@pytest.mark.simulated
@each_place
def test_errors(move, window, options, error, message):
    with pytest.raises(error, match=message):
        gp.rolling(move([1.0, 2.0, 3.0]), window, **options)


def test_what_has_no_statistic():
    for values, op in [([1j], "sum"), (DAYS, "mean")]:
        with pytest.raises(TypeError, match=f"rolling {op} is not defined"):
            gp.rolling(values, 1, op)
    with pytest.raises(ValueError, match=r"fewer than 2\*\*30"):
        gp.rolling(np.broadcast_to(True, 2**30), 2**30, "max", min_count=1)


@pytest.mark.parametrize("span", [3, 700, 10**6])
def test_times_that_need_a_copy_are_measured_in_pieces(span, engine):
    values, times = sample(9000, "f8"), (np.arange(9000) ** 1.3).astype("i4")
    wanted = gp.rolling(values, span, times=times.astype("i8"))
    gp.configure(chunk_bytes=2**10)
    assert_same_bits(gp.rolling(values, span, times=times), wanted)
    times[5000] = 0
    with pytest.raises(ValueError, match=r"times\[5000\] is earlier"):
        gp.rolling(values, span, times=times)


@pytest.mark.parametrize("shape", [(1, 2**22 + 1, 1), (1, 2**16, 65), (2**16, 13, 5)])
def test_short_windows_of_large_arrays(shape):
    run_everywhere(gp.rolling, gappy(shape, "f4"), window=6, op="sum", axis=1, min_count=2)

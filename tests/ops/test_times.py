"""Arithmetic on datetime64 and timedelta64, and changes of their units."""

import datetime
import itertools
import operator

import numpy as np
import pytest
from samples import LAYOUTS
from support import assert_same_bits, device_view, quietly, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

UNITS = ["3Y", "Y", "M", "W", "D", "7h", "s", "ms"]
NAT, LAST = -(2**63), 2**63 - 1
BINARY = "add subtract multiply divide floor_divide remainder minimum maximum fmin fmax"
COMPARISONS = "less less_equal equal not_equal greater greater_equal"


def ticks(dtype, count=40, seed=0):
    """Small enough that NumPy overflows in none of UNITS. Some are 0, and some NaT or NaN."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-3000, 3000, count) // rng.choice([1, 1, 100, 1000], count)
    values = (abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)
    if values.dtype.kind == "f":
        values /= 8
    if values.dtype.kind in "fmM":
        values[rng.random(count) < 0.15] = np.nan if values.dtype.kind == "f" else "NaT"
    return values


def compare_with_numpy(name, *operands):
    expected = quietly(getattr(np, name), *operands)
    if expected is None:
        with pytest.raises(TypeError):
            getattr(gp, name)(*operands)
        return
    if expected.dtype.kind == "f":
        expected[np.isnan(expected)] = np.nan
    if all(isinstance(x, np.ndarray) and x.ndim for x in operands):
        assert_same_bits(run_everywhere(getattr(gp, name), *operands), expected)
    else:
        moved = [gp.to_device(x) if np.ndim(x) else x for x in operands]
        assert_same_bits(getattr(np, name)(*moved), expected)


@pytest.mark.parametrize("name", [*BINARY.split(), *COMPARISONS.split()])
def test_every_pair_of_kinds_and_units(name):
    times = [f"{kind}8[{unit}]" for kind in "mM" for unit in UNITS]
    pairs = [*itertools.product(times, repeat=2)]
    for number in ["?", "i2", "u4", "i8", "f4", "f8", "c8"]:
        pairs += [("m8[s]", number), (number, "m8[s]"), ("M8[D]", number)]
    for first, second in pairs:
        a, b = ticks(first), ticks(second, seed=1)
        if name in COMPARISONS.split() and {a.dtype.kind, b.dtype.kind} == {"m", "M"}:
            continue  # which NumPy has answered in several ways
        compare_with_numpy(name, a, b)


@pytest.mark.simulated
@pytest.mark.parametrize("name", [*BINARY.split(), "less", "not_equal"])
def test_arrays_and_scalars(name):
    durations, dates = ticks("m8[m]", 1500), ticks("M8[M]", 1500, 1)
    others = [ticks("m8[s]", 1500, 2), ticks("M8[h]", 1500, 3), 7, -2.5, np.float32(3), 0]
    others += [np.timedelta64(-90, "s"), np.datetime64("2001-02-03"), np.timedelta64("NaT", "h")]
    for a, b in itertools.product([durations, dates], others):
        if isinstance(b, int) and name not in ("multiply", "divide", "floor_divide"):
            b = np.int8(b)
        if name == "not_equal" and np.asarray(b).dtype.kind != a.dtype.kind:
            continue
        compare_with_numpy(name, a, b)
        compare_with_numpy(name, b, a)


@pytest.mark.simulated
def test_functions_of_one_duration():
    a = ticks("m8[s]")
    for name in ["negative", "positive", "absolute", "isnat", "isnan", "isinf", "isfinite"]:
        compare_with_numpy(name, a)
        compare_with_numpy(name, ticks("M8[s]"))
    signs, known = gp.sign(a), ~np.isnat(a)
    assert_same_bits(signs[known], np.sign(a[known]))
    assert np.isnan(signs[~known]).all()


def test_operators():
    dates, step = ticks("M8[D]"), np.timedelta64(36, "h")
    d = gp.to_device(dates)
    assert_same_bits((d + step - d[3]) * 2.5 / step, (dates + step - dates[3]) * 2.5 / step)
    assert_same_bits(
        d - datetime.timedelta(days=2), dates.astype("M8[us]") - np.timedelta64(2, "D")
    )
    known = dates[~np.isnat(dates)] - np.datetime64("1971-01-01")
    for got, expected in zip(divmod(gp.to_device(known), step), divmod(known, step), strict=True):
        assert_same_bits(got, expected)
    d += step  # which is rounded down to days
    dates += step
    assert_same_bits(d, dates)


@pytest.mark.parametrize("kind", ["m", "M"])
def test_astype_between_units(kind):
    for source, target in itertools.product(UNITS, repeat=2):
        a, dtype = ticks(f"{kind}8[{source}]"), f"{kind}8[{target}]"
        got = run_everywhere(lambda x, to=dtype, **options: gp.astype(x, to, **options), a)
        assert_same_bits(got, a.astype(dtype))
    assert_same_bits(gp.astype(a, f"{kind}8"), a)
    assert_same_bits(gp.astype(a, f"{kind.swapcase()}8[D]"), a.view(f"{kind.swapcase()}8[D]"))


@pytest.mark.simulated
def test_the_calendar():
    days = np.random.default_rng(0).integers(-(10**7), 10**7, 2000).astype("M8[D]")
    for unit in ("M8[M]", "M8[Y]"):
        assert_same_bits(gp.to_device(days).astype(unit), days.astype(unit))
        assert_same_bits(gp.astype(days.astype(unit), "M8[s]"), days.astype(unit).astype("M8[s]"))


@pytest.mark.parametrize("number", ["?", "i2", "i8", "u4", "f4", "f8"])
def test_astype_to_and_from_numbers(number):
    for dtype in ("m8[s]", "M8[D]"):
        assert_same_bits(gp.to_device(ticks(number)).astype(dtype), ticks(number).astype(dtype))
        assert_same_bits(gp.astype(ticks(dtype), number), ticks(dtype).view("i8").astype(number))


@pytest.mark.simulated
def test_choosing_and_assigning_across_units():
    fine, coarse = ticks("M8[s]", 1500), ticks("M8[M]", 1500, 1)
    mask = ticks("f4", 1500, 2) > 0
    assert_same_bits(np.where(gp.to_device(mask), fine, coarse), np.where(mask, fine, coarse))
    assert_same_bits(gp.clip(coarse, fine, fine[::-1]), np.clip(coarse, fine, fine[::-1]))
    for target, value in [(fine, coarse), (coarse, fine), (fine, ticks("i4", 1500))]:
        expected, resident = target.copy(), gp.to_device(target)
        for array, given in [(expected, value), (resident, gp.to_device(value))]:
            array[::2] = given[1::2]
            array[mask] = given[7]
        assert_same_bits(resident, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_streams(layout):
    gp.configure(chunk_bytes=1000)
    a, b = LAYOUTS[layout](ticks("M8[D]", 3000).reshape(50, 60)), ticks("m8[h]", 60)
    assert_same_bits(gp.add(a, b), a + b)
    assert_same_bits(device_view(a.view(a.dtype.str[0] + "i8")).view("M8[D]") + b, a + b)
    assert_same_bits(gp.astype(a, "M8[M]"), a.astype("M8[M]"))
    out = LAYOUTS[layout](np.zeros(a.shape, "M8[m]"))
    if out.flags.writeable and 0 not in out.strides:
        assert (gp.add(a, b, out) == a + b)[~np.isnat(out)].all()


@pytest.mark.simulated
def test_nothing_overflows_on_the_way():
    far = gp.to_device(np.array(["1000-01-01", "2300-01-01", "9999-12-31"], "M8[D]"))
    last = gp.to_device(np.full(3, LAST).view("M8[ns]"))  # in 2262
    assert (far > last).to_numpy().tolist() == [False, True, True]
    assert gp.minimum(far, last).to_numpy().view("i8").tolist() == [NAT, LAST, LAST]
    gap = int(np.datetime64("2300-01-01").astype("i8")) * 86400 * 10**9 - LAST
    assert (far - last).to_numpy().view("i8").tolist() == [NAT, gap, NAT]
    days, second = np.array([10**6], "m8[D]"), np.array([10**9], "m8[ns]")
    assert gp.floor_divide(days, second).tolist() == gp.divide(days, second).tolist() == [864e8]


@pytest.mark.simulated
def test_a_time_out_of_range_is_nat():
    big = gp.to_device(np.array([LAST, -LAST, 2**62]).view("m8[s]"))
    results = [big + big, big - -big, big * 3, big * 2.0, big * np.uint64(2**63), big / 0]
    results += [big.astype("m8[ms]"), gp.astype([np.inf, -1e19], "m8[s]")]
    results += [gp.astype(np.uint64([2**63 + 5]), "m8[s]")]
    assert all(np.isnat(result).all() for result in results)


@pytest.mark.parametrize("name", ["sum", "mean", "cumsum"])
def test_folds_of_durations(name):
    for seed, axis in itertools.product(range(3), [None, 0, 1]):
        a = ticks("m8[s]", 24, seed).reshape(8, 3)
        a[np.isnat(a) & (seed == 0)] = np.timedelta64(-5, "s")
        assert_same_bits(run_everywhere(getattr(gp, name), a, axis=axis), getattr(a, name)(axis))
    out = gp.empty(getattr(a, name)(0).shape, "m8[ms]")
    assert getattr(gp, name)(a.astype(">m8[s]"), 0, out=out) is out
    assert_same_bits(out, getattr(a, name)(0).astype("m8[ms]"))


def test_durations_with_an_initial_zero():
    a = np.array([3, 1, "NaT"], "m8[s]")
    got = run_everywhere(gp.cumulative_sum, a, include_initial=True)
    assert_same_bits(got, np.array([0, 3, 4, "NaT"], "m8[s]"))


def test_folds_of_durations_never_wrap():
    values = [LAST - 2, LAST - 7, 1, -LAST]
    a = np.array(values).view("m8[ns]")
    assert gp.cumsum(a).view("i8").tolist() == [LAST - 2, NAT, NAT, NAT]
    assert [gp.sum(a[:n]).view("i8") for n in (3, 4)] == [NAT, sum(values)]
    assert gp.mean(a[:3]).view("i8") == -gp.mean(-a[:3]).view("i8") == sum(values[:3]) // 3
    assert gp.mean(a, where=[True, True, False, False]).view("i8") == sum(values[:2]) // 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: operator.iadd(d, d), TypeError, "'add' is not defined for datetime64"),
        (lambda d: operator.iadd(d, np.ones(3, "m8[M]")), TypeError, r"timedelta64\[M\]"),
        (lambda d: operator.isub(d, d), TypeError, "same_kind"),
        (lambda d: operator.iadd(d, np.ones(4, "m8[s]")), ValueError, "broadcast"),
        (lambda d: operator.setitem(d, ..., np.ones(3, "m8[D]")), TypeError, "does not convert"),
        (lambda d: d.sum(), TypeError, "not defined"),
        (lambda d: d.astype("M8[as]"), OverflowError, "too far apart"),
        (lambda d: np.sqrt(d), TypeError, "not defined"),
    ],
)
def test_errors_change_nothing(call, error, message):
    dates = gp.to_device(np.arange(3).astype("M8[D]"))
    with pytest.raises(error, match=message):
        call(dates)
    assert dates.to_numpy().view("i8").tolist() == [0, 1, 2]

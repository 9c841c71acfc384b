"""Medians and quantiles: NumPy's bits, by every route."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, against_the_sample, by_value_and_sign, keys_like
from samples import BFLOAT16, INTEGERS, LAYOUTS, ORDERED, sample, with_nans
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp
from gpuprim import _core
from gpuprim._ops._order_statistics import Quantiles, quantile_rule

pytestmark = pytest.mark.usefixtures("engine")

METHODS = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
    *("lower", "higher", "midpoint", "nearest"),
]
FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]

needs_weak_q = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.4.6", reason="older ones treat a Python q otherwise"
)


def order_statistics(array, ranks, axis=None):
    """The elements that a sort would put at `ranks`, found as a partition finds its pivots."""
    dtype, q = array.dtype.newbyteorder("="), np.array(ranks, float).ravel()
    return _core.quantile(
        array, axis, Quantiles(q, "rank", False, dtype, dtype, q.dtype), False, None
    )


def compare(name, values, *q, **options):
    """Which of two zeros, or of two NaNs, NumPy gives is left to chance."""
    got = run_everywhere(lambda a, **more: getattr(gp, name)(a, *q, **more), values, **options)
    with warnings.catch_warnings(action="ignore"):
        wanted = getattr(np, name)(values, *q, **options)
    np.testing.assert_array_equal(got, wanted, strict=True)


def check_ranks(values, ranks=None, axis=-1):
    length = values.shape[axis]
    ranks = [0, length // 3, length // 2, length - 1] if ranks is None else ranks
    wanted = np.moveaxis(np.take(by_value_and_sign(values, axis), ranks, axis), axis, 0)
    for array in (values, gp.to_device(values)):
        assert_same_bits(order_statistics(array, ranks, axis), wanted)


def tame(shape, dtype, seed=0):
    """Values whose sums and differences NumPy can form."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0, 50, shape).astype(dtype)
    bound = 2 ** (8 * dtype.itemsize - 2)
    return rng.integers(0 if dtype.kind == "u" else 1 - bound, bound, shape).astype(dtype)


# ---- NumPy's arithmetic ----


@needs_weak_q
@given(
    st.sampled_from([*INTEGERS, "f2", "f4", "f8", "m8[s]", "M8[ns]"]),
    st.lists(st.integers(1, 9), max_size=3),
    st.sampled_from(METHODS),
    st.sampled_from(["quantile", "percentile", "nanquantile", "nanpercentile"]),
    st.data(),
)
def test_quantiles_of_anything(dtype, shape, method, name, data):
    values = tame(tuple(shape), dtype, data.draw(st.integers(0, 99)))
    if values.dtype.kind in "fmM" and values.size > 1 and data.draw(st.booleans()):
        values.flat[1::7] = np.nan if values.dtype.kind == "f" else "NaT"
    axis = data.draw(st.none() | st.permutations(range(len(shape))).map(lambda p: tuple(p[:2])))
    most = 100 if "percentile" in name else 1
    fraction = st.floats(0, most) | st.integers(0, 8).map(lambda k: k * most / 8)
    q = data.draw(fraction | st.lists(fraction, min_size=1, max_size=20))
    kind = data.draw(st.sampled_from([None, "f2", "f4", "f8"]))
    q = q if kind is None else np.array(q, kind)
    if name.startswith("nan") and np.isnan(values).all(axis).any():
        name = name[3:]  # NumPy would take its dtype from whichever line comes first
    if np.ndim(q) == 0 and type(q) is not float and values.dtype.kind == "f":
        q = q[None]  # the same, for a scalar NaN
    compare(name, values, q, axis=axis, method=method, keepdims=data.draw(st.booleans()))


@needs_weak_q
@pytest.mark.parametrize("method", METHODS)
def test_every_method_at_every_small_count(method):
    values = tame((24, 24), "f4")
    values[np.triu_indices(24, 1)] = np.nan
    for kind in ("f8", "f4", "f2"):
        compare("nanquantile", values, np.linspace(0, 1, 13, dtype=kind), axis=1, method=method)
    compare("nanquantile", values, 0.3, axis=1, method=method)
    compare("quantile", values[-1], 1, method=method)


@pytest.mark.parametrize("dtype", [bool, *INTEGERS, "f2", "f4", "f8", "m8[s]"], ids=str)
def test_medians(dtype):
    for length in (1, 2, 7, 40):
        compare("median", tame((30, length), dtype), axis=1)
    # NumPy's nanmedian of short lines rounds times to float64, so it is no reference.
    values = tame((3, 4, 5), dtype)
    wanted = np.median(values, (2, 0), keepdims=True)
    assert_same_bits(gp.nanmedian(values, (2, 0), keepdims=True), wanted)


def test_nans():
    values = with_nans(tame((50, 6), "f4"), 0.3)
    values[7] = -np.nan
    for name, q in [("median", ()), ("quantile", [np.float32(FIVE)])]:
        compare(name, values, *q, axis=1)
        compare("nan" + name, values, *q, axis=1)
    assert_same_bits(gp.nanmedian(values[7]), np.float32(np.nan))


def test_dtypes():
    whole = np.arange(5, dtype="i1")
    assert gp.quantile(whole, 1).dtype == gp.quantile(whole, [0, 1]).dtype == "i1"
    assert gp.quantile(whole, 1.0).dtype == gp.percentile(whole, 100).dtype == "f8"
    assert gp.quantile(whole.astype("f4"), 0.5).dtype == "f4"
    assert gp.quantile(whole.astype("f4"), [0.5]).dtype == "f8"
    assert_same_bits(gp.median(np.array([1, 2, 3, 9], BFLOAT16)), np.array(2.5, BFLOAT16))
    assert_same_bits(gp.quantile(np.array([1, 3], BFLOAT16), 0.25), np.array(1.5, BFLOAT16))
    assert_same_bits(gp.quantile([False, True], 0.9, method="nearest"), np.True_)


@pytest.mark.simulated
def test_nothing_overflows():
    assert gp.quantile(np.array([-128, 127], "i1"), 0.25) == -64.25
    assert gp.quantile(np.array([-(2**63), 2**63 - 1]), 0.25) == -(2.0**62)
    for dtype in ("f2", "f4", "f8"):
        most = np.finfo(dtype).max
        assert gp.median(np.array([most, most], dtype)) == most
        assert gp.quantile(np.array([-most, most], dtype), 0.25) == -most / 2
    got = gp.quantile([1.0, 2.0, np.inf], [0, 0.25, 0.5, 0.6, 1])
    assert got.tolist() == [1, 1.5, 2, np.inf, np.inf]
    assert np.isnan(gp.median([-np.inf, np.inf]))
    spans = np.array([2**63 - 1, 2**63 - 4, 1 - 2**63]).view("m8[s]")
    assert gp.median(spans[:2]).view("i8") == 2**63 - 3
    assert gp.quantile(spans[::2], 0.5).view("i8") == -1


def test_the_sign_of_a_zero_does_not_depend_on_the_route():
    zeros = np.array([0.0, -0.0, 0.0, -0.0, -0.0])
    many = np.linspace(0, 1, 21)
    together = gp.quantile(zeros, many, method="lower")
    assert_same_bits(together, [gp.quantile(zeros, q, method="lower") for q in many])
    assert np.signbit(together).tolist() == [True] * 15 + [False] * 6
    for name, q in [("median", ()), ("quantile", [many]), ("quantile", [FIVE])]:
        assert_same_bits(getattr(gp, name)(zeros[3:], *q), getattr(np, name)(zeros[3:], *q))


def test_the_halves_that_dask_uses():
    values = with_nans(tame(99, "f4"))
    rule = quantile_rule(values.dtype, [FIVE], "hazen", skips_nan=True)
    counts = np.count_nonzero(values == values), values.size
    elements = order_statistics(values, rule.ranks(*counts))
    wanted = gp.nanquantile(values, [FIVE], method="hazen")
    assert_same_bits(rule.interpolate(*counts, elements), wanted)


# ---- Finding the elements ----


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    for shape in [(9, 11), (7, 60), (3, 5001), (140_001,)]:
        check_ranks(keys_like("bits", shape, dtype))
    check_ranks(keys_like("bits", (3, 60), dtype), range(60))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_patterns(pattern, dtype):
    check_ranks(keys_like(pattern, (5, 3000), dtype))
    check_ranks(keys_like(pattern, (2, 2**17 + 77), dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_lengths_around_each_kernel(dtype):
    for length in [1, 16, 17, 32, 33, 65, 129, 513, 1024, 1025, 4097, 16384, 16385, 32768, 32769]:
        values = with_nans(sample((min(37, 2**17 // length), length), dtype))
        check_ranks(values, [length // 2, length * 7 // 8])
        check_ranks(values.T.copy(), [length // 2], axis=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_lines_so_many_that_they_share_warps(dtype):
    for length in [17, 33, 65, 129, 513, 1025]:
        values = with_nans(sample((1031, length), dtype))
        check_ranks(values, [length // 2, length * 7 // 8])
        check_ranks(values.T.copy(), [length // 2], axis=0)


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("f4", (70, 9), 1),
        ("f8", (5, 40), 0),
        ("i1", (9, 100), 1),
        ("f2", (64, 21), 0),
        ("f4", (2, 1100), 1),
        ("f4", (1, 1000), 1),
        ("f8", (2, 130, 3), 1),
        ("i1", (1030, 40), 1),
        ("i2", (70, 1030), 0),
        ("f4", (33_001, 2), 0),
        ("f8", (17_001,), 0),
    ],
    ids=str,
)
def test_each_kernel(dtype, shape, axis):
    values = gp.to_device(with_nans(tame(shape, dtype)) if dtype[0] == "f" else tame(shape, dtype))
    wanted = np.nanquantile(values.to_numpy(), [0.3, 1.0], axis)
    assert_same_bits(gp.nanquantile(values, [0.3, 1.0], axis), wanted)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    values = LAYOUTS[layout](tame((5, 6, 4, 7), "f4"))
    for axis in [None, 0, 2, -1, (), (0, 2), (3, 1), (1, 2, 3)]:
        wanted = np.median(values, axis).astype("f4")
        assert_same_bits(gp.median(values, axis), wanted)
        assert_same_bits(gp.median(device_view(values), axis), wanted)


@pytest.mark.parametrize("count", [simulated(20), 200, 1500])
def test_many_quantiles(count):
    q = np.random.default_rng(0).random(count)
    compare("nanquantile", with_nans(tame((3, 50), "f4")), q.reshape(-1, 4), axis=1)
    compare("quantile", tame((30, 2), "m8[s]"), q, axis=0)


@pytest.mark.parametrize("count", [1, 9, 40, 1100])
def test_a_long_line_with_little_memory(count):
    gp.configure(chunk_bytes=2**13 if count < 100 else 2**18)
    values = with_nans(tame(300_001, "f8"))
    q = np.random.default_rng(0).random(count)
    compare("nanquantile", values, q)


@pytest.mark.parametrize(
    ("how", "passes"), [(None, [1]), ("misses", [2, 3]), simulated("overflows", [2, 3])], ids=str
)
def test_a_streamed_line_is_read_again_only_if_its_sample_misleads(how, passes):
    values, reports = tame(70_000, "f4"), []
    values = (against_the_sample(values, how) if how else values).astype(">f4")
    gp.configure(chunk_bytes=2**16, progress=lambda *report: reports.append(report))
    assert_same_bits(gp.median(values), np.median(values))
    assert reports.count((values.size, values.size)) in passes


@pytest.mark.gpu
@pytest.mark.simulated
def test_host_arrays_beyond_the_device_memory_limit():
    values = tame((40, 2000), "f4")
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + values.nbytes // 2)
    for axis in (0, None):
        assert_same_bits(gp.median(values, axis, device="cuda"), np.median(values, axis))
    wanted = gp.partition(values, 7, device="cpu")
    assert_same_bits(gp.partition(values, 7, device="cuda"), wanted)


def test_batches_of_lines():
    gp.configure(chunk_bytes=2**10)
    values = tame((7, 9, 11, 5), "i4")[:, 1:, :, ::2]
    for axis, q in itertools.product([0, (1, 3), 2], [FIVE, np.linspace(0, 1, 17)]):
        compare("quantile", values, q, axis=axis)


@pytest.mark.parametrize("length", [simulated(70_000), 2**17 + 1, 2**20])
@pytest.mark.parametrize("how", ["misses", "overflows"])
def test_data_chosen_against_the_sample(length, how):
    values = against_the_sample(tame(length, "f4"), how)
    assert_same_bits(gp.median(gp.to_device(values)), np.median(values))


def test_long_lines_with_few_or_no_numbers():
    values = np.full((4, 140_000), np.nan, "f4")
    values[1, 77], values[2, 5:9], values[3, 1:] = 3, [4, 1, 2, 8], 6
    compare("nanmedian", values, axis=1)
    compare("median", values, axis=1)


def test_a_mapped_file(tmp_path):
    values = tame(2**20 + 3, "i4")
    np.save(tmp_path / "values.npy", values)
    gp.configure(chunk_bytes=2**16)
    got = gp.quantile(np.load(tmp_path / "values.npy", mmap_mode="r"), FIVE)
    assert_same_bits(got, np.quantile(values, FIVE))


# ---- Arguments ----


def test_out_and_q_on_the_device():
    values = tame((4, 9), "f8")
    resident, wanted = gp.to_device(values), np.quantile(values, FIVE, 1, keepdims=True)
    for out in (np.empty((5, 4, 1), "f4"), gp.empty((5, 4, 1), "f4")):
        assert np.quantile(resident, gp.asarray(FIVE), 1, out, True, keepdims=True) is out
        assert_same_bits(out, wanted.astype("f4"))
    assert_same_bits(resident, values)
    assert_same_bits(gp.median(resident, 1, out=resident[:, 0]), np.median(values, 1))
    assert gp.nanquantile([1, 3], 0.5, out=np.zeros(1), weights=None).tolist() == [2]


def test_empty_arrays():
    compare("median", np.empty((0, 3), "f4"), axis=0)
    compare("median", np.empty(0, "m8[s]"))
    compare("nanmedian", np.empty((2, 0), "i4"), axis=1, keepdims=True)
    compare("quantile", np.empty((0, 3)), FIVE, axis=1)
    compare("quantile", np.ones(3), [])
    assert_same_bits(gp.nanquantile(np.empty(0), FIVE), np.full(5, np.nan))


@pytest.mark.parametrize(
    ("error", "message", "values", "options"),
    [
        (ValueError, r"range \[0, 1\]", [1.0], {"q": 1.01}),
        (ValueError, r"range \[0, 1\]", [1.0], {"q": [0.5, np.nan]}),
        (TypeError, "q must be real", [1.0], {"q": 1j}),
        (ValueError, "not a valid method", [1.0], {"method": "median"}),
        (TypeError, "real numbers", [1j], {}),
        (TypeError, "bools", [True], {}),
        (TypeError, "weights", [1.0], {"weights": [1]}),
        (IndexError, "empty", [], {}),
        (np.exceptions.AxisError, "axis 1", [1.0], {"axis": 1}),
        (ValueError, "repeated axis", [[1.0]], {"axis": (0, -2)}),
        (ValueError, "out has shape", [1.0], {"q": [0.5]}),
    ],
)
def test_bad_arguments_write_nothing(error, message, values, options):
    out = np.zeros(())
    with pytest.raises(error, match=message):
        gp.quantile(values, **{"q": 0.5, "out": out, **options})
    assert out == 0


def test_other_refusals():
    with pytest.raises(ValueError, match=r"range \[0, 100\]"):
        gp.nanpercentile([1.0], -1)
    with pytest.raises(TypeError, match="dates"):
        gp.median(np.array([1], "M8[s]"))
    with pytest.raises(TypeError, match="cannot hold"):
        gp.quantile([1.0], 0.5, out=np.zeros((), int))


@pytest.mark.parametrize("name", ["median", "nanmedian", "quantile", "nanpercentile"])
def test_out_keeps_times_and_numbers_apart(name):
    function, q = getattr(gp, name), () if "median" in name else (0.5,)
    for dtype, wanted in [("m8[s]", "f8"), ("m8[s]", "i8"), ("m8[s]", "M8[s]"), ("f8", "m8[s]")]:
        out = np.zeros((), wanted)
        with pytest.raises(TypeError, match="cannot hold"):
            function(np.array([3], dtype), *q, out=out)
        assert out == np.zeros((), wanted)
    out = function(np.array([3], "m8[s]"), *q, out=np.zeros((), "m8[ms]"))
    assert out == np.timedelta64(3, "s")


@pytest.mark.parametrize(("shape", "axis"), [((3,), 0), ((0,), 0), ((0, 3), 0), ((0, 3), 1)])
def test_a_bad_device_is_refused_even_with_nothing_to_do(shape, axis):
    for function in (gp.median, gp.nanmedian, lambda a, **on: gp.nanquantile(a, 0.5, **on)):
        with pytest.raises(ValueError, match="device must be"):
            function(np.zeros(shape), axis=axis, device="gpu0")

"""var, std, argmin, argmax, unique and the quantiles of Dask arrays."""

import itertools
import pickle
import weakref

import numpy as np
import pytest
from chunked import check, computed, cut, da, dask, declared, gpd, in_this_thread, resident, unknown  # noqa: F401
from orderings import PATTERNS, keys_like
from samples import BFLOAT16, sample, with_nans
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("in_this_thread", "engine")


@pytest.fixture
def as_if_huge(monkeypatch):
    """Small arrays then take the paths of huge ones."""
    monkeypatch.setattr(gpd._layout, "_LEAST_ROOM", 1)
    monkeypatch.setattr(gpd._unique, "_WAYS", 3)
    monkeypatch.setattr(gpd._unique, "_SAMPLES", 16)
    monkeypatch.setattr(gpd._brackets, "_LEAST_SAMPLES", 1)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "u8", "f2", BFLOAT16, "f4", ">f8", "c8"])
def test_a_flat_variance_has_the_bits_of_one_machine(dtype):
    for length, pieces in [(1, 1), (4096, 3), (1000, 35), (600_001, 1)]:
        values = sample(length, dtype)
        check("var", values, cut(values, pieces))
    check("std", values[:999], cut(values[:999]), ddof=1.5)


@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0), (1, 2), ()], ids=str)
def test_variances_along_axes(axis):
    values = with_nans(1e9 + sample((9, 21, 5), "f8"), 0.002 * (axis is not None))
    check("var", values, da.from_array(values, (4, 8, 3)), axis)
    check("std", values, cut(values, 1), axis, "f4", correction=0.5, keepdims=True)


@pytest.mark.simulated
def test_the_moments_of_chunks_on_a_device():
    for dtype, axis in [("f4", 0), ("i8", 1)]:
        values = sample((12, 6), dtype)
        check("var", values, resident(da.from_array(values, (8, 4))), axis)


def test_variances_of_odd_chunks():
    values = sample((50, 6), "c16")
    for axis in (None, 0, 1):
        check("var", values, unknown(da.from_array(values, (7, 6)), 0), axis)
        check("std", values, resident(da.from_array(values, (17, 4))), axis)
    got = gpd.var(unknown(da.from_array(values, (7, 4)), 0, 1))
    assert computed(got) == pytest.approx(np.var(values), rel=1e-14)
    for special in ([1.0, np.inf, 2], [1e308, -1e308, 0], 2**62 + np.arange(9), np.float32(3)):
        check("var", special, da.from_array(special, 2))
    for shape, ddof in [((0, 3), 0), ((2, 3), 2)]:
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            check(
                "var", values[: shape[0], :3], da.from_array(values[: shape[0], :3]), 0, ddof=ddof
            )


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@pytest.mark.parametrize("dtype", ["?", "i8", BFLOAT16, ">f4", "M8[s]"])
def test_the_first_extreme_wins(name, dtype):
    for pattern, axis in [("few", None), ("special", None), ("few", 0), ("special", -1)]:
        values = keys_like(pattern, (9, 14), np.dtype(dtype).newbyteorder("=")).astype(dtype)
        check(name, values, cut(values, 2), axis, keepdims=pattern == "few")


def test_positions_in_odd_chunks():
    values = np.zeros((4, 6), "f4")
    values[1, 0] = values[0, 5] = 1
    grid = da.from_array(values, (2, 3))
    for lazy, axis in itertools.product([unknown(grid, 0, 1), resident(grid)], [None, 0, 1]):
        check("argmax", values, lazy, axis)
    check("argmin", np.float32(3), da.from_array(np.float32(3)), 0)
    check("argmin", values[:0], da.from_array(values[:0], 3), 1)
    with pytest.raises(ValueError, match="empty"):
        gpd.argmax(gpd.select_if(grid, ">", 9)).compute()
    ragged = unknown(grid, 0, 1).map_blocks(lambda a: a[: 1 + int(a[0].any())], meta=values[:0, :0])
    with pytest.raises(ValueError, match="line up"):
        gpd.argmax(ragged).compute()


@pytest.mark.parametrize("dtype", ["?", "i2", "u8", BFLOAT16, "f8", "m8[s]"])
def test_unique(dtype, as_if_huge):
    for pattern, equal_nan in [("bits", True), ("special", True), ("special", False)]:
        values = keys_like(pattern, (30, 20), dtype)
        check("unique", values, da.from_array(values, (11, 13)), 1, 1, 1, equal_nan=equal_nan)


def test_unique_of_odd_chunks(as_if_huge):
    values = sample(500, "i4") % 200
    for flags in itertools.product([False, True], repeat=3):
        check("unique", values, cut(values, 2), *flags)
    for lazy in (unknown(cut(values, 9), 0), resident(cut(values, 2))):
        check("unique", values, lazy, True, True, True)
    for little in (values[:0], np.array(2.5)):
        check("unique", little, da.from_array(little), True, True, True)
    check("unique", values[:0], gpd.select_if(cut(values, 2), "<", 0), True, True, True)


@pytest.mark.parametrize("pattern", ["rising", "shuffled", "nans"])
def test_no_table_of_unique_is_much_longer_than_a_chunk(pattern, as_if_huge, monkeypatch):
    values, lengths = np.arange(27_000.0), []
    if pattern != "rising":
        values = (
            np.random.default_rng(0).permutation(values) if pattern != "nans" else values * np.nan
        )
    merged = gpd._unique._merged

    def watched(wanted, device, *tables):
        lengths.append(sum(len(table.values) for table in tables))
        return merged(wanted, device, *tables)

    monkeypatch.setattr(gpd._unique, "_merged", watched)
    check("unique", values, da.from_array(values, 1000), equal_nan=False)
    assert len(lengths) > 27
    assert max(lengths) <= 3000


QUANTILES = [0, 0.001, 0.25, 0.5, 0.77, 1]


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", BFLOAT16, "f4", ">f8", "m8[s]"])
def test_flat_quantiles(dtype, as_if_huge):
    for pattern in PATTERNS:
        values = keys_like(pattern, 3000, np.dtype(dtype).newbyteorder("=")).astype(dtype)
        if pattern in ("bits", "special"):
            check("median", values, cut(values, 2))
            with np.errstate(invalid="ignore"):
                values = values[values == values]
        check("median", values, cut(values, 2))
        check("quantile", values, cut(values, 2), QUANTILES, method="nearest")


def test_every_rank_and_the_signs_of_zeros(as_if_huge):
    values = np.round(sample(700, "f4") * 3)
    assert len(np.unique(values[values == 0].view("u4"))) == 2
    lazy = da.from_array(values, 100)
    for q in np.linspace(0, 1, 40).tolist():
        check("quantile", values, lazy, q, method="lower")
    check("quantile", values, lazy, np.linspace(0, 1, 700).reshape(7, 100), method="nearest")


def test_quantiles_through_several_levels_of_samples(as_if_huge):
    values = np.random.default_rng(0).standard_cauchy(140_000)
    for order in (values, np.sort(values), np.sort(values).reshape(-1, 70).T.ravel()):
        check("quantile", values, da.from_array(order, 2000), QUANTILES)


@pytest.mark.parametrize("method", ["linear", "midpoint", "hazen", "inverted_cdf"])
def test_methods_and_kinds_of_q(method, as_if_huge):
    values = sample(999, "f4")
    for q in (0.3, 1, np.float32(0.3), [[0.1], [0.9]], []):
        check("quantile", values, cut(values, 1), q, method=method)
    got = gpd.quantile(cut(values, 1), da.from_array([0.2]), method=method)
    assert_same_bits(computed(got), gp.quantile(values, [0.2], method=method))


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), ()], ids=str)
def test_quantiles_along_axes(axis, as_if_huge):
    values = with_nans(sample((300, 7, 4), "f4"), 0.001 * (axis is not None))
    for chunks in [(40, 2, 2), (150, 5, 3)]:  # with lines that are longer than a chunk, and shorter
        check("median", values, da.from_array(values, chunks), axis)
    check("quantile", values, cut(values, 1), [0.1, 0.6], axis, keepdims=True)


def test_quantiles_of_odd_chunks(as_if_huge):
    values = sample((200, 3), "i4")
    grid = da.from_array(values, (70, 2))
    for lazy, axis in itertools.product([unknown(grid, 0, 1), resident(grid)], [None, 0, 1]):
        check("quantile", values, lazy, QUANTILES, axis)
    check("median", np.float32(3), da.from_array(np.float32(3)))
    for axis in (None, 0, 1):
        check("median", values[:0], da.from_array(values[:0], 2), axis)
    nothing = gpd.select_if(grid, ">", 2**31)
    check("median", values[:0, 0], nothing)
    with pytest.raises(IndexError, match="empty"):
        gpd.quantile(nothing, 0.5).compute()


@pytest.mark.parametrize("ties", [False, True])
def test_a_quantile_holds_only_a_few_chunks(ties, as_if_huge, monkeypatch):
    values, alive, most, compacted = sample(40 * 5000, "f8"), [], [], []
    values = np.round(values) if ties else values

    def load(chunk):
        alive.append(weakref.ref(copy := chunk.copy()))
        most.append(sum(ref() is not None for ref in alive))
        return copy

    def watched(brackets, tally):
        compacted.append(len(tally.between))
        return elements_at(brackets, tally)

    elements_at = gpd._brackets.elements_at
    monkeypatch.setattr(gpd._brackets, "elements_at", watched)
    lazy = da.from_array(values, 5000).map_blocks(load, meta=values[:0])
    check("quantile", values, lazy, QUANTILES)
    assert len(most) == 2 * 40
    assert max(most) <= 2
    assert compacted[0] <= 5000


def test_sources_that_are_read_twice(as_if_huge):
    values = sample(900, "f8")
    x = da.from_array(values, 100)
    random = da.random.default_rng(0).normal(size=900, chunks=200)
    for lazy in ((x - x.max() * 2) * 3, da.concatenate([x + 1, x[::2] * 2]), x.persist(), random):
        median, whole = da.compute(gpd.median(lazy), lazy)
        assert_same_bits(median, gp.median(whole))
    rng = np.random.default_rng(0)
    with pytest.raises(RuntimeError, match="persist"):
        gpd.median(x.map_blocks(lambda a: a + rng.random(), meta=values[:0])).compute()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda a: gpd.var(a, 2), np.exceptions.AxisError),
        (lambda a: gpd.var(a, dtype=int), TypeError),
        (lambda a: gpd.std(a, ddof=1, correction=1), ValueError),
        (lambda a: gpd.argmin(a, (0, 1)), TypeError),
        (lambda a: gpd.argmax(a[:0]), ValueError),
        (lambda a: gpd.argmax(a * 1j), TypeError),
        (lambda a: gpd.unique(a * 1j), TypeError),
        (lambda a: gpd.median(a * 1j), TypeError),
        (lambda a: gpd.median(a, (0, 0)), ValueError),
        (lambda a: gpd.quantile(a, [0.5, 1.1]), ValueError),
        (lambda a: gpd.quantile(a, 0.5, method="mode"), ValueError),
        (lambda a: gpd.quantile(a[:0], 0.5), IndexError),
    ],
)
def test_bad_arguments_raise_at_the_call(call, error):
    with pytest.raises(error):
        call(da.ones((4, 6), chunks=3))


@pytest.mark.parametrize("name", ["var", "argmax", "unique", "median"])
def test_graphs_pickle_and_chunks_are_checked(name, as_if_huge):
    values = sample(40, "f4")
    x, function = da.from_array(values, 10), getattr(gpd, name)
    assert function(x).name == function(x).name
    assert_same_bits(computed(pickle.loads(pickle.dumps(function(x)))), getattr(gp, name)(values))
    with pytest.raises(TypeError, match="declares"):
        function(declared(x, dtype="i2")).compute()

"""histogram2d and histogramdd, with NumPy's edges and every point in NumPy's cell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BFLOAT16, BITWISE, FLOATS, LAYOUTS, sample, with_nans
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

UNIT_SQUARE = [(0, 1), (0, 1)]


def check(points, bins=10, range=None, density=None, weights=None):
    """`points` is a matrix or a list of columns. Any weights have exact sums."""
    with np.errstate(all="ignore"):
        wanted, edges = np.histogramdd(points, bins, range, density, weights)
    for move in (np.asarray, gp.to_device):
        moved = list(map(move, points)) if isinstance(points, list) else move(points)
        counts, found = gp.histogramdd(
            moved, bins, range, density, weights if weights is None else move(weights)
        )
        assert type(counts) is type(move(wanted))
        assert type(found) is list
        for ours, theirs in zip([counts, *found], [wanted, *edges], strict=True):
            assert_same_bits(ours, theirs)


@pytest.mark.parametrize(
    "dtype",
    [simulated(dtype) for dtype in [*BITWISE, *FLOATS] if dtype != BFLOAT16],
    ids=str,
)
def test_every_dtype(dtype):
    points = sample((300, 2), dtype)
    if dtype.kind in "iu" and dtype.itemsize == 8:
        points >>= 12  # which NumPy compares exactly too
    check(points, (3, 7))
    check(with_nans(points), (4, [-np.inf, -1, 0, 0, 0.1, 1, 1e4, 1e18]), [(-1, 1), None])


@pytest.mark.parametrize("other", ["?", "i1", "i4", "u4", "f2", "f4", "f8"])
def test_columns_of_two_dtypes_have_the_edges_of_their_common_one(other):
    for dtype in ("u1", "i2", "f2", "f4"):
        check([sample(200, dtype), sample(200, other, seed=1)], 6)


def test_bfloat16_counts_as_float32():
    points = sample((99, 2), BFLOAT16)
    counts, edges = gp.histogramdd(points)
    wanted = np.histogramdd(points.astype("f4"))
    assert_same_bits(counts, wanted[0])
    assert_same_bits(edges, wanted[1])


@pytest.mark.parametrize("dtype", [simulated("f4"), "f8", "i4"])
@pytest.mark.parametrize("bins", [3, 256, 20_000])
def test_the_neighbours_of_every_edge(dtype, bins):
    for ends in [(0, 1), (-0.1, 700.7), np.float32([1000, 1100.3]), np.float16([-3, 5]), (2, 2)]:
        edges = np.linspace(*ends, bins + 1).astype(dtype)
        near = [np.nextafter(edges, edges + step).astype(dtype) for step in (-1, 0, 1)]
        x = np.concatenate(near)
        if np.all(np.diff(np.linspace(*ends, bins + 1)) >= 0):
            check([x, x[::-1]], (bins, 2), [ends, None])


def test_64_bit_integers_are_placed_exactly():
    x = np.array([2**62 - 1, 2**62, 2**62 + 1])
    counts = gp.histogram2d(x, [0.5] * 3, ([0.0, 2.0**62, 2.0**63, 2.0**64, 2.0**65], 1))[0]
    assert counts.ravel().tolist() == [1, 2, 0, 0]
    assert gp.histogram2d([0, 2**62 + 1], [0.5, 1], 2)[0].tolist() == [[1, 0], [0, 1]]


# On a GPU these are counted in 32 bits, in 16, in slices, and through a cache.
@pytest.mark.parametrize("bins", [simulated(9), 256, simulated(331), 512, simulated(600)])
def test_any_size_of_grid(bins):
    check([sample(9001, "f4"), sample(9001, "f4", seed=1)], bins, [(-1, 2), (-2, 2)])


@pytest.mark.parametrize("size", [simulated(3 * 2**20 + 77), 2**24])
def test_counters_that_wrap(size):
    """In each block, two cells of one word and the last of an odd number get over 2^16 points."""
    x = gp.broadcast_to(gp.asarray(np.float32(350.5)), size)
    y = np.resize(np.uint16([0, 1, 350]).repeat(2**8), size)
    wanted = np.zeros((351, 351))
    wanted[350] = np.bincount(y)
    assert_same_bits(gp.histogram2d(x, gp.to_device(y), 351, [(-0.1, 350.9)] * 2)[0], wanted)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    gp.configure(chunk_bytes=2000)
    points, weights = sample((1001, 3), "f4"), LAYOUTS[layout](sample(1001, "i2"))
    laid_out = LAYOUTS[layout](points)
    check(laid_out, (2, 3, 4))
    check(list(laid_out.T), (2, 3, 4), None, True, weights)
    assert_same_bits(gp.histogramdd(device_view(laid_out), 3)[0], np.histogramdd(points, 3)[0])


@pytest.mark.parametrize("dtype", [simulated("f4"), "f8"])
def test_float_weights_ignore_the_order(dtype):
    points = sample((999, 2), "f8")
    weights = (sample(999, "f8", seed=1) * 10.0 ** (np.arange(999) % 20)).astype(dtype)
    sums = gp.histogramdd(points, 3, weights=weights)[0]
    cells = [np.digitize(column, np.histogram_bin_edges(column, 3)[1:-1]) for column in points.T]
    assert_same_bits(sums.ravel(), gp.bincount(3 * cells[0] + cells[1], weights, 9, device="cpu"))
    gp.configure(chunk_bytes=2000)
    assert_same_bits(gp.histogramdd(points[::-1], 3, weights=weights[::-1])[0], sums)


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=6),
    st.integers(1, 3000),
    st.sampled_from(["f4", "f8", "i2"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, 5000]),
)
def test_any_sample(bins, size, dtype, density, has_weights, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    weights = sample(size, "u1") | 1 if has_weights else None
    check(sample((size, len(bins)), dtype), bins, None, density, weights)


@pytest.mark.parametrize(
    "points",
    [[1, 2, 4], [[1, 2, 4], [0.5, 1, 1]], ((1, 2),), [], np.zeros((0, 3)), range(5)],
    ids=str,
)
def test_forms_of_sample(points):
    (counts, edges), wanted = gp.histogramdd(points, 2), np.histogramdd(points, 2)
    assert_same_bits(counts, wanted[0])
    assert_same_bits(edges, wanted[1])


@pytest.mark.parametrize(
    "bins",
    [3, np.int8(3), (2, 5), [0, 1, 5], np.array([2, 3]), ([0, 9], 2), ([1], 2), range(4)],
    ids=str,
)
def test_forms_of_bins(bins):
    x, y = [0, 1, 2.5, 3], [3, 3, 1, 0]
    for given_range in (None, [(0, 3), None], np.array([[0, 2], [1, 5]])):
        ours, theirs = (xp.histogram2d(x, y, bins, given_range) for xp in (gp, np))
        for got, wanted in zip(ours, theirs, strict=True):
            assert_same_bits(got, wanted)


def test_edges_on_the_device():
    x = sample(50, "f4")
    counts, *edges = gp.histogram2d(gp.to_device(x), x[::-1], 4)
    assert_same_bits(gp.histogram2d(x, x[::-1], edges)[0], counts)


def test_a_table_of_columns():
    table = pytest.importorskip("pandas").DataFrame({"x": sample(50, "f8"), "y": sample(50, "i2")})
    wanted = np.histogramdd(table.to_numpy())[0]
    assert_same_bits(gp.histogramdd(table)[0], wanted)
    assert_same_bits(gp.histogram2d(table.x, table.y)[0], wanted)


@pytest.mark.simulated
def test_each_array_is_uploaded_once(engine):
    gp.configure(chunk_bytes=4096)
    points = sample((9000, 2), "f4")
    for given_points in (points, list(points.T)):
        before = gp.stats()["bytes_to_device"]
        gp.histogramdd(given_points, 4, UNIT_SQUARE)
        assert gp.stats()["bytes_to_device"] - before == points.nbytes * (engine != "cpu")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": [1, 2]}, ValueError, "same length"),
        ({"x": np.ones((3, 2)), "y": np.ones((3, 2))}, ValueError, "1-d"),
        ({"x": [1, np.nan, 2]}, ValueError, "autodetected range"),
        ({"bins": (2, 0)}, ValueError, r"bins\[1\]` must be positive"),
        ({"bins": 2.5}, TypeError, r"bins\[0\]` must be an integer"),
        ({"bins": [3]}, ValueError, "dimension of bins"),
        ({"bins": [3, 2, 1]}, ValueError, "monotonically"),
        ({"bins": (2, [[1, 2]])}, ValueError, "1d"),
        ({"range": [(0, 1)]}, ValueError, "one entry per dimension"),
        ({"range": [(1, 0), None]}, ValueError, "max must be larger"),
        ({"range": [None, (0, np.inf)]}, ValueError, "not finite"),
        ({"weights": [1, 2]}, ValueError, "weights have shape"),
        ({"weights": [1j, 2, 3]}, TypeError, "real weights"),
    ],
)
def test_numpys_errors(options, error, message):
    options = {"x": [1, 2, 3], "y": [1, 2, 3]} | options
    with pytest.raises(error):
        np.histogram2d(**options)
    with pytest.raises(error, match=message):
        gp.histogram2d(**options)


@pytest.mark.parametrize(
    ("points", "error", "message"),
    [
        ([[1, 2], [1, 2, 3]], ValueError, "number 1 has 3"),
        (3, TypeError, "single number"),
        (np.ones((2, 2, 2)), ValueError, "1-d"),
        ([np.ones((2, 2))], ValueError, "1-d"),
        (np.ones((3, 25)), ValueError, "1 to 24 coordinates"),
        (np.ones((3, 0)), ValueError, "1 to 24 coordinates"),
        (np.ones((3, 2), complex), TypeError, "order"),
        (np.ones((3, 24)), MemoryError, None),
    ],
)
def test_samples_that_are_refused(points, error, message):
    with pytest.raises(error, match=message):
        gp.histogramdd(points)

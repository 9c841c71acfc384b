"""add_at with no table as large as the target must give the bits that a table does."""

import ml_dtypes
import numpy as np
import pytest
from orderings import batches_of
from samples import LAYOUTS
from support import assert_same_bits, device_view

import gpuprim as gp

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.simulated]

BF16 = np.dtype(ml_dtypes.bfloat16)


def through_a_table(a, indices, values, check=True):
    """A target in the other byte order is always flushed from a table."""
    if a.dtype == BF16:  # which has one byte order only, but can be misaligned
        target = np.frombuffer(bytearray(a.nbytes + 1), BF16, offset=1).reshape(a.shape)
        target[...] = a
    else:
        target = a.astype(a.dtype.newbyteorder())
    gp.add_at(target, indices, values, check=check, device="cpu")
    return target.astype(a.dtype)


def check_sums(a, indices, values, check=True, layout="c"):
    wanted = through_a_table(a, indices, values, check)
    host, resident = LAYOUTS[layout](a.copy()), device_view(LAYOUTS[layout](a.copy()))
    moved = tuple(map(device_view, indices)) if type(indices) is tuple else device_view(indices)
    gp.add_at(host, indices, values, check=check, device="cpu")
    gp.add_at(resident, moved, device_view(values), check=check)
    for got in host, resident:
        assert_same_bits(np.asarray(got).astype(a.dtype), wanted)
    return wanted


def skewed(count, rows, rng):
    """Two keys have long lists, and the others have lists of a few."""
    keys = rng.integers(-rows, rows, count)
    keys[rng.random(count) < 0.6] = 3
    keys[rng.permutation(count)[:140]] = -1
    return keys


@pytest.mark.parametrize(
    ("target", "dtype"),
    [
        ("f4", "f4"),
        ("f8", "f8"),
        ("f2", "f2"),
        (BF16, BF16),
        ("f4", "f2"),
        ("f8", "f4"),
        ("f4", "f8"),
    ],
)
def test_rows_with_short_and_long_lists(target, dtype):
    rng = np.random.default_rng(0)
    a, keys = rng.standard_normal((70, 19)).astype(target), skewed(700, 70, rng)
    values = rng.standard_normal((700, 19)).astype(dtype)
    wanted = a.astype("f8")
    np.add.at(wanted, keys, values.astype("f8"))
    got = check_sums(a, keys, values).astype("f8")
    np.testing.assert_allclose(got, wanted, rtol=ml_dtypes.finfo(target).eps, atol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(80, 17), (9000,)])
def test_terms_of_any_size_and_special_values(dtype, shape):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    keys = skewed(600, shape[0], rng) % 300 % shape[0]
    size = (600, *shape[1:])
    centres = rng.integers(info.minexp - 20, info.maxexp - 70, shape)[keys]
    values = np.ldexp(rng.standard_normal(size), centres + rng.integers(0, 60, size)).astype(dtype)
    special = np.array(
        [0.0, -0.0, -0.0, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal]
    )
    values = np.where(
        (rng.random(size) < 0.1) & (keys != 3).reshape(-1, *[1] * (len(shape) - 1)),
        rng.choice(special, size).astype(dtype),
        values,
    )
    check_sums(rng.choice(np.array([0.0, -0.0, -np.nan], dtype), shape), keys, values)


@pytest.mark.parametrize("gap", range(24, 34))
def test_sums_that_only_just_fit_a_float64(gap):
    values = np.full((4, 16), 2 - 2.0**-23, "f4")
    values[1] *= 2.0**-gap
    values[3] *= -1
    check_sums(np.full((70, 16), -(2 - 2.0**-23)), np.zeros(4, int), values)


@pytest.mark.parametrize("width", [1, 2, 16, 129, 300])
@pytest.mark.parametrize("count", [1, 33, 257])
def test_odd_sizes_and_few_keys(width, count):
    rng = np.random.default_rng(2)
    keys = rng.choice(rng.integers(0, 1100, 50), count).astype("i4")
    check_sums(np.ones((1100, width), "f4"), keys, rng.random((count, width), "f4"))


@pytest.mark.parametrize("dtype", ["f4", "c8", "i4"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, dtype):
    rng = np.random.default_rng(3)
    values = (100 * rng.standard_normal((50, 20))).astype(dtype)
    keys = rng.integers(0, 60, 50)
    a = np.ones((60, 20), dtype)
    check_sums(a, keys[::-1], LAYOUTS[layout](values))
    check_sums(a, keys.astype("u2"), values[:1], layout=layout)


@pytest.mark.parametrize("dtype", ["f4", "c16", "i8", "u4"])
def test_tuples_and_unchecked_indices(dtype):
    rng = np.random.default_rng(4)
    a, values = np.ones((9, 8, 16), dtype), rng.integers(0, 99, (40, 16)).astype(dtype)
    i, j = rng.integers(-12, 12, (2, 40))
    good = (i >= -9) & (i < 9) & (j >= -8) & (j < 8)
    wanted = a.copy()
    np.add.at(wanted, (i[good], j[good]), values[good])
    np.testing.assert_array_equal(check_sums(a, (i, j), values, check=False), wanted)
    check_sums(a.reshape(72, 16), (7 * i).astype("u8"), values, check=False)


@pytest.mark.parametrize("target", ["i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8"])
def test_integers_wrap_and_do_not_carry_into_their_neighbours(target, dtype):
    rng = np.random.default_rng(5)
    a = rng.integers(-(2**63), 2**63, 2101).astype(target)
    keys, values = skewed(3000, 2101, rng), rng.integers(-(2**63), 2**63, 3000).astype(dtype)
    wanted = a.copy()
    np.add.at(wanted, keys, values.astype(target))
    np.testing.assert_array_equal(check_sums(a, keys, values), wanted)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_values_that_overlap_the_target_are_read_first(dtype):
    a = np.arange(70 * 16).reshape(70, 16).astype(dtype)
    keys = np.arange(70)[::-1].copy()
    resident = gp.to_device(a)
    gp.add_at(resident, gp.to_device(keys), resident)
    np.testing.assert_array_equal(np.asarray(resident), a + a[::-1])


@pytest.mark.parametrize(
    "spoil", ["nothing", "hot key", "tiny term", "huge term", "infinity", "negative zero"]
)
def test_one_window_for_all_cells_gives_their_own_bits_or_gives_up(spoil, engine):
    rng = np.random.default_rng(6)
    a, keys = np.zeros(2**14), rng.integers(-(2**14), 2**14, 2**14 + 3)
    values = np.ldexp(rng.uniform(-2, 2, keys.size), rng.integers(-40, 0, keys.size)).astype("f4")
    values[7::100] = 0
    if spoil == "hot key":
        keys[::5], values[::5] = 9, abs(values[::5]) + 1
    elif spoil == "negative zero":
        a[::2] = -0.0
    elif spoil != "nothing":
        values[101] = {"tiny term": 1e-35, "huge term": 1e9, "infinity": np.inf}[spoil]
    with batches_of(2**20):
        check_sums(a, keys, values)
        resident, moved = gp.to_device(a), (gp.to_device(keys), gp.to_device(values))
        before = gp.stats()["kernel_launches"]
        gp.add_at(resident, *moved)
    if engine != "cpu":  # a table's two passes, and its clearing, come on top of the try
        assert gp.stats()["kernel_launches"] - before == (6 if spoil == "nothing" else 9)


@pytest.mark.parametrize("engine", ["cpu"], indirect=True)
@pytest.mark.parametrize("count", [1, 700, 40_001, 2**18])
def test_buckets_on_several_threads(count, engine):
    rng = np.random.default_rng(7)
    keys, values = skewed(count, 50_001, rng), rng.standard_normal(count) ** 9
    gp.configure(threads=3)
    wanted = check_sums(np.zeros(50_001), keys, values)
    assert_same_bits(gp.bincount(keys % 50_001, values, 50_001), wanted)
    inside = gp.bincount(keys, values, length=50_001)
    np.testing.assert_allclose(inside, np.bincount(keys[keys >= 0], values[keys >= 0], 50_001))


@pytest.mark.parametrize(
    ("dtype", "count", "width"),
    [("i8", 1, 1), ("u8", 3000, 1), ("i4", 300, 9), ("i4", 2**20 + 1, 1)],
)
def test_a_bad_index_leaves_integers_as_they_were(dtype, count, width):
    rng = np.random.default_rng(8)
    a = rng.integers(-(2**63), 2**63, (2500, width)).astype(dtype)
    keys = rng.integers(-2500, 2500, count)
    keys[count // 2] = 2500
    values = gp.broadcast_to(gp.to_device(a[7]), (count, width))
    resident = gp.to_device(a)
    with pytest.raises(IndexError, match=f"index 2500 .* at position {count // 2}"):
        gp.add_at(resident, gp.to_device(keys), values)
    assert_same_bits(resident, a)


@pytest.mark.parametrize("target", ["f2", "f4", "f8"])
@pytest.mark.parametrize("spread", [0, 8, 20, 29, 60])
def test_plain_sums_on_the_cpu_have_the_bits_of_digits(spread, target):
    gp.configure(threads=3)
    rng = np.random.default_rng(spread)
    for count, cells in [(40, 30), (3000, 900), (3000, 3), (70_001, 11)]:
        scales = rng.integers(-spread, 1, count)
        values = np.ldexp(rng.standard_normal(count), scales).astype("f4")
        keys = rng.integers(-cells, cells, count)
        values[keys % cells == 1] = -0.0
        # Digits keep the small term, which a sum in float64 would lose.
        cancelling = np.concatenate([values, np.float32([2**30, 2**-30, -(2**30)])])
        for terms, at in [(values, keys), (cancelling, np.append(keys, [1, 1, 1]))]:
            start = rng.integers(0, 2, cells).astype(target) * -1
            got, wanted = start.copy(), np.stack([start, start], 1)
            gp.add_at(got, at, terms, device="cpu")
            gp.add_at(wanted, at, np.stack([terms, terms], 1), device="cpu")
            assert_same_bits(got, wanted[:, 0])

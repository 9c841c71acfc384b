"""The draws with algorithms of their own. Seeds are fixed, and a test of fit asks for p > 0.001."""

import hashlib
import itertools
import json
import math

import numpy as np
import pytest
from support import DATA, assert_same_bits, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def assert_fits(counts, probabilities):
    """Pearson's test, with Wilson and Hilferty's approximation of the chi-squared distribution."""
    counts = np.asarray(counts).ravel()
    expected = np.broadcast_to(probabilities, counts.shape) * counts.sum()
    freedom = len(counts) - 1
    ratio, variance = ((counts - expected) ** 2 / expected).sum() / freedom, 2 / (9 * freedom)
    assert (ratio ** (1 / 3) - 1 + variance) / math.sqrt(variance) < 3.09


def normal_cdf(edges):
    return np.array([math.erfc(-edge / math.sqrt(2)) / 2 for edge in edges])


def counts_between(values, edges):
    return np.bincount(np.searchsorted(edges[1:-1], values), minlength=len(edges) - 1)


def before_word(word):
    """A generator whose next word is this one. PCG64 leaves a state below 2^64 unscrambled."""
    bits = np.random.PCG64(0)
    bits.state = bits.state | {"state": bits.state["state"] | {"state": word}}
    return gp.random.default_rng(bits.advance(2**128 - 1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_normal_fits_to_its_tails(dtype):
    values = gp.random.default_rng(1).standard_normal(2**23, dtype).to_numpy()
    edges = np.array([-np.inf, *np.linspace(-4.5, 4.5, 37), np.inf])
    assert_fits(counts_between(values, edges), np.diff(normal_cdf(edges)))
    assert abs(values.mean(dtype="f8")) < 3.3 / math.sqrt(len(values))
    assert abs(values.var(dtype="f8") - 1) < 3.3 * math.sqrt(2 / len(values))
    # Neighbours are independent, within a pair and across two.
    edges = np.array([-np.inf, -2, -1, -0.4, 0, 0.4, 1, 2, np.inf])
    cells, each = np.searchsorted(edges[1:-1], values[: 2**20 + 1]), np.diff(normal_cdf(edges))
    for pairs in (cells[:-1].reshape(-1, 2), cells[1:].reshape(-1, 2)):
        assert_fits(np.bincount(pairs @ [8, 1]), np.outer(each, each).ravel())


def test_exponential_fits_to_its_tail():
    values = gp.random.default_rng(2).exponential(3, 2**22).to_numpy() / 3
    edges = np.array([0, 1e-5, 1e-3, *np.linspace(0.25, 12, 48), np.inf])
    assert values.min() > 0
    assert_fits(counts_between(values, edges), -np.diff(np.exp(-edges)))


@pytest.mark.simulated
def test_the_far_tails_follow_the_formula():
    for word in [0, 1, 2**24, *(3**k for k in range(16, 41, 3)), 2**64 - 1]:
        wanted = -math.log((word + 0.5) / 2**64)
        value = float(before_word(word).exponential())
        assert value == pytest.approx(wanted, rel=1e-15, abs=2e-16)
        assert not np.signbit(value)
        for dtype, bits, rel in [("f4", 40, 1e-6), ("f8", 64, 2e-15)]:
            radius = math.sqrt(-2 * math.log(((word >> 64 - bits) + 0.5) / 2**bits))
            pair = before_word(word).standard_normal(2, dtype).to_numpy().tolist()
            assert math.hypot(*pair) == pytest.approx(radius, rel=rel, abs=rel)
    assert abs(before_word(2**22).standard_normal(2, "f4").to_numpy()).max() > 7.5


@pytest.mark.parametrize("count", [simulated(1500), 10**5])
def test_the_polynomials_are_accurate(count):
    words = np.random.PCG64(3).random_raw(2 * count)
    radii = np.sqrt(-2 * np.log((words[::2].astype(np.longdouble) + 0.5) / 2.0**64))
    angles = (((words[1::2] >> 12 | 1).astype(np.longdouble) / 2.0**51) - 1) * np.pi / 4
    wanted = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None]
    wanted[words[1::2] & 1 == 1] *= -1
    wanted = np.where(words[1::2, None] & 2, wanted[:, ::-1], wanted)
    got = gp.random.default_rng(3).standard_normal((count, 2)).to_numpy()
    # Rounding u to a float moves a radius r by up to eps / r.
    assert (abs(got - wanted) <= 1e-15 * abs(wanted) + 2.0**-53 / radii[:, None]).all()


def own_draws(rng, n):
    weights = np.arange(n) % 4 / (np.arange(n) % 4).sum()
    return {
        "normal float32": rng.standard_normal(n, "f4"),
        "normal float64": rng.normal(1.5, 0.3, n),
        "exponential": rng.exponential(2.5, n),
        "int16": rng.integers(-7, 1000, n, "i2"),
        "integers of arrays": rng.integers(-np.arange(n), 2**62),
        "permutation": rng.permutation(n),
        "choice with p": rng.choice(n, 50, p=weights),
        "choice without replacement": rng.choice(10**12, 50, replace=False),
        "choice with p without replacement": rng.choice(n, 50, replace=False, p=weights),
        "what follows": rng.random(3, "f4"),
    }


@pytest.mark.parametrize("n", [simulated(1501), 2**20 + 1])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_seed_gives_the_stored_numbers(n, threads):
    gp.configure(threads=threads)
    draws = own_draws(gp.random.default_rng(2025), n)
    digests = {name: hashlib.sha256(bytes(draw)).hexdigest()[:16] for name, draw in draws.items()}
    assert digests == json.loads((DATA / "random_digests.json").read_text())[str(n)]


def test_arrays_of_parameters_give_the_bits_of_single_ones():
    def draw(name, *arguments):
        return getattr(gp.random.default_rng(4), name)(*arguments)

    wanted = draw("normal", 0.1, 3, (5, 3))
    assert_same_bits(draw("normal", np.full((5, 1), 0.1), gp.full(3, 3)), wanted)
    assert_same_bits(draw("normal", 0.1, [3], (5, 3)), wanted)
    assert_same_bits(draw("exponential", [2, 2]), draw("exponential", 2, 2))
    assert_same_bits(draw("normal", 0, -np.nan), np.nan)
    assert_same_bits(draw("normal", np.inf, 1, 2), [np.inf, np.inf])


@pytest.mark.parametrize("place", [np.asarray, gp.to_device])
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_integers_between_arrays(dtype, place):
    rng, limits = gp.random.default_rng(5), np.iinfo(dtype)
    low = np.array([limits.min, limits.max - 2, 7, limits.min], dtype)
    high = np.array([limits.min + 2, limits.max, 7, limits.max], dtype)
    values = rng.integers(place(low), place(high), (9000, 4), dtype, endpoint=True).to_numpy()
    assert values.dtype == dtype
    assert (values[:, 2] == 7).all()
    for column in (0, 1):
        assert_fits(np.bincount((values[:, column] - low[column]).astype(int), minlength=3), 1 / 3)
    assert_fits(np.bincount((values[:, 3] >> limits.bits - 4).astype(int) % 16), 1 / 16)
    assert set(rng.integers(place(np.array([3.9])), 5, 99, dtype).to_numpy()) == {3, 4}
    top = rng.integers([limits.max - 1], [limits.max + 1], 99, dtype).to_numpy()
    assert set(top.tolist()) == {limits.max - 1, limits.max}


def test_permutations_are_equally_likely():
    rng, orders = gp.random.default_rng(6), list(itertools.permutations(range(4)))
    drawn = [orders.index(tuple(rng.permutation(4).to_numpy())) for _ in range(2400)]
    assert_fits(np.bincount(drawn, minlength=24), 1 / 24)


def test_equal_sort_keys_are_shuffled_too():
    keys = np.random.default_rng(7).integers(2**32, size=2**22, dtype="u4")
    order = gp.random.default_rng(7).permutation(len(keys)).to_numpy()
    assert (np.bincount(order) == 1).all()
    assert_same_bits(keys[order], np.sort(keys))
    ties = np.flatnonzero(np.diff(keys[order]) == 0)
    assert len(ties) > 1500
    assert_fits(np.bincount(order[ties] < order[ties + 1], minlength=2), 1 / 2)


@pytest.mark.simulated
def test_two_equal_sort_keys():
    firsts = [int(before_word(key << 32 | key).permutation(2)[0]) for key in range(40)]
    assert_fits(np.bincount(firsts, minlength=2), 1 / 2)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arrays_are_permuted_along_an_axis(axis):
    values = np.arange(60).reshape(3, 4, 5)
    wanted = values.take(gp.random.default_rng(8).permutation(values.shape[axis]).to_numpy(), axis)
    for x in (values, values.tolist(), gp.to_device(values)):
        assert_same_bits(gp.random.default_rng(8).permutation(x, axis), wanted)
    for x in (values.copy(), values.astype(str), gp.to_device(values.T).T):
        assert gp.random.default_rng(8).shuffle(x, axis) is None
        assert_same_bits(np.asarray(x).astype(int), wanted)


def test_a_list_is_shuffled():
    items = list("abcdefgh")
    gp.random.default_rng(8).shuffle(items)
    assert items == ["abcdefgh"[k] for k in gp.random.default_rng(8).permutation(8).to_numpy()]


@pytest.mark.parametrize("size", [None, (), 0, 2, (2, 1)], ids=str)
@pytest.mark.parametrize("p", [None, [0.25, 0.25, 0.5]])
@pytest.mark.parametrize("replace", [True, False])
def test_choice_has_numpys_shape(size, p, replace):
    for a, axis in [(3, 0), ([1.5, 2.5, 3.5], 0), (np.ones((2, 3, 4), "i2"), -2)]:
        got = gp.random.default_rng(0).choice(a, size, replace, p, axis)
        wanted = np.asarray(np.random.default_rng(0).choice(a, size, replace, p, axis))
        assert (got.shape, got.dtype, got.device) == (wanted.shape, wanted.dtype, gp.get_device())
        assert np.isin(got.to_numpy(), range(a) if isinstance(a, int) else a).all()


def test_choice_follows_p_and_never_takes_a_zero():
    p = np.random.default_rng(9).random(5000) * (np.arange(5000) % 3 == 1)
    p[p < 0.05] = 0
    p /= p.sum()
    counts = np.bincount(gp.random.default_rng(9).choice(5000, 10**6, p=p).to_numpy(), None, 5000)
    assert not counts[p == 0].any()
    assert_fits(counts[p > 0], p[p > 0])
    for word, wanted in [(0, 1), (2**64 - 1, 2)]:
        assert int(before_word(word).choice(4, p=[0, 0.5, 0.5, 0])) == wanted
    assert set(before_word(0).choice(4, 2, False, [0, 5e-324, 0, 1]).to_numpy()) == {1, 3}


def test_choice_without_replacement():
    rng, p = gp.random.default_rng(10), np.array([0.5, 0.3, 0.15, 0.05, 0])
    pairs = list(itertools.permutations(range(4), 2))
    drawn = [pairs.index(tuple(rng.choice(5, 2, False, p).to_numpy())) for _ in range(1500)]
    assert_fits(np.bincount(drawn, minlength=12), [p[a] * p[b] / (1 - p[a]) for a, b in pairs])
    for population in (10**5, 4 * 10**5, 8 * 10**5 + 100, 10**18):
        sample = rng.choice(population, 10**5, replace=False).to_numpy()
        assert len(np.unique(sample)) == len(sample)
        cells = sample // (population // 10) * 10 + np.arange(len(sample)) // 10**4
        assert_fits(np.bincount(cells, minlength=100), 1 / 100)

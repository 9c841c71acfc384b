"""Whole programs that never leave gpuprim, on host arrays and on the device."""

import numpy as np
import pytest
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture(params=[np.asarray, gp.to_device])
def move(request):
    return request.param


def test_group_by(move):
    rng = np.random.default_rng(0)
    customers, amounts = rng.zipf(1.3, 100_000), rng.integers(0, 10**6, 100_000)

    keys, totals = gp.group_reduce(move(customers), move(amounts))

    wanted = {}
    for customer, amount in zip(customers.tolist(), amounts.tolist(), strict=True):
        wanted[customer] = wanted.get(customer, 0) + amount
    assert_same_bits(keys, sorted(wanted))
    assert_same_bits(totals, [wanted[key] for key in sorted(wanted)])


def test_orders_beside_their_customers(move):
    """Which orders take a customer past a limit, and how each region's orders are spread."""
    rng = np.random.default_rng(0)
    ids, regions = rng.permutation(10**6)[:300], rng.integers(0, 4, 300)
    limits = rng.integers(0, 5000, 300)
    buyers, amounts = rng.choice([*ids, -1, -2], 20_000), rng.integers(1, 99, 20_000)

    orders, rows = gp.join(move(buyers), move(ids))
    known = gp.take(move(amounts), orders)
    is_over = gp.group_scan(rows, known) > gp.take(move(limits), rows)
    _, medians = gp.group_reduce(gp.take(move(regions), rows), known, "median")

    spent, row_of = dict.fromkeys(ids.tolist(), 0), {key: row for row, key in enumerate(ids)}
    wanted, by_region = [], [[], [], [], []]
    for buyer, amount in zip(buyers.tolist(), amounts.tolist(), strict=True):
        if buyer in spent:
            spent[buyer] += amount
            wanted.append(spent[buyer] > limits[row_of[buyer]])
            by_region[regions[row_of[buyer]]].append(amount)
    assert_same_bits(is_over, wanted)
    assert_same_bits(medians, [np.median(amounts) for amounts in by_region])


def test_csr_from_coo(move):
    rng, (height, width) = np.random.default_rng(0), (500, 200)
    entries = [rng.integers(3, height, 30_000), rng.integers(0, width, 30_000)]
    entries.append(rng.integers(1, 9, 30_000).astype("f4"))
    rows, columns, values = map(move, entries)

    order = gp.lexsort([columns, rows])
    cells, data = gp.reduce_by_key(gp.take(rows * width + columns, order), gp.take(values, order))
    indices = cells % width
    indptr = gp.searchsorted(cells, np.arange(height + 1) * width)

    dense = np.zeros((height, width), "f4")
    np.add.at(dense, tuple(entries[:2]), entries[2])
    assert_same_bits(indptr, np.append(0, np.count_nonzero(dense, axis=1).cumsum()))
    assert_same_bits(indices, dense.nonzero()[1])
    assert_same_bits(data, dense[dense != 0])


def test_top_p_sampling(move):
    rng, top_p = np.random.default_rng(0), 0.9
    chances, draws = rng.dirichlet(np.full(32_000, 0.01), 16), rng.random((16, 1))

    order = gp.argsort(move(chances), descending=True)
    ranked = gp.take_along_axis(move(chances), order)
    running = gp.cumsum(gp.where(gp.scan(ranked, axis=1, exclusive=True) < top_p, ranked, 0), 1)
    ranks = gp.count_nonzero(running <= running[:, -1:] * move(draws), 1, keepdims=True)
    tokens = np.asarray(gp.take_along_axis(order, ranks))

    for row, draw, token in zip(chances, draws[:, 0], tokens[:, 0], strict=True):
        likeliest = np.argsort(-row, kind="stable")
        totals = row[likeliest].cumsum()
        nucleus = totals[: np.searchsorted(totals, top_p) + 1]
        assert token == likeliest[np.searchsorted(nucleus, draw * nucleus[-1], "right")]


def test_particle_resampling(move):
    rng, count = np.random.default_rng(0), 50_000
    weights = rng.exponential(size=count) ** 4 * (rng.random(count) < 0.7)
    particles, comb = rng.random((count, 3)), (np.arange(count) + rng.random()) / count

    running = gp.cumsum(move(weights))
    parents = gp.searchsorted(running, move(comb) * running[-1], side="right")
    resampled = gp.take(move(particles), parents, axis=0)

    children = np.bincount(np.asarray(parents), minlength=count)
    assert (abs(children - count * weights / weights.sum()) < 1).all()
    assert_same_bits(resampled, np.repeat(particles, children, axis=0))

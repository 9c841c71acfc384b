"""The GPU's sort of long rows (kernels/sample_sort)."""

import numpy as np
import pytest
import standin
from orderings import PATTERNS, keys_like, sort_order
from support import assert_same_bits, simulated

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.gpu

SHORTEST = 2**17 + 77
AS_USUAL, SHORT_ROWS, UNLUCKILY = range(3)  # csrc/core/sample_sort.h


@pytest.fixture(autouse=True)
def _short_rows_too():
    """Of the two simulated GPUs, only one has the shared memory for it."""
    _core.set_sample_sort_mode(SHORT_ROWS)
    with gp.use_device(standin.ampere() if standin.IS_LINKED else "cuda:0"):
        yield
    _core.set_sample_sort_mode(AS_USUAL)


def check(values, descending=False, names=("sort", "argsort")):
    order, resident = sort_order(values, -1, descending), gp.to_device(values)
    wanted = {"sort": np.take_along_axis(values, order, -1), "argsort": order}
    for name in names:
        assert_same_bits(getattr(gp, name)(resident, descending=descending), wanted[name])


def clustered(pattern, size, dtype):
    """Keys that crowd a bucket's bins."""
    rng, bits = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize

    def below(bound):
        return rng.integers(bound, size=size, dtype="u8")

    low = bits // 2
    keys = {
        "packed": lambda: below(size // 400) << low | below(50),
        "nested": lambda: below(size // 2000) << low | below(8) << low // 2 | below(4),
        "geometric": lambda: below(size // 2000) << low | below(2**low) >> below(low),
        "ties": lambda: rng.integers(2**bits, size=size // 60, dtype="u8")[below(size // 60)],
        "zipf": lambda: rng.zipf(1.2, size).astype("u8"),
        "outliers": lambda: np.where(below(50) == 0, 2 ** (bits - 1) - 1, below(size)),
    }[pattern]()
    return keys.astype(f"u{bits // 8}").view(dtype)


@pytest.mark.parametrize(
    ("pattern", "dtype", "name"),
    [
        simulated("bits", "f4", "sort"),
        simulated("special", "f8", "sort"),
        simulated("few", "M8[s]", "argsort"),
        simulated("rising", "i4", "argsort"),
    ],
)
def test_each_kind_of_item(pattern, dtype, name):
    check(keys_like(pattern, SHORTEST, dtype), names=[name])


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u4", "i8", "u8", "m8[s]"])
def test_patterns(pattern, dtype):
    check(keys_like(pattern, SHORTEST, dtype))
    check(keys_like(pattern, (2, 400_001), dtype), descending=True)


@pytest.mark.parametrize("pattern", ["packed", "nested", "geometric", "ties", "zipf", "outliers"])
@pytest.mark.parametrize("dtype", ["i4", "f4", "u8", "f8"])
def test_clusters(pattern, dtype):
    check(clustered(pattern, 700_001, dtype))


@pytest.mark.simulated
def test_clusters_within_clusters():
    check(clustered("geometric", SHORTEST, "i8"), names=["sort"])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_and_positions_at_once(dtype):
    values = keys_like("bits", 500_001, dtype)
    for ours, wanted in [
        (gp.unique(values, True, True, True), gp.unique(values, True, True, True, device="cpu")),
        (gp.topk(values, 400_000), gp.topk(values, 400_000, device="cpu")),
    ]:
        for got, expected in zip(ours, wanted, strict=True):
            assert_same_bits(got, expected)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [simulated("f4", "sort"), ("f4", "argsort"), ("f8", "sort"), ("f8", "argsort")],
)
def test_a_sample_that_overflows_the_slots(dtype, name):
    _core.set_sample_sort_mode(UNLUCKILY)
    for size in [SHORTEST] if standin.IS_LINKED else [SHORTEST, 2**18 + 1, 2**21]:
        values = keys_like("bits", size, dtype)
        values[:30_000] = np.arange(30_000) / 2**20 + 1
        check(values, names=[name])


@pytest.mark.parametrize(
    ("dtype", "length"),
    [("f4", 2**26 + 3), ("f8", 2**26 + 3), pytest.param("f4", 825_900_000, marks=pytest.mark.huge)],
)
def test_a_row_that_is_long_enough_by_itself(dtype, length):
    """Values that rise, with positions that rise among ties, can only be the stable order."""
    _core.set_sample_sort_mode(AS_USUAL)
    keys = gp.random.default_rng(0).standard_normal(length, dtype).round(6)
    before = gp.stats()["kernel_launches"]
    values = gp.sort(keys)
    assert gp.stats()["kernel_launches"] - before > 10, "a radix sort counts as one"
    order, words = gp.argsort(keys), f"u{keys.itemsize}"
    assert gp.array_equal(keys[order].view(words), values.view(words))
    ties = (values[1:] == values[:-1]) & (order[1:] > order[:-1])
    assert gp.all((values[1:] > values[:-1]) | ties)


def test_a_graph_sorts_whatever_the_array_then_holds():
    if standin.IS_LINKED:
        stream = standin.CapturingStream()
    else:
        stream = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)
    with gp.Stream(stream):
        keys = gp.zeros(SHORTEST)
        gp.sort(keys)
        stream.begin_capture()
        ordered = gp.sort(keys)
        graph = stream.end_capture()
        for pattern in ("bits", "few", "falling"):
            keys[...] = values = keys_like(pattern, SHORTEST, "f8")
            graph.launch(stream)
            assert_same_bits(ordered, np.sort(values, kind="stable"))

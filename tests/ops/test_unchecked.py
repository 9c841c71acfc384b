"""`check=False`: good input gives the usual results, bad input is ignored, and nothing waits."""

import numpy as np
import pytest
import standin
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.simulated]

ROWS = 300
# The offsets as they are given, and as they count.
OFFSETS = {
    "good": ([0, 3, 3, 40, 299, 300],) * 2,
    "a slice": ([7, 7, 50, 51, 200],) * 2,
    "many": (list(range(5, 290, 7)),) * 2,
    "none": ([9],) * 2,
    "wild": ([0, 5, 2**62, 20, -1, 30, 301], [0, 5, 5, 20, 20, 30, 30]),
    "falling": ([-(2**63), 100, 50, 99, 200, 0], [0, 100, 100, 100, 200, 200]),
}


def whole_numbers(shape, dtype="f4"):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(-5, 6, shape).astype(dtype)


def padded(offsets):
    return np.array([0, *offsets, ROWS])


@pytest.mark.parametrize("op", ["add", "max", "mean", "argmin"])
@pytest.mark.parametrize("case", OFFSETS)
def test_reduce(case, op):
    given, counted = map(np.array, OFFSETS[case])
    for a in (whole_numbers(ROWS), whole_numbers((ROWS, 3), "f2")):
        got = run_everywhere(gp.segmented_reduce, a, given, op=op, check=False)
        assert_same_bits(got, gp.segmented_reduce(a, counted, op, device="cpu"))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "u8"])
def test_offsets_of_any_dtype(dtype):
    offsets = np.array([1, 4, -1, 6]).astype(dtype)
    got = run_everywhere(gp.segmented_reduce, np.arange(8, dtype="i1"), offsets, check=False)
    assert got.tolist() == [6, 0, 9]


def test_offsets_from_zero_give_the_bits_of_a_checked_call():
    a = np.random.default_rng(1).standard_normal((3001, 2, 3), "f4")[:, ::-1]
    offsets = np.array([0, 1, 1, 700, 2222, 2900])
    got = run_everywhere(gp.segmented_reduce, a, offsets, initial=0.1, check=False)
    assert_same_bits(got, gp.segmented_reduce(a, offsets, initial=0.1))
    got = run_everywhere(gp.segmented_scan, a, offsets, check=False)
    assert_same_bits(got[:2900], gp.segmented_scan(a, offsets))


def test_offsets_on_the_host_for_values_on_a_device():
    a, (given, counted) = gp.to_device(whole_numbers(ROWS)), OFFSETS["wild"]
    for op in ("add", "mean"):
        got = gp.segmented_reduce(a, given, op, check=False)
        assert_same_bits(got, gp.segmented_reduce(a, counted, op))
    got = gp.segmented_argsort(a, given, check=False)
    assert_same_bits(got, gp.segmented_argsort(a, padded(counted)))
    got = gp.segmented_reduce(a, [0, 2, 3], "argmax", indices=[-999, 5, 6], check=False)
    assert got.tolist() == [1, 2]


def test_no_rows():
    offsets = np.array([0, 4, -1])
    assert run_everywhere(gp.segmented_reduce, np.ones(0), offsets, check=False).tolist() == [0, 0]
    for function in (gp.segmented_scan, gp.segmented_sort, gp.segmented_argsort):
        assert run_everywhere(function, np.ones(0), offsets, check=False).shape == (0,)
    for a, indices in ((np.ones(0), np.arange(4)), (np.ones(3), np.arange(0))):
        got = gp.segmented_reduce(gp.to_device(a), offsets, indices=indices, check=False)
        assert got.tolist() == [0, 0]


@pytest.mark.parametrize("case", OFFSETS)
def test_scans_and_sorts_keep_every_row(case):
    a, (given, counted) = whole_numbers(ROWS), map(np.array, OFFSETS[case])
    for function, options in [
        (gp.segmented_scan, {"exclusive": True}),
        (gp.segmented_scan, {"reverse": True}),
        (gp.segmented_sort, {}),
        (gp.segmented_argsort, {"descending": True}),
    ]:
        got = run_everywhere(function, a, given, **options, check=False)
        assert_same_bits(got, function(a, padded(counted), **options, device="cpu"))


@pytest.mark.parametrize("case", ["a slice", "wild"])
def test_topk(case):
    a, (given, counted) = whole_numbers(ROWS), map(np.array, OFFSETS[case])
    got = gp.segmented_topk(gp.to_device(a), gp.to_device(given), 3, check=False)
    for part, wanted in zip(got, gp.segmented_topk(a, counted, 3, device="cpu"), strict=True):
        assert_same_bits(part, wanted)


@pytest.mark.parametrize("op", ["add", "min", "mean", "argmax"])
@pytest.mark.parametrize("shape", [(20,), (20, 3)])
def test_a_bad_index_is_left_out_of_its_segment(shape, op):
    table, weights = whole_numbers(shape), whole_numbers(ROWS)
    indices = np.random.default_rng(2).integers(-25, 25, ROWS)
    indices[[0, 1, 2, -1]] = 2**62, -(2**63), 20, -21
    given, counted = map(np.array, OFFSETS["wild"])

    def reduce(a, offsets, indices, weights, **options):
        return gp.segmented_reduce(a, offsets, op, indices=indices, weights=weights, **options)

    good = np.flatnonzero((indices >= -20) & (indices < 20))
    wanted = reduce(table, good.searchsorted(counted), indices[good], weights[good], device="cpu")
    if op == "argmax":
        wanted = np.where(wanted < 0, -1, good[wanted])
    assert_same_bits(run_everywhere(reduce, table, given, indices, weights, check=False), wanted)


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "u8"])
@pytest.mark.parametrize("count", [5, 200], ids=["sparse", "dense"])
def test_add_at(count, dtype):
    indices = np.resize([3, -1, 100, 3, -101, 0, 127], count).astype(dtype)
    good = (indices >= -100) & (indices < 100)
    values, wanted = whole_numbers((count, 2)), np.ones((100, 2), "f4")
    np.add.at(wanted, indices[good], values[good])
    for move in (np.copy, gp.to_device):
        a = move(np.ones((100, 2), "f4"))
        gp.add_at(a, move(indices), move(values), check=False)
        assert_same_bits(a, wanted)


@pytest.mark.parametrize("repeats", [1, 40], ids=["sparse", "dense"])
def test_add_at_needs_every_coordinate_to_be_good(repeats):
    rows, columns = np.tile([[1, 9, 1, -1, -10, 2**62], [2, 0, 8, -8, 3, -(2**63)]], repeats)
    a = gp.zeros((9, 8), int)[::-1]
    gp.add_at(a, (gp.to_device(rows), gp.to_device(columns)), 5, check=False)
    wanted = np.zeros((9, 8), int)
    wanted[1, 2] = wanted[-1, 0] = 5 * repeats
    assert_same_bits(a, wanted)
    gp.add_at(a[:0], rows, 1, check=False)


def test_what_needs_no_wait_to_see_is_still_refused():
    a = np.ones(4)
    for function in (gp.segmented_reduce, gp.segmented_scan, gp.segmented_sort):
        with pytest.raises(TypeError, match="offsets must be integers"):
            function(a, [0.0, 4.0], check=False)
    with pytest.raises(ValueError, match="1-d array"):
        gp.segmented_sort(np.ones((2, 2)), [0, 2], check=False)
    with pytest.raises(TypeError, match="indices must be integers"):
        gp.segmented_reduce(a, [0, 1], indices=[0.5], check=False)
    with pytest.raises(ValueError, match="one for each row"):
        gp.segmented_reduce(a, [0, 1], indices=[0, 1], weights=[1], check=False)


def test_the_calls_replay_in_a_graph(engine):
    if engine == "cpu":
        pytest.skip("graphs need a GPU")
    gp.configure(chunk_bytes=1024)  # A wait between chunks would stop the capture.
    if standin.IS_LINKED:
        stream = standin.CapturingStream()
    else:
        stream = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)

    def work(a, offsets, indices):
        few, many = gp.zeros_like(a), gp.zeros_like(a[:9])
        gp.add_at(few, offsets, 1, check=False)
        gp.add_at(many, indices, a, check=False)
        return [
            few,
            many,
            *(gp.segmented_reduce(a, offsets, op, check=False) for op in ("add", "mean", "argmax")),
            gp.segmented_reduce(a.astype("f4"), offsets, indices=indices, check=False),
            gp.segmented_scan(a, offsets, check=False),
            gp.segmented_sort(a[:, 0], offsets, check=False),
        ]

    a, indices = whole_numbers((ROWS, 4), "f2"), whole_numbers(ROWS, "i8") ** 5
    offsets = np.array(OFFSETS["wild"][0])
    with gp.Stream(stream):
        resident = gp.to_device(a), gp.zeros(len(offsets), int), gp.to_device(indices)
        work(*resident)
        stream.begin_capture()
        results = work(*resident)
        graph = stream.end_capture()
        resident[1][...] = offsets
        graph.launch(stream)
        results = [result.to_numpy() for result in results]
    with gp.use_device("cpu"):
        for got, wanted in zip(
            results, work(*map(gp.to_device, (a, offsets, indices))), strict=True
        ):
            assert_same_bits(got, wanted)

import itertools
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from chunked import check, check_groups, computed, cut, da, dask, gpd, in_this_thread, unknown  # noqa: F401
from reference import assert_close, expect
from samples import BFLOAT16, COMPLEX, FLOATS, NUMBERS, sample, with_nans
from support import assert_same_bits, run_script

import gpuprim as gp
from gpuprim.testing import assert_matches

pytestmark = pytest.mark.usefixtures("in_this_thread")


def assert_flat_bits(values, x, y):
    assert_same_bits(computed(gpd.sum(x)), gp.sum(values))
    assert_same_bits(computed(gpd.dot(x, y)), gp.dot(values, values))
    assert_same_bits(computed(gpd.cumsum(x)), gp.cumsum(values))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_flat_results_have_the_bits_of_one_machine(dtype, engine):
    for length, pieces in [(0, 1), (1, 2), (4096, 3), (1000, 70), (700_001, 3)]:
        values = sample(length, dtype)
        assert_flat_bits(values, cut(values, pieces), cut(values, 2, seed=1))


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX], ids=str)
def test_signed_zeros_nans_and_other_dtypes(dtype, engine):
    gp.configure(chunk_bytes=256)
    values = sample(3000, dtype)
    for special in (values, -np.zeros(99, dtype), with_nans(values, 0.001)):
        assert_flat_bits(special, cut(special), cut(special))
    for source, name in itertools.product(["i2", "f8"], ["sum", "cumsum", "mean"]):
        values = sample((30, 50), source) // 99 if source == "i2" else sample((30, 50), source)
        got = getattr(gpd, name)(da.from_array(values, (7, 11)), dtype=dtype)
        assert_same_bits(computed(got), getattr(gp, name)(values, dtype=dtype))


@pytest.mark.filterwarnings("ignore::RuntimeWarning:reference")
@pytest.mark.parametrize("dtype", ["?", "i1", "f2", BFLOAT16, "f4"], ids=str)
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "cumsum"])
def test_axes(name, dtype, engine):
    values = with_nans(sample((9, 40, 5), dtype), 0.002)
    cases = [{"axis": 0}, {"axis": -2}]
    if name != "cumsum":
        cases += [{"axis": (0, 2)}, {"axis": 1, "keepdims": True}, {"keepdims": True}, {}]
    for options in cases:
        lazy = cut(values, 2) if "axis" in options else da.from_array(values, 4)
        assert_close(computed(getattr(gpd, name)(lazy, **options)), expect(name, [values], options))


@pytest.mark.parametrize(
    "shapes", [((9, 30), (30, 7)), ((30,), (2, 30, 4)), ((9, 30), (30,)), ((), (5,))], ids=str
)
def test_matrix_products(shapes, engine):
    for dtype in ("?", "i2", "f2", "f4"):
        a, b = (sample(shape, dtype) for shape in shapes)
        got = computed(gpd.dot(da.from_array(a, 4), da.from_array(b, 7)))
        assert got.dtype == dtype
        assert_matches(got, gp.dot(a, b))


def test_counting(engine):
    keys, weights = sample(5000, "u1") // 3, sample(5000, "f4")
    for options in ({}, {"minlength": 200}, {"length": 20}):
        assert_same_bits(computed(gpd.bincount(cut(keys), **options)), gp.bincount(keys, **options))
    assert_matches(computed(gpd.bincount(cut(keys), weights)), np.bincount(keys, weights))
    cases = [{}, {"bins": 256, "range": (-1, 1.5)}, {"bins": [0, 1, 50]}, {"density": True}]
    for values, options in itertools.product(
        [keys, weights, keys > 9, keys[:0], weights * 0], cases
    ):
        wanted = gp.histogram(values, **options)
        for got, part in zip(gpd.histogram(cut(values), **options), wanted, strict=True):
            assert_same_bits(computed(got), part)
    grid = da.from_array(weights.reshape(50, 100), 30)
    assert_matches(
        computed(gpd.histogram(grid, weights=grid)[0]), gp.histogram(weights, weights=weights)[0]
    )


def test_selecting(engine):
    values = with_nans(np.round(sample((20, 300), "f4"), 1))
    lazy = da.from_array(values, (7, 9))
    assert_same_bits(computed(gpd.astype(lazy, "i1")), gp.astype(values, "i1"))
    pairs = [
        (
            gpd.select_if(lazy, ">", 1, return_index=True),
            gp.select_if(values, ">", 1, return_index=True),
        )
    ]
    for k, axis, largest in [(0, 0, True), (15, 0, True), (90, 1, False), (700, None, True)]:
        pairs.append(
            (gpd.topk(lazy, k, axis, largest=largest), gp.topk(values, k, axis, largest=largest))
        )
    for got, wanted in pairs:
        assert_same_bits(computed(got[0]), wanted[0])
        assert_same_bits(computed(got[1]), wanted[1])


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_chunks_of_unknown_size(dtype, engine):
    values = sample(5000, dtype)
    kept = gpd.select_if(cut(values), ">", 0)
    for name in ("sum", "cumsum", "max", "mean"):
        assert_same_bits(computed(getattr(gpd, name)(kept)), getattr(gp, name)(values[values > 0]))
    with pytest.raises(ValueError, match="empty"):
        gpd.min(gpd.select_if(kept, "<", 0)).compute()
    values = values[values > 0]
    for got, wanted in zip(gpd.topk(kept, 9), gp.topk(values, 9), strict=True):
        assert_same_bits(computed(got), wanted)
    assert_same_bits(computed(gpd.dot(kept, kept)), gp.dot(values, values))
    places = gpd.select_if(kept, ">", 1, return_index=True)[1]
    assert_same_bits(computed(places), np.flatnonzero(values > 1))
    with pytest.raises(ValueError, match=f"from 0 to the axis's size, {len(values)}"):
        gpd.topk(kept, 5000)[0].compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpd.dot(kept, da.from_array(values, 1000))


def test_rows_of_unknown_number_and_nothing_at_all(engine):
    values = sample((100, 10), "f4")
    rows = unknown(da.from_array(values, (13, 10)), 0).map_blocks(
        lambda block: block[block[:, 0] > 0], meta=values[:0, :0]
    )
    kept = values[values[:, 0] > 0]
    assert_same_bits(computed(gpd.sum(rows)), gp.sum(kept))
    assert_same_bits(computed(gpd.cumsum(rows)), gp.cumsum(kept))
    assert computed(gpd.histogram(gpd.select_if(rows, ">", 99), 4)[0]).tolist() == [0] * 4
    assert computed(gpd.max(da.from_array(np.float32(3)), 0)) == 3


def test_sums_are_rounded_as_on_one_machine(engine):
    weights = np.ones(6000, "f2")
    assert computed(gpd.histogram(da.zeros(6000, chunks=199), 1, weights=weights)[0]) == 6000
    assert computed(gpd.sum(da.from_array([[2049.0], [-2048]]), 0, "f2")) == 0


@pytest.mark.parametrize("dtype", [None, "?", "i1", "u8", "f2", "c8"])
def test_means_of_integers_are_those_of_one_machine(dtype, engine):
    for source in ("?", "i1", "i4", "u4", "i8", "u8"):
        values = sample((90, 3), source)
        for axis in (None, 0) if dtype not in ("f2", "c8") else (None,):
            got = gpd.mean(da.from_array(values, 16), axis, dtype)
            assert_same_bits(computed(got), gp.mean(values, axis, dtype))


@pytest.mark.parametrize(
    "values",
    [
        17 * 10**17 + np.arange(300) * 100,
        np.array([2**62 + 1, -(2**62), 3] * 100),
        np.array([-(2**63)] * 150 + [2**63 - 1] * 150),
        np.array([2**63 - 1, 2**63 - 1, 2**11 + 3] + [0] * 297),
        -(2**53) - np.arange(300),
        np.array([2**64 - 1, 2**63, 1025] * 100, "u8"),
        np.random.default_rng(0).integers(-(2**63), 2**63, 300),
        np.arange(-200, 100),
    ],
    ids=lambda values: str(values[0]),
)
def test_huge_integers_are_added_exactly_and_rounded_once(values, engine):
    grid = values.reshape(100, 3)
    for lazy, axis in [
        (da.from_array(grid, (2, 2)), None),
        (unknown(cut(grid, 2), 0, 1), None),
        (cut(grid, 2).map_blocks(gp.to_device, meta=grid[:0, :0]), 0),
    ]:
        total = np.array(grid.astype(object).sum(axis)).astype("f8")
        assert_same_bits(computed(gpd.sum(lazy, axis, "f8")), total)
        assert_same_bits(computed(gpd.mean(lazy, axis)), total / (grid.size // total.size))
        assert_same_bits(computed(gpd.mean(lazy, axis)), gp.mean(grid, axis))
    assert computed(gpd.mean(da.from_array(values[0]))) == float(values[0])
    assert_same_bits(computed(gpd.cumsum(cut(values), dtype="f8")), gp.cumsum(values, dtype="f8"))


def test_a_mean_loses_nothing_on_the_way(engine):
    # The halves' sums are odd and above 2**53, where float64 has only even numbers.
    half = np.full(2**22 + 3, 2**31 - 1, "i4")
    values = np.concatenate([half, 1 - half[1:], [-(2**31)]], dtype="i4")
    for axis in (None, 0):
        got = gpd.mean(da.from_array(values[:, None], (len(half), 1)), axis)
        assert computed(got) == (len(half) - 2) / len(values)
    spiral = np.array([[complex(np.inf, 1)], [3j]])
    for axis in (None, 0):
        assert computed(gpd.mean(da.from_array(spiral, 1), axis)) == complex(np.inf, 2)


@pytest.mark.parametrize(
    "weights",
    [
        [1e308, 1e308, -1e308, 0],
        [1e308, 1e308, 1e308, 0],
        [1e30, 1, -1e30, 1],
        [2**53, 1, 1, 0],
        [2**60, 1, -(2**60), 1],
        [np.inf, 1, 2, 3],
        [np.inf, 1, -np.inf, 3],
        [1, np.nan, 2, 3],
        [5e-324] * 4,
        np.array([3e38, 3e38, -3e38, 0], "f4"),
        np.array([200, 100, 200, 100], "u1"),
        np.array([60000, 60000, 1, -60000], "f2"),
        [True] * 4,
        [1e30 + 1e308j, 1 + 1e308j, -1e30 - 1e308j, 1],
    ],
    ids=str,
)
def test_weights_neither_round_nor_overflow_between_chunks(weights, engine):
    weights = np.append(weights, np.ones_like(weights[:1]))
    keys = np.array([0, 0, 0, 0, 1])
    for chunks in (1, 2):
        lazy = da.from_array(weights, chunks)
        for amounts in (lazy, lazy.map_blocks(gp.to_device, meta=weights[:0])):
            x = da.from_array(keys, chunks)
            if weights.dtype.kind != "c":
                assert_same_bits(computed(gpd.bincount(x, amounts)), gp.bincount(keys, weights))
            for density in (False, True):
                got = gpd.histogram(x, 2, density=density, weights=amounts)[0]
                wanted = gp.histogram(keys, 2, density=density, weights=weights)[0]
                assert_same_bits(computed(got), wanted)


def test_a_thread_that_flushes_subnormals(engine):
    torch = pytest.importorskip("torch")
    keys, weights = da.zeros(4, dtype="i8", chunks=1), da.from_array(np.full(4, 5e-324), 1)
    assert torch.set_flush_denormal(True)
    try:
        got = da.compute(gpd.bincount(keys, weights), gpd.sum(weights))
    finally:
        torch.set_flush_denormal(False)
    assert [part.item() for part in got] == [2e-323] * 2


def test_narrow_edges_and_huge_integers(engine):
    huge = 2**62 + np.arange(0, 9000, 7)
    for values, options in [
        (sample(99, "i1"), {"bins": np.array([-128, 100, 127], "i1"), "density": True}),
        (huge, {"bins": 4}),
        (huge, {"bins": 2, "range": (2**62 + 5, 2**62 + 8001)}),
        (huge, {"bins": huge[::400].astype("u8")}),
        (huge, {"bins": [0, 2**62 + 8, 2**63 + 1]}),
    ]:
        wanted = gp.histogram(values, **options)
        for got, part in zip(gpd.histogram(cut(values), **options), wanted, strict=True):
            assert_same_bits(computed(got), part)


def test_counts_are_exact(engine):
    huge = da.from_array(2**62 + np.arange(9), 2)
    for edges in ([2**62, 2**62 + 5, 2**63], np.array([2**62, 2**62 + 5, 2**63], "u8")):
        assert computed(gpd.histogram(huge, edges)[0]).tolist() == [5, 4]
    keys = da.from_array(np.array([0, 0, 100], "i1"), 1)
    assert computed(gpd.histogram(keys, 1, weights=np.array([200, 100, 0], "u1"))[0]) == 300
    for weights in (np.ones(3, bool), np.full(3, 60000, "f2"), np.full(3, 3e38, BFLOAT16)):
        heights = gpd.histogram(keys, np.array([-128, 50, 127], "i1"), None, True, weights)[0]
        assert_matches(computed(heights) * [178, 77], np.array([2, 1]) / 3)


def test_a_lazy_range_or_value_stays_lazy(engine):
    values, reads = sample(800, "f4"), []
    x = da.from_array(values, 100).map_blocks(lambda a: reads.append(1) or a, meta=values[:0])
    lazy = gpd.histogram(x, 4, (x.min(), 9))[0], gpd.select_if(x, ">", gpd.mean(x))
    assert reads == []
    counts, kept = da.compute(*lazy)
    assert len(reads) == 8
    assert_same_bits(counts, gp.histogram(values, 4, (values.min(), 9))[0])
    assert_same_bits(kept, values[values > gp.mean(values)])
    with pytest.raises(gp.CudaError):
        gpd.cumsum(x, device="cuda:63").compute()


def test_chunks_on_a_device(engine):
    values = sample(9000, "f4")
    resident = cut(values).map_blocks(gp.to_device, meta=values[:0])
    assert_flat_bits(values, resident, cut(values))
    assert_same_bits(
        computed(gpd.select_if(gpd.astype(resident, "i1"), ">", 0)),
        values[values >= 1].astype("i1"),
    )
    assert_same_bits(computed(gpd.topk(resident, 5)[1]), gp.topk(values, 5)[1])
    assert_same_bits(computed(gpd.histogram(resident)[0]), gp.histogram(values)[0])
    grid = da.ones((6, 4), chunks=2).map_blocks(gp.to_device, meta=np.empty((0, 0)))
    assert_same_bits(computed(gpd.cumsum(grid, 0)), np.ones((6, 4)).cumsum(0))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gpd.sum(a, axis=2), np.exceptions.AxisError, "2"),
        (lambda a: gpd.max(a[:0]), ValueError, "empty"),
        (lambda a: gpd.min(a * 1j), TypeError, "complex"),
        (lambda a: gpd.dot(a, a), ValueError, r"\(4, 6\) and \(4, 6\)"),
        (lambda a: gpd.topk(a, 7), ValueError, "from 0 to"),
        (lambda a: gpd.bincount(a[0]), TypeError, "integer"),
        (lambda a: gpd.histogram(a, "auto"), ValueError, "auto"),
        (lambda a: gpd.histogram(a, weights=a.T), ValueError, "differ"),
        (lambda a: gpd.select_if(a, "~", 0), ValueError, "comparison"),
    ],
)
def test_bad_arguments_raise_before_any_work(call, error, message):
    with pytest.raises(error, match=message):
        call(da.ones((4, 6), chunks=3))


def test_extras_are_imported_only_when_used():
    code = """
        import sys
        assert not {"dask", "torch", "tqdm", "IPython", "cuda.pathfinder"} & set(sys.modules)
        sys.modules.update(dict.fromkeys(["dask", "torch", "tqdm"]))
        for use in ("import gpuprim.dask", "import gpuprim.torch", "gp.configure(progress=True)"):
            try:
                exec(use)
            except ImportError as error:
                print(str(error).split()[-1])
    """
    assert run_script(code).split() == [f"'gpuprim[{x}]'" for x in ("dask", "torch", "progress")]


def test_the_expression_back_end(engine):
    """Dask chooses its back end on import, so the tests run again in another process."""
    if not hasattr(da, "array_expr_enabled"):
        pytest.skip("this Dask has only the classic back end")
    slow = "back_end or extras or subnormals or one_machine or signed_zeros or (axes and not f4)"
    code = f"""
        import dask.array, pytest
        assert dask.array.array_expr_enabled()
        files = {sorted(map(str, Path(__file__).parent.glob("test_dask*.py")))}
        marks = {"not gpu" if engine == "cpu" else "gpu"!r}
        pytest.main(["-q", "-p", "no:cacheprovider", *files, "-m", marks, "-k", "not ({slow})"])
    """
    report = run_script(code, DASK_ARRAY__QUERY_PLANNING="True")
    assert re.match(r"\d+ passed, (\d+ skipped, )?\d+ deselected in", report.splitlines()[-1]), (
        report
    )


def check_statistics_on_a_cluster(distributed, client):
    values = sample((1200, 1000), "f4")  # too many to be joined into one chunk
    grid = da.from_array(values, (400, 500)).persist()
    for name, axis in itertools.product(["std", "argmin", "median"], [None, 0]):
        check(name, values, grid, axis)
    check(
        "quantile",
        2 * values,
        (grid + grid).map_blocks(gp.to_device, meta=values[:0, :0]),
        [0.1, 1],
    )
    check("unique", values, grid, True, True, True)
    keys = (values[:, 0] * 40).round()
    check_groups(keys, values, da.from_array(keys, 130), grid, op=("mean", "std", "argmax"))
    if not gpd._graph.USES_EXPRESSIONS:
        check("median", values, grid.rechunk((1200, 250), method="p2p"))  # can be read only once

    def load(seed):
        worker = distributed.get_worker()
        held = sum(getattr(data, "shape", ()) == (40_000,) for data in list(worker.data.values()))
        worker.most_held = max(getattr(worker, "most_held", 0), held)
        return np.random.default_rng(seed).random(40_000)

    made = da.arange(45, chunks=1).map_blocks(load, chunks=((40_000,) * 45,), meta=np.empty(0))
    whole = np.concatenate([np.random.default_rng([k]).random(40_000) for k in range(45)])
    check("median", whole, made)
    most_held = client.run(lambda dask_worker: getattr(dask_worker, "most_held", 0))
    assert max(most_held.values()) <= 4


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_of_processes_that_loses_a_worker(engine, tmp_path):
    distributed = pytest.importorskip("distributed")
    values, marker = sample(600_001, "f4"), tmp_path / "killed"

    def dies_once(chunk, block_id):
        if block_id == (5,) and not marker.exists():
            marker.touch()
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        distributed.LocalCluster(
            n_workers=3, threads_per_worker=1, env={"GPUPRIM_DEVICE": engine}, **options
        ) as cluster,
        distributed.Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        first, second, _ = devices = client.run(gp.get_device)
        assert list(devices.values()) == [engine] * 3
        sent = client.submit(gp.to_device, values, workers=[first])
        arrived = client.submit(lambda a: (a.device, gp.sum(a).item()), sent, workers=[second])
        assert arrived.result() == (engine, gp.sum(values))

        def lazy(pieces):
            return da.from_array(values, len(values) // pieces).persist()

        assert_flat_bits(values, lazy(9).map_blocks(gp.to_device, meta=values[:0]), lazy(4))
        fragile = da.from_array(values, 50_000).map_blocks(dies_once, meta=values[:0])
        assert_same_bits(computed(gpd.cumsum(fragile)), gp.cumsum(values))
        assert marker.exists()

        grid = values[1:].reshape(600, 1000)
        assert_same_bits(computed(gpd.sum(da.from_array(grid, (250, 400)))), gp.sum(grid))
        kept = gpd.select_if(lazy(3), ">", 0)
        assert_same_bits(computed(kept), values[values > 0])
        with pytest.raises(gp.OutOfMemoryError):
            gpd.bincount(da.from_array([2**56])).compute()
        check_statistics_on_a_cluster(distributed, client)

import itertools
import os
import signal
import time

import numpy as np
import pytest
from reference import assert_close, expect
from samples import BFLOAT16, COMPLEX, FLOATS, NUMBERS, sample, with_nans
from support import assert_same_bits, run_script

import gpuprim as gp
from gpuprim.testing import assert_matches

da = pytest.importorskip("dask.array")
gpd = pytest.importorskip("gpuprim.dask")


@pytest.fixture
def local(engine):
    """The calling thread runs the tasks, so they see its default device."""
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        yield


def cut(values, pieces=7, seed=0):
    """Uneven chunks, some of them empty."""
    rng = np.random.default_rng(seed)
    ends = [np.sort(rng.integers(0, size + 1, pieces)) for size in values.shape]
    chunks = [
        np.diff([0, *cuts, cuts[-1], size]) for cuts, size in zip(ends, values.shape, strict=True)
    ]
    return da.from_array(values, tuple(tuple(sizes.tolist()) for sizes in chunks))


def computed(lazy):
    assert isinstance(lazy, da.Array)
    result = np.asarray(lazy.compute())
    assert result.dtype == lazy.dtype
    assert all(
        told != told or told == size for told, size in zip(lazy.shape, result.shape, strict=True)
    )
    return result


def assert_flat_bits(values, x, y):
    assert_same_bits(computed(gpd.sum(x)), gp.sum(values))
    assert_same_bits(computed(gpd.dot(x, y)), gp.dot(values, values))
    assert_same_bits(computed(gpd.cumsum(x)), gp.cumsum(values))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_flat_results_have_the_bits_of_one_machine(dtype, local):
    for length, pieces in [(0, 1), (1, 2), (4096, 3), (1000, 70), (700_001, 3)]:
        values = sample(length, dtype)
        assert_flat_bits(values, cut(values, pieces), cut(values, 2, seed=1))


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX], ids=str)
def test_signed_zeros_nans_and_other_dtypes(dtype, local):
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
def test_axes(name, dtype, local):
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
def test_matrix_products(shapes, local):
    for dtype in ("?", "i2", "f2", "f4"):
        a, b = (sample(shape, dtype) for shape in shapes)
        got = computed(gpd.dot(da.from_array(a, 4), da.from_array(b, 7)))
        assert got.dtype == dtype
        assert_matches(got, gp.dot(a, b))


def test_counting(local):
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


def test_selecting(local):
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
def test_chunks_of_unknown_size(dtype, local):
    values = sample(5000, dtype)
    kept = gpd.select_if(cut(values), ">", 0)
    for name in ("sum", "cumsum", "max", "mean"):
        assert_same_bits(computed(getattr(gpd, name)(kept)), getattr(gp, name)(values[values > 0]))
    with pytest.raises(ValueError, match="empty"):
        gpd.min(gpd.select_if(kept, "<", 0)).compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpd.topk(kept, 1)


def test_rows_of_unknown_number_and_nothing_at_all(local):
    values = sample((100, 10), "f4")
    rows = da.from_array(values, (13, 10))
    rows, kept = rows[rows[:, 0] > 0], values[values[:, 0] > 0]
    assert_same_bits(computed(gpd.sum(rows)), gp.sum(kept))
    assert_same_bits(computed(gpd.cumsum(rows)), gp.cumsum(kept))
    assert computed(gpd.histogram(gpd.select_if(rows, ">", 99), 4)[0]).tolist() == [0] * 4
    assert computed(gpd.max(da.from_array(np.float32(3)), 0)) == 3


def test_sums_are_rounded_as_on_one_machine(local):
    weights = np.ones(6000, "f2")
    assert computed(gpd.histogram(da.zeros(6000, chunks=199), 1, weights=weights)[0]) == 6000
    assert computed(gpd.sum(da.from_array([[2049.0], [-2048]]), 0, "f2")) == 0


def test_a_lazy_range_or_value_stays_lazy(local):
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


def test_chunks_on_a_device(local):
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

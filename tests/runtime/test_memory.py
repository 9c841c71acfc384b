"""Pools, limits, settings and counters."""

import ctypes
import gc
import itertools
import re
import resource
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from samples import sample
from support import assert_same_bits, run_script

import gpuprim as gp
from gpuprim import _core

MIB = 2**20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_a_pooled_result_is_an_ordinary_array(engine):
    result = gp.cumsum(np.ones(MIB, int))
    assert result.flags.owndata
    assert result.base is None
    result.resize(2 * MIB, refcheck=False)
    assert result[MIB - 1 : MIB + 1].tolist() == [MIB, 0]


def test_result_memory_is_reused_but_never_shared(engine):
    values = np.ones(MIB, int)
    first, second = gp.cumsum(values), gp.cumsum(values)
    assert not np.shares_memory(first, second)
    address = first.ctypes.data
    del first
    assert gp.cumsum(values).ctypes.data == address


def test_host_memory_levels_off():
    gp.release_memory()
    gp.configure(host_pool_limit=32 * MIB)
    start = resident_bytes()
    for megabytes in range(1, 60, 2):
        gp.astype(np.broadcast_to(np.int8(1), megabytes * MIB), "u1", device="cpu")
    assert resident_bytes() - start < 48 * MIB
    gp.release_memory()
    assert resident_bytes() - start < 16 * MIB


def test_a_streamed_call_needs_little_memory(engine):
    code = """
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        gp.configure(device_memory_limit=512 * 2**20)
        values = np.broadcast_to(np.array(1, ">f4"), (2**14, 2**14))
        gp.vecdot(values[:2], values[:2])
        before = peak()
        assert gp.sum(values, dtype="f8") == 2**28 and gp.vecdot(values, values)[-1] == 2**14
        assert gp.histogram(values, 2, (0, 2))[0][1] == 2**28
        assert gp.segmented_reduce(values, [0, 1, 2**14])[1, -1] == 2**14 - 1
        print(peak() - before, gp.stats()["device_bytes"])
    """
    host, device = map(int, run_script(code, GPUPRIM_DEVICE=engine).split())
    assert (host <= 256 * MIB, device) == (True, 0)


@pytest.mark.simulated
def test_pinned_arrays(engine):
    values = sample((1500, 1500), "f4")
    before = gp.stats()["pinned_bytes"]
    pinned = gp.pinned_empty(values.shape, "f4")
    assert gp.stats()["pinned_bytes"] - before == (0 if engine == "cpu" else values.nbytes)
    for axis in (0, 1):
        expected = gp.cumsum(values, axis)
        assert_same_bits(gp.cumsum(values, axis, out=pinned), expected)
        assert_same_bits(gp.cumsum(pinned, axis, out=pinned), gp.cumsum(expected, axis))
    assert gp.pinned_empty((0, 2)).shape == (0, 2)


@pytest.mark.simulated
@pytest.mark.gpu
def test_counters():
    gc.collect()
    gp.release_memory()
    before = gp.stats()
    resident = gp.to_device(np.ones(8 * MIB, "u1"), "cuda")
    gp.max(resident).item()
    change = {key: value - before[key] for key, value in gp.stats().items()}
    assert (change["bytes_to_device"], change["bytes_to_host"]) == (8 * MIB, 1)
    assert change["device_bytes"] == 8 * MIB
    del resident
    gp.release_memory()
    assert gp.stats()["device_bytes"] == before["device_bytes"]


@pytest.mark.simulated
@pytest.mark.gpu
def test_large_device_blocks_are_reused_but_never_shared():
    gc.collect()
    before = gp.stats()["device_bytes"]
    for sizes in ([2 * MIB] * 20, range(MIB + 1, MIB + 21), [50 * MIB] * 3, [2 * MIB] * 20):
        arrays = [gp.empty(size, "u1", device="cuda") for size in sizes]
        for number, array in enumerate(arrays):
            array[-1] = number
        assert [int(array[-1]) for array in arrays] == list(range(len(arrays)))
        assert gp.stats()["device_bytes"] == before + sum(sizes)
        del arrays, array
    gp.release_memory()
    assert gp.stats()["device_bytes"] == before


@pytest.mark.simulated
@pytest.mark.gpu
def test_arrays_larger_than_the_limit_stream_through():
    gc.collect()
    values, _resident = sample(10 * MIB, "f4"), gp.to_device(np.zeros(60 * MIB, "u1"), "cuda")
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + 4 * MIB)
    assert_same_bits(gp.cumsum(values, device="cuda"), gp.cumsum(values, device="cpu"))
    with pytest.raises(gp.OutOfMemoryError, match=f"{values.nbytes} bytes.*device_memory_limit"):
        gp.to_device(values, "cuda")
    assert gp.sum([1, 2], device="cuda") == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda a: gp.cumsum(a, dtype="f8"),
        lambda a: gp.select_if(gp.to_device(a), ">", 1).to_numpy(),
        lambda a: gp.var(a.reshape(-1, 8)[:, ::2], axis=0),
        lambda a: gp.segmented_reduce(gp.to_device(a), [0, 0, len(a)], dtype="f2").to_numpy(),
        lambda a: gp.histogram(gp.to_device(a), weights=a)[0].to_numpy(),
        lambda a: gp.unique(a[: 2**19], return_inverse=True)[1],
        lambda a: gp.topk(gp.to_device(a), 9)[1].to_numpy(),
        lambda a: gp.matmul(a.reshape(1024, -1), a.view("i4").reshape(-1, 1024)[:, :9]),
        lambda a: gp.matmul(
            m := a.view("i1")[: 2**17].reshape(1024, -1), m.T, gp.ones((1024,) * 2)
        ),
        lambda a: gp.paged_attention(
            a[:8].reshape(1, 1, 8), *a.reshape(2, -1, 16, 1, 8), [[3, 1]], [20], return_lse=True
        )[0],
        lambda a: gp.cumsum(a[:-1], out=a.copy()[1:]),
        lambda a: (gp.to_device(a).reshape(-1, 8) + np.arange(8)).cumsum(0).sum().to_numpy(),
        lambda a: gp.cumsum(a, out=gp.pinned_empty(a.shape, a.dtype)),
    ],
)
def test_each_allocation_fails_in_turn(engine, call):
    values = sample(2**21, "f4")
    expected = np.array(call(values))
    gc.collect()
    gp.release_memory()
    before = [gp.stats()[key] for key in ("device_bytes", "pinned_bytes")]
    for failing in itertools.count(1):
        _core.fail_allocation(failing)
        try:
            result = np.array(call(values))
        except gp.OutOfMemoryError as error:
            result = str(error)
        unreached = _core.fail_allocation(0)
        gp.release_memory()
        assert [gp.stats()[key] for key in ("device_bytes", "pinned_bytes")] == before
        if unreached:
            break
        assert re.search(r"\d+ bytes", result)
    assert failing > 1
    assert_same_bits(result, expected)


@pytest.mark.gpu
def test_device_memory_levels_off_and_is_given_back():
    pytest.importorskip("cupy")
    code = """
        from cupy.cuda.runtime import memGetInfo
        gp.configure(device_memory_limit=2**30)
        float(gp.ones(1).cumsum().sum())
        for step in range(1, 200):
            assert float(gp.ones(step * 2**18).cumsum()[-1]) == step * 2**18
        pooled = memGetInfo()[0]
        gp.release_memory()
        print(gp.stats()["device_bytes"], memGetInfo()[0] - pooled)
    """
    held, returned = map(int, run_script(code, GPUPRIM_DEVICE="cuda").split())
    assert (held, 0 < returned <= 2**30 + 64 * MIB) == (0, True)


@pytest.mark.gpu
@pytest.mark.huge
def test_a_full_gpu_drops_the_caches_and_then_raises():
    with gp.use_device("cuda"):
        hoard = []
        with pytest.raises(gp.OutOfMemoryError, match=f"{2**30} bytes on cuda:0"):
            hoard.extend(gp.empty(2**30, "u1") for _ in range(10_000))
        del hoard[-8::2]
        assert int(gp.ones(7 * 2**29, "u1")[-1]) == 1
        hoard.clear()
        gp.release_memory()


def heap_bytes():
    class Totals(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Totals
    counts = mallinfo().counts
    return counts[4] + counts[7]  # mapped, and in use


HUGE = np.broadcast_to(np.float32(1), 2**45)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gp.zeros(2**45),
        lambda: gp.arange(2**45),
        lambda: gp.pinned_empty(2**45),
        lambda: gp.to_device(HUGE),
        lambda: gp.cumsum(HUGE),
        lambda: gp.astype(HUGE, "f8"),
        lambda: gp.sum(HUGE.reshape(2, -1), 0),
        lambda: gp.select_if(HUGE, ">", 0),
        lambda: gp.sort(HUGE),
        lambda: gp.bincount([2**45]),
        lambda: gp.segmented_scan(HUGE, [0, 2**45]),
        lambda: gp.ones((2**23, 1)) + gp.ones(2**22),
        lambda: gp.matmul(np.ones((2**23, 2), "i1"), np.ones((2, 2**22), "i1")),
    ],
)
def test_a_request_too_large_is_refused_before_any_work(engine, call):
    gp.configure(
        progress=lambda done, total: pytest.fail("it has begun") if total > 2**30 else None
    )
    with pytest.raises(gp.OutOfMemoryError, match=r"\d"):
        call()
    assert gp.sum([1, 2]) == 3


def test_a_hundred_thousand_calls_leak_nothing(engine):
    values, out, dtype = np.ones((4, 5), ">f4"), np.empty(5), np.dtype("f4").newbyteorder()

    def calls():
        gp.sum(values, 0, dtype, out)
        gp.scan(gp.to_device(values).T.reshape(-1), initial=1).astype("i4").to_numpy()
        gp.vecdot(values, [1, 2, 3, 4, 5])
        with gp.Stream():
            resident = gp.from_dlpack(gp.full(5, 2.0).__dlpack__(max_version=(1, 0)))
            resident[1:] += gp.where(resident > 1, values, 0)[0, 1:]
            gp.Event().record().synchronize()
        gp.astype(values, dtype, copy=False)
        gp.take(values, gp.select_if(gp.to_device(values), ">", 0, return_index=True)[1])
        gp.codec.decode(gp.codec.Encoder().encode(gp.compress([1, 0, 1], values, 0)))
        gp.codec.threshold_encode(gp.unpackbits(gp.packbits(values > 0)).astype("f4"), 1)
        gp.segmented_scan(gp.segmented_reduce(values, [0, 0, 4], dtype="f2"), [0, 2])
        gp.add_at(gp.zeros(99), *gp.reduce_by_key([1, 1], gp.histogram(values, 2)[0]))
        gp.linear_recurrence(values, gp.bincount([4], [1.0]), initial=values[:, 0])
        gp.matmul(values.T, gp.topk(values, 5)[1], gp.sort(gp.dot(values.T, values)).astype(float))
        gp.searchsorted(gp.unique(values), gp.lexsort(values))
        gp.nanquantile(gp.partition(gp.tile(values, 9), 2), [0.5], 0, out=np.empty((1, 45)))
        cache = gp.zeros((2, 1, 4, 1, 8), "f2")
        gp.write_kv_cache(*cache[:, 0, :1], *cache, [2])
        gp.paged_attention(cache[0, 0, :1], *cache, [[0]], [3], alibi_slopes=[1], return_lse=True)
        for error, fail in [
            (ValueError, lambda: gp.sum(values, 1, dtype, out)),
            (ValueError, lambda: gp.sum(values, 2, dtype, out)),
            (ValueError, lambda: gp.matmul(values, values, out)),
            (TypeError, lambda: gp.sort(values * 1j)),
            (IndexError, lambda: gp.take(values, gp.to_device([20]))),
            (IndexError, lambda: gp.paged_attention(cache[0, 0, :1], *cache, [[1]], [3])),
            (MemoryError, lambda: gp.cumsum(np.broadcast_to(out[0], 2**45), dtype=dtype)),
        ]:
            with pytest.raises(error):
                fail()

    def held():
        # The interpreter keeps a few thousand of the names that were looked up.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        gc.collect()
        gp.release_memory()
        return [*map(sys.getrefcount, (values, out, dtype)), gp.stats()["device_bytes"]]

    for _ in range(100):
        calls()
    before, heap = held(), heap_bytes()
    tracemalloc.start()
    for _ in range(2000):  # each makes over fifty
        calls()
    assert held() == before
    # NumPy also traces an allocation that failed.
    grown = sum(trace.size for trace in tracemalloc.take_snapshot().traces if trace.size < 2**45)
    tracemalloc.stop()
    assert grown < 16_000
    assert heap_bytes() - heap < (30_000 if engine == "cpu" else MIB)


def test_configure_returns_what_restores_it():
    previous = gp.configure(threads=3, chunk_bytes=999)
    assert gp.configure(**previous) == previous | {"threads": 3, "chunk_bytes": 999}
    assert gp.configure() == previous


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"threads": 0}, ValueError),
        ({"chunk_bytes": -1}, ValueError),
        ({"chunk_bytes": 1.5}, TypeError),
        ({"thread": 1}, TypeError),
    ],
)
def test_a_bad_setting_changes_nothing(changes, error):
    before = gp.configure()
    with pytest.raises(error, match=next(iter(changes))):
        gp.configure(**changes, host_pool_limit=5)
    assert gp.configure() == before

"""The bound of docs/scale.md on the memory of a call that streams.

Each kind of call gets an input of ten times the bound, so a temporary array of even a tenth of that
breaks it. To be quick, the bound and every size of chunk are scaled down alike, unless --huge.
"""

import functools
import gc
import re
from pathlib import Path

import numpy as np
import pytest
from lazies import STREAMED, OnDisk, with_arguments_as
from streaming import CALLS, HOST_BOUND, MIB, arrays_of

import gpuprim as gp

DEVICE_BOUND, CHUNK_BYTES = 512 * MIB, 16 * MIB
PEAK_RESET = Path("/proc/self/clear_refs")

pytestmark = pytest.mark.skipif(not PEAK_RESET.exists(), reason="the peak cannot be reset here")


# A GPU's pinned slots are rounded up to huge pages, so its sizes cannot shrink as far.
at_each_scale = pytest.mark.parametrize(
    ("engine", "scale"),
    [
        ("cpu", 32),
        pytest.param("cuda:0", 4, marks=pytest.mark.gpu),
        pytest.param("cpu", 1, marks=pytest.mark.huge),
        pytest.param("cuda:0", 1, marks=[pytest.mark.gpu, pytest.mark.huge]),
    ],
    indirect=True,
)


@pytest.fixture(scope="module")
def scale(request):
    """What the bound and the size of a chunk are divided by."""
    return request.param


@pytest.fixture(scope="module")
def latest_arrays():
    """pytest would make a fixture that depends on `scale` anew for each test."""
    return functools.lru_cache(1)(arrays_of)


@pytest.fixture
def arrays(scale, latest_arrays):
    made = latest_arrays(10 * HOST_BOUND // scale // 4)
    made.out[...] = 1
    return made


def bytes_for_rows(name, arrays):
    """What comes on top: a bit for each row of a segmented call, and a byte for runs."""
    count = 4 if "wide" in name else arrays.x.size
    if name.startswith("segmented"):
        return count // 8 + len(arrays.pairs) // 4 * ("short" in name)
    return count + count // 8 if name.startswith(("run_length", "reduce_by_key")) else 0


def status(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def new_bytes(result, arrays):
    parts = result if isinstance(result, tuple) else [result]
    return sum(
        new_bytes(part, arrays) if isinstance(part, tuple) else np.asarray(part).nbytes
        for part in parts
        if isinstance(part, tuple) or not np.may_share_memory(part, arrays.out)
    )


def extra_host_bytes(call, arrays):
    gc.collect()
    gp.release_memory()
    PEAK_RESET.write_text("5")
    before = status("VmRSS")
    result = call(arrays)
    return status("VmHWM") - before - new_bytes(result, arrays)


def check_bound(name, scale, arrays, engine):
    on_top = bytes_for_rows(name, arrays)
    if scale > 1:
        gp.configure(chunk_bytes=CHUNK_BYTES // scale, threads=2)
    if engine != "cpu":
        gc.collect()
        gp.release_memory()
        limit = gp.stats()["device_bytes"] + DEVICE_BOUND // scale + on_top
        gp.configure(device_memory_limit=limit)
        CALLS[name](arrays)  # The driver takes host memory to load a kernel, once.
    else:
        # Code and the threads' stacks count as resident once they have been used. An input this
        # small leaves nothing in malloc's hands that could hide a temporary.
        CALLS[name](arrays_of(2**17))
    assert extra_host_bytes(CALLS[name], arrays) <= HOST_BOUND // scale + on_top


@pytest.mark.parametrize("name", CALLS)
@at_each_scale
def test_ten_times_the_bound(name, scale, arrays, engine):
    check_bound(name, scale, arrays, engine)


@pytest.mark.parametrize("name", STREAMED)
@at_each_scale
def test_arrays_on_disk_keep_to_it(name, scale, arrays, engine):
    """This one's slices are views, so the slabs, whose cache cannot shrink, take no memory."""
    with with_arguments_as(OnDisk):
        check_bound(name, scale, arrays, engine)


def hundredths(x):
    length = x.size // 100
    return [x[n * length : (n + 1) * length] for n in range(100)]


EXPRESSIONS = {
    "a sum": lambda x, k: gp.sum((x - k) ** 2),
    "a masked mean": lambda x, k: gp.mean(gp.log1p(x), where=(k > 9) & (x < 200)),
    # A chunk of the usual size for each source would take six times the bound.
    "a hundred sources": lambda x, k: gp.max(sum(hundredths(x))),
    "complex steps": lambda x, k: gp.sum(abs(gp.round(x * 1j + k, -1))),
    "a histogram": lambda x, k: gp.histogram(x * 2.0 - k, 256),
    "a window": lambda x, k: gp.rolling(x.astype("f8") / 3, 1000),
    "compute": lambda x, k: (x * 2 + k).compute(),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
@at_each_scale
def test_expressions_keep_to_it(name, scale, arrays, engine, monkeypatch):
    monkeypatch.setitem(CALLS, name, lambda a: EXPRESSIONS[name](gp.lazy(a.x), gp.lazy(a.keys)))
    check_bound(name, scale, arrays, engine)


def test_an_hdf5_file_of_ten_times_the_bound(tmp_path, engine):
    """Chunks that were never written take no room on the disk, and read as the fill value."""
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "large.h5", "w") as file:
        data = file.create_dataset("x", (67_000, 10_017), "f4", chunks=(333, 777), fillvalue=2)
        data[40_000, 5_000] = 5
        assert data.nbytes > 10 * HOST_BOUND
        found = []
        gp.max(gp.lazy(data)[:9] + 1)  # The driver takes host memory to load a kernel, once.
        extra = extra_host_bytes(lambda _: found.append(gp.max(gp.lazy(data) + 1)) or (), None)
    assert found == [6]
    assert extra <= HOST_BOUND


@pytest.mark.parametrize("scale", [32], indirect=True)
def test_the_measure_sees_a_temporary(scale, arrays):
    assert extra_host_bytes(lambda a: (a.x + 1).max(), arrays) > 9 * HOST_BOUND // scale

"""sort, argsort, lexsort and unique of host arrays that go through the engine in batches."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, batches_of, keys_like, leave_room, sort_order
from samples import LAYOUTS, ORDERED, sample
from support import assert_same_bits, run_script

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")
on_a_gpu = pytest.mark.parametrize(
    "engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True
)


def check(values, axis=-1, descending=False):
    plain = values.astype(values.dtype.newbyteorder("="))
    order = sort_order(plain, axis, descending)
    assert_same_bits(gp.argsort(values, axis, descending=descending), order)
    assert_same_bits(
        gp.sort(values, axis, descending=descending), np.take_along_axis(plain, order, axis)
    )


def check_unique(values, *options, **more):
    with batches_of(0):
        wanted = gp.unique(values, *options, **more, device="cpu")
    found = gp.unique(values, *options, **more)
    for pair in zip(found, wanted, strict=True) if any(options) else [(found, wanted)]:
        assert_same_bits(*pair)


@given(
    st.sampled_from(PATTERNS),
    st.sampled_from(ORDERED),
    st.integers(1, 6000),
    st.integers(20, 2000),
    st.booleans(),
)
def test_any_runs_give_the_stable_order(pattern, dtype, length, batch, descending):
    with batches_of(batch):
        check(keys_like(pattern, length, dtype), descending=descending)


@pytest.mark.parametrize(
    ("length", "batch"),
    [(64 * 32, 32), (64 * 32 + 1, 32), (64 * 64 * 2 + 3, 2), (2**20 + 1, 2**19)],
)
def test_numbers_of_runs(length, batch):
    with batches_of(batch):
        check(keys_like("bits", length, "f4"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_axes(layout):
    values = LAYOUTS[layout](keys_like("special", (3, 70, 4), "f4"))
    for axis, batch in itertools.product([0, 1, 2, None], [30, 200]):
        with batches_of(batch):
            check(values, axis)
            found = gp.sort(values, axis)
        assert found.strides == gp.sort(values, axis).strides
    with batches_of(100):
        check_unique(values, True, True, True)
        check(LAYOUTS[layout](keys_like("bits", 500, "i2")))


@pytest.mark.parametrize("batch", [50, 700])
def test_lexsort(batch):
    keys = [keys_like("special", (3, 300), dtype)[:, ::-1] for dtype in ("f8", "u1", "M8[s]")]
    stacked = keys_like("few", (3, 300, 4), "i2")
    with batches_of(batch):
        assert_same_bits(gp.lexsort(keys), np.lexsort(keys))
        assert_same_bits(gp.lexsort(stacked, 0), np.lexsort(stacked, 0))


@pytest.mark.parametrize(
    ("pattern", "dtype"), [("bits", "f4"), ("special", "f8"), ("few", "i1"), ("special", "M8[s]")]
)
def test_unique(pattern, dtype):
    for *options, equal_nan in itertools.product([False, True], repeat=4):
        with batches_of(300):
            check_unique(keys_like(pattern, (40, 50), dtype), *options, equal_nan=equal_nan)


@pytest.mark.skipif(
    not Path("/proc/self/clear_refs").exists(), reason="the peak cannot be reset here"
)
@pytest.mark.parametrize("engine", ["cpu"], indirect=True)
def test_runs_are_merged_within_the_result():
    code = """
        import pathlib, re
        def status(field):
            text = pathlib.Path("/proc/self/status").read_text()
            return int(re.search(field + r":\\s*(\\d+)", text)[1]) * 1024
        values = np.random.default_rng(0).integers(0, 2**10, 2**23)
        gp.configure(threads=2)
        gp._core.limit_batches(2**17)
        for function in (gp.sort, gp.argsort):
            gp.release_memory()
            pathlib.Path("/proc/self/clear_refs").write_text("5")
            before = status("VmRSS")
            function(values, device="cpu")
            print((status("VmHWM") - before) / values.nbytes)
    """
    assert [0.9 < float(share) < 1.4 for share in run_script(code).split()] == [True, True]


def test_each_trip_reports_its_progress():
    reports = []
    gp.configure(progress=lambda *report: reports.append(report), chunk_bytes=4096)
    with batches_of(1024):
        gp.argsort(sample(2500, "f4"))
        assert reports == [(1024, 2500), (2048, 2500), (2500, 2500)] * 2
        reports.clear()
        gp.sort(sample((5, 500), "f4"))
        assert reports == [(1000, 2500), (2000, 2500), (2500, 2500)]


@pytest.mark.simulated
@pytest.mark.parametrize("reports", [1, 4])
def test_it_can_be_stopped_in_either_trip(reports):
    values, left = sample(600, "f4"), iter(range(reports - 1))

    def report(done, total):
        if next(left, None) is None:
            raise KeyboardInterrupt

    held = gp.stats()["device_bytes"]
    gp.configure(progress=report)
    with batches_of(256), pytest.raises(KeyboardInterrupt):
        gp.sort(values)
    assert gp.stats()["device_bytes"] <= held


@on_a_gpu
@pytest.mark.simulated
def test_a_small_limit():
    values = keys_like("special", 3000, "f4")
    gp.configure(chunk_bytes=1024)
    leave_room(2**14)
    check(values)
    check(values.reshape(-1, 6), 0)
    check_unique(values, False, False, True)
    leave_room(100)
    with pytest.raises(gp.OutOfMemoryError, match='device="cpu"'):
        gp.sort(values)


@on_a_gpu
@pytest.mark.parametrize("share", [0.25, 2])
def test_what_does_not_fit_crosses_the_bus_twice(share):
    values = keys_like("bits", 2**23 + 5, "f4")
    leave_room(int(values.nbytes * share))
    before = gp.stats()["bytes_to_host"]
    assert_same_bits(gp.sort(values), np.sort(values, kind="stable"))
    assert gp.stats()["bytes_to_host"] - before == 2 * values.nbytes
    check(values, descending=True)
    check(values[5:].reshape(2**9, -1))
    check(values[5:].reshape(2**9, -1), 0)
    check_unique(values, True, True, True)
    assert_same_bits(gp.lexsort([values, values > 0]), np.lexsort([values, values > 0]))


@on_a_gpu
@pytest.mark.huge
def test_positions_past_2_to_the_32():
    values = np.ones(2**32 + 2**17, "u1")
    values[[5, -3]] = 9, 0
    order = gp.argsort(values)
    assert order[[0, 1, -2, -1]].tolist() == [values.size - 3, 0, values.size - 1, 5]

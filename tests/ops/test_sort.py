"""sort, argsort and lexsort."""

import collections
import gc
import itertools
import re
import threading

import numpy as np
import pytest
from orderings import PATTERNS, keys_like, sort_order, stable_order
from samples import FLOAT8, LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view, run_everywhere, run_script

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")


def check(values, axis=-1, directions=(False, True)):
    for descending in directions:
        order = sort_order(values, axis, descending)
        options = {"axis": axis, "descending": descending}
        assert_same_bits(run_everywhere(gp.argsort, values, **options), order)
        wanted = np.take_along_axis(values, order, axis)
        assert_same_bits(run_everywhere(gp.sort, values, **options), wanted)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    for shape in [(1,), (150, 7), (9, 200), (8192,), (8193,), (3, 9001), (140_001,)]:
        check(keys_like("bits", shape, dtype))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "f2"])
def test_patterns(pattern, dtype):
    for shape in [(40, 33), (2, 5000), (2, 10_000), (135_000,)]:
        check(keys_like(pattern, shape, dtype))


@pytest.mark.parametrize("bits", range(1, 15))
def test_every_size_of_row(bits):
    for length, dtype in itertools.product([2**bits - 1, 2**bits, 2**bits + 1], ["u1", "f4", "f8"]):
        check(keys_like("bits", (5000 // length + 2, length), dtype), directions=[bits % 2 == 1])


@pytest.mark.parametrize("length", [2049, 8192, 8193, 65_537, 2**17, 2**17 + 1, 2**18, 2**18 + 1])
def test_one_row_of_middling_length(length):
    for pattern, dtype in [("bits", "f4"), ("special", "f8"), ("few", "i4"), ("falling", "i8")]:
        check(keys_like(pattern, length, dtype))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f4", "f8", "u4", "i8", "m8[s]"])
def test_merged_runs_keep_ties_in_order(dtype):
    values = keys_like("special", 2100, dtype)
    resident = gp.to_device(values)
    for descending in (False, True):
        assert_same_bits(
            gp.argsort(resident, descending=descending), sort_order(values, -1, descending)
        )
    assert_same_bits(gp.topk(resident, 2100)[1], stable_order(values, descending=True))


@pytest.mark.parametrize("shape", [(65_537, 3), (300, 8200), (2, 2**21 + 1)], ids=str)
def test_many_rows_and_long_ones(shape):
    check(sample(shape, "i2"), directions=[False])


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
def test_rows_in_several_batches():
    values = sample((34, 2**20 - 1), "u1")
    assert_same_bits(gp.sort(values), np.sort(values, kind="stable"))
    assert_same_bits(gp.argsort(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "M8[s]", "i4"])
def test_it_is_numpys_stable_order(dtype):
    for length in (50, 20_000):
        values = keys_like("special", length, dtype)
        assert_same_bits(gp.argsort(values), np.argsort(values, kind="stable"))
        assert_same_bits(gp.sort(values), np.sort(values, kind="stable"))


@pytest.mark.parametrize("repeats", [1, 50_000])
def test_zeros_and_nans_keep_their_places_and_their_bits(repeats):
    zeros, nans = np.tile([0.0, -0.0, 0.0], repeats), np.tile([np.nan, 3, -np.nan, 3], repeats)
    for descending in (False, True):
        assert gp.argsort(zeros, descending=descending).tolist() == list(range(3 * repeats))
        assert_same_bits(gp.sort(zeros, descending=descending), zeros)
    assert_same_bits(gp.sort(nans), np.concatenate([nans[1::2], nans[::2]]))
    assert_same_bits(gp.sort(nans, descending=True), np.concatenate([nans[1::2], nans[::2]]))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "M8[s]", "m8[ns]"])
def test_nans_come_last_when_descending(dtype):
    missing = "NaT" if dtype[0] in "mM" else np.nan
    values = np.array([1, missing, 3, 2, missing, 3], dtype)
    assert gp.argsort(values, descending=True).tolist() == [2, 5, 3, 0, 1, 4]
    assert gp.topk(values, 6)[1].tolist() == [1, 4, 2, 5, 3, 0]
    for shape in [(3, 9001), (2**18 + 77,)]:
        check(keys_like("special", shape, dtype), directions=[True])


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.5.0", reason="needs NumPy 2.5")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "M8[s]", "m8[s]", "i4", "?"])
def test_it_is_numpys_descending_order(dtype):
    values = keys_like("special", 500, dtype)
    for function in (np.sort, np.argsort):
        wanted = function(values, stable=True, descending=True)
        assert_same_bits(function(gp.to_device(values), descending=True), wanted)


def test_arrays_with_few_elements_in_memory():
    for shape, axis in itertools.product([(0, 2**40), (2**40, 0)], [0, 1]):
        for move in (np.asarray, gp.to_device):
            nothing = move(np.empty(shape, "f4"))
            assert gp.sort(nothing, axis).shape == gp.argsort(nothing, axis).shape == shape
            assert gp.lexsort([nothing, nothing], axis).shape == shape
            assert gp.topk(nothing, 0, axis)[1].size == gp.unique(nothing).size == 0
    assert gp.lexsort(np.empty((2**40, 0))).shape == (0,)
    assert gp.lexsort(np.broadcast_to([2, 1], (2**40, 2))).tolist() == [1, 0]
    assert gp.argsort(np.array([2, 1]).reshape(2, *[1] * 63), 0).ravel().tolist() == [1, 0]
    huge = np.broadcast_to(np.arange(2.0**20), (2**22, 2**20))
    for call in (gp.sort, gp.argsort, gp.unique, lambda a, _: gp.topk(a, 2**20)):
        for axis in (None, -1):
            with pytest.raises(gp.OutOfMemoryError):
                call(huge, axis) if call is not gp.unique else call(huge)


def test_odd_bool_bytes_tie():
    for repeats in (1, 3000):
        odd = np.tile(np.uint8([2, 0, 128, 1]), repeats)
        assert_same_bits(gp.argsort(odd.view(bool)), np.argsort(odd != 0, kind="stable"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_axes(layout):
    values = keys_like("few", (5, 70, 6), "f4")
    host = LAYOUTS[layout](values)
    for axis, array in itertools.product([0, 1, -1, None], [host, device_view(host)]):
        assert_same_bits(gp.sort(array, axis), np.sort(values, axis, kind="stable"))
        assert_same_bits(gp.argsort(array, axis), np.argsort(values, axis, kind="stable"))
        result, wanted = np.asarray(gp.sort(array, axis)), np.sort(host, axis)
        assert result.strides == wanted.strides or (layout == "rolled" and result.flags.forc)


def test_broadcast_empty_and_scalar():
    check(np.broadcast_to(np.array([3, 1, 2]), (4, 3)), 0)
    for shape, axis in itertools.product([(0,), (0, 4), (4, 0)], [0, -1, None]):
        check(np.zeros(shape), axis)
    assert_same_bits(gp.argsort(5), np.argsort(5))
    assert_same_bits(gp.sort(5, axis=None), np.sort(5, axis=None))
    with pytest.raises(np.exceptions.AxisError):
        gp.sort(5)


@pytest.mark.parametrize("threads", [1, 3])
def test_thread_count(threads):
    gp.configure(threads=threads)
    check(keys_like("special", 300_001, "f4"))
    check(keys_like("special", (999, 500), "f4"))


def test_numpys_functions_and_the_methods():
    host = sample((6, 50), "i1")
    resident = gp.to_device(host)
    assert_same_bits(np.sort(resident, 0, "mergesort"), np.sort(host, 0))
    assert_same_bits(resident.argsort(stable=True), host.argsort(stable=True))
    assert_same_bits(np.lexsort(resident), np.lexsort(host))
    assert resident[::2].sort() is None
    host[::2].sort()
    assert_same_bits(resident, host)
    assert_same_bits(resident[0].searchsorted(host[1]), host[0].searchsorted(host[1]))
    assert_same_bits(np.unique(resident), np.unique(host))


@pytest.mark.parametrize("function", [gp.sort, gp.argsort])
def test_errors(function, engine):
    for dtype in ["c8", "U1", *FLOAT8]:
        with pytest.raises(TypeError, match=np.dtype(dtype).str[1:] if dtype == "U1" else "order"):
            function(np.zeros(3, dtype))
    with pytest.raises(np.exceptions.AxisError):
        function([1, 2], axis=1)
    with pytest.raises(ValueError, match="kind"):
        function([1, 2], kind="bogo")
    with pytest.raises(TypeError, match="order"):
        function([1, 2], order="x")
    with pytest.raises(ValueError, match="conflicts"):
        function(gp.to_device([1]), device="cuda" if engine == "cpu" else "cpu")


@pytest.mark.parametrize("length", [0, 1, 300, 20_001])
def test_lexsort(length):
    keys = [keys_like("special", length, dtype) for dtype in ("f8", "u1", "M8[s]", "?")]
    wanted = np.lexsort(keys)
    assert_same_bits(gp.lexsort(keys), wanted)
    assert_same_bits(gp.lexsort(collections.deque(keys)), wanted)
    mixed = gp.lexsort((keys[0], gp.to_device(keys[1]), *keys[2:]))
    assert mixed.device == gp.get_device()
    assert_same_bits(mixed, wanted)


def test_lexsort_of_an_array():
    keys = keys_like("few", (3, 40, 50), "i2")
    for axis in (0, 1, -1):
        assert_same_bits(run_everywhere(gp.lexsort, keys, axis=axis), np.lexsort(keys, axis))
    assert_same_bits(run_everywhere(gp.lexsort, keys[:, 0, 0]), np.int64(0))
    assert_same_bits(gp.lexsort(np.zeros((2, 3, 0))), np.zeros((3, 0), int))
    for nothing in ([], np.zeros((0, 3)), 5):
        with pytest.raises(TypeError, match="at least one key"):
            gp.lexsort(nothing)
    with pytest.raises(ValueError, match=r"\(1,\), \(2,\)"):
        gp.lexsort([[1], [1, 2]])
    with pytest.raises(TypeError, match="complex"):
        gp.lexsort([[1], [1j]])


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
@pytest.mark.parametrize(
    "call",
    [
        gp.sort,
        gp.argsort,
        gp.unique,
        lambda a: gp.sort(a.view("u1").reshape(-1, 2**14)),
        lambda a: gp.argsort(a.reshape(2**14, -1), axis=0),
        lambda a: gp.unique(a, True, True, True)[2],
        lambda a: gp.lexsort([a.view("i1")[::4], a]),
        lambda a: gp.topk(a, len(a) // 2)[1],
    ],
)
def test_what_does_not_fit_says_what_it_needs(call):
    host = sample(2**22, "f4")
    values = gp.to_device(host)
    gc.collect()
    held = gp.stats()["device_bytes"]
    with gp.use_device("cuda"):
        for room in (values.nbytes // 2, values.nbytes):
            gp.configure(device_memory_limit=held + room)
            with pytest.raises(gp.OutOfMemoryError, match='device="cpu"') as caught:
                call(values)
        needed = int(re.search(r"needs up to (\d+) bytes", str(caught.value))[1])
        del caught
        gp.configure(device_memory_limit=held + needed)
        result = call(values)
    with gp.use_device("cpu"):
        assert_same_bits(result, call(host))


ORDERINGS = {
    "sort": gp.sort,
    "argsort": gp.argsort,
    "unique": lambda a, **on: gp.unique(a, return_inverse=True, **on)[1],
    "lexsort": lambda a, **on: gp.lexsort([a, a > 0], **on),
    "topk": lambda a, **on: gp.topk(a, len(a) // 2, **on)[1],
    "searchsorted": lambda a, **on: gp.searchsorted(np.sort(a), a, **on),
}


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
@pytest.mark.parametrize("name", ["topk", "searchsorted"])
def test_auto_takes_the_cpu_for_what_does_not_fit(name):
    values, call = sample(2**22, "f4"), ORDERINGS[name]
    wanted = call(values, device="cpu")
    gc.collect()
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + values.nbytes // 2)
    with pytest.raises(gp.OutOfMemoryError):
        call(values, device="cuda")
    assert_same_bits(call(values, device="auto"), wanted)
    with gp.use_device("auto"):
        assert_same_bits(call(values), wanted)


@pytest.mark.parametrize("name", ORDERINGS)
def test_auto_tries_again_after_a_failed_allocation(name):
    values, call = sample(2**20, "f8"), ORDERINGS[name]
    wanted = call(values)
    _core.fail_allocation(1)
    try:
        result = call(values, device="auto")
    finally:
        unreached = _core.fail_allocation(0)
    assert unreached == 0
    assert_same_bits(result, wanted)


@pytest.mark.parametrize("shape", [(2**25,), (2**13, 2**12)], ids=str)
def test_ctrl_c_stops_the_cpu_engine(shape):
    code = f"""
        import signal
        values = np.random.default_rng(0).random({shape})
        gp.configure(threads=1)
        handled = []
        def interrupt_the_fifth_time(*arguments):
            handled.append(True)
            if len(handled) == 5:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt_the_fifth_time)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            gp.argsort(values, device="cpu")
        except KeyboardInterrupt:
            print(gp.sort([2, 1], device="cpu"))
    """
    assert run_script(code) == "[1 2]"


@pytest.mark.parametrize("shape", [(200_000,), (40, 5000)], ids=str)
def test_an_input_that_another_thread_changes_gives_some_order(shape):
    values, done = sample(shape, "u4"), threading.Event()
    length, flat = shape[-1], values.ravel()

    def scramble():
        while not done.is_set():
            np.invert(values, out=values)
            np.multiply(values, 3, out=values)

    thread = threading.Thread(target=scramble)
    thread.start()
    try:
        for _ in range(20):
            assert gp.sort(values).shape == gp.partition(values, 99).shape == shape
            assert gp.median(values, -1).shape == shape[:-1]
            assert (np.sort(gp.argsort(values)) == np.arange(length)).all()
            for indices, end in [
                (gp.topk(values, length // 4)[1], length),
                (gp.segmented_argsort(flat, [0, 1000, flat.size]), flat.size),
                (gp.merge(flat, flat, return_index=True)[1], 2 * flat.size),
                (gp.select_if(values, ">", 2**31, return_index=True)[1], values.size),
                (gp.searchsorted(values.ravel(), values), values.size + 1),
            ]:
                assert 0 <= indices.min() <= indices.max() < end
    finally:
        done.set()
        thread.join()


def test_one_thread_sorts_a_device_array_that_another_assigns_to(engine):
    contents = [gp.to_device(sample(400_000, "u4") >> shift) for shift in (0, 20)]
    values, done = contents[0].copy(), threading.Event()

    def assign():
        with gp.use_device(engine), gp.Stream():
            for content in itertools.takewhile(
                lambda _: not done.is_set(), itertools.cycle(contents)
            ):
                values[...] = content
                gp.synchronize()

    thread = threading.Thread(target=assign)
    thread.start()
    try:
        for _ in range(20):
            assert gp.sort(values).shape == (400_000,)
            assert (np.sort(gp.argsort(values).to_numpy()) == np.arange(400_000)).all()
    finally:
        done.set()
        thread.join()


@pytest.mark.huge
def test_past_2_to_the_32_elements(engine):
    size = 2**32 + 2**17
    host = np.ones(size, "u1")
    host[[5, -3]] = 9, 0
    ordered = gp.sort(gp.to_device(host))
    assert np.asarray(ordered[:: size - 1]).tolist() == [0, 9]
    assert np.asarray(gp.searchsorted(ordered, np.uint8([1, 9]))).tolist() == [1, size - 1]
    assert gp.topk(host, 2, largest=False)[1].tolist() == [size - 3, 0]
    assert np.asarray(gp.sort(gp.to_device(host).reshape(-1, 2**7))[-1, :2]).tolist() == [0, 1]
    if engine != "cpu":
        with pytest.raises(ValueError, match="device='cpu'"):
            gp.argsort(ordered)

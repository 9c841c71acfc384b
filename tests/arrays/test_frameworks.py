"""The real PyTorch, CuPy and JAX, and CUDA graphs."""

import gc
import os

import numpy as np
import pytest
import standin
from paging import Batch, assert_attention
from samples import BFLOAT16, FLOAT8, NUMBERS, sample
from support import assert_same_bits, keep_busy, simulated

import gpuprim as gp

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("default")]

SIZE = 2**20


@pytest.fixture(autouse=True)
def _on_the_gpu():
    with gp.use_device("cuda:0"):
        yield


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def capturing_stream(request):
    if standin.IS_LINKED:
        return standin.CapturingStream()
    return request.getfixturevalue("cupy").cuda.Stream(non_blocking=True)


@pytest.fixture
def jnp():
    return pytest.importorskip("jax.numpy")


class Torch:
    def __init__(self, torch):
        self.new_stream, self.using, self.take = (
            torch.cuda.Stream,
            torch.cuda.stream,
            torch.from_dlpack,
        )
        self.zeros = lambda: torch.zeros(SIZE, device="cuda")
        self.fill = lambda array, value: array.fill_(value)


class CuPy:
    def __init__(self, cupy):
        self.new_stream, self.take = lambda: cupy.cuda.Stream(non_blocking=True), cupy.from_dlpack
        self.using, self.zeros = lambda stream: stream, lambda: cupy.zeros(SIZE, "f4")
        self.fill = lambda array, value: array.fill(value)


@pytest.fixture(params=[Torch, CuPy])
def library(request):
    library = request.param(request.getfixturevalue(request.param.__name__.lower()))
    # Loading a kernel may wait for the GPU, which would hide a missing order.
    library.fill(warm := library.zeros(), 1)
    assert float(gp.cumsum(warm, out=warm).sum() + float(gp.sum(warm) * 0)) > 0
    return library


def delay(stream):
    with gp.Stream(stream):
        keep_busy()


def address(array):
    return array.view(f"u{min(array.itemsize, 8)}").__cuda_array_interface__["data"][0]


def test_pytorch_shares_every_dtype(torch):
    for dtype in NUMBERS + FLOAT8:
        values = sample((5, 6), dtype)
        ours = gp.to_device(values)
        theirs = torch.from_dlpack(ours)
        assert (str(theirs.dtype), theirs.data_ptr()) == (f"torch.{dtype}", address(ours))
        for borrow in (gp.from_dlpack, gp.to_device):
            assert address(borrow(theirs)) == address(ours)
            assert_same_bits(borrow(theirs.T[1::2]), values.T[1::2])
    assert torch.as_tensor(gp.arange(3), device="cuda").tolist() == [0, 1, 2]


def test_cupy_shares_every_dtype(cupy):
    for dtype in NUMBERS:
        values = sample((5, 6), dtype)
        ours = gp.to_device(values)
        for take in [cupy.from_dlpack] + [cupy.asarray] * (dtype != BFLOAT16):
            theirs = take(ours)
            assert (theirs.dtype, theirs.data.ptr) == (dtype, address(ours))
            assert_same_bits(gp.to_device(theirs[::-1, 1::2]), values[::-1, 1::2])


def test_jax_shares_its_dtypes(jnp):
    for dtype in map(np.dtype, ["?", "i1", "u4", "f2", BFLOAT16, "f4", "c8"]):
        values = sample((5, 6), dtype)
        theirs = jnp.from_dlpack(gp.to_device(values))
        assert_same_bits(np.asarray(theirs), values)
        assert address(gp.from_dlpack(theirs)) == theirs.unsafe_buffer_pointer()
        assert_same_bits(gp.cumsum(theirs.T, 1), gp.cumsum(values.T, 1))
        with pytest.raises(ValueError, match="read-only"):
            gp.astype(values, dtype, out=theirs)


def test_jax_work_that_is_still_pending(jnp):
    matrix = jnp.eye(4096)
    for _ in range(30):
        matrix = matrix @ matrix
    with gp.Stream():
        total = gp.sum(matrix + 1, dtype="f8")
    del matrix
    assert float(total) == 4096 * 4097
    with gp.Stream():
        keep_busy()
        late = gp.full(SIZE, 3, "i4")
    assert int(jnp.from_dlpack(late).sum()) == 3 * SIZE


def test_out_is_a_tensor(torch):
    source = torch.arange(12.0, device="cuda").reshape(3, 4)
    out = torch.zeros(4, 6, device="cuda", dtype=torch.bfloat16)
    view = out.T[::2]
    assert gp.cumsum(source, 1, out=view) is view
    assert view.tolist() == source.cumsum(1).tolist()
    assert not out.T[1::2].any()
    assert isinstance(gp.ones(4) + source, gp.DeviceArray)


def test_tensors_on_the_host(torch):
    source, out = torch.arange(4, dtype=torch.bfloat16), torch.zeros(4)
    assert_same_bits(gp.sum(source), BFLOAT16.type(6))
    assert gp.cumsum(source, out=out).tolist() == [0, 1, 3, 6]


def test_tensors_whose_memory_is_not_their_value(torch):
    conjugated = torch.ones(3, device="cuda", dtype=torch.complex64).conj()
    for tensor, advice in [
        (torch.ones(3, device="cuda", requires_grad=True), "detach"),
        (conjugated, "resolve_conj"),
        (conjugated.imag, "resolve_neg"),
    ]:
        with pytest.raises(BufferError, match=advice):
            gp.sum(tensor)
    with pytest.raises(BufferError, match="resolve_neg"):
        gp.from_dlpack(conjugated.imag)


def test_a_download_lets_go_of_borrowed_tensors(torch):
    gc.collect()
    gp.synchronize()
    before = torch.cuda.memory_allocated()
    assert float(gp.sum(torch.ones(SIZE, device="cuda"))) == SIZE
    assert torch.cuda.memory_allocated() == before


def test_dropping_arrays_does_not_break_a_capture(torch):
    source, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    doomed = [
        gp.ones(SIZE),
        torch.as_tensor(gp.ones(SIZE), device="cuda"),
        gp.from_dlpack(source + 1),
    ]
    with torch.cuda.graph(graph):
        doomed.clear()
        doubled = source * 2
    graph.replay()
    assert doubled.tolist() == [2] * 4


def test_compaction_and_codecs_take_tensors(torch):
    residual = torch.tensor([0.0, 2, -1, 0.25], device="cuda")
    message = torch.from_dlpack(gp.codec.threshold_encode(residual, 1))
    assert residual.tolist() == [0, 1, 0, 0.25]
    assert gp.codec.decode(message, residual) is residual
    assert gp.take(residual, gp.flatnonzero(residual > 0)).to_numpy().tolist() == [2, 0.25]


def test_counting_and_segments_take_tensors(torch):
    keys, target = torch.tensor([2, 2, 0], device="cuda"), torch.zeros(3, device="cuda")
    gp.add_at(target, keys, gp.segmented_scan(keys, torch.tensor([0, 2, 3], device="cuda")))
    assert target.tolist() == [0, 0, 6]
    assert gp.reduce_by_key(keys, target)[1].to_numpy().tolist() == [0, 6]


def test_calls_that_never_wait_can_be_captured(torch):
    keys, graph = torch.zeros(5, device="cuda", dtype=torch.int32), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), gp.Stream(torch.cuda.current_stream()):
        counts = gp.bincount(keys, keys, length=3) + gp.histogram(keys, 3, (0, 3))[0]
        result = gp.linear_recurrence(2, counts)
    keys.copy_(torch.tensor([0, 1, 1, 2, 9]))
    graph.replay()
    assert result.to_numpy().tolist() == [1, 6, 15]


@pytest.mark.parametrize("ours", [0, None])
@pytest.mark.parametrize("borrow", [gp.from_dlpack, lambda array: array])
def test_a_producer_that_is_still_writing_and_drops_its_array(library, ours, borrow):
    side, stream = library.new_stream(), gp.Stream(ours)
    for busy in (side, stream):
        with library.using(side):
            array = library.zeros()
            gp.synchronize()
            delay(busy)
            library.fill(array, 2)
            with stream:
                total = gp.sum(borrow(array))
            del array
            for reuser in [library.zeros() for _ in range(4)]:
                library.fill(reuser, 9)
        assert float(total) == 2 * SIZE


def test_the_librarys_stream_waits_for_our_call(library):
    side, ours = library.new_stream(), gp.Stream()
    with library.using(side):
        source, out = library.zeros(), library.zeros()
        library.fill(source, 1)
        delay(ours)
        with ours:
            gp.cumsum(source, out=out)
        library.fill(source, 5)
        assert float(out[-1]) == SIZE


@pytest.mark.parametrize("home", [0, None])
def test_a_consumer_on_a_side_stream(library, home):
    side = library.new_stream()
    with gp.Stream(home), library.using(side):
        ours = gp.zeros(SIZE, "f4")
        keep_busy()
        ours += 1
        theirs = library.take(ours)
        assert float(theirs.sum()) == SIZE
        delay(side)
        total = theirs.sum()
        del ours, theirs
        _reusers = [gp.zeros(SIZE, "f4") for _ in range(8)]
        assert float(total) == SIZE


def test_borrowed_temporaries_do_not_pile_up(torch):
    base = torch.ones(2**27, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    keep_busy()
    totals = [gp.max(base * step) for step in range(40)]
    assert [float(total) for total in totals] == list(range(40))
    assert torch.cuda.max_memory_allocated() < 10 * base.nbytes


def steps(x):
    x = gp.take(x, gp.unpackbits(gp.packbits(x)), mode="clip") + x
    for _ in range(20):
        y = gp.cumsum(gp.where(x > 2, x, 0)[::-1].astype("i8"))
    return y - y.reshape(-1, 4).sum(0, dtype="f8").argmax() + gp.arange(len(x)) + gp.sum(x[:0])


def expected_steps(values):
    return steps(gp.to_device(values, "cuda:0")).to_numpy()


def test_a_pytorch_graph(torch):
    source = torch.zeros(SIZE, device="cuda", dtype=torch.int32)
    out, graph = torch.zeros(SIZE, device="cuda", dtype=torch.int64), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), gp.Stream(torch.cuda.current_stream()):
        gp.astype(steps(gp.to_device(source + 1)), "i8", out=out)
    for seed in range(3):
        values = sample(SIZE, "i1", seed).astype("i4")
        source.copy_(torch.from_numpy(values))
        graph.replay()
        assert_same_bits(out.cpu().numpy(), expected_steps(values + 1))


@pytest.mark.parametrize(
    "shape", [simulated((50, 100)), simulated((3, 9000)), (2**20 + 5,)], ids=str
)
def test_orderings_in_a_graph(capturing_stream, shape):
    def orderings(a):
        return gp.sort(a), gp.argsort(a), gp.topk(a, 7)[1], gp.searchsorted(gp.sort(a, None), 3)

    theirs, source = capturing_stream, gp.zeros(shape, "i2")
    gp.synchronize()
    with gp.Stream(theirs):
        theirs.begin_capture()
        results = orderings(source)
        graph = theirs.end_capture()
        for seed in range(2):
            source[...] = values = sample(shape, "i2", seed)
            graph.launch(theirs)
            with gp.use_device("cpu"):
                for result, wanted in zip(results, orderings(values), strict=True):
                    assert_same_bits(result, wanted)


@pytest.mark.simulated
def test_a_step_of_a_search_in_a_graph(capturing_stream):
    def step(starts, lengths):
        edges, offsets = gp.expand_ranges(starts, starts + lengths, size=300)
        numbers = [function(offsets, size=300) for function in (gp.segment_ids, gp.local_index)]
        return edges, *numbers, gp.repeat(starts, lengths, size=300)

    theirs, starts, lengths = capturing_stream, gp.zeros(25, "i4"), gp.zeros(25, "i4")
    gp.synchronize()
    with gp.Stream(theirs):
        theirs.begin_capture()
        results = step(starts, lengths)
        graph = theirs.end_capture()
        for seed in range(2):
            given = sample(25, "i4", seed) // 2, np.roll(np.arange(25), seed)
            starts[...], lengths[...] = given
            graph.launch(theirs)
            with gp.use_device("cpu"):
                for result, wanted in zip(results, step(*given), strict=True):
                    assert_same_bits(result, wanted)


@pytest.mark.simulated
def test_groups_with_a_length_in_a_graph(capturing_stream):
    def groups(codes, values):
        return gp.group_reduce(codes, values, ("mean", "argmax", "median"), length=7)[1]

    theirs, codes, values = capturing_stream, gp.zeros(300, "u1"), gp.zeros(300, "f4")
    gp.synchronize()
    with gp.Stream(theirs):
        theirs.begin_capture()
        results = groups(codes, values)
        graph = theirs.end_capture()
        for seed in range(2):
            given = sample(300, "u1", seed) % 6, sample(300, "f4", seed)
            codes[...], values[...] = given
            graph.launch(theirs)
            with gp.use_device("cpu"):
                for result, wanted in zip(results, groups(*given), strict=True):
                    assert_same_bits(result, wanted)


def test_isin_of_many_elements_in_a_graph(capturing_stream):
    """Outside a capture it would wait for a hash table."""
    theirs, keys = capturing_stream, sample(2**21, "i2")
    elements, values = gp.to_device(keys), gp.zeros(50, "i2")
    gp.synchronize()
    with gp.Stream(theirs):
        theirs.begin_capture()
        result = gp.isin(elements, values)
        graph = theirs.end_capture()
        values[...] = keys[:50]
        graph.launch(theirs)
        assert_same_bits(result, np.isin(keys, keys[:50]))


@pytest.mark.simulated
def test_indexing_that_needs_no_check_in_a_graph(capturing_stream):
    def work(xp, a, places):
        a[[3, 0, 3], 1:] = a[[1, 2, 0], :2]
        a[a[:, 0] > 4] = -1
        a[[1], [1]] = [8]
        xp.put(a, places, a[0].copy(), "wrap")
        return xp.repeat(xp.take(a, places, 0, mode="clip"), 2, 1)

    wanted, places = np.arange(12).reshape(4, 3), np.array([5, 2, 17])
    theirs, resident = capturing_stream, [gp.to_device(a) for a in (wanted, places)]
    gp.synchronize()
    with gp.Stream(theirs):
        theirs.begin_capture()
        result = work(gp, *resident)
        graph = theirs.end_capture()
        for _ in range(2):
            graph.launch(theirs)
            assert_same_bits(result, work(np, wanted, places))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_attention_matches_pytorchs(torch, dtype):
    batch = Batch([1, 700, 3000], dtype, heads=(32, 8), size=128)
    query, keys, values, *tables = (torch.from_numpy(a).cuda() for a in batch.arrays())
    results = gp.paged_attention(query, keys, values, *tables)
    for sequence, result in enumerate(results):
        dense = (cache[batch.places(sequence)].transpose(0, 1)[None] for cache in (keys, values))
        theirs = torch.nn.functional.scaled_dot_product_attention(
            query[sequence, None, :, None], *dense, enable_gqa=True
        )
        assert_attention(result, theirs[0, :, 0].double().cpu().numpy())


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_decode_step_in_a_graph(torch, dtype):
    batch, graph = Batch([600, 1200], dtype), torch.cuda.CUDAGraph()
    query, keys, values, tables, lengths = (torch.from_numpy(a).cuda() for a in batch.arrays())
    slots, mixer = torch.full([2], -1, device="cuda"), torch.eye(64, dtype=query.dtype).cuda()
    with torch.cuda.graph(graph), gp.Stream(torch.cuda.current_stream()):
        gp.write_kv_cache(query[:, :2], query[:, 2:4], keys, values, slots)
        result = gp.paged_attention(query, keys, values, tables, lengths) @ mixer
    for batch.lengths in ([5, 1100], [600, 513]):
        blocks, places = zip(*((b[-1], s[-1]) for b, s in map(batch.places, range(2))), strict=True)
        batch.rows[:, blocks, places] = [batch.query[:, :2], batch.query[:, 2:4]]
        slots.copy_(torch.tensor(blocks) * 16 + torch.tensor(places))
        lengths.copy_(torch.tensor(batch.lengths))
        graph.replay()
        gp.synchronize()
        assert_attention(result, batch.expected()[0])


@pytest.mark.simulated
def test_a_graph_of_attention_follows_its_offsets_and_scales(capturing_stream):
    batch = Batch([40, 600], heads=(4, 2), size=16, new=[3, 3])
    with gp.Stream(capturing_stream):
        *arrays, offsets = map(gp.to_device, [*batch.arrays(), batch.offsets])
        scales = gp.ones(2, "f4")
        gp.synchronize()
        capturing_stream.begin_capture()
        result = gp.paged_attention(*arrays, query_offsets=offsets, k_scale=scales)
        graph = capturing_stream.end_capture()
        for batch.new, k_scale in [([5, 1], [0.5, 1]), ([0, 6], [1.5, 0.25])]:
            offsets[1], scales[...] = batch.new[0], np.float32(k_scale)
            graph.launch(capturing_stream)
            assert_attention(result, batch.expected(k_scale=k_scale)[0])


@pytest.mark.parametrize("size", [simulated(2**14), SIZE])
def test_a_graph_keeps_its_memory_until_it_is_gone(capturing_stream, size):
    theirs = capturing_stream
    stream, source = gp.Stream(theirs), gp.zeros(size, "i4")
    gc.collect()
    gp.release_memory()
    before = gp.stats()["device_bytes"]
    with stream:
        doomed = gp.zeros(size)
        stream.synchronize()
        theirs.begin_capture()
        result = steps(source)
        del doomed
        graph = theirs.end_capture()
        assert gp.stats()["device_bytes"] - before < 12 * result.nbytes
        for seed in range(3):
            source[...] = values = sample(size, "i1", seed).astype("i4")
            others = [gp.ones(size, "i8") for _ in range(4)]
            graph.launch(theirs)
            assert_same_bits(result, expected_steps(values))
            assert all(bool((other == 1).all()) for other in others)
    del graph, result, others
    for _ in range(1000):  # CUDA destroys a graph's objects in the background
        gp.release_memory()
        if gp.stats()["device_bytes"] == before:
            break
        keep_busy()
    assert gp.stats()["device_bytes"] == before


def test_what_cannot_be_captured_says_so(torch):
    source, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(gp.CudaError, match=r"gp\.Stream"):
            gp.sum(source)
        with gp.Stream(torch.cuda.current_stream()):
            total = gp.sum(source)
            with pytest.raises(gp.CudaError, match=r"float.*cannot be captured"):
                float(total)
            with pytest.raises(gp.CudaError, match=r"^nonzero waits"):
                gp.nonzero(source)
    graph.replay()
    gp.synchronize()
    assert float(total) == 4

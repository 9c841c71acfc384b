"""gpuprim.torch's operators on PyTorch's streams, with its allocator and in CUDA graphs."""

import gc

import pytest

torch = pytest.importorskip("torch")

from paging import Batch  # noqa: E402
from plain_torch import assert_same_bits, normal  # noqa: E402

import gpuprim as gp  # noqa: E402
import gpuprim.torch as gpt  # noqa: E402

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("default")]

ROWS = 5000


def forward(x, offsets, index):
    y = gpt.linear_recurrence(x[0].sigmoid(), gpt.cumsum(x, 1), 0, initial=x[1])
    y = gpt.index_add(gpt.linear_recurrence(0.5, y), index, y, check=False)
    ops = "add", "mean", "max"
    return torch.stack([gpt.segmented_reduce(y, offsets, op, check=False) for op in ops])


def step(x, offsets, index, function=forward):
    result = function(x, offsets, index)
    return result.detach(), *torch.autograd.grad(result, x, torch.ones_like(result))


def operands(seed, dtype=torch.float32):
    """Some indices are bad, and the offsets leave rows out."""
    index = torch.randint(-9, ROWS + 9, (ROWS,), generator=torch.Generator().manual_seed(seed))
    offsets = torch.tensor([seed, 100 + seed, 3000, ROWS - seed])
    return normal(ROWS, 8, dtype=dtype, device="cuda", seed=seed), offsets.cuda(), index.cuda()


def test_they_run_on_pytorchs_stream_and_not_on_ours():
    x, *tables = operands(1)
    wanted, stream = step(x, *tables), torch.cuda.Stream()
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), gp.Stream(device="cuda") as ours:
        torch.cuda._sleep(2 * 10**8)
        got = step(late.copy_(x.detach()).requires_grad_(), *tables)
        assert not stream.query(), "a call waited"
        assert gp._core.current_stream_address("cuda") == ours.handle
    stream.synchronize()
    assert_same_bits(got, wanted)


def test_an_error_restores_our_stream():
    x, offsets, _ = operands(1)
    with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(ValueError, match="offsets must"):
        gpt.segmented_reduce(x, offsets[:1].new_tensor([4, 2]))
    assert gp._core.current_stream_address("cuda") == 0


def test_results_are_pytorchs_memory_and_nothing_is_kept():
    x, offsets, index = operands(2)
    step(x, offsets, index)
    gc.collect()  # or tensors of earlier tests might be freed between the two readings
    gp.synchronize()
    theirs, ours = torch.cuda.memory_allocated(), gp.stats()["device_bytes"]
    results = step(x, offsets, index)
    assert torch.cuda.memory_allocated() - theirs >= sum(result.nbytes for result in results)
    assert gp.stats()["device_bytes"] == ours
    del results
    assert torch.cuda.memory_allocated() == theirs


def captured(function, *args):
    """A graph of the call, and the results that each replay refreshes."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function(*args)
    with torch.cuda.graph(graph, stream=stream):
        return graph, function(*args)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_training_step_replays_in_a_graph(dtype):
    fixed = operands(0, dtype)
    graph, results = captured(step, *fixed)
    for seed in (1, 2):
        for place, values in zip(fixed, operands(seed, dtype), strict=True):
            place.detach().copy_(values.detach())
        graph.replay()
        assert_same_bits(results, step(*operands(seed, dtype)))


def test_decoding_replays_in_a_graph():
    query, *caches, tables, lengths = (torch.from_numpy(a).cuda() for a in Batch([600, 9]).arrays())
    token, slots = query[:, :2], tables[:, 0] * 16

    def decode():
        gpt.write_kv_cache(token, -token, *caches, slots)
        return gpt.paged_attention(query, *caches, tables, lengths, return_lse=True)

    graph, results = captured(decode)
    query *= 2
    lengths -= 3
    graph.replay()
    assert_same_bits(results, decode())


def test_a_checked_call_says_that_it_cannot_be_captured():
    x, offsets, index = operands(0)
    for call in (lambda: gpt.segmented_reduce(x, offsets), lambda: gpt.index_add(x, index % 9, x)):
        with pytest.raises(gp.CudaError, match="check=False"):
            captured(call)


def test_the_compilers_own_graphs():
    compiled = torch.compile(forward, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        got = step(*operands(seed), compiled)
        torch.testing.assert_close(got, step(*operands(seed)), rtol=1e-4, atol=1e-2)
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_tensors_must_be_on_one_device_except_for_scalars():
    x, offsets, _ = operands(0)
    with pytest.raises(ValueError, match="both cuda:0 and cpu"):
        gpt.segmented_reduce(x, offsets.cpu())
    half = torch.tensor(0.5, requires_grad=True)
    result = gpt.linear_recurrence(half, x, initial=half)
    assert_same_bits([result], [gpt.linear_recurrence(0.5, x, initial=0.5)])
    assert torch.autograd.grad(result.sum(), half)[0].device.type == "cpu"

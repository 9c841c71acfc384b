"""gpuprim.torch's paged_attention and write_kv_cache."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from paging import CACHE_LAYOUTS, Batch, assert_attention  # noqa: E402
from plain_torch import assert_same_bits, normal  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import gpuprim as gp  # noqa: E402
import gpuprim.torch as gpt  # noqa: E402

pytestmark = pytest.mark.filterwarnings("default")

PAGE, HEADS, KV_HEADS, SIZE = 4, 4, 2, 16


def tensors(batch, device):
    return [torch.from_numpy(array).to(device) for array in batch.arrays()]


@pytest.mark.parametrize("layout", CACHE_LAYOUTS)
def test_attention_with_every_option(engine, layout):
    batch = Batch([1, 70, 33], layout=layout)
    slopes = np.linspace(0, 0.5, 8, dtype="f4")
    options = {"scale": 0.2, "window": 40, "softcap": 5.0, "k_scale": 0.5, "v_scale": 2.0}
    wanted, wanted_lse = batch.expected(slopes, **options)
    options |= {"layout": layout, "alibi_slopes": torch.from_numpy(slopes).to(engine)}
    got, lse = gpt.paged_attention(*tensors(batch, engine), **options, return_lse=True)
    assert_attention(got.cpu(), wanted)
    np.testing.assert_allclose(lse.cpu(), wanted_lse, atol=1e-3)
    assert_same_bits([gpt.paged_attention(*tensors(batch, engine), **options)], [got])


class Decoder:
    """One layer's cache for two sequences, and their tokens."""

    def __init__(self, device, dtype=torch.float32, cache_dtype=None):
        shape = (6, PAGE, KV_HEADS, SIZE)
        self.caches = [torch.zeros(shape, device=device).to(cache_dtype or dtype) for _ in "kv"]
        self.tables = torch.tensor([[4, 0, 3], [1, 5, 2]], dtype=torch.int32, device=device)
        self.query, self.key, self.value = (
            normal(10, 2, heads, SIZE, dtype=dtype, device=device, seed=seed).detach()
            for seed, heads in enumerate((HEADS, KV_HEADS, KV_HEADS))
        )

    def arguments(self, place):
        lengths = torch.full_like(self.tables[:, 0], place + 1)
        slots = self.tables[:, place // PAGE] * PAGE + place % PAGE
        tokens = self.query[place], self.key[place], self.value[place]
        return *tokens, *self.caches, slots, self.tables, lengths

    def expected(self):
        """(places, sequences, heads, size), from PyTorch's own causal attention."""
        query, key, value = (
            x.double().permute(1, 2, 0, 3).repeat_interleave(HEADS // x.shape[2], 1)
            for x in (self.query, self.key, self.value)
        )
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(query, key, value, is_causal=True).permute(2, 0, 1, 3).float()


def decode(query, key, value, key_cache, value_cache, slots, tables, lengths):
    gpt.write_kv_cache(key, value, key_cache, value_cache, slots)
    return gpt.paged_attention(query, key_cache, value_cache, tables, lengths)


@pytest.mark.parametrize("how", ["eager", "inference mode", "compiled"])
def test_decoding_matches_pytorchs_attention(engine, how):
    step = torch.compile(decode, fullgraph=True) if how == "compiled" else decode
    with torch.inference_mode(how == "inference mode"):
        decoder = Decoder(engine)
        got = torch.stack([step(*decoder.arguments(place)) for place in range(10)])
    torch.testing.assert_close(got, decoder.expected())


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_prompts_with_scales_on_the_device(engine, compiled):
    decoder, (first, second) = Decoder(engine), (10, 7)

    def packed(x):
        return torch.cat([x[:first, 0], x[:second, 1]])

    def prefill(query, key, value, caches, slots, tables, offsets, k_scale, v_scale):
        scales = {"k_scale": k_scale, "v_scale": v_scale}
        gpt.write_kv_cache(key, value, *caches, slots, **scales)
        return gpt.paged_attention(
            query, *caches, tables, offsets.diff(), query_offsets=offsets, **scales
        )

    slots = (decoder.tables[:, :, None] * PAGE + torch.arange(PAGE, device=engine)).flatten(1).T
    offsets = torch.tensor([0, first, first + second], device=engine)
    scales = torch.tensor([0.5, 4.0], device=engine), torch.tensor(2.0, device=engine)
    tokens = map(packed, (decoder.query, decoder.key, decoder.value))
    step = torch.compile(prefill, fullgraph=True, backend="aot_eager") if compiled else prefill
    got = step(*tokens, decoder.caches, packed(slots), decoder.tables, offsets, *scales)
    torch.testing.assert_close(got, packed(decoder.expected()))
    stored = [cache[4, 0] for cache in decoder.caches]
    assert_same_bits(stored, [decoder.key[0, 0] / scales[0][:, None], decoder.value[0, 0] / 2])


@pytest.mark.parametrize("cache_dtype", [torch.bfloat16, torch.float8_e4m3fn], ids=str)
def test_autocast_narrows_the_query_and_leaves_the_cache(engine, cache_dtype):
    mixed, narrow = (Decoder(engine, cache_dtype=cache_dtype) for _ in range(2))
    narrow.query = narrow.query.bfloat16()
    for place in range(3):
        with torch.autocast(torch.device(engine).type, torch.bfloat16):
            got = decode(*mixed.arguments(place))
        assert_same_bits([got, *mixed.caches], [decode(*narrow.arguments(place)), *narrow.caches])
    assert_same_bits([mixed.caches[0][4, 2]], [mixed.key[2, 0].to(cache_dtype)])


def test_opcheck(engine):
    query, key, value, *caches, slots, tables, lengths = Decoder(engine).arguments(0)
    ops = torch.ops.gpuprim
    torch.library.opcheck(ops.write_kv_cache, (key, value, *caches, slots), {"k_scale": 2.0})
    for operator in (ops.paged_attention, ops.paged_attention_with_lse):
        torch.library.opcheck(operator, (query, *caches, tables, lengths + 2), {"window": 2})


def test_whatever_watches_operators_sees_them(engine):
    """A plain eager call skips the dispatcher, and these must not."""
    arguments, names = Decoder(engine).arguments(0), ["write_kv_cache", "paged_attention"]

    def assert_names(record):
        assert [name for name in names if name in str(record)] == names

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Kernels(TorchDispatchMode):
        __torch_dispatch__ = Functions.__torch_function__

    for mode in (Functions, Kernels):
        seen = []
        with mode():
            decode(*arguments)
        assert_names(seen)
    with torch.autograd.profiler.profile() as profile:
        wanted = decode(*arguments)
    assert_names([event.name for event in profile.function_events])
    assert decode(*(x.to("meta") for x in arguments)).is_meta
    with FakeTensorMode() as mode:
        fakes = [mode.from_tensor(x) for x in arguments]
    assert decode(*fakes).shape == wanted.shape
    query, key, value, *rest = arguments
    assert_same_bits([decode(query, key, torch._neg_view(-value), *rest)], [wanted])
    attend = torch.vmap(lambda query: gpt.paged_attention(query, *rest[:2], *rest[3:]))
    assert_same_bits([attend(query[None])[0]], [wanted])


def test_gradients_are_refused_and_writes_are_seen(engine):
    query, key, value, *caches, slots, tables, lengths = Decoder(engine).arguments(0)
    weight = torch.ones((), device=engine, requires_grad=True)
    with pytest.raises(RuntimeError, match="paged_attention has no gradient"):
        gpt.paged_attention(query * weight, *caches, tables, lengths)
    with pytest.raises(RuntimeError, match="write_kv_cache has no gradient"):
        gpt.write_kv_cache(key * weight, value, *caches, slots)
    loss = (weight * caches[1]).sum()
    with torch.no_grad():
        gpt.write_kv_cache(key.clone().requires_grad_(), value, *caches, slots)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("check", [False, True])
def test_bad_tables_raise(engine, check):
    query, key, value, *caches, slots, tables, lengths = Decoder(engine).arguments(0)

    def assert_raises(message, function, *args):
        with pytest.raises(IndexError, match=message):  # noqa: PT012
            function(*args, check=check)
            assert not check
            gp.synchronize()

    assert_raises("slot_mapping", gpt.write_kv_cache, key, value, *caches, slots + 24)
    assert not any(cache.any() for cache in caches)
    assert_raises("block_tables", gpt.paged_attention, query, *caches, tables + 6, lengths)
    assert_raises("seq_lens", gpt.paged_attention, query, *caches, tables, lengths + 12)

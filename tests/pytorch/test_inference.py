"""gpuprim.torch's paged_attention and write_kv_cache."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from paging import CACHE_LAYOUTS, Batch, assert_attention  # noqa: E402
from plain_torch import assert_same_bits, normal  # noqa: E402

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

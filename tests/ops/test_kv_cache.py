import itertools

import numpy as np
import pytest
from paging import CACHE_LAYOUTS, lay_out
from samples import BFLOAT16, FLOAT8, LAYOUTS, sample
from support import assert_same_bits, device_view, raises_by_the_next_wait

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

DTYPES = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), *FLOAT8]


def check(tokens, rows, slots, layout="NHD", move=gp.to_device, scales=(1, 1)):
    """`rows` holds both caches as (blocks, page size, heads, head size)."""
    caches = [move(cache.copy()) for cache in lay_out(*rows, layout)]
    options = {"layout": layout, "k_scale": scales[0], "v_scale": scales[1]}
    assert gp.write_kv_cache(*map(move, tokens), *caches, move(slots), **options) is None
    wanted = rows.copy()
    for cache, given, scale in zip(wanted, tokens, scales, strict=True):
        stored = (given.astype("f4") / np.asarray(scale, "f4").reshape(-1, 1)).astype(rows.dtype)
        cache.reshape(-1, *given.shape[1:])[slots[slots >= 0]] = stored[slots >= 0]
    for got, cache in zip(caches, lay_out(*wanted, layout), strict=True):
        assert_same_bits(np.asarray(got).astype(rows.dtype), cache)


@pytest.mark.simulated
@pytest.mark.parametrize("layout", CACHE_LAYOUTS)
@pytest.mark.parametrize("cache_dtype", DTYPES, ids=str)
def test_every_dtype(cache_dtype, layout):
    slots = np.random.default_rng(0).permutation(np.arange(-5, 40))[:25]
    for dtype, move in itertools.product(DTYPES, [np.asarray, gp.to_device]):
        tokens, rows = sample((2, 25, 3, 48), dtype), sample((2, 5, 8, 3, 48), cache_dtype, seed=1)
        check(tokens, rows, slots, layout, move)
        check(tokens, rows, slots.astype("i4"), layout, move, scales=(0.3, 1.7))


@pytest.mark.simulated
def test_scales_may_be_arrays():
    tokens, rows = sample((2, 4, 3, 16), "f2"), np.zeros((2, 1, 8, 3, 16), FLOAT8[0])
    for move in (np.asarray, gp.asarray):
        for scales in [([0.3, 2, 0.01], 1.7), ([0.5], [1, 2, 3])]:
            check(tokens, rows, np.array([7, 0, -1, 2]), scales=list(map(move, scales)))
    with pytest.raises(ValueError, match=r"k_scale must be positive.*item 2 is 0"):
        check(tokens, rows, np.arange(4), scales=([1, 1, 0], 1))


@pytest.mark.parametrize("count", [0, 1, 1024, 1025, 70_000])
def test_the_last_token_of_a_slot_wins(count):
    slots = np.random.default_rng(0).integers(-1, 800, count)
    check(sample((2, count, 2, 8), "f2"), np.zeros((2, 50, 16, 2, 8), "f2"), slots)


@pytest.mark.parametrize("layout", CACHE_LAYOUTS)
def test_any_array_layout(layout):
    tokens, rows = sample((2, 3, 2, 16), "f2"), sample((2, 3, 8, 2, 16), "f2", seed=1)
    for arrange, move in itertools.product(LAYOUTS.values(), [np.asarray, device_view]):
        check(tokens, rows, np.array([23, -1, 4]), layout, lambda a, f=arrange, g=move: g(f(a)))


@pytest.mark.parametrize(("dtype", "most"), [(FLOAT8[0], 448), (FLOAT8[1], 57344)], ids=str)
def test_float8_saturates(dtype, most):
    token = np.float32([[[1e9, -1e9, np.inf, -np.inf, most * 1.1, np.nan, -0.0, 2]]])
    caches = gp.zeros((2, 1, 1, 1, 8), dtype)
    gp.write_kv_cache(token, token, *caches, [0])
    wanted = np.float32([most, -most, most, -most, most, np.nan, -0.0, 2])
    assert_same_bits(caches.reshape(2, 8).astype("f4"), [wanted] * 2)


def test_tokens_may_come_from_the_cache_itself():
    rows = sample((2, 40, 1, 2, 8), "f4")
    caches = gp.to_device(rows)
    gp.write_kv_cache(*caches[::-1, :, 0], *caches, np.arange(40)[::-1])
    assert_same_bits(caches, rows[::-1, ::-1])


def test_a_slot_past_the_end(engine):
    tokens, caches = np.ones((2, 3, 1, 8), "f2"), gp.zeros((2, 2, 4, 1, 8), "f2")
    slots = np.array([7, 8, 2**32 + 1])
    for given, options in [(slots, {}), (gp.to_device(slots), {"check": True})]:
        with pytest.raises(IndexError, match=r"slot_mapping\[1\] is 8, but there are 8 slots"):
            gp.write_kv_cache(*tokens, *caches, given, **options)
    assert not gp.any(caches)
    with raises_by_the_next_wait(IndexError, "slot_mapping"):
        gp.write_kv_cache(*tokens, *caches, gp.to_device(slots))
    written = 0 if engine == "cpu" else 8
    assert caches.reshape(16, 8).to_numpy().sum(1).tolist() == ([0] * 7 + [written]) * 2


TOKEN, CACHE = np.ones((1, 1, 8), "f2"), np.zeros((2, 4, 1, 8), "f2")
FROZEN = np.broadcast_to(CACHE, CACHE.shape)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((TOKEN, TOKEN, CACHE, CACHE.tolist(), [0]), TypeError, "value_cache must be an array"),
        ((TOKEN, TOKEN, CACHE, FROZEN, [0]), ValueError, "value_cache is read-only"),
        ((TOKEN, TOKEN.astype("i2"), CACHE, CACHE, [0]), TypeError, "value must be"),
        ((TOKEN, TOKEN, CACHE, CACHE, [0, 1]), ValueError, r"key has shape \(1, 1, 8\)"),
        ((TOKEN, TOKEN, CACHE, CACHE, [0.0]), TypeError, "slot_mapping must be integers"),
        ((TOKEN, TOKEN, CACHE, CACHE, np.uint64([2**63])), IndexError, str(2**63)),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        gp.write_kv_cache(*arguments)
    assert not CACHE.any()

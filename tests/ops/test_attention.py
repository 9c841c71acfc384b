import itertools

import numpy as np
import pytest
from paging import CACHE_LAYOUTS, Batch, assert_attention, attend, lay_out
from paging import check_attention as check
from samples import BFLOAT16, FLOAT8, LAYOUTS, sample
from support import assert_same_bits, device_view, raises_by_the_next_wait

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")
each_layout = pytest.mark.parametrize("layout", CACHE_LAYOUTS)

QUERIES = [np.dtype("f2"), BFLOAT16, np.dtype("f4")]
LENGTHS = [1, 0, 15, 16, 17, 70, 511, 512, 513, 1700]


@pytest.mark.simulated
@each_layout
@pytest.mark.parametrize("dtype", QUERIES, ids=str)
def test_every_dtype(dtype, layout):
    for cache_dtype in [*QUERIES, *FLOAT8]:
        scales = {"k_scale": 0.7, "v_scale": 0.3} if cache_dtype in FLOAT8 else {}
        check(Batch(LENGTHS, dtype, cache_dtype, layout=layout), **scales)


@pytest.mark.simulated
@each_layout
@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f4"), ("f2", FLOAT8[0])], ids=str)
def test_every_head_size(dtypes, layout):
    step = 16 if layout == "vllm" and dtypes[1] in FLOAT8 else 8
    for size in range(step, 257, step):
        check(Batch([3, 150], *dtypes, size=size, layout=layout))


@each_layout
@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f4"), ("f2", FLOAT8[1])], ids=str)
def test_every_page_size(dtypes, layout):
    for page in (8, 16, 32) if layout == "vllm" else 2 ** np.arange(9):
        check(Batch([1, page, 700], *dtypes, size=32, page=page, layout=layout))


@pytest.mark.parametrize("heads", [(1, 1), (3, 3), (6, 2), (16, 2), (9, 1), (40, 2)], ids=str)
def test_groups_of_heads(heads):
    for dtype in ("f2", "f4"):
        check(Batch([40, 600], dtype, heads=heads), alibi_slopes=np.arange(heads[0]) / 64)


@each_layout
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_options(dtype, layout):
    batch = Batch(LENGTHS, dtype, layout=layout)
    slopes = 2.0 ** -np.arange(1, 9)
    for window in (1, 2, 16, 19, 512, 514, 2**70):
        check(batch, window=window)
    check(batch, scale=0.25)
    check(batch, scale=0)
    check(batch, softcap=1.5)
    check(batch, alibi_slopes=np.outer(np.arange(len(LENGTHS)), slopes))
    check(batch, alibi_slopes=slopes, softcap=2, window=600, scale=0.2, k_scale=0.5, v_scale=0.25)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_scales_may_be_arrays(dtype):
    batch = Batch([70, 3], dtype, FLOAT8[0], size=32)
    check(batch, k_scale=np.array([0.5, 1.25]), v_scale=np.array([0.25, 9, 0.75], "f4")[::2])
    wanted, _ = check(batch, k_scale=0.7, v_scale=2)
    for shape in [(), (1,), (2,)]:
        scales = {"k_scale": gp.full(shape, 0.7, "f4"), "v_scale": gp.full(shape, 2)}
        assert_same_bits(gp.paged_attention(*batch.arrays(), **scales), wanted)
    with pytest.raises(ValueError, match=r"v_scale must be positive.*item 1 is -2"):
        gp.paged_attention(*batch.arrays(), v_scale=gp.asarray([1.0, -2.0]), check=True)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_bundles_of_splits_have_the_same_bits(dtype):
    """A GPU bundles the splits in the large batch, for which it also makes a plan."""
    batch = Batch([4500, 1300, 700, *[0] * 900, 1], dtype, heads=(2, 1), size=8, page=64)
    query, keys, values, tables, lengths = batch.arrays()
    alone = gp.paged_attention(query[:3], keys, values, tables[:3], lengths[:3], window=4400)
    assert_same_bits(alone, check(batch, window=4400)[0][:3])


def test_an_empty_sequence_gives_zeros():
    for lengths in ([0, 5], [0]):
        result, lse = check(Batch(lengths))
        assert_same_bits(result[0], np.zeros((8, 64), "f2"))
        assert (lse[0] == -np.inf).all()
    query, keys, values, tables, lengths = Batch([0]).arrays()
    assert not gp.paged_attention(query, keys[:0], values[:0], tables[:, :0], lengths).any()
    assert gp.paged_attention(query[:0], keys, values, tables[:0], []).shape == (0, 8, 64)


@each_layout
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_what_lies_before_the_window_has_no_effect(dtype, layout):
    batch = Batch([1000], dtype, layout=layout)
    wanted, _ = check(batch, window=330)
    blocks, slots = batch.places(0)
    batch.rows[:, blocks[:670], slots[:670]] = np.nan
    batch.tables[0, : 670 // 16] = -1
    assert_same_bits(gp.paged_attention(*batch.arrays(), layout=layout, window=330), wanted)


@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f4"), (BFLOAT16, FLOAT8[0])], ids=str)
def test_large_scores_do_not_overflow(dtypes):
    batch = Batch([1500], *dtypes)
    factor = 2.0**10 if batch.query.dtype == "f2" else 2.0**60
    batch.query = (batch.query.astype(float) * factor).astype(batch.query.dtype)
    check(batch, scale=0.125 / factor)
    assert_attention(gp.paged_attention(*batch.arrays(), scale=64), batch.expected(scale=64)[0])


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_sequences_bits_do_not_depend_on_its_batch(dtype):
    batch = Batch([9000, *range(300), 2100], dtype, heads=(2, 1), size=16)
    query, keys, values, tables, lengths = batch.arrays()
    together, _ = check(batch)
    gp.configure(threads=1)
    for rows in ([0], [301, 150], [7, 0, 0]):
        alone = gp.paged_attention(query[rows], keys, values, tables[rows], lengths[rows])
        assert_same_bits(alone, together[rows])


def test_tables_far_wider_than_the_sequences():
    batch = Batch([*range(60), 3000], page=256, heads=(32, 8))
    wanted, _ = check(batch)
    batch.tables = np.pad(batch.tables, [(0, 0), (0, 2000)])
    assert_same_bits(gp.paged_attention(*batch.arrays()), wanted)


def test_more_than_65535_sequences():
    _, keys, values, tables, _ = Batch([5], heads=(1, 1), size=8).arrays()
    lengths, query = np.arange(65538) % 6, np.ones((65538, 1, 8), "f2")
    result = gp.paged_attention(query, keys, values, tables.repeat(65538, 0), lengths)
    assert_attention(result[5], attend(query[0], keys[1, :5], values[1, :5])[0])
    assert_same_bits(result, np.tile(result[:6], (65538 // 6, 1, 1)))


@each_layout
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_any_array_layout_gives_the_same_bits(dtype, layout):
    arrays = Batch([20, 45], dtype, heads=(4, 2), size=16, page=8, layout=layout).arrays()
    wanted = gp.paged_attention(*arrays, layout=layout)
    for arrange, move in itertools.product(LAYOUTS.values(), [np.asarray, device_view]):
        out = move(arrange(np.zeros_like(wanted)))
        assert (
            gp.paged_attention(*(move(arrange(a)) for a in arrays), layout=layout, out=out) is out
        )
        assert_same_bits(np.asarray(out).astype(dtype), wanted)


def test_fused_buffers_any_integers_and_out():
    query, keys, values, tables, lengths = arrays = Batch([20, 45]).arrays()
    wanted = gp.paged_attention(*arrays)
    both, qkv = gp.to_device(np.stack([keys, values], 1)), gp.to_device(np.tile(query, (1, 3, 1)))
    for kind in ("u1", "i8", "u8"):
        rest = both[:, 0], both[:, 1], gp.to_device(tables.astype(kind)), lengths.tolist()
        assert_same_bits(gp.paged_attention(qkv[:, :8], *rest), wanted)
    wide = gp.paged_attention(query, *rest, out=np.empty(query.shape))
    assert_same_bits(wide, wanted.astype(float))
    assert_same_bits(gp.paged_attention(qkv[:, :8], *rest, out=qkv[:, 4:12]), wanted)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        (3, (1, 40), -1),
        (3, (1, 0), 48),
        (3, (1, 2), 2**32 + 1),
        (4, 1, -1),
        (4, 1, 721),
        (4, 1, 2**32),
    ],
)
def test_a_bad_table_is_an_error(engine, dtype, array, place, value):
    arrays = Batch([20, 700, 5], dtype).arrays()
    wanted = gp.paged_attention(*arrays)
    arrays[array] = arrays[array].astype("i8")
    arrays[array][place] = value
    resident, out = list(map(gp.to_device, arrays)), np.ones_like(wanted)
    for given, options in [(arrays, {}), (resident, {"check": True})]:
        with pytest.raises(IndexError, match=rf"\[1.*\] is {value}"):
            gp.paged_attention(*given, out=out, **options)
    assert (out == 1).all()
    out = gp.ones(wanted.shape, dtype)
    with raises_by_the_next_wait(IndexError, str(value)):
        gp.paged_attention(*resident, out=out)
    # A GPU finds the error as it works, and spoils only that sequence.
    wanted[1] = np.nan
    assert_same_bits(out, np.ones_like(wanted) if engine == "cpu" else wanted)


@each_layout
@pytest.mark.parametrize("cache_dtype", ["f2", FLOAT8[0]], ids=str)
def test_a_decode_loop(cache_dtype, layout):
    caches = lay_out(*np.full((2, 12, 8, 2, 32), np.nan, "f4").astype(cache_dtype), layout)
    caches = [gp.to_device(cache) for cache in caches]
    tables = np.random.default_rng(0).permutation(12).reshape(3, 4)
    queries, tokens = sample((30, 3, 4, 32), "f2"), sample((2, 30, 3, 2, 32), "f2", seed=1)
    stored = (tokens.astype("f4") / 0.25).astype(cache_dtype).astype(float) * 0.25
    options = {"layout": layout, "k_scale": 0.25, "v_scale": 0.25}
    for step, query in enumerate(queries):
        slots = tables[:, step // 8] * 8 + step % 8
        gp.write_kv_cache(*tokens[:, step], *caches, slots, **options)
        result = gp.paged_attention(query, *caches, tables, [step + 1] * 3, **options)
        wanted = [attend(query[k], *stored[:, : step + 1, k])[0] for k in range(3)]
        assert_attention(result, wanted)


@pytest.mark.huge
@each_layout
def test_the_last_page_of_a_cache_past_2_to_the_32(layout):
    batch = Batch([16], heads=(16, 8), size=128, layout=layout)
    blocks = 2**32 // batch.rows[0, 0].size + 3
    caches = [gp.empty((blocks, *cache.shape[1:]), "f2") for cache in batch.arrays()[1:3]]
    gp.write_kv_cache(*batch.rows[:, 1], *caches, (blocks - 1) * 16 + np.arange(16), layout=layout)
    result = gp.paged_attention(batch.query, *caches, [[blocks - 1]], [16], layout=layout)
    assert_same_bits(result, check(batch)[0])


def changed(place, change):
    return lambda arrays: [change(a) if k in place else a for k, a in enumerate(arrays)]


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (changed([0], lambda a: a.astype("f8")), {}, TypeError, "query must be.*float64"),
        (changed([0], lambda a: a.astype(FLOAT8[0])), {}, TypeError, "query must be"),
        (changed([1, 2], lambda a: a.view("u2")), {}, TypeError, "key_cache must be"),
        (changed([2], lambda a: a.astype("f4")), {}, TypeError, "value_cache is float32"),
        (changed([3], lambda a: a * 1.0), {}, TypeError, "block_tables must be integers"),
        (changed([0], lambda a: a[0]), {}, ValueError, r"query has shape \(8, 64\)"),
        (changed([0], lambda a: a[:, :7]), {}, ValueError, "7 query heads"),
        (changed([0], lambda a: a[..., :32]), {}, ValueError, r"= \(2, 8, 64\)"),
        (changed([1], lambda a: a[1:]), {}, ValueError, "key_cache has shape"),
        (changed([1, 2], lambda a: a[:, :12]), {}, ValueError, "page size.*not 12"),
        (changed([1, 2], lambda a: a[..., :60]), {}, ValueError, "head size.*not 60"),
        (changed([1, 2], lambda a: a[:, :, :0]), {}, ValueError, "heads, not 0"),
        (changed([3], lambda a: a[:1]), {}, ValueError, "block_tables has shape"),
        (changed([4], lambda a: a[:1]), {}, ValueError, "seq_lens has shape"),
        (list, {"layout": "vllm"}, ValueError, "head size"),
        (list, {"layout": "nhd"}, ValueError, "layout"),
        (list, {"window": 0}, ValueError, "window"),
        (list, {"window": 2.5}, TypeError, "integer"),
        (list, {"softcap": -1}, ValueError, "softcap"),
        (list, {"scale": np.nan}, ValueError, "scale"),
        (list, {"scale": 1e30, "k_scale": 1e30}, ValueError, "scale"),
        (list, {"k_scale": 0}, ValueError, "k_scale"),
        (list, {"k_scale": [1, np.inf]}, ValueError, "k_scale must be positive.*item 1 is inf"),
        (list, {"v_scale": [1, 2, 3]}, ValueError, r"v_scale has shape \(3,\).*KV heads"),
        (list, {"v_scale": [[1]]}, ValueError, "v_scale has shape"),
        (list, {"k_scale": [1j]}, TypeError, "k_scale must be real"),
        (list, {"alibi_slopes": [1, 2]}, ValueError, "alibi_slopes"),
        (list, {"alibi_slopes": [1j] * 8}, TypeError, "alibi_slopes"),
        (list, {"out": np.empty((2, 8))}, ValueError, "out has shape"),
        (list, {"out": np.empty((2, 8, 64), int)}, TypeError, "out must be"),
    ],
)
def test_bad_arguments(change, options, error, message):
    with pytest.raises(error, match=message):
        gp.paged_attention(*change(Batch([3, 20]).arrays()), **options)

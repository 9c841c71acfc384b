"""paged_attention with query_offsets: several new tokens for each sequence."""

import itertools

import numpy as np
import pytest
from paging import CACHE_LAYOUTS, Batch, assert_attention
from paging import check_attention as check
from samples import BFLOAT16, FLOAT8, LAYOUTS, sample
from support import assert_same_bits, device_view, raises_by_the_next_wait

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")
each_layout = pytest.mark.parametrize("layout", CACHE_LAYOUTS)
each_kernel = pytest.mark.parametrize("dtype", ["f2", "f4"])

QUERIES = [np.dtype("f2"), BFLOAT16, np.dtype("f4")]


def mixed(*dtypes, **shape):
    """A prompt, a chunk of one, draft tokens whose keys are split, decoding, and no new token."""
    return Batch([70, 200, 1100, 600, 9], *dtypes, new=[70, 45, 5, 1, 0], **shape)


def attend(batch, **options):
    return gp.paged_attention(
        *batch.arrays(), query_offsets=batch.offsets, layout=batch.layout, **options
    )


@each_layout
@pytest.mark.parametrize("dtype", QUERIES, ids=str)
def test_every_dtype(dtype, layout):
    for cache_dtype in [*QUERIES, *FLOAT8]:
        scales = {"k_scale": 0.7, "v_scale": np.array([0.3, 0.5])} if cache_dtype in FLOAT8 else {}
        check(mixed(dtype, cache_dtype, layout=layout), **scales)


@pytest.mark.simulated
@pytest.mark.parametrize("layout", ["NHD", "vllm"])
@pytest.mark.parametrize("dtype", QUERIES, ids=str)
def test_every_kernel(dtype, layout):
    for size, cache_dtype in itertools.product([48, 128, 144], [dtype, FLOAT8[layout == "NHD"]]):
        batch = Batch([75, 2], dtype, cache_dtype, (3, 1), size, 8, layout, new=[12, 1])
        check(batch, window=61)


@pytest.mark.simulated
@each_kernel
def test_several_tiles_and_splits(dtype):
    batch = Batch([50, 530, 0, 3], dtype, heads=(6, 2), size=16, new=[50, 3, 2, 0])
    check(batch, alibi_slopes=np.arange(24).reshape(4, 6) / 512, softcap=3)


@each_layout
@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f4"), ("f2", FLOAT8[0])], ids=str)
def test_every_head_size_and_page_size(dtypes, layout):
    step = 16 if layout == "vllm" and dtypes[1] in FLOAT8 else 8
    pages = itertools.cycle((8, 16, 32) if layout == "vllm" else 2 ** np.arange(9))
    for size, page in zip(range(step, 257, step), pages, strict=False):
        check(Batch([3, 150], *dtypes, size=size, page=page, layout=layout, new=[3, 9]))


@pytest.mark.parametrize("heads", [(1, 1), (3, 3), (6, 2), (9, 1), (40, 2), (131, 1)], ids=str)
def test_groups_of_heads(heads):
    for dtype in ("f2", "f4"):
        batch = Batch([140, 600], dtype, heads=heads, size=16, new=[140, 2])
        check(batch, alibi_slopes=np.arange(heads[0]) / 256)


@each_layout
@each_kernel
def test_options(dtype, layout):
    batch = mixed(dtype, layout=layout)
    slopes = 2.0 ** -np.arange(1, 9)
    for window in (1, 2, 19, 64, 65, 514, 2**70):
        check(batch, window=window)
    for scale in (0.25, 0, -0.125):
        check(batch, scale=scale)
    check(batch, softcap=1.5)
    check(batch, alibi_slopes=np.outer(np.arange(5), slopes))
    check(batch, alibi_slopes=slopes, softcap=2, window=600, scale=0.2, k_scale=0.5, v_scale=0.25)


def test_splits_that_some_tokens_cannot_see():
    check(Batch([5000], heads=(2, 1), size=16, new=[70]), window=4600)
    check(Batch([17000], heads=(1, 1), size=8, new=[256]))


@pytest.mark.parametrize("dtypes", [("f2", "f2"), ("f4", "f4"), (BFLOAT16, FLOAT8[0])], ids=str)
def test_large_scores_do_not_overflow(dtypes):
    batch = Batch([20, 1500], *dtypes, new=[3, 2])
    factor = 2.0**10 if batch.query.dtype == "f2" else 2.0**60
    batch.query = (batch.query.astype(float) * factor).astype(batch.query.dtype)
    check(batch, scale=0.125 / factor)
    assert_attention(attend(batch, scale=64), batch.expected(scale=64)[0])


@each_layout
@each_kernel
def test_what_lies_before_the_window_has_no_effect(dtype, layout):
    batch = Batch([1000], dtype, layout=layout, new=[41])
    wanted, _ = check(batch, window=290)
    blocks, slots = batch.places(0)
    batch.rows[:, blocks[:670], slots[:670]] = np.nan
    batch.tables[0, : 670 // 16] = -1
    assert_same_bits(attend(batch, window=290), wanted)


@each_kernel
def test_a_sequences_bits_do_not_depend_on_its_batch(dtype):
    new = [8, *np.arange(300) % 4, 150, 1]
    batch = Batch([9000, *range(3, 303), 700, 2100], dtype, heads=(2, 1), size=16, new=new)
    query, keys, values, tables, lengths = batch.arrays()
    together, _ = check(batch)
    gp.configure(threads=1)
    for k in (0, 150, 151, 301, 302):
        rows = slice(*batch.offsets[k : k + 2])
        arrays = query[rows], keys, values, tables[[k]], lengths[[k]]
        assert_same_bits(gp.paged_attention(*arrays, query_offsets=[0, new[k]]), together[rows])
    assert_same_bits(gp.paged_attention(*arrays), together[rows])


def test_tables_far_wider_than_the_sequences():
    batch = Batch([*range(3, 63), 3000], page=256, heads=(32, 8), new=[*[1, 2, 3] * 20, 4])
    wanted, _ = check(batch)
    batch.tables = np.pad(batch.tables, [(0, 0), (0, 2000)])
    assert_same_bits(attend(batch), wanted)


@each_kernel
def test_an_empty_sequence_pads_the_batch(dtype):
    batch = Batch([5, 0], dtype, new=[2, 40])
    result, lse = check(batch)
    assert_same_bits(result[2:], np.zeros((40, 8, 64), dtype))
    assert (lse[2:] == -np.inf).all()
    query, keys, values, tables, lengths = batch.arrays()
    for count in (0, 2):
        arrays = query[:0], keys, values, tables[:count], lengths[:count]
        assert gp.paged_attention(*arrays, query_offsets=[0] * (count + 1)).shape == (0, 8, 64)


@each_layout
@each_kernel
def test_any_array_layout_gives_the_same_bits(dtype, layout):
    batch = Batch([20, 45], dtype, heads=(4, 2), size=16, page=8, layout=layout, new=[20, 3])
    wanted = attend(batch)
    for arrange, move in itertools.product(LAYOUTS.values(), [np.asarray, device_view]):
        given = *batch.arrays(), batch.offsets.astype("i8"), np.zeros_like(wanted)
        *arrays, offsets, out = (move(arrange(a)) for a in given)
        assert gp.paged_attention(*arrays, query_offsets=offsets, layout=layout, out=out) is out
        assert_same_bits(np.asarray(out).astype(dtype), wanted)


def test_scratch_does_not_grow_with_the_square_of_the_prompt():
    """Partials for each token and 256 keys would take 40 MiB. The CPU takes it in two turns."""
    tokens, values = 6144, sample((24, 256, 1, 8), "f2")
    arrays = gp.ones((tokens, 6, 8), "f2"), gp.zeros_like(values), values, [np.arange(24)], [tokens]
    gp.release_memory()
    gp.configure(device_memory_limit=8 << 20)
    result = gp.paged_attention(*arrays, query_offsets=[0, tokens])
    means = values.reshape(-1, 1, 8).cumsum(0, float) / np.arange(1, tokens + 1)[:, None, None]
    assert_attention(result, means.repeat(6, 1))


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("offsets", "place"),
    [
        ([1, 4, 6, 7], 0),
        ([0, -1, 6, 7], 1),
        ([0, 5, 3, 7], 2),
        ([0, 4, 6, 6], 3),
        ([0, 4, 6, 8], 3),
        ([0, 4, 2**32 + 6, 2**32 + 7], "[23]"),
    ],
)
def test_a_bad_offset_is_an_error(engine, offsets, place):
    batch = Batch([20, 9, 5], heads=(2, 1), size=16, new=[4, 2, 1])
    resident, out = list(map(gp.to_device, batch.arrays())), gp.ones(batch.query.shape, "f2")
    message = rf"rise from 0.*query_offsets\[{place}\]"
    for given, checks in [(offsets, False), (gp.asarray(offsets), True)]:
        with pytest.raises(ValueError, match=message):
            gp.paged_attention(*resident, query_offsets=given, check=checks, out=out)
    assert (out == 1).all()
    with raises_by_the_next_wait(ValueError, message):
        gp.paged_attention(*resident, query_offsets=gp.asarray(offsets), out=out)
    assert (out == 1).all() if engine == "cpu" else gp.isnan(out).all()


@pytest.mark.simulated
@each_kernel
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [(3, (1, 0), -1), (3, (1, 4), 9), (3, (1, 2), 2**32 + 1), (4, 1, 2), (4, 1, -1), (4, 1, 97)],
)
def test_a_bad_table_is_an_error(engine, dtype, array, place, value):
    batch = Batch([20, 70, 5], dtype, heads=(2, 1), size=16, new=[4, 3, 1])
    arrays, wanted = batch.arrays(), attend(batch)
    arrays[array] = arrays[array].astype("i8")
    arrays[array][place] = value
    resident, out = list(map(gp.to_device, arrays)), gp.ones(wanted.shape, dtype)
    offsets = gp.to_device(batch.offsets)
    for given, checks in [(arrays, False), (resident, True)]:
        with pytest.raises(IndexError, match=rf"\[1.*\] is {value}"):
            gp.paged_attention(*given, query_offsets=offsets, check=checks, out=out)
    assert (out == 1).all()
    with raises_by_the_next_wait(IndexError, str(value)):
        gp.paged_attention(*resident, query_offsets=offsets, out=out)
    wanted[4:7] = np.nan
    got = np.asarray(out)
    np.testing.assert_array_equal(got, np.ones_like(wanted) if engine == "cpu" else wanted)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"query_offsets": [0.0, 2, 3]}, TypeError, "query_offsets must be integers"),
        ({"query_offsets": [[0, 2, 3]]}, ValueError, r"query_offsets has shape \(1, 3\)"),
        ({"query_offsets": []}, ValueError, "has 0 items"),
        ({"query_offsets": [0]}, ValueError, "3 rows, but has 1 items"),
        ({"query_offsets": [0, 3]}, ValueError, "block_tables has shape"),
        ({"query_offsets": [0, 2, 3], "alibi_slopes": np.ones((3, 8))}, ValueError, "alibi_slopes"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        gp.paged_attention(*Batch([3, 20], new=[2, 1]).arrays(), **options)

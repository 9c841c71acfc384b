"""Each path through the kernels at a size that the simulator and compute-sanitizer can run."""

import itertools
from functools import partial

import codec_reference
import numpy as np
import pytest
import standin
from orderings import keys_like, stable_order
from paging import CACHE_LAYOUTS, Batch, assert_attention
from samples import BFLOAT16, FLOAT8, TILE_BYTES, factors, keys_of, offsets_of, sample, shifted
from support import assert_same_bits, check, device_view, quietly, run_everywhere

import gpuprim as gp

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.simulated]

DTYPES = ["i1", "f2", "f4", "i8", "c16"]
SHAPES = [(70_001,), (2100, 3), (300, 16), (130, 100), (260, 128), (3, 700, 70)]


def assert_near(got, wanted):
    """For sums of values of order one. Each operation's own tests have its exact bounds."""
    np.testing.assert_allclose(got, wanted, rtol=1e-5 * (got.dtype.kind != "i"), atol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_tiles(dtype, shape):
    values = sample(shape, dtype)
    for axis in range(len(shape)):
        check("sum", values, axis=axis)
        check("var", values, axis=axis)
        check("vecdot", values, values, axis=axis)
        check("cumsum", values, axis=axis)
        check("scan", values, axis=axis, exclusive=True, reverse=True)
        if dtype != "c16":
            check("argmax", values, axis=axis)
            check("scan", values, op="max", axis=axis)


@pytest.mark.parametrize("dtype", ["f4", "i8", "c16"])
@pytest.mark.parametrize(
    "shape", [(3, 350_001), (2, 4, 131_073), (37, 100_003), (31_777, 33), (3, 301, 1163)], ids=str
)
def test_columns(dtype, shape):
    values, axis = sample(shape, dtype), len(shape) - 2
    check("sum", values, axis=axis)
    resident = gp.to_device(values)[..., ::-1, 1:]
    for name in ["vecdot", "nanmean", *(["argmin", "max"] if dtype != "c16" else [])]:
        work, count = getattr(gp, name), 2 if name == "vecdot" else 1
        wanted = work(*[values[..., ::-1, 1:]] * count, axis=axis, device="cpu")
        assert_same_bits(work(*[resident] * count, axis=axis), wanted)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(3, 350_001), (31_777, 33)], ids=str)
def test_columns_of_the_other_folds(dtype, shape):
    values = factors(shape, dtype)
    resident = gp.to_device(values)
    calls = [gp.count_nonzero, gp.prod]
    if values.dtype.kind in "iu":
        calls += [partial(gp.reduce, op="or"), partial(gp.reduce, op="xor")]
    if dtype in ("i4", "u4", "f8", "c8"):
        calls += [gp.sum, gp.nanmean, lambda a, **options: gp.vecdot(a, a, **options)]
    for call in calls:
        assert_same_bits(call(resident, axis=0), call(values, axis=0, device="cpu"))


def test_the_longest_pieces_of_columns():
    values = np.tile(sample((20_011, 7), "f4"), (131, 1))
    for name in ("sum", "argmax"):
        check(name, values, axis=0)


@pytest.mark.parametrize(("columns", "tiles"), [(1, 300), (4, 70), (32, 70)])
def test_several_tiers_of_look_back(columns, tiles):
    for dtype in ("f4", "i8"):
        check("cumsum", sample((tiles * TILE_BYTES // 4 // columns + 1, columns), dtype), axis=0)


@pytest.mark.parametrize("chunk_bytes", [64, 2**16])
def test_carries(chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    for name, columns in itertools.product(["sum", "cumsum"], [1, 3]):
        check(name, sample((chunk_bytes + 5, columns), "f4"), axis=0)


@pytest.mark.parametrize("chunk_bytes", [2**16, 2**20])
def test_accumulators_with_padding(chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    for name, dtype in [("nanmean", "f4"), ("nanmean", "c16"), ("argmax", "f4")]:
        check(name, sample(70_001, dtype))


def test_casts_and_copies():
    for source, target in itertools.product(DTYPES[:-1], DTYPES):
        values = (sample((101, 99), "u1") // 2).astype(source).T
        result = run_everywhere(lambda a, t=target, **options: gp.astype(a, t, **options), values)
        assert (gp.to_device(result).copy().to_numpy() == values.astype(target)).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_transposes(dtype):
    for shape in [(2, 1500), (1500, 3), (33, 130), (3, 70, 2, 65)]:
        values = sample(shape, dtype)
        for order in itertools.permutations(range(len(shape))):
            assert_same_bits(gp.to_device(values).transpose(order).copy(), values.transpose(order))
        out = gp.empty(shape[::-1], dtype).T
        assert_same_bits(gp.astype(gp.to_device(values), dtype, out=out), values)


@pytest.mark.parametrize("dtype", DTYPES)
def test_maps_along_long_rows(dtype):
    host = sample((3, 9001), dtype)
    rows = gp.to_device(host)
    for part in (np.s_[0], np.s_[:, :1], np.s_[::-1, ::-1]):
        assert_same_bits(rows - rows[part], host - host[part])
    assert_same_bits(-rows.ravel()[1:], -host.ravel()[1:])


@pytest.mark.parametrize(
    "shape", [(5, 32_769, 2), (3, 2, 40_001), (7, 11, 32_768), (999, 5, 3)], ids=str
)
def test_maps_where_axes_start_anew(shape):
    host = sample(shape, "f4")
    boxes = gp.to_device(host)
    for part in (np.s_[0], np.s_[:, :1], np.s_[..., :1], np.s_[::-1, :, ::-1]):
        assert_same_bits(boxes - boxes[part], host - host[part])


@pytest.mark.gpu
def test_maps_of_rows_that_are_gigabytes_apart():
    rows = gp.empty((3, 2**31 + 8), "u1", device="cuda")[:, :1001]
    host = sample((3, 1001), "u1")
    rows[...] = host
    assert_same_bits(rows - rows[::-1], host - host[::-1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_maps(dtype):
    host = sample((101, 99), dtype)
    for view in (gp.to_device(host), device_view(shifted(host, 1))):
        assert_same_bits(view - view[0], host - host[0])
        assert_same_bits(view**1 + view, host + host)
        assert_same_bits(
            gp.where(view == view[::-1], 1, view), np.where(host == host[::-1], 1, host)
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_compaction_and_gathers(dtype):
    values = sample(40_001, dtype)
    for share in (3, 128, 250):
        mask = sample(40_001, "u1", seed=1) < share
        check("compress", mask, values)
        check("take", values, check("flatnonzero", mask))
        check("unpackbits", check("packbits", mask[1:]), count=-3)
        resident = gp.select_if(gp.to_device(values * mask), "!=", 0, return_index=True)[1]
        assert_same_bits(resident, (values * mask).nonzero()[0])
        # The second compaction knows its count, and does not write one.
        flags, lengths = gp.run_length_encode(gp.to_device(mask))
        assert_same_bits(np.repeat(flags.to_numpy(), lengths.to_numpy()), mask)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_codecs(dtype):
    for name, threshold in itertools.product(["threshold_encode", "bitmap_encode"], [0.125, 2]):
        host = sample(40_001, dtype)
        message, left = getattr(codec_reference, name)(host, threshold)
        resident = gp.to_device(host)
        assert_same_bits(sent := getattr(gp.codec, name)(resident, threshold), message)
        assert_same_bits(gp.codec.decode(sent, resident), codec_reference.decode(message, left))


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(40_001,), (2100, 3), (30, 300)], ids=str)
def test_segments_and_recurrences(dtype, shape):
    values = sample(shape, dtype)
    sums = np.insert(np.cumsum(values, 0, np.result_type(values, "i8")), 0, 0, axis=0)
    for pattern, chunk_bytes in [("small", None), ("giant", None), ("power_law", 2**16)]:
        gp.configure(chunk_bytes=chunk_bytes)
        offsets = offsets_of(pattern, shape[0])
        totals = run_everywhere(gp.segmented_reduce, values, offsets)
        assert_near(totals, np.diff(sums[offsets], axis=0))
        before = run_everywhere(gp.segmented_scan, values, offsets, exclusive=True)
        assert_near(before, sums[:-1] - np.repeat(sums[offsets[:-1]], np.diff(offsets), axis=0))
    for axis in range(len(shape) * (dtype != "i4")):
        result = run_everywhere(gp.linear_recurrence, values / 2, values, axis=axis)
        y, b = np.moveaxis(result, axis, 0), np.moveaxis(values, axis, 0)
        assert_near(y, b / 2 * np.insert(y[:-1], 0, 0, axis=0) + b)


@pytest.mark.parametrize("bins", [10, 5000, 200_000])
def test_counting(bins):
    keys, values = keys_of("zipf", 20_001, bins), sample((20_001, 2), "f4")
    check("bincount", keys)
    sums = np.stack([np.bincount(keys, column, bins) for column in values.T], axis=1)
    assert_near(run_everywhere(gp.bincount, keys, values[:, 0]), sums[: keys.max() + 1, 0])
    counts = run_everywhere(lambda a, **options: gp.histogram(a, bins, **options)[0], values)
    assert_same_bits(counts, np.histogram(values, bins)[0])
    resident, host = gp.zeros((bins, 2), "f4"), np.zeros((bins, 2), "f4")
    gp.add_at(resident, gp.to_device(keys), values)
    gp.add_at(host, keys, values, device="cpu")
    assert_same_bits(resident, host)
    assert_near(host, sums)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "i8", "u8", "f4", "f8"])
def test_counting_each_kind_of_key(dtype):
    keys, weights = sample(9001, "u1").astype(dtype), sample(9001, "i2").astype("i8")
    beyond_doubles = np.append(np.arange(20_000), 2**62)
    for bins, given in itertools.product([7, 20_000, 2**20, beyond_doubles], [None, weights]):
        got = gp.histogram(gp.to_device(keys), bins, (0, 256), weights=given)[0]
        assert_same_bits(got, np.histogram(keys, bins, (0, 256), weights=given)[0])
        if keys.dtype.kind != "f" and np.ndim(bins) == 0:
            got = gp.bincount(gp.to_device(keys), given, minlength=bins)
            assert np.array_equal(got, np.bincount(keys.astype(int), given, bins))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "i8"])
@pytest.mark.parametrize("shape", [(700, 5), (9, 600), (2, 8192), (2, 9000), (20_001,)], ids=str)
def test_ordering(dtype, shape):
    values = sample(shape, dtype)
    ordered = run_everywhere(gp.sort, values)
    assert_same_bits(ordered, np.sort(values, kind="stable"))
    falling = stable_order(values, descending=True)
    assert_same_bits(run_everywhere(gp.argsort, values, descending=True), falling)
    largest = run_everywhere(lambda a, **options: gp.topk(a, 5, **options)[1], values)
    assert_same_bits(largest, falling[..., :5])
    check("searchsorted", ordered.reshape(-1)[: shape[-1]], values)


@pytest.mark.parametrize("dtype", ["f4", "u4", "i8"])
def test_ordering_of_a_long_line(dtype):
    values = sample(2**17 + 1, dtype)
    assert_same_bits(gp.sort(values), np.sort(values, kind="stable"))
    for got, wanted in zip(
        gp.unique(values[:9000], True, True, True),
        np.unique(values[:9000], True, True, True),
        strict=True,
    ):
        assert_same_bits(got, wanted)
    values = np.tile(values, 8)
    assert_same_bits(gp.topk(values, 9)[1], stable_order(values, descending=True)[:9])


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_matrix_products(dtype):
    for rows, inner, columns in [(3, 600, 2), (70, 600, 65), (700, 65, 770)]:
        check("matmul", sample((rows, inner), dtype), sample((inner, columns), dtype))


@pytest.mark.parametrize("layout", CACHE_LAYOUTS)
@pytest.mark.parametrize("cache_dtype", ["f2", "f4", FLOAT8[0]], ids=str)
def test_attention(cache_dtype, layout):
    batch = Batch([0, 3, 700], "f2", cache_dtype, heads=(10, 2), size=80, layout=layout)
    query, *caches, tables, lengths = map(gp.to_device, batch.arrays())
    result = gp.paged_attention(query, *caches, tables, lengths, layout=layout, window=601)
    assert_attention(result, batch.expected(window=601)[0])
    for count in (5, 1100):
        tokens = gp.ones((count, 2, 80), "f2")
        slots = gp.arange(count) - 1
        slots[16 * len(caches[1]) + 1 :] = -1
        gp.write_kv_cache(tokens, tokens, *caches, slots, layout=layout)
        assert gp.sum(caches[1][0].astype("f4") == 1) == min(count - 1, 16) * 160


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "f2", BFLOAT16], ids=str)
def test_short_columns_of_narrow_elements(dtype):
    for name in ("sum", "mean", "min", "count_nonzero"):
        check(name, sample((290, 3, 1235), dtype), axis=1)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "f2", BFLOAT16], ids=str)
def test_positions_among_narrow_elements(dtype):
    for pattern in ("bits", "special", "few"):
        values = keys_like(pattern, (33, 256), dtype)
        values[::2] = np.where(quietly(np.isnan, values[::2]), values.dtype.type(-0.0), values[::2])
        for name in ("argmin", "argmax", "nanargmin", "nanargmax"):
            check(name, values, axis=1)


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_maps_of_misaligned_narrow_elements(dtype):
    host = sample(20_003, dtype)
    line = gp.to_device(host)
    for a, b in [(np.s_[1:], np.s_[:-1]), (np.s_[:-3], np.s_[3:]), (np.s_[1:-1], np.s_[2:])]:
        assert_same_bits(line[a] - line[b], host[a] - host[b])
        chosen = gp.where((line > line[::-1])[a], line[a], line[b])
        assert_same_bits(chosen, np.where((host > host[::-1])[a], host[a], host[b]))


@pytest.mark.parametrize("dtype", ["i1", "?", "i2", BFLOAT16], ids=str)
@pytest.mark.parametrize("shape", [(37, 1001), (3, 40_003), (2, 3, 1025), (70, 2048)], ids=str)
def test_misaligned_rows_of_narrow_elements(dtype, shape):
    host = sample(shape, dtype)
    calls = [gp.max, gp.argmin, gp.sum, partial(gp.scan, op="max")]
    calls += [gp.softmax, gp.cumsum] * (dtype == BFLOAT16)
    for part in (np.s_[...], np.s_[..., 3:], np.s_[..., :-5], np.s_[..., :515]):
        for call, axis in itertools.product(calls, (-1, -2)):
            wanted = call(host[part], axis=axis, device="cpu")
            assert_same_bits(call(gp.to_device(host)[part], axis=axis), wanted)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "f2", BFLOAT16, "i4", "u4", "c8"], ids=str
)
def test_variances_of_narrow_elements(dtype):
    values = sample((5, 41, 52), dtype)
    for axis in (None, 0, 1, 2):
        check("var", values, axis=axis)
        view = gp.to_device(values)[1:, 1:, 1:]
        assert_same_bits(gp.std(view, axis), gp.std(values[1:, 1:, 1:], axis, device="cpu"))


@pytest.mark.parametrize("dtype", ["i1", "f4", "c16"])
@pytest.mark.parametrize("shape", [(129, 300), (1000, 70), (2048, 3), (2, 2000, 9)], ids=str)
def test_lines_that_fit_a_narrower_tile(dtype, shape):
    values, axis = sample(shape, dtype), len(shape) - 2
    for name in ("sum", "var"):
        check(name, values, axis=axis)
    check("vecdot", values, values, axis=axis)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(2, 700), (8, 300), (33, 257), (128, 300)], ids=str)
def test_segments_of_few_wide_rows(dtype, shape):
    values = sample(shape, dtype)
    for pattern in ("ones", "small", "giant", "power_law", "mostly_empty"):
        offsets = offsets_of(pattern, shape[0])
        totals = run_everywhere(gp.segmented_reduce, values, offsets, initial=1)
        parts = np.split(values, offsets[1:-1])
        assert_near(totals, [part.sum(0, initial=1) for part in parts])
        if dtype != "c8":
            run_everywhere(gp.segmented_reduce, values, offsets, op="max")
        if dtype[0] == "i":
            for op in ("or", "xor", "mul"):
                run_everywhere(gp.segmented_reduce, values, offsets, op=op)


def test_long_segments_of_very_wide_rows():
    values = sample((613, 2**13), "f8")
    offsets = np.array([0, 7, 8, 32, 47, 400, 416, 613])
    totals = run_everywhere(gp.segmented_reduce, values, offsets)
    assert_near(totals, np.add.reduceat(values, offsets[:-1]))


@pytest.mark.parametrize("dtype", ["f2", "f4", "i8", "c16"])
def test_a_mask_that_keeps_few(dtype):
    values, mask = sample(2**23 + 5, dtype), sample(2**23 + 5, "u1", seed=1) == 0
    mask[1000:9000] = True
    assert_same_bits(gp.to_device(values)[1:][gp.to_device(mask)[1:]], values[1:][mask[1:]])


@pytest.mark.parametrize(
    ("dtype", "call"), [("f2", gp.tanh), (BFLOAT16, lambda x: x**1.7)], ids=["tanh", "power"]
)
def test_functions_of_many_16_bit_floats(dtype, call, engine):
    standin.lend_an_a100s_shared_memory()
    every = np.arange(2**16 + 1).astype("u2").view(dtype)
    times = 2 if engine == "cpu" else 121 if standin.IS_LINKED else 601
    wanted = np.tile(call(gp.to_device(every, "cpu")).to_numpy(), times)
    assert_same_bits(call(gp.to_device(np.tile(every, times))), wanted)

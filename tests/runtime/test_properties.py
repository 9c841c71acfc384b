"""Seeded random calls: any function, dtype, shape, layout, axis and chunk size together."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paging import CACHE_LAYOUTS, Batch, assert_attention, check_attention
from products import assert_product
from reference import UFUNCS, assert_close, expect
from samples import (
    BFLOAT16,
    BITWISE,
    COMPLEX,
    FLOAT8,
    FLOATS,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    factors,
    sample,
    with_nans,
)
from support import assert_same_bits, check, device_view, run_everywhere

import gpuprim as gp
from gpuprim.testing import assert_matches

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

DTYPES = dict.fromkeys(["min", "max", "nanmin", "nanmax", "argmin", "argmax", "order"], ORDERED)
DTYPES |= dict.fromkeys(["and", "or", "xor"], BITWISE)
DTYPES |= {"real": [*BITWISE, *FLOATS], "inexact": [*FLOATS, *COMPLEX], "float": FLOATS}
REDUCTIONS = "sum prod mean nansum nanmean var min max nanmin argmin argmax all count_nonzero"
REDUCTIONS += " std nanmax any"


@st.composite
def arrays_for(draw, name, ranks=(1, 5)):
    shape, room = [], 40_000
    for _ in range(draw(st.integers(*ranks))):
        size = draw(st.integers(1, 9) | st.integers(1, room) | st.sampled_from([16, 64, 256]))
        shape.append(min(size, room))
        room //= shape[-1]
    make = factors if name in ("prod", "mul") else sample
    dtype = draw(st.sampled_from(DTYPES.get(name, NUMBERS)))
    values = make(draw(st.permutations(shape)), dtype, seed=draw(st.integers(0, 99)))
    if name.startswith("nan"):
        values = with_nans(values)
    gp.configure(chunk_bytes=draw(st.none() | st.integers(values.nbytes // 40 + 1, 2**20)))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values)


def axis_of(values):
    return st.none() | st.integers(-values.ndim, values.ndim - 1)


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(REDUCTIONS.split()), st.booleans(), st.data())
def test_reductions(name, keepdims, data):
    values = data.draw(arrays_for(name))
    axes = axis_of(values)
    if not name.startswith("arg"):
        axes |= st.sets(st.integers(0, values.ndim - 1)).map(tuple)
    check(name, values, axis=data.draw(axes), keepdims=keepdims)


@settings(max_examples=4 * settings().max_examples)
@given(
    st.sampled_from(["add", "mul", "min", "max", "and", "xor"]),
    st.booleans(),
    st.booleans(),
    st.data(),
)
def test_scans(op, exclusive, reverse, data):
    values = data.draw(arrays_for(op))
    initial = data.draw(st.sampled_from([None, values.flat[0]]))
    options = {"exclusive": exclusive, "reverse": reverse, "initial": initial}
    check("scan", values, op=op, axis=data.draw(axis_of(values)), **options)


def another(data, shape, dtypes):
    values = sample(shape, data.draw(st.sampled_from(dtypes)), data.draw(st.integers(100, 199)))
    return LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](values)


def clean(values):
    """As NumPy handles it best: native, and with bfloat16 as float32."""
    return values.astype("f4" if values.dtype == BFLOAT16 else values.dtype.newbyteorder("="))


def everywhere(function, *arrays, pick=None, **options):
    def picked(*given, **more):
        result = function(*given, **more)
        return result if pick is None else result[pick]

    return clean(np.asarray(run_everywhere(picked, *arrays, **options)))


@given(arrays_for("order"), st.booleans(), st.data())
def test_orderings(values, has_nans, data):
    values = with_nans(values) if has_nans else values
    plain, axis = clean(values), data.draw(axis_of(values))
    order = np.argsort(plain, axis, stable=True)
    assert_same_bits(everywhere(gp.argsort, values, axis=axis), order)
    assert_matches(everywhere(gp.sort, values, axis=axis), np.sort(plain, axis), rtol=0)
    k = data.draw(st.integers(0, order.shape[axis or 0]))
    least = everywhere(gp.topk, values, pick=1, k=k, axis=axis, largest=False)
    assert_same_bits(least, order.take(range(k), axis or 0))
    counts = everywhere(gp.unique, values, pick=1, return_counts=True)
    assert_same_bits(counts, np.unique(plain, return_counts=True)[1])
    table, side = gp.sort(values, None)[::3], data.draw(st.sampled_from(["left", "right"]))
    found = everywhere(gp.searchsorted, table, values, side=side)
    assert_same_bits(found, np.searchsorted(clean(table), plain, side))
    keys = another(data, values.shape, BITWISE[:2])
    assert_same_bits(gp.lexsort([values, keys]), np.lexsort([plain, keys]))


@given(arrays_for("any"), st.sampled_from([0.01, 0.5, 1]), st.data())
def test_compaction_and_gathers(values, share, data):
    axis = data.draw(axis_of(values))
    length = values.size if axis is None else values.shape[axis]
    mask = sample(length, "u1") < 256 * share
    check("compress", mask, values, axis=axis)
    check(
        "take",
        values,
        sample(99, "i2"),
        axis=axis,
        mode=data.draw(st.sampled_from(["clip", "wrap"])),
    )
    if axis is not None:
        check("take_along_axis", values, sample(values.shape, "u4") % length, axis=axis)
    flags = another(data, values.shape, BITWISE[:1])
    check("unpackbits", check("packbits", flags, axis=axis), axis=axis, bitorder="little")
    assert_same_bits(gp.nonzero(values * flags), np.nonzero(clean(values) * flags))
    pivot, comparison = values.flat[-1], "!=" if values.dtype.kind == "c" else "<="
    wanted = clean(values)[values != pivot if values.dtype.kind == "c" else values <= pivot]
    assert_same_bits(everywhere(gp.select_if, values, comparison=comparison, value=pivot), wanted)


@given(arrays_for("real"), st.integers(1, 20_000), st.data())
def test_counting(values, bins, data):
    wide = clean(values) if values.dtype != bool else values.view("u1")
    edges = np.sort(np.append(sample(bins % 300, "f8"), wide.flat[0]))
    # In float64, NumPy would round a large integer onto its edge.
    exact = np.histogram(wide.astype(np.longdouble), edges.astype(np.longdouble))[0]
    assert_same_bits(everywhere(gp.histogram, values, pick=0, bins=edges), exact)
    if values.dtype.kind == "f" and values.itemsize > 2:
        assert_same_bits(
            everywhere(gp.histogram, values, pick=0, bins=99), np.histogram(wide, 99)[0]
        )
    keys = another(data, values.size, ["u2", "i4", "i8"]) % bins
    check("bincount", keys)
    weights = wide.ravel().astype(float)
    totals = everywhere(gp.bincount, keys, values.ravel())
    assert_matches(totals, np.bincount(keys, weights), atol=1e-13 * np.bincount(keys, abs(weights)))
    rows = another(data, values.shape, ["i1", "i8"])
    got, wanted = np.ones((2, 7, *rows.shape[1:]), rows.dtype)
    for add_at, target in [(gp.add_at, got), (np.add.at, wanted)]:
        add_at(target, keys[: len(rows)] % 7, rows)
    assert_same_bits(got, wanted)


@given(st.sampled_from(["add", "max", "xor"]), st.data())
def test_segments_and_runs(op, data):
    values = data.draw(arrays_for("real" if op == "max" else op))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(values)), max_size=6)))
    offsets = np.array([0, *cuts, len(values)])
    totals, sums = (
        run_everywhere(f, values, offsets, op=op) for f in (gp.segmented_reduce, gp.segmented_scan)
    )
    for total, part, own in zip(totals, np.split(values, cuts), np.split(sums, cuts), strict=True):
        if len(part):
            assert_close(own, expect("scan", [part], {"op": op, "axis": 0}))
            assert_close(np.asarray(total), expect("reduce", [part], {"op": op, "axis": 0}))
    lengths = np.diff(np.unique(offsets))
    keys = np.repeat(np.arange(len(lengths)) % 2, lengths)
    assert_same_bits(everywhere(gp.run_length_encode, keys, pick=1), lengths)
    assert_same_bits(gp.reduce_by_key(keys, values, UFUNCS[op])[1], totals[np.diff(offsets) > 0])


@given(arrays_for("inexact"), st.booleans(), st.data())
def test_recurrences(terms, reverse, data):
    axis = data.draw(axis_of(terms)) or 0
    decays = (sample(terms.shape, "u1") / 512).astype(terms.dtype)
    result = run_everywhere(gp.linear_recurrence, decays, terms, axis=axis, reverse=reverse)
    a, b, got = (np.moveaxis(x, axis, 0)[:: 1 - 2 * reverse] for x in (decays, terms, result))
    wanted = b.astype(complex if b.dtype.kind == "c" else float)
    for _ in range(60):  # each round brings in one more term, at most half as large
        wanted[1:] = a[1:].astype(wanted.dtype) * wanted[:-1] + b[1:]
    assert_matches(got, wanted)


@given(arrays_for("real"), st.sampled_from(["add", "mul", "truediv", "lt", "eq"]), st.data())
def test_elementwise_work(x, name, data):
    x = x.astype("f4") if x.dtype == BFLOAT16 else x
    shape = [data.draw(st.sampled_from([1, size])) for size in x.shape]
    y, apply = another(data, shape, [*BITWISE, "f2", "f4", "f8"]), getattr(operator, name)
    got, wanted = apply(device_view(x), device_view(y)), apply(x, y)
    assert got.dtype == wanted.dtype
    assert_matches(got, wanted, rtol=0)
    assert_same_bits(everywhere(gp.where, x > y, x, y), np.where(x > y, x, y))
    target = data.draw(st.sampled_from(["?", "f4", "c16"] if x.dtype.kind == "f" else BITWISE))
    assert_same_bits(
        everywhere(lambda a, **more: gp.astype(a, target, **more), x), x.astype(target)
    )


@given(arrays_for("any", (1, 3)), st.integers(1, 70), st.data())
def test_products(a, columns, data):
    check("vecdot", a, another(data, a.shape[-1:], [a.dtype.type]))
    b = another(data, (a.shape[-1], columns), [a.dtype.type])
    if a.dtype != "f2" or a.shape[-1] < 9000:  # or it may overflow
        assert_product(gp.matmul(a, b), a, b)
        move = gp.to_device if a.dtype == BFLOAT16 else device_view
        assert_product(gp.dot(move(a), move(b)), a, b, "dot")


@given(arrays_for("float"), st.sampled_from([0.125, 2]))
def test_the_threshold_codec(residual, threshold):
    before = residual.astype(float)
    sent = np.where(abs(before) >= threshold, np.sign(before) * threshold, 0)
    message = gp.codec.threshold_encode(residual, threshold)
    assert_matches(gp.codec.decode(message), sent.ravel(), rtol=0)
    assert_matches(residual, (before - sent).astype(residual.dtype), rtol=0)


ATTENTION_SHAPES = {
    "dtype": st.sampled_from(FLOATS[:3]),
    "cache_dtype": st.sampled_from([None, *FLOAT8]),
    "heads": st.sampled_from([(1, 1), (6, 2), (11, 1)]),
    "size": st.sampled_from([16, 48, 128, 144]),
    "page": st.sampled_from([8, 16, 32]),
    "layout": st.sampled_from(CACHE_LAYOUTS),
}


@given(
    st.builds(
        Batch,
        lengths=st.lists(st.integers(0, 40) | st.integers(0, 1200), min_size=1, max_size=3),
        **ATTENTION_SHAPES,
    ),
    st.none() | st.integers(1, 700),
)
def test_attention(batch, window):
    result = gp.paged_attention(*batch.arrays(), layout=batch.layout, window=window)
    assert_attention(result, batch.expected(window=window)[0])


@given(
    st.lists(st.tuples(st.integers(0, 40) | st.integers(0, 900), st.integers(0, 9)), max_size=3),
    st.integers(1, 70),
    st.fixed_dictionaries(ATTENTION_SHAPES),
    st.fixed_dictionaries(
        {},
        optional={
            "window": st.integers(1, 700),
            "softcap": st.floats(1, 50),
            "v_scale": st.floats(0.25, 1),
        },
    ),
)
def test_attention_with_offsets(others, prompt, shape, options):
    old, new = zip(*others, (0, prompt), strict=True)
    check_attention(Batch(np.add(old, new).tolist(), new=new, **shape), **options)

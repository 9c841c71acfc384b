"""One call of each kind that streams a host array, and the arrays that they take."""

from types import SimpleNamespace

import numpy as np
from orderings import batches_of

import gpuprim as gp

MIB = 2**20
HOST_BOUND = 256 * MIB


def arrays_of(size):
    """`x` has whole numbers from 0 to 250, in runs of 16. Every page of each array is resident."""
    keys = np.resize(np.arange(251, dtype="u1").repeat(16), size)
    return SimpleNamespace(
        x=keys.astype("f4"),
        keys=keys,
        mask=keys > 100,
        out=np.ones(size, "f4"),
        offsets=np.linspace(0, size, 1001).astype(int),
        pairs=np.arange(0, size + 1, 2).repeat(np.resize([1, 1, 2], size // 2 + 1)),
    )


def rows(array, count):
    return array.reshape(count, -1)


def turned(array):
    """A view that only a copy can flatten."""
    return rows(array, 2**10).T


def swapped(array):
    return array.view(array.dtype.newbyteorder())


def halves(a):
    return [0, 5, len(a)]


def copied(a):
    a.out[...] = a.x
    return a.out


def round_trip(encode, target):
    message = encode(target, 200)
    gp.codec.decode(message, target)
    return message


def scan_in_scaled_blocks(keys, values):
    """Blocks of 2^22 rows fix group_scan's bits, so no setting scales them down."""
    with batches_of(2**22 * len(values) // (10 * HOST_BOUND // values.itemsize)):
        return gp.group_scan(keys, values)


CALLS = {
    # Reductions
    "sum": lambda a: gp.sum(a.x),
    "sum, converted": lambda a: gp.sum(swapped(a.x), dtype="f8"),
    "sum, through an integer": lambda a: gp.sum(a.x, dtype="i2"),
    "sum of columns": lambda a: gp.sum(rows(a.x, 2), 0),
    "sum into another dtype": lambda a: gp.sum(rows(a.keys, 2), 0, out=a.out[::2]),
    "mean of columns": lambda a: gp.mean(rows(a.keys, 2), 0, out=a.out[::2]),
    "var": lambda a: gp.var(turned(a.x)),
    "std of columns": lambda a: gp.std(rows(a.x, 2), 0),
    "nanmean of columns": lambda a: gp.nanmean(rows(a.x, 2), 0),
    "nanmax of columns": lambda a: gp.nanmax(rows(a.x, 2), 0),
    "prod of columns": lambda a: gp.prod(rows(a.x, 2), 0),
    "argmax": lambda a: gp.argmax(turned(a.x)),
    "nanargmin": lambda a: gp.nanargmin(turned(a.x)),
    "minmax": lambda a: gp.minmax(swapped(a.x)),
    "ptp": lambda a: gp.ptp(rows(a.x, 2), 1),
    "nansum": lambda a: gp.nansum(turned(a.x)),
    "reduce": lambda a: gp.reduce(a.x.view("i4"), "xor", initial=1),
    "einsum": lambda a: gp.einsum("i,i", a.x, a.x),
    "matmul of integers and a vector": lambda a: gp.matmul(rows(a.x.view("i4"), 4), a.keys[::4]),
    "any": lambda a: gp.any(a.x),
    "count_nonzero": lambda a: gp.count_nonzero(turned(a.x)),
    "dot": lambda a: gp.dot(a.x, a.keys[::-1]),
    "vecdot": lambda a: gp.vecdot(rows(a.x, 4), rows(a.keys, 4)[0]),
    "mean with a mask": lambda a: gp.mean(a.x, where=a.mask),
    "prod with a broadcast mask": lambda a: gp.prod(rows(a.x, 2), 1, where=rows(a.mask, 2)[0]),
    "nanvar": lambda a: gp.nanvar(a.x),
    "average": lambda a: gp.average(a.x, weights=a.keys),
    "logsumexp": lambda a: gp.logsumexp(a.x, b=a.keys),
    "softmax": lambda a: gp.softmax(a.x),
    "softmax of short columns": lambda a: gp.softmax(rows(a.x, 4), 0),
    "log_softmax": lambda a: gp.log_softmax(a.x),
    # Scans
    "diff": lambda a: gp.diff(swapped(a.x)),
    "second diff": lambda a: gp.diff(a.x, 2, prepend=0),
    "cumulative_prod": lambda a: gp.cumulative_prod(a.x, include_initial=True),
    "nancumsum": lambda a: gp.nancumsum(a.x),
    "cumsum": lambda a: gp.cumsum(turned(a.x)),
    "cumsum in place": lambda a: gp.cumsum(a.out, out=a.out),
    "cumsum into another dtype": lambda a: gp.cumsum(a.keys, dtype="i2", out=a.out),
    "scan of columns": lambda a: gp.scan(rows(a.x, 2), "max", 0, reverse=True, exclusive=True),
    "recurrence": lambda a: gp.linear_recurrence(0.5, a.keys, out=a.out),
    "recurrence, broadcast": lambda a: gp.linear_recurrence(a.x[::2], a.keys.reshape(2, -1)),
    "where, broadcast": lambda a: gp.where(a.keys[::2], a.x.reshape(2, -1), 0),
    "recurrence of columns": lambda a: gp.linear_recurrence(rows(a.x, 2), rows(a.keys, 2), 0),
    # Casts and bits
    "astype": lambda a: gp.astype(turned(a.x), "f2"),
    "astype into out": lambda a: gp.astype(a.keys, "f4", out=a.out),
    "where": lambda a: gp.where(a.mask, a.x, a.keys),
    "a ufunc with where=": lambda a: gp.add(a.out, a.keys, out=a.out, where=a.mask),
    "exp of integers": lambda a: gp.exp(turned(a.x.view("i4")[::2]), dtype="f8"),
    "divmod": lambda a: gp.divmod(a.keys, 7),
    "clip": lambda a: gp.clip(a.x, 9, a.keys),
    "isclose": lambda a: gp.isclose(a.x, a.keys),
    "isposinf": lambda a: gp.isposinf(a.x),
    "angle": lambda a: gp.angle(a.x.view("c8"), deg=True),
    "array_equal": lambda a: gp.array_equal(a.x, a.keys, equal_nan=True),
    "round": lambda a: gp.round(turned(a.x), 1),
    "nan_to_num in place": lambda a: gp.nan_to_num(a.out.view("c8"), copy=False),
    "allclose": lambda a: gp.allclose(a.x, a.keys),
    "times in two units": lambda a: gp.add(a.x.view("M8[s]"), a.out.view("m8[ms]")),
    "packbits": lambda a: gp.packbits(turned(a.x.view("i4"))),
    "unpackbits": lambda a: gp.unpackbits(turned(a.keys[: a.keys.size // 2])),
    # Segments and runs
    "segmented_reduce": lambda a: gp.segmented_reduce(a.x, a.offsets),
    "segmented_reduce, converted": lambda a: gp.segmented_reduce(a.x, halves(a.x), dtype="i4"),
    "segmented_reduce of wide rows": lambda a: gp.segmented_reduce(rows(a.x, 4), [0, 1, 1, 4]),
    "segmented_reduce of short segments": lambda a: gp.segmented_reduce(a.x, a.pairs),
    "segmented_reduce of short segments, narrowed": lambda a: gp.segmented_reduce(
        a.keys, a.pairs, "max"
    ),
    "segmented_reduce with indices": lambda a: gp.segmented_reduce(
        a.out[:256], a.offsets, indices=a.keys, weights=a.x
    ),
    "segmented_reduce with weights": lambda a: gp.segmented_reduce(
        a.keys, a.offsets, "mean", weights=swapped(a.x)
    ),
    "segmented_reduce of bags": lambda a: gp.segmented_reduce(
        rows(a.out[: 2**14], 256), a.offsets // 32, "argmax", indices=a.keys
    ),
    "segmented_scan, reversed": lambda a: gp.segmented_scan(a.x, a.offsets[1:], reverse=True),
    "segmented_topk": lambda a: gp.segmented_topk(a.x, a.offsets, 3),
    "rolling": lambda a: gp.rolling(swapped(a.x), 1000, "std", center=True, out=a.out),
    "rolling down columns": lambda a: gp.rolling(rows(a.keys, 1024), 100, "max", 0, min_count=1),
    "rolling median": lambda a: gp.rolling(a.x, 9, "median", offsets=a.offsets),
    "rolling by times": lambda a: gp.rolling(a.x[: len(a.pairs)], 9, times=a.pairs),
    "ffill": lambda a: gp.ffill(turned(a.x)),
    "bfill with a limit": lambda a: gp.bfill(a.x, limit=9),
    "ewm_mean": lambda a: gp.ewm_mean(a.x, 0.1),
    "segment_ids": lambda a: gp.segment_ids(a.pairs, dtype="i4"),
    "local_index": lambda a: gp.local_index(a.pairs, dtype="i4"),
    "expand_ranges": lambda a: gp.expand_ranges(a.pairs[:-1], a.pairs[1:]),
    "segmented_scan": lambda a: gp.segmented_scan(a.x, halves(a.x), dtype="i2"),
    "segmented_scan of wide rows": lambda a: gp.segmented_scan(rows(a.x, 4), [0, 1, 1, 4]),
    "run_length_encode": lambda a: gp.run_length_encode(a.x),
    "run_length_encode of wide rows": lambda a: gp.run_length_encode(rows(a.x, 4)),
    "reduce_by_key": lambda a: gp.reduce_by_key((a.x, a.keys), a.x),
    # Groups
    "group_reduce": lambda a: gp.group_reduce((a.x, a.keys), a.keys, ("max", "count")),
    "group_reduce of rows, by codes": lambda a: gp.group_reduce(
        a.keys[::4], rows(swapped(a.x), 4).T, "min", length=256
    ),
    "group_reduce of floats": lambda a: gp.group_reduce(a.keys, a.x, ("sum", "std"), skipna=True),
    "group_scan": lambda a: scan_in_scaled_blocks(a.keys, a.x),
    # Compaction
    "flatnonzero": lambda a: gp.flatnonzero(turned(a.mask)),
    "nonzero": lambda a: gp.nonzero(rows(a.mask[: a.mask.size // 4], 4)),
    "argwhere": lambda a: gp.argwhere(rows(a.mask[: a.mask.size // 4], 4)),
    "select_if": lambda a: gp.select_if(a.x, ">", 200, return_index=True),
    "select_if of complex": lambda a: gp.select_if(a.x.view("c8"), "==", 7 + 7j),
    "compress": lambda a: gp.compress(a.x, turned(a.x)),
    "compress the start": lambda a: gp.compress(a.mask[:-1], turned(a.x)),
    "compress columns": lambda a: gp.compress(rows(a.mask, 2)[0], rows(a.x, 2), 1),
    # Counting
    "bincount": lambda a: gp.bincount(a.keys),
    "bincount of weights": lambda a: gp.bincount(a.keys, a.keys),
    "histogram": lambda a: gp.histogram(turned(a.x), 256),
    "histogram of weights": lambda a: gp.histogram(a.keys, 9, (0, 9), True, a.x),
    "histogram of huge integers": lambda a: gp.histogram(a.x.view("i8"), 10, (0, 2**62)),
    "bincount of short rows": lambda a: gp.bincount(a.keys.reshape(-1, 64), length=8, axis=1),
    "histogram of columns": lambda a: gp.histogram(rows(a.x, 16), 2, (0, 9), True, axis=0),
    "histogram of weighted rows": lambda a: gp.histogram(
        rows(a.keys, 4)[:2], 9, (0, 9), weights=rows(a.keys, 4)[2:], axis=1
    ),
    "histogram2d": lambda a: gp.histogram2d(swapped(a.x), a.keys, 64, [(0, 1), (0, 256)])[0],
    "histogramdd of weights": lambda a: gp.histogramdd(a.x.reshape(-1, 4), 5, weights=a.x[::4])[0],
    "digitize": lambda a: gp.digitize(turned(a.x), [9, 5]),
    "add_at": lambda a: gp.add_at(a.out[:256], a.keys, a.x),
    "add_at of rows": lambda a: gp.add_at(a.out[:512].reshape(256, 2), a.keys, a.x[:, None]),
    "add_at by a tuple": lambda a: gp.add_at(rows(a.out[: 2**16], 256), (a.keys, a.keys), a.x),
    "reduce_at": lambda a: gp.reduce_at(a.out[:256], a.keys, swapped(a.x), "min"),
    "reduce_at of rows, from the end": lambda a: gp.reduce_at(
        rows(a.out[:512], 256), a.keys.view("i1"), a.x[:, None], "max"
    ),
    "reduce_at by a tuple": lambda a: gp.reduce_at(
        rows(a.out[: 2**16], 256), (a.keys, a.keys[::-1]), 7, "max"
    ),
    # Orderings and lookups that stream
    "topk": lambda a: gp.topk(a.x, 10),
    "topk, flattened": lambda a: gp.topk(turned(a.x), 10, None),
    "topk of long rows": lambda a: gp.topk(rows(a.x, 2), 10),
    "topk of a middle axis": lambda a: gp.topk(a.x.reshape(16, -1, 64), 2, axis=1),
    "topk of short rows": lambda a: gp.topk(a.x.reshape(-1, 64), 1),
    "merge": lambda a: gp.merge(a.out[::2], a.mask[:9]),
    "segmented_sort": lambda a: gp.segmented_sort(swapped(a.x), a.offsets),
    "segmented_argsort": lambda a: gp.segmented_argsort(a.keys[::2], a.offsets // 2),
    "rankdata of rows": lambda a: gp.rankdata(a.x.reshape(-1, 256), axis=1),
    "median": lambda a: gp.median(turned(a.x)),
    "percentiles of floats": lambda a: gp.nanpercentile(a.x.view("f4"), [5, 25, 50, 75, 95]),
    "median of long columns": lambda a: gp.median(a.x.reshape(-1, 2), 0),
    "quantiles of a middle axis": lambda a: gp.quantile(
        swapped(a.x).reshape(-1, 256, 8), np.linspace(0, 1, 17), 1
    ),
    "partition of columns": lambda a: gp.partition(rows(a.x, 512), 9, 0),
    "argpartition of rows": lambda a: gp.argpartition(a.x.reshape(-1, 256), 9),
    "unique": lambda a: gp.unique(swapped(a.x), return_index=True, return_counts=True),
    "unique with the inverse": lambda a: gp.unique(a.keys[::2], return_inverse=True),
    "searchsorted": lambda a: gp.searchsorted(np.arange(9), turned(a.x)),
    "isin": lambda a: gp.isin(turned(a.x), np.arange(0, 999, 3)),
    "join": lambda a: gp.join((a.x, a.keys), ([7, 9], [7, 8])),
    "join of repeated keys": lambda a: gp.join(swapped(a.x), np.zeros(20)),
    "take": lambda a: gp.take(a.x[:256], turned(a.keys), out=turned(a.out)),
    "take with a fill": lambda a: gp.take(a.x[:99], turned(a.keys), mode="fill"),
    "ravel_multi_index": lambda a: gp.ravel_multi_index((turned(a.keys), 1), (256, 2)),
    "unravel_index": lambda a: gp.unravel_index(turned(a.keys)[::2], (16, 16)),
    "interp": lambda a: gp.interp(turned(a.x), [0, 9, 99], [1, 5, 2], period=200),
    "take_along_axis": lambda a: gp.take_along_axis(rows(a.x[:512], 2), a.keys[None], 1),
    "put": lambda a: gp.put(a.out[:256], turned(a.keys), turned(a.mask)),
    "put_along_axis": lambda a: gp.put_along_axis(
        a.out[:256].view("u2"), a.keys, a.x, 0, mode="wrap"
    ),
    "repeat": lambda a: gp.repeat(a.x, a.mask),
    # Copies
    "concat into out": lambda a: gp.concat([a.x[:5], a.keys[5:]], out=swapped(a.out)),
    "stack into out": lambda a: gp.stack(rows(a.x, 2), 1, out=a.out.reshape(-1, 2)),
    "tile": lambda a: gp.tile(turned(a.keys), 2),
    "roll along two axes": lambda a: gp.roll(rows(a.x, 4), (1, 5), (0, 1)),
    "pad": lambda a: gp.pad(turned(a.keys), 1, "edge"),
    # Codecs
    "threshold": lambda a: round_trip(gp.codec.threshold_encode, copied(a)),
    "bitmap": lambda a: round_trip(gp.codec.bitmap_encode, turned(copied(a))),
}

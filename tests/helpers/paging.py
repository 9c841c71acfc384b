"""Paged caches with shuffled pages, and attention over them in float64."""

from dataclasses import dataclass

import numpy as np
from support import assert_same_bits

import gpuprim as gp
from gpuprim.testing import assert_matches

CACHE_LAYOUTS = ["NHD", "HND", "vllm"]


def lay_out(keys, values, layout):
    """From (blocks, page size, heads, head size)."""
    if layout == "NHD":
        return keys, values
    if layout == "HND":
        return keys.transpose(0, 2, 1, 3).copy(), values.transpose(0, 2, 1, 3).copy()
    chunks = keys.reshape(*keys.shape[:3], -1, 16 // keys.itemsize)
    return chunks.transpose(0, 2, 3, 1, 4).copy(), values.transpose(0, 2, 3, 1).copy()


def attend(query, keys, values, scale=None, slopes=None, window=None, softcap=None):
    """One query of (heads, size) and tokens of (length, KV heads, size) give (result, lse)."""
    query, keys, values = (np.asarray(x, float) for x in (query, keys, values))
    if window:
        keys, values = keys[-window:], values[-window:]
    if len(keys) == 0:
        return np.zeros_like(query), np.full(len(query), -np.inf)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    grouped = query.reshape(keys.shape[1], -1, query.shape[-1])
    scores = scale * (grouped @ keys.transpose(1, 2, 0)).reshape(len(query), -1)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if slopes is not None:
        scores -= np.outer(slopes, np.arange(len(keys))[::-1])
    largest = scores.max(1, keepdims=True)
    weights = np.exp(scores - largest)
    total = weights.sum(1, keepdims=True)
    result = (weights / total).reshape(*grouped.shape[:2], -1) @ values.transpose(1, 0, 2)
    return result.reshape(query.shape), (largest + np.log(total))[:, 0]


@dataclass
class Batch:
    """Unit-normal inputs. Unused slots hold NaN, as does block 0, which unused entries name.

    `new` has the new tokens of each sequence, for a call with offsets.
    """

    lengths: list
    dtype: object = "f2"
    cache_dtype: object = None
    heads: tuple = (8, 2)
    size: int = 64
    page: int = 16
    layout: str = "NHD"
    new: list | None = None

    def __post_init__(self):
        rng = np.random.default_rng(sum(self.lengths))
        pages = [-(-length // self.page) for length in self.lengths]
        order = iter(1 + rng.permutation(sum(pages)))
        self.tables = np.zeros((len(pages), max(pages, default=0) + 1), np.int32)
        shape = (2, 1 + sum(pages), self.page, self.heads[1], self.size)
        self.rows = np.full(shape, np.nan, "f4").astype(self.cache_dtype or self.dtype)
        for sequence, length in enumerate(self.lengths):
            self.tables[sequence, : pages[sequence]] = [next(order) for _ in range(pages[sequence])]
            tokens = rng.standard_normal((2, length, *shape[3:]), "f4")
            self.rows[:, *self.places(sequence)] = tokens.astype(self.rows.dtype)
        self.offsets = None if self.new is None else np.cumsum([0, *self.new], dtype=np.int32)
        rows = len(pages) if self.new is None else sum(self.new)
        self.query = rng.standard_normal((rows, self.heads[0], self.size)).astype(self.dtype)

    def places(self, sequence):
        positions = np.arange(self.lengths[sequence])
        return self.tables[sequence, positions // self.page], positions % self.page

    def arrays(self):
        caches = lay_out(*self.rows, self.layout)
        return [self.query, *caches, self.tables, np.array(self.lengths, np.int32)]

    def expected(self, alibi_slopes=None, k_scale=1, v_scale=1, **options):
        results, queries = [], iter(self.query)
        scales = np.array([np.broadcast_to(scale, self.heads[1]) for scale in (k_scale, v_scale)])
        for sequence, length in enumerate(self.lengths):
            tokens = self.rows[:, *self.places(sequence)].astype(float) * scales[:, None, :, None]
            slopes = alibi_slopes[sequence] if np.ndim(alibi_slopes) == 2 else alibi_slopes
            for later in reversed(range(1 if self.new is None else self.new[sequence])):
                seen = tokens[:, : max(length - later, 0)]
                results.append(attend(next(queries), *seen, slopes=slopes, **options))
        return [np.array(part) for part in zip(*results, strict=True)]


def assert_attention(got, wanted):
    """Within two roundings of the query's dtype, or for float32 a few dozen."""
    got = np.asarray(got)
    tolerance = {"float32": 1e-5, "float16": 1e-3, "bfloat16": 8e-3}[got.dtype.name]
    assert np.isfinite(wanted).all()
    assert_matches(got, wanted, rtol=tolerance, atol=tolerance)


def check_attention(batch, **options):
    """Compares the result and the log-sum-exp with float64's, and device input with host input."""
    arrays, given = batch.arrays(), {"query_offsets": batch.offsets, **options}
    result, lse = gp.paged_attention(*arrays, layout=batch.layout, return_lse=True, **given)
    assert (type(result), result.dtype, lse.dtype) == (np.ndarray, batch.query.dtype, "f4")
    wanted, wanted_lse = batch.expected(**options)
    assert_attention(result, wanted)
    np.testing.assert_allclose(lse, wanted_lse, rtol=1e-5, atol=1e-5)
    given = {name: gp.to_device(x) if isinstance(x, np.ndarray) else x for name, x in given.items()}
    resident = gp.paged_attention(*map(gp.to_device, arrays), layout=batch.layout, **given)
    assert resident.device == gp.get_device()
    assert_same_bits(resident, result)
    return result, lse

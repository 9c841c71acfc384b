"""Dask arrays for tests, made only in ways that both of Dask's back ends have."""

import math

import numpy as np
import pytest
from support import assert_same_bits

import gpuprim as gp

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
gpd = pytest.importorskip("gpuprim.dask")


@pytest.fixture
def in_this_thread():
    """The calling thread runs the tasks, so they see its default device."""
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(values, pieces=7, seed=0):
    """Uneven chunks, some of them empty."""
    rng = np.random.default_rng(seed)
    ends = [np.sort(rng.integers(0, size + 1, pieces)) for size in values.shape]
    chunks = [
        np.diff([0, *cuts, cuts[-1], size]) for cuts, size in zip(ends, values.shape, strict=True)
    ]
    return da.from_array(values, tuple(tuple(sizes.tolist()) for sizes in chunks))


def declared(array, chunks=None, dtype=None):
    """The same chunks, said to be of these sizes or this dtype."""
    meta = np.empty((0,) * array.ndim, dtype or array.dtype)
    return array.map_blocks(_same, (repr(chunks), repr(dtype)), chunks=chunks, meta=meta)


def _same(chunk, name):
    return chunk


def unknown(array, *axes):
    """Forgets the sizes along the axes, except of the chunks that are empty."""
    chunks = [
        tuple(size and math.nan for size in sizes) if axis in axes else sizes
        for axis, sizes in enumerate(array.chunks)
    ]
    return declared(array, tuple(chunks))


def resident(lazy):
    return lazy.map_blocks(gp.to_device, meta=gp.empty((0,) * lazy.ndim, lazy.dtype))


def computed(lazy):
    assert isinstance(lazy, da.Array)
    result = np.asarray(lazy.compute())
    assert result.dtype == lazy.dtype
    assert all(
        told != told or told == size for told, size in zip(lazy.shape, result.shape, strict=True)
    )
    return result


def check(name, values, lazy, *arguments, **options):
    """The function gives the same bits for the lazy array as `gp`'s does for its values."""
    got = getattr(gpd, name)(lazy, *arguments, **options)
    wanted = getattr(gp, name)(values, *arguments, **options)
    if not isinstance(wanted, tuple):
        assert_same_bits(computed(got), wanted)
        return
    for told, found, part in zip(got, da.compute(*got), wanted, strict=True):
        assert told.dtype == part.dtype
        assert_same_bits(found, part)


def check_groups(keys, values, lazy_keys, lazy_values, **options):
    """The same for `group_reduce`, whose results are nested."""

    def flat(found):
        return [x for part in found for x in (part if isinstance(part, tuple) else [part])]

    got = gpd.group_reduce(lazy_keys, lazy_values, **options)
    wanted = gp.group_reduce(keys, values, **options)
    assert [isinstance(part, tuple) for part in got] == [isinstance(part, tuple) for part in wanted]
    for told, found, part in zip(flat(got), da.compute(*flat(got)), flat(wanted), strict=True):
        assert told.dtype == part.dtype
        assert_same_bits(found, part)

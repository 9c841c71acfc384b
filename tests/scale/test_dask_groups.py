"""group_reduce of Dask arrays."""

import pickle

import numpy as np
import pytest
from chunked import check_groups, cut, da, gpd, in_this_thread, resident, unknown  # noqa: F401
from groups import OPERATIONS, of_every_size, scattered, values_like
from orderings import batches_of
from samples import BFLOAT16, with_nans

pytestmark = pytest.mark.usefixtures("in_this_thread", "engine")


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("pieces", [1, 5, 23])
def test_any_chunks_give_the_same_bits(pieces, skipna):
    keys, values = scattered(2000, 150), with_nans(of_every_size(2000), 0.02)
    values[keys == keys[0]] = np.nan
    values[keys == keys[1]] = np.inf
    lazy = cut(keys, pieces), cut(values, 3, seed=1)
    check_groups(keys, values, *lazy, op=OPERATIONS, skipna=skipna, ddof=1)


@pytest.mark.parametrize(
    ("dtype", "op"),
    [(dtype, OPERATIONS) for dtype in [*"?bLlef", ">f8", BFLOAT16]]
    + [("c8", ("sum", "var", "last")), ("m8[s]", ("mean", "min")), ("M8[D]", ("max", "argmin"))],
    ids=str,
)
def test_each_dtype(dtype, op):
    keys, values = values_like(9, "f4")[np.arange(200) % 9], values_like(200, dtype)
    check_groups(keys, values, cut(keys), cut(values), op=op, skipna=True)


def test_several_columns_and_rows_that_are_cut():
    keys = values_like(5, "M8[s]")[np.arange(90) % 5], np.tile([0.0, -0.0, np.nan], 30)
    values = of_every_size(90 * 12).reshape(90, 3, 4)
    lazy = tuple(cut(column, 2, seed) for seed, column in enumerate(keys))
    with batches_of(16):
        check_groups(keys, values, lazy, cut(values, 2), op=("argmax", "std", "add", "sum"))


def test_codes_below_a_length():
    codes, values = np.arange(100) % 3 * 2, of_every_size(100)
    check_groups(codes, values, cut(codes), values, op=OPERATIONS, length=6)
    assert gpd.group_reduce(cut(codes), values, length=6)[1].shape == (6,)
    with pytest.raises(IndexError, match="key 4 is no code below length=4"):
        gpd.group_reduce(cut(codes), values, length=4)[1].compute()


def test_unknown_sizes_and_device_chunks():
    keys, values = scattered(300, 10), of_every_size(300)
    check_groups(keys, values, unknown(cut(keys), 0), resident(cut(values)), op="argmin")
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpd.group_reduce(unknown(cut(keys, 3), 0), cut(values))


def test_no_rows():
    check_groups(np.empty(0, "i4"), np.empty(0), cut(np.empty(0, "i4")), np.empty(0), op=OPERATIONS)


def test_the_graph_pickles_and_keeps_its_name():
    keys = da.arange(10, chunks=3) % 2
    sums = gpd.group_reduce(keys, keys)[1]
    assert pickle.loads(pickle.dumps(sums)).compute().tolist() == [0, 5]
    assert sums.name == gpd.group_reduce(keys, keys)[1].name
    assert sums.name != gpd.group_reduce(keys, keys, "max")[1].name


def test_bad_arguments_raise_at_the_call():
    keys = da.arange(6, chunks=2)
    with pytest.raises(ValueError, match=r"'median' needs each group's rows .*gp.group_reduce"):
        gpd.group_reduce(keys, keys, ("sum", "median"))
    with pytest.raises(ValueError, match=r"keys\[1\] has 5 rows, but keys\[0\] has 6"):
        gpd.group_reduce((keys, keys[1:]), keys)
    with pytest.raises(ValueError, match="one row for each key"):
        gpd.group_reduce(keys, keys[1:])
    with pytest.raises(TypeError, match="keys has complex numbers"):
        gpd.group_reduce(keys * 1j, keys)
    with pytest.raises(ValueError, match="length must not be negative"):
        gpd.group_reduce(keys, keys, length=-1)

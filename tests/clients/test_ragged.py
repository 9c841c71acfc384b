"""SciPy's CSR matrices, and Arrow's and Awkward's lists, as they come."""

import numpy as np
import pytest
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

LISTS = [[4, 1], [], [9, 2, 7], [5], [], [3, 8]]


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
@pytest.mark.parametrize("columns", [(), (5,)], ids=str)
def test_a_sparse_product(move, columns):
    sparse, rng = pytest.importorskip("scipy.sparse"), np.random.default_rng(0)
    matrix = sparse.csr_array(
        rng.integers(-9, 9, (700, 300)) * (rng.random((700, 300)) < 0.01), dtype=float
    )
    x = rng.integers(-9, 9, (300, *columns)).astype(float)
    data, indices, indptr = map(move, (matrix.data, matrix.indices, matrix.indptr))
    for first, end in [(0, 700), (100, 207)]:
        got = gp.segmented_reduce(move(x), indptr[first : end + 1], indices=indices, weights=data)
        assert np.array_equal(np.asarray(got), matrix[first:end] @ x)
    assert_same_bits(gp.segment_ids(indptr, dtype=indices.dtype), matrix.tocoo().row)


def check_lists(values, offsets, lists):
    assert gp.segmented_reduce(values, offsets).tolist() == list(map(sum, lists))
    assert gp.segmented_sort(values, offsets).tolist() == [x for row in lists for x in sorted(row)]
    assert gp.segmented_topk(values, offsets, 1)[0].tolist() == [max(row) for row in lists if row]
    assert gp.segment_ids(offsets).tolist() == [k for k, row in enumerate(lists) for _ in row]
    assert gp.local_index(offsets).tolist() == [k for row in lists for k in range(len(row))]


@pytest.mark.parametrize("part", [slice(None), slice(2, 5), slice(4, 4)], ids=str)
@pytest.mark.parametrize("kind", ["list_", "large_list"])
def test_arrow(part, kind):
    pa = pytest.importorskip("pyarrow")
    lists = pa.array(LISTS, getattr(pa, kind)(pa.int64()))[part]
    check_lists(lists.values, lists.offsets, LISTS[part])


@pytest.mark.parametrize("part", [slice(None), slice(2, 5)], ids=str)
def test_awkward(part):
    ak = pytest.importorskip("awkward")
    layout = ak.Array(LISTS)[part].layout
    check_lists(layout.content.data, layout.offsets.data, LISTS[part])
    picked = ak.Array(LISTS)[[5, 0, 2]].layout
    indices, offsets = gp.expand_ranges(picked.starts.data, picked.stops.data)
    assert gp.segmented_reduce(picked.content.data, offsets, indices=indices).tolist() == [
        11,
        5,
        18,
    ]

"""Three algorithms on a power-law graph, against SciPy."""

import numpy as np
import pytest

import gpuprim as gp

sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.usefixtures("engine")

NODES = 3000


@pytest.fixture(scope="module")
def graph():
    """Undirected, with a few hubs, a giant component and hundreds of small ones."""
    rng = np.random.default_rng(0)
    ends = rng.permutation(NODES)[(NODES * rng.random((2, 4000)) ** [[6], [1]]).astype(int)]
    edges = sparse.csr_array((np.ones(4000), tuple(ends)), (NODES, NODES))
    return (edges + edges.T > 0).astype(float)


def test_breadth_first_search(graph):
    indptr, indices = gp.asarray(graph.indptr), gp.asarray(graph.indices)
    source = int(np.diff(graph.indptr).argmax())

    hops, frontier, depth = gp.full(NODES, np.inf), gp.asarray([source]), 0
    while len(frontier):
        hops[frontier] = depth
        edges, _ = gp.expand_ranges(indptr[frontier], indptr[frontier + 1])
        reached = indices[edges]
        frontier, depth = gp.unique(reached[hops[reached] > depth]), depth + 1

    wanted = sparse.csgraph.shortest_path(graph, unweighted=True, indices=source)
    assert depth > 5
    assert np.array_equal(hops.to_numpy(), wanted)


def test_pagerank(graph):
    indptr, indices = gp.asarray(graph.indptr), gp.asarray(graph.indices)

    degrees, ranks = gp.diff(indptr), gp.full(NODES, 1 / NODES)
    for _ in range(150):
        passed = 0.85 * gp.segmented_reduce(ranks / gp.maximum(degrees, 1), indptr, indices=indices)
        ranks = passed + (1 - passed.sum()) / NODES

    steps = graph @ sparse.diags_array(0.85 / np.maximum(graph.sum(0), 1))
    wanted = sparse.linalg.spsolve(sparse.eye_array(NODES) - steps, np.ones(NODES))
    np.testing.assert_allclose(ranks.to_numpy(), wanted / wanted.sum(), rtol=1e-9)


def test_connected_components(graph):
    indptr, indices = gp.asarray(graph.indptr), gp.asarray(graph.indices)

    roots = gp.arange(NODES)
    while gp.any((lowest := gp.segmented_reduce(roots, indptr, "min", indices=indices)) < roots):
        hooked = gp.minimum(roots, lowest)
        gp.reduce_at(hooked, roots, lowest, "min")
        roots = hooked[hooked]

    count, wanted = sparse.csgraph.connected_components(graph, directed=False)
    assert count > 100
    assert np.array_equal(gp.unique(roots, return_inverse=True)[1].to_numpy(), wanted)

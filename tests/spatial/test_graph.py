import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from covey.metrics import adjusted_rand, modularity
from covey.spatial import graph as graph_module
from covey.spatial.graph import Graph, build_knn_graph, contract_graph, find_connected_components


def make_random_matrix(n=60, density=0.04, seed=0):
    return sparse.random_array((n, n), density=density, rng=seed, format="csr")


def test_from_matrix_averages_with_transpose_and_doubles_self_loops():
    matrix = make_random_matrix().toarray() + np.diag(np.arange(60) % 2)
    expected = (matrix + matrix.T) / 2 + np.diag(matrix.diagonal())
    for data in (matrix, sparse.coo_matrix(matrix), (matrix + matrix.T) / 2):
        assert np.array_equal(Graph.from_matrix(data).to_csr().toarray(), expected)
    np.testing.assert_allclose(Graph.from_matrix(matrix).compute_degrees(), expected.sum(axis=1))


def test_directed_cycle_is_detected_as_asymmetric():
    ring = np.roll(np.eye(5), 1, axis=1)
    assert np.array_equal(Graph.from_matrix(ring).to_csr().toarray(), (ring + ring.T) / 2)


def test_connected_components_match_scipy():
    graph = Graph.from_matrix(make_random_matrix(density=0.015))
    expected = sparse.csgraph.connected_components(graph.to_csr())[1]
    assert expected.max() > 3
    assert adjusted_rand(find_connected_components(graph), expected) == 1


def test_contraction_sums_matrix_blocks(monkeypatch):
    monkeypatch.setattr(graph_module, "_ENTRIES_PER_BLOCK", 50)
    graph = Graph.from_matrix(make_random_matrix())
    groups = (np.arange(60) * 7 % 9).astype(np.int32)
    membership = np.eye(9)[groups]
    sums = membership.T @ graph.to_csr() @ membership
    np.testing.assert_allclose(contract_graph(graph, groups).to_csr().toarray(), sums)
    np.testing.assert_allclose(
        contract_graph(graph, groups, keep_loops=False).to_csr().toarray(), sums * (1 - np.eye(9))
    )


def test_knn_graph_connects_neighbors_and_is_scale_invariant():
    points = np.random.default_rng(0).random((80, 3))
    ranks = np.linalg.norm(points[:, None] - points, axis=2).argsort().argsort()
    is_neighbor = (ranks > 0) & (ranks <= 5)
    affinities = build_knn_graph(points, 5).to_csr().toarray()
    assert np.array_equal(affinities > 0, is_neighbor | is_neighbor.T)
    np.testing.assert_allclose(build_knn_graph(points * 1e-7, 5).to_csr().toarray(), affinities)


@pytest.mark.parametrize("resolution", [0.5, 1, 3])
def test_modularity_matches_networkx(resolution):
    graph = nx.les_miserables_graph()
    graph.add_edge("Valjean", "Valjean", weight=9)
    labels = np.arange(len(graph)) // 20 - 1
    nodes = np.array(graph)
    groups = [nodes[labels == label] for label in range(3)] + [[node] for node in nodes[labels < 0]]
    expected = nx.community.modularity(graph, groups, resolution=resolution)
    for data in (graph, nx.to_scipy_sparse_array(graph), nx.to_numpy_array(graph)):
        assert modularity(data, labels, resolution) == pytest.approx(expected)


def test_weight_that_underflows_is_dropped():
    graph = Graph.from_matrix(np.array([[0, 1, 5e-324], [1, 0, 0], [0, 0, 0]]))
    assert graph.indices.tolist() == [1, 0]

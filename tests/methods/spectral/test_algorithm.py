import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel

import covey
from covey.metrics import adjusted_rand

BLOBS, TRUTH = make_blobs(300, centers=[(0, 0), (10, 0), (0, 10)], random_state=0)


def run_spectral(data, **params):
    return covey.cluster(data, "spectral", **params)


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "rbf"])
def test_affinity_scale_adapts_to_data(affinity):
    angles, ring = np.random.default_rng(0).uniform(0, 2 * np.pi, 300), np.arange(300) // 150
    rings = np.column_stack([np.cos(angles), np.sin(angles)]) * (0.1 + 0.2 * ring[:, None])
    assert adjusted_rand(run_spectral(rings, n_clusters=2, affinity=affinity).labels, ring) == 1
    assert adjusted_rand(run_spectral(BLOBS * 100, n_clusters=3, affinity=affinity).labels, TRUTH) == 1


@pytest.mark.parametrize("method", ["spectral", "leiden"])
def test_connected_components_merge_by_distance(method):
    rows, blob = make_blobs([50] * 5, centers=[(x, 0) for x in (0, 20, 40, 1000, 1020)], random_state=0)
    for seed in range(3):
        result = covey.cluster(rows, method, n_clusters=2, n_neighbors=10, random_state=seed)
        assert adjusted_rand(result.labels, blob > 2) == 1 and "5 connected components" in str(result)


def test_component_is_split_when_n_clusters_exceeds_components():
    graph = nx.disjoint_union_all([nx.barbell_graph(8, 0), nx.complete_graph(8), nx.empty_graph(2)])
    for count in (3, None):
        labels = run_spectral(graph, n_clusters=count).labels
        assert adjusted_rand(labels[:24], np.arange(24) // 8) == 1 and labels[24:].tolist() == [-1, -1]


@pytest.mark.parametrize("laplacian", ["random-walk", "symmetric", "plain"])
@pytest.mark.parametrize("assign_labels", ["kmeans", "cluster_qr"])
def test_every_variant_separates_moons(laplacian, assign_labels):
    rows, truth = make_moons(400, noise=0.06, random_state=0)
    result = run_spectral(
        rows, n_clusters=2, affinity="rbf", laplacian=laplacian, assign_labels=assign_labels
    )
    assert result.facts["n_connected_components"] == 1 and adjusted_rand(result.labels, truth) == 1


def test_precomputed_affinities_match_sklearn():
    rows = make_blobs(300, centers=4, cluster_std=1.8, random_state=3)[0]
    matrix = rbf_kernel(rows, gamma=0.3)
    expected = SpectralClustering(4, affinity="precomputed", random_state=0).fit_predict(matrix)
    assert adjusted_rand(run_spectral(matrix, n_clusters=4, affinity="precomputed").labels, expected) > 0.97
    assert adjusted_rand(covey.SpectralClustering(4, gamma=0.3).fit_predict(rows), expected) > 0.97


def test_eigengap_counts_overlapping_clusters_and_communities():
    result = run_spectral(make_blobs(1500, 10, centers=8, cluster_std=4, random_state=0)[0])
    assert (result.n_clusters, result.curve.chosen, result.facts["n_connected_components"]) == (8, 8, 1)
    assert run_spectral(nx.planted_partition_graph(5, 60, 0.25, 0.02, seed=1)).n_clusters == 5


@pytest.mark.parametrize(
    "data",
    [np.random.default_rng(0).random((600, d)) for d in (1, 2, 6)] + [nx.gnm_random_graph(200, 1500, seed=0)],
)
def test_eigengap_selects_one_cluster_for_uniform_data(data):
    assert run_spectral(data).n_clusters == 1


@pytest.mark.parametrize(
    "affinity", ["laplacian", "precomputed_nearest_neighbors", lambda a, b: 1 / (1 + (a - b) @ (a - b))]
)
def test_estimator_accepts_other_sklearn_affinities(affinity):
    rows = BLOBS[:90]
    data = np.linalg.norm(rows[:, None] - rows, axis=2) if "precomputed" in str(affinity) else rows
    model = covey.SpectralClustering(3, affinity=affinity).fit(data)
    assert adjusted_rand(model.labels_, TRUTH[:90]) == 1 and model.affinity_matrix_.shape == (90, 90)


@pytest.mark.parametrize("n_clusters", [4, None])
@pytest.mark.parametrize("edge_weight", [1e-250, 1e-320])
def test_weakly_connected_pair_is_separate_cluster(edge_weight, n_clusters):
    affinities = np.pad(rbf_kernel(BLOBS, gamma=0.2), (0, 2))
    affinities[-1, -2] = affinities[-2, -1] = edge_weight
    labels = run_spectral(affinities, affinity="precomputed", n_clusters=n_clusters).labels
    assert adjusted_rand(labels, [*TRUTH, 3, 3]) == 1

import networkx as nx
import numpy as np
import pytest

import covey
from covey.methods.communities.null_model import rewire_edges, simulate_null_modularity
from covey.methods.communities.optimizers import run_leiden, run_louvain
from covey.metrics import adjusted_rand, modularity
from covey.spatial.graph import Graph, find_connected_components

parametrize_method = pytest.mark.parametrize("method", ["louvain", "leiden"])


def make_random_graph(n, n_edges, seed):
    return Graph.from_edges(*np.random.default_rng(seed).integers(n, size=(2, n_edges)), n)


@pytest.mark.parametrize("optimizer", [run_louvain, run_leiden])
def test_communities_are_connected_and_modularity_is_correct(optimizer):
    for seed in range(100):
        graph = make_random_graph(1000, 2000, seed)
        communities = (
            optimizer(graph, 1.0, seed)
            if optimizer is run_louvain
            else optimizer(graph, 1.0, seed, max_iter=2)
        )
        assert find_connected_components(graph, communities.labels).max() == communities.labels.max()
        assert communities.modularity == pytest.approx(modularity(graph, communities.labels))


def test_leiden_passes_increase_modularity_beyond_louvain():
    graph = make_random_graph(1000, 2000, 0)
    scores = [
        run_leiden(graph, max_iter=passes, oversegment_first=False).modularity for passes in range(1, 6)
    ]
    assert (np.diff(scores) > -1e-12).all() and scores[-1] > run_louvain(graph).modularity + 0.005


def test_karate_club_reaches_optimal_modularity():
    graph = nx.Graph(nx.karate_club_graph().edges)
    scores = [covey.cluster(graph, random_state=seed).facts["modularity"] for seed in range(3)]
    assert scores == pytest.approx([0.41979] * 3, abs=1e-5)


def test_weak_communities_are_not_absorbed():
    rng, sources = np.random.default_rng(0), np.arange(20_000).repeat(5)
    within = sources % 50 + 50 * rng.integers(400, size=len(sources))
    targets = np.where(rng.random(len(sources)) < 0.55, rng.integers(20_000, size=len(sources)), within)
    graph = Graph.from_edges(sources, targets, 20_000)
    assert run_leiden(graph).modularity > 0.98 * modularity(graph, np.arange(20_000) % 50)


@parametrize_method
def test_edge_weights_are_scale_invariant(method):
    ring = nx.cycle_graph(12)
    for unit in (1e-30, 1, 1e30):
        nx.set_edge_attributes(
            ring, {edge: unit * (1 + 9 * (edge[0] // 4 == edge[1] // 4)) for edge in ring.edges}, "weight"
        )
        assert adjusted_rand(covey.cluster(ring, method).labels, np.arange(12) // 4) == 1


@parametrize_method
def test_resolution_controls_community_size(method):
    graph = nx.ring_of_cliques(30, 5)
    counts = [
        covey.cluster(graph, method, resolution=resolution, n_init=2).n_clusters
        for resolution in (0, 1, 5, 500)
    ]
    assert counts[0] == 1 < counts[1] < 30 and counts[2:] == [30, 150]


def make_separated_blobs(sizes, separation=10, n_features=2):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centers = separation * np.eye(len(sizes), n_features, -1)
    return centers[truth] + np.random.default_rng(0).normal(size=(len(truth), n_features)), truth


@parametrize_method
@pytest.mark.parametrize(
    ("sizes", "separation", "n_features"),
    [([500] * 3, 10, 2), ([500] * 3, 6, 2), ([2000, 200, 30], 10, 2), ([800], 0, 12), ([10] * 3, 10, 2)],
)
def test_selected_resolution_does_not_split_blobs(method, sizes, separation, n_features):
    points, truth = make_separated_blobs(sizes, separation, n_features)
    result = covey.cluster(points, method, n_init=1)
    assert result.n_clusters == len(sizes) and adjusted_rand(result.labels, truth) > 0.97
    refit = covey.cluster(points, method, n_init=1, resolution=result.params["resolution"])
    assert np.array_equal(refit.labels, result.labels)


def test_resolution_selection_for_distances_and_estimator():
    points = make_separated_blobs([150] * 3)[0]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert covey.cluster(distances, "louvain", metric="precomputed").n_clusters == 3
    assert covey.Louvain("auto").fit(points).n_clusters_ == 3 < covey.Louvain().fit(points).n_clusters_


@parametrize_method
def test_large_graph_result_is_independent_of_thread_count(method):
    rng, sources = np.random.default_rng(0), np.arange(45_000).repeat(4)
    matrix = Graph.from_edges(
        sources, sources // 100 * 100 + rng.integers(100, size=len(sources)), 45_000
    ).to_csr()
    first, second = (
        covey.cluster(matrix, method, affinity="precomputed", n_init=2, n_jobs=n).labels for n in (1, 2)
    )
    assert np.array_equal(first, second) and adjusted_rand(first, np.arange(45_000) // 100) > 0.99


@parametrize_method
def test_levels_are_nested_and_support_any_cut(method):
    matrix = make_random_graph(300, 1200, 1).to_csr()
    result = covey.cluster(matrix, method, affinity="precomputed", n_init=1)
    levels = result.per_row["levels"]
    assert levels.shape[1] > 1 and adjusted_rand(levels[:, -1], result.labels) == 1
    assert [len(set(level)) for level in levels.T] == result.facts["level_sizes"]
    for finer, coarser in zip(levels.T, levels.T[1:], strict=False):
        assert len(set(zip(finer, coarser, strict=True))) == len(set(finer))
    for count in (1, 2, 7, 40, 250):
        labels = result.cut(count).labels
        assert (
            labels.max() + 1
            == count
            == find_connected_components(Graph.from_matrix(matrix), labels).max() + 1
        )


def test_cut_follows_nested_structure():
    truth = np.arange(160) // 20
    edge_probabilities = np.where(
        truth[:, None] == truth, 0.8, np.where(truth[:, None] // 4 == truth // 4, 0.05, 0.003)
    )
    matrix = np.triu(np.random.default_rng(0).random((160, 160)) < edge_probabilities, 1)
    result = covey.cluster(matrix, affinity="precomputed")
    assert adjusted_rand(result.labels, truth) == adjusted_rand(result.cut(2).labels, truth // 4) == 1


def test_rewiring_preserves_degrees_without_loops_or_duplicates():
    endpoints = np.array(nx.karate_club_graph().edges).T
    sources, targets, _ = rewire_edges(endpoints, 34, np.random.default_rng(0))
    pairs = {frozenset(pair) for pair in zip(sources, targets, strict=True)}
    assert np.array_equal(np.bincount([*sources, *targets]), np.bincount(endpoints.ravel()))
    assert (
        len(pairs) == 78
        and {2} == set(map(len, pairs))
        and len(pairs & set(map(frozenset, endpoints.T))) < 39
    )


@pytest.mark.parametrize(
    ("graph", "is_significant"),
    [
        (nx.gnm_random_graph(40, 100, seed=0), False),
        (nx.gnm_random_graph(500, 1000, seed=0), False),
        (nx.barabasi_albert_graph(300, 3, seed=0), False),
        (nx.from_numpy_array(np.triu(np.random.default_rng(0).random((60, 60)), 1)), False),
        (nx.karate_club_graph(), True),
        (nx.planted_partition_graph(4, 50, 0.25, 0.04, seed=0), True),
    ],
)
def test_summary_reports_significance(graph, is_significant):
    text = " ".join(str(covey.cluster(graph, n_init=3)).split())
    assert ("are beyond chance" in text, "no more community structure than chance" in text) == (
        is_significant,
        not is_significant,
    )


def test_null_modularity_of_large_graph_is_estimated_from_sample():
    graph = make_random_graph(20_000, 80_000, 0)
    assert simulate_null_modularity(graph).mean == pytest.approx(
        run_leiden(graph, oversegment_first=False).modularity, abs=0.015
    )


def test_oversegmentation_does_not_lower_modularity_of_scale_free_graph():
    rng = np.random.default_rng(0)
    node_weights = np.minimum(1 + rng.pareto(1.5, 15_000), 300)
    graph = Graph.from_edges(*rng.choice(15_000, (2, 60_000), p=node_weights / node_weights.sum()), 15_000)
    assert run_leiden(graph).modularity > 0.99 * run_leiden(graph, oversegment_first=False).modularity


@parametrize_method
def test_agreeing_starts_stop_early_unless_n_init_is_given(method):
    modular_graph, random_graph = nx.ring_of_cliques(6, 8), nx.gnm_random_graph(60, 200, seed=0)
    assert covey.cluster(modular_graph, method).params["n_init"] == 3
    assert covey.cluster(modular_graph, method, n_init=5).params["n_init"] == 5
    result = covey.cluster(random_graph, method)
    assert result.params["n_init"] == 20
    assert np.array_equal(covey.cluster(random_graph, method, n_init=20).labels, result.labels)


def test_distant_clusters_do_not_fragment_large_cluster():
    points, truth = make_separated_blobs([1500] + [40] * 11, 30, 12)
    assert adjusted_rand(covey.cluster(points, "louvain").labels, truth) == 1

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey.methods.auto.density_graph import build_density_graph
from covey.methods.auto.gaussian_boundaries import compute_mixture_log_odds
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.auto.merge_features import compute_merge_features
from covey.methods.auto.models import load_model
from covey.methods.auto.region_graph import build_region_graph
from covey.methods.auto.region_shapes import compute_region_shapes
from covey.spatial.mst import label_forest_components


@pytest.mark.parametrize("seed", range(5))
def test_forest_components_match_scipy_with_cycles(seed):
    link = np.random.default_rng(seed).integers(200, size=200)
    count, expected = connected_components(coo_array((np.ones(200), (np.arange(200), link)), (200, 200)))
    labels = label_forest_components(link)
    assert labels.max() + 1 == count == len(set(zip(labels, expected, strict=True)))


def test_aggregate_groups_computes_sum_max_and_argmax():
    statistics = GroupedStatistics.from_fields(
        {"count": np.ones(4)}, {"height": np.array([1.0, 5, 3, 9])}, name=np.arange(10, 14)
    )
    aggregated = statistics.aggregate_groups(np.array([0, 0, 1, -1]), 2)
    assert aggregated.values.tolist() == [[2, 5, 11], [1, 3, 12]]


def test_contracted_statistics_match_recomputed_statistics():
    graph = build_density_graph(np.random.default_rng(0).normal(size=(400, 3)))
    microclusters = build_region_graph(graph, graph.microcluster_labels)
    group = np.arange(len(microclusters)) % 7
    contracted, direct = (
        microclusters.contract_edges(group, np.zeros(0, dtype=int)),
        build_region_graph(graph, group[graph.microcluster_labels]),
    )
    for name in ("count", "neg_log_density", "outer_products", "peak_log_density"):
        np.testing.assert_allclose(contracted.region_statistics[name], direct.region_statistics[name])
    np.testing.assert_array_equal(contracted.edges, direct.edges)
    np.testing.assert_array_equal(
        contracted.edge_statistics["link_counts"][:, 0], direct.edge_statistics["link_counts"][:, 0]
    )


def test_merge_features_are_scale_invariant():
    points = np.random.default_rng(0).normal(size=(300, 2))
    first, second = (
        compute_merge_features(graph, build_region_graph(graph, graph.microcluster_labels))
        for graph in (build_density_graph(points), build_density_graph(points * 2**20))
    )
    assert tuple(first) == load_model("merge").feature_names
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=1e-4)


def test_mixture_log_odds_correct_misplaced_boundary():
    truth = np.arange(4000) % 2
    points = np.random.default_rng(0).normal(size=(4000, 2)) + truth[:, None] * [4.0, 0]
    graph, labels = build_density_graph(points), (points[:, 0] > 2.8) * 1
    shapes = compute_region_shapes(graph, build_region_graph(graph, labels).region_statistics)
    log_odds = compute_mixture_log_odds(
        graph.shape_coordinates, shapes, np.array([labels, 1 - labels]), np.ones(4000)
    )
    assert (
        np.mean(labels != truth) > 0.05
        and np.mean(np.where(log_odds > 0, labels, 1 - labels) != truth) < 0.035
    )

import numpy as np
import pytest

import covey
from covey.validation import ClusteredPoints, run_quick_validation


def make_topics(n_rows=900, n_columns=60, n_topics=15):
    """Unit vectors near their topic's direction, with a varying admixture of one other topic."""
    rng = np.random.default_rng(0)
    labels, other_labels = rng.integers(n_topics, size=(2, n_rows))
    directions = rng.normal(size=(n_topics, n_columns))
    admixture = rng.beta(1.5, 4, (n_rows, 1))
    points = (1 - admixture) * directions[labels] + admixture * directions[other_labels]
    points += rng.normal(size=points.shape)
    return points / np.linalg.norm(points, axis=1, keepdims=True), labels


def validate_kmeans_partition(points, n_clusters):
    labels = covey.cluster(points, "kmeans", n_clusters=n_clusters, n_init=1).labels
    return run_quick_validation(ClusteredPoints(points, np.array(labels)))


def test_topics_without_density_dips_are_moderate():
    points, labels = make_topics()
    result = run_quick_validation(ClusteredPoints(points, labels))
    assert result.mean_separation < 0.2
    assert result.verdict == "moderate"

    trust = covey.trust(points, labels)
    assert (trust.verdict, trust.has_structure) == ("moderate", True)
    assert any(reason.startswith("The neighbor graph separates") for reason in trust.reasons)
    graph_facts = trust.facts()["neighbor_graph"]
    assert graph_facts["cut_rate"] < 0.7 * graph_facts["null_cut_rate"]


def test_shuffled_labels_are_not_reproducible():
    points, labels = make_topics()
    result = run_quick_validation(ClusteredPoints(points, np.random.default_rng(1).permutation(labels)))
    assert result.graph_separation.reproducibility < 0.1
    assert result.verdict == "none"


@pytest.mark.parametrize("n_clusters", [3, 10])
@pytest.mark.parametrize("distribution", ["decaying", "multivariate t", "manifold", "near-duplicates"])
def test_segments_of_structureless_data_are_not_separated(distribution, n_clusters):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(600, 384)) / np.arange(1, 385) ** 0.5
    points = {
        "decaying": normal,
        "multivariate t": normal / np.sqrt(rng.chisquare(4, (600, 1))),
        "manifold": np.sin(rng.normal(size=(600, 3)) @ rng.normal(0, 0.7, (3, 40)) + rng.uniform(0, 7, 40)),
        "near-duplicates": normal[:50].repeat(12, axis=0) + 0.2 * normal,
    }[distribution]
    result = validate_kmeans_partition(points, n_clusters)
    assert result.graph_separation is None or result.graph_separation.separation < 0.3


def test_halves_of_a_cluster_get_no_credit_for_the_other_clusters():
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 8
    points = rng.normal(size=(1200, 12)) + 10 * np.eye(12)[labels]
    labels = np.where((labels < 4) & (points[:, -1] > 0), labels + 8, labels)
    result = run_quick_validation(ClusteredPoints(points, labels))
    assert (result.graph_separation.cluster_separation > 0.15).tolist() == [False] * 4 + [True] * 4 + [
        False
    ] * 4
    assert result.verdict == "weak"


def test_graph_is_not_built_if_the_dips_decide():
    labels = np.arange(300) % 3
    points = np.random.default_rng(0).normal(size=(300, 5)) + 12 * np.eye(5)[labels]
    result = run_quick_validation(ClusteredPoints(points, labels))
    assert (result.verdict, result.graph_separation) == ("strong", None)

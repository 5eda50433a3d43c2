"""The selector's building blocks, against brute force."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from covey.methods.selection.agreement import compute_agreement_matrix
from covey.methods.selection.features import compute_candidate_features
from covey.methods.selection.generators import generate_candidates
from covey.methods.selection.graph_cuts import merge_weakest_boundaries, split_weakest_parts
from covey.methods.selection.partition_statistics import PartitionMeasurer
from covey.methods.selection.pool import CandidatePool
from covey.methods.selection.selector import Selection, load_selector_model
from covey.methods.selection.space import draw_selection_subsample, fit_selection_projection
from covey.spatial.distances import EUCLIDEAN


def make_subsample(points):
    counts = np.ones(len(points))
    projection = fit_selection_projection(points, counts, EUCLIDEAN, 3)
    return draw_selection_subsample(points, counts, projection, np.random.default_rng(0))


@pytest.fixture(scope="module")
def paired_blobs():
    """Four blobs in two touching pairs: the subsample, and each of its points' blob."""
    truth = np.arange(320) % 4
    centers = np.array([[0, 0, 0, 0], [4.5, 0, 0, 0], [0, 30, 0, 0], [4.5, 30, 0, 0]])
    subsample = make_subsample(centers[truth] + np.random.default_rng(1).normal(size=(320, 4)))
    return subsample, truth[subsample.source_indices]


def test_agreement_matrix_equals_adjusted_rand_index():
    rng = np.random.default_rng(0)
    partitions = [rng.integers(count, size=200) for count in (1, 1, 2, 5, 40)]
    partitions.append(partitions[3] // 2)
    expected = [[adjusted_rand_score(first, second) for first in partitions] for second in partitions]
    np.testing.assert_allclose(compute_agreement_matrix(partitions), expected, atol=1e-12)


def test_statistics_equal_their_definitions(paired_blobs):
    subsample, truth = paired_blobs
    statistics = PartitionMeasurer(subsample).measure_partition(truth)
    assert statistics["silhouette"] == pytest.approx(
        silhouette_score(subsample.space.points, truth), abs=1e-6
    )
    internal_fraction = np.mean(truth[subsample.space.neighbors] == truth[:, None])
    assert statistics["modularity"] == pytest.approx(internal_fraction - 1 / 4)
    assert statistics["size_entropy"] == pytest.approx(np.log(4))


def test_merging_joins_the_touching_clusters(paired_blobs):
    subsample, truth = paired_blobs
    assert adjusted_rand_score(truth // 2, merge_weakest_boundaries(subsample.space, truth, 2)) == 1


def test_splitting_refines_the_partition(paired_blobs):
    subsample, truth = paired_blobs
    labels = split_weakest_parts(subsample.space, truth // 2, 5, np.random.default_rng(0))
    assert len(np.unique(labels)) == 5
    assert all(len(np.unique(truth[labels == label] // 2)) == 1 for label in range(5))


def test_models_name_their_features(paired_blobs):
    subsample, rng = paired_blobs[0], np.random.default_rng(0)
    pool = CandidatePool.from_subsample(subsample, rng).with_candidates(generate_candidates(subsample, rng))
    summary = pool.summarize_candidates()
    features = compute_candidate_features(summary)
    assert all(np.isfinite(values).all() for values in features.values())
    for name in ("compact", "diffuse"):
        model = load_selector_model(name)
        assert len(model.feature_names) == model.layers[0].shape[1]
        assert set(model.feature_names) <= set(features)
    selection = Selection.from_summary(summary)
    chosen = selection.choose_candidate()
    assert {selection.cluster_counts[chosen], *selection.find_other_levels(chosen)} & {2, 4}
    assert selection.has_structure()

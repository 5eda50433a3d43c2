"""The full validation and its reasons, tested through `covey.trust`."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import covey

GROUPS = np.arange(240) % 3
NOISE = np.random.default_rng(0).normal(size=(2, 240, 3))
BLOBS = NOISE[0] + 8 * np.eye(3)[GROUPS]
GAUSSIAN = NOISE[1] * [3, 1, 1]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fit_kmeans(data, n_clusters=3, **options):
    return covey.cluster(data, "kmeans", n_clusters=n_clusters, **options)


def generate_graph(edge_probabilities, rng):
    upper = np.triu(rng.random((240, 240)) < edge_probabilities, 1)
    return sparse.csr_array((upper + upper.T) * 1.0)


def test_separated_clusters_pass_every_test():
    result = fit_kmeans(BLOBS)
    trust = covey.trust(result)
    assert (trust.verdict, trust.has_structure, len(trust.doubtful)) == ("strong", True, 0)
    assert {(cluster.verdict, cluster.stability, cluster.found_by) for cluster in trust.clusters} == {
        ("strong", 1, ("gmm", "hdbscan"))
    }
    assert "(quick validation): strong" in repr(result)
    assert covey.trust(result, n_jobs=1).facts() == trust.facts()


def test_stable_segments_of_a_gaussian_get_verdict_none():
    trust = covey.trust(fit_kmeans(GAUSSIAN, 2))
    assert min(cluster.stability for cluster in trust.clusters) > 0.8
    assert (trust.verdict, trust.has_structure) == ("none", False)


@pytest.mark.parametrize(
    "labels",
    [np.zeros(240, int), np.full(240, -1), np.random.default_rng(1).integers(3, size=240), range(240)],
)
def test_uninformative_labels_are_distinguished_from_unclustered_data(labels):
    on_blobs = covey.trust(BLOBS, labels)
    on_gaussian = covey.trust(GAUSSIAN, labels)
    assert (on_blobs.verdict, on_blobs.has_structure) == ("none", True)
    assert (on_gaussian.verdict, on_gaussian.has_structure) == ("none", False)
    assert "the data has clusters" in " ".join(on_blobs.reasons)


def test_crossing_clusters_without_density_dip_are_weak():
    labels = np.arange(400) % 2
    lines = np.random.default_rng(1).normal(size=(400, 2)) * np.where(labels[:, None], [1, 0.05], [0.05, 1])
    trust = covey.trust(lines, labels)
    assert (trust.verdict, trust.has_structure, trust.clusters[0].verdict) == ("weak", True, "weak")
    assert "overlap or cross" in " ".join(trust.reasons)
    assert "(quick validation): weak" in repr(covey.cluster(lines, "gmm", n_clusters=2))


def test_cluster_with_subclusters_is_not_strong():
    trust = covey.trust(BLOBS, GROUPS.clip(0, 1))
    assert [trust.verdict, *(cluster.verdict for cluster in trust.clusters)] == [
        "moderate",
        "strong",
        "moderate",
    ]
    assert "subclusters inside cluster 1" in " ".join(trust.reasons)


def test_chains_of_touching_blobs_are_not_strong():
    centers = np.array([(4.5 * index, 20 * chain) for chain in range(4) for index in range(6)])
    points = np.random.default_rng(0).normal(size=(2400, 2)) + centers.repeat(100, axis=0)
    labels = np.r_[np.arange(4, 24), np.arange(20, 2400) // 600]  # as single linkage leaves them
    assert covey.trust(points, labels).verdict == "moderate"


def test_zero_weight_rows_do_not_lower_support():
    points = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([0, 12, 0, 12], 100)[:, None]
    trust = covey.trust(points, np.repeat([0, 1, 1, 0], 100), sample_weight=np.repeat([1, 0], 200))
    assert trust.support.tolist() == [1] * 200 + [0] * 200


def test_result_passed_as_labels_supplies_its_weights():
    points = np.random.default_rng(0).random((900, 2))
    result = covey.cluster(points, "kmeans", n_clusters=2, sample_weight=abs(points[:, 0] - 0.5) > 0.2)
    assert covey.trust(points, result).verdict == "strong"


def test_doubtful_rows_are_mislabeled_rows_and_outliers():
    points, labels = BLOBS.copy(), GROUPS.copy()
    points[0] = np.nan
    points[3] = [60, 0, 0]
    labels[4] = 2
    labels[5] = -1
    trust = covey.trust(points, labels)
    assert trust.doubtful.tolist() == [4, 3]
    assert np.isnan(trust.support[[0, 5]]).all()
    assert trust.to_frame()[4, ["cluster", "support", "doubtful", "leans_to"]].row(0) == (2, 0, True, 1)


def test_label_leaking_columns_are_excluded(rng):
    labels = fit_kmeans(GAUSSIAN, 6).labels
    table = pl.DataFrame(GAUSSIAN).with_columns(
        segment=labels**2 * 1.5, confidence=labels + rng.random(240) / 9
    )
    for label_argument in ("segment", labels):
        trust = covey.trust(table, label_argument)
        assert trust.verdict in ("none", "weak")
        assert len(trust.assessment.inputs.preprocessor.used_columns) == 3


def test_tiny_values_and_integer_labels_with_missing_values():
    labels = pd.Series(GROUPS, dtype="Int64").mask(np.arange(240) == 9)
    trust = covey.trust(BLOBS * 1e-170, labels)
    assert (trust.verdict, [repr(cluster.cluster) for cluster in trust.clusters]) == (
        "strong",
        ["0", "1", "2"],
    )


def test_user_text_is_escaped():
    names = np.array(["<b>$\\a$", "\x1b[2J", "c"])[GROUPS]
    trust = covey.trust(BLOBS, names)
    assert trust.clusters[0].cluster == "<b>$\\a$"
    assert "<b>" not in trust._repr_html_()
    assert "\x1b" not in repr(trust)
    trust.plot().savefig(io.BytesIO(), format="svg")


def test_loaded_result_is_validated_with_given_data(tmp_path):
    table = pl.DataFrame(np.column_stack([BLOBS, GAUSSIAN * 100]))
    fit_kmeans(table, columns=[0, 1, 2]).save(tmp_path / "saved")
    loaded = covey.load(tmp_path / "saved")
    assert covey.trust(table, labels=loaded).separation == covey.trust(table[:, :3], loaded.labels).separation
    with pytest.raises(ValueError, match="lacks its data"):
        covey.trust(loaded)


def test_artifacts_of_a_reduction_get_verdict_none(rng):
    trust = covey.trust(fit_kmeans(rng.normal(size=(240, 10)), 4, reduce="tsne:2"))
    assert trust.verdict == "none"
    assert "not separated in the original space" in " ".join(trust.reasons)
    assert covey.trust(fit_kmeans(BLOBS, reduce="tsne:2")).verdict == "strong"


def test_precomputed_distances_and_sparse_rows_are_validated(rng):
    assert covey.trust(cdist(BLOBS, BLOBS, "cityblock"), GROUPS, metric="precomputed").verdict == "strong"
    categories = rng.integers(3, size=(400, 4))
    assert (
        covey.trust(cdist(categories, categories, "hamming"), categories[:, 0], metric="precomputed").verdict
        == "none"
    )
    word_counts = sparse.csr_array(
        rng.random((240, 600)) < np.where(np.arange(600) % 3 == GROUPS[:, None], 0.2, 0.01)
    )
    assert covey.trust(fit_kmeans(word_counts * 1.0)).verdict == "strong"


def test_communities_are_tested_against_random_graphs_and_meshes(rng):
    planted = generate_graph(np.where(GROUPS[:, None] == GROUPS, 0.2, 0.002), rng)
    trust = covey.trust(covey.cluster(planted, "leiden", affinity="precomputed"))
    assert (trust.verdict, trust.has_structure) == ("strong", True)
    assert "(80 nodes)" in repr(trust)
    trust.plot()
    assert (
        covey.trust(covey.cluster(generate_graph(0.03, rng), "leiden", affinity="precomputed")).verdict
        == "none"
    )
    coordinates = np.argwhere(np.ones((30, 30)))
    mesh = sparse.csr_array((cdist(coordinates, coordinates) == 1) * 1.0)
    assert covey.trust(mesh, coordinates[:, 0] // 15, affinity="precomputed").verdict == "none"
    mislabeled = np.where(np.arange(240) == 7, 0, GROUPS)
    assert covey.trust(planted, mislabeled, affinity="precomputed").doubtful[0] == 7


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([BLOBS], {}, "no clusters to judge"),
        ([BLOBS, GROUPS[1:]], {}, "239 labels for 240 rows"),
        ([BLOBS, "kind"], {}, "has no column"),
        ([BLOBS, GROUPS], {"random_state": -1}, "random_state"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        covey.trust(*arguments, **options)

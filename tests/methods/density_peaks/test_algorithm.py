import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn import datasets

import covey
from covey.metrics import adjusted_rand

ROWS, TRUTH = datasets.make_blobs(600, centers=[(0, 0), (5, 0), (0, 6), (20, 20)], random_state=0)


def run_reference_density_peaks(distances, density, cutoff, n_clusters, rows):
    """Return delta, labels and halo as the paper defines them. Ties go to the lexicographically first row."""
    order = np.lexsort((*rows.T[::-1], -density))
    delta, parent = np.zeros(len(order)), order.copy()
    for rank, i in enumerate(order[1:], 1):
        parent[i] = order[distances[i, order[:rank]].argmin()]
        delta[i] = distances[i, parent[i]]
    delta[order[0]] = delta.max()
    center_indices = order[np.argsort(-(density * delta)[order], kind="stable")[:n_clusters]]
    labels = np.full(len(order), -1)
    labels[center_indices] = np.arange(n_clusters)
    for i in order:
        labels[i] = labels[i] if labels[i] >= 0 else labels[parent[i]]
    means = np.where((distances < cutoff) & (labels[:, None] != labels), (density[:, None] + density) / 2, 0)
    borders = np.array([means[labels == label].max() for label in range(n_clusters)])
    return delta, labels, (density < borders[labels]) & ~np.isin(np.arange(len(order)), center_indices)


@pytest.mark.parametrize(
    ("estimator", "n_features", "metric"),
    [(estimator, d, "euclidean") for estimator in ("neighbours", "gaussian", "cutoff") for d in (2, 20)]
    + [("gaussian", 3, "cityblock"), ("gaussian", 4, "cosine"), ("neighbours", 4, "cosine")],
)
def test_matches_reference_implementation(estimator, n_features, metric):
    rows = datasets.make_blobs(700, n_features, centers=4, cluster_std=2.5, random_state=1)[0]
    distances = cdist(rows, rows, metric)
    cutoff = 1.0001 * np.quantile(distances, 0.1)
    density = {
        "neighbours": 1 / np.sort(distances)[:, 1:13].mean(axis=1),
        "gaussian": np.exp(-((distances / cutoff) ** 2)).sum(axis=1) - 1,
        "cutoff": (distances < cutoff).sum(axis=1) - 1,
    }[estimator]
    options = {"n_neighbors": 12} if estimator == "neighbours" else {"cutoff": cutoff, "halo": True}
    result = covey.cluster(rows, "density-peaks", n_clusters=6, density=estimator, metric=metric, **options)
    delta, labels, halo = run_reference_density_peaks(
        distances, density, cutoff * (estimator != "neighbours"), 6, rows
    )
    np.testing.assert_allclose(result.per_row["density"], density, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(result.per_row["delta"], delta, rtol=1e-9)
    assert np.array_equal(result.labels < 0, halo)
    assert halo.any() == (estimator != "neighbours")
    assert adjusted_rand(result.labels[~halo], labels[~halo]) == 1
    assert np.array_equal(result.predict(rows), result.labels)


@pytest.mark.parametrize("estimator", ["neighbours", "gaussian"])
def test_precomputed_distances_match_points(estimator):
    expected = covey.cluster(ROWS, "density-peaks", density=estimator, halo=True)
    distances = cdist(ROWS, ROWS)
    result = covey.cluster(distances, "density-peaks", density=estimator, halo=True, metric="precomputed")
    assert adjusted_rand(result.labels, expected.labels) == 1
    assert sorted(result.exemplars) == sorted(expected.exemplars)
    assert np.array_equal(result.predict(distances), result.labels) and result.centers is None


@pytest.mark.parametrize("estimator", ["neighbours", "gaussian", "cutoff"])
def test_overlapping_clusters_are_separated_and_only_they_have_halo(estimator):
    result = covey.cluster(ROWS, "density-peaks", density=estimator)
    assert result.n_clusters == 4 and adjusted_rand(result.labels, TRUTH) > 0.9
    assert np.array_equal(result.centers, ROWS[result.exemplars])
    in_halo = covey.cluster(ROWS, "density-peaks", density=estimator, halo=True).labels < 0
    assert in_halo[TRUTH == 0].any() and not in_halo[TRUTH == 3].any()


def test_default_cutoff_contains_two_percent_of_pairs():
    cutoff = covey.cluster(ROWS, "density-peaks", density="gaussian").params["cutoff"]
    assert np.mean(pdist(ROWS) < cutoff) == pytest.approx(0.02, abs=1e-4)


def test_thresholds_select_centers():
    result = covey.cluster(ROWS, "density-peaks", min_density=2, min_delta=0.9)
    exceeds_thresholds = (result.per_row["density"] >= 2) & (result.per_row["delta"] >= 0.9)
    assert sorted(result.exemplars) == np.flatnonzero(exceeds_thresholds).tolist() and result.n_clusters > 3


def test_cut_matches_refit():
    result = covey.cluster(ROWS, "density-peaks", halo=True)
    for level, options in ((result.cut(7), {"n_clusters": 7}), (result.cut(height=9), {"min_delta": 9})):
        assert np.array_equal(level.labels, covey.cluster(ROWS, "density-peaks", halo=True, **options).labels)


@pytest.mark.parametrize(
    "options", [{"n_clusters": 2, "min_delta": 1}, {"density": "neighbours", "cutoff": 1}]
)
def test_conflicting_parameters_are_rejected(options):
    with pytest.raises(ValueError, match=list(options)[1]):
        covey.cluster(ROWS, "density-peaks", **options)

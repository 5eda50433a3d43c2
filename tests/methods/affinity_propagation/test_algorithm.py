import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import AffinityPropagation
from sklearn.datasets import make_blobs

import covey
from covey.methods.affinity_propagation import algorithm
from covey.metrics import adjusted_rand

ROWS, TRUTH = make_blobs(200, centers=[(0, 0), (10, 0), (0, 10), (10, 10)], random_state=0)
SIMILARITIES = -np.square(ROWS[:, None] - ROWS).sum(axis=2)


def run_propagation(data, **params):
    return covey.cluster(data, "affinity-propagation", **params)


@pytest.mark.parametrize("preference", [None, -3, -30, np.random.default_rng(0).uniform(-40, -5, 200)])
@pytest.mark.parametrize("affinity", ["euclidean", "precomputed"])
def test_exemplars_match_sklearn(preference, affinity):
    asymmetric = SIMILARITIES * np.random.default_rng(1).uniform(0.7, 1.3, (200, 200))
    data = ROWS if affinity == "euclidean" else asymmetric
    params = {"preference": preference, "affinity": affinity, "damping": 0.8, "random_state": 0}
    model, reference = covey.AffinityPropagation(**params).fit(data), AffinityPropagation(**params).fit(data)
    assert model.converged_ and model.n_clusters_ == len(reference.cluster_centers_indices_)
    assert adjusted_rand(model.labels_, reference.labels_) == 1
    # In a cluster of two rows, either can be the exemplar.
    is_large = np.bincount(model.labels_) > 2
    assert set(model.cluster_centers_indices_[is_large]) <= set(reference.cluster_centers_indices_)


def test_thresholded_sparse_matrix_matches_dense():
    params = {"affinity": "precomputed", "preference": -20}
    thinned = sparse.csr_array(np.where(SIMILARITIES > -20, SIMILARITIES, 0))
    dense, result = run_propagation(SIMILARITIES, **params), run_propagation(thinned, **params)
    assert result.facts["net_similarity"] == pytest.approx(dense.facts["net_similarity"], rel=0.01)
    others = np.setdiff1d(np.arange(200), result.exemplars)
    assert thinned.toarray()[others, result.exemplars[result.labels[others]]].all()


def test_stored_zero_is_similarity_and_columns_are_exemplars():
    star = sparse.csr_array((np.zeros(4), ([0, 1, 3, 4], [2, 2, 2, 2])), shape=(5, 5))
    result = run_propagation(star, affinity="precomputed", preference=-1)
    assert result.exemplars.tolist() == [2] and result.facts["net_similarity"] == -1


def test_duplicates_share_label_and_converge():
    corners = np.repeat([(0, 0), (0, 10), (10, 0), (10, 10)], 25, axis=0)
    model = covey.AffinityPropagation().fit(corners)
    assert model.converged_ and adjusted_rand(model.labels_, np.arange(100) // 25) == 1


def test_convergence_is_reported():
    assert "converged after" in str(run_propagation(ROWS))
    stopped = run_propagation(ROWS, preference=-50, max_iter=3)
    assert "did not converge" in str(stopped) and not stopped.facts["converged"] and stopped.labels.min() == 0


@pytest.mark.parametrize("count", [1, 2, 4, 9, 60])
def test_n_clusters_is_reached(count):
    assert run_propagation(ROWS, n_clusters=count).n_clusters == count
    assert run_propagation(SIMILARITIES, n_clusters=count, affinity="precomputed").n_clusters == count


def test_selected_preference_reproduces_labels():
    selected = run_propagation(ROWS)
    assert adjusted_rand(selected.labels, TRUTH) == 1
    assert np.array_equal(
        run_propagation(ROWS, preference=selected.params["preference"]).labels, selected.labels
    )


def test_candidate_reduction_preserves_net_similarity(monkeypatch):
    rows = make_blobs(1200, centers=8, random_state=0)[0]
    dense_result = run_propagation(rows, preference=-100)
    monkeypatch.setattr(algorithm, "MAX_DENSE_POINTS", 300)
    reduced_result = run_propagation(rows, preference=-100)
    assert "narrowed" in str(reduced_result) and "narrowed" not in str(dense_result)
    assert reduced_result.facts["net_similarity"] == pytest.approx(
        dense_result.facts["net_similarity"], rel=0.03
    )


def test_sparse_mode_converges_without_mixing_clusters():
    rows, truth = make_blobs(4000, centers=[(0, 0), (20, 0)], random_state=0)
    result = run_propagation(rows, n_neighbors=15)
    assert result.facts["converged"] and np.array_equal(truth[result.exemplars][result.labels], truth)
    assert 4000 / 30 < result.n_clusters < 4000 / 8

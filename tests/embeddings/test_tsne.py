import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from covey.embeddings.tsne import fit_tsne
from covey.embeddings.tsne_gradient import compute_tsne_gradient
from covey.runtime import Cancelled, Monitor, use_monitor, use_threads


def make_blobs(size, seed=0):
    labels = np.arange(size) % 4
    return np.random.default_rng(seed).normal(size=(size, 8)) + 8 * np.eye(8)[labels], labels


def compute_neighbor_purity(coordinates, labels):
    return np.mean(labels[cdist(coordinates, coordinates).argsort(axis=1)[:, 1:6]] == labels[:, None])


@pytest.mark.parametrize("spread", [1e-4, 1, 30])
@pytest.mark.parametrize(("size", "width"), [(20, 2), (1100, 1), (1100, 2), (1100, 3)])
def test_the_gradient_is_close_to_the_exact_one(size, width, spread):
    coordinates = make_blobs(size)[0][:, :width] * spread
    edges = np.random.default_rng(0).random((size, size)) < 0.1
    affinities, offsets = (edges + edges.T) / (edges + edges.T).sum(), coordinates[:, None] - coordinates
    similarities = 1 / (1 + np.square(offsets).sum(axis=2)) - np.eye(size)
    repulsion = np.einsum("ij,ijk->ik", similarities**2 / similarities.sum(), offsets)
    exact = np.einsum("ij,ijk->ik", affinities * similarities, offsets) - repulsion
    assert np.linalg.norm(
        compute_tsne_gradient(coordinates, csr_matrix(affinities)) - exact
    ) < 0.02 * np.linalg.norm(repulsion)


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_clusters_are_preserved_at_any_scale(unit):
    points, labels = make_blobs(160)
    assert compute_neighbor_purity(fit_tsne(points * unit, max_iter=150)[1], labels) == 1


def test_embedding_is_invariant_to_row_order_duplicates_and_threads():
    points, _ = make_blobs(1100)
    rows = np.random.default_rng(0).permutation(1300) % 1100
    with use_threads(1):
        first = fit_tsne(points, max_iter=12)[1]
    with use_threads(2):
        np.testing.assert_array_equal(fit_tsne(points[rows], max_iter=12)[1], first[rows])


def test_large_input_uses_the_fft_gradient(monkeypatch):
    monkeypatch.setattr("covey.embeddings.tsne._MAX_BARNES_HUT_POINTS", 100)
    monkeypatch.setattr("covey.embeddings.tsne.compute_tsne_gradient", None)
    points, labels = make_blobs(160)
    assert compute_neighbor_purity(fit_tsne(points, max_iter=30)[1], labels) == 1


def test_rows_beyond_max_landmarks_are_interpolated_into_their_clusters():
    points, labels = make_blobs(900)
    embedding, coordinates = fit_tsne(points, max_iter=150, max_landmarks=150)
    assert len(embedding.coordinates) == 150
    assert compute_neighbor_purity(coordinates, labels) == 1
    np.testing.assert_array_equal(embedding.interpolate_points(points), coordinates)


@pytest.mark.parametrize("n_distinct", [1, 2, 3, 5])
@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_constant_and_tiny_data_get_finite_coordinates(n_distinct, n_components):
    points = np.full((100, 4), 3.0) + (np.arange(100) % n_distinct)[:, None]
    coordinates = fit_tsne(points, n_components, max_iter=60)[1]
    assert coordinates.shape == (100, n_components) and np.isfinite(coordinates).all()
    assert len(np.unique(coordinates, axis=0)) == n_distinct


def test_each_iteration_reports_progress_and_can_be_cancelled():
    steps = []

    def record_progress(stage, done, total):
        if "t-SNE" in stage:
            steps.append(done)
        monitor.cancelled = len(steps) == 5

    with use_monitor(monitor := Monitor(on_progress=record_progress)), pytest.raises(Cancelled):
        fit_tsne(make_blobs(100)[0])
    assert steps == [0, 1, 2, 3, 4]

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from covey.embeddings.spectral import compute_laplacian_spectrum
from covey.runtime import use_threads


def make_knn_graph(points, k=8):
    graph = kneighbors_graph(points, k)
    return sparse.csr_array((graph + graph.T) / 2)


def make_blobs(rng, count, size, gap):
    return rng.normal(size=(count * size, 2)) + gap * np.repeat(np.arange(count), size)[:, None]


def make_path_graph(size):
    return sparse.diags_array([np.ones(size - 1)] * 2, offsets=[1, -1]).tocsr()


def make_star_graph(size):
    spokes = sparse.coo_array(
        (np.ones(size - 1), (np.zeros(size - 1, int), np.arange(1, size))), (size, size)
    )
    return (spokes + spokes.T).tocsr()


def make_random_graph(rng):
    half = sparse.random_array((700, 700), density=0.004, rng=rng)
    return (half + half.T).tocsr()


def make_gaussian_affinity(points):
    return sparse.csr_array(np.exp(-cdist(points, points, "sqeuclidean")) - np.eye(len(points)))


GRAPHS = {
    "small": lambda rng: make_knn_graph(make_blobs(rng, 3, 40, 3)),
    "touching": lambda rng: make_knn_graph(make_blobs(rng, 4, 170, 3)),
    "apart": lambda rng: make_knn_graph(make_blobs(rng, 4, 170, 50)),
    "twins": lambda rng: sparse.block_diag([make_path_graph(220)] * 3),
    "loops": lambda rng: make_knn_graph(make_blobs(rng, 2, 300, 3)) + sparse.diags_array(rng.random(600) * 9),
    "tiny weights": lambda rng: make_knn_graph(make_blobs(rng, 2, 300, 3)) * 1e-60,
    "barely linked": lambda rng: make_gaussian_affinity(make_blobs(rng, 4, 150, 8)),
    "star": lambda rng: make_star_graph(600),
    "complete": lambda rng: sparse.csr_array(np.ones((600, 600))),
    "random": make_random_graph,
    "pairs": lambda rng: sparse.block_diag([make_path_graph(2) * weight for weight in rng.random(520) + 1]),
    "mostly lone nodes": lambda rng: sparse.block_diag([make_path_graph(9), sparse.csr_array((2100, 2100))]),
}


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("name", GRAPHS)
def test_spectrum_matches_dense_decomposition(name, normalized):
    graph = sparse.csr_array(GRAPHS[name](np.random.default_rng(0)))
    count = sparse.csgraph.connected_components(graph)[0] + 5
    spectrum = compute_laplacian_spectrum(graph, count, normalized)
    connected_nodes = np.flatnonzero(graph.sum(axis=1))
    sqrt_masses = np.sqrt(spectrum.masses[connected_nodes])
    dense_laplacian = (
        sparse.csgraph.laplacian(graph[connected_nodes][:, connected_nodes].toarray())
        / sqrt_masses
        / sqrt_masses[:, None]
    )
    scale = dense_laplacian.diagonal().mean()
    expected = np.append(
        np.zeros(graph.shape[0] - len(connected_nodes)), np.linalg.eigvalsh(dense_laplacian)
    )[:count]
    np.testing.assert_allclose(spectrum.eigenvalues, expected, rtol=2e-3, atol=1e-9 * scale)
    assert not spectrum.eigenvalues[: spectrum.n_connected_components].any()
    last_vectors = spectrum.eigenvectors[:, -8:] * np.sqrt(spectrum.masses)[:, None]
    np.testing.assert_allclose(last_vectors.T @ last_vectors, np.eye(last_vectors.shape[1]), atol=1e-6)
    np.testing.assert_allclose(
        last_vectors[connected_nodes].T @ dense_laplacian @ last_vectors[connected_nodes],
        np.diag(spectrum.eigenvalues[-8:]),
        atol=1e-7 * scale,
    )


def test_path_graph_has_analytic_eigenvalues_for_any_thread_count():
    with use_threads(1):
        single_threaded = compute_laplacian_spectrum(make_path_graph(8000), 6, normalized=False)
    np.testing.assert_allclose(
        single_threaded.eigenvalues, 2 - 2 * np.cos(np.pi * np.arange(6) / 8000), rtol=1e-4
    )
    with use_threads(3):
        np.testing.assert_array_equal(
            compute_laplacian_spectrum(make_path_graph(8000), 6, False).eigenvectors,
            single_threaded.eigenvectors,
        )


def test_components_are_ordered_by_mass():
    spectrum = compute_laplacian_spectrum(
        sparse.block_diag([make_path_graph(3), make_path_graph(9), make_path_graph(5)]), 2
    )
    assert spectrum.component_labels.tolist() == [2] * 3 + [0] * 9 + [1] * 5
    np.testing.assert_array_equal(spectrum.eigenvectors > 0, spectrum.component_labels[:, None] == [0, 1])


@pytest.mark.parametrize("size", [50, 300])
def test_distant_outlier_is_embedded_with_its_neighbors(size):
    points = np.vstack([[[-11.0, -11.0]], make_blobs(np.random.default_rng(0), 2, size, 4)])
    fiedler_vector = compute_laplacian_spectrum(make_gaussian_affinity(points), 2).eigenvectors[:, 1]
    assert fiedler_vector[0] == pytest.approx(np.median(fiedler_vector[1 : size + 1]), rel=0.2)


def test_stored_zero_is_not_an_edge():
    graph = make_path_graph(6)
    graph[2, 3] = graph[3, 2] = 0
    assert compute_laplacian_spectrum(graph, 3).n_connected_components == 2

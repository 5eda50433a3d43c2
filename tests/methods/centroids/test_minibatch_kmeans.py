import numpy as np
import pytest
from methods.centroids.synthetic_blobs import THREE_BLOBS
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from covey.methods.centroids import kmeans, minibatch_kmeans

KMEANS, MINIBATCH = kmeans.METHOD, minibatch_kmeans.METHOD


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_minibatch_steps_match_scikit_learn(container):
    rng, params = np.random.default_rng(0), minibatch_kmeans.Params(init=THREE_BLOBS[::60])
    reference = MiniBatchKMeans(5, init=params.init, n_init=1, reassignment_ratio=0)
    state = minibatch_kmeans.initialize_state(THREE_BLOBS, np.ones(300), 5, params, rng)
    for _ in range(10):
        batch, weights = THREE_BLOBS[rng.integers(300, size=40)], rng.random(40)
        reference.partial_fit(batch, sample_weight=weights)
        state = minibatch_kmeans.run_minibatch_step(state, container(batch), weights, params, rng)
    np.testing.assert_allclose(state.centers, reference.cluster_centers_)


def test_minibatch_reassigns_low_count_center():
    rng, params = np.random.default_rng(0), minibatch_kmeans.Params(reassignment_ratio=0.01)
    state = minibatch_kmeans.MiniBatchState(np.array([[0.0, 0], [5, 5], [900, 900]]), np.zeros(3))
    assert (
        minibatch_kmeans.run_minibatch_step(state, THREE_BLOBS, np.ones(300), params, rng).centers.max() < 20
    )


def test_minibatch_inertia_is_near_kmeans_with_skewed_weights():
    weights = np.random.default_rng(0).integers(5, size=300)
    weights[[5, 150, 250]] = 2000
    kmeans_inertia = KMEANS.fit_rows(THREE_BLOBS, weights, n_clusters=5, n_init=5).facts["inertia"]
    assert (
        MINIBATCH.fit_rows(THREE_BLOBS, weights, n_clusters=5, batch_size=32).facts["inertia"]
        < 1.15 * kmeans_inertia
    )


def test_minibatch_equals_kmeans_if_data_fits_in_one_batch():
    fit, kmeans_fit = (
        MINIBATCH.fit_rows(THREE_BLOBS, init=THREE_BLOBS[:5]),
        KMEANS.fit_rows(THREE_BLOBS, init=THREE_BLOBS[:5], tol=0),
    )
    assert np.array_equal(fit.centers, kmeans_fit.centers)

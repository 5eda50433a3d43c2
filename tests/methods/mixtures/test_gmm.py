import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from covey.exceptions import InputError
from covey.methods.mixtures.em import fit_mixture
from covey.methods.mixtures.gmm import METHOD

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


def make_overlapping_blobs(n, d, k=3):
    rng = np.random.default_rng(d)
    labels = np.arange(n) % k
    centers = rng.normal(size=(k, d)) * 3 / np.sqrt(d)
    return (centers[labels] + rng.normal(size=(n, d))) @ (np.eye(d) + rng.normal(size=(d, d)) / d), labels


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(("n", "d"), [(200, 1), (17_000, 2), (700, 7)])
def test_em_matches_scikit_learn_from_same_initialization(covariance_type, n, d):
    points, _ = make_overlapping_blobs(n, d)
    precisions = {
        "full": np.eye(d) * [[[1]], [[2]], [[3]]],
        "tied": np.eye(d) + 0.5,
        "diag": np.full((3, d), 2),
    }
    params = {
        "covariance_type": covariance_type,
        "reg_covar": 1e-6,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": points[:3],
        "precisions_init": precisions.get(covariance_type, [1.0, 2.0, 3.0]),
    }
    reference, fit = GaussianMixture(3, **params).fit(points), METHOD.fit_rows(points, **params)
    np.testing.assert_array_equal(fit.labels, reference.predict(points))
    np.testing.assert_allclose(fit.centers, reference.means_, atol=1e-8)
    np.testing.assert_allclose(fit.memberships, reference.predict_proba(points), atol=1e-8)
    np.testing.assert_allclose(fit.predictor.compute_log_density(points), reference.score_samples(points))
    for name, values in fit.per_cluster.items():
        is_shared = covariance_type == "tied" and name != "weights"
        np.testing.assert_allclose(
            values[0] if is_shared else values, getattr(reference, f"{name}_"), atol=1e-7
        )
    for name in ("converged", "n_iter", "lower_bound"):
        assert fit.facts[name] == pytest.approx(getattr(reference, f"{name}_"))
    assert (fit.facts["bic"], fit.facts["aic"]) == pytest.approx(
        (reference.bic(points), reference.aic(points))
    )


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_weights_are_equivalent_to_duplicate_rows(covariance_type):
    points, labels = make_overlapping_blobs(300, 3)
    multiplicities = np.arange(300) % 4 + 1
    weighted = fit_mixture(points, multiplicities, labels, covariance_type)
    repeated = fit_mixture(
        points.repeat(multiplicities, axis=0),
        np.ones(multiplicities.sum()),
        labels.repeat(multiplicities),
        covariance_type,
    )
    np.testing.assert_allclose(weighted.gaussians.covariances, repeated.gaussians.covariances)
    assert weighted.bic == pytest.approx(repeated.bic)


@pytest.mark.parametrize("init_method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_init_method_reaches_maximum_likelihood(init_method):
    points = np.random.default_rng(0).normal(np.arange(200) % 2 * 8)
    fit = METHOD.fit_rows(points, n_clusters=2, init_params=init_method, n_init=3, tol=0, max_iter=400)
    np.testing.assert_allclose(np.sort(fit.centers[:, 0]), [0, 8], atol=0.3)


def test_larger_n_init_never_lowers_likelihood():
    points, _ = make_overlapping_blobs(300, 2, k=8)
    fits = [
        METHOD.fit_rows(points, n_clusters=8, init_params="random_from_data", n_init=n) for n in (1, 3, 9)
    ]
    first, second, third = (fit.facts["log_likelihood"] for fit in fits)
    assert first <= second <= third
    assert first < third


def test_initial_means_determine_label_order():
    points = np.random.default_rng(0).normal(np.repeat([0, 10], [20, 200]))
    assert list(np.bincount(METHOD.fit_rows(points, means_init=[[1], [8]]).labels)) == [20, 200]


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_covariance_type_is_selected_with_n_clusters(covariance_type):
    shear = np.array([[1, 0.9], [0, 0.5]])
    shapes = {
        "full": [shear, shear * (1, -1)],
        "tied": [shear, shear],
        "diag": [np.diag([1, 2]), np.diag([2, 1])],
        "spherical": [np.eye(2), 2 * np.eye(2)],
    }
    noise = np.random.default_rng(0).normal(size=(2, 400, 2))
    fit = METHOD.fit_rows(
        np.r_[noise[0] @ shapes[covariance_type][0], noise[1] @ shapes[covariance_type][1] + 20]
    )
    assert (fit.params["covariance_type"], fit.n_clusters) == (covariance_type, 2)


def test_high_dimensional_rows_do_not_become_singleton_components():
    rng = np.random.default_rng(0)
    heavy_tailed = rng.standard_t(3, (300, 1)) * rng.normal(size=(300, 40))
    assert METHOD.fit_rows(heavy_tailed).n_clusters < 15


def test_diagonal_covariance_storage_is_linear_in_features():
    fit = METHOD.fit_rows(
        np.random.default_rng(0).normal(size=(40, 6_000)), n_clusters=2, covariance_type="diag"
    )
    assert fit.predictor.covariances.shape == (2, 6_000)


def test_non_convergence_is_reported():
    fit = METHOD.fit_rows(make_overlapping_blobs(300, 2)[0], n_clusters=3, max_iter=1)
    assert not fit.facts["converged"]
    assert "not converged" in str(fit.notes[-1])


@pytest.mark.parametrize(
    ("data", "params", "message"),
    [
        (np.eye(3), {"n_clusters": 2, "reg_covar": 0}, "singular covariance"),
        (np.eye(3), {"n_clusters": 2, "reg_covar": 0, "covariance_type": "diag"}, "singular covariance"),
        (np.eye(3), {"n_clusters": 2, "means_init": np.eye(3)}, "has 3 components"),
        (np.eye(3), {"means_init": np.eye(2)}, "must have the shape"),
        (np.eye(3), {"weights_init": [0.5, 0.6]}, "sum to 1"),
        (np.eye(3), {"precisions_init": -np.eye(3)[None]}, "positive definite"),
        (np.eye(3, 6_000), {"n_clusters": 2}, "covariance_type=.diag."),
        (np.arange(30_000), {"n_clusters": 20_000}, "memberships"),
    ],
)
def test_invalid_parameters_raise_input_error(data, params, message):
    with pytest.raises(InputError, match=message):
        METHOD.fit_rows(data, **params)


@pytest.mark.parametrize(("shape", "d"), [("heavy tails", 2), ("heavy tails", 6), ("squares", 2)])
def test_non_gaussian_clusters_are_counted_once(shape, d):
    rng, true_labels = np.random.default_rng(0), np.arange(3000) % 4
    tails = rng.normal(size=(3000, d)) / np.sqrt(rng.chisquare(5, (3000, 1)) / 5)
    rows = tails if shape == "heavy tails" else rng.uniform(-2, 2, (3000, d))
    rows[:, :2] += 25 * np.c_[true_labels % 2, true_labels // 2]
    fit, bic_fit = METHOD.fit_rows(rows), METHOD.fit_rows(rows, n_clusters=range(1, 13))
    assert fit.curve.score == "ICL"
    assert 4 <= fit.n_clusters <= 5 < bic_fit.n_clusters  # one broad component may absorb all outliers
    assert np.bincount(fit.labels)[:4].min() > 700

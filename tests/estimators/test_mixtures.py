import numpy as np
import pytest
from sklearn import mixture
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from covey import BlockGibbs, CollapsedGibbs, DirichletProcessMixture, GaussianMixture

CENTERS = np.array([(0, 0), (10, 0), (0, 10)])
X, TRUTH = make_blobs([120, 100, 80], centers=CENTERS, random_state=0)
OVERLAPPING = make_blobs([80, 100, 120], centers=CENTERS, cluster_std=3, random_state=0)[0]
PRECISIONS = {"full": [np.eye(2)] * 3, "tied": np.eye(2), "diag": np.ones((3, 2)), "spherical": np.ones(3)}


def make_init_params(covariance_type):
    given = {
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": CENTERS + 2.0,
        "precisions_init": PRECISIONS[covariance_type],
    }
    return {"n_components": 3, "covariance_type": covariance_type, **given}


@pytest.mark.parametrize("covariance_type", PRECISIONS)
def test_matches_sklearn_from_same_init(covariance_type):
    model, reference = (
        cls(**make_init_params(covariance_type)).fit(OVERLAPPING)
        for cls in (GaussianMixture, mixture.GaussianMixture)
    )
    for name in (name for name in vars(reference) if name.endswith("_")):
        np.testing.assert_allclose(getattr(model, name), getattr(reference, name), 1e-7, 1e-10, err_msg=name)
        assert np.shape(getattr(model, name)) == np.shape(getattr(reference, name))
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(
            getattr(model, name)(X), getattr(reference, name)(X), 1e-7, 1e-10, err_msg=name
        )


@pytest.mark.parametrize("covariance_type", PRECISIONS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_start_steps_equal_one_fit(covariance_type):
    whole = GaussianMixture(**make_init_params(covariance_type)).fit(OVERLAPPING)
    stepped = GaussianMixture(**make_init_params(covariance_type), max_iter=1, warm_start=True)
    converged = [stepped.fit(OVERLAPPING).converged_ for _ in range(whole.n_iter_)]
    assert converged == [False] * (whole.n_iter_ - 1) + [True]
    np.testing.assert_allclose(stepped.covariances_, whole.covariances_)


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GaussianMixture(3, max_iter=1).fit(OVERLAPPING)


@pytest.mark.parametrize(
    "rows", [X * 1e-6, X * 1e-4, X * 2e-3, X * 3e-3, X[:, [0, 0, 1]] * 1e3, X[:, [0, 0, 1]] * 1e6, X + 1.7e9]
)
def test_default_reg_covar_adapts_to_scale(rows):
    assert adjusted_rand_score(GaussianMixture(3).fit_predict(rows), TRUTH) == 1


def test_reg_covar_is_kept_on_ordinary_data_or_when_explicit():
    assert GaussianMixture().fit(np.insert(X, 0, 0.1, axis=1)).covariances_[0, 0, 0] == pytest.approx(1e-6)
    assert GaussianMixture(reg_covar=2.0).fit(X * 1e-6).covariances_[0, 0, 0] == pytest.approx(2)


def test_n_components_and_covariance_type_are_selected():
    model = GaussianMixture("auto", covariance_type="auto").fit(X)
    assert model.n_components_ == 3 and model.covariance_type_ in ("spherical", "tied")
    assert np.array_equal(model.predict(X), model.labels_)
    search = GridSearchCV(GaussianMixture(), {"n_components": [1, 3]}, cv=2)
    assert search.fit(X).best_params_ == {"n_components": 3}


def test_invalid_count_error_names_n_components():
    with pytest.raises(ValueError, match="n_components must be"):
        GaussianMixture(0).fit(X)
    with pytest.raises(ValueError, match="n_samples=2 should be >= n_components=3"):
        GaussianMixture(3).fit(X[:2])


@pytest.mark.parametrize("covariance_type", PRECISIONS)
def test_mixture_can_be_constructed_from_attributes(covariance_type):
    reference = mixture.GaussianMixture(**make_init_params(covariance_type)).fit(OVERLAPPING)
    model = GaussianMixture(3, covariance_type=covariance_type)
    model.weights_ = reference.weights_
    model.means_ = reference.means_
    model.covariances_ = reference.covariances_
    np.testing.assert_allclose(model.score_samples(X), reference.score_samples(X))
    with pytest.raises(ValueError, match="2 columns"):
        model.predict(X[:, :1])


@pytest.mark.parametrize("covariance_type", PRECISIONS)
def test_samples_follow_components(covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type).fit(X)
    points, labels = model.sample(6000)
    assert (np.diff(labels) >= 0).all() and (model.predict(points) == labels).mean() > 0.999
    np.testing.assert_allclose(np.bincount(labels) / 6000, model.weights_, atol=0.03)
    np.testing.assert_allclose((points - model.means_[labels]).std(), 1, atol=0.1)


def test_sample_repeats_only_with_seed():
    unseeded = GaussianMixture().fit(X)
    seeded = GaussianMixture(random_state=0).fit(X)
    first = unseeded.sample()[0]
    assert not np.array_equal(first, unseeded.sample()[0])
    assert np.array_equal(first, unseeded.fit(X).sample()[0])
    assert np.array_equal(seeded.sample()[0], seeded.sample()[0])


@pytest.mark.parametrize("cls", [BlockGibbs, CollapsedGibbs, DirichletProcessMixture])
def test_gibbs_estimators_score_predict_and_sample(cls):
    model = cls(n_sweeps=30).fit(X)
    assert adjusted_rand_score(model.labels_, TRUTH) == 1 and len(model.log_likelihood_trace_) == 30
    np.testing.assert_allclose(model.means_, CENTERS, atol=0.4)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.labels_)
    assert model.score(X) == pytest.approx(GaussianMixture(3).fit(X).score(X), abs=0.02)
    points, labels = model.sample(50)
    assert np.array_equal(model.predict(points), labels)


def test_predict_agrees_with_labels_on_a_remote_row():
    rows = np.vstack([X, [1e4, 1e4]])
    model = GaussianMixture(n_components="auto").fit(rows)
    assert model.labels_[-1] == -1
    np.testing.assert_array_equal(model.predict(rows), model.labels_)

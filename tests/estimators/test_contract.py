"""Contract tests that run on every estimator in `covey.estimators.__all__`."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.mixture
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import covey
from covey import estimators
from covey.methods import registry

CLASSES = [getattr(estimators, name) for name in estimators.__all__]
X, TRUTH = make_blobs([50, 40, 30], centers=[(0, 0), (10, 0), (0, 10)], random_state=0)

parametrize_classes = pytest.mark.parametrize("cls", CLASSES)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_estimator(cls, **params):
    """Construct `cls` with those of `params` that it accepts, and with short Markov chains."""
    names = inspect.signature(cls).parameters
    return cls(**{name: value for name, value in {"n_sweeps": 6, **params}.items() if name in names})


def make_three_cluster_estimator(cls):
    return make_estimator(cls, n_clusters=3, n_components=3)


def get_sklearn_class(cls):
    return getattr(sklearn.cluster, cls.__name__, None) or getattr(sklearn.mixture, cls.__name__, None)


@estimator_checks.parametrize_with_checks([make_estimator(cls) for cls in CLASSES])
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@parametrize_classes
def test_feature_names_are_consistent(cls):
    estimator_checks.check_dataframe_column_names_consistency(cls.__name__, make_estimator(cls))


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if hasattr(cls, "transform")])
@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_transformer_output_names(cls, check):
    check(cls.__name__, make_estimator(cls, n_clusters=2))


def test_every_method_has_one_estimator():
    assert sorted(cls._method.name for cls in CLASSES) == sorted(registry.METHODS)


@parametrize_classes
def test_estimator_is_exported_typed_and_documented(cls):
    assert getattr(covey, cls.__name__) is cls and cls.__name__ in dir(covey)
    assert all(
        parameter.annotation is not parameter.empty
        for parameter in inspect.signature(cls).parameters.values()
    )
    assert not cls.__doc__.startswith(f"{cls.__name__}(")  # the default docstring of a dataclass
    assert all(f"\n{name} : " in cls.__doc__ for name in inspect.signature(cls).parameters)


@parametrize_classes
def test_all_method_parameters_are_forwarded(cls):
    assert cls()._get_method_params(X, None).keys() == cls._method.parameters.keys()


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if not get_sklearn_class(cls)])
def test_defaults_match_method_without_sklearn_equivalent(cls):
    fixed = {"resolution": 1.0} if issubclass(cls, covey.Louvain) else {}  # as modularity is defined
    assert cls._method.validate_params(cls()._get_method_params(X, None)) == cls._method.params_class(**fixed)


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if get_sklearn_class(cls)])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_signature_and_attributes_cover_sklearn(cls):
    model = inspect.signature(cls).parameters
    reference = inspect.signature(get_sklearn_class(cls)).parameters
    for name, parameter in reference.items():
        assert model[name].kind == parameter.kind, name
        assert parameter.default in (model[name].default, "warn", "deprecated"), name
    fitted, peer = cls().fit(X), get_sklearn_class(cls)().fit(X)
    public = [name for name in dir(peer) if not name.startswith("_")]
    assert [name for name in public if not hasattr(fitted, name)] == []


@parametrize_classes
def test_result_matches_cluster_function(cls):
    model = make_three_cluster_estimator(cls)
    weights = np.arange(len(X)) % 3
    labels = model.fit_predict(X, None, weights)
    result = covey.cluster(X, cls._method.name, sample_weight=weights, **model._get_method_params(X, weights))
    assert np.array_equal(labels, result.labels) and np.array_equal(model.predict(X), labels)
    assert model.n_clusters_ == result.n_clusters and np.array_equal(model.confidence_, result.confidence)


@parametrize_classes
def test_grid_search_over_pipeline(cls):
    pipeline = make_pipeline(StandardScaler(), make_three_cluster_estimator(cls))
    grid = {"standardscaler__with_std": [True, False]}
    frame = pd.DataFrame(X, columns=["a", "b"])
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2, error_score="raise")
    labels = search.fit(frame, TRUTH).predict(frame)
    assert adjusted_rand_score(TRUTH, labels) > 0.5
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(frame), labels)
    assert np.array_equal(clone(search.best_estimator_).fit_predict(frame), labels)


@parametrize_classes
def test_refit_clears_previous_state(cls):
    refitted = make_three_cluster_estimator(cls).fit(pd.DataFrame(X[:60], columns=["a", "b"])).fit(X)
    fresh = make_three_cluster_estimator(cls).fit(X)
    assert vars(refitted).keys() == vars(fresh).keys()
    for name, value in vars(fresh).items():
        if isinstance(value, np.ndarray | float | int):
            np.testing.assert_array_equal(getattr(refitted, name), value, name)


def test_failed_fit_leaves_estimator_unfitted():
    model = covey.KMeans(3).fit(X).set_params(tol=-1)
    with pytest.raises(ValueError, match="tol must be"):
        model.fit(X[:, :1])
    with pytest.raises(NotFittedError):
        model.predict(X[:, :1])


def test_missing_sklearn_error_names_install_command():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from covey import *\n"
        "import covey; print(cluster.__name__); covey.KMeans"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "cluster\n" and process.stderr.rstrip().endswith(' "scikit-learn>=1.6"')

"""The base classes of the estimators. `auto.py` is a minimal example of a subclass.

An estimator declares its parameters as annotated fields. Those that its method also declares are passed
to the method, which validates them. The fit's results become attributes with a trailing underscore. Where
scikit-learn's names or shapes differ from the method's, override `_get_method_params` or
`_get_fitted_attributes`.
"""

import numbers
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from covey.diagnostics import Option
from covey.estimators.docstrings import build_docstring
from covey.estimators.edited_centers import build_predictor
from covey.exceptions import InputError, label_error_rows
from covey.methods.core import Assignment, Curve, FitResult, Method, Predictor
from covey.runtime import FloatArray, IntArray, Monitor, use_monitor, use_threads
from covey.spatial.sparse import Points
from covey.stats.index_alignment import find_permutation, get_index
from covey.stats.sample import validate_points
from covey.stats.sample_weights import validate_sample_weights

type Auto = Literal["auto"]
type NClusters = int | range | Auto
type Seed = int | np.random.RandomState | np.random.Generator | None

IGNORED_PARAMETER = "ignored; accepted for compatibility with scikit-learn"


@dataclass_transform(eq_default=False)
def bind_method[E: Estimator](method: Method[Any], /, **descriptions: str) -> Callable[[type[E]], type[E]]:
    """Bind an estimator class to `method`, and generate its `__init__` and Parameters section.

    `descriptions` documents the parameters that the method lacks or interprets differently.
    """

    def bind_class(cls: type[E]) -> type[E]:
        cls._method = method
        cls = dataclass(eq=False, repr=False)(cls)
        cls.__doc__ = build_docstring(cls, method, descriptions)
        return cls

    return bind_class


class Estimator(BaseEstimator):  # type: ignore[misc]
    _method: ClassVar[Method[Any]]
    _accepts_sparse: ClassVar[bool] = True  # sparse input is densified if the method requires it
    _warns_unconverged: ClassVar[bool] = True
    _fitted_centers: FloatArray | None = None

    labels_: IntArray
    n_clusters_: int
    confidence_: FloatArray
    params_: dict[str, Any]
    curve_: Curve | None
    notes_: tuple[str, ...]

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`, without preprocessing.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to cluster.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of w is equivalent to w copies of the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        with label_error_rows(get_index(X)):
            rows = self._validate_rows(X, reset=True)
            try:
                weights = validate_sample_weight(sample_weight, rows, X)
                params = self._get_method_params(rows, weights)
                with self._use_runtime_options():
                    fit = self._fit_method(rows, weights, params)
            finally:
                self._clear_fit()
        for name, value in self._get_fitted_attributes(fit).items():
            setattr(self, f"{name}_", value)
        self._fitted_predictor = fit.predictor
        self._fitted_centers = fit.centers
        requested_count = params.get("n_clusters")
        has_too_few_clusters = isinstance(
            requested_count, numbers.Integral
        ) and fit.predictor.n_clusters < int(requested_count)
        is_unconverged = self._warns_unconverged and not fit.facts.get("converged", True)
        if fit.notes and (has_too_few_clusters or is_unconverged):
            warnings.warn(" ".join(self.notes_), ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> IntArray:
        """Call `fit` and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> IntArray:
        """Return the cluster of each row of `X`, or -1 for noise. Fitted rows get their `labels_`."""
        with label_error_rows(get_index(X)):
            return self._assign_rows(X).labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_predictor")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        return tags

    def _validate_rows(self, X: Any, reset: bool = False) -> Points:
        """Convert `X` to the method's input. Unless `reset`, it must have the fitted columns."""
        if not reset:
            check_is_fitted(self)
        sparse_format = "csr" if self._accepts_sparse else False
        array = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=sparse_format,
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
        )
        try:
            return validate_points(array, self._method.accepts_sparse)
        except InputError:
            assert_all_finite(array, input_name="X")  # raises scikit-learn's message for NaN and infinity
            raise

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        """Return the keyword arguments for the method."""
        params = {name: getattr(self, name) for name in self._method.parameters if hasattr(self, name)}
        if "random_state" in params:
            params["random_state"] = resolve_seed(params["random_state"])
        return params

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        validate_row_count(rows, params.get("n_clusters"))
        return self._method.fit_rows(rows, weights, **params)

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        """Return the fitted attributes, keyed by name without the trailing underscore."""
        center_attributes = {} if fit.centers is None else {"cluster_centers": fit.centers.copy()}
        return {
            **fit.facts,
            **fit.per_point,
            **{name: values.copy() for name, values in fit.per_cluster.items()},
            **center_attributes,
            "labels": fit.labels,
            "n_clusters": fit.n_clusters,
            "confidence": fit.confidence,
            "params": dict(fit.params),
            "curve": fit.curve,
            "notes": tuple(map(str, fit.notes)),
        }

    def _get_predictor(self) -> Predictor:
        if self._fitted_centers is None or not self._has_edited_centers:
            return self._fitted_predictor
        return build_predictor(self._fitted_predictor, self._fitted_centers, self.cluster_centers_)

    @property
    def _has_edited_centers(self) -> bool:
        if self._fitted_centers is None:
            return False
        return not np.array_equal(self.cluster_centers_, self._fitted_centers, equal_nan=True)

    def _assign_rows(self, X: Any) -> Assignment:
        rows = self._validate_rows(X)
        with self._use_runtime_options():
            return self._get_predictor().assign(rows)

    def _get_cluster_order(self, n_clusters: int) -> IntArray:
        """Return the cluster order that broke ties in the fit, for a predictor rebuilt from attributes."""
        labels = self._fitted_predictor.labels if hasattr(self, "_fitted_predictor") else ()
        return np.asarray(labels) if len(labels) == n_clusters else np.arange(n_clusters)

    def _clear_fit(self) -> None:
        """Delete the previous fit, except the column metadata that `_validate_rows` has just set."""
        for name in vars(self).keys() - {"n_features_in_", "feature_names_in_"}:
            if name in ("_fitted_predictor", "_fitted_centers") or (
                name.endswith("_") and not name.startswith("_")
            ):
                delattr(self, name)

    @contextmanager
    def _use_runtime_options(self) -> Iterator[None]:
        monitor = Monitor(_print_progress) if getattr(self, "verbose", 0) else None
        with use_threads(getattr(self, "n_jobs", None)), use_monitor(monitor):
            yield


class Clusterer(ClusterMixin, Estimator):  # type: ignore[misc]
    """The base of the estimators whose scikit-learn type is "clusterer"."""

    fit_predict = Estimator.fit_predict  # the mixin's signature lacks sample_weight


def resolve_seed(random_state: Seed) -> Any:
    """Convert `random_state` to a seed: 0 for None, and a new draw from a generator."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return 0 if random_state is None else random_state


def validate_sample_weight(sample_weight: Any, rows: Points, X: Any) -> FloatArray | None:
    """Match weights to rows by position, as scikit-learn does. Reject a permutation of the index of `X`."""
    index, weight_index = get_index(X), get_index(sample_weight)
    has_other_index = index is not None and weight_index is not None and not index.equals(weight_index)
    if has_other_index and find_permutation(weight_index, index) is not None:
        raise InputError(
            "sample_weight has the index of X in another order, and estimators match rows by position. "
            "Pass sample_weight.loc[X.index] to match by index, or sample_weight.to_numpy()."
        )
    n_rows = rows.shape[0]
    is_scalar = isinstance(sample_weight, numbers.Real)
    return validate_sample_weights(np.full(n_rows, sample_weight) if is_scalar else sample_weight, n_rows)


def validate_row_count(rows: Points, n_clusters: object, name: str = "n_clusters") -> None:
    if isinstance(n_clusters, numbers.Integral) and rows.shape[0] < int(n_clusters):
        raise InputError(
            t"n_samples={rows.shape[0]} should be >= {Option(name, n_clusters)}. "
            t"Pass more rows, request fewer clusters, or set {Option(name, 'auto')}."
        )


def _print_progress(stage: str, done: int, total: int | None) -> None:
    print(f"{stage}: {done}" + ("" if total is None else f" of {total}"))

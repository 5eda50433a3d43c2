"""The estimator for `latent-class`."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.diagnostics import Option
from covey.estimators.base import Clusterer, NClusters, Seed, bind_method, validate_sample_weight
from covey.exceptions import InputError
from covey.methods import latent_class
from covey.methods.core import FitResult
from covey.runtime import FloatArray


@bind_method(
    latent_class.METHOD,
    categorical_features="the indices of the columns that hold category codes. Binary and one-hot columns "
    "are categorical without it",
)
class LatentClass(Clusterer):
    """Latent class analysis: a mixture over categorical and numeric columns. NaN is a missing value.

    Attributes
    ----------
    weights_ : ndarray of shape (n_clusters,)
        The share of each class.
    means_ : ndarray of shape (n_clusters, n_encoded_features)
        Each class's mean in the other columns, and then its probability of each of `categories_`.
    categories_ : list of ndarray
        The codes in each of `categorical_features`. Another code counts as missing.
    log_likelihood_, bic_ : float
        The log-likelihood of the fitted rows, and the Bayesian information criterion.
    n_iter_ : int
        The number of iterations run.

    Examples
    --------
    >>> import covey
    >>> X = [[1.0, 0], [1.2, 0], [0.9, 1], [8.0, 2], [8.3, 2]]
    >>> covey.LatentClass(2, categorical_features=[1]).fit(X).predict([[float("nan"), 2]]).tolist()
    [1]
    """

    _accepts_sparse = False

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    categorical_features: ArrayLike | None = None
    n_init: int = 6
    tol: float = 1e-5
    max_iter: int = 500
    random_state: Seed = None
    n_jobs: int | None = None

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the membership probabilities, of shape (n_samples, n_clusters)."""
        return np.asarray(self._assign_rows(X).memberships)

    def score_samples(self, X: Any) -> FloatArray:
        """Return the log-likelihood of the observed values in each row of `X`."""
        rows = self._validate_rows(X)
        assert isinstance(self._fitted_predictor, latent_class.LatentClassPredictor)
        with self._use_runtime_options():
            return self._fitted_predictor.compute_posterior(rows)[1]

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the rows of `X`."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=validate_sample_weight(sample_weight, scores, X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_rows(self, X: Any, reset: bool = False) -> FloatArray:
        if not reset:
            check_is_fitted(self)
        rows = validate_data(self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite="allow-nan")
        if reset:
            self._categorical_indices = self._validate_categorical_features(rows.shape[1])
            columns = rows.T[self._categorical_indices]
            self._categories = [np.unique(column[~np.isnan(column)]) for column in columns]
        if not self._categories:
            return np.asarray(rows)
        blocks = [np.delete(rows, self._categorical_indices, axis=1)]
        for column, categories in zip(rows.T[self._categorical_indices], self._categories, strict=True):
            indicators = column[:, None] == categories
            blocks.append(np.where(indicators.any(axis=1, keepdims=True), indicators, np.nan))
        return np.hstack(blocks)

    def _validate_categorical_features(self, column_count: int) -> list[int]:
        indices = np.atleast_1d([] if self.categorical_features is None else self.categorical_features)
        are_valid = indices.dtype.kind in "iu" and np.isin(indices, range(column_count)).all()
        if indices.size and not (are_valid and indices.shape == np.unique(indices).shape):
            raise InputError(
                t"{Option('categorical_features')} must list distinct column indices from 0 to "
                t"{column_count - 1}; got {self.categorical_features!r}."
            )
        return list(indices.tolist())

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes = super()._get_fitted_attributes(fit)
        attributes["means"] = attributes.pop("cluster_centers")
        return attributes | {"categories": self._categories}

    def _get_predictor(self) -> Any:
        return self._fitted_predictor

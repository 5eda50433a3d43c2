"""The base of the estimators that take a `metric`."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.api import Result
from covey.diagnostics import Option
from covey.embeddings import PCAProjection
from covey.estimators.base import Clusterer, validate_row_count
from covey.estimators.sklearn_compat import SCIPY_METRICS, ScipyMetricAdapter
from covey.estimators.sklearn_warnings import emit_warning
from covey.estimators.sparse_distances import assign_sparse_rows, make_sparse_sample
from covey.exceptions import InputError
from covey.io.column_names import make_default_names
from covey.methods.core import Assignment, FitResult, NearestNeighborPredictor
from covey.pipeline.array_dataset import ArrayDataset
from covey.pipeline.dataset import PreparedData
from covey.pipeline.predict import FittedModel
from covey.preprocessing.encoder import make_unscaled_encoder
from covey.preprocessing.fitting import fit_preprocessor
from covey.preprocessing.preprocessor import Preprocessor
from covey.runtime import BoolArray, FloatArray, make_unknown_name_error
from covey.spatial.distances import EARTH_RADIUS_KM, Distance
from covey.spatial.sparse import Points, is_sparse
from covey.stats.sample import Sample

# These metrics are computed by transforming the rows before the method runs.
_TRANSFORMING_METRICS = ("mahalanobis", "cosine", "haversine", "gower")
_METRIC_PARAM_NAMES = {"minkowski": ["p"], "mahalanobis": ["V", "VI"], "seuclidean": ["V"]}


class MetricClusterer(Clusterer):
    """Handles the field `metric`, and `p` and `metric_params` if the estimator declares them.

    As in scikit-learn, haversine uses radians, and Mahalanobis accepts "V" or "VI". Parameters, centers
    and the curve are converted to the user's units; convert other distances with `_to_user_units`.
    """

    metric: str
    _accepts_sparse_distances: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        validate_row_count(rows, params.get("n_clusters"))
        if "p" in self._metric_params and getattr(self, "p", None) is not None:
            emit_warning(
                "Parameter p is found in metric_params, so the argument p is ignored.", SyntaxWarning
            )
        self._distance = self._resolve_distance()
        self._transformed_result: Result | None = None
        self._scipy_metric: ScipyMetricAdapter | None = None
        self._method.validate_distance(self._distance)
        if self._is_sparse_distance_matrix(rows):
            validated_params = self._method.validate_params(params)
            sample = make_sparse_sample(rows, weights)
            fit = self._fit_sparse_distances(sample, validated_params).relabel_by_size(sample.weights)
            return replace(fit, params={**vars(validated_params), **fit.params})
        if self._uses_scipy_metric:
            self._scipy_metric = ScipyMetricAdapter.from_rows(rows, self.metric, self._metric_params)
            rows = self._scipy_metric.compute_pairwise_distances()
        if self._distance.metric not in _TRANSFORMING_METRICS:
            return self._fit_untransformed(rows, weights, params)
        validated = self._method.validate_params(params)
        scaled_params = self._rescale_distance_params(
            {name: getattr(validated, name) for name in params}, self._unit_scale
        )
        rows = self._convert_to_degrees(rows)
        preprocessor = self._fit_preprocessor(rows)
        prepared = PreparedData(ArrayDataset(rows), preprocessor, preprocessor.transform(rows), weights)
        fit = prepared.fit_method(self._method, scaled_params)
        self._preprocessor = preprocessor
        self._transformed_result = Result(
            FittedModel(self._method.name, replace(fit, tree=None), preprocessor)
        )
        return self._convert_fit_to_radians(fit) if self._distance.metric == "haversine" else fit

    def _fit_untransformed(
        self, rows: Points, weights: FloatArray | None, params: dict[str, Any]
    ) -> FitResult:
        return self._method.fit_rows(rows, weights, self._distance, **params)

    def _fit_sparse_distances(self, sample: Sample, params: Any) -> FitResult:
        """Implemented by the estimators that set `_accepts_sparse_distances`."""
        raise NotImplementedError

    def _is_sparse_distance_matrix(self, X: Any) -> bool:
        return self.metric == "precomputed" and is_sparse(X)

    def _assign_rows(self, X: Any) -> Assignment:
        rows = self._validate_rows(X)
        if self._has_edited_centers and self._distance.metric != "euclidean":
            raise InputError(
                t"predict cannot use edited cluster_centers_ with {Option('metric', self.metric)}. "
                t"Restore them, or fit with {Option('metric', 'euclidean')}."
            )
        predictor = self._fitted_predictor
        if self._is_sparse_distance_matrix(rows) and isinstance(predictor, NearestNeighborPredictor):
            return assign_sparse_rows(predictor, rows)
        with self._use_runtime_options():
            if self._transformed_result:
                return self._transformed_result.assign(self._convert_to_degrees(rows))
            return self._get_predictor().assign(
                self._scipy_metric.compute_distances_to_fitted(rows) if self._scipy_metric else rows
            )

    def _validate_rows(self, X: Any, reset: bool = False) -> Points:
        if not self._is_sparse_distance_matrix(X):
            return super()._validate_rows(X, reset)
        if not self._accepts_sparse_distances:
            raise InputError(
                t"{Option('metric', 'precomputed')} requires a dense matrix with every distance."
            )
        if not reset:
            check_is_fitted(self)
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)

    def _transform_rows(self, rows: Points) -> tuple[Points, BoolArray]:
        """Return the points that the method received, and the mask of rows that have one."""
        if self._transformed_result is None:
            return rows, np.ones(rows.shape[0], dtype=bool)
        prepared = self._preprocessor.transform(self._convert_to_degrees(rows))
        return prepared.points, prepared.usable_mask

    def _to_user_units(self, distances: Any) -> Any:
        """Convert distances between transformed points to the units of the user's metric."""
        return self._distance.to_metric(distances) / self._unit_scale

    @property
    def _unit_scale(self) -> float:
        return EARTH_RADIUS_KM if self._distance.metric == "haversine" else 1.0

    @property
    def _metric_params(self) -> dict[str, Any]:
        return getattr(self, "metric_params", None) or {}

    @property
    def _uses_scipy_metric(self) -> bool:
        """Whether the method receives a distance matrix that SciPy computes."""
        return callable(self.metric) or self.metric in SCIPY_METRICS

    def _resolve_distance(self) -> Distance:
        if self._uses_scipy_metric and "precomputed" not in self._method.metrics:
            raise make_unknown_name_error(
                f"metric for {self._method.name} called", self.metric, self._method.metrics
            )
        if not callable(self.metric):
            default_names = ["w"] if self.metric in SCIPY_METRICS else []
            allowed_names = _METRIC_PARAM_NAMES.get(str(self.metric), default_names)
            for name in self._metric_params.keys() - allowed_names:
                raise make_unknown_name_error(
                    f"{self.metric} metric parameter", name, allowed_names or ["(it has none)"]
                )
        if self._uses_scipy_metric:
            return Distance("precomputed")
        p = self._metric_params.get("p", getattr(self, "p", None))
        return Distance.from_name(self.metric, p if self.metric == "minkowski" else None)

    def _fit_preprocessor(self, rows: Points) -> Preprocessor:
        if not self._metric_params:
            return replace(
                fit_preprocessor(rows, metric=self._distance.metric, keep_sparse=True)[0],
                load_imputation_neighbors=None,
            )
        name, matrix = next(iter(self._metric_params.items()))
        n_features = rows.shape[1]
        values, vectors = np.linalg.eigh(
            matrix if np.shape(matrix) == (n_features, n_features) else np.zeros((1, 1))
        )
        if not values[0] > 0:
            raise InputError(
                f"{name} must be a positive definite matrix of shape {(n_features, n_features)}."
            )
        axes = PCAProjection(np.asarray(rows.mean(axis=0)), vectors.T, values if name == "V" else 1 / values)
        return Preprocessor(
            make_unscaled_encoder(make_default_names(n_features)), "mahalanobis", n_features, components=axes
        )

    def _convert_to_degrees(self, rows: Points) -> Points:
        if self._distance.metric != "haversine":
            return rows
        if rows.shape[1] != 2 or (np.abs(rows).max(axis=0) > [np.pi / 2, 2 * np.pi]).any():
            raise InputError(
                t"{Option('metric', 'haversine')} requires latitude and longitude in radians, "
                t"as in scikit-learn. "
                t"Convert them with numpy.radians, or use covey.cluster for degrees and kilometers."
            )
        return np.degrees(rows)

    def _convert_fit_to_radians(self, fit: FitResult) -> FitResult:
        curve, declared = fit.curve, self._method.parameters
        if curve and curve.parameter in declared and declared[curve.parameter].is_distance:
            curve = replace(
                curve, values=curve.values / self._unit_scale, chosen=curve.chosen / self._unit_scale
            )
        centers = None if fit.centers is None else np.radians(fit.centers)
        return replace(
            fit,
            params=self._rescale_distance_params(fit.params, 1 / self._unit_scale),
            centers=centers,
            curve=curve,
        )

    def _rescale_distance_params(self, params: Any, factor: float) -> dict[str, Any]:
        distance_names = {
            name for name, parameter in self._method.parameters.items() if parameter.is_distance
        }
        return {
            name: value * factor if name in distance_names and isinstance(value, float) else value
            for name, value in params.items()
        }

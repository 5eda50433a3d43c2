"""The description of a method, and the input validation and row expansion around every fit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core.affinities import AffinityMatrix, validate_affinities
from covey.methods.core.fit_result import ClusterTree, FitResult, get_fill_value
from covey.methods.core.hierarchy import LinkageTree
from covey.methods.core.parameters import Parameter, get_declared_parameters, validate_parameters
from covey.methods.core.predictors import NearestNeighborPredictor
from covey.runtime import map_frames, use_single_threaded_blas
from covey.spatial.distances import EUCLIDEAN, EUCLIDEAN_METRICS, Distance
from covey.spatial.sparse import Points, take_rows
from covey.stats.sample import RowGatherer, Sample, validate_points
from covey.stats.sample_weights import validate_sample_weights


@dataclass(frozen=True)
class Method[Params]:
    name: str
    summary: str  # one line
    params_class: type[Params]
    fit: Callable[[Sample, Params], FitResult]
    strengths: str
    limits: str
    citation: str
    max_rows: int = 100_000_000
    accepts_sparse: bool = False  # else a sparse matrix is made dense
    metrics: tuple[str, ...] = EUCLIDEAN_METRICS  # or POINT_METRICS, or METRICS with precomputed too
    has_memberships: bool = False
    pictures: tuple[str, ...] = ()  # method-specific plots, besides the clusters and the curve
    curve_parameter: str | None = None  # the parameter that it chooses by a curve of scores
    accepts_graphs: bool = False  # it has the parameter `affinity`, and `fit` takes an AffinityMatrix
    accepts_similarities: bool = False  # a 0 in the matrix is a value, not a missing edge
    gather_rows: RowGatherer = take_rows  # gathers the distinct rows; an override can avoid the copy

    @property
    def parameters(self) -> dict[str, Parameter]:
        return get_declared_parameters(cast(type, self.params_class))

    def validate_params(self, given: Mapping[str, Any]) -> Params:
        if "n_clusters" in given and "n_clusters" not in self.parameters:
            raise InputError(
                f"{self.name} finds the number of clusters itself. "
                "Leave n_clusters out, or choose a method that takes it, such as auto or kmeans."
            )
        return self.params_class(**validate_parameters(self.parameters, given, self.name))

    def validate_distance(self, distance: Distance, others: Iterable[Method[Any]] = ()) -> None:
        """Raise InputError for an unsupported metric, and suggest those of `others` that support it."""
        if distance.metric not in self.metrics:
            alternatives = ", ".join(method.name for method in others if distance.metric in method.metrics)
            suggestion = f": {alternatives}" if alternatives else ""
            raise InputError(
                t"{self.name} cannot use {Option('metric', distance.metric)}; "
                t"it takes {', '.join(self.metrics)}. Choose one of those, or another method{suggestion}."
            )

    def fit_rows(
        self, data: Any, sample_weight: Any = None, distance: Distance = EUCLIDEAN, **given: Any
    ) -> FitResult:
        """Cluster an array. The fit follows the input rows, and its `params` lists every value used."""
        params = self.validate_params(given)
        self.validate_distance(distance)
        if given.get("affinity") == "precomputed":
            sample, zero_weight_rows = self._prepare_affinities(data, sample_weight), np.empty(0)
        else:
            sample, zero_weight_rows = self._prepare_sample(data, sample_weight, distance)
        expander = _RowExpander(sample, zero_weight_rows, vars(params))
        with (
            use_single_threaded_blas(),
            map_frames(lambda frame: replace(frame, labels=expander.expand_values(frame.labels, -1))),
        ):
            return expander(self.fit(sample, params))

    def _prepare_affinities(self, data: Any, sample_weight: Any) -> Any:
        """Return an AffinityMatrix, which has the `weights` and the row mappings of a Sample."""
        if sample_weight is not None:
            raise InputError("A graph's weights are those of its edges. Leave sample_weight out.")
        if isinstance(data, AffinityMatrix):
            return data
        return AffinityMatrix.from_matrix(validate_affinities(data), keep_zeros=self.accepts_similarities)

    def _prepare_sample(self, data: Any, sample_weight: Any, distance: Distance) -> tuple[Sample, Points]:
        """Return the sample, and the rows of weight 0 that it omits."""
        rows = validate_points(data, self.accepts_sparse and distance.is_euclidean)
        n_rows = rows.shape[0]
        if n_rows > self.max_rows:
            raise InputError(
                f"{self.name} takes at most {self.max_rows:,} rows, and there are {n_rows:,}. "
                "Fit a sample and predict the rest, or choose another method."
            )
        sample = Sample.from_rows(
            rows, validate_sample_weights(sample_weight, n_rows), distance, self.gather_rows
        )
        return sample, np.empty(0) if sample_weight is None else rows[sample.point_of_row < 0]


@dataclass(frozen=True)
class _RowExpander:
    """Turns a fit of the sample's points into a fit of the input rows."""

    sample: Sample
    zero_weight_rows: Points  # rows of weight 0, which are labeled by the predictor
    params: Mapping[str, Any]

    def __call__(self, fit: FitResult) -> FitResult:
        if not fit.keeps_order:
            fit = fit.relabel_by_size(self.sample.weights)
        predicted = (
            fit.predictor.assign(self.zero_weight_rows) if self.zero_weight_rows.shape[0] else (-1, 0.0, 0.0)
        )
        labels, confidence, memberships = predicted
        return fit.replace_fields(
            labels=self.expand_values(fit.labels, labels),
            confidence=self.expand_values(fit.confidence, confidence),
            memberships=None if fit.memberships is None else self.expand_values(fit.memberships, memberships),
            exemplars=None if fit.exemplars is None else self.sample.row_of_point[fit.exemplars],
            per_point={
                name: self.expand_values(values, get_fill_value(values))
                for name, values in fit.per_point.items()
            },
            params={**self.params, **fit.params},
            tree=fit.tree and _RowTree(fit.tree, self),
            hierarchy=fit.hierarchy and partial(self._build_row_hierarchy, fit.hierarchy),
        )

    def _build_row_hierarchy(self, build_point_hierarchy: Callable[[], LinkageTree]) -> LinkageTree:
        """A row of weight 0 joins the leaf of its nearest point."""
        indices = np.arange(len(self.sample.weights))
        unlimited = np.full(len(indices), np.inf)
        predictor = NearestNeighborPredictor.from_sample(self.sample, indices, unlimited, unlimited)
        nearest = predictor.assign(self.zero_weight_rows).labels if self.zero_weight_rows.shape[0] else -1
        return build_point_hierarchy().expand_to_rows(self.expand_values(indices, nearest))

    def expand_values(self, per_point: Any, fill_value: Any) -> Any:
        """Map per-point values to the input rows. Rows that have no point get `fill_value`."""
        values, points = np.asarray(per_point), self.sample.point_of_row
        per_row = take_rows(values, points) if values.ndim == 2 else values.take(points, axis=0)
        if self.zero_weight_rows.shape[0] or (
            isinstance(self.sample, AffinityMatrix) and len(points) > len(values)
        ):
            per_row[points < 0] = fill_value
        return per_row


@dataclass(frozen=True)
class _RowTree:
    """A ClusterTree over points, whose cuts are expanded to the input rows."""

    point_tree: ClusterTree
    row_expander: _RowExpander

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        return self.row_expander(self.point_tree.cut(n_clusters, height))

"""The full validation of a clustering, and the record of its findings."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from covey.pipeline import units
from covey.pipeline.clustering import Clustering
from covey.pipeline.predict import expand_to_rows
from covey.runtime import FloatArray, IntArray
from covey.spatial.distance_matrix import extract_submatrix
from covey.spatial.sparse import take_rows
from covey.validation import Refitter, ValidationResult, run_full_validation, run_separation_test
from covey.validation.evaluation_sample import make_validation_rng, subsample_row_indices
from covey.validation.inputs import ValidationInput
from covey.validation.neighbor_support import NeighborSupport
from covey.validation.views import TrustReport, build_trust_report

_MAX_REFITTED_ROWS = 30_000
_MAX_SUPPORT_SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Assessment:
    """The validation findings for a clustering. The neighbor support is computed on demand."""

    inputs: ValidationInput
    findings: ValidationResult

    @cached_property
    def point_support(self) -> NeighborSupport:
        return self.inputs.compute_row_support(np.arange(self.inputs.n_points))

    @cached_property
    def sampled_support(self) -> tuple[IntArray, NeighborSupport]:
        """The indices of a sample of the points, and their support."""
        point_count = self.inputs.n_points
        indices = subsample_row_indices(point_count, None, _MAX_SUPPORT_SAMPLE_ROWS, make_validation_rng())
        if len(indices) == point_count:
            return indices, self.point_support
        return indices, self.inputs.compute_row_support(indices)

    @cached_property
    def report(self) -> TrustReport:
        inputs = self.inputs
        sizes = np.bincount(inputs.labels + 1, minlength=len(inputs.cluster_names) + 1)[1:].tolist()
        columns = () if inputs.preprocessor.array_width else inputs.preprocessor.used_columns
        return build_trust_report(
            self.findings, inputs.cluster_names, sizes, self.sampled_support[1], inputs.n_points, columns
        )

    def compute_row_support(self) -> FloatArray:
        """The neighbor support of each input row; NaN if it is in no cluster."""
        support = np.full(len(self.inputs.labels), np.nan)
        support[self.inputs.features.usable_mask] = self.point_support.support
        return support

    def find_doubtful_rows(self) -> IntArray:
        """The indices of the doubtful input rows, in ascending order of support."""
        indices = np.flatnonzero(self.point_support.is_doubtful)
        indices = indices[np.argsort(self.point_support.support[indices], kind="stable")]
        return np.flatnonzero(self.inputs.features.usable_mask)[indices]

    def build_output_columns(self) -> dict[str, Any]:
        """The columns that `Trust.to_frame` appends to the input."""
        cluster_names = self.inputs.cluster_names
        support = self.point_support
        usable = self.inputs.features.usable_mask
        # The last name is that of noise, which the label -1 selects.
        if all(type(name) is int for name in cluster_names):
            names = np.array([*cluster_names, -1])
        else:
            names = np.array([*map(str, cluster_names), ""])
        alternatives = np.where(support.is_doubtful, support.second_best_clusters, -1)
        return {
            "cluster": names[self.inputs.labels],
            "support": self.compute_row_support().round(3),
            "doubtful": expand_to_rows(support.is_doubtful, usable, False),
            "leans_to": names[expand_to_rows(alternatives, usable, -1)],
        }


def assess_clustering(clustering: Clustering, seed: int) -> Assessment:
    """Run every validation test on a fitted clustering."""
    return assess_labels(ValidationInput.from_clustering(clustering), seed, clustering)


def assess_labels(inputs: ValidationInput, seed: int, clustering: Clustering | None = None) -> Assessment:
    """Run every validation test. The method of `clustering`, if given, is refitted to test stability."""
    if inputs.graph is not None:
        from covey.validation.communities import run_graph_validation

        method_name = clustering.method.name if clustering else None
        refit = partial(_refit_graph, clustering) if clustering else None
        return Assessment(inputs, run_graph_validation(inputs.graph, inputs.labels, method_name, refit, seed))
    refitter = _make_refitter(clustering) if clustering and clustering.dataset.graph is None else None
    findings = run_full_validation(inputs.unreduced_points, refitter, seed)
    findings = replace(
        findings, passed_method_test=clustering is not None and clustering.fit.passed_null_test
    )
    if inputs.preprocessor.reduction:
        findings = replace(
            findings, reduced_separation=run_separation_test(inputs.fitted_points, seed).separation
        )
    return Assessment(inputs, findings)


def _refit_graph(clustering: Clustering, adjacency: Any) -> IntArray:
    params = {**clustering.given_params, "affinity": "precomputed"}
    return clustering.method.fit_rows(adjacency, **params).labels


def _make_refitter(clustering: Clustering) -> Refitter | None:
    """Refit with the given parameters and the same cluster count.

    Parameters that are distances or row counts depend on the sampling density, so they need subsamples of
    nearly all rows. Returns None if there are too many rows for that.
    """
    method = clustering.method
    points = clustering.features.points
    distance = clustering.preprocessor.distance
    params = units.convert_params_to_prepared_units(
        clustering.given_params, method.parameters, clustering.preprocessor
    )
    if isinstance(clustering.fit.params.get("n_clusters"), Integral):
        params["n_clusters"] = clustering.fit.params["n_clusters"]
    has_row_counts = units.has_row_count_params(params)
    depends_on_density = has_row_counts or any(
        method.parameters[name].is_distance for name, value in params.items() if value is not None
    )
    if depends_on_density and points.shape[0] > _MAX_REFITTED_ROWS:
        return None
    total_weight = points.shape[0] if clustering.weights is None else clustering.weights.sum()

    def refit_points(indices: IntArray, counts: FloatArray) -> IntArray:
        sample = extract_submatrix(points, indices) if distance.is_precomputed else take_rows(points, indices)
        weights = counts * (total_weight / counts.sum()) if has_row_counts else counts
        return method.fit_rows(sample, weights, distance, **params).labels

    return Refitter(method.name, refit_points, points.shape[0] if depends_on_density else 0)

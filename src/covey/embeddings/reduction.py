"""A common interface to the three embeddings: the specification, and the fitted model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.embeddings.incremental_pca import ScatterMatrix
from covey.embeddings.landmarks import LandmarkEmbedding, Landmarks
from covey.embeddings.pca import PCAProjection, fit_pca
from covey.embeddings.spectral import compute_spectral_embedding
from covey.embeddings.tsne import (
    DEFAULT_MAX_ITER,
    DEFAULT_PERPLEXITY,
    MAX_TSNE_LANDMARKS,
    check_tsne_requirements,
    fit_tsne,
    optimize_tsne,
)
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, make_unknown_name_error, report_progress
from covey.spatial.approximate_knn import should_approximate
from covey.spatial.distances import Distance
from covey.spatial.graph import build_affinity_graph
from covey.spatial.sparse import Points, is_sparse, take_rows, to_dense
from covey.spatial.unique_rows import find_unique_rows

EMBEDDING_NAMES = {"pca": "PCA", "spectral": "spectral embedding", "tsne": "t-SNE"}
DEFAULT_EMBEDDING_OPTIONS: dict[str, dict[str, Any]] = {
    "pca": {"whiten": False},
    "spectral": {"n_neighbors": 15},
    "tsne": {"perplexity": DEFAULT_PERPLEXITY, "max_iter": DEFAULT_MAX_ITER, "random_state": 0},
}
MIN_VARIANCE_RATIO = 1e-12  # of the largest variance: below this it is rounding error

_AXIS_PREFIXES = {"pca": "component", "spectral": "spectral", "tsne": "t-SNE"}
_MAX_COMPONENTS = {"pca": 2_000, "spectral": 100, "tsne": np.inf}
_OPTION_RANGES = {"n_neighbors": (2, 1_000), "perplexity": (1, 1_000), "max_iter": (1, 10**6)}
_MAX_EXACT_COLUMNS = 2_500
_MAX_SPECTRAL_LANDMARKS = 1_000_000


@dataclass(frozen=True, eq=False)
class EmbeddingModel:
    """Maps points to coordinates, by projection or by interpolation between landmarks."""

    method: str
    model: PCAProjection | LandmarkEmbedding
    whiten: bool = False

    @property
    def axis_names(self) -> tuple[str, ...]:
        model = self.model
        return make_axis_names(
            self.method, len(model.axes if isinstance(model, PCAProjection) else model.coordinates.T)
        )

    def transform(self, points: Points, rows: IntArray | None = None) -> FloatArray:
        """`rows` selects a subset of `points`, and applies only to a projection."""
        if isinstance(self.model, LandmarkEmbedding):
            return self.model.interpolate_points(to_dense(points))
        projected = self.model.project_points(points, rows)
        return projected / self._get_axis_scales(self.model) if self.whiten else projected

    def inverse_transform(self, coordinates: FloatArray) -> FloatArray:
        """The points that lie at these coordinates. Only a projection has them."""
        assert isinstance(self.model, PCAProjection)
        return (coordinates * self._get_axis_scales(self.model)) @ self.model.axes + self.model.mean

    def _get_axis_scales(self, components: PCAProjection) -> FloatArray | float:
        return np.sqrt(np.where(components.variances > 0, components.variances, 1)) if self.whiten else 1.0


def make_axis_names(method: str, count: int) -> tuple[str, ...]:
    return tuple(f"{_AXIS_PREFIXES[method]} {number}" for number in range(1, count + 1))


@dataclass(frozen=True)
class EmbeddingSpec:
    """A validated embedding method with its options. Each fit also returns notes for the summary."""

    method: str
    n_components: int
    options: Mapping[str, Any]

    @classmethod
    def from_options(cls, method: str, n_components: int = 2, **options: Any) -> EmbeddingSpec:
        name = str(method).lower().replace("-", "")
        if name not in EMBEDDING_NAMES:
            raise make_unknown_name_error("embedding", method, EMBEDDING_NAMES)
        _check_number("n_components", n_components, 1, _MAX_COMPONENTS[name], is_integer=True)
        for option, value in options.items():
            if option not in DEFAULT_EMBEDDING_OPTIONS[name]:
                raise make_unknown_name_error(
                    f"option of {name} called", option, DEFAULT_EMBEDDING_OPTIONS[name]
                )
            if option != "whiten":
                minimum, maximum = _OPTION_RANGES.get(option, (0, np.inf))
                _check_number(option, value, minimum, maximum, is_integer=option != "perplexity")
            elif value not in (True, False):
                raise InputError(t"{Option('whiten')} must be True or False; got {value!r}.")
        if name == "tsne":
            check_tsne_requirements(n_components)
        return cls(name, int(n_components), DEFAULT_EMBEDDING_OPTIONS[name] | options)

    @classmethod
    def from_string(cls, text: str) -> EmbeddingSpec:
        """From "pca:50", "pca:50:whiten" or "tsne"."""
        match = None
        if isinstance(text, str):
            match = re.fullmatch(r"([a-z-]+)(?::(\d+))?(:whiten)?", text.strip().lower())
        if not match:
            raise InputError(
                t"{Option('reduce')} takes a method and a dimension, as in pca:50, spectral:5 or tsne:2; "
                t"got {text!r}."
            )
        return cls.from_options(match[1], int(match[2] or 2), **({"whiten": True} if match[3] else {}))

    def fit(self, points: Points, distance: Distance) -> tuple[EmbeddingModel, FloatArray, list[Diagnostic]]:
        report_progress(f"Embedding by {EMBEDDING_NAMES[self.method]}")
        if self.method == "pca":
            return self._fit_projection(points, distance)
        rows = to_dense(points)
        if self.method == "tsne":
            embedding, coordinates = fit_tsne(rows, self.n_components, distance, **self.options)
            notes, max_landmarks = self._describe_distortion(), MAX_TSNE_LANDMARKS
        else:
            max_landmarks = _MAX_SPECTRAL_LANDMARKS
            landmarks, landmark_of_point = Landmarks.from_points(rows, distance, max_landmarks)
            graph = build_affinity_graph(landmarks.query_neighbors(None, self.options["n_neighbors"] + 1))
            layout, notes = self.embed_graph(graph.to_csr())
            embedding = LandmarkEmbedding(landmarks, layout, bandwidth=0.1)
            coordinates = embedding.embed_fitted_points(rows, landmark_of_point)
        if len(embedding.coordinates) == max_landmarks < len(rows):
            message = f"Embedded a sample of {max_landmarks:,} rows, and interpolated the other rows."
            notes.append(Diagnostic("embedded_subsample", message))
        if should_approximate(embedding.landmarks.points, None, distance):
            message = "The nearest neighbors are approximate, with a recall of about 95% or more."
            notes.append(Diagnostic("approximate_neighbors", message))
        return EmbeddingModel(self.method, embedding), coordinates, notes

    def embed_graph(self, affinities: Any) -> tuple[FloatArray, list[Diagnostic]]:
        """The coordinates of a graph's nodes."""
        if self.method == "pca":
            raise InputError("PCA needs columns, and a graph has none. Use spectral or tsne.")
        if self.method == "tsne" and affinities.nnz:
            max_iter, seed = self.options["max_iter"], self.options["random_state"]
            layout = optimize_tsne(affinities, self.n_components, None, max_iter, seed)
            return layout, self._describe_distortion()
        layout, n_graph_components = compute_spectral_embedding(affinities, self.n_components)
        if n_graph_components == 1:
            return layout, []
        message = (
            f"The graph has {n_graph_components:,} connected components, which are arranged on a grid. "
            "The distances between them are arbitrary."
        )
        return layout, [Diagnostic("disconnected_graph", message)]

    def _describe_distortion(self) -> list[Diagnostic]:
        name = EMBEDDING_NAMES[self.method]
        message = f"{name} preserves nearest neighbors, but not cluster sizes or distances between clusters."
        return [Diagnostic("embedding_distortion", message)]

    def _fit_projection(
        self, points: Any, distance: Distance
    ) -> tuple[EmbeddingModel, FloatArray, list[Diagnostic]]:
        """Rows are summed in sorted order, so the result is bit-identical for any row order."""
        check_euclidean(distance)
        unique_indices, inverse = find_unique_rows(points)
        n_rows, width = points.shape
        order = (
            unique_indices.repeat(np.bincount(inverse))
            if len(unique_indices) < len(inverse)
            else unique_indices
        )
        if width <= _MAX_EXACT_COLUMNS and (n_rows >= width or is_sparse(points)):
            reduction, notes = self.fit_scatter_matrix(ScatterMatrix.from_rows(points, order))
        else:
            projection = fit_pca(ordered := take_rows(points, order), min(self.n_components, n_rows))
            reduction, notes = self._build_pca_model(
                projection, n_rows, _compute_total_variance(ordered, projection.mean)
            )
        return reduction, take_rows(reduction.transform(points, unique_indices), inverse), notes

    def fit_scatter_matrix(self, scatter: ScatterMatrix) -> tuple[EmbeddingModel, list[Diagnostic]]:
        total_variance = float(scatter.cross_products.trace()) / scatter.total_weight
        projection = scatter.compute_pca(min(self.n_components, int(scatter.total_weight)))
        return self._build_pca_model(projection, scatter.total_weight, total_variance)

    def _build_pca_model(
        self, projection: PCAProjection, n_rows: float, total_variance: float
    ) -> tuple[EmbeddingModel, list[Diagnostic]]:
        whiten = self.options["whiten"]
        mean, axes, variances = projection
        n_kept = len(axes)
        if whiten:  # would scale the rounding error in a constant direction to unit variance
            n_kept = max(1, int(np.count_nonzero(variances > MIN_VARIANCE_RATIO * variances[0])))
        explained_fraction = (
            min(1.0, variances[:n_kept].sum() / total_variance) if total_variance > 0 else 1.0
        )
        scaled = ", each scaled to variance 1," if whiten else ""
        percentage = np.floor(explained_fraction * 1000 + 1e-6) / 10
        notes = [
            Diagnostic("explained_variance", f"The components{scaled} keep {percentage:g}% of the variance.")
        ]
        if n_kept < self.n_components:
            message = f"The rows vary in too few directions for {self.n_components} components."
            notes.append(Diagnostic("rank_deficient", message))
        unbiased = variances[:n_kept] * n_rows / (n_rows - 1)
        return EmbeddingModel("pca", PCAProjection(mean, axes[:n_kept], unbiased), whiten), notes


def check_euclidean(distance: Distance) -> None:
    if not distance.is_euclidean:
        raise InputError(
            t"PCA preserves only Euclidean distances; got {Option('metric', distance.metric)}. "
            t"Use spectral or tsne."
        )


def _compute_total_variance(points: Any, mean: FloatArray) -> float:
    if not is_sparse(points):
        return float(points.var(axis=0).sum())
    zeros = points.shape[0] - np.bincount(points.indices, minlength=len(mean))
    return float((np.sum((points.data - mean[points.indices]) ** 2) + zeros @ mean**2) / points.shape[0])


def _check_number(name: str, value: Any, minimum: float, maximum: float, is_integer: bool) -> None:
    types = (int, np.integer) if is_integer else (int, float, np.number)
    if isinstance(value, bool) or not isinstance(value, types) or not minimum <= value <= maximum:
        range_text = f"of at least {minimum}" if np.isinf(maximum) else f"from {minimum} to {maximum:,}"
        type_name = "whole number" if is_integer else "number"
        raise InputError(f"{name} must be a {type_name} {range_text}; got {value!r}.")

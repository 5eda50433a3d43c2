"""Reducing dimensionality: automatic PCA for very wide data, and the embedding that `reduce` requests."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Message, Option
from covey.embeddings import PCAProjection, fit_pca
from covey.embeddings.reduction import EMBEDDING_NAMES, MIN_VARIANCE_RATIO, EmbeddingModel, EmbeddingSpec
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.io.column_names import parse_default_names
from covey.preprocessing.column_selection import ColumnSelection
from covey.preprocessing.encoder import make_unscaled_encoder
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray
from covey.spatial.sparse import is_sparse
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.outliers import find_isolated_outliers
from covey.stats.quantization import find_rounding_axes

_MAX_COMPONENTS = 50
_MAX_SPARSE_COLUMNS = 20_000
_MIN_SIGNAL_TO_NOISE = 2.0  # a kept component's variance, relative to that of the last computed component


def parse_reducer(reduce: str | EmbeddingSpec | None) -> EmbeddingSpec | None:
    """Parse a value of the `reduce` option, such as "pca:50"."""
    if reduce is None or isinstance(reduce, EmbeddingSpec):
        return reduce
    return EmbeddingSpec.from_string(reduce)


def is_count_table(selection: ColumnSelection) -> bool:
    """Return whether the features look like word or gene counts: non-negative integers, mostly zero."""
    columns = selection.numeric_columns
    if selection.categories:
        return False
    if not all(
        column.minimum >= 0 and column.is_integer and column.ordinal_levels is None for column in columns
    ):
        return False
    return bool(np.mean([np.mean(column.sorted_values == 0) for column in columns]) > 0.5)


def plan_count_preprocessing(names: Sequence[str]) -> Preprocessor:
    """Log-transform counts and use cosine distance, so that a row's total count has no effect."""
    note = Diagnostic(
        "counts_normalized",
        t"Log-transformed the counts and normalized each row{Hint('metric', 'euclidean')}.",
    )
    return Preprocessor(make_unscaled_encoder(names, asinh_cofactor=1.0), "cosine", notes=(note,))


def plan_sparse_preprocessing(
    matrix: Any, names: Sequence[str], scale: str | None, metric: str | None, needs_pca: bool
) -> Preprocessor:
    """Plan for the columns `names` of a CSR matrix. Nothing is centered, so that it stays sparse."""
    if scale not in (None, "auto", "none") or metric == "haversine":
        option = Option("metric", metric) if metric == "haversine" else Option("scale", scale)
        raise InputError(t"A sparse matrix does not support {option}. Omit it, or pass a dense array.")
    if not needs_pca:
        return Preprocessor(make_unscaled_encoder(names), metric or "euclidean")

    nonzero_counts = np.bincount(matrix.indices, minlength=matrix.shape[1])[parse_default_names(names)]
    nonempty_count = int(np.count_nonzero(nonzero_counts))
    if not nonempty_count:
        raise InputError("The sparse matrix has no nonzero entries in the columns used.")
    kept_count = min(nonempty_count, _MAX_SPARSE_COLUMNS)
    kept_indices = np.sort(np.argsort(-nonzero_counts, kind="stable")[:kept_count])
    kept_names = [names[index] for index in kept_indices]

    is_count_matrix = matrix.data.min() > 0 and (matrix.data == np.floor(matrix.data)).all()
    if is_count_matrix and scale != "none" and metric != "euclidean":
        preprocessor = plan_count_preprocessing(kept_names)
    else:
        preprocessor = Preprocessor(make_unscaled_encoder(kept_names), metric or "euclidean")
    if kept_count == nonempty_count:
        return preprocessor
    note = Diagnostic("sparse_columns_dropped", f"Used the {kept_count:,} columns with the most nonzeros.")
    return replace(preprocessor, notes=(note, *preprocessor.notes))


def fit_reduction(
    preprocessor: Preprocessor, prepared: FeatureMatrix, reducer: EmbeddingSpec
) -> tuple[Preprocessor, FeatureMatrix]:
    """Fit the requested embedding to the prepared points, and append it as the last preprocessing step."""
    model, points, notes = reducer.fit(prepared.points, preprocessor.distance)
    reduced = replace(prepared, points=points, unreduced_points=prepared.points)
    return attach_reduction(preprocessor, model, notes), reduced


def attach_reduction(
    preprocessor: Preprocessor, model: EmbeddingModel, notes: Sequence[Message]
) -> Preprocessor:
    """Append a fitted embedding, and exactly one note that includes the embedding's own `notes`."""
    dimension_count = format_count(len(model.axis_names), "dimension")
    message = t"Reduced the rows to {dimension_count} by {EMBEDDING_NAMES[model.method]}."
    for note in notes:
        message += t" {note}"
    reduction_note = Diagnostic("dimensions_reduced", message, details=tuple(notes))
    preprocessor = replace(preprocessor, reduction=model, notes=(*preprocessor.notes, reduction_note))
    return replace(preprocessor, has_training_rows=True) if preprocessor.landmark_model else preprocessor


def fit_truncated_pca(points: Any) -> tuple[PCAProjection, FloatArray]:
    """Return the principal components above the noise level, and the projected dense or sparse `points`."""

    def fit_components(unique_rows: Any, counts: FloatArray) -> PCAProjection:
        pca = fit_pca(unique_rows, min(_MAX_COMPONENTS, max(2, len(counts) // 2)), counts)
        min_variance = np.maximum(
            _MIN_SIGNAL_TO_NOISE * pca.variances[-1], MIN_VARIANCE_RATIO * pca.variances[0]
        )
        kept_count = max(2, int(np.count_nonzero(pca.variances > min_variance)))
        return PCAProjection(pca.mean, pca.axes[:kept_count], pca.variances[:kept_count])

    return _fit_and_project(fit_components, points)


def fit_full_pca(points: FloatArray) -> tuple[PCAProjection, FloatArray]:
    """Return every non-degenerate component with its sample variance, and the projected `points`."""

    def fit_components(unique_rows: FloatArray, counts: FloatArray) -> PCAProjection:
        pca = fit_pca(unique_rows, min(unique_rows.shape), counts)
        kept_count = max(1, int(np.count_nonzero(pca.variances > MIN_VARIANCE_RATIO * pca.variances[0])))
        variances = pca.variances[:kept_count] * counts.sum() / (counts.sum() - 1)
        components = PCAProjection(pca.mean, pca.axes[:kept_count], np.where(variances > 0, variances, 1.0))
        return components.drop_axes(find_rounding_axes(components.axes, components.variances, unique_rows))

    return _fit_and_project(fit_components, points)


def _fit_and_project(
    fit_components: Callable[[Any, FloatArray], PCAProjection], points: Any
) -> tuple[PCAProjection, FloatArray]:
    """Fit on the sorted unique rows, so that row order has no effect. Outliers are projected, not fitted."""
    # Sparse rows are compared by a random projection, which is dense and small.
    random_axes = np.random.default_rng(0).normal(size=(points.shape[1], 2))
    first_indices, inverse = find_unique_rows(points @ random_axes if is_sparse(points) else points)
    unique_rows = points[first_indices]
    counts = np.bincount(inverse).astype(np.float64)
    if not is_sparse(unique_rows) and (is_outlier := find_isolated_outliers(unique_rows, counts)).any():
        components = fit_components(unique_rows[~is_outlier], counts[~is_outlier])
    else:
        components = fit_components(unique_rows, counts)
    return components, components.project_points(unique_rows)[inverse]

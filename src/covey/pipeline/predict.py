"""Assigning rows to clusters, with a confidence that accounts for imputed values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Diagnostic, Message, Option
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.io import Table
from covey.methods.core import Assignment, FitResult, MixturePredictor, Predictor, TransductivePredictor
from covey.methods.latent_class import LatentClassPredictor
from covey.pipeline.missing_values import describe_omission, restore_missing_values
from covey.preprocessing.imputation import IMPUTATION_DRAW_COUNT
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.preprocessing.transforms import BatchDependenceError
from covey.runtime import BoolArray, FloatArray, report_progress

NAME_COLUMN = "cluster_name"
NOISE_NAME = "no cluster"
_MAX_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class FittedModel:
    """What labels new rows. Unlike a `Clustering` it holds no dataset, so a saved file can restore it."""

    method_name: str
    fit: FitResult
    preprocessor: Preprocessor
    output_names: tuple[str, ...] = ()  # each cluster's name, if labeled rows get a column of names

    def require_inductive(self) -> None:
        """Raise `InputError` if the model is of a graph, and so cannot label new rows."""
        if isinstance(self.fit.predictor, TransductivePredictor):
            raise InputError(TransductivePredictor.ERROR_MESSAGE)


def assign_rows(rows: Any, model: FittedModel) -> tuple[Assignment, list[Message]]:
    """The assignment of a table or matrix of new rows, and notes on converted units and imputed values."""
    fit, preprocessor = model.fit, model.preprocessor
    features = preprocessor.transform(rows)
    model_features = features
    if isinstance(fit.predictor, LatentClassPredictor):
        model_features = restore_missing_values(features, preprocessor)
    if features.usable_mask.any():
        assignment = adjust_for_imputation(
            fit.predictor.assign(model_features.points), fit.predictor, preprocessor, model_features
        )
    else:
        memberships = None if fit.memberships is None else fit.memberships[:0]
        assignment = Assignment(fit.labels[:0], fit.confidence[:0], memberships)
    notes: list[Message] = []
    if isinstance(rows, Table) and rows.array is None:
        notes += preprocessor.convert_units(rows)[1]
    if features.incomplete is not None and len(features.incomplete):
        names = preprocessor.encoder.get_column_names(np.isnan(features.incomplete).any(axis=0))
        describe = describe_imputation if model_features is features else describe_omission
        notes.append(describe(len(features.incomplete), names))
        if sentinel_names := _find_sentinel_columns(rows, preprocessor, names):
            notes.append(
                Diagnostic(
                    "sentinel_values",
                    t"Read numbers such as 999 in {format_list(sentinel_names)} as missing values "
                    t"(fitting with {Option('columns')} keeps them).",
                )
            )
    return _expand_assignment(assignment, features.usable_mask), notes


def _expand_assignment(assignment: Assignment, usable_mask: BoolArray) -> Assignment:
    """An unusable row is noise, with confidence and memberships of 0."""
    labels, confidence, memberships = assignment
    return Assignment(
        expand_to_rows(labels, usable_mask, -1),
        expand_to_rows(confidence, usable_mask, 0),
        None if memberships is None else expand_to_rows(memberships, usable_mask, 0),
    )


def describe_imputation(row_count: int, names: list[str] | None = None) -> Diagnostic:
    columns = f" of {format_list(names)}" if names else ""
    return Diagnostic(
        "imputed_new_rows",
        f"Imputed missing values{columns} in {format_count(row_count, 'row')}; "
        "the confidence allows for that.",
    )


def _find_sentinel_columns(rows: Any, preprocessor: Preprocessor, names: list[str]) -> list[str]:
    if not isinstance(rows, Table) or rows.array is not None or preprocessor.array_width is not None:
        return []
    encoder = preprocessor.encoder
    return [name for name in names if name in rows.values.columns and encoder.has_sentinels(rows, name)]


def build_label_columns(
    assignment: Assignment, memberships: bool, names: Sequence[str] = ()
) -> dict[str, NDArray[Any]]:
    """The output columns: `cluster`, `confidence`, the names if any, and the memberships if requested."""
    columns: dict[str, NDArray[Any]] = {"cluster": assignment.labels, "confidence": assignment.confidence}
    if names:
        columns[NAME_COLUMN] = convert_labels_to_names(assignment.labels, names)
    if memberships:
        if assignment.memberships is None:
            raise InputError(
                t"This method gives no memberships. Omit that option, "
                t"or use a mixture ({Option('method', 'gmm')})."
            )
        columns |= {
            f"membership_{label}": probabilities
            for label, probabilities in enumerate(assignment.memberships.T)
        }
    return {name: values.copy() for name, values in columns.items()}  # the user may modify the frame


def convert_labels_to_names(labels: NDArray[np.int64], names: Sequence[str]) -> NDArray[np.object_]:
    """A predictor may have a cluster that no fitted row is in, and so has no name."""
    unnamed = [f"cluster {label}" for label in range(len(names), labels.max(initial=0) + 1)]
    return np.array([*names, *unnamed, NOISE_NAME], dtype=object)[labels]


def round_assignment(assignment: Assignment) -> Assignment:
    labels, confidence, memberships = assignment
    return Assignment(labels, confidence.round(4), None if memberships is None else memberships.round(6))


def adjust_for_imputation(
    assignment: Assignment, predictor: Predictor, preprocessor: Preprocessor, features: FeatureMatrix
) -> Assignment:
    """Average each imputed point's confidence and memberships over several imputations. Labels are unchanged.

    assignment: for the points of `features`.
    """
    if features.incomplete is None or not len(features.incomplete):
        return assignment
    confidence = assignment.confidence.copy()
    memberships = None if assignment.memberships is None else assignment.memberships.copy()
    point_indices = np.flatnonzero(features.imputed_mask)
    row_size = features.incomplete.shape[1] + (0 if memberships is None else memberships.shape[1])
    block_size = _MAX_BLOCK_CELLS // (IMPUTATION_DRAW_COUNT * row_size) + 1
    for start in range(0, len(point_indices), block_size):
        report_progress("Adjusting confidence for imputed values", start, len(point_indices))
        indices = point_indices[start : start + block_size]
        incomplete = features.incomplete[start : start + block_size]
        try:
            draw_rows, weights, points = preprocessor.draw_imputations(incomplete)
        except BatchDependenceError:  # such a transform cannot be applied to other imputations
            confidence[indices] *= np.isfinite(incomplete).mean(axis=1)
            continue
        draws = predictor.assign(points)
        labels = assignment.labels[indices]
        # A fitted label can differ from the predictor's, as under a size limit.
        agrees = draws.labels == predictor.assign(features.points[indices]).labels[draw_rows]
        agrees |= draws.labels == labels[draw_rows]
        confidence[indices] *= np.minimum(np.bincount(draw_rows, weights * agrees, len(indices)), 1)
        if memberships is not None:
            draw_memberships = _get_draw_memberships(draws, agrees, memberships[indices][draw_rows])
            averaged = np.zeros((len(indices), memberships.shape[1]))
            np.add.at(averaged, draw_rows, draw_memberships * weights[:, None])
            memberships[indices] = _keep_label_most_probable(averaged, labels)
            if isinstance(predictor, MixturePredictor):
                confidence[indices] = np.where(labels >= 0, np.minimum(memberships[indices, labels], 1), 0)
    return Assignment(assignment.labels, confidence, memberships)


def _get_draw_memberships(draws: Assignment, agrees: BoolArray, point_memberships: FloatArray) -> FloatArray:
    """If the predictor gives none, a draw has its point's memberships, or 1 in the other cluster it joins."""
    cluster_count = point_memberships.shape[1]
    if draws.memberships is not None and draws.memberships.shape[1] == cluster_count:
        return draws.memberships
    return np.where(agrees[:, None], point_memberships, draws.labels[:, None] == np.arange(cluster_count))


def _keep_label_most_probable(memberships: FloatArray, labels: NDArray[np.int64]) -> FloatArray:
    """Where other clusters outweigh the label's, pool them with it, so that the label stays the argmax."""
    row_indices = np.arange(len(labels))
    is_pooled = (memberships >= memberships[row_indices, labels, None]) & (labels >= 0)[:, None]
    pool_sizes = is_pooled.sum(axis=1, keepdims=True)
    pool_means = (memberships * is_pooled).sum(axis=1, keepdims=True) / np.maximum(pool_sizes, 1)
    pooled = np.where(is_pooled, pool_means, memberships)
    pooled[row_indices, labels] += 1e-12 * (pool_sizes[:, 0] > 1)
    return pooled


def expand_to_rows(per_point: NDArray[Any], usable_mask: BoolArray, fill_value: int) -> NDArray[Any]:
    """Expand values for the usable rows to all rows, with `fill_value` for the others."""
    if len(per_point) == len(usable_mask):
        return per_point
    per_row = np.full((len(usable_mask), *per_point.shape[1:]), fill_value, dtype=per_point.dtype)
    per_row[usable_mask] = per_point
    return per_row

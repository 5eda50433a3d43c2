"""Undoing imputation, for a model that leaves missing values out of its likelihood."""

from dataclasses import replace

import numpy as np

from covey.diagnostics import Diagnostic
from covey.formatting import format_count, format_list
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor

OMISSION_NOTE = Diagnostic(
    "missing_values_omitted",
    "The model and its labels use only observed values. Imputed ones serve the plots and the validation.",
)


def describe_omission(row_count: int, names: list[str]) -> Diagnostic:
    return Diagnostic(
        "incomplete_new_rows",
        f"Labeled {format_count(row_count, 'row')} with missing values of {format_list(names)} from their "
        "other columns; the confidence allows for that.",
    )


def restore_missing_values(features: FeatureMatrix, preprocessor: Preprocessor) -> FeatureMatrix:
    """A copy with NaN for each imputed value. If a step mixed the columns, `features` itself."""
    mixes_columns = (
        preprocessor.components is not None
        or preprocessor.feature_transform
        or preprocessor.reduction
        or preprocessor.metric == "cosine"
    )
    if features.incomplete is None or mixes_columns:
        return features
    points = features.points.copy()
    rows, columns = np.nonzero(np.isnan(features.incomplete))
    points[np.flatnonzero(features.imputed_mask)[rows], columns] = np.nan
    return replace(features, points=points, fit_mask=np.ones(len(points), dtype=bool), incomplete=None)

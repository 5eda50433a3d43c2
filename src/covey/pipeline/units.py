"""Conversion of distance and point parameters between the input's units and preprocessed units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.formatting import format_list
from covey.methods.core import FitResult, Parameter
from covey.preprocessing.preprocessor import Preprocessor
from covey.runtime import FloatArray

# The parameters whose unit is rows. A subsample must be weighted up to the full row count for them to apply.
MIN_ROW_COUNT_PARAMETERS = ("min_samples", "min_cluster_size")
ROW_COUNT_PARAMETERS = (*MIN_ROW_COUNT_PARAMETERS, "max_cluster_size")


def has_row_count_params(params: Mapping[str, Any]) -> bool:
    return any(params.get(name) is not None for name in ROW_COUNT_PARAMETERS)


def convert_params_to_prepared_units(
    given_params: Mapping[str, Any], declarations: Mapping[str, Parameter], preprocessor: Preprocessor
) -> dict[str, Any]:
    converted = dict(given_params)
    for name, value in given_params.items():
        if declarations[name].is_distance and isinstance(value, float):
            converted[name] = preprocessor.to_feature_distance(value)
        elif declarations[name].is_points and isinstance(value, np.ndarray):
            converted[name] = _preprocess_points(name, value, preprocessor)
    return converted


def convert_fit_to_input_units(
    fit: FitResult,
    given_params: Mapping[str, Any],
    declarations: Mapping[str, Parameter],
    preprocessor: Preprocessor,
) -> FitResult:
    """Convert the centers, parameters and curve. A given parameter is returned without rounding error."""
    params, curve = dict(fit.params), fit.curve
    for name, value in params.items():
        if name in declarations and declarations[name].is_distance and isinstance(value, float):
            params[name] = preprocessor.to_metric_distance(value)
            if isinstance(given_params.get(name), float) and np.isclose(
                params[name], given_params[name], rtol=1e-9, atol=0
            ):
                params[name] = given_params[name]
        elif name in declarations and declarations[name].is_points and isinstance(value, np.ndarray):
            points = preprocessor.to_original_units(np.atleast_2d(value))
            selected = points if value.ndim == 2 else points[0]
            params[name] = given_params[name] if isinstance(given_params.get(name), np.ndarray) else selected
    if curve is not None and curve.parameter in declarations and declarations[curve.parameter].is_distance:
        values = np.array([preprocessor.to_metric_distance(value) for value in curve.values])
        curve = replace(curve, values=values, chosen=preprocessor.to_metric_distance(curve.chosen))
    centers = None if fit.centers is None else preprocessor.to_original_units(fit.centers)
    return fit.replace_fields(params=params, centers=centers, curve=curve)


def _preprocess_points(name: str, points: FloatArray, preprocessor: Preprocessor) -> FloatArray:
    if points.ndim > 2 or points.shape[-1] != len(preprocessor.used_columns) or not np.isfinite(points).all():
        raise InputError(
            f"{name} needs finite values in these columns, in this order: "
            f"{format_list(preprocessor.used_columns, 20)}. "
            f"Got the shape {points.shape}."
        )
    prepared = preprocessor.transform_encoded(preprocessor.encoder.encode(np.atleast_2d(points)))
    if not prepared.usable_mask.all():
        raise InputError(f"{name} has a row of zeros, which has no direction for the cosine metric.")
    return prepared.points if points.ndim == 2 else prepared.points[0]

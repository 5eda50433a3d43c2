"""Saving and loading a `PreprocessorState` as JSON-compatible settings and float arrays.

The keys are part of the saved-file format. They are mapped to fields explicitly, so that a field can be
renamed. A key may be added, but never renamed or given another meaning.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.embeddings import PCAProjection
from covey.embeddings.landmarks import LandmarkEmbedding, Landmarks
from covey.embeddings.reduction import EMBEDDING_NAMES, EmbeddingModel
from covey.exceptions import InputError
from covey.io.column_names import parse_default_names
from covey.io.units import ColumnUnit
from covey.preprocessing.adjustment import Adjustment
from covey.preprocessing.encoder import FeatureEncoder
from covey.preprocessing.periodic import PeriodicScale
from covey.preprocessing.state import PreprocessorState
from covey.preprocessing.transforms import FeatureTransform
from covey.runtime import FloatArray
from covey.spatial.distances import METRICS, Distance

_PCA_KEYS = ("mean", "axes", "variances")
_REDUCTION_PREFIX = "reduction_"
_ADJUSTMENT_PREFIX = "adjustment_"
_MAX_VALID_DECIMALS = 15


def serialize_state(state: PreprocessorState) -> tuple[dict[str, Any], dict[str, FloatArray]]:
    settings, arrays = _serialize_encoder(state.encoder)
    settings |= {
        "metric": state.metric,
        "minkowski_p": state.minkowski_p,
        "array_width": state.array_width,
        "left_out": [[name, reason] for name, reason in state.excluded_columns.items()],
        "holds_rows": state.has_training_rows,
        "marks": dict(state.decimal_by_separator),
        "notes": [str(note) for note in state.notes],
        "role_evidence": dict(state.role_evidence),
        "doubtful_columns": list(state.doubtful_columns),
    }
    if state.units is not None:
        settings["units"] = [[name, unit.symbol, unit.stores_fractions] for name, unit in state.units.items()]
    if state.feature_transform:
        if state.feature_transform.function is not None:
            raise InputError(
                t"A saved result contains no code, so it cannot store the function given as "
                t"{Option('transform')}. Apply the function yourself, cluster what it returns, "
                t"and save that result."
            )
        settings["transform"] = "fourier"

    array_by_key = {"decimals": state.decimals, "donors": state.imputation_neighbors}
    arrays |= {key: array for key, array in array_by_key.items() if array is not None}
    if state.adjustment:
        settings["adjustment"], covariate_arrays = _serialize_encoder(state.adjustment.encoder)
        covariate_arrays |= {"means": state.adjustment.means, "coefficients": state.adjustment.coefficients}
        arrays |= {_ADJUSTMENT_PREFIX + key: array for key, array in covariate_arrays.items()}
    if state.components is not None:
        arrays |= _serialize_pca(state.components)
    if state.reduction:
        settings["reduction"] = {"method": state.reduction.method, "whiten": bool(state.reduction.whiten)}
        arrays |= _serialize_reduction(state.reduction.model)
    return settings, arrays


def deserialize_state[State: PreprocessorState](
    state_type: type[State], settings: Mapping[str, Any], arrays: Mapping[str, Any]
) -> State:
    """The inverse of `serialize_state`. The input is untrusted: any defect raises `InputError`."""
    try:
        float_arrays = {key: np.array(values, dtype=np.float64) for key, values in arrays.items()}
        state = _build_state(state_type, settings, float_arrays)
        _validate_state(state)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = f"missing key {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The saved preprocessing is damaged: {cause}.") from None
    return state


def _serialize_encoder(encoder: FeatureEncoder) -> tuple[dict[str, Any], dict[str, FloatArray]]:
    settings = {
        "numbers": list(encoder.numeric_columns),
        "levels": {name: dict(levels) for name, levels in encoder.ordinal_levels.items()},
        "place": list(encoder.location_columns),
        "place_scale": encoder.location_scale,
        "least_longitude": encoder.min_longitude,
        "units_per_degree": encoder.units_per_degree,
        "column_weights": dict(encoder.column_weights),
        # Lists, because the order matters and a JSON object is unordered.
        "categories": [[name, list(levels)] for name, levels in encoder.categories.items()],
        "periods": [[name, *map(float, scale)] for name, scale in encoder.periodic_scales.items()],
    }
    arrays = {
        "knees": encoder.asinh_cofactors,
        "shifts": encoder.shifts,
        "scales": encoder.scales,
        "gap_codes": encoder.sentinels,
    }
    if encoder.sentinel_bounds is not None:
        arrays["far_codes"] = encoder.sentinel_bounds
    return settings, arrays


def _deserialize_encoder(settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]) -> FeatureEncoder:
    return FeatureEncoder(
        numeric_columns=_parse_strings(settings["numbers"]),
        asinh_cofactors=arrays["knees"],
        shifts=arrays["shifts"],
        scales=arrays["scales"],
        sentinels=arrays["gap_codes"],
        ordinal_levels={
            name: {token: float(rank) for token, rank in levels.items()}
            for name, levels in settings["levels"].items()
        },
        location_columns=_parse_strings(settings["place"]),
        location_scale=float(settings["place_scale"]),
        min_longitude=float(settings["least_longitude"]),
        categories={str(name): _parse_strings(levels) for name, levels in settings["categories"]},
        sentinel_bounds=arrays.get("far_codes"),
        periodic_scales={
            str(name): PeriodicScale(*map(float, values)) for name, *values in settings.get("periods", [])
        },
        units_per_degree=float(settings.get("units_per_degree", 1)),
        column_weights={name: float(weight) for name, weight in settings.get("column_weights", {}).items()},
    )


def _deserialize_adjustment(settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]) -> Adjustment:
    own_arrays = {
        key.removeprefix(_ADJUSTMENT_PREFIX): array
        for key, array in arrays.items()
        if key.startswith(_ADJUSTMENT_PREFIX)
    }
    return Adjustment(
        _deserialize_encoder(settings, own_arrays), own_arrays["means"], own_arrays["coefficients"]
    )


def _serialize_pca(pca: PCAProjection, prefix: str = "") -> dict[str, FloatArray]:
    return {f"{prefix}mean": pca.mean, f"{prefix}axes": pca.axes, f"{prefix}variances": pca.variances}


def _deserialize_pca(arrays: Mapping[str, FloatArray], prefix: str = "") -> PCAProjection:
    return PCAProjection(
        mean=arrays[f"{prefix}mean"], axes=arrays[f"{prefix}axes"], variances=arrays[f"{prefix}variances"]
    )


def _serialize_reduction(model: PCAProjection | LandmarkEmbedding) -> dict[str, FloatArray]:
    if isinstance(model, PCAProjection):
        return _serialize_pca(model, _REDUCTION_PREFIX)
    return {
        "landmarks": model.landmarks.points,
        "coordinates": model.coordinates,
        "reach": np.array([model.bandwidth]),
    }


def _deserialize_reduction(settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]) -> EmbeddingModel:
    method = settings["reduction"]["method"]
    whiten = bool(settings["reduction"]["whiten"])
    _require_valid("reduction", method in EMBEDDING_NAMES and settings["metric"] != "precomputed")
    if method == "pca":
        return EmbeddingModel(method, _deserialize_pca(arrays, _REDUCTION_PREFIX), whiten)
    landmarks = Landmarks(arrays["landmarks"], Distance(settings["metric"], float(settings["minkowski_p"])))
    return EmbeddingModel(method, LandmarkEmbedding(landmarks, arrays["coordinates"], arrays["reach"].item()))


def _build_state[State: PreprocessorState](
    state_type: type[State], settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]
) -> State:
    encoder = _deserialize_encoder(settings, arrays)
    transform_name = settings.get("transform")
    _require_valid("transform", transform_name in (None, "fourier"))
    return state_type(
        encoder,
        metric=settings["metric"],
        minkowski_p=float(settings.get("minkowski_p", 2)),
        array_width=None if settings["array_width"] is None else int(settings["array_width"]),
        load_imputation_neighbors=arrays["donors"].copy if "donors" in arrays else None,
        has_training_rows=bool(settings["holds_rows"]),
        components=_deserialize_pca(arrays) if any(key in arrays for key in _PCA_KEYS) else None,
        excluded_columns={str(name): str(reason) for name, reason in settings["left_out"]},
        notes=tuple(Diagnostic("saved_note", text) for text in _parse_strings(settings["notes"])),
        decimal_by_separator=dict(settings.get("marks", {})),
        feature_transform=FeatureTransform.make_fourier(encoder.n_features) if transform_name else None,
        reduction=_deserialize_reduction(settings, arrays) if "reduction" in settings else None,
        units=_parse_units(settings["units"]) if "units" in settings else None,
        decimals=arrays.get("decimals"),
        adjustment=_deserialize_adjustment(settings["adjustment"], arrays)
        if "adjustment" in settings
        else None,
        role_evidence={name: str(text) for name, text in settings.get("role_evidence", {}).items()},
        doubtful_columns=_parse_strings(settings.get("doubtful_columns", [])),
    )


def _parse_units(entries: Any) -> dict[str, ColumnUnit]:
    return {str(name): ColumnUnit(str(symbol), bool(is_fraction)) for name, symbol, is_fraction in entries}


def _parse_strings(values: object) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"expected a list of strings; got {values!r:.80}")
    return tuple(values)


def _validate_state(state: PreprocessorState) -> None:
    n_features = state.encoder.n_features
    _require_valid("metric", state.metric in METRICS and state.minkowski_p >= 1)
    _require_valid("decimal separator", set(state.decimal_by_separator.values()) <= {".", ","})
    _validate_encoder(state.encoder)
    if state.adjustment:
        _validate_adjustment(state.adjustment, len(state.encoder.numeric_columns))
    if state.array_width is not None:
        indices = parse_default_names(state.used_columns)
        _require_valid("columns", all(0 <= index < state.array_width for index in indices))
    if state.decimals is not None:
        _require_valid("decimals", state.decimals.shape == (len(state.encoder.numeric_columns),))
        _require_valid("decimals", not (np.abs(state.decimals) > _MAX_VALID_DECIMALS).any())
    neighbors = state.imputation_neighbors
    if neighbors is not None:
        _require_valid(
            "imputation neighbors", neighbors.shape[1:] == (n_features,) and not np.isinf(neighbors).any()
        )
        _require_valid("imputation neighbors", np.isfinite(neighbors).any(axis=0).all())
    if state.components is not None:
        input_width = state.feature_transform.n_features if state.feature_transform else n_features
        _validate_pca(state.components, input_width)
    if state.reduction:
        _validate_reduction(state.reduction.model, len(state.before_reduction.feature_names))


def _validate_encoder(encoder: FeatureEncoder) -> None:
    numeric_count = len(encoder.numeric_columns)
    _require_valid("columns", encoder.n_features > 0 and len(encoder.location_columns) in (0, 2))
    for array in (encoder.asinh_cofactors, encoder.shifts, encoder.scales, encoder.sentinels):
        _require_valid("scaling", array.shape == (numeric_count,))
    if encoder.sentinel_bounds is not None:
        _require_valid("sentinel bounds", encoder.sentinel_bounds.shape == (numeric_count, 2))
    _require_valid("column weights", set(encoder.column_weights) <= set(encoder.columns))
    periods, origins, radii, steps = np.reshape(list(encoder.periodic_scales.values()), (-1, 4)).T
    factors = [encoder.location_scale, encoder.units_per_degree, *encoder.column_weights.values()]
    scales = np.concatenate([encoder.scales, periods, radii, factors])
    parameters = np.concatenate(
        [encoder.asinh_cofactors, encoder.shifts, scales, origins, steps, [encoder.min_longitude]]
    )
    _require_valid("scaling", np.isfinite(parameters).all() and scales.min() > 0)


def _validate_adjustment(adjustment: Adjustment, numeric_count: int) -> None:
    _validate_encoder(adjustment.encoder)
    width = adjustment.encoder.n_features
    _require_valid("adjustment", adjustment.means.shape == (width,) and np.isfinite(adjustment.means).all())
    coefficients = adjustment.coefficients
    _require_valid(
        "adjustment", coefficients.shape == (width, numeric_count) and np.isfinite(coefficients).all()
    )


def _validate_pca(pca: PCAProjection, input_width: int) -> None:
    _require_valid("components", pca.mean.shape == pca.axes.shape[1:] == (input_width,))
    _require_valid("components", all(len(array) and np.isfinite(array).all() for array in pca))


def _validate_reduction(model: PCAProjection | LandmarkEmbedding, input_width: int) -> None:
    if isinstance(model, PCAProjection):
        _validate_pca(model, input_width)
        _require_valid("components", model.variances.shape == model.axes.shape[:1])
        return
    landmarks, coordinates = model.landmarks.points, model.coordinates
    _require_valid("embedding", coordinates.ndim == 2 and landmarks.shape == (len(coordinates), input_width))
    _require_valid("embedding", coordinates.size and 0 < model.bandwidth < np.inf)
    _require_valid("embedding", np.isfinite(landmarks).all() and np.isfinite(coordinates).all())


def _require_valid(part_name: str, condition: object) -> None:
    if not condition:
        raise InputError(f"invalid {part_name}")

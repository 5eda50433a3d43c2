"""What a saved result holds, and the checks that it passes when loaded. See docs/saved-format.md."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.methods.core import FitResult, NearestNeighborPredictor, Predictor, TransductivePredictor
from covey.methods.core.microaggregation import MIN_GROUP_SIZE
from covey.methods.kmedoids import NearestMedoidPredictor
from covey.methods.latent_class import LatentClassPredictor
from covey.persistence import archive, saved_schema
from covey.persistence.anonymization import anonymize_model
from covey.pipeline.dataset import PreparedData
from covey.pipeline.graph_dataset import make_graph_preprocessor
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.drift_baseline import ColumnBaseline
from covey.profiling.names import replace_names
from covey.profiling.redaction import find_notes_on_columns
from covey.profiling.summary import Summary
from covey.single_cell.preprocessor import restore_preprocessor

_MIN_AGREEMENT = 0.99


class SavedResult(NamedTuple):
    fit: FitResult
    preprocessor: Preprocessor
    summary: Summary
    drift_baseline: Sequence[ColumnBaseline] | None  # None in a file of format 1, 2 or 3
    has_name_column: bool


def save_result(path: Path, result: SavedResult, prepared: PreparedData | None, keep_rows: bool) -> None:
    """`prepared` holds the fitted rows. A loaded result has none."""
    fit, preprocessor, summary, *_ = result
    dropped_notes = (
        find_notes_on_columns(prepared.dataset, preprocessor.excluded_columns) if prepared else set()
    )
    preprocessor = replace(
        preprocessor, notes=tuple(note for note in preprocessor.notes if note not in dropped_notes)
    )
    traits = [trait for trait in summary.traits if trait.used]
    agreement = 1.0
    if not keep_rows:
        features = prepared.features if prepared else None
        predictor, preprocessor, agreement = anonymize_model(fit.predictor, preprocessor, features)
        fit = fit.replace_fields(predictor=predictor)
        # The median of a cluster of one or two rows reveals those rows.
        traits = [trait for trait in traits if summary.sizes[trait.cluster] >= MIN_GROUP_SIZE]
    notes = [note for note in summary.notes if note not in dropped_notes]
    summary = replace(summary, traits=traits, notes=notes)
    _write_result(path, result._replace(fit=fit, preprocessor=preprocessor, summary=summary))
    logger = logging.getLogger("covey")
    if agreement < _MIN_AGREEMENT:
        # A log record is plain text, so it names both the keyword and the flag.
        logger.warning(
            f"The saved result holds means of rows, and labels {agreement:.1%} of the fitted rows as this "
            "result does. Save with keep_rows=True (--keep-rows) for identical predictions."
        )
    if _has_input_rows(fit, preprocessor, summary):
        logger.warning("The saved result holds rows of your data, in the columns used. Share it with care.")


def _has_input_rows(fit: FitResult, preprocessor: Preprocessor, summary: Summary) -> bool:
    predictor = fit.predictor
    has_row_center = fit.exemplars is not None or (fit.centers is not None and 1 in summary.sizes)
    return bool(
        (isinstance(predictor, NearestNeighborPredictor) and predictor.stores_rows and predictor.points.size)
        or preprocessor.has_training_rows
        or (has_row_center and preprocessor.original_feature_names)
    )


def _write_result(path: Path, result: SavedResult) -> None:
    fit, preprocessor, summary, drift_baseline, has_name_column = result
    is_graph = isinstance(fit.predictor, TransductivePredictor)
    contents = {
        **saved_schema.encode_attributes(fit, saved_schema.FIT_KEYS),
        "params": {name: _encode_param(value) for name, value in fit.params.items()},
        "predictor": saved_schema.encode_predictor(fit.predictor),
        "preparation": None if is_graph else _encode_preprocessor(preprocessor),
        "summary": saved_schema.encode_summary(summary),
    }
    if drift_baseline is not None:
        contents["drift"] = saved_schema.encode_drift_baseline(drift_baseline)
    if has_name_column:
        contents["name_column"] = True
    archive.write_archive(path, contents)


def read_result(path: Path) -> SavedResult:
    contents = archive.read_archive(path)
    try:
        predictor = saved_schema.decode_predictor(contents["predictor"])
        if isinstance(predictor, TransductivePredictor):
            preprocessor = make_graph_preprocessor({})
        else:
            preprocessor = _decode_preprocessor(contents["preparation"])
        params = {name: _decode_param(value) for name, value in contents["params"].items()}
        arrays = saved_schema.decode_attributes(contents, saved_schema.FIT_KEYS)
        fit = FitResult(predictor=predictor, params=params, **arrays)
        summary = saved_schema.decode_summary(contents["summary"])
        _validate_fit(fit, summary, len(preprocessor.original_feature_names))
        _validate_predictor(predictor, len(preprocessor.feature_names))
        drift_baseline = (
            saved_schema.decode_drift_baseline(contents["drift"]) if "drift" in contents else None
        )
        for baseline in drift_baseline or ():
            _validate_column_baseline(baseline, preprocessor)
        if summary.names:
            replace_names([""] * len(summary.sizes), summary.names)
        summary.to_text()  # a malformed summary must fail now, not when it is printed
    except archive.CORRUPT_FILE_ERRORS as error:
        raise archive.make_corrupt_file_error(path) from error
    return SavedResult(fit, preprocessor, summary, drift_baseline, bool(contents.get("name_column")))


def _encode_preprocessor(preprocessor: Preprocessor) -> dict[str, Any]:
    settings, arrays = preprocessor.to_serialized()
    saved: dict[str, Any] = {"settings": settings, "arrays": arrays}
    if preprocessor.landmark_model:
        saved["landmarks_are_rows"] = preprocessor.landmark_model.holds_rows
    return saved


def _decode_preprocessor(saved: Mapping[str, Any]) -> Preprocessor:
    preprocessor = restore_preprocessor(saved["settings"], saved["arrays"])
    if preprocessor.reduction and preprocessor.landmark_model:
        embedding = replace(
            preprocessor.landmark_model, holds_rows=bool(saved.get("landmarks_are_rows", True))
        )
        return replace(preprocessor, reduction=replace(preprocessor.reduction, model=embedding))
    return preprocessor


def _encode_param(value: Any) -> Any:
    return {"range": [value.start, value.stop, value.step]} if isinstance(value, range) else value


def _decode_param(value: Any) -> Any:
    return range(*value["range"]) if isinstance(value, Mapping) and "range" in value else value


def _validate_fit(fit: FitResult, summary: Summary, n_columns: int) -> None:
    n_rows, n_clusters = summary.n_rows, len(summary.sizes)
    _require_valid(fit.labels.dtype == np.int64 and fit.labels.shape == fit.confidence.shape == (n_rows,))
    _require_valid(fit.n_clusters == n_clusters and np.bincount(fit.labels + 1)[1:].tolist() == summary.sizes)
    _require_valid(
        fit.centers is None or (fit.centers.shape[1:] == (n_columns,) and len(fit.centers) >= n_clusters)
    )
    _require_valid(fit.memberships is None or (fit.memberships.ndim == 2 and len(fit.memberships) == n_rows))
    _require_valid(fit.exemplars is None or ((fit.exemplars >= 0) & (fit.exemplars < n_rows)).all())
    _require_valid(all(isinstance(text, str) for text in (summary.method, *summary.notes)))
    _require_valid(all(0 <= trait.cluster < n_clusters and trait.description for trait in summary.traits))


def _validate_column_baseline(baseline: ColumnBaseline, preprocessor: Preprocessor) -> None:
    counts, edges = np.array(baseline.counts), np.array(baseline.edges, dtype=np.float64)
    _require_valid(counts.dtype == np.int64 and counts.shape == (len(edges) + len(baseline.levels) + 2,))
    _require_valid(counts.min() >= 0 and baseline.name in preprocessor.used_columns)
    if baseline.name in preprocessor.encoder.categories:
        _require_valid(baseline.kind == "categorical" and baseline.mean is None and not len(edges))
        _require_valid(set(baseline.levels) <= set(preprocessor.encoder.categories[baseline.name]))
    else:
        _require_valid(baseline.kind != "categorical" and not baseline.levels and len(edges) >= 2)
        _require_valid(all(isinstance(value, float) for value in (*baseline.edges, baseline.mean)))
        _require_valid(
            np.isfinite(np.append(edges, baseline.mean or 0)).all() and (np.diff(edges) >= 0).all()
        )


def _validate_predictor(predictor: Predictor, n_features: int) -> None:
    """Kernels do not check bounds, so shapes must agree before any kernel receives these arrays.

    Each array has one entry for each center, component or stored point, and any further axis has length
    `n_features`. The few fields of another shape are validated first, and then emptied.
    """
    labels = predictor.labels
    _require_valid(labels.dtype == np.int64 and labels.ndim == 1 and labels.min() >= -1)
    if isinstance(predictor, NearestMedoidPredictor | LatentClassPredictor):
        _require_valid(predictor.has_valid_shapes(n_features))
        return
    if isinstance(predictor, NearestNeighborPredictor):
        p, columns = predictor.p, predictor.columns
        _require_valid(p.shape in ((0,), (1,)) and (p >= 1).all())
        _require_valid(columns.dtype == np.int64 and columns.ndim == 1)
        _require_valid(((columns >= 0) & (columns < n_features)).all())
        predictor = replace(predictor, p=p[:0])
        if columns.size:  # precomputed distances: the stored points have no coordinates
            n_features = 0
        if predictor.axes.size:  # the stored points are projected on these axes
            origin, axes = predictor.origin, predictor.axes
            _require_valid(origin.shape == axes.shape[1:] == (n_features,))
            _require_valid(np.isfinite(origin + axes).all())
            predictor = replace(predictor, origin=origin[:0], axes=axes[:0])
            n_features = len(axes)
    for field in fields(predictor):
        values = getattr(predictor, field.name)
        _require_valid(isinstance(values, np.ndarray | int | float))
        is_required = field.default_factory is MISSING  # an optional array may be empty
        if np.ndim(values) and (values.size or is_required):
            _require_valid(len(values) == len(labels) and set(values.shape[1:]) <= {n_features})
            _require_valid(not np.isnan(values).any())


def _require_valid(condition: object) -> None:
    if not condition:
        raise InputError("the saved fields are inconsistent")

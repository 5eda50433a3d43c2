"""The keys of a saved result's predictor, summary and traits. See docs/saved-format.md.

Each table maps an attribute to its saved key. Renaming an attribute changes the left side only:
the right side is the file format.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from covey.methods.core import (
    MixturePredictor,
    NearestCenterPredictor,
    NearestNeighborPredictor,
    Predictor,
    TransductivePredictor,
)
from covey.methods.kmedoids import NearestMedoidPredictor
from covey.methods.latent_class import LatentClassPredictor
from covey.profiling.cell_summary import CellSummary
from covey.profiling.drift_baseline import ColumnBaseline
from covey.profiling.summary import Summary
from covey.profiling.traits import Trait


class _PredictorSchema(NamedTuple):
    predictor_class: type[Predictor]
    keys: Mapping[str, str]


FIT_KEYS = {
    "labels": "labels",
    "confidence": "confidence",
    "centers": "centers",
    "memberships": "memberships",
    "exemplars": "exemplars",
}
PREDICTOR_SCHEMAS = {
    "centres": _PredictorSchema(
        NearestCenterPredictor, {"labels": "labels", "centers": "centres", "column_weights": "column_weights"}
    ),
    "mixture": _PredictorSchema(
        MixturePredictor,
        {
            "labels": "labels",
            "weights": "weights",
            "means": "means",
            "covariances": "covariances",
            "min_log_density": "min_log_density",
        },
    ),
    "reference": _PredictorSchema(
        NearestNeighborPredictor,
        {
            "labels": "labels",
            "points": "points",
            "confidence": "confidence",
            "max_distance": "reach",
            "origin": "origin",
            "axes": "axes",
            "p": "p",
            "columns": "columns",
            "stores_rows": "holds_rows",
        },
    ),
    "medoids": _PredictorSchema(
        NearestMedoidPredictor, {"labels": "labels", "medoids": "medoids", "p": "p", "columns": "columns"}
    ),
    "latent_class": _PredictorSchema(
        LatentClassPredictor,
        {
            "labels": "labels",
            "weights": "weights",
            "means": "means",
            "variances": "variances",
            "probabilities": "probabilities",
            "correlations": "correlations",
            "numeric_features": "numeric_features",
            "level_variables": "level_variables",
            "level_features": "level_features",
            "level_values": "level_values",
        },
    ),
    "graph": _PredictorSchema(TransductivePredictor, {"labels": "labels"}),
}
_SUMMARY_KEYS = {
    "method": "method",
    "source": "source",
    "n_rows": "n_rows",
    "sizes": "sizes",
    "weights": "weights",
    "notes": "notes",
    "unit": "unit",
}
_TRAIT_KEYS = {
    "cluster": "cluster",
    "column": "column",
    "level": "level",
    "statistic": "statistic",
    "value": "value",
    "elsewhere": "elsewhere",
    "strength": "strength",
    "used": "used",
}
_BASELINE_KEYS = {
    "name": "column",
    "kind": "kind",
    "edges": "edges",
    "levels": "levels",
    "counts": "counts",
    "mean": "mean",
}


def encode_attributes(instance: object, keys: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, attribute) for attribute, key in keys.items()}


def decode_attributes(saved: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """A key that an earlier version lacks is omitted, so that its attribute gets the default."""
    return {attribute: saved[key] for attribute, key in keys.items() if key in saved}


def encode_predictor(predictor: Predictor) -> dict[str, Any]:
    kinds = {schema.predictor_class: kind for kind, schema in PREDICTOR_SCHEMAS.items()}
    kind = kinds[type(predictor)]
    return {"kind": kind, "fields": encode_attributes(predictor, PREDICTOR_SCHEMAS[kind].keys)}


def decode_predictor(saved: Mapping[str, Any]) -> Predictor:
    predictor_class, keys = PREDICTOR_SCHEMAS[saved["kind"]]
    return predictor_class(**decode_attributes(saved["fields"], keys))


def encode_summary(summary: Summary) -> dict[str, Any]:
    traits = [encode_attributes(trait, _TRAIT_KEYS) for trait in summary.traits]
    saved = encode_attributes(summary, _SUMMARY_KEYS) | {
        "notes": [*map(str, summary.notes)],
        "traits": traits,
    }
    return saved | {"names": summary.names} if summary.names else saved


def decode_summary(saved: Mapping[str, Any]) -> Summary:
    summary_class = CellSummary if saved.get("unit") == "cell" else Summary
    traits = [Trait(**decode_attributes(trait, _TRAIT_KEYS)) for trait in saved["traits"]]
    return summary_class(
        **decode_attributes(saved, _SUMMARY_KEYS), traits=traits, names=tuple(saved.get("names", ()))
    )


def encode_drift_baseline(baselines: Sequence[ColumnBaseline]) -> list[dict[str, Any]]:
    return [encode_attributes(baseline, _BASELINE_KEYS) for baseline in baselines]


def decode_drift_baseline(saved: Sequence[Mapping[str, Any]]) -> list[ColumnBaseline]:
    return [ColumnBaseline(**decode_attributes(column, _BASELINE_KEYS)) for column in saved]

"""The tasks that fill the page's controls: methods and their parameters, previews, and column names."""

from typing import Any

import numpy as np
import polars as pl

from covey.datasets import GALLERY
from covey.exceptions import InputError
from covey.io.column_names import make_default_names
from covey.loading import detect_dataset_class
from covey.methods.core import Method, Parameter
from covey.methods.registry import METHODS
from covey.plots.colors import PALETTE
from covey.preprocessing.scaling import SCALES
from covey.runtime import Monitor
from covey.spatial.distances import METRICS
from covey.visualization.scatter_layout import build_array_layout
from covey.web.serialization import serialize_clusters, serialize_layout
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest
from covey.web.uploads import INITIAL_DATA_FILE

_MAX_LISTED_COLUMNS = 300  # a longer list of checkboxes is unusable
_MAX_SUGGESTED_CLASSES = 100  # distinct values of a column that is offered as the truth
_METHOD_FIELDS = ("name", "summary", "strengths", "limits", "citation")
_PARAMETER_FIELDS = (
    "name",
    "help",
    "default",
    "choices",
    "minimum",
    "above",
    "maximum",
    "is_distance",
    "is_tuned",
)


def send_capabilities(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    send(
        {
            "methods": [_serialize_method(method) for method in METHODS.values()],
            "gallery": GALLERY,
            "palette": np.rint(PALETTE * 255).tolist(),
            "scales": [name for name in SCALES if name != "auto"],
            "metrics": [name for name in METRICS if name != "minkowski"],  # no control sets its exponent
            "has_given": (cache.directory / INITIAL_DATA_FILE).exists(),
        }
    )


def _serialize_method(method: Method[Any]) -> dict[str, Any]:
    parameters = [parameter for parameter in method.parameters.values() if _get_control_kind(parameter)]
    return {
        **{name: getattr(method, name) for name in _METHOD_FIELDS},
        "parameters": [_serialize_parameter(parameter) for parameter in parameters],
    }


def _serialize_parameter(parameter: Parameter) -> dict[str, Any]:
    return {
        **{name: getattr(parameter, name) for name in _PARAMETER_FIELDS},
        "kind": _get_control_kind(parameter),
        "is_whole": int in parameter.allowed_types,
        "sweep": list(parameter.sweep),
    }


def _get_control_kind(parameter: Parameter) -> str | None:
    """None for a parameter that takes only arrays, which the form omits."""
    if bool in parameter.allowed_types:
        return "flag"
    if float in parameter.allowed_types:
        return "float"
    if int in parameter.allowed_types:
        return "int"
    return "choice" if parameter.choices else None


def send_previews(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Send generated data sets with their true classes, one message each."""
    for source in request["sources"]:
        data = cache.get_dataset({"source": source})
        if data.labels is None:
            raise InputError("Only generated data has a preview.")
        layout = build_array_layout(data.matrix, data.labels)
        send(
            {
                "source": source,
                "caption": data.caption,
                "scene": serialize_layout(layout),
                "truth": serialize_clusters(layout, data.labels),
            }
        )


def send_dataset_info(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    data = cache.get_dataset(request)
    column_names: list[str] = []
    candidates: list[pl.Series] = []
    if data.table is not None:
        column_names = data.table.values.columns
        candidates = data.table.values[:, :_MAX_LISTED_COLUMNS].get_columns()
    elif data.matrix is not None:
        column_names = make_default_names(data.matrix.shape[1])
    weight_columns = [column.name for column in candidates if _is_weight_candidate(column)]
    default_method = detect_dataset_class(data.data).default_method
    method_names = [name for name, method in METHODS.items() if method.accepts_graphs or not data.is_graph]
    send(
        {
            "name": data.name,
            "caption": data.caption,
            "unit": "node" if data.is_graph else "row",
            "columns": [] if data.is_graph or len(column_names) > _MAX_LISTED_COLUMNS else column_names,
            "group_columns": [column.name for column in candidates if _is_truth_candidate(column)],
            "weight_columns": [] if data.is_graph else weight_columns,
            "has_distances": bool(column_names) and not data.is_graph,
            "methods": list(dict.fromkeys([default_method, *method_names])),
        }
    )


def _is_truth_candidate(column: pl.Series) -> bool:
    if column.dtype.is_nested() or column.dtype.is_object():
        return False
    max_classes = min(_MAX_SUGGESTED_CLASSES, len(column) / 2)
    # The first rows reject most columns without a full scan.
    return column.head(1000).n_unique() <= max_classes and 1 < column.n_unique() <= max_classes


def _is_weight_candidate(column: pl.Series) -> bool:
    return bool(column.dtype.is_numeric() and column.count() and (column >= 0).all())

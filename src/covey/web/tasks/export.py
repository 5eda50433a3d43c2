"""The download tasks: the labeled table, the figure and the uploaded file."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from covey.embeddings.reduction import EMBEDDING_NAMES
from covey.methods.core import Assignment
from covey.pipeline.predict import build_label_columns
from covey.plots import save_figure
from covey.runtime import Monitor, make_unknown_name_error
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest
from covey.web.uploads import get_upload_path

_TABLE_FORMATS = ("csv", "xlsx", "parquet")
_FIGURE_FORMATS = ("png", "svg", "pdf")


def export_table(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    result = cache.get_result(request).result
    columns = build_label_columns(Assignment(result.labels, result.confidence.round(4)), memberships=False)
    dataset = cache.get_dataset(request).dataset
    if dataset is None:
        dataset = cache.get_clustering(request).dataset
    file_name = _make_file_name("labelled", request["format"], _TABLE_FORMATS)
    send(_build_file_message(cache, file_name, lambda path: dataset.write_columns(columns, path)))


def export_figure(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    figure = cache.get_result(request).result.plot(get_embedding_name(request) or "clusters")
    file_name = _make_file_name("clusters", request["format"], _FIGURE_FORMATS)
    send(_build_file_message(cache, file_name, lambda path: save_figure(figure, path)))


def export_upload(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Send an upload back unchanged. Exported code needs it for points that were drawn in the page."""
    source = request["source"]
    send({"name": source["name"], "bytes": get_upload_path(cache.directory, source["key"]).read_bytes()})


def get_embedding_name(request: TaskRequest) -> str | None:
    """The displayed projection, if `Result.plot` accepts its name."""
    projection = request.get("projection")
    return projection if projection in EMBEDDING_NAMES else None


def _make_file_name(stem: str, file_format: str, valid_formats: tuple[str, ...]) -> str:
    if file_format not in valid_formats:
        raise make_unknown_name_error("format", file_format, valid_formats)
    return f"{stem}.{file_format}"


def _build_file_message(
    cache: SessionCache, file_name: str, write: Callable[[Path], object]
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=cache.directory) as directory:
        path = Path(directory, file_name)
        write(path)
        return {"name": file_name, "bytes": path.read_bytes()}

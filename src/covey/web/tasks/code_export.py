"""Generate the Python code and the shell commands that reproduce the displayed result."""

import csv
import io
import shlex
from collections.abc import Mapping
from typing import Any

from covey.api import Result
from covey.io.column_names import make_default_names
from covey.methods import registry
from covey.rendering.flags import format_flag
from covey.runtime import Monitor
from covey.web.tasks.export import get_embedding_name
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest
from covey.web.tasks.sources import MIXTURE_OPTIONS, WorkbenchDataset, select_options

_GENERATED_FILE = "points.csv"


def export_code(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    data = cache.get_dataset(request)
    options = {
        **data.read_options,
        **cache.get_preprocess_options(request),
        **cache.get_method_params(request),
    }
    python = _generate_python(request, data, options)
    send({"python": python, "command": _generate_commands(cache, request, data, options)})


def _generate_python(request: TaskRequest, data: WorkbenchDataset, options: Mapping[str, Any]) -> str:
    arguments = ["data", repr(request["method"])]
    if options:
        arguments.append(_format_keywords(options))
    lines = [
        "import covey",
        "",
        _generate_data_statement(request["source"], data),
        f"result = covey.cluster({', '.join(arguments)})",
    ]
    if cut := select_options(request.get("cut") or {}, ("n_clusters", "height")):
        lines.append(f"result = result.cut({_format_keywords(cut)})")
    embedding_name = get_embedding_name(request)
    plot_argument = repr(embedding_name) if embedding_name else ""
    lines += [
        "print(result)",
        "labelled = result.to_frame()",
        f"result.plot({plot_argument}).savefig('clusters.png')",
    ]
    return "\n".join(lines)


def _generate_data_statement(source: Mapping[str, Any], data: WorkbenchDataset) -> str:
    if source["kind"] == "gallery":
        return f"data = covey.datasets.gallery({data.name!r}).points"
    if source["kind"] == "mixture":
        keywords = _format_keywords(select_options(source, MIXTURE_OPTIONS))
        return f"data = covey.datasets.gaussian_mixture({keywords}).points"
    return f"data = {data.file_name!r}" if data.file_name else "# data is the object passed to covey.serve"


def _format_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _generate_commands(
    cache: SessionCache, request: TaskRequest, data: WorkbenchDataset, options: Mapping[str, Any]
) -> str | None:
    """None if the CLI cannot reproduce the result: for in-memory data, or a cut that no flag expresses."""
    options = dict(options)
    if request.get("cut"):
        if "n_clusters" not in registry.get_method(request["method"]).parameters:
            return None
        options = _apply_cut(options, cache.get_result(request).result)

    commands = []
    file_name = data.file_name
    if data.labels is None:
        options |= {"exclude": None, "truth": request.get("truth")}
    else:
        file_name = _GENERATED_FILE
        commands.append(
            ["covey", "generate", *_list_generator_arguments(request["source"], data), "-o", file_name]
        )
        # An array is not preprocessed, so the file's columns must not be either.
        columns = make_default_names(data.matrix.shape[1])
        options = {"columns": columns, "scale": "none", **options, "truth": "truth"}
    if file_name is None:
        return None
    if file_name.startswith("-") and file_name != "-":
        file_name = f"./{file_name}"
    if options.get("edges") is False:
        options["edges"] = "no"
    flags = _format_flags({"method": request["method"], **options, "picture": get_embedding_name(request)})
    commands.append(["covey", "cluster", file_name, *flags, "-o", "labelled.csv", "--plot", "clusters.png"])
    return "\n".join(map(shlex.join, commands))


def _apply_cut(options: Mapping[str, Any], cut_result: Result) -> dict[str, Any]:
    """The options with which a new fit gives `cut_result`."""
    params = cut_result.params
    retained = {
        name: value for name, value in options.items() if name not in params or params[name] is not None
    }
    if params.get("min_delta") is not None:
        return retained | {"min_delta": params["min_delta"]}
    return retained | {"n_clusters": cut_result.n_clusters}


def _list_generator_arguments(source: Mapping[str, Any], data: WorkbenchDataset) -> list[str]:
    if source["kind"] == "gallery":
        return [data.name]
    options = select_options(source, MIXTURE_OPTIONS)
    # `covey generate` has no --no-* flags.
    return _format_flags({name: value for name, value in options.items() if value is not False})


def _format_flags(options: Mapping[str, Any]) -> list[str]:
    arguments = []
    for name, value in options.items():
        if isinstance(value, bool):
            arguments.append(format_flag(name if value else f"no_{name}"))
        elif value is not None:
            flag = format_flag(name)
            text = _format_csv_row(value) if isinstance(value, list) else str(value)
            arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return arguments


def _format_csv_row(names: list[str]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(names)
    return buffer.getvalue()

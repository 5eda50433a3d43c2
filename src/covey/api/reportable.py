"""The base class of results that write an HTML report, and the recording of the call that made each."""

import inspect
import os
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import label_error_rows
from covey.loading import list_input_paths
from covey.profiling.redaction import Disclosure
from covey.reporting.page import ReportContents, render_report, validate_report_path, write_report_html
from covey.stats.index_alignment import get_index

# These do not affect the result, so the recorded call omits them.
_EXECUTION_PARAMETERS = ("n_jobs", "monitor", "scheduler", "store", "on_run")
# Only these parameters' collections are recorded. Any other collection could hold the user's rows.
_NAME_LIST_PARAMETERS = (
    "columns",
    "exclude",
    "periods",
    "column_weights",
    "adjust_for",
    "edges",
    "methods",
    "without",
    "sweep",
    "names",
)


class RecordedCall(NamedTuple):
    code: str  # with file names for paths, and a variable name for any in-memory data
    input_paths: list[Path]


class Reportable(ABC):
    recorded_call: RecordedCall | None = None

    @property
    def input_paths(self) -> list[Path]:
        return self.recorded_call.input_paths if self.recorded_call else []

    @abstractmethod
    def build_report_contents(self, disclosure: Disclosure) -> ReportContents: ...

    def report(
        self, path: str | os.PathLike[str], *, include_rows: bool = False, include_excluded: bool = False
    ) -> None:
        """Write a self-contained HTML report with plots.

        Parameters
        ----------
        path : str or path-like
            The .html file to write.
        include_rows : bool, default=False
            Show the names or texts of a few rows or nodes of each cluster.
        include_excluded : bool, default=False
            Also describe the clusters by the columns that `exclude` or `columns` excluded.

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).report("report.html")
        """
        path = Path(path).expanduser()
        validate_report_path(path, self.input_paths)
        code = None
        if self.recorded_call:
            flags = {"include_rows": include_rows, "include_excluded": include_excluded}
            arguments = [repr(path.name), *(f"{name}=True" for name, is_set in flags.items() if is_set)]
            code = (
                f"import covey\n\nresult = {self.recorded_call.code}\nresult.report({', '.join(arguments)})"
            )
        contents = self.build_report_contents(Disclosure(include_rows, include_excluded))
        write_report_html(render_report(contents, code, self.input_paths), path)


def record_call[**Arguments, Output: Reportable](
    function: Callable[Arguments, Output],
) -> Callable[Arguments, Output]:
    """Decorate a public function or method, so that its result stores the call for its report to show.

    Its errors name the rows of a pandas `data` argument by their index labels.
    """
    parameter_names = list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters)

    @wraps(function)
    def call_and_record(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Output:
        positional = dict(zip(parameter_names, args, strict=False))
        with label_error_rows(get_index(positional.get("data", kwargs.get("data")))):
            output = function(*args, **kwargs)
        output.recorded_call = _build_recorded_call(function.__name__, positional, kwargs)
        return output

    return call_and_record


def get_file_name(path: str | os.PathLike[str]) -> str:
    """The last component of the absolute path."""
    return Path(os.path.abspath(Path(path).expanduser())).name  # noqa: PTH100 (resolve() follows links)


def _build_recorded_call(
    function_name: str, positional: Mapping[str, Any], keywords: Mapping[str, Any]
) -> RecordedCall | None:
    """None for a method of an object whose own call was not recorded."""
    instance = positional.get("self")
    if instance is not None and instance.recorded_call is None:
        return None
    receiver = "covey" if instance is None else instance.recorded_call.code
    arguments = [_format_argument(name, value) for name, value in positional.items() if name != "self"]
    arguments += [
        f"{name}={_format_argument(name, value)}"
        for name, value in keywords.items()
        if name not in _EXECUTION_PARAMETERS
    ]
    data = positional.get("data", keywords.get("data"))
    input_paths = [*_collect_input_paths(instance), *_collect_input_paths(data)]
    return RecordedCall(f"{receiver}.{function_name}({', '.join(arguments)})", input_paths)


def _format_argument(name: str, value: Any) -> str:
    """Source code for `value`, or the parameter's `name` if the value is data or has no literal."""
    if type(value) in (int, np.ndarray) and name not in _NAME_LIST_PARAMETERS:  # fast path
        return repr(value) if type(value) is int else name
    if isinstance(value, Reportable) and value.recorded_call:
        return value.recorded_call.code
    if name == "data":
        if isinstance(value, str | os.PathLike):
            return repr(get_file_name(value))
        are_paths = isinstance(value, list | tuple) and all(
            isinstance(item, str | os.PathLike) for item in value
        )
        return repr([*map(get_file_name, value)]) if are_paths else name
    try:
        return repr(_to_literal(value, name in _NAME_LIST_PARAMETERS))
    except TypeError:
        return name


def _to_literal(value: Any, allows_collections: bool) -> Any:
    """`value` as built-in types whose repr is valid source code. Raises TypeError if there are none."""
    if isinstance(value, np.generic):
        value = value.item()
    if (
        value is None
        or isinstance(value, str | int | range)
        or (isinstance(value, float) and np.isfinite(value))
    ):
        return value
    if allows_collections and isinstance(value, Mapping):
        return {key: _to_literal(item, allows_collections=True) for key, item in value.items()}
    if allows_collections and (isinstance(value, list | tuple) or hasattr(value, "tolist")):
        # A nested list could be a row of data.
        return [_to_literal(item, allows_collections=False) for item in value]
    raise TypeError


def _collect_input_paths(data: Any) -> list[Path]:
    if isinstance(data, Reportable):
        return data.input_paths
    if isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike):
        return [path for item in data for path in list_input_paths(item)]
    return list_input_paths(data)

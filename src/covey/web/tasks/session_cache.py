"""A worker's cache of data sets, results and layouts. An evicted entry is recomputed from the request."""

import json
import sys
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from covey.api import Result, cluster
from covey.methods import registry
from covey.pipeline.clustering import Clustering
from covey.runtime.memoization import LRUCache
from covey.visualization.scatter_layout import NONLINEAR_PROJECTIONS, ScatterLayout, build_clustering_layout
from covey.web.tasks.sources import TruthLabels, WorkbenchDataset, open_source, select_options

type TaskRequest = Mapping[str, Any]
type SendMessage = Callable[[Mapping[str, Any]], None]

MAX_CACHE_BYTES = 1_500_000_000
_MIN_ENTRIES = 5  # a data set, its truth, a result, its cut and its layout
_MAX_ENTRIES = 200
_N_SIZED_ITEMS = 50  # a longer collection's size is extrapolated


class TimedResult(NamedTuple):
    result: Result
    seconds: float


class SessionCache:
    """Computes and caches the objects that a request describes.

    Every request has a `source`. It may have `truth`, `columns`, `scale`, `metric` and `sample_weight`, and
    a `method` with its `params` and a `cut`.
    """

    def __init__(self, directory: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        def get_entry_size(value: object) -> int:
            return max(estimate_size_bytes(value, set()), max_bytes // _MAX_ENTRIES)

        self.directory = directory
        self._entries = LRUCache(
            max_bytes, get_entry_size, copy_value=lambda value: value, min_entries=_MIN_ENTRIES
        )

    def get_dataset(self, request: TaskRequest) -> WorkbenchDataset:
        return self.get_or_compute(request["source"], lambda: open_source(request["source"], self.directory))

    def get_truth(self, request: TaskRequest) -> TruthLabels | None:
        data, column = self.get_dataset(request), request.get("truth")
        return self.get_or_compute(["truth", request["source"], column], lambda: data.get_truth(column))

    def get_preprocess_options(self, request: TaskRequest) -> dict[str, Any]:
        """The arguments of `covey.cluster` that select and preprocess columns."""
        data, truth_column = self.get_dataset(request), request.get("truth")
        options: dict[str, Any] = {}
        if (columns := request.get("columns")) is not None:
            reserved_columns = truth_column, request.get("sample_weight")
            options["columns"] = [name for name in columns if name not in reserved_columns]
        options |= select_options(request, ("scale", "metric", "sample_weight"))
        if truth_column and not data.is_graph:
            options["exclude"] = [truth_column]
        if data.read_options.get("edges") is False:
            options["edges"] = False
        return options

    def get_method_params(self, request: TaskRequest) -> dict[str, Any]:
        """Validated here, so that a request cannot pass other keyword arguments to `covey.cluster`."""
        params = dict(request.get("params") or {})
        registry.get_method(request["method"]).validate_params(params)
        return params

    def get_result(self, request: TaskRequest) -> TimedResult:
        data = self.get_dataset(request)
        options = self.get_preprocess_options(request)
        params = self.get_method_params(request)
        key = [request["source"], options, request["method"], params]
        uncut = self.get_or_compute(
            key, lambda: _run_timed(cluster, data.data, request["method"], **options, **params)
        )
        cut = request.get("cut")
        if not cut:
            return uncut
        cut_options = {"n_clusters": cut.get("n_clusters"), "height": cut.get("height")}
        return self.get_or_compute([*key, cut_options], lambda: _run_timed(uncut.result.cut, **cut_options))

    def get_clustering(self, request: TaskRequest) -> Clustering:
        return self.get_result(request).result.require_clustering("the workbench")

    def get_layout(self, view: TaskRequest) -> ScatterLayout:
        """`view` is the request for the result that determines the axes, plus `projection` and `axes`."""
        projection, axis_columns = view["projection"], view.get("axes")
        key: object = view
        if projection in NONLINEAR_PROJECTIONS and not self.get_dataset(view).is_graph:
            # Slow and independent of the labels, so all methods share one entry.
            key = [view["source"], self.get_preprocess_options(view), projection, axis_columns]
        return self.get_or_compute(
            ["layout", key],
            lambda: build_clustering_layout(self.get_clustering(view), projection, axis_columns),
        )

    def get_or_compute[T](self, key: object, compute: Callable[[], T]) -> T:
        """`key` is any JSON value. If another task is computing the same key, wait for its value."""
        return self._entries.get_or_compute(json.dumps(key, sort_keys=True), compute)


def _run_timed(function: Callable[..., Result], *args: Any, **options: Any) -> TimedResult:
    start_time = time.perf_counter()
    result = function(*args, **options)
    return TimedResult(result, time.perf_counter() - start_time)


def estimate_size_bytes(value: Any, visited_ids: set[int]) -> int:
    """The approximate memory that `value` retains, excluding the objects in `visited_ids`."""
    if id(value) in visited_ids or isinstance(value, type | ModuleType):
        return 0
    visited_ids.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    if hasattr(type(value), "estimated_size"):  # a Polars frame
        return int(value.estimated_size())
    children = _get_children(value)
    sizes = [estimate_size_bytes(child, visited_ids) for child in islice(children, _N_SIZED_ITEMS)]
    return sys.getsizeof(value) + sum(sizes) * len(children) // max(len(sizes), 1)


def _get_children(value: Any) -> Collection[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | set):
        return value
    if isinstance(value, partial):
        return [value.func, *value.args]
    if isinstance(value, MethodType):
        return [value.__self__]
    return [] if isinstance(value, FunctionType) else list(getattr(value, "__dict__", {}).values())

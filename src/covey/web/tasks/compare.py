"""The Compare view's tasks. Each calls `covey.compare` once, and sends every run as it finishes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey.api.comparison import compare
from covey.comparison.sweeps.runs import Run
from covey.methods import registry
from covey.metrics import adjusted_rand
from covey.plots.colors import choose_colors, drop_duplicate_colors, match_previous_colors
from covey.plots.sampling import create_plot_rng
from covey.runtime import IntArray, Monitor
from covey.web.serialization import filter_scalar_params
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest

_N_SWEPT_CLUSTER_COUNTS = 10


def compare_methods(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """One row of the grid: the requested `methods` on one data set."""
    _send_runs(cache, request, send, methods=request["methods"])


def sweep_parameter(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    method, parameter = registry.get_method(request["method"]), request["parameter"]
    values = None
    if parameter == "n_clusters":  # from 1, or else up to two more than the true number
        truth = cache.get_truth(request)
        max_count = max(_N_SWEPT_CLUSTER_COUNTS, len(truth.names) + 2 if truth else 0)
        values = range(max_count - _N_SWEPT_CLUSTER_COUNTS + 1, max_count + 1)
        request = {**request, "true_count": False}
    _send_runs(cache, request, send, methods=[method.name], sweep={parameter: values})


def score_user_labels(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Score each method against the user's labels. The runs are cached, so a new lasso needs no new fit."""
    user_labels, methods = np.array(request["labels"], dtype=np.int64), request["methods"]
    n_clusters = len(np.unique(user_labels[user_labels >= 0])) if request.get("true_count") else None
    key = ["runs", request["source"], cache.get_preprocess_options(request), methods, n_clusters]
    runs = cache.get_or_compute(
        key, lambda: _run_comparison(cache, request, n_clusters, None, methods=methods)
    )
    for run in runs:
        if (labels := run.labels) is not None:
            message = _serialize_run(run, user_labels, np.array(request["colours"]))
            send({"run": message | {"agreement": adjusted_rand(user_labels, labels)}})


def _send_runs(cache: SessionCache, request: TaskRequest, send: SendMessage, **compare_options: Any) -> None:
    truth = cache.get_truth(request)
    n_clusters = len(truth.names) if truth and request.get("true_count") else None

    def send_run(run: Run) -> None:
        send({"run": _serialize_run(run, truth.labels if truth else None)})

    runs = _run_comparison(cache, request, n_clusters, send_run, **compare_options)
    send({"scores": {run.name: run.score for run in runs}})


def _run_comparison(
    cache: SessionCache,
    request: TaskRequest,
    n_clusters: int | None,
    on_run: Callable[[Run], None] | None,
    *,
    methods: list[str],
    **compare_options: Any,
) -> tuple[Run, ...]:
    data, options = cache.get_dataset(request), cache.get_preprocess_options(request)
    options.pop("exclude", None)  # the truth column, which `compare` excludes itself
    if n_clusters and any("n_clusters" in registry.get_method(name).parameters for name in methods):
        options["n_clusters"] = n_clusters
    truth = request.get("truth") or data.labels
    return compare(
        {data.name: data.data}, methods=methods, truth=truth, on_run=on_run, **compare_options, **options
    ).runs


def _serialize_run(
    run: Run, reference_labels: IntArray | None, reference_colors: IntArray | None = None
) -> dict[str, Any]:
    """Each cluster takes the color of the matching class of `reference_labels`."""
    message = {"name": run.name, "method": run.method, "status": run.status, "message": run.message}
    if (labels := run.labels) is None:
        return message
    n_clusters = int(labels.max()) + 1
    fixed_colors = None
    if reference_labels is not None:
        if reference_colors is None:
            reference_colors = _choose_colors_without_layout(int(reference_labels.max()) + 1)
        fixed_colors = drop_duplicate_colors(
            match_previous_colors(labels, n_clusters, reference_labels, reference_colors)
        )
    return message | {
        "labels": labels,
        "colours": _choose_colors_without_layout(n_clusters, fixed_colors),
        "n_clusters": n_clusters,
        "seconds": run.seconds,
        "agreement": run.adjusted_rand,
        "given": filter_scalar_params(run.given),
    }


def _choose_colors_without_layout(n_clusters: int, fixed_colors: IntArray | None = None) -> IntArray:
    """Random positions stand in for the clusters' coordinates, which only the page has."""
    return choose_colors(create_plot_rng().random((n_clusters, 2)), fixed_colors)

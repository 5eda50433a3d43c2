"""Survey subjects, and the interfaces through which a clustering method is benchmarked."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.job import Contender, Data, Quality, covey_method
from benchmarks.qualities import ADJUSTED_RAND
from benchmarks.survey.shapes import N_CLUSTERS

# Runs untimed setup in the worker process, and returns the call to be timed.
type Implementation = Callable[[], Callable[[], Any]]
type Params = dict[str, Any]
_FITTED_ROWS = 2000  # training rows for the `predict` interface


@dataclass(frozen=True)
class Comparison:
    covey: Implementation
    peers: Mapping[str, Implementation] = field(default_factory=dict)
    quality: Quality | None = None


@dataclass(frozen=True)
class Subject:
    name: str
    typical_row_counts: tuple[int, int, int]  # in 2, 10 and 100 columns
    comparisons: Mapping[str, Callable[[Data], Comparison]]  # by interface; "function" is the plain call


def make_implementation(contender: Contender, points: Any) -> Implementation:
    return lambda: partial(contender, points, 0)


def get_cluster_count_params(data: Data) -> Params:
    return {"n_clusters": N_CLUSTERS}


def make_method_subject(
    name: str,
    typical_row_counts: tuple[int, int, int],
    estimator: str,
    get_params: Callable[[Data], Params] = get_cluster_count_params,
    peers: Callable[[Params], Mapping[str, Contender]] = lambda params: {},
    quality: Quality = ADJUSTED_RAND,
    *,
    variant: str = "",
    fixed: Params | None = None,
    renamed: Mapping[str, str] | None = None,
    predict_peer_path: str | None = None,
) -> Subject:
    """Make the subject that benchmarks a clustering method through each interface.

    `get_params` gives the data-dependent parameters for covey and its peers. `fixed` defines the variant,
    and is also passed when the others are selected automatically. `renamed` maps parameters to the
    estimators' names. `predict_peer_path` is the dotted path of a class with `predict`.
    """

    def build_params(data: Data) -> Params:
        return {**(fixed or {}), **get_params(data)}

    def make_model_factory(path: str, data: Data) -> Callable[[], Any]:
        module, _, class_name = path.rpartition(".")
        model_params = {(renamed or {}).get(key, key): value for key, value in build_params(data).items()}
        return lambda: _set_seed(getattr(import_module(module), class_name)(**model_params))

    def compare_with_peers(covey_contender: Contender, data: Data) -> Comparison:
        peer_implementations = {
            peer: make_implementation(contender, data.points)
            for peer, contender in peers(build_params(data)).items()
        }
        return Comparison(make_implementation(covey_contender, data.points), peer_implementations, quality)

    def compare_function(data: Data) -> Comparison:
        return compare_with_peers(covey_method(name, **build_params(data)), data)

    def compare_estimator(data: Data) -> Comparison:
        make_model = make_model_factory(f"covey.{estimator}", data)
        return compare_with_peers(lambda points, seed: make_model().fit_predict(points), data)

    def compare_predict(data: Data) -> Comparison:
        training_data = Data(data.points[:_FITTED_ROWS])
        model_params = build_params(training_data)
        peer_implementations = {}
        if predict_peer_path:
            make_model = make_model_factory(predict_peer_path, training_data)
            peer_implementations["scikit-learn"] = lambda: partial(
                make_model().fit(training_data.points).predict, data.points
            )
        fitted = partial(_fit_result, training_data.points, name, model_params)
        return Comparison(lambda: partial(fitted().predict, data.points), peer_implementations)

    def compare_parameter_selection(data: Data) -> Comparison:
        return Comparison(
            make_implementation(covey_method(name, **(fixed or {})), data.points), quality=ADJUSTED_RAND
        )

    def compare_command(data: Data) -> Comparison:
        return Comparison(partial(_prepare_command, data.points, name, build_params(data)))

    comparisons = {
        "function": compare_function,
        "estimator": compare_estimator,
        "predict": compare_predict,
        "choosing": compare_parameter_selection,
        "command": compare_command,
    }
    return Subject(variant or name, typical_row_counts, comparisons)


def _set_seed(model: Any) -> Any:
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def _fit_result(points: Any, name: str, params: Params) -> Any:
    import covey

    return covey.cluster(points, name, **params)


def _prepare_command(points: Any, name: str, params: Params) -> Callable[[], Any]:
    """Prepare a run from a Parquet file to a labeled one, in a new process and without scaling."""
    import polars as pl

    directory = TemporaryDirectory()
    pl.DataFrame(points).write_parquet(Path(directory.name, "in.parquet"))
    flags = [f"--{key.replace('_', '-')}={value}".removesuffix("=True") for key, value in params.items()]
    arguments = ["cluster", "in.parquet", "-o", "out.parquet", "--scale=none", f"--method={name}", *flags]

    def run_command() -> None:
        process = subprocess.run(
            [sys.executable, "-m", "covey", *arguments], cwd=directory.name, capture_output=True
        )
        if process.returncode:
            raise ValueError(process.stderr.decode())

    return run_command

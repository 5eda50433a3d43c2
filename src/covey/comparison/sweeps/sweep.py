"""A whole comparison: load the data sets, execute the planned runs, and rank them."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from covey.comparison.sweeps import checkpoints, datasets, scoring
from covey.comparison.sweeps.datasets import ComparisonDataset
from covey.comparison.sweeps.executors import iter_completed_runs
from covey.comparison.sweeps.planning import TRUE_CLUSTER_COUNT, RunConfig, is_true_cluster_count
from covey.comparison.sweeps.runs import Run
from covey.comparison.sweeps.scoring import DatasetRanking
from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.pipeline.dataset import PreparedData
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.runtime import make_unknown_name_error

_MAX_STORED_LABELS = 2_000_000_000

type LoadedDataset = ComparisonDataset | Diagnostic  # the diagnostic says why it could not be read


@dataclass(frozen=True)
class ExecutionOptions:
    time_limit: float  # seconds for each run
    checkpoint_directory: Path | None
    scheduler: Any  # a Dask client, cluster or address; None for local threads
    on_run: Callable[[Run], None] | None


def run_sweep(
    loaded: Mapping[str, LoadedDataset],
    configs: list[RunConfig],
    rank_by: str | None,
    options: ExecutionOptions,
) -> list[DatasetRanking]:
    """Execute every config on every data set of `load_comparison_datasets`, and rank the runs."""
    _validate_truth_available(loaded, configs, rank_by)
    _validate_label_count(loaded, configs)
    runs = _execute_runs(loaded, configs, options)
    return [
        _rank_dataset_runs(name, dataset, [run for run in runs if run.dataset == name], rank_by)
        for name, dataset in loaded.items()
    ]


def load_comparison_datasets(
    sources: dict[str, Any], truth: Any, read_options: ReadOptions, options: PreprocessOptions
) -> dict[str, LoadedDataset]:
    """Load each source. An unreadable source is an error only if all of them are."""
    if isinstance(truth, Mapping):
        for name in truth:
            if name not in sources:
                raise make_unknown_name_error("data set", name, sources)
    loaded: dict[str, LoadedDataset] = {}
    n_failed = 0
    for name, source in sources.items():
        source_truth = truth.get(name) if isinstance(truth, Mapping) else truth
        try:
            loaded[name] = datasets.load_comparison_dataset(name, source, source_truth, read_options, options)
        except InputError as error:
            loaded[name] = error.diagnostic
            n_failed += 1
            if n_failed == len(sources):
                raise
    return loaded


def _validate_truth_available(
    loaded: Mapping[str, LoadedDataset], configs: list[RunConfig], rank_by: str | None
) -> None:
    if any(is_true_cluster_count(config.given_params.get("n_clusters")) for config in configs):
        option = Option("n_clusters", TRUE_CLUSTER_COUNT)
    elif rank_by == "truth":
        option = Option("rank_by", "truth")
    else:
        return
    for name, dataset in loaded.items():
        if isinstance(dataset, ComparisonDataset) and dataset.truth is None:
            raise InputError(t"{option} needs ground truth, and {name} has none. Pass {Option('truth')}.")


def _validate_label_count(loaded: Mapping[str, LoadedDataset], configs: list[RunConfig]) -> None:
    n_rows = sum(dataset.n_rows for dataset in loaded.values() if isinstance(dataset, ComparisonDataset))
    if n_rows * len(configs) > _MAX_STORED_LABELS:
        raise InputError(
            f"{len(configs):,} runs on {n_rows:,} rows exceed the limit of {_MAX_STORED_LABELS:,} stored "
            "labels. Compare fewer runs, or use a sample of the rows."
        )


def _execute_runs(
    loaded: Mapping[str, LoadedDataset], configs: list[RunConfig], options: ExecutionOptions
) -> list[Run]:
    """The runs in planned order, whatever the order of completion."""
    directory = options.checkpoint_directory
    store = None if directory is None else checkpoints.CheckpointStore(directory)
    runs: list[Run] = []
    tasks: dict[int, tuple[Run, PreparedData]] = {}
    checkpoint_paths: dict[int, Path] = {}

    def record_run(index: int, run: Run) -> None:
        dataset = loaded[run.dataset]
        if isinstance(dataset, ComparisonDataset):
            run = scoring.score_against_truth(run, dataset)
        runs[index] = run
        if options.on_run:
            options.on_run(run)

    for index, ((name, dataset), config) in enumerate(product(loaded.items(), configs)):
        run = Run(name, config.name, config.method.name, config.given_params, config.swept_names)
        runs.append(run)
        if isinstance(dataset, Diagnostic):
            record_run(index, replace(run, status="failed", diagnostic=dataset))
            continue
        if skip_reason := dataset.get_skip_reason(config.method):
            record_run(index, replace(run, status="skipped", diagnostic=skip_reason))
            continue
        run = replace(run, given=dataset.resolve_params(run.given))
        prepared = dataset.get_prepared_data(config.method)
        if store:
            checkpoint_paths[index] = store.get_run_path(dataset.content_hash, run, prepared.preprocessor)
            if restored_run := checkpoints.load_run(checkpoint_paths[index], run):
                record_run(index, restored_run)
                continue
        tasks[index] = run, prepared

    with closing(iter_completed_runs(tasks, options.time_limit, options.scheduler)) as completed_runs:
        for index, run in completed_runs:
            if store:
                planned_run, _ = tasks[index]
                checkpoints.save_run(checkpoint_paths[index], planned_run, run)
            record_run(index, run)
    return runs


def _rank_dataset_runs(
    name: str, dataset: LoadedDataset, runs: list[Run], rank_by: str | None
) -> DatasetRanking:
    if isinstance(dataset, Diagnostic):
        return DatasetRanking(name, None, runs, rank_by="score", has_structure=True)
    default_rank_by = "score" if dataset.truth is None else "truth"
    return scoring.rank_runs(runs, dataset, rank_by or default_rank_by)

"""`covey.compare`: run several methods on one or more datasets, and rank the runs."""

import json
import numbers
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.api.agreement import Consensus, consensus
from covey.api.fixed_plot import FixedPlotMixin
from covey.api.reportable import RecordedCall, Reportable, record_call
from covey.api.result import Result
from covey.api.result_factory import build_result
from covey.comparison.sweeps import datasets, scoring
from covey.comparison.sweeps.planning import NameList, SweepOption, plan_runs
from covey.comparison.sweeps.runs import Run
from covey.comparison.sweeps.scoring import DatasetRanking
from covey.comparison.sweeps.sweep import ExecutionOptions, load_comparison_datasets, run_sweep
from covey.comparison.sweeps.views import (
    RUN_TABLE_SCHEMA,
    build_run_records,
    iter_comparison_blocks,
    iter_comparison_notes,
)
from covey.diagnostics import Message
from covey.exceptions import InputError
from covey.io import write_labeled_table
from covey.io.writers import OUTPUT_SUFFIXES
from covey.methods import registry
from covey.pipeline.clustering import fit_clustering
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import (
    PREPROCESS_OPTIONS,
    READ_OPTIONS,
    PreprocessOptions,
    ReadOptions,
    drop_keywords,
)
from covey.profiling.redaction import Disclosure
from covey.rendering.document import TableBlock
from covey.rendering.text import TextReport
from covey.reporting.page import ReportContents
from covey.runtime import (
    Monitor,
    check_not_input,
    check_writable,
    make_unknown_name_error,
    use_monitor,
    use_threads,
    write_atomically,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@record_call
def compare(
    data: Any,
    methods: NameList | None = None,
    *,
    without: NameList = (),
    sweep: SweepOption = False,
    truth: Any = None,
    rank_by: str | None = None,
    time_limit: float = 60,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    on_run: Callable[[Run], None] | None = None,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    **params: Any,
) -> Comparison:
    """Run methods on the same data, and rank them.

    Parameters
    ----------
    data
        Anything that `covey.cluster` accepts; a list or dict of those; a directory; "gallery" or
        "gallery:NAME".
    methods, without : str or list of str, optional
        The methods to run (by default all), and those to skip.
    sweep : bool, list of str or dict, default=False
        True varies each method's parameters one at a time. Parameter names, or a dict from names to lists
        of values, run every combination.
    truth : str, array-like or dict, optional
        Ground-truth labels: a column name, a label for each row, or a dict of those by dataset.
    rank_by : {"truth", "score", "silhouette"}, optional
        The ranking criterion. By default "truth" where it is given, else "score", an internal score.
    time_limit : float, default=60
        The timeout of each run, in seconds.
    store : str or path-like, optional
        A checkpoint directory. A repeated call skips the runs that it holds.
    scheduler : Dask client, cluster or address, optional
        Where to run. By default, on this machine's cores.
    on_run : callable, optional
        Called with each `Run` as it finishes, before it has a score or a rank.
    n_jobs, monitor
        As in `covey.cluster`.
    **params
        The read and preprocessing options of `covey.cluster`, and parameters for the methods that have
        them. `n_clusters="true"` requests the number of ground-truth classes.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import covey
    >>> comparison = covey.compare([1, 2, 3, 50, 51], ["kmeans", "gmm"], n_clusters=2, n_jobs=1)
    >>> [run.status for run in comparison.runs]
    ['done', 'done']
    """
    read_options = ReadOptions.from_keywords(params)
    preprocess_options = PreprocessOptions.from_keywords(params)
    method_params = drop_keywords(params, (*READ_OPTIONS, *PREPROCESS_OPTIONS, "sample_weight", "edges"))
    configs = plan_runs(methods, without, sweep, method_params)
    if rank_by is not None and rank_by not in scoring.RANKING_FIELDS:
        raise make_unknown_name_error("ranking criterion", rank_by, scoring.RANKING_FIELDS)
    if not (isinstance(time_limit, numbers.Real) and time_limit > 0):
        raise InputError(f"time_limit must be a number of seconds above 0; got {time_limit!r}.")
    execution = ExecutionOptions(
        time_limit, None if store is None else Path(store).expanduser(), scheduler, on_run
    )
    with use_threads(n_jobs), use_monitor(monitor):
        sources = datasets.collect_sources(data)
        loaded_datasets = load_comparison_datasets(sources, truth, read_options, preprocess_options)
        rankings = run_sweep(loaded_datasets, configs, rank_by, execution)
    return Comparison(rankings, datasets.get_source_paths(sources), n_jobs)


class Comparison(TextReport, Reportable, FixedPlotMixin):
    """The scored runs of methods on datasets, as `covey.compare` returns them. Prints as a table."""

    def __init__(self, rankings: list[DatasetRanking], input_paths: list[Path], n_jobs: int | None) -> None:
        """Use `covey.compare`."""
        self._rankings = {ranking.name: ranking for ranking in rankings}
        self._source_paths = input_paths
        self._n_jobs = n_jobs

    @property
    def datasets(self) -> tuple[str, ...]:
        """The names of the datasets."""
        return tuple(self._rankings)

    @property
    def runs(self) -> tuple[Run, ...]:
        """Every run, including failed and skipped ones: by dataset, and then by method."""
        return tuple(run for ranking in self._rankings.values() for run in ranking.runs)

    def ranked(self, dataset: str | None = None) -> list[Run]:
        """List a dataset's finished runs, best first.

        Parameters
        ----------
        dataset : str, optional
            The dataset's name. Required if there are several.

        Returns
        -------
        list of Run

        Examples
        --------
        >>> import covey
        >>> comparison = covey.compare([1, 2, 3, 50, 51], ["kmeans"], n_clusters=2, n_jobs=1)
        >>> comparison.ranked()[0].method
        'kmeans'
        """
        return list(self._get_ranking(dataset).ranked_runs)

    @cached_property
    def best(self) -> Result:
        """The run ranked first, as a full result."""
        best = self.result(self._require_finished_runs(None)[0])
        if call := self.recorded_call:
            best.recorded_call = RecordedCall(f"{call.code}.best", call.input_paths)
        return best

    def result(self, run: Run) -> Result:
        """Refit a finished run as a full result. The comparison itself stores only labels.

        Parameters
        ----------
        run : Run
            An element of `runs` or `ranked()`.

        Returns
        -------
        Result

        Examples
        --------
        >>> import covey
        >>> comparison = covey.compare([1, 2, 3, 50, 51], ["kmeans"], n_clusters=2, n_jobs=1)
        >>> comparison.result(comparison.runs[0]).n_clusters
        2
        """
        dataset = self._get_ranking(run.dataset).dataset
        if dataset is None or run.status != "done":
            raise InputError(t"{run.name} has no result on {run.dataset}. {run.diagnostic}")
        if not dataset.is_unchanged:
            raise InputError(f"The values of {run.dataset} have changed since the comparison. Compare again.")
        method = registry.get_method(run.method)
        with use_threads(self._n_jobs):
            return build_result(
                fit_clustering(dataset.get_prepared_data(method), method, dataset.resolve_params(run.given))
            )

    @record_call
    def consensus(self, dataset: str | None = None, n_clusters: int | None = None) -> Consensus:
        """Compute the agreement matrix and the consensus clustering of a dataset's finished runs.

        Parameters
        ----------
        dataset : str, optional
            The dataset's name. Required if there are several.
        n_clusters : int, optional
            As in `covey.consensus`.

        Returns
        -------
        Consensus

        Examples
        --------
        >>> import covey
        >>> comparison = covey.compare([1, 2, 3, 50, 51], ["kmeans", "gmm"], n_clusters=2, n_jobs=1)
        >>> comparison.consensus().labels.tolist()
        [0, 0, 0, 1, 1]
        """
        return consensus(
            {run.name: run.labels for run in self._require_finished_runs(dataset)}, n_clusters=n_clusters
        )

    def to_frame(self) -> Any:
        """Build a table with one row for each run, best first within a dataset.

        Returns
        -------
        DataFrame
            pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey
        >>> len(covey.compare([1, 2, 3, 50, 51], ["kmeans"], n_clusters=2, n_jobs=1).to_frame())
        1
        """
        if any(
            ranking.dataset and ranking.dataset.prepared.dataset.is_pandas
            for ranking in self._rankings.values()
        ):
            import pandas

            return pandas.DataFrame(self._frame.to_dict(as_series=False))
        return self._frame

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the table of runs.

        Parameters
        ----------
        path : str or path-like
            A .csv, .tsv, .parquet, .xlsx or .json file.

        Examples
        --------
        >>> import covey
        >>> covey.compare([1, 2, 3, 50, 51], ["kmeans"], n_clusters=2, n_jobs=1).export("runs.csv")
        """
        path = Path(path).expanduser()
        validate_export_path(path, self._source_paths)
        if path.suffix.lower() == ".json":
            with write_atomically(path) as temporary_path:
                temporary_path.write_text(json.dumps(self.facts(), indent=1), encoding="utf-8")
        else:
            write_labeled_table(self._frame, {}, path)

    def facts(self) -> dict[str, Any]:
        """Serialize the table and its notes, as `--json` prints them. Keys never change meaning.

        Returns
        -------
        dict

        Examples
        --------
        >>> import covey
        >>> list(covey.compare([1, 2, 3, 50, 51], ["kmeans"], n_clusters=2, n_jobs=1).facts())
        ['runs', 'notes']
        """
        rankings = list(self._rankings.values())
        return {"runs": build_run_records(rankings), "notes": [*map(str, iter_comparison_notes(rankings))]}

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot a grid with a scatter plot for each run."""
        from covey.visualization.comparison_figures import plot_comparison_grid

        return plot_comparison_grid(list(self._rankings.values()))

    @property
    def input_paths(self) -> list[Path]:
        """Includes the files that were found in an input directory."""
        return [*super().input_paths, *self._source_paths]

    def get_only_dataset(self) -> Dataset:
        dataset = self._get_ranking(None).dataset
        assert dataset is not None  # `compare` raises if no data set can be read
        return dataset.prepared.dataset

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        from covey.reporting.contents import build_comparison_contents

        rankings = list(self._rankings.values())
        has_best = len(rankings) == 1 and bool(rankings[0].ranked_runs)
        return build_comparison_contents(
            rankings, self.best.build_report_subject() if has_best else None, disclosure
        )

    def iter_blocks(self) -> Iterator[Message | TableBlock]:
        return iter_comparison_blocks(list(self._rankings.values()))

    @property
    def _frame(self) -> Any:
        import polars as pl

        return pl.DataFrame(build_run_records(list(self._rankings.values())), schema=RUN_TABLE_SCHEMA)

    def _get_ranking(self, dataset: str | None) -> DatasetRanking:
        if dataset is None and len(self._rankings) > 1:
            raise InputError(
                "There are several data sets. Pass a name: result(ranked(name)[0]) is its best run."
            )
        if dataset is not None and dataset not in self._rankings:
            raise make_unknown_name_error("data set", dataset, self._rankings)
        return self._rankings[self.datasets[0] if dataset is None else dataset]

    def _require_finished_runs(self, dataset: str | None) -> list[Run]:
        runs = self.ranked(dataset)
        if not runs:
            raise InputError(t"No run finished. {self._get_ranking(dataset).runs[0].diagnostic}")
        return runs


def validate_export_path(path: Path, input_paths: list[Path]) -> None:
    if path.suffix.lower() not in (*OUTPUT_SUFFIXES, ".json"):
        raise InputError(
            f"Cannot write {path}: its name must end in one of {', '.join(OUTPUT_SUFFIXES)}, .json."
        )
    check_writable(path)
    for source in input_paths:
        check_not_input(path, source)

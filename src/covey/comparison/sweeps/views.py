"""A comparison as table records and as text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covey.comparison.sweeps.datasets import DEFAULT_DATASET_NAME
from covey.comparison.sweeps.planning import format_params
from covey.comparison.sweeps.runs import Run
from covey.comparison.sweeps.scoring import RANKING_FIELDS, DatasetRanking, compute_mean_scores
from covey.diagnostics import Diagnostic, Message, Option, join_messages, label_notes
from covey.formatting import format_count, format_list, format_percent, truncate_text
from covey.methods.registry import METHODS
from covey.profiling.summary_builder import describe_preprocessing
from covey.rendering.document import TableBlock

RUN_TABLE_SCHEMA: dict[str, type] = {
    "dataset": str,
    "rank": int,
    "run": str,
    "method": str,
    "status": str,
    "n_clusters": int,
    "noise": float,
    "adjusted_rand": float,
    "score": float,
    "silhouette": float,
    "seconds": float,
    "params": str,
    "message": str,
    "caption": str,
}

_MAX_LISTED_RUNS = 30
_MEASURE_DESCRIPTIONS = {
    "ARI": "ARI is the adjusted Rand index against the ground truth: 1 is identical, 0 is chance.",
    "score": "The score uses no labels. It is high for a run whose boundaries follow the density dips that "
    "any run found, and that has no other boundaries. It compares the runs on one data set only.",
    "modularity": "Modularity is the fraction of a graph's weight within communities, beyond chance.",
}


def build_run_records(rankings: list[DatasetRanking]) -> list[dict[str, Any]]:
    """One record of `RUN_TABLE_SCHEMA` for each run, best first within a data set."""
    return [_build_run_record(run, ranking.caption) for ranking in rankings for run in ranking.ordered_runs]


def iter_comparison_blocks(rankings: list[DatasetRanking]) -> Iterator[Message | TableBlock]:
    if len(rankings) == 1:
        yield from _iter_single_dataset_blocks(rankings[0])
    else:
        yield from _iter_multi_dataset_blocks(rankings)
    yield from iter_comparison_notes(rankings)


def iter_comparison_notes(rankings: list[DatasetRanking]) -> Iterator[Message]:
    is_single_dataset = len(rankings) == 1
    if names_without_dips := [ranking.name for ranking in rankings if not ranking.has_structure]:
        location = "" if is_single_dataset else f" in {format_list(names_without_dips)}"
        yield f"No run's boundaries follow a density dip{location}, so a single cluster scores best."
    yield from _describe_unfinished_runs(rankings)
    measure_names = {ranking.get_measure_name(ranking.rank_by) for ranking in rankings if ranking.ranked_runs}
    if is_single_dataset and rankings[0].ranked_runs:  # only this table shows the score too
        measure_names.add(rankings[0].get_measure_name("score"))
    yield from (description for name, description in _MEASURE_DESCRIPTIONS.items() if name in measure_names)
    if is_single_dataset and rankings[0].dataset:
        prepared = rankings[0].dataset.prepared
        yield from label_notes(describe_preprocessing(prepared), prepared.dataset.index)
    yield from dict.fromkeys(ranking.caption for ranking in rankings if ranking.caption)


def format_two_decimals(value: float | None) -> str:
    if value is None:
        return ""
    return f"{round(value, 2) + 0.0:.2f}"  # adding 0.0 turns -0.0 into 0.0


def _build_run_record(run: Run, caption: str) -> dict[str, Any]:
    text_fields = {
        "run": run.name,
        "params": _format_tuned_params(run) or None,
        "message": run.message or None,
        "caption": caption or None,
    }
    return {
        name: text_fields[name] if name in text_fields else getattr(run, name) for name in RUN_TABLE_SCHEMA
    }


def _format_tuned_params(run: Run) -> str:
    """The parameters that were given, or selected from the data."""
    parameters = METHODS[run.method].parameters
    tuned_params = {
        name: value for name, value in run.params.items() if name in parameters and parameters[name].is_tuned
    }
    return " ".join(format_params(tuned_params | dict(run.given)))


def _iter_single_dataset_blocks(ranking: DatasetRanking) -> Iterator[Message | TableBlock]:
    ranked_runs = ranking.ranked_runs
    if not ranked_runs or ranking.dataset is None:
        yield "No run finished."
        return
    best_run = ranked_runs[0]
    rows = format_count(ranking.dataset.n_rows, ranking.dataset.prepared.dataset.row_unit)
    source = "" if ranking.name == DEFAULT_DATASET_NAME else f" of {ranking.name}"
    yield Diagnostic(
        "best_run",
        t"Best of {format_count(len(ranked_runs), 'run')} on {rows}{source}, by "
        t"{ranking.get_measure_name(ranking.rank_by)}: {_describe_run(best_run)}, "
        t"with {format_count(best_run.n_clusters or 0, 'cluster')}.",
    )
    yield _build_run_table(ranking)
    if len(ranked_runs) > _MAX_LISTED_RUNS:
        yield f"The exported table also has the other {len(ranked_runs) - _MAX_LISTED_RUNS:,} runs."


def _describe_run(run: Run) -> Message:
    """The method and the swept options that repeat `run`, with each distance as an absolute value."""
    parameters = METHODS[run.method].parameters
    parts: list[Message] = [run.method]
    for name in run.swept_names:
        value = run.given[name]
        if isinstance(value, np.ndarray):
            return run.name  # an array is too long to print
        if parameters[name].is_distance and isinstance(value, float):
            value = float(f"{value:.4g}")
        if value is not None:
            parts.append(t"{Option(name, value)}")
    return join_messages(parts, " ", " ")


def _build_run_table(ranking: DatasetRanking) -> TableBlock:
    measures = [
        measure
        for measure, field in RANKING_FIELDS.items()
        if any(getattr(run, field) is not None for run in ranking.ranked_runs)
    ]
    header = ("rank", "run", "clusters", "noise", *map(ranking.get_measure_name, measures), "seconds")
    rows = [
        (
            str(run.rank),
            run.name,
            f"{run.n_clusters:,}",
            format_percent(run.noise) if run.noise else "",
            *(format_two_decimals(getattr(run, RANKING_FIELDS[measure])) for measure in measures),
            format_two_decimals(run.seconds),
        )
        for run in ranking.ranked_runs[:_MAX_LISTED_RUNS]
    ]
    failed_runs = [run for run in ranking.runs if run.status in ("failed", "timed out")]
    empty_cells = [""] * (len(header) - 3)
    rows += [("-", run.name, run.status, *empty_cells) for run in failed_runs[:_MAX_LISTED_RUNS]]
    return TableBlock(header, rows)


def _iter_multi_dataset_blocks(rankings: list[DatasetRanking]) -> Iterator[Message | TableBlock]:
    measure_names = dict.fromkeys(
        ranking.get_measure_name(ranking.rank_by) for ranking in rankings if ranking.ranked_runs
    )
    yield (
        f"Compared {format_count(len(rankings[0].runs), 'run')} on each of {len(rankings):,} data sets, "
        f"by {format_list(measure_names) or 'score'}. A run that did not finish counts as 0 in the mean."
    )
    yield _build_mean_score_table(rankings)
    yield _build_best_run_table(rankings)


def _build_mean_score_table(rankings: list[DatasetRanking]) -> TableBlock:
    rows = []
    for index, mean_score in list(compute_mean_scores(rankings).items())[:_MAX_LISTED_RUNS]:
        finished = [(ranking, ranking.runs[index]) for ranking in rankings if ranking.runs[index].rank]
        win_count = sum(ranking.is_best(run) for ranking, run in finished)
        total_seconds = sum(run.seconds or 0 for _, run in finished)
        rows.append(
            (
                rankings[0].runs[index].name,
                format_two_decimals(mean_score),
                str(win_count),
                str(len(finished)),
                format_two_decimals(total_seconds),
            )
        )
    return TableBlock(("run", "mean", "best or tied", "finished", "seconds"), rows)


def _build_best_run_table(rankings: list[DatasetRanking]) -> TableBlock:
    rows = []
    for ranking in rankings:
        if not ranking.ranked_runs:
            continue
        best_run = ranking.ranked_runs[0]
        score = format_two_decimals(ranking.get_ranking_score(best_run))
        measure = f"{ranking.get_measure_name(ranking.rank_by)} {score}"
        rows.append((truncate_text(ranking.name), best_run.name, f"{best_run.n_clusters:,}", measure))
    return TableBlock(("data set", "best run", "clusters", "by"), rows)


def _describe_unfinished_runs(rankings: list[DatasetRanking]) -> Iterator[Message]:
    """One note for each unreadable data set, and one for each distinct reason why runs did not finish."""
    runs_by_reason: dict[tuple[str, str], list[Run]] = {}
    for ranking in rankings:
        if ranking.dataset is None:
            message = t"Could not use {ranking.name}. {ranking.runs[0].diagnostic}"
            yield Diagnostic("unusable_dataset", message, dataset=ranking.name)
            continue
        for run in ranking.runs:
            if run.status != "done":
                runs_by_reason.setdefault((run.status, run.message), []).append(run)
    for (status, _), runs in list(runs_by_reason.items())[:_MAX_LISTED_RUNS]:
        dataset_names = dict.fromkeys(run.dataset for run in runs)
        location = f" on {format_list(dataset_names)}" if len(rankings) > 1 else ""
        run_names = dict.fromkeys(run.method if status == "skipped" else run.name for run in runs)
        yield Diagnostic(
            "unfinished_runs",
            t"{status.capitalize()}{location}: {format_list(run_names)}. {runs[0].diagnostic}",
        )

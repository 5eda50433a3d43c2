"""Users' tables from file to file, against the script that a user would write with Polars and scikit-learn.

Both sides run k-means, which is quick enough for reading, preparing and writing to show. The script is told
what covey has to find out: where the table lies, which columns are measurements, and how to scale them.

`python -m benchmarks.jobs.tables --help` times any other format, size and width, all in one process.
"""

import argparse
import io
import logging
import pickle
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import blobs
from benchmarks.job import Data, Job, Quality
from benchmarks.qualities import ADJUSTED_RAND
from benchmarks.scratch import get_scratch_directory
from benchmarks.table import format_duration

_CLUSTER_COUNT = 3
_FILES, _FRAMES = ("csv", "parquet", "xlsx"), ("pandas", "polars")


class TableInput(NamedTuple):
    source: Any  # a path or a frame
    measurements: list[str]
    covey_model_path: Path
    peer_model_path: Path


def make_table(kind: str, is_mixed: bool, n_columns: int, n_rows: int) -> Data:
    """In a mixed table, up to half of the columns hold text or dates, and 1 % of the numbers are missing."""
    import polars as pl

    import covey

    rng = np.random.default_rng(1)
    non_numeric_count = min(n_columns - 2, n_columns // 2) if is_mixed else 0
    points, truth = blobs(_CLUSTER_COUNT, n_columns - non_numeric_count, n_rows)
    points[rng.random(points.shape) < (0.01 if is_mixed else 0)] = np.nan
    names = [f"{('length', 'mass', 'price')[index % 3]}_{index}" for index in range(points.shape[1])]
    frame = pl.DataFrame(points.round(3), names, orient="row").fill_nan(None)
    frame = frame.with_columns(
        _make_non_numeric_column(index, n_rows, rng) for index in range(non_numeric_count)
    )
    stem = get_scratch_directory() / f"{kind}-{is_mixed}-{n_columns}-{n_rows}"
    table_input = TableInput(
        _convert_frame(frame, kind, stem), names, stem.with_suffix(".covey"), stem.with_suffix(".pickle")
    )
    covey.cluster(frame[:2000], "kmeans", n_clusters=_CLUSTER_COUNT).save(table_input.covey_model_path)
    table_input.peer_model_path.write_bytes(
        pickle.dumps(_make_pipeline(0).fit(frame[:2000][names].to_numpy()))
    )
    return Data(table_input, truth)


def _make_non_numeric_column(index: int, n_rows: int, rng: np.random.Generator) -> Any:
    import polars as pl

    numbers = pl.Series(rng.integers(0, 10**6, n_rows))
    towns = pl.Series(["Oslo", "Lima", "Paris, Texas", "Kyoto", None]).gather(numbers % 5)
    kinds = {
        "town": towns,
        "seen": (19_000 + numbers % 900).cast(pl.Date),
        "note": "call " + numbers.cast(str),
    }
    name = list(kinds)[index % 3]
    return kinds[name].alias(f"{name}_{index}")


def _convert_frame(frame: Any, kind: str, stem: Path) -> Any:
    if kind in _FRAMES:
        return frame.to_pandas() if kind == "pandas" else frame
    _write_frame(frame, path := stem.with_suffix(f".{kind}"))
    return path


def _write_frame(frame: Any, path: Path) -> None:
    {".csv": frame.write_csv, ".parquet": frame.write_parquet, ".xlsx": frame.write_excel}[path.suffix](path)


def _read_frame(table_input: TableInput, seed: int = 0) -> Any:
    import polars as pl

    if not isinstance(table_input.source, Path):
        return table_input.source
    readers: dict[str, Any] = {".csv": pl.read_csv, ".parquet": pl.read_parquet, ".xlsx": pl.read_excel}
    return readers[table_input.source.suffix](table_input.source)


def _make_pipeline(seed: int) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(
        SimpleImputer(), StandardScaler(), KMeans(_CLUSTER_COUNT, n_init=1, random_state=seed)
    )


def _run_peer(task: str, table_input: TableInput, seed: int) -> Any:
    frame = _read_frame(table_input)
    points = frame[table_input.measurements].to_numpy()
    if task == "prepare":
        return _make_pipeline(seed)[:-1].fit_transform(points)
    if task == "predict":
        labels = pickle.loads(table_input.peer_model_path.read_bytes()).predict(points)
    else:
        labels = _make_pipeline(seed).fit_predict(points)
    if task != "cluster" and isinstance(table_input.source, Path):
        _write_frame(frame.with_columns(cluster=labels), _get_output_path(table_input))
    elif task == "label":
        # The labeled frame is built only so that its cost is timed.
        add_columns = frame.assign if hasattr(frame, "iloc") else frame.with_columns
        add_columns(cluster=labels)
    return labels


def _run_covey(task: str, table_input: TableInput, seed: int) -> Any:
    """Run `task`. If it writes a file, return an input that refers to that file."""
    import covey
    from covey.cli import main
    from covey.io import read_table
    from covey.preprocessing.fitting import fit_preprocessor

    if task in ("read", "prepare"):
        return (read_table if task == "read" else fit_preprocessor)(table_input.source)
    if task != "cluster" and isinstance(table_input.source, Path):
        fit_arguments = [
            "--method",
            "kmeans",
            "--n-clusters",
            _CLUSTER_COUNT,
            "--n-init",
            1,
            "--random-state",
            seed,
        ]
        arguments = (
            ["predict", table_input.covey_model_path, table_input.source]
            if task == "predict"
            else ["cluster", table_input.source, *fit_arguments]
        )
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            main([*map(str, arguments), "-o", str(_get_output_path(table_input))])
        return table_input._replace(source=_get_output_path(table_input))
    if task == "predict":
        return covey.load(table_input.covey_model_path).predict(table_input.source)
    result = covey.cluster(
        table_input.source, "kmeans", n_clusters=_CLUSTER_COUNT, n_init=1, random_state=seed
    )
    if task == "label":
        result.to_frame()
    return result.labels


def _get_output_path(table_input: TableInput) -> Path:
    return Path(table_input.source.with_stem(f"{table_input.source.stem}-labelled"))


def _score_labels(data: Data, answer: Any) -> float:
    return ADJUSTED_RAND.score(
        data, _read_frame(answer)["cluster"] if isinstance(answer, TableInput) else answer
    )


def _make_table_job(task: str, kind: str, is_mixed: bool, n_columns: int, n_rows: int) -> Job:
    contents = "mixed" if is_mixed else "numeric"
    return Job(
        f"tables-{task}-{kind}-{contents}-{n_columns}",
        f"{_TASKS[task]}, {kind}, {n_columns} {contents} columns",
        n_rows,
        partial(make_table, kind, is_mixed, n_columns),
        partial(_run_covey, task),
        {"Polars and scikit-learn": _read_frame if task == "read" else partial(_run_peer, task)},
        Quality(ADJUSTED_RAND.name, _score_labels),
        target=1,
        seeded=False,
    )


_TASKS = {
    "read": "reading",
    "prepare": "reading and preparing",
    "cluster": "a table to k-means labels",
    "label": "a table to a labelled table",
    "predict": "labelling with a saved result",
}
JOBS = [
    _make_table_job("label", "csv", False, 10, 1_000_000),
    _make_table_job("label", "csv", True, 100, 100_000),
    _make_table_job("label", "parquet", True, 10, 1_000_000),
    _make_table_job("label", "xlsx", True, 10, 20_000),
    _make_table_job("cluster", "pandas", True, 10, 1_000_000),
    _make_table_job("predict", "csv", True, 10, 1_000_000),
]


def _measure_min_seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 20 and sum(times) < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.jobs.tables")
    parser.add_argument("--tasks", nargs="+", choices=_TASKS, default=list(_TASKS))
    parser.add_argument("--kinds", nargs="+", choices=_FILES + _FRAMES, default=_FILES + _FRAMES)
    parser.add_argument("--contents", nargs="+", choices=("numeric", "mixed"), default=("numeric", "mixed"))
    parser.add_argument("--columns", nargs="+", type=int, default=(2, 10, 100))
    parser.add_argument("--rows", nargs="+", type=int, default=(200, 100_000))
    args = parser.parse_args()
    logging.getLogger("covey").setLevel(logging.ERROR)
    for kind, contents, n_columns, n_rows in product(args.kinds, args.contents, args.columns, args.rows):
        shape, summaries = (kind, contents == "mixed", n_columns), []
        warm_up_input = make_table(*shape, 200).points
        table_input = make_table(*shape, n_rows).points
        for task in (name for name in args.tasks if name != "read" or kind in _FILES):
            seconds = []
            for contender in _make_table_job(task, *shape, n_rows).contenders.values():
                contender(warm_up_input, 0)
                seconds.append(_measure_min_seconds(partial(contender, table_input, 0)))
            summaries.append(f"{task} {format_duration(seconds[0])} {seconds[1] / seconds[0]:.2f}x")
        print(f"{kind}, {n_rows:,} x {n_columns} {contents}:", "; ".join(summaries), flush=True)


if __name__ == "__main__":
    main()

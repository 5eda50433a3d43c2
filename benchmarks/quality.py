"""Score `auto` and parameter-free peers on public suites. docs/auto.md defines them and names their sources.

DIRECTORY has the subdirectories shapes, people, tables, measurements and embeddings. Each set is NAME.npz
with `labels`, a row for each reference labeling, and either `X` or a NAME.csv beside it.
"""

import argparse
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import covey
from benchmarks.isolated.client import call_isolated_peer
from benchmarks.suites import compute_best_match, iter_labeled_datasets, iter_null_datasets
from covey.loading import load_dataset
from covey.metrics import adjusted_rand
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.runtime import FloatArray, IntArray
from covey.spatial.knn import find_exact_neighbors

SUITES = ("embeddings", "measurements", "tables", "shapes", "people", "nothing")
_MAX_MIXTURE_ROWS = 5000

type Contender = Callable[[Any], IntArray]


def _assign_noise(points: FloatArray, peer_labels: Any) -> IntArray:
    """Give each noise row the label of the nearest clustered row, which raises the peers' scores."""
    labels = np.array(peer_labels, dtype=np.int64)
    is_clustered = labels >= 0
    if not is_clustered.any():
        return np.zeros_like(labels)
    return labels[is_clustered][find_exact_neighbors(points[is_clustered], points, 1).indices[:, 0]]


def _run_hdbscan(points: FloatArray) -> IntArray:
    return _assign_noise(points, call_isolated_peer("hdbscan-rs", points, 0, min_cluster_size=15).answer)


def _run_evoc(points: FloatArray) -> IntArray:
    return _assign_noise(
        points, import_module("evoc").EVoC(random_state=0).fit_predict(points.astype(np.float32))
    )


def _run_umap_hdbscan(points: FloatArray) -> IntArray:
    """BERTopic's default recipe, with the Euclidean distance. It equals the cosine one on unit vectors."""
    from sklearn.cluster import HDBSCAN

    embedding = import_module("umap").UMAP(n_components=5, min_dist=0, random_state=0).fit_transform(points)
    return _assign_noise(points, HDBSCAN(min_cluster_size=10).fit_predict(embedding))


def _run_mixture(points: FloatArray) -> IntArray:
    from sklearn.mixture import GaussianMixture

    sample = np.random.default_rng(0).permutation(points)[:_MAX_MIXTURE_ROWS]
    fits = [GaussianMixture(k, random_state=0).fit(sample) for k in (*range(1, 11), 12, 15, 20, 30)]
    return np.asarray(min(fits, key=lambda fit: fit.bic(sample)).predict(points))


def _with_preprocessing(method: Callable[[FloatArray], IntArray]) -> Contender:
    """Wrap a peer so that it receives tables after covey's preprocessing."""

    def run_contender(data: Any) -> IntArray:
        prepared = (
            load_dataset(data, ReadOptions()).preprocess(PreprocessOptions(metric="euclidean")).features
        )
        labels = np.full(len(prepared.usable_mask), -1)
        labels[prepared.usable_mask] = method(prepared.points)
        return labels

    return run_contender


CONTENDERS: dict[str, Contender] = {
    "auto": lambda data: covey.cluster(data).labels,
    "hdbscan": _with_preprocessing(_run_hdbscan),
    "mixture": _with_preprocessing(_run_mixture),
    "evoc": _with_preprocessing(_run_evoc),
    "umap-hdbscan": _with_preprocessing(_run_umap_hdbscan),
}


def score_suite(method: Contender, suite: str, directory: Path, seeds: int) -> str:
    if suite == "nothing":
        labelings = (method(points) for seed in range(seeds) for points in iter_null_datasets(seed))
        return f"{np.mean([labels.max() == 0 and np.mean(labels == 0) >= 0.9 for labels in labelings]):.3f}"
    results = [
        (method(pl.DataFrame(data, orient="row") if suite == "measurements" else data), references)
        for data, references in iter_labeled_datasets(directory / suite)
    ]
    if suite == "people":
        scores = [
            adjusted_rand(annotation, labels) for labels, annotations in results for annotation in annotations
        ]
        return f"{np.mean(scores):.3f}"
    matches = np.array([compute_best_match(*result) for result in results])
    if suite != "shapes":
        return f"{matches.mean():.3f}"
    noise_masks = [(labels < 0, references[0] < 0) for labels, references in results]
    f1 = [
        2 * (predicted & expected).sum() / (predicted.sum() + expected.sum())
        for predicted, expected in noise_masks
        if expected.mean() >= 0.02
    ]
    return f"{matches.mean():.3f} ({(matches >= 0.9).sum()} at 0.9 or more; noise F1 {np.mean(f1):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument(
        "--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="the contenders"
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--seeds", type=int, default=20, help="the number of seeds for the null datasets")
    arguments = parser.parse_args()
    print(f"| method | {' | '.join(arguments.suites)} |")
    for name in arguments.only:
        scores = [
            score_suite(CONTENDERS[name], suite, arguments.directory, arguments.seeds)
            for suite in arguments.suites
        ]
        print(f"| {name} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()

"""Scoring and ranking the finished runs of one data set."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from covey.comparison import ranking
from covey.comparison.sweeps.datasets import MISSING_TRUTH_LABEL, ComparisonDataset
from covey.comparison.sweeps.runs import Run
from covey.exceptions import InputError
from covey.metrics import adjusted_rand, modularity, silhouette
from covey.pipeline.dataset import PreparedData
from covey.runtime import FloatArray, IntArray
from covey.spatial.distance_matrix import compute_landmark_mds, extract_submatrix
from covey.spatial.graph import Graph
from covey.spatial.sparse import to_dense

# For each value of `rank_by`, the field of `Run` that it sorts by.
RANKING_FIELDS = {"truth": "adjusted_rand", "score": "score", "silhouette": "silhouette"}

_MAX_SILHOUETTE_ROWS = 2000
_MDS_COMPONENTS = 16  # the dimension in which a precomputed distance matrix is embedded


@dataclass(frozen=True)
class DatasetRanking:
    """The scored and ranked runs on one data set."""

    name: str
    dataset: ComparisonDataset | None  # None if it could not be read
    runs: list[Run]  # in planned order
    rank_by: str  # a key of `RANKING_FIELDS`
    has_structure: bool  # False if the runs were scored, and the data has no clusters

    @cached_property
    def ranked_runs(self) -> list[Run]:
        """The finished runs, best first."""
        return sorted((run for run in self.runs if run.rank), key=lambda run: run.rank or 0)

    @property
    def ordered_runs(self) -> list[Run]:
        """The ranked runs, then the unfinished ones."""
        return self.ranked_runs + [run for run in self.runs if not run.rank]

    @property
    def caption(self) -> str:
        return self.dataset.caption if self.dataset else ""

    def get_measure_name(self, rank_by: str) -> str:
        """The displayed name of the measure for a key of `RANKING_FIELDS`."""
        if rank_by == "truth":
            return "ARI"
        is_graph = self.dataset is not None and self.dataset.prepared.dataset.graph is not None
        return "modularity" if rank_by == "score" and is_graph else rank_by

    def is_best(self, run: Run) -> bool:
        """Whether `run` ranks first or ties with the run that does."""
        return self.get_ranking_score(run) == self.get_ranking_score(self.ranked_runs[0])

    def get_ranking_score(self, run: Run) -> float | None:
        score: float | None = getattr(run, RANKING_FIELDS[self.rank_by])
        return score


def score_against_truth(run: Run, dataset: ComparisonDataset) -> Run:
    """`run` with its adjusted Rand index over the labeled rows. Noise is a label like any other."""
    labels = run.labels
    if dataset.truth is None or labels is None:
        return run
    is_labeled = dataset.truth != MISSING_TRUTH_LABEL
    weights = None if dataset.prepared.weights is None else dataset.prepared.weights[is_labeled]
    score = adjusted_rand(dataset.truth[is_labeled], labels[is_labeled], sample_weight=weights)
    return replace(run, adjusted_rand=score)


def rank_runs(runs: list[Run], dataset: ComparisonDataset, rank_by: str) -> DatasetRanking:
    """Score and rank the finished runs. Ties go to the earlier run."""
    labels_by_index = {
        index: run.compact_labels for index, run in enumerate(runs) if run.compact_labels is not None
    }
    runs = list(runs)
    has_structure = True
    graph = dataset.prepared.dataset.graph
    if labels_by_index and graph is not None:
        adjacency = graph.adjacency_matrix
        positive_graph = Graph.from_matrix((adjacency + abs(adjacency)) / 2)  # drops negative edges
        for index, labels in labels_by_index.items():
            runs[index] = replace(runs[index], score=modularity(positive_graph, labels))
    elif labels_by_index:
        clusterings = [labels[dataset.prepared.features.usable_mask] for labels in labels_by_index.values()]
        scores, has_structure = _compute_unsupervised_scores(dataset.prepared, clusterings)
        silhouettes = _compute_silhouettes(dataset.prepared, clusterings)
        for index, score, mean_silhouette in zip(labels_by_index, scores.tolist(), silhouettes, strict=True):
            runs[index] = replace(runs[index], score=score, silhouette=mean_silhouette)

    def get_sort_key(index: int) -> float:
        value = getattr(runs[index], RANKING_FIELDS[rank_by])
        return np.inf if value is None else -value

    for rank, index in enumerate(sorted(labels_by_index, key=get_sort_key), start=1):
        runs[index] = replace(runs[index], rank=rank)
    return DatasetRanking(dataset.name, dataset, runs, rank_by, has_structure)


def compute_mean_scores(rankings: list[DatasetRanking]) -> dict[int, float]:
    """Each run's mean score over the readable data sets, by its index in the plan, highest first."""
    scores = [
        [dataset_ranking.get_ranking_score(run) or 0.0 for run in dataset_ranking.runs]
        for dataset_ranking in rankings
        if dataset_ranking.dataset
    ]
    means = np.mean(scores, axis=0)
    return {int(index): float(means[index]) for index in np.argsort(-means, kind="stable")}


def _compute_unsupervised_scores(
    prepared: PreparedData, clusterings: list[IntArray]
) -> tuple[FloatArray, bool]:
    """Each clustering's unsupervised score, and whether the data has any clusters."""
    points = to_dense(prepared.features.points)
    if prepared.preprocessor.distance.is_precomputed:
        points = compute_landmark_mds(points, _MDS_COMPONENTS)
    return ranking.rank_clusterings(points, prepared.compute_fit_weights(), clusterings)


def _compute_silhouettes(prepared: PreparedData, clusterings: list[IntArray]) -> list[float | None]:
    """Each clustering's mean silhouette on a common sample of the rows, or None where it is undefined."""
    points = to_dense(prepared.features.points)
    distance = prepared.preprocessor.distance
    weights = None if prepared.weights is None else prepared.weights[prepared.features.usable_mask]
    rng = np.random.default_rng(0)
    if weights is None or len(points) <= _MAX_SILHOUETTE_ROWS:
        rows = np.sort(rng.permutation(len(points))[:_MAX_SILHOUETTE_ROWS])
    else:
        sampled_rows = rng.choice(len(points), _MAX_SILHOUETTE_ROWS, p=weights / weights.sum())
        rows, counts = np.unique(sampled_rows, return_counts=True)
        weights = counts.astype(np.float64)
    sample = extract_submatrix(points, rows) if distance.is_precomputed else points[rows]

    @cache  # many runs give identical labels
    def compute_silhouette(label_bytes: bytes) -> float | None:
        labels = np.frombuffer(label_bytes, np.int64)
        try:
            return silhouette(sample, labels, metric=distance, sample_weight=weights)
        except InputError:  # a single cluster, or only singletons
            return None

    return [compute_silhouette(labels[rows].astype(np.int64).tobytes()) for labels in clusterings]

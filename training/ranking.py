"""Tune the thresholds of `covey.comparison.ranking` on synthetic datasets: `python -m training.ranking`.

Coordinate search changes one threshold at a time, while that clearly improves the top-ranked clusterings.
"""

import numpy as np

import covey
from covey.comparison.ranking import (
    DEFAULT_THRESHOLDS,
    RankingThresholds,
    measure_all_boundaries,
    score_clusterings,
)
from covey.metrics import adjusted_rand
from training.curriculum import generate_dataset

SEEDS = range(7_000_000, 7_000_400)
MAX_ROWS = 2500
# Besides auto, the methods whose results resemble those of a faster one.
EXCLUDED_METHODS = ("auto", "block-gibbs", "collapsed-gibbs", "dirichlet-process", "minibatch-kmeans")
MIN_IMPROVEMENT = 0.003


def score_labels(labels: np.ndarray, truth: np.ndarray) -> float:
    is_clustered = truth >= 0
    if truth.max() == 0:
        return float(np.mean(labels[is_clustered] == 0) >= 0.9)
    return adjusted_rand(
        truth[is_clustered], np.where(labels < 0, -1 - np.arange(len(labels)), labels)[is_clustered]
    )


def generate_ranking_example(seed: int) -> tuple[list, list[float]]:
    """The boundary measurements of each method's clustering of a dataset, and its true score."""
    _, points, truth = generate_dataset(seed)
    if len(truth) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(len(truth), MAX_ROWS, replace=False)
        points, truth = points[rows], truth[rows]
    runs = [
        run.labels for run in covey.compare(points, without=EXCLUDED_METHODS).runs if run.status == "done"
    ]
    return measure_all_boundaries(points, None, runs), [score_labels(labels, truth) for labels in runs]


def optimize_thresholds(
    examples: list, thresholds: RankingThresholds = DEFAULT_THRESHOLDS
) -> RankingThresholds:
    def compute_mean_score(candidate: RankingThresholds) -> float:
        return float(
            np.mean([scores[score_clusterings(runs, candidate).scores.argmax()] for runs, scores in examples])
        )

    best_score = compute_mean_score(thresholds)
    for name in RankingThresholds._fields:
        for factor in (1.2, 1 / 1.2):
            start = thresholds
            while True:
                candidate = thresholds._replace(**{name: round(getattr(thresholds, name) * factor, 2)})
                if (score := compute_mean_score(candidate)) <= best_score + MIN_IMPROVEMENT:
                    break
                best_score, thresholds = score, candidate
            if thresholds != start:
                break
        print(f"{name} = {getattr(thresholds, name)}: {best_score:.3f}", flush=True)
    return thresholds


if __name__ == "__main__":
    print(optimize_thresholds([generate_ranking_example(seed) for seed in SEEDS]))

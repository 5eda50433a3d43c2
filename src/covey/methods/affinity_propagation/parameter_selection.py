"""Selection of the number of clusters, and the search for the preference that yields it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.methods.affinity_propagation.kernels import PropagationResult
from covey.methods.affinity_propagation.parameters import Params
from covey.methods.centroids.parameter_selection import select_kmeans_n_clusters
from covey.methods.core import AffinityMatrix, Curve
from covey.stats.sample import Sample

_MAX_SEARCH_STEPS = 10


class SelectedParameters(NamedTuple):
    n_clusters: int | None  # None if the preference determines it
    curve: Curve | None


def select_parameters(data: Sample | AffinityMatrix, params: Params) -> SelectedParameters:
    """For points with no parameter that affects the number of clusters, select it as k-means does."""
    is_unspecified = params.n_clusters is None and params.preference is None and params.n_neighbors is None
    if not (is_unspecified and isinstance(data, Sample)):
        return SelectedParameters(params.n_clusters, None)
    curve = select_kmeans_n_clusters(data.points, data.weights, None, params.random_state)
    return SelectedParameters(int(curve.chosen), curve)


def search_cluster_cost(
    run: Callable[[float], PropagationResult], cost: float, n_clusters: int
) -> tuple[float, PropagationResult]:
    """Bisect from `cost` for the cost per cluster whose number of exemplars is nearest to `n_clusters`."""
    low, high = 0.0, np.inf
    trials = []
    for _ in range(_MAX_SEARCH_STEPS):
        result = run(cost)
        n_exemplars = len(result.exemplars)
        trials.append((cost, result))
        if n_exemplars == n_clusters:
            break
        # An excessive cost can fail to converge, and then yields more exemplars than a lower one.
        has_diverged = any(
            trial_cost < cost and len(trial.exemplars) < n_exemplars for trial_cost, trial in trials
        )
        if n_exemplars > n_clusters and not has_diverged:
            low = cost
        else:
            high = cost
        if 0 < low < high < np.inf:
            cost = np.sqrt(low * high)
        else:
            cost = cost * np.clip((n_exemplars / n_clusters) ** 2, 1 / 8, 8)
    return min(trials, key=lambda trial: abs(len(trial[1].exemplars) - n_clusters))

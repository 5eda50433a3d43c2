"""Contrasts between the data and Gaussian reference data with the same covariance, which has no clusters."""

import numpy as np

from covey.methods.communities.optimizers import run_louvain
from covey.methods.selection.partition_statistics import Statistics
from covey.methods.selection.settings import SETTINGS
from covey.methods.selection.space import NeighborSpace

_RESOLUTIONS = {"coarse": 0.5, "fine": 2.0}


def compare_with_null_model(space: NeighborSpace, rng: np.random.Generator) -> Statistics:
    """Compare the modularity and the neighbor distances of equally many real and reference points."""
    if len(space.points) > SETTINGS.measured_size:
        space = NeighborSpace.from_points(space.points[: SETTINGS.measured_size])
    reference = NeighborSpace.from_points(rng.normal(size=space.points.shape) * np.sqrt(space.variances))
    statistics = {}
    for name, resolution in _RESOLUTIONS.items():
        observed, expected = (
            run_louvain(data.graph, resolution, rng).modularity for data in (space, reference)
        )
        statistics[f"{name}_modularity_excess"] = np.log((1.01 - expected) / (1.01 - observed))
    for name, column in (("nearest", 0), ("farthest", -1)):
        observed, expected = (np.median(data.distances[:, column]) for data in (space, reference))
        statistics[f"{name}_neighbor_contraction"] = np.log(expected / (observed + 0.02 * expected))
    observed, expected = (data.smoothed.var(axis=0).sum() for data in (space, reference))
    statistics["smoothed_variance_excess"] = np.log(observed / expected)
    return statistics

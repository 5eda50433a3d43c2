"""Centroid-based methods: k-means, mini-batch k-means and locally adaptive clustering (LAC).

`initialize_centers` followed by `run_lloyd` is k-means on plain arrays.
"""

from covey.methods.centroids.initialization import initialize_centers
from covey.methods.centroids.lloyd import KMeansSolution, run_lloyd

__all__ = ["KMeansSolution", "initialize_centers", "run_lloyd"]

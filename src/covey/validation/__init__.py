"""Cluster validation: tests of whether a labeling reflects structure in the data.

    validate           the entry points, which run the tests below
    evaluation_sample  converts weighted, duplicated or quantized rows to unweighted observations
    density_dip        measures the density dip at 0 in a one-dimensional sample
    distances          Euclidean and geodesic distances within a sample
    boundaries         measures the density dip on the boundary between two clusters
    separation         finds the shallowest boundary dip of each cluster
    null_model         measures the same statistic on unimodal reference data
    shape_test         detects clusters that overlap or cross, and so have no dip
    graph_separation   detects clusters in many dimensions by the edges that they cut in the kNN graph
    discrete_levels    detects clusters that are only the levels of a column, or duplicates
    stability          compares the clusters with resampled fits and with other methods
    neighbor_support   flags rows whose nearest neighbors contradict their label
    communities        the corresponding tests for a graph
    grading            the result record, and the rules that derive verdicts from it

No test uses a trained model or the statistics of `auto`, so validation is independent of that method.
"""

from covey.validation.evaluation_sample import ClusteredPoints
from covey.validation.grading import ValidationResult
from covey.validation.stability import Refitter
from covey.validation.validate import run_full_validation, run_quick_validation, run_separation_test

__all__ = [
    "ClusteredPoints",
    "Refitter",
    "ValidationResult",
    "run_full_validation",
    "run_quick_validation",
    "run_separation_test",
]

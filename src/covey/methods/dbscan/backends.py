"""Dispatch of DBSCAN with fixed parameters to one of three equivalent implementations."""

from contextlib import suppress

from covey.methods.dbscan.brute_force_backend import run_brute_force_dbscan
from covey.methods.dbscan.grid_backend import GridTooDenseError, run_grid_dbscan
from covey.methods.dbscan.kdtree_backend import run_kdtree_dbscan
from covey.methods.dbscan.parallel_union_find import DBSCANLabels
from covey.spatial.core_distances import WEIGHT_TOLERANCE_FACTOR
from covey.spatial.grid import build_grid
from covey.spatial.knn import should_use_gemm
from covey.spatial.radius_queries import compute_rdist_limit
from covey.spatial.simd_knn import MAX_SIMD_DIMENSIONS
from covey.stats.sample import Sample


def run_dbscan(sample: Sample, eps: float, min_samples: float) -> DBSCANLabels:
    """Label the points with the fastest backend for their dimension and metric."""
    points, distance = sample.points, sample.distance
    min_weight = min_samples * WEIGHT_TOLERANCE_FACTOR
    if distance.is_precomputed or should_use_gemm(points, distance):
        return run_brute_force_dbscan(sample, eps, min_weight)
    if points.shape[1] <= MAX_SIMD_DIMENSIONS and (grid := build_grid(points, sample.weights, eps, distance)):
        with suppress(GridTooDenseError):
            return run_grid_dbscan(grid, compute_rdist_limit(eps, distance), min_weight)
    return run_kdtree_dbscan(sample, eps, min_weight)

"""Features of scikit-learn's estimators that covey's methods lack: SciPy metrics and connectivity graphs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from covey.diagnostics import Option, RowNumber
from covey.exceptions import InputError
from covey.methods.core import FitResult, LinkageTree
from covey.methods.hierarchical import agglomerative
from covey.methods.hierarchical.tree_cut import LinkageTreeCutter
from covey.runtime import FloatArray, map_blocks
from covey.runtime.memory import check_memory
from covey.spatial.distances import Distance
from covey.spatial.sparse import Points, to_dense
from covey.stats.sample import Sample

SCIPY_METRICS = (
    *("braycurtis", "canberra", "correlation", "dice", "hamming", "jaccard", "rogerstanimoto"),
    *("russellrao", "seuclidean", "sokalsneath", "sqeuclidean", "yule"),
)


@dataclass(frozen=True, eq=False)
class ScipyMetricAdapter:
    """Computes distances from any rows to the fitted rows with SciPy's `cdist`."""

    fitted_points: FloatArray
    metric: Any
    options: dict[str, Any]

    @classmethod
    def from_rows(cls, rows: Points, metric: Any, options: dict[str, Any]) -> ScipyMetricAdapter:
        fitted = np.array(to_dense(rows))
        if metric == "seuclidean":  # new rows must use the variances of the fitted rows
            options = {"V": fitted.var(axis=0, ddof=1)} | options
        return cls(fitted, metric, options)

    def compute_pairwise_distances(self) -> FloatArray:
        matrix = self.compute_distances_to_fitted(self.fitted_points)
        np.fill_diagonal(matrix, 0)
        return matrix

    def compute_distances_to_fitted(self, rows: Points) -> FloatArray:
        points = to_dense(rows)
        n_points = len(self.fitted_points)
        description = f"The {self.metric!r} distance matrix of {len(points):,} rows"
        check_memory(24 * len(points) * n_points, description, "Use fewer rows at a time, or another metric.")
        matrix = np.empty((len(points), n_points))

        def fill_block(start: int, stop: int) -> None:
            matrix[start:stop] = cdist(points[start:stop], self.fitted_points, self.metric, **self.options)

        map_blocks(fill_block, len(points), 1 + 10**7 // self.fitted_points.size)
        if not np.isfinite(matrix).all():
            row = np.isfinite(matrix).sum(axis=1).argmin()
            raise InputError(
                t"{Option('metric', self.metric)} is undefined for row {RowNumber.from_index(row)}, "
                t"probably because a row or column is constant or zero. Remove it, or use another metric."
            )
        return matrix


def fit_with_connectivity(
    connectivity: Any, points: FloatArray, distance: Distance, params: agglomerative.Params
) -> FitResult:
    """Build the tree with scikit-learn and cut it with covey. Duplicate rows remain separate graph nodes."""
    from sklearn.cluster import AgglomerativeClustering

    n_points = len(points)
    linkage = agglomerative.resolve_linkage(params.linkage, distance)
    sklearn_model = AgglomerativeClustering(
        1, metric=distance.metric, connectivity=connectivity, linkage=linkage, compute_distances=True
    ).fit(points)
    leaves = list(range(n_points))  # a representative leaf for each node
    for left_child, _ in sklearn_model.children_.tolist():
        leaves.append(leaves[left_child])
    sources, targets = np.array(leaves)[sklearn_model.children_.T]
    tree = LinkageTree.from_edges(
        sources, targets, np.maximum.accumulate(sklearn_model.distances_), np.ones(n_points)
    )
    if (threshold := params.distance_threshold) is not None:
        params = replace(
            params, n_clusters=1 + int((sklearn_model.distances_ >= threshold).sum()), distance_threshold=None
        )
    sample = Sample(points, np.ones(n_points), np.arange(n_points), np.arange(n_points), distance)
    fit = LinkageTreeCutter(sample, tree, linkage != "single", {"linkage": linkage}).cut_by_params(params)
    return replace(
        fit.relabel_by_size(sample.weights),
        params={**fit.params, "distance_threshold": threshold},
        facts={**fit.facts, "n_connected_components": sklearn_model.n_connected_components_},
    )

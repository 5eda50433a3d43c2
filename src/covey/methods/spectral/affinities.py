"""The affinity graph: given, nearest-neighbor, or RBF kernel."""

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import AffinityMatrix
from covey.methods.core.graph_helpers import build_input_graph
from covey.methods.spectral.parameter_selection import should_use_rbf
from covey.methods.spectral.parameters import Params
from covey.runtime import FloatArray
from covey.runtime.memory import check_memory
from covey.spatial.distances import PairwiseDistances
from covey.spatial.graph import Graph, remove_self_loops
from covey.spatial.knn import find_exact_neighbors
from covey.stats.sample import Sample

_MIN_AFFINITY = 1e-12  # smaller RBF affinities are dropped


def build_affinities(data: Sample | AffinityMatrix, params: Params) -> tuple[Graph, float | None]:
    """Return the affinity graph, and the RBF gamma if one was used."""
    if isinstance(data, AffinityMatrix):
        # Self-loops cancel in a Laplacian.
        return remove_self_loops(build_input_graph(data, 0)), None
    if params.affinity != "rbf" and params.gamma is not None:
        raise InputError(
            t"{Option('gamma')} applies only to {Option('affinity', 'rbf')}. Set that, or omit it."
        )
    if should_use_rbf(data, params):
        return _build_rbf_graph(data, params)
    return build_input_graph(data, params.n_neighbors), None


def _build_rbf_graph(sample: Sample, params: Params) -> tuple[Graph, float]:
    from scipy.sparse import csr_array, vstack

    n_points = len(sample.weights)
    relative_weights = sample.weights / sample.weights.max()
    distances = PairwiseDistances(sample.points, sample.distance)
    k_distances = find_exact_neighbors(
        sample.points, None, min(params.n_neighbors + 1, n_points), sample.distance
    ).distances[:, -1]
    gamma = params.gamma or float(np.quantile(k_distances, 0.9) or 1) ** -2

    def compute_rows(start: int, stop: int) -> FloatArray:
        affinities = np.exp(-gamma * np.square(distances(slice(start, stop))))
        np.fill_diagonal(affinities[:, start:], 0)
        return np.asarray(
            affinities
            * (affinities > _MIN_AFFINITY)
            * np.outer(relative_weights[start:stop], relative_weights)
        )

    mean_degree = np.mean(
        [np.count_nonzero(compute_rows(row, row + 1)) for row in range(0, n_points, n_points // 50 + 1)]
    )
    check_memory(
        60 * n_points * mean_degree,
        f"The rbf affinity of {n_points:,} rows",
        t"Use {Option('affinity', 'nearest_neighbors')}.",
    )
    blocks = distances.map_row_blocks(
        lambda start, stop: csr_array(compute_rows(start, stop)), "Building the graph"
    )
    return Graph.from_csr(vstack(blocks, format="csr")), gamma

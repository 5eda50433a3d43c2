"""Affinity propagation, spectral clustering, Louvain and Leiden, against the fastest peers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import blobs, mixture
from benchmarks.job import Contender, Data, Job, Quality, covey_method, estimator
from benchmarks.qualities import ADJUSTED_RAND, INERTIA


def _make_planted_graph(n_nodes: int) -> Data:
    """Make communities of about 250 nodes with mean degree 16. A quarter of the edges have random
    targets.
    """
    rng = np.random.default_rng(1)
    community_count = n_nodes // 250 + 1
    sources = rng.integers(n_nodes, size=8 * n_nodes)
    internal_targets = (
        sources % community_count
        + community_count * rng.integers(n_nodes // community_count, size=len(sources))
    ) % n_nodes
    targets = np.where(
        rng.random(len(sources)) < 0.25, rng.integers(n_nodes, size=len(sources)), internal_targets
    )
    permutation = rng.permutation(n_nodes)
    return _build_adjacency(permutation[sources], permutation[targets], n_nodes)


def _make_hub_graph(n_nodes: int) -> Data:
    """Make heavy-tailed degrees and community sizes. 30 % of the edges have random targets."""
    rng = np.random.default_rng(1)
    sizes = np.minimum(20 * (1 + rng.pareto(0.8, n_nodes)), n_nodes / 20 + 20)
    return _sample_block_model(
        sizes.cumsum(), np.minimum(1 + rng.pareto(1.3, n_nodes), n_nodes / 50), 0.3, rng
    )


def _make_giant_community_graph(n_nodes: int) -> Data:
    """Put 80 % of the nodes in one community, and 100 in each other. 10 % of edges have random targets."""
    return _sample_block_model(
        np.arange(0.8 * n_nodes, n_nodes, 100), np.ones(n_nodes), 0.1, np.random.default_rng(1)
    )


def _sample_block_model(
    stops: Any, degree_weights: Any, mixing_fraction: float, rng: np.random.Generator
) -> Data:
    """Sample a degree-corrected block model with mean degree 16, whose communities end at `stops`."""
    n_nodes = len(degree_weights)
    totals = np.append(0, degree_weights.cumsum())
    bounds = totals[np.concatenate([[0], stops[stops < n_nodes], [n_nodes]]).astype(int)]
    sources = np.sort(rng.uniform(0, totals[-1], 8 * n_nodes))
    communities = bounds.searchsorted(sources, "right")
    is_random_edge = rng.random(len(sources)) < mixing_fraction
    targets = rng.uniform(
        np.where(is_random_edge, 0, bounds[communities - 1]),
        np.where(is_random_edge, totals[-1], bounds[communities]),
    )
    ends = rng.permutation(n_nodes)[totals.searchsorted([sources, targets], "right") - 1]
    return _build_adjacency(ends[0], ends[1], n_nodes)


def _make_knn_graph(n_nodes: int) -> Data:
    """Make the 10-nearest-neighbor graph of Gaussian blobs."""
    from scipy.spatial import KDTree

    points = blobs(20, 3, n_nodes).points
    return _build_adjacency(
        np.arange(n_nodes).repeat(10), KDTree(points).query(points, 11)[1][:, 1:].ravel(), n_nodes
    )


def _build_adjacency(sources: Any, targets: Any, n_nodes: int) -> Data:
    from scipy.sparse import csr_array

    ends = np.array([sources, targets], dtype=np.int32)[:, sources != targets]
    matrix = csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_nodes, n_nodes))
    return Data(((matrix + matrix.T) > 0).astype(np.float64))


def _compute_modularity(data: Data, labels: Any) -> float:
    edges, labels = data.points.tocoo(), np.unique(labels, return_inverse=True)[1]
    degree_fractions = np.bincount(labels[edges.row]) / edges.nnz
    return float(np.mean(labels[edges.row] == labels[edges.col]) - degree_fractions @ degree_fractions)


def _make_networkit_peer(algorithm: str) -> Contender:
    """Time only the community search: the networkit graph is cached outside the timed repeats."""
    graph_cache: dict[int, Any] = {}

    def run_contender(matrix: Any, seed: int) -> Any:
        import networkit
        from scipy.sparse import triu

        if matrix.nnz not in graph_cache:
            ends = tuple(end.astype(np.uint64) for end in triu(matrix).coords)
            graph_cache[matrix.nnz] = networkit.GraphFromCoo(ends, matrix.shape[0])
        networkit.setSeed(seed, False)
        return (
            getattr(networkit.community, algorithm)(graph_cache[matrix.nnz]).run().getPartition().getVector()
        )

    return run_contender


def _make_community_job(method: str, peer: str, kind: str, make_data: Callable[[int], Data]) -> Job:
    covey_contender = covey_method(method, affinity="precomputed")
    title = f"{method.title()}, {kind} graph"
    peers = {"networkit": _make_networkit_peer(peer)}
    return Job(
        f"{method}-{kind}",
        title,
        250_000,
        make_data,
        covey_contender,
        peers,
        Quality("modularity", _compute_modularity),
    )


def _make_affinity_job(n_columns: int, n_rows: int, preference: float) -> Job:
    params: Any = {"preference": preference, "damping": 0.9, "max_iter": 1000, "convergence_iter": 15}
    covey_contender = covey_method("affinity-propagation", **params)
    peers = {"scikit-learn": estimator("sklearn.cluster.AffinityPropagation", **params)}
    name = f"affinity-{n_columns}d"
    title = f"affinity propagation, {n_columns} columns"
    return Job(name, title, n_rows, partial(blobs, 12, n_columns), covey_contender, peers, INERTIA, target=5)


def _make_spectral_job(n_columns: int, n_rows: int) -> Job:
    params: Any = {"n_clusters": 8, "affinity": "nearest_neighbors", "n_neighbors": 10}
    peer = estimator(
        "sklearn.cluster.SpectralClustering", **params, eigen_solver="lobpcg", n_init=1, n_jobs=-1
    )
    name = f"spectral-{n_columns}d"
    title = f"spectral, {n_columns} columns, K 8"
    covey_contender = covey_method("spectral", **params)
    make_data = partial(mixture, 8, n_columns)
    return Job(name, title, n_rows, make_data, covey_contender, {"scikit-learn": peer}, ADJUSTED_RAND)


JOBS = [
    _make_affinity_job(2, 2500, -200),
    _make_affinity_job(20, 1000, -2000),
    _make_spectral_job(3, 25_000),
    _make_spectral_job(20, 8000),
    _make_community_job("louvain", "PLM", "planted", _make_planted_graph),
    _make_community_job("louvain", "PLM", "neighbour", _make_knn_graph),
    _make_community_job("louvain", "PLM", "hubs", _make_hub_graph),
    _make_community_job("louvain", "PLM", "giant", _make_giant_community_graph),
    _make_community_job("leiden", "ParallelLeiden", "planted", _make_planted_graph),
    _make_community_job("leiden", "ParallelLeiden", "hubs", _make_hub_graph),
]

"""The four linkages, each cut at the true number of clusters, and ISO-SPLIT."""

from functools import partial

import numpy as np

from benchmarks.data import blobs, mixture
from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Data, Job, covey_method, estimator
from benchmarks.qualities import ADJUSTED_RAND

_CLUSTER_COUNT = 10


def _make_single_linkage_data(n_rows: int) -> Data:
    """Single linkage chains these blobs, so the ground truth is the cut of the exact tree.

    In two dimensions the minimum spanning tree is a subgraph of the Delaunay triangulation.
    """
    from scipy.sparse import csgraph, csr_array
    from scipy.spatial import Delaunay

    points = blobs(_CLUSTER_COUNT, 2, n_rows).points
    indptr, indices = Delaunay(points).vertex_neighbor_vertices
    lengths = np.linalg.norm(points.repeat(np.diff(indptr), axis=0) - points[indices], axis=1)
    tree = csgraph.minimum_spanning_tree(csr_array((lengths, indices, indptr)))
    tree.data[tree.data.argsort()[1 - _CLUSTER_COUNT :]] = 0
    tree.eliminate_zeros()
    return Data(points, csgraph.connected_components(tree, directed=False)[1])


def _make_linkage_job(linkage: str, n_rows: int, n_columns: int) -> Job:
    genie = estimator("genieclust.Genie", seeded=False, n_clusters=_CLUSTER_COUNT, gini_threshold=1.0)
    fastcluster = make_isolated_peer("fastcluster", linkage=linkage, n_clusters=_CLUSTER_COUNT)
    return Job(
        f"{linkage}-{n_columns}d",
        f"{linkage.replace('ward', 'Ward')} linkage, {n_columns} columns",
        n_rows,
        _make_single_linkage_data if linkage == "single" else partial(blobs, _CLUSTER_COUNT, n_columns),
        covey_method("agglomerative", linkage=linkage, n_clusters=_CLUSTER_COUNT),
        {"genieclust": genie} if linkage == "single" else {"fastcluster": fastcluster},
        ADJUSTED_RAND,
        target={("ward", 2): 20, ("average", 2): 10}.get((linkage, n_columns), 2),
        seeded=False,
    )


def _make_isosplit_job(n_columns: int) -> Job:
    name = f"isosplit-{n_columns}d"
    title = f"ISO-SPLIT, {n_columns} columns"
    make_data = partial(mixture, _CLUSTER_COUNT, n_columns)
    peers = {"isosplit6": make_isolated_peer("isosplit6")}
    return Job(name, title, 120_000, make_data, covey_method("isosplit"), peers, ADJUSTED_RAND)


JOBS = [
    _make_linkage_job("single", 300_000, 2),
    _make_linkage_job("ward", 50_000, 2),
    _make_linkage_job("ward", 10_000, 40),
    _make_linkage_job("average", 16_000, 2),
    _make_linkage_job("complete", 9000, 40),
    _make_isosplit_job(2),
    _make_isosplit_job(10),
]

"""The hierarchies, and the methods that work on a graph."""

from functools import partial
from typing import Any

from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Contender, Data, estimator
from benchmarks.qualities import INERTIA
from benchmarks.survey.subject import Params, Subject, get_cluster_count_params, make_method_subject


def _make_linkage_peers(params: Params) -> dict[str, Contender]:
    fastcluster = make_isolated_peer(
        "fastcluster", linkage=params["linkage"], n_clusters=params["n_clusters"]
    )
    peers: dict[str, Contender] = {"fastcluster": fastcluster}
    if params["linkage"] == "single":
        count = params["n_clusters"]
        peers["genieclust"] = estimator(
            "genieclust.Genie", seeded=False, n_clusters=count, gini_threshold=1.0
        )
    return peers


def _make_linkage_subject(linkage: str, typical_row_counts: tuple[int, int, int]) -> Subject:
    kind = "AgglomerativeClustering"
    return make_method_subject(
        "agglomerative",
        typical_row_counts,
        kind,
        peers=_make_linkage_peers,
        variant=linkage,
        fixed={"linkage": linkage},
    )


def _get_affinity_params(data: Data) -> Params:
    preference = -0.2 * len(data.points) * (2 + data.points.shape[1] ** 0.5)
    return {"preference": preference, "damping": 0.9, "max_iter": 1000, "convergence_iter": 15}


def _get_spectral_params(data: Data) -> Params:
    return {**get_cluster_count_params(data), "affinity": "nearest_neighbors", "n_neighbors": 10}


def _make_spectral_peers(params: Params) -> dict[str, Contender]:
    path = "sklearn.cluster.SpectralClustering"
    return {"scikit-learn": estimator(path, **params, eigen_solver="lobpcg", n_init=1, n_jobs=-1)}


def _run_networkit(algorithm: str, points: Any, seed: int) -> Any:
    """From points, as covey starts: scikit-learn's neighbor graph, then networkit's search."""
    import networkit
    from scipy.sparse import triu
    from sklearn.neighbors import kneighbors_graph

    graph = kneighbors_graph(points, 15, n_jobs=-1)
    ends = tuple(end.astype("uint64") for end in triu(graph + graph.T).coords)
    networkit.setSeed(seed, False)
    search = getattr(networkit.community, algorithm)(networkit.GraphFromCoo(ends, len(points)))
    return search.run().getPartition().getVector()


def _make_community_subject(name: str, algorithm: str) -> Subject:
    params = {"resolution": 1.0, "n_neighbors": 15}
    peers = {"networkit": partial(_run_networkit, algorithm)}
    return make_method_subject(
        name, (100_000, 30_000, 10_000), name.title(), lambda _: params, lambda _: peers
    )


SUBJECTS = [
    _make_linkage_subject("single", (200_000, 30_000, 5000)),
    _make_linkage_subject("ward", (50_000, 10_000, 5000)),
    _make_linkage_subject("average", (16_000, 5000, 3000)),
    _make_linkage_subject("complete", (16_000, 5000, 3000)),
    make_method_subject("divisive", (20_000, 10_000, 3000), "DivisiveClustering"),
    make_method_subject(
        "affinity-propagation",
        (1500, 1500, 1000),
        "AffinityPropagation",
        _get_affinity_params,
        lambda params: {"scikit-learn": estimator("sklearn.cluster.AffinityPropagation", **params)},
        INERTIA,
        predict_peer_path="sklearn.cluster.AffinityPropagation",
    ),
    make_method_subject(
        "spectral", (25_000, 10_000, 5000), "SpectralClustering", _get_spectral_params, _make_spectral_peers
    ),
    _make_community_subject("louvain", "PLM"),
    _make_community_subject("leiden", "ParallelLeiden"),
]

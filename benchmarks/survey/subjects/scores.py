"""Scores and embeddings against their peers, and cluster validation, which has no peer."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.job import Data, Quality
from benchmarks.jobs.embeddings import NEIGHBOR_RECALL, run_open_tsne
from benchmarks.jobs.scores import SAME_SCORE
from benchmarks.survey.subject import Comparison, Implementation, Subject, make_implementation

_QUADRATIC = (10_000,) * 3
_LINEAR = (400_000, 200_000, 50_000)
_LABELS = (1_000_000, 100_000, 20_000)
_SCIKIT = "sklearn.metrics."
_VALIDITY = "genieclust.cluster_validity."
_PARTITIONS = "genieclust.compare_partitions."
_SAME_MAGNITUDE = type(SAME_SCORE)("score", lambda data, score: abs(float(score)))  # genieclust negates some


def _bind_call(path: str, *arguments: Any) -> Implementation:
    module, _, name = path.rpartition(".")
    return lambda: partial(getattr(import_module(module), name), *arguments)


def _make_subject(
    name: str, typical_row_counts: tuple[int, int, int], build_comparison: Callable[[Data], Comparison]
) -> Subject:
    return Subject(name.replace("_", "-"), typical_row_counts, {"function": build_comparison})


def _make_score_subject(
    name: str,
    typical_row_counts: tuple[int, int, int],
    *peers: str,
    get_arguments: Callable[[Data], Any] = tuple,
    quality: Quality | None = _SAME_MAGNITUDE,
) -> Subject:
    def build_comparison(data: Data) -> Comparison:
        arguments = get_arguments(data)
        peer_implementations = {path.partition(".")[0]: _bind_call(path, *arguments) for path in peers}
        return Comparison(_bind_call(f"covey.metrics.{name}", *arguments), peer_implementations, quality)

    return _make_subject(name, typical_row_counts, build_comparison)


def _make_labeling_pair(data: Data) -> tuple[Any, Any]:
    """The true clusters, and slices of the first column: ten for each column that there is."""
    column = data.points[:, 0]
    count = min(10 * data.points.shape[1], len(data.points) // 10)
    return data.truth, np.searchsorted(np.quantile(column, np.arange(1, count) / count), column)


def _make_agreement_subject(name: str, *peers: str) -> Subject:
    return _make_score_subject(name, _LABELS, *peers, get_arguments=_make_labeling_pair)


def _compare_modularity(data: Data) -> Comparison:
    """Each row is linked to five that are near it in the first column. networkit gets its own graph."""
    from scipy.sparse import csr_array

    order = data.points[:, 0].argsort()
    ends = np.tile(order, 5), np.concatenate([np.roll(order, step) for step in range(1, 6)])
    links = csr_array((np.ones(len(ends[0])), ends))

    def prepare_peer() -> Any:
        import networkit

        graph = networkit.GraphFromCoo(tuple(end.astype(np.uint64) for end in ends), len(order))
        groups = networkit.Partition(0, data.truth.tolist())
        groups.setUpperBound(int(data.truth.max()) + 1)
        return partial(networkit.community.Modularity().getQuality, groups, graph)

    covey_implementation = _bind_call("covey.metrics.modularity", links + links.T, data.truth)
    return Comparison(covey_implementation, {"networkit": prepare_peer}, SAME_SCORE)


def _compare_pca(data: Data) -> Comparison:
    def prepare_peer() -> Any:
        return partial(import_module("sklearn.decomposition").PCA(2).fit_transform, data.points)

    return Comparison(_bind_call("covey.embed", data.points, "pca"), {"scikit-learn": prepare_peer})


def _compare_tsne(data: Data) -> Comparison:
    covey_implementation = make_implementation(
        lambda points, _: np.asarray(import_module("covey").embed(points, "tsne")), data.points
    )
    return Comparison(
        covey_implementation, {"openTSNE": make_implementation(run_open_tsne, data.points)}, NEIGHBOR_RECALL
    )


def _make_repr_subject(
    name: str, typical_row_counts: tuple[int, int, int], get_arguments: Callable[[Data], Any]
) -> Subject:
    def build_comparison(data: Data) -> Comparison:
        arguments = get_arguments(data)
        return Comparison(
            make_implementation(lambda *_: repr(getattr(import_module("covey"), name)(*arguments)), None)
        )

    return _make_subject(name, typical_row_counts, build_comparison)


SUBJECTS = [
    _make_score_subject(
        "silhouette", _QUADRATIC, _SCIKIT + "silhouette_score", _VALIDITY + "silhouette_index"
    ),
    _make_score_subject(
        "dbcv", (5000,) * 3, "hdbscan.validity.validity_index", quality=None
    ),  # it breaks ties otherwise
    _make_score_subject(
        "calinski_harabasz",
        _LINEAR,
        _SCIKIT + "calinski_harabasz_score",
        _VALIDITY + "calinski_harabasz_index",
    ),
    _make_score_subject(
        "davies_bouldin",
        _LINEAR,
        _SCIKIT + "davies_bouldin_score",
        _VALIDITY + "negated_davies_bouldin_index",
    ),
    _make_score_subject("inertia", _LINEAR, _VALIDITY + "negated_wcss_index"),
    _make_subject("modularity", (200_000, 20_000, 2000), _compare_modularity),
    _make_agreement_subject("rand", _SCIKIT + "rand_score", _PARTITIONS + "rand_score"),
    _make_agreement_subject(
        "adjusted_rand", _SCIKIT + "adjusted_rand_score", _PARTITIONS + "adjusted_rand_score"
    ),
    _make_agreement_subject("pair_f1"),
    _make_agreement_subject("mutual_info", _SCIKIT + "mutual_info_score", _PARTITIONS + "mi_score"),
    *(
        _make_agreement_subject(
            f"{kind}_mutual_info", f"{_SCIKIT}{kind}_mutual_info_score", f"{_PARTITIONS}{kind}_mi_score"
        )
        for kind in ("normalized", "adjusted")
    ),
    *(
        _make_agreement_subject(name, f"{_SCIKIT}{name}_score")
        for name in ("homogeneity", "completeness", "v_measure")
    ),
    _make_agreement_subject("variation_of_information"),
    _make_subject("pca", _LINEAR, _compare_pca),
    _make_subject("tsne", (2000,) * 3, _compare_tsne),
    _make_repr_subject("trust", _QUADRATIC, tuple),
    _make_repr_subject("choose_k", _QUADRATIC, lambda data: [data.points]),
    _make_repr_subject("match", _LABELS, _make_labeling_pair),
    _make_repr_subject(
        "consensus",
        _LABELS,
        lambda data: [[*_make_labeling_pair(data), data.points[:, 1] > data.points[0, 1]]],
    ),
]

"""k-means, its relatives and the mixtures, each from one start."""

from collections.abc import Callable

from benchmarks.job import Contender, Data, estimator
from benchmarks.qualities import INERTIA
from benchmarks.survey.subject import Params, get_cluster_count_params, make_method_subject


def _get_single_init_params(data: Data) -> Params:
    return {**get_cluster_count_params(data), "n_init": 1}


def _make_kmeans_peers(params: Params) -> dict[str, Contender]:
    return {
        "scikit-learn": estimator("sklearn.cluster.KMeans", **params),
        "scikit-learn-intelex": estimator("sklearnex.cluster.KMeans", **params),
    }


def _make_mixture_peers(kind: str) -> Callable[[Params], dict[str, Contender]]:
    return lambda params: {
        "scikit-learn": estimator(f"sklearn.mixture.{kind}", n_components=params.get("n_clusters", 20))
    }


_COMPONENTS = {"n_clusters": "n_components"}
_BAYESIAN = _make_mixture_peers("BayesianGaussianMixture")

SUBJECTS = [
    make_method_subject(
        "kmeans",
        (400_000, 200_000, 50_000),
        "KMeans",
        _get_single_init_params,
        _make_kmeans_peers,
        INERTIA,
        predict_peer_path="sklearn.cluster.KMeans",
    ),
    make_method_subject(
        "minibatch-kmeans",
        (400_000, 200_000, 50_000),
        "MiniBatchKMeans",
        _get_single_init_params,
        lambda params: {"scikit-learn": estimator("sklearn.cluster.MiniBatchKMeans", **params)},
        INERTIA,
        predict_peer_path="sklearn.cluster.MiniBatchKMeans",
    ),
    make_method_subject("lac", (100_000, 50_000, 10_000), "LAC", _get_single_init_params),
    make_method_subject("kmedoids", (100_000, 50_000, 10_000), "KMedoids", _get_single_init_params),
    make_method_subject("latent-class", (100_000, 50_000, 10_000), "LatentClass", _get_single_init_params),
    make_method_subject(
        "gmm",
        (200_000, 50_000, 10_000),
        "GaussianMixture",
        _get_single_init_params,
        _make_mixture_peers("GaussianMixture"),
        renamed=_COMPONENTS,
        predict_peer_path="sklearn.mixture.GaussianMixture",
    ),
    make_method_subject("block-gibbs", (10_000, 5000, 1000), "BlockGibbs", peers=_BAYESIAN),
    make_method_subject("collapsed-gibbs", (10_000, 5000, 1000), "CollapsedGibbs", peers=_BAYESIAN),
    make_method_subject(
        "dirichlet-process", (10_000, 5000, 1000), "DirichletProcessMixture", lambda _: {}, _BAYESIAN
    ),
]

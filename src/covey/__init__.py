"""Clustering that needs no parameters. Start with `print(covey.cluster(data))`.

Public names are imported lazily, so that `import covey` is fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covey import datasets, metrics
    from covey.api import Result, cluster, isocut, load
    from covey.api.agreement import consensus, match
    from covey.api.axioms import axioms
    from covey.api.choose_k import choose_k
    from covey.api.comparison import compare
    from covey.api.embedding import embed
    from covey.api.playback import playback
    from covey.api.segment import segment
    from covey.api.trust import trust
    from covey.estimators import (
        DBSCAN,
        HDBSCAN,
        LAC,
        AffinityPropagation,
        AgglomerativeClustering,
        AutoCluster,
        BlockGibbs,
        CollapsedGibbs,
        DensityPeaks,
        DirichletProcessMixture,
        DivisiveClustering,
        GaussianMixture,
        IsoSplit,
        KMeans,
        KMedoids,
        LatentClass,
        Leiden,
        Louvain,
        MeanShift,
        MiniBatchKMeans,
        SpectralClustering,
    )
    from covey.exceptions import Cancelled, InputError
    from covey.runtime import Monitor
    from covey.web import serve

    __version__: str

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "LAC",
    "AffinityPropagation",
    "AgglomerativeClustering",
    "AutoCluster",
    "BlockGibbs",
    "Cancelled",
    "CollapsedGibbs",
    "DensityPeaks",
    "DirichletProcessMixture",
    "DivisiveClustering",
    "GaussianMixture",
    "InputError",
    "IsoSplit",
    "KMeans",
    "KMedoids",
    "LatentClass",
    "Leiden",
    "Louvain",
    "MeanShift",
    "MiniBatchKMeans",
    "Monitor",
    "Result",
    "SpectralClustering",
    "axioms",
    "choose_k",
    "cluster",
    "compare",
    "consensus",
    "datasets",
    "embed",
    "isocut",
    "load",
    "match",
    "metrics",
    "playback",
    "segment",
    "serve",
    "trust",
]

_SUBPACKAGES = ("datasets", "metrics")
_MODULE_BY_NAME = {
    "Cancelled": "exceptions",
    "InputError": "exceptions",
    "Monitor": "runtime",
    "Result": "api",
    "axioms": "api.axioms",
    "choose_k": "api.choose_k",
    "cluster": "api",
    "compare": "api.comparison",
    "consensus": "api.agreement",
    "embed": "api.embedding",
    "isocut": "api",
    "load": "api",
    "match": "api.agreement",
    "playback": "api.playback",
    "segment": "api.segment",
    "serve": "web",
    "trust": "api.trust",
}

if not TYPE_CHECKING:  # otherwise a type checker would accept any misspelled name
    _ESTIMATOR_NAMES = {*__all__} - {*_SUBPACKAGES, *_MODULE_BY_NAME}
    _MODULE_BY_NAME |= dict.fromkeys(_ESTIMATOR_NAMES, "estimators")
    del __all__  # `__getattr__` computes it, because it depends on scikit-learn being installed

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name == "__version__":
            return import_module("importlib.metadata").version("covey")
        if name in _SUBPACKAGES:
            return import_module(f"covey.{name}")
        if name in _MODULE_BY_NAME:
            module = import_module(f"covey.{_MODULE_BY_NAME[name]}")
            return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'covey' has no attribute {name!r}")

    def __dir__() -> list[str]:
        """Without scikit-learn the estimators are omitted, so that `import *` and help() still work."""
        unavailable_names = () if import_module("importlib.util").find_spec("sklearn") else _ESTIMATOR_NAMES
        return sorted(name for name in (*_SUBPACKAGES, *_MODULE_BY_NAME) if name not in unavailable_names)

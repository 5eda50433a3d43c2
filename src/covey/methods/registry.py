"""The registry of methods, from which the API, the command line and the reference are derived."""

from typing import Any

from covey.exceptions import InputError
from covey.methods import (
    affinity_propagation,
    auto,
    dbscan,
    density_peaks,
    hdbscan,
    isosplit,
    kmedoids,
    latent_class,
    mean_shift,
)
from covey.methods.centroids import lac
from covey.methods.core import Method
from covey.methods.hierarchical import agglomerative, divisive
from covey.methods.mixtures import block_gibbs, collapsed_gibbs, dirichlet_process
from covey.methods.selection import classic_methods
from covey.methods.spectral import algorithm as spectral
from covey.methods.suggestions import normalize_method_name, suggest_method
from covey.runtime import make_unknown_name_error

_REGISTERED_METHODS: list[Method[Any]] = [
    auto.METHOD,
    classic_methods.KMEANS,
    classic_methods.MINIBATCH_KMEANS,
    lac.METHOD,
    kmedoids.METHOD,
    classic_methods.GMM,
    latent_class.METHOD,
    block_gibbs.METHOD,
    collapsed_gibbs.METHOD,
    dirichlet_process.METHOD,
    hdbscan.METHOD,
    dbscan.METHOD,
    density_peaks.METHOD,
    mean_shift.METHOD,
    isosplit.METHOD,
    agglomerative.METHOD,
    divisive.METHOD,
    affinity_propagation.METHOD,
    spectral.METHOD,
    classic_methods.LOUVAIN,
    classic_methods.LEIDEN,
]

METHODS = {method.name: method for method in _REGISTERED_METHODS}


def get_method(name: str) -> Method[Any]:
    """Look up a method by name, ignoring letter case and punctuation."""
    if isinstance(name, str) and name in METHODS:
        return METHODS[name]
    for method in _REGISTERED_METHODS:
        if normalize_method_name(method.name) == normalize_method_name(str(name)):
            return method
    if (suggestion := suggest_method(str(name), METHODS)) is not None:
        raise InputError(t"There is no method {name!r}. {suggestion}")
    raise make_unknown_name_error("method", name, METHODS)

"""Selection of the number of parcels, and detection of samples too small for the dip test."""

from collections.abc import Callable

import numpy as np

from covey.methods.core.small_clusters import find_small_clusters
from covey.methods.isosplit.agglomeration import ParcelMerger
from covey.methods.isosplit.parameters import Params
from covey.runtime import IntArray
from covey.stats.dip import DIP_THRESHOLD
from covey.stats.sample import Sample

DEFAULT_N_PARCELS = 200
_RETRY_N_PARCELS = 800  # used if more than a quarter of the default parcels remain as clusters


def label_small_clusters(sample: Sample, params: Params) -> IntArray | None:
    """Label well-separated clusters that reach `min_cluster_size` but have too few points to test."""
    if params.dip_threshold > DIP_THRESHOLD or not (clusters := find_small_clusters(sample)):
        return None
    sizes = np.maximum(np.bincount(clusters.labels), np.bincount(clusters.labels, sample.weights))
    return clusters.labels if sizes.min() >= params.min_cluster_size else None


def select_n_parcels(params: Params, run: Callable[[int], ParcelMerger]) -> tuple[int, ParcelMerger]:
    """Return the number of initial parcels, and the result of `run` for it."""
    n_parcels = params.n_parcels or DEFAULT_N_PARCELS
    merger = run(n_parcels)
    if params.n_parcels is None and len(merger.active_parcels) > DEFAULT_N_PARCELS / 4:
        return _RETRY_N_PARCELS, run(_RETRY_N_PARCELS)
    return n_parcels, merger

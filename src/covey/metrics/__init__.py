"""Clustering metrics: external ones, which compare two labelings, and internal ones, which use the points.

Labels may be numbers or strings. Noise is the label -1 or a missing value: external metrics treat it like any
other label, and internal metrics do not treat it as a cluster. A `sample_weight` of w is equivalent to w
copies of the row.
"""

from covey.metrics.density_validity import dbcv
from covey.metrics.dispersion import calinski_harabasz, davies_bouldin, inertia
from covey.metrics.information import (
    adjusted_mutual_info,
    completeness,
    homogeneity,
    mutual_info,
    normalized_mutual_info,
    v_measure,
    variation_of_information,
)
from covey.metrics.labels import noise_share
from covey.metrics.modularity import modularity
from covey.metrics.pair_counting import adjusted_rand, pair_f1, rand
from covey.metrics.silhouettes import silhouette, silhouette_samples

__all__ = [
    "adjusted_mutual_info",
    "adjusted_rand",
    "calinski_harabasz",
    "completeness",
    "davies_bouldin",
    "dbcv",
    "homogeneity",
    "inertia",
    "modularity",
    "mutual_info",
    "noise_share",
    "normalized_mutual_info",
    "pair_f1",
    "rand",
    "silhouette",
    "silhouette_samples",
    "v_measure",
    "variation_of_information",
]

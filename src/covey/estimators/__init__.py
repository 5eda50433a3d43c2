"""scikit-learn estimators for every method. `covey.estimators.base` describes how to add one."""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401  (new in 1.6)
except ImportError as error:
    from covey.runtime.optional_dependencies import format_install_command

    raise ImportError(
        "covey's estimators need scikit-learn 1.6 or later, though covey.cluster does not. "
        f"Install it with: {format_install_command('scikit-learn>=1.6')}"
    ) from error

from covey.estimators.auto import AutoCluster
from covey.estimators.bayesian_mixtures import BlockGibbs, CollapsedGibbs, DirichletProcessMixture
from covey.estimators.centroids import LAC, KMeans, MiniBatchKMeans
from covey.estimators.density import DBSCAN, DensityPeaks, MeanShift
from covey.estimators.graphs import AffinityPropagation, Leiden, Louvain, SpectralClustering
from covey.estimators.hdbscan import HDBSCAN
from covey.estimators.hierarchical import AgglomerativeClustering, DivisiveClustering
from covey.estimators.isosplit import IsoSplit
from covey.estimators.kmedoids import KMedoids
from covey.estimators.latent_class import LatentClass
from covey.estimators.mixtures import GaussianMixture

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "LAC",
    "AffinityPropagation",
    "AgglomerativeClustering",
    "AutoCluster",
    "BlockGibbs",
    "CollapsedGibbs",
    "DensityPeaks",
    "DirichletProcessMixture",
    "DivisiveClustering",
    "GaussianMixture",
    "IsoSplit",
    "KMeans",
    "KMedoids",
    "LatentClass",
    "Leiden",
    "Louvain",
    "MeanShift",
    "MiniBatchKMeans",
    "SpectralClustering",
]

"""The types that every method shares: input, parameters, fit result and predictors."""

from covey.methods.core.affinities import AffinityMatrix
from covey.methods.core.fit_result import ClusterTree, Curve, FitResult
from covey.methods.core.hierarchy import LinkageTree
from covey.methods.core.method import Method
from covey.methods.core.parameter_selection import select_n_clusters
from covey.methods.core.parameters import Parameter, declare_parameter, declare_seed_parameter
from covey.methods.core.predictors import (
    Assignment,
    MixturePredictor,
    NearestCenterPredictor,
    NearestNeighborPredictor,
    Predictor,
    TransductivePredictor,
)
from covey.stats.sample import Sample

__all__ = [
    "AffinityMatrix",
    "Assignment",
    "ClusterTree",
    "Curve",
    "FitResult",
    "LinkageTree",
    "Method",
    "MixturePredictor",
    "NearestCenterPredictor",
    "NearestNeighborPredictor",
    "Parameter",
    "Predictor",
    "Sample",
    "TransductivePredictor",
    "declare_parameter",
    "declare_seed_parameter",
    "select_n_clusters",
]

"""The sizes and thresholds of candidate generation and selection. Most changes need retraining."""

from typing import NamedTuple


class SelectionSettings(NamedTuple):
    subsample_size: int = 3000
    diffuse_subsample_size: int = 6000  # embeddings can have a hundred clusters
    measured_size: int = 1200  # the points on which mixtures are fitted and pairwise statistics measured
    min_points: int = 40  # with fewer, no candidates are generated
    min_axis_variance: float = 1e-4  # of the total, for an axis to count as a dimension
    max_clear_cut: float = 0.02  # the fraction of neighbors in another cluster, relative to random labels
    max_axes: int = 64
    min_neighbors: int = 7
    max_neighbors: int = 15
    max_discrete_levels: int = 10
    diffuse_dimension: float = 22  # data with a higher effective dimension is diffuse
    wide_diffuse_dimension: float = 10  # the same for data with more than `max_axes` columns
    resolutions: tuple[float, ...] = (0.03, 0.06, 0.12, 0.25, 0.5, 1, 2, 4, 8)
    diffuse_resolutions: tuple[float, ...] = (0.06, 0.12, 0.25, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16)
    cluster_counts: tuple[int, ...] = (2, 3, 4, 5, 6, 8, 10)
    min_mean_cluster_size: int = 12
    temperature: float = 1.2  # of the softmax that turns scores into the candidates' probabilities
    min_structure_probability: float = 0.75
    min_log_level_ratio: float = 0.2  # between the cluster counts of two listed levels
    min_comparable_agreement: float = 0.3
    adapted_candidate_count: int = 4  # the communities that are merged or split to a requested count
    min_relative_size: float = 0.05  # of the smallest cluster at a requested count, relative to the mean
    max_levels: int = 3
    min_level_probability: float = 0.25  # relative to the most probable candidate
    max_level_agreement: float = 0.8  # a candidate that agrees more with a listed level is no other level


SETTINGS = SelectionSettings()

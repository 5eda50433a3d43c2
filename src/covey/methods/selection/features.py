"""The selector's named inputs: each candidate's statistics, absolute and relative to the others."""

import numpy as np

from covey.methods.selection.generators import Generator
from covey.methods.selection.pool import PoolSummary
from covey.runtime import FloatArray

type Features = dict[str, FloatArray]

# The sign of each statistic that measures quality: 1 if more is better.
_QUALITY_SIGNS = {
    **dict.fromkeys(
        ("silhouette", "min_silhouette", "directional_silhouette", "directional_min_silhouette"), 1
    ),
    **dict.fromkeys(("modularity", "boundary_sparsity", "density_variation", "explained_variance"), 1),
    **dict.fromkeys(("log_variance_ratio", "tied_gain", "full_gain", "tied_gain_per_nat"), 1),
    **dict.fromkeys(("weighted_log_separation", "min_log_separation"), 1),
    **dict.fromkeys(("log_cut", "mean_log_conductance", "max_log_conductance", "outvoted_fraction"), -1),
    **dict.fromkeys(("weighted_log_link", "max_log_link", "weighted_log_dip", "max_log_dip"), -1),
    "misclassified_fraction": -1,
}
_LEVEL_STATISTICS = ("log_cut", "weighted_log_dip", "silhouette", "tied_gain", "explained_variance")
# A candidate's level is the entropy of its cluster sizes, in nats.
_LEVEL_OFFSETS = {"coarser": -0.45, "similar": 0.0, "finer": 0.45}
_LEVEL_BANDWIDTH = 0.2
_FAMILIES = {
    "communities": (Generator.COMMUNITIES,),
    "kmeans": (Generator.KMEANS,),
    "mixtures": (Generator.FULL_MIXTURE, Generator.TIED_MIXTURE),
}


def compute_candidate_features(summary: PoolSummary) -> Features:
    """Return arrays with an entry for each candidate. A model uses those that it names."""
    statistics, generators = summary.statistics, np.array(summary.generators)
    features: Features = dict(statistics)
    features |= {name: np.full(len(generators), value) for name, value in summary.dataset_statistics.items()}
    features |= {f"is_{generator}": (generators == generator).astype(np.float64) for generator in Generator}
    for name, sign in _QUALITY_SIGNS.items():
        quality = sign * statistics[name]
        z_scores = (quality - quality.mean()) / (quality.std() + 0.02 * abs(quality).mean() + 1e-3)
        features[f"standardized_{name}"] = z_scores
        features[f"near_best_{name}"] = np.exp(2 * (z_scores - z_scores.max()))
    for name in ("log_cluster_count", "size_entropy"):
        features[f"squared_{name}"] = np.square(statistics[name])
    features["relative_silhouette"] = np.maximum(statistics["silhouette"], 0) / max(
        statistics["silhouette"].max(), 1e-3
    )
    return features | _compare_candidates(summary)


def _compare_candidates(summary: PoolSummary) -> Features:
    """Agreement with the other candidates, and differences from those at adjacent levels."""
    others = summary.agreement * (1 - np.eye(len(summary.agreement)))
    levels = summary.statistics["size_entropy"]
    kernels = {
        name: np.exp(-np.square((levels - levels[:, None] - offset) / _LEVEL_BANDWIDTH) / 2)
        for name, offset in _LEVEL_OFFSETS.items()
    }
    level_agreement = np.average(summary.agreement, axis=1, weights=kernels["similar"])
    features = {
        "mean_agreement": others.mean(axis=1),
        "level_agreement": level_agreement,
        "log_replica_count": np.log1p((np.maximum(others, 0) ** 8).sum(axis=1)),
    }
    for family, generators in _FAMILIES.items():
        features[f"agreement_with_{family}"] = (others * np.isin(summary.generators, generators)).max(axis=1)
    compared = {name: summary.statistics[name] for name in _LEVEL_STATISTICS} | {"agreement": level_agreement}
    for level, kernel in kernels.items():
        for name, values in compared.items():
            differences = (kernel * (values - values[:, None])).sum(axis=1)
            features[f"{level}_{name}"] = differences / (kernel.sum(axis=1) + 0.1)
    return features

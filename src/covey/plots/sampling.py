"""Row sampling and grouping for plots."""

import numpy as np

from covey.runtime import FloatArray, IntArray


def create_plot_rng() -> np.random.Generator:
    """A generator with a fixed seed. The seed is unusual, to avoid correlation with generated data."""
    return np.random.default_rng(0x9E3779B97F4A7C15)


def sample_stratified_rows(labels: IntArray, target_size: int) -> IntArray:
    """Sample about `target_size` rows, equally from each cluster and from noise."""
    if len(labels) <= target_size:
        return np.arange(len(labels))
    sizes = np.bincount(labels + 1)
    rows_per_cluster = max(target_size / np.count_nonzero(sizes), 8)
    probabilities = (rows_per_cluster / np.maximum(sizes, 1)).astype(np.float32)
    return np.flatnonzero(create_plot_rng().random(len(labels), np.float32) < probabilities[labels + 1])


def compute_cluster_means(columns: FloatArray, labels: IntArray, n_clusters: int) -> FloatArray:
    """Map `columns` (n_columns, n_rows) to means (n_clusters, n_columns); NaN for an empty cluster."""
    sums = np.column_stack([np.bincount(labels + 1, column, n_clusters + 1)[1:] for column in columns])
    sizes = np.bincount(labels + 1, minlength=n_clusters + 1)[1:, None]
    return np.where(sizes > 0, sums / sizes.clip(1), np.nan)


def group_rows_by_cluster(labels: IntArray) -> dict[int, IntArray]:
    """The row indices of each nonempty cluster, in label order."""
    order = np.argsort(labels, kind="stable")
    clusters, starts = np.unique(labels[order], return_index=True)
    groups = zip(clusters.tolist(), np.split(order, starts)[1:], strict=True)
    return {cluster: rows for cluster, rows in groups if cluster >= 0}

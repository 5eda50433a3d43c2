"""The heatmap of a clustering's wide profile."""

from typing import TYPE_CHECKING

import numpy as np

from covey.exceptions import InputError
from covey.formatting import format_percent
from covey.pipeline.clustering import Clustering
from covey.plots.colors import NOISE_COLOR_INDEX
from covey.plots.heatmap import HeatmapColumn, plot_heatmap
from covey.profiling.profile_matrix import ProfileFeature, compute_profile_matrix
from covey.runtime import IntArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CLUSTERS = 12
_MAX_FEATURES = 24


def plot_profile_heatmap(clustering: Clustering, colors: IntArray, title: str) -> Figure:
    matrix = compute_profile_matrix(clustering.prepared, clustering.labels, _MAX_CLUSTERS)
    features = matrix.select_features(_MAX_FEATURES)
    if not features:
        raise InputError("The heatmap needs a cluster, and every row is noise. Fit with other parameters.")
    names = clustering.cluster_names
    columns = [
        HeatmapColumn(
            f"{cluster}: {names[cluster]}" if names else str(cluster), format_percent(share), colors[cluster]
        )
        for cluster, share in zip(matrix.clusters, matrix.shares, strict=True)
    ]
    caption = "Orange is above and blue is below all clusters together. Numbers are medians unless marked."
    if len(features) < len(matrix.features):
        caption += " Less distinctive or redundant rows are omitted."
    if len(matrix.clusters) < clustering.fit.n_clusters:
        caption += f" These are the {len(matrix.clusters)} largest clusters."
    return plot_heatmap(
        np.array([[*feature.deviations, 0] for feature in features]),
        [[*map(feature.format_value, [*feature.values, feature.overall])] for feature in features],
        [*map(_format_row_label, features)],
        [*columns, HeatmapColumn("all clusters", "", NOISE_COLOR_INDEX)],
        title,
        caption,
    )


def _format_row_label(feature: ProfileFeature) -> str:
    return f"{feature.label} (mean)" if feature.statistic == "mean" else feature.label

"""The color palette, and the assignment of colors to clusters."""

import numpy as np

from covey.plots.sampling import create_plot_rng
from covey.runtime import FloatArray, IntArray

# The Okabe-Ito palette, followed by some of Paul Tol's colors. Both are colorblind-safe.
_HEX_CODES = "0072B2 E69F00 009E73 D55E00 56B4E9 CC79A7 332288 999933 882255 DDCC77"
PALETTE = np.array([list(bytes.fromhex(code)) for code in [*_HEX_CODES.split(), "B4B4B4"]]) / 255
NOISE_COLOR_INDEX = len(PALETTE) - 1  # gray

_MAX_OPTIMIZED_CLUSTERS = 3000  # the assignment is quadratic; further clusters get random colors


def choose_colors(positions: FloatArray, fixed_colors: IntArray | None = None) -> IntArray:
    """Return the palette index of each cluster, followed by that of noise, so that label -1 indexes it.

    Each cluster gets the first unused color, or else the color whose nearest cluster is farthest away.
    `fixed_colors` has the preassigned color of each cluster, or -1.
    """
    colors = np.append(create_plot_rng().integers(NOISE_COLOR_INDEX, size=len(positions)), NOISE_COLOR_INDEX)
    is_fixed = np.zeros(len(positions), bool) if fixed_colors is None else fixed_colors >= 0
    if fixed_colors is not None:
        colors[:-1][is_fixed] = fixed_colors[is_fixed]
    x, y = positions[:_MAX_OPTIMIZED_CLUSTERS].T.copy()
    nearest_distances = np.full((NOISE_COLOR_INDEX, len(x)), np.inf)
    for cluster in np.argsort(~is_fixed[:_MAX_OPTIMIZED_CLUSTERS], kind="stable"):
        if not is_fixed[cluster]:
            colors[cluster] = nearest_distances[:, cluster].argmax()
        color_distances = nearest_distances[colors[cluster]]
        np.minimum(color_distances, (x - x[cluster]) ** 2 + (y - y[cluster]) ** 2, out=color_distances)
    return colors


def get_default_colors(n_clusters: int) -> IntArray:
    """Colors for clusters without positions. Up to ten clusters, this equals `choose_colors`."""
    return np.append(np.arange(n_clusters) % NOISE_COLOR_INDEX, NOISE_COLOR_INDEX)


def match_previous_colors(
    labels: IntArray, n_clusters: int, previous_labels: IntArray, previous_colors: IntArray
) -> IntArray:
    """For each cluster, return the color of the matching previous cluster, or -1.

    A cluster matches the previous cluster with which it shares the most rows; the largest overlap wins
    a conflict.
    """
    is_in_both = (labels >= 0) & (previous_labels >= 0)
    pairs, overlaps = np.unique(
        labels[is_in_both] * np.int64(len(previous_colors)) + previous_labels[is_in_both], return_counts=True
    )
    matches = np.stack(np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(previous_colors)))
    for side in range(2):
        matches = matches[:, np.sort(np.unique(matches[side], return_index=True)[1])]
    fixed_colors = np.full(n_clusters, -1)
    fixed_colors[matches[0]] = previous_colors[matches[1]]
    return fixed_colors


def drop_duplicate_colors(fixed_colors: IntArray) -> IntArray:
    """If the palette has a color for every cluster, replace each repeated color by -1."""
    is_first = np.isin(np.arange(len(fixed_colors)), np.unique(fixed_colors, return_index=True)[1])
    return np.where(is_first, fixed_colors, -1) if len(fixed_colors) <= NOISE_COLOR_INDEX else fixed_colors

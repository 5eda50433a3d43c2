"""Selection of the level at which to cut a tree.

For compact clusters each level is scored by minimum description length, as for k-means. Single linkage
produces clusters of any shape, so its tree is cut at the largest gap in the log merge heights.
"""

import numpy as np

from covey.methods.centroids.description_length import DescriptionLengthScorer
from covey.methods.core import Curve, LinkageTree
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.stats.quantization import estimate_quantization_radius
from covey.stats.sample import Sample

_MAX_SCORED_POINTS = 6000
_MAX_MDS_POINTS = 1000
_GAP_THRESHOLD = 0.6  # in standard deviations of the log heights; raised for small samples
_MAX_GAP_CANDIDATES = 300
# A small branch is a cluster if it has this many points and its parent is this many times higher.
_MIN_ISOLATED_POINTS = 5
_MIN_ISOLATION_RATIO = 3


def select_cut_by_mdl(sample: Sample, tree: LinkageTree, requested: range | None) -> Curve:
    rng = np.random.default_rng(0)
    if sample.distance.is_precomputed:
        indices, weights = _draw_subsample(sample.weights, _MAX_MDS_POINTS, rng)
        points = _embed_by_mds(sample.points[np.ix_(indices, indices)])
    else:
        indices, weights = _draw_subsample(sample.weights, _MAX_SCORED_POINTS, rng)
        points = sample.points[indices]
    scorer = DescriptionLengthScorer(points, weights, requested, rng)
    node_starts = tree.compute_leaf_ranges()[0]
    leaf_positions = node_starts[indices]

    def compute_labels(n_clusters: int) -> IntArray:
        labels = np.searchsorted(
            np.sort(node_starts[tree.get_cluster_roots(n_clusters)]), leaf_positions, side="right"
        )
        return np.asarray((np.cumsum(np.bincount(labels) > 0) - 1)[labels])

    return scorer.select_n_clusters(compute_labels)


def _draw_subsample(weights: FloatArray, size: int, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    indices, counts = np.unique(rng.choice(len(weights), size, p=weights / weights.sum()), return_counts=True)
    return indices, counts.astype(np.float64)


def _embed_by_mds(distances: FloatArray) -> FloatArray:
    """Classical MDS. Axes no stronger than the negative eigenvalues are non-Euclidean artifacts."""
    gram = -0.5 * np.square(distances)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_kept = eigenvalues >= min(eigenvalues[-1], max(-2 * eigenvalues[0], 1e-10 * eigenvalues[-1]))
    return np.asarray(eigenvectors[:, is_kept] * np.sqrt(np.abs(eigenvalues[is_kept])))


def select_cut_by_height_gap(sample: Sample, tree: LinkageTree, requested: range | None) -> Curve:
    """Cut at the largest gap in height between merges of two large branches, if it is significant.

    The count includes the outlier branches that merge above the cut. With a `requested` range, the largest
    gap in that range is used even if it is not significant.
    """
    n_leaves = tree.n_leaves
    if sample.has_isolated_point_masses and not requested:
        return Curve("n_clusters", "jump in height", np.array([float(n_leaves)]), np.zeros(1), n_leaves)
    log_heights = np.log(np.maximum(tree.heights, 1e-300))
    min_weight = 0 if requested else _compute_min_branch_weight(tree)
    major_merges = np.flatnonzero(np.minimum(*tree.sizes[tree.children.T]) >= min_weight)[::-1]
    if not requested:
        # The lower half are merges within clusters, except in high dimensions, where there may be none.
        n_upper = max(
            len(major_merges) // 2 + 2, np.count_nonzero(major_merges >= n_leaves - np.sqrt(n_leaves))
        )
        major_merges = major_merges[: min(_MAX_GAP_CANDIDATES, n_upper)]
    next_log_heights = np.append(
        log_heights[major_merges[1:]], log_heights[max(major_merges[-1] - 1, 0)] if len(major_merges) else []
    )
    # Gaps caused by quantization do not count.
    min_log_height = np.log(max(estimate_quantization_radius(sample), 1e-300))
    gaps = (
        np.maximum(log_heights[major_merges], min_log_height) - np.maximum(next_log_heights, min_log_height)
    ) / _estimate_robust_std(log_heights)
    # Penalize levels that have many outlier branches.
    gaps *= ((np.arange(len(major_merges)) + 2) / (n_leaves - major_merges)) ** 0.25
    counts = np.append(1, n_leaves - major_merges)
    gaps = np.append(_GAP_THRESHOLD * (1 + 6 / np.sqrt(n_leaves)), gaps)
    if requested:
        is_requested = np.isin(
            counts, requested[: n_leaves + 1] if requested.step > 0 else requested[-n_leaves - 1 :]
        )
        counts, gaps = (
            (counts[is_requested], gaps[is_requested])
            if is_requested.any()
            else (np.array([n_leaves]), np.zeros(1))
        )
    return Curve("n_clusters", "jump in height", counts.astype(np.float64), gaps, int(counts[gaps.argmax()]))


def _estimate_robust_std(log_heights: FloatArray) -> float:
    """Return the standard deviation, or the scaled interquartile range if outliers inflate it."""
    std = (
        min(log_heights.std(), np.ptp(np.quantile(log_heights, [0.25, 0.75])) / 1.2)
        if len(log_heights)
        else 0
    )
    return max(float(std), 0.05)


def find_outlier_branches(sample: Sample, tree: LinkageTree, roots: IntArray) -> BoolArray:
    """Mark the branches that are too small for `select_cut_by_height_gap` and are not isolated clusters."""
    n_leaves = tree.n_leaves
    if len(roots) == 1 or sample.has_isolated_point_masses:
        return np.zeros(len(roots), dtype=bool)
    is_isolated = (
        _MIN_ISOLATION_RATIO * np.append(np.zeros(n_leaves), tree.heights)[roots]
        < tree.compute_parent_heights()[roots]
    )
    sizes = tree.sizes[roots]
    return np.asarray(
        (sizes < _compute_min_branch_weight(tree))
        & ~(is_isolated & (sizes >= _MIN_ISOLATED_POINTS * tree.sizes[-1] / n_leaves))
    )


def _compute_min_branch_weight(tree: LinkageTree) -> float:
    return float(tree.sizes[-1] / tree.n_leaves * max(2.5, np.sqrt(tree.n_leaves) / 2))

"""Measure the density dip on the boundary between two clusters.

Each row is reduced to a signed distance from the boundary: negative in the first cluster and positive in
the second. If the boundary cuts through a continuum, these values are as dense at 0 as elsewhere. Between
separated clusters their density dips at 0. There are four kinds of signed distance:

    nearest-neighbor  the difference of the distances to the two clusters' nearest rows; fits any shape
    linear            the coordinate on the discriminant axis; ignores noise dimensions
    categorical       the difference of the squared distances to the two centroids, with jitter
    geodesic          the path length in the kNN graph; only lowers the depth, because Euclidean
                      distances show a false dip between two arcs of one curve

The *distance scale* of a pair is the smaller of the two clusters' median distances from the boundary.
A row's *spacing* is its mean distance to its nearest neighbors in its own cluster.
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray
from covey.validation.density_dip import compute_dip_depth
from covey.validation.distances import compute_geodesic_distances, compute_squared_distance_terms
from covey.validation.evaluation_sample import EvaluationSample, make_validation_rng

OTHER_CLUSTERS_LABEL = -1  # the shared key of all clusters that are not measured individually
SUFFICIENT_DIP_DEPTH = 0.9  # at this depth, no further measurement tries to find a deeper dip

# In units of the distance scale:
_WINDOW_HALF_WIDTHS = (np.inf, 1 / 2, 1 / 6)
_MAX_LATERAL_OFFSET = 0.5

# The fractions of a cluster on its own side of the boundary at which a dip gets weight 0 and weight 1.
_SIDE_AGREEMENT_RANGE = (0.65, 0.85)

# In units of the spacing:
_BOUNDARY_ZONE_WIDTH = 2.0
_MAX_ADJACENT_GAP = 6.0  # random sampling of a curve leaves gaps up to this width
_OUTLIER_SPACING_RATIO = 3.0

# Fractions of a pair's rows in the boundary zone:
_MAX_GEODESIC_ZONE_FRACTION = 0.3  # above this, as in high dimensions, paths are too short to be informative
_MAX_CURVE_ZONE_FRACTION = 0.08  # below this, the clusters are curves

# Except on curves, graph paths overestimate length, which lowers the peak densities by up to this factor.
_PATH_STRETCH = 1.35


class BoundaryDip(NamedTuple):
    depth: float
    signed_distances: FloatArray  # the values in which `depth` was measured
    labels: IntArray  # aligned with `signed_distances`


class _ClusterPair(NamedTuple):
    """Two clusters within a local sample. Every array has one entry per row of that sample."""

    labels: IntArray
    in_first: BoolArray
    in_second: BoolArray

    @property
    def in_either(self) -> BoolArray:
        return self.in_first | self.in_second

    def compute_distance_scale(self, signed_distances: FloatArray) -> float:
        medians = [float(np.median(abs(signed_distances[mask]))) for mask in (self.in_first, self.in_second)]
        return max(min(medians), 1e-300)

    def compute_lateral_offsets(
        self, signed_distances: FloatArray, excess_distances: FloatArray
    ) -> FloatArray:
        """How far each row of a third cluster is from the region between the pair, in distance scales.

        `excess_distances` is a row's distance to the farther cluster of the pair, minus that to its own.
        """
        with np.errstate(over="ignore"):  # a scale of 0 makes every offset infinite
            return np.where(
                self.in_either, 0, excess_distances / self.compute_distance_scale(signed_distances)
            )

    def find_deepest_dip(self, signed_distances: FloatArray, lateral_offsets: FloatArray) -> BoundaryDip:
        """Search windows of several widths around the boundary.

        The union of two Voronoi cells narrows where they meet, which resembles a dip. The windows therefore
        include the rows of third clusters that have a small lateral offset.
        """
        scale = self.compute_distance_scale(signed_distances)
        windows = [
            (abs(signed_distances) <= half_width * scale)
            & (lateral_offsets <= _MAX_LATERAL_OFFSET * min(half_width, 1))
            for half_width in _WINDOW_HALF_WIDTHS
        ]
        depth = max(compute_dip_depth(signed_distances[window]) for window in windows)
        depth *= self.compute_side_agreement(signed_distances)
        widest_window = windows[0]
        return BoundaryDip(depth, signed_distances[widest_window], self.labels[widest_window])

    def compute_side_agreement(self, signed_distances: FloatArray) -> float:
        """A weight from 0 to 1 that discounts a dip if either cluster has rows on both sides of it."""
        fraction_on_own_side = min(
            np.mean(signed_distances[self.in_first] < 0), np.mean(signed_distances[self.in_second] >= 0)
        )
        return float(np.interp(fraction_on_own_side, _SIDE_AGREEMENT_RANGE, (0, 1)))


def get_dip_depth(dip: BoundaryDip) -> float:
    return dip.depth


def measure_boundary_dip(
    sample: EvaluationSample, first: int, second: int, cluster_distances: dict[int, FloatArray]
) -> BoundaryDip:
    """The deeper of the continuous and the categorical dip between the clusters `first` and `second`.

    `cluster_distances` maps each cluster to its distance from every row of `sample`.
    """
    pair = _ClusterPair(sample.labels, sample.labels == first, sample.labels == second)
    dips = []
    if sample.continuous.size:
        spacings = np.select(
            [sample.labels == cluster for cluster in cluster_distances],
            list(cluster_distances.values()),
            default=cluster_distances.get(OTHER_CLUSTERS_LABEL, 0),
        )
        dips.append(
            _measure_continuous_dip(
                sample.continuous, pair, cluster_distances[first], cluster_distances[second], spacings
            )
        )
    if sample.category_steps.size:
        dips.append(_measure_categorical_dip(sample, pair, first, second))
    return max(dips, key=get_dip_depth)


def _measure_continuous_dip(
    points: FloatArray, pair: _ClusterPair, to_first: FloatArray, to_second: FloatArray, spacings: FloatArray
) -> BoundaryDip:
    """The deeper of the nearest-neighbor and the linear dip, capped by the geodesic dip.

    With one column the linear dip replaces a nearest-neighbor dip below `SUFFICIENT_DIP_DEPTH`, even a deeper
    one, because the coordinate itself gives the exact density.
    """
    to_farther = np.maximum(to_first, to_second)
    # Between the clusters, a step changes both distances, so their difference changes twice as fast as inside
    # a cluster, which would halve the density there. The factor is 1/2 on the boundary and about 1 far away.
    signed_distances = (to_first - to_second) * (to_farther / (to_first + to_second + 1e-300))
    lateral_offsets = pair.compute_lateral_offsets(signed_distances, to_farther - spacings)
    dip = pair.find_deepest_dip(signed_distances, lateral_offsets)
    if dip.depth < SUFFICIENT_DIP_DEPTH:
        linear_dip = pair.find_deepest_dip(_project_on_discriminant(points, pair), lateral_offsets)
        if points.shape[1] == 1 or linear_dip.depth > dip.depth:
            dip = linear_dip
    if dip.depth == 0:
        return dip
    geodesic_dip = _measure_geodesic_dip(points, pair, signed_distances, spacings)
    return dip if geodesic_dip is None else min(dip, geodesic_dip, key=get_dip_depth)


def _project_on_discriminant(points: FloatArray, pair: _ClusterPair) -> FloatArray:
    """Ridge regression scores for the pair's labels, with 0 at the threshold of least misclassification."""
    in_pair = pair.in_either
    centered = points - points[in_pair].mean(axis=0)
    features = centered[in_pair]
    targets = pair.in_second[in_pair] - pair.in_second[in_pair].mean()
    scatter = features.T @ features
    ridge = features.shape[1] / len(features) * np.diag(scatter) + 1e-12 * np.trace(scatter) + 1e-300
    inverse = np.linalg.inv(scatter + np.diag(ridge))
    scores = centered @ (inverse @ (features.T @ targets))

    # Leave-one-out scores, because overfitting in high dimensions would separate any two sets of rows.
    leverages = np.minimum(np.einsum("ij,ij->i", features @ inverse, features), 0.99)
    scores[in_pair] = (scores[in_pair] - leverages * targets) / (1 - leverages)

    order = np.argsort(scores[in_pair])
    split_rank = np.cumsum(np.where(pair.in_first[in_pair][order], 1, -1))[:-1].argmax()
    threshold = scores[in_pair][order[split_rank : split_rank + 2]].mean()
    return np.asarray(scores - threshold)


def _measure_geodesic_dip(
    points: FloatArray, pair: _ClusterPair, signed_distances: FloatArray, spacings: FloatArray
) -> BoundaryDip | None:
    """The dip in signed kNN-graph path lengths, measured within each cluster from its sources.

    A source is a row at most two boundary zone widths farther from the boundary than the cluster's nearest
    row. Returns None if the clusters are not adjacent, or if most paths would be too short to be informative.
    """
    relative_distances = abs(signed_distances) / (spacings + 1e-300 + 1e-12 * abs(signed_distances))
    in_boundary_zone = relative_distances < _BOUNDARY_ZONE_WIDTH
    zone_fraction = np.mean(in_boundary_zone[pair.in_either])
    inlier_masks = [
        in_cluster & ~_find_sparse_outliers(spacings, in_cluster, in_boundary_zone)
        for in_cluster in (pair.in_first, pair.in_second)
    ]
    if zone_fraction > _MAX_GEODESIC_ZONE_FRACTION:
        return None
    if sum(relative_distances[mask].min() for mask in inlier_masks) > _MAX_ADJACENT_GAP:
        return None

    geodesic_distances = np.full(len(signed_distances), np.inf)
    for mask, sign in zip(inlier_masks, (-1, 1), strict=True):
        is_source = relative_distances[mask] <= 2 * _BOUNDARY_ZONE_WIDTH + relative_distances[mask].min()
        initial_distances = np.where(is_source, abs(signed_distances[mask]), np.inf)
        path_lengths = compute_geodesic_distances(points[mask], initial_distances)
        geodesic_distances[mask] = np.where(is_source, signed_distances[mask], sign * path_lengths)
    is_reachable = np.isfinite(geodesic_distances)
    peak_factor = 1 if zone_fraction < _MAX_CURVE_ZONE_FRACTION else _PATH_STRETCH
    depth = compute_dip_depth(geodesic_distances[is_reachable], peak_factor)
    return BoundaryDip(depth, geodesic_distances[is_reachable], pair.labels[is_reachable])


def _find_sparse_outliers(
    spacings: FloatArray, in_cluster: BoolArray, in_boundary_zone: BoolArray
) -> BoolArray:
    """Mask the rows much sparser than both the cluster and the densest part of its boundary zone.

    Their long edges would shorten the paths in the kNN graph.
    """
    zone_spacings = spacings[in_cluster & in_boundary_zone]
    dense_zone_spacing = np.quantile(zone_spacings, 0.1) if len(zone_spacings) else 0
    typical_spacing = max(np.median(spacings[in_cluster]), dense_zone_spacing)
    return np.asarray(spacings > _OUTLIER_SPACING_RATIO * typical_spacing)


def _measure_categorical_dip(
    sample: EvaluationSample, pair: _ClusterPair, first: int, second: int
) -> BoundaryDip:
    """The dip in the difference of the squared distances to the two centroids.

    Adjacent categories always have a gap, so jitter fills any gap that a single column can produce.
    """
    points = sample.points
    clusters, codes, sizes = np.unique(sample.labels, return_inverse=True, return_counts=True)
    centroids = np.array([points[codes == code].mean(axis=0) for code in range(len(clusters))])
    squared_distances, squared_norms = compute_squared_distance_terms(points, centroids)
    squared_distances += squared_norms[:, None]
    own_entries = np.arange(len(points)), codes
    # Leave each row out of its own centroid.
    squared_distances[own_entries] *= np.square(sizes / np.maximum(sizes - 1, 1))[codes]

    first_code, second_code = np.searchsorted(clusters, [first, second])
    to_first, to_second = squared_distances[:, first_code], squared_distances[:, second_code]
    signed_distances = to_first - to_second
    excess_distances = np.maximum(to_first, to_second) - squared_distances[own_entries]
    lateral_offsets = pair.compute_lateral_offsets(signed_distances, excess_distances)

    # Two point masses that differ in most columns are separated. Otherwise they are cells of one grid.
    has_spread = any(np.ptp(points[codes == code], axis=0).any() for code in (first_code, second_code))
    differing_fraction = np.mean(~np.isclose(centroids[first_code], centroids[second_code]))
    if not has_spread and differing_fraction > 1 / 2:
        jitter_scale = 0.0
    else:
        jitter_scale = _compute_jitter_scale(sample, centroids[first_code] - centroids[second_code])
    jitter = jitter_scale * make_validation_rng().normal(size=len(signed_distances))
    return pair.find_deepest_dip(signed_distances + jitter, lateral_offsets)


def _compute_jitter_scale(sample: EvaluationSample, centroid_difference: FloatArray) -> float:
    """Half of the largest change in signed distance that one change of category can cause."""
    categorical_difference = centroid_difference[-len(sample.category_steps) :]
    shifts = np.clip(categorical_difference, -sample.max_category_shift, sample.max_category_shift)
    column_effects = 2 * shifts * sample.category_steps
    # In a one-hot encoding, a change of category raises one column and lowers another.
    return float((column_effects.max(initial=0) - column_effects.min(initial=0)) / 2)

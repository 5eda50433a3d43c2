"""The k-nearest-neighbor graph of a subsample, with density estimates at nine scales and microclusters."""

from dataclasses import dataclass

import numpy as np

from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.core.subsample import MAX_SHAPE_AXES
from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.distances import ZERO_INDEX, fill_rdists
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.mst import label_forest_components
from covey.stats.intrinsic_dimension import estimate_dimension_from_radii
from covey.stats.outliers import OUTLIER_RADIUS_RATIO, compress_radii

NEIGHBOR_COUNT = 32
DENSITY_RANKS = (2, 5, 12, 32)
KDE_BANDWIDTHS = np.array([0.04, 0.1, 0.22])  # relative to the data's extent, for 1,000 points
_MAX_KDE_POINTS = 3000

# The columns of `neg_log_density`: a kNN estimate for each of DENSITY_RANKS, the last two averaged over
# the neighbors, and a kernel density estimate for each of KDE_BANDWIDTHS.
KNN_2, KNN_5, KNN_12, KNN_32, SMOOTHED_12, SMOOTHED_32, KDE_NARROW, KDE_MEDIUM, KDE_WIDE = range(9)


@dataclass(frozen=True)
class DensityGraph:
    """Lengths are in units of `scale`. Densities are not normalized, so only log differences matter."""

    scale: float  # the data's extent along the first two axes, in the input's units
    points: FloatArray  # (n, d)
    shape_coordinates: FloatArray  # (n, up to MAX_SHAPE_AXES): the axes in which covariances are computed
    neighbors: IntArray  # (n, NEIGHBOR_COUNT), nearest first, excluding the point itself
    distances: FloatArray  # (n, NEIGHBOR_COUNT)
    dimension: float  # the intrinsic dimension, but at least min(d, 2)
    neg_log_density: FloatArray  # (n, 9)
    mean_shift: FloatArray  # the offset to the mean of 20 neighbors, relative to their radius
    global_features: FloatArray  # network inputs that describe the whole dataset
    microcluster_labels: IntArray  # (n,): an over-segmentation into groups of a few points


def build_density_graph(points: FloatArray) -> DensityGraph:
    """Return the kNN graph of `points`, with its density estimates and microclusters.

    `points` must be distinct, and expressed in their principal axes.
    """
    n, d = points.shape
    points, scale = _normalize_points(points)
    knn = find_exact_neighbors(points, None, min(n, NEIGHBOR_COUNT + 1))
    ranks = np.minimum(np.arange(1, NEIGHBOR_COUNT + 1), n - 1)  # a tiny sample repeats its last neighbor
    neighbors, distances = knn.indices[:, ranks], np.maximum(knn.distances[:, ranks], 1e-9)

    is_within_rank = np.arange(NEIGHBOR_COUNT)[:, None] < DENSITY_RANKS
    rms_radii = np.sqrt(np.square(distances) @ (is_within_rank / DENSITY_RANKS))
    raw_dimension = estimate_dimension_from_radii(distances[:, :10])
    dimension = float(np.clip(raw_dimension, min(d, 2), d))
    knn_estimates = dimension * np.log(rms_radii)
    smoothed_estimates = [
        knn_estimates[:, column][neighbors[:, : DENSITY_RANKS[column]]].mean(axis=1)
        for column in (KNN_12, KNN_32)
    ]

    coordinates = np.ascontiguousarray(points[:, :MAX_SHAPE_AXES])
    neighbor_means = sum(coordinates.take(neighbors[:, rank], axis=0) for rank in range(20)) / 20
    mean_shift = (neighbor_means - coordinates) / distances[:, [19]]

    # The kernel density is evaluated once for each microcluster, at its center.
    labels = _find_microclusters(neighbors, distances)
    statistics = GroupedStatistics.from_fields({"count": np.ones(n), "coordinates": coordinates}, {})
    centers = statistics.aggregate_groups(labels, int(labels.max()) + 1).compute_mean("coordinates")
    kde_estimates = compute_neg_log_kde(coordinates, distances, centers)[labels]
    neg_log_density = np.hstack([np.column_stack([knn_estimates, *smoothed_estimates]), kde_estimates])

    scale_steps = np.diff(neg_log_density, axis=1)
    global_features = {
        "size_and_dimensions": np.log([n, d, dimension, raw_dimension]),
        "scale_step_means": scale_steps[:, [KNN_2, KNN_5, KNN_12, KDE_NARROW, KDE_MEDIUM]].mean(axis=0),
        "scale_step_deviations": scale_steps.std(axis=0),
        "density_deviation": neg_log_density[:, KNN_12].std(),
        "mean_shift_norm": np.linalg.norm(mean_shift, axis=1).mean(),
        "log_spacing": np.log(np.median(rms_radii[:, KNN_5])),
    }
    return DensityGraph(
        scale=scale,
        points=points,
        shape_coordinates=coordinates,
        neighbors=neighbors,
        distances=distances,
        dimension=dimension,
        neg_log_density=neg_log_density,
        mean_shift=mean_shift,
        global_features=np.hstack(list(global_features.values())),
        microcluster_labels=labels,
    )


def _normalize_points(points: FloatArray) -> tuple[FloatArray, float]:
    """Divide by a robust extent, which is also returned, and compress extreme outliers."""
    low, high = np.quantile(points[:, :2], [0.004, 0.996], axis=0)
    scale = float((high - low).max())
    return compress_radii(points / scale, OUTLIER_RADIUS_RATIO), scale


def compute_density_variation_terms(neg_log_density: FloatArray) -> FloatArray:
    """Five columns whose variance within a region shows whether its density is uniform or peaked.

    They are `neg_log_density` at KNN_5, SMOOTHED_12 and KDE_MEDIUM, then two differences between a fine and a
    coarse scale: KNN_12 - SMOOTHED_32 and SMOOTHED_12 - KDE_MEDIUM.
    """
    local_excess = neg_log_density[:, [KNN_12, SMOOTHED_12]] - neg_log_density[:, [SMOOTHED_32, KDE_MEDIUM]]
    return np.hstack([neg_log_density[:, [KNN_5, SMOOTHED_12, KDE_MEDIUM]], local_excess])


def _find_microclusters(neighbors: IntArray, distances: FloatArray) -> IntArray:
    """Join each point to its nearest neighbor. If that leaves many tiny groups, run a second Borůvka step."""
    labels = label_forest_components(neighbors[:, 0])
    count = int(labels.max()) + 1
    if count < 150 or len(labels) > 5 * count:
        return labels
    neighbor_labels = labels[neighbors[:, :4]]
    outgoing_lengths = np.where(neighbor_labels == labels[:, None], np.inf, distances[:, :4])
    nearest = np.arange(len(labels)), outgoing_lengths.argmin(axis=1)
    shortest_links = GroupedStatistics.from_fields(
        {}, {"neg_length": -outgoing_lengths[nearest]}, target=neighbor_labels[nearest]
    ).aggregate_groups(labels, count)
    has_link = np.isfinite(shortest_links["neg_length"])
    targets = np.where(has_link, shortest_links["target"].astype(np.int64), np.arange(count))
    return label_forest_components(targets)[labels]


def compute_neg_log_kde(coordinates: FloatArray, distances: FloatArray, queries: FloatArray) -> FloatArray:
    """The negative log kernel density at each query and bandwidth, with shape (n_queries, 3).

    Unlike kNN radii, the bandwidths are set by the data's extent, so they measure coarse structure.
    """
    bandwidths = KDE_BANDWIDTHS * (len(coordinates) / 1000) ** -0.2
    if coordinates.shape[1] > 2:  # in high dimensions a narrow kernel would contain no points
        bandwidths = np.hypot(bandwidths, np.median(distances[:, 4]) * np.array([1.0, 1.5, 2.0]))
    stride = -(-len(coordinates) // _MAX_KDE_POINTS)
    columns = np.array(coordinates[::stride].T, order="C")
    density = np.empty((len(queries), len(bandwidths)))
    _sum_triweight_kernels(
        columns, np.ascontiguousarray(queries), bandwidths**-2.0, np.empty(columns.shape[1]), density
    )
    return -np.log(density * stride + 0.3)


@kernel(fastmath=True)
def _sum_triweight_kernels(
    columns: FloatArray,
    queries: FloatArray,
    precisions: FloatArray,
    squared_distances: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `out` with the sum of (1 - (distance / bandwidth)²)³ over the points within each bandwidth.

    columns: (d, n). queries: (m, d). precisions: (b,), 1 / bandwidth². squared_distances: (n,) scratch.
    out: (m, b).
    """
    for query in range(len(queries)):
        fill_rdists(columns, ZERO_INDEX, queries[query], None, squared_distances)
        for scale in range(len(precisions)):
            total, precision = 0.0, precisions[scale]
            for i in range(len(squared_distances)):
                height = 1.0 - squared_distances[i] * precision
                total += height * height * height if height > 0.0 else 0.0
            out[query, scale] = total

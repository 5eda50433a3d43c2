"""Input validation for the internal metrics, and grouping of the points by cluster."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.diagnostics import Option, RowNumber
from covey.exceptions import InputError, label_error_rows
from covey.metrics.labels import encode_labels
from covey.runtime import FloatArray, IntArray
from covey.spatial.distance_matrix import check_distance_matrix
from covey.spatial.distances import Distance, to_cartesian
from covey.spatial.sparse import is_sparse, take_rows, to_canonical_csr, to_dense
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.index_alignment import align_arguments, get_index
from covey.stats.sample_weights import validate_sample_weights

_MAX_DENSIFIED_COLUMNS = 100


class ClusteredRows(NamedTuple):
    """The rows in input order, with encoded labels. `values` is not yet checked for finiteness."""

    values: Any  # any float dtype; dense or sparse
    labels: IntArray  # -1 for noise, and for rows of zero weight
    weights: FloatArray
    sizes: IntArray  # the row count of each cluster
    cluster_weights: FloatArray

    @classmethod
    def from_inputs(cls, X: Any, labels: ArrayLike, distance: Distance, sample_weight: Any) -> ClusteredRows:
        X, labels, sample_weight = align_arguments(X=X, labels=labels, sample_weight=sample_weight)
        values = _as_matrix(X, distance)
        clusters = encode_labels(labels).to_cluster_codes().codes
        n_rows = values.shape[0]
        if len(clusters) != n_rows:
            raise InputError(f"Expected one label for each of the {n_rows} rows; got {len(clusters)}.")
        weights = validate_sample_weights(sample_weight, n_rows)
        if weights is not None:
            clusters = encode_labels(np.where(weights > 0, clusters, -1)).to_cluster_codes().codes
        sizes = np.bincount(clusters + 1)[1:]
        if not len(sizes):
            raise InputError("Every row is noise, so there is no cluster to score.")
        if weights is None:
            return cls(values, clusters, np.broadcast_to(1.0, n_rows), sizes, sizes.astype(np.float64))
        return cls(values, clusters, weights, sizes, np.bincount(clusters + 1, weights)[1:].astype(float))

    def require_multiple_clusters(self, score_name: str) -> ClusteredRows:
        """Return self, or raise InputError if there is only one cluster, or only singletons."""
        if len(self.sizes) < 2:
            raise InputError(
                f"{score_name} compares clusters, so it needs two or more besides the noise; got one."
            )
        if not self.has_multiple_rows.any():
            raise InputError(
                f"{score_name} needs a cluster of two or more rows, and every label is different."
            )
        return self

    @property
    def has_multiple_rows(self) -> Any:
        """For each cluster, whether its row count or total weight exceeds 1."""
        return np.maximum(self.sizes, self.cluster_weights) > 1

    def take_finite_rows(self, rows: IntArray) -> Any:
        """A float64 copy of `values[rows]`. Raises InputError if a value is not finite."""
        points = take_rows(self.values, rows).astype(np.float64, copy=False)
        _check_finite(points, rows)
        return points


@dataclass(frozen=True)
class GroupedPoints:
    """The non-noise points, sorted by cluster and then by value, with duplicates merged into weights."""

    clustered_rows: ClusteredRows
    distance: Distance
    points: Any  # transformed for the metric; dense or sparse; the full matrix if precomputed
    row_indices: IntArray  # the non-noise rows, in point order
    point_indices: IntArray  # the point of each of those rows
    weights: FloatArray  # per point
    labels: IntArray

    @classmethod
    def from_rows(cls, clustered_rows: ClusteredRows, distance: Distance, is_prepared: bool) -> GroupedPoints:
        rows = np.flatnonzero(clustered_rows.labels >= 0)
        if distance.is_precomputed:
            points = np.asarray(clustered_rows.values, dtype=np.float64)
            value_ranks = rows
            _check_finite(points, np.arange(len(points)))
            check_distance_matrix(points)
        else:
            points = clustered_rows.take_finite_rows(rows)
            if not is_prepared:
                points = _transform_for_metric(points, rows, distance)
            if not distance.transform_code:
                points /= compute_power_of_two_scale(points)  # prevents overflow and underflow of squares
            distance.check_value_range(points)
            value_ranks = find_unique_rows(points)[1]
        keys = clustered_rows.labels[rows] * len(clustered_rows.labels) + value_ranks
        weights = clustered_rows.weights[rows]
        order = np.lexsort((weights, keys)) if np.ptp(weights) else keys.argsort()  # ties by weight
        rows = rows[order]
        is_first = np.diff(keys[order], prepend=-1) > 0
        points = points if distance.is_precomputed else take_rows(points, order[is_first])
        weights = np.add.reduceat(weights[order], np.flatnonzero(is_first))
        return cls(
            clustered_rows,
            distance,
            points,
            rows,
            np.cumsum(is_first) - 1,
            weights,
            clustered_rows.labels[rows[is_first]],
        )

    @property
    def cluster_offsets(self) -> IntArray:
        """Cluster k is the points `cluster_offsets[k]:cluster_offsets[k + 1]`."""
        return np.searchsorted(self.labels, np.arange(len(self.clustered_rows.sizes) + 1))


def group_by_cluster(
    score_name: str, X: Any, labels: ArrayLike, metric: str | Distance, p: float | None, sample_weight: Any
) -> GroupedPoints:
    """If `metric` is a `Distance`, the points must already be transformed for it."""
    distance = metric if isinstance(metric, Distance) else Distance.from_name(metric, p)
    with label_error_rows(get_index(X)):
        clustered_rows = ClusteredRows.from_inputs(X, labels, distance, sample_weight)
        clustered_rows.require_multiple_clusters(score_name)
        return GroupedPoints.from_rows(clustered_rows, distance, is_prepared=distance is metric)


def _as_matrix(X: Any, distance: Distance) -> Any:
    """Convert to a 2D float matrix. A wide sparse matrix stays sparse if the distance is Euclidean."""
    try:
        array = to_canonical_csr(X) if is_sparse(X) else np.asanyarray(X)
        if np.iscomplexobj(array):
            raise TypeError("the values are complex")
        is_ready = is_sparse(array) or (type(array) is np.ndarray and array.dtype.kind == "f")
        values = array if is_ready else np.ma.filled(array.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Expected an array of numbers in rows of equal length ({error}). "
            "For a table with strings or missing values, use `covey score`, which preprocesses it."
        ) from None
    if is_sparse(values):
        if distance.is_euclidean and values.shape[0] and values.shape[1] > _MAX_DENSIFIED_COLUMNS:
            return values
        values = to_dense(values)
    if values.ndim not in (1, 2) or values.size == 0:
        raise InputError(f"Expected rows of points with at least one column; got the shape {values.shape}.")
    return np.asarray(values).reshape(len(values), -1)


def _check_finite(values: Any, rows: IntArray) -> None:
    if not (math.isfinite(values.min()) and math.isfinite(values.max())):
        entry = np.argmin(np.isfinite(values.data if is_sparse(values) else values[values != 0]))
        row, column = (indices[entry] for indices in values.nonzero())
        raise InputError(
            t"Row {RowNumber.from_index(rows[row])}, column {column} holds {values[row, column]}. "
            t"Impute the value, or remove the row."
        )


def compute_power_of_two_scale(points: FloatArray) -> float:
    """A power of two near the maximum absolute value, so that division by it is exact."""
    return math.ldexp(0.5, math.frexp(max(-points.min(), points.max()))[1])


def _transform_for_metric(points: Any, rows: IntArray, distance: Distance) -> Any:
    if distance.metric == "cosine":
        return _normalize_rows(points, rows)
    if distance.metric == "haversine":
        if points.shape[1] != 2 or (np.abs(points) > (90, 360)).any():
            raise InputError(
                t"{Option('metric', 'haversine')} needs two columns: latitude, then longitude, in degrees."
            )
        return to_cartesian(*points.T)
    if distance.metric in ("mahalanobis", "gower"):
        raise InputError(
            t"{Option('metric', distance.metric)} is fitted to a whole table. Use `covey score --metric "
            t"{distance.metric}`, or give the distances with {Option('metric', 'precomputed')}."
        )
    return points


def _normalize_rows(points: Any, rows: IntArray) -> Any:
    """Scale rows to unit length. Dividing by the L1 norm first prevents overflow of the squares."""
    l1_norms = abs(points).sum(axis=1)
    if not l1_norms.all():
        row = int(rows[l1_norms.argmin()])
        raise InputError(
            t"Row {RowNumber.from_index(row)} is all zeros, so its cosine distance is undefined. Label it -1."
        )
    points = _divide_rows(points, l1_norms)
    return _divide_rows(points, np.sqrt((points * points).sum(axis=1)))


def _divide_rows(points: Any, divisors: FloatArray) -> Any:
    """Divide in place. Multiplying by reciprocals would leave parallel rows a rounding error apart."""
    if is_sparse(points):
        points.data /= np.repeat(divisors, np.diff(points.indptr))
    else:
        points /= divisors[:, None]
    return points

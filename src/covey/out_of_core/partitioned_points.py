"""All rows as weighted points. Every pass preprocesses each partition again, so nothing is cached."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from covey.methods.centroids.coreset import (
    compute_sensitivities,
    draw_stratified_positions,
    estimate_rough_centers,
)
from covey.out_of_core.partitions import Partition, PartitionedData
from covey.out_of_core.weighted_quantiles import select_weighted_quantiles
from covey.preprocessing.preprocessor import Preprocessor
from covey.runtime import FloatArray
from covey.spatial.nearest_centers import as_kernel_points, find_nearest_centers
from covey.stats.moments import Moments, compute_group_moments
from covey.stats.sample import Sample
from covey.stats.sample_weights import validate_sample_weights

type WeightedPoints = tuple[FloatArray, FloatArray]  # points and their weights


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """Converts a partition to weighted points. It is sent to the workers."""

    preprocessor: Preprocessor
    weight_column: str | None = None

    def get_weights(self, partition: Partition, source: Any) -> FloatArray:
        """Return each row's weight, given `partition.source`. A partition's weights may all be 0."""
        weights = source.get_float_column(self.weight_column) if self.weight_column else partition.weights
        if weights is None:
            return np.ones(len(source))
        if not np.any(weights):
            return np.zeros(len(source))
        return np.asarray(validate_sample_weights(weights, len(source)))

    def sum_weights(self, partition: Partition) -> float:
        return float(self.get_weights(partition, partition.source).sum())

    def __call__(self, partition: Partition) -> WeightedPoints:
        """Return the points that have a positive weight in a fit."""
        source = partition.source
        features = self.preprocessor.transform(source)
        weights = self.get_weights(partition, source)[features.usable_mask] * features.fit_mask
        selection = slice(None) if weights.all() else weights > 0
        return as_kernel_points(features.points[selection]), weights[selection]


@dataclass(frozen=True, eq=False)
class PartitionedPoints:
    partitions: PartitionedData
    reader: PartitionReader

    @classmethod
    def from_partitions(
        cls, partitions: PartitionedData, preprocessor: Preprocessor, weight_column: str | None = None
    ) -> PartitionedPoints:
        columns = list(preprocessor.used_columns)
        if weight_column:
            columns.append(weight_column)
        reader = PartitionReader(cache_imputation_neighbors(preprocessor), weight_column)
        return cls(partitions.select_columns(columns), reader)

    def map_reduce[T](
        self, stage: str, mapper: Callable[[FloatArray, FloatArray], T], reducer: Callable[[T, T], T]
    ) -> T:
        """Like `PartitionedData.map_reduce`, but `mapper` receives a partition's points and weights."""
        return self.partitions.map_reduce(stage, partial(_map_points, self.reader, mapper), reducer)

    @cached_property
    def moments(self) -> Moments:
        """The per-feature moments of all points, as one group."""
        return self.map_reduce("Computing moments", _compute_overall_moments, merge_moments)

    def collect_unique_points(self, sample: Sample, max_count: int) -> WeightedPoints | None:
        """Return the unique points, or None if there are more than `max_count`."""
        if len(sample.weights) > max_count:
            return None
        unique: WeightedPoints = self.map_reduce(
            "Collecting unique rows",
            partial(_take_unique_points, max_count),
            partial(_merge_unique_points, max_count),
        )
        return unique if len(unique[1]) <= max_count else None

    def build_coreset(
        self, sample: Sample, n_clusters: int, size: int, rng: np.random.Generator
    ) -> WeightedPoints:
        """Return the coreset that `methods.centroids.coreset` builds in memory from the same `rng`."""
        unique_points = self.collect_unique_points(sample, 2 * size)
        if unique_points is not None:
            return unique_points
        draw_positions = partial(draw_stratified_positions, size=size, rng=rng)
        points, counts, total_weight = select_weighted_quantiles(
            self.partitions, self.reader, draw_positions, sample.points
        )
        centers = estimate_rough_centers(points, counts, n_clusters, rng)
        inertia = self.map_reduce("Initializing centers", partial(_compute_inertia, centers), operator.add)
        get_sensitivities = partial(_compute_point_sensitivities, centers, total_weight, inertia)
        read_points = partial(_read_importance_weighted_points, self.reader, get_sensitivities)
        points, counts, total_importance = select_weighted_quantiles(
            self.partitions, read_points, draw_positions, sample.points
        )
        if len(points) < n_clusters:
            return sample.points, sample.weights
        return points, counts * (total_importance / size) / get_sensitivities(points)


def cache_imputation_neighbors(preprocessor: Preprocessor) -> Preprocessor:
    """Return a copy with the imputation neighbors precomputed, so that no worker computes them again."""
    neighbors = preprocessor.imputation_neighbors
    return replace(preprocessor, load_imputation_neighbors=None if neighbors is None else neighbors.copy)


def merge_moments(left: Moments, right: Moments) -> Moments:
    """Combine each group's moments from two partitions (Chan, Golub and LeVeque, 1979)."""
    counts = left.counts + right.counts
    right_fractions = (right.counts / np.maximum(counts, 1e-300))[:, None]
    deltas = right.means - left.means
    weighted_deltas = deltas * left.counts[:, None] * right_fractions
    if left.scatters.ndim == 2:  # diagonal
        between_scatters = weighted_deltas * deltas
    else:
        between_scatters = weighted_deltas[:, :, None] * deltas[:, None, :]
    means = left.means + right_fractions * deltas
    return Moments(counts, means, left.scatters + right.scatters + between_scatters)


def _map_points[T](
    reader: PartitionReader, mapper: Callable[[FloatArray, FloatArray], T], partition: Partition
) -> Any:
    """Return None, which the reduction skips, for a partition without points."""
    points, weights = reader(partition)
    return mapper(points, weights) if len(weights) else None


def _compute_overall_moments(points: FloatArray, weights: FloatArray) -> Moments:
    return compute_group_moments(points, weights, np.zeros(len(points), dtype=np.int64), 1, diagonal=True)


def _take_unique_points(max_count: int, points: FloatArray, weights: FloatArray) -> WeightedPoints:
    """Return at most `max_count + 1` unique points, enough to detect that the limit is exceeded."""
    unique = Sample.from_rows(points, weights)
    return unique.points[: max_count + 1].copy(), unique.weights[: max_count + 1].copy()


def _merge_unique_points(max_count: int, left: WeightedPoints, right: WeightedPoints) -> WeightedPoints:
    return _take_unique_points(max_count, *map(np.concatenate, zip(left, right, strict=True)))


def _compute_inertia(centers: FloatArray, points: FloatArray, weights: FloatArray) -> float:
    return float(weights @ np.square(find_nearest_centers(points, centers).distances))


def _compute_point_sensitivities(
    centers: FloatArray, total_weight: float, inertia: float, points: FloatArray
) -> FloatArray:
    squared_distances = np.square(find_nearest_centers(points, centers).distances)
    return compute_sensitivities(squared_distances, total_weight, inertia)


def _read_importance_weighted_points(
    reader: PartitionReader, get_sensitivities: Callable[[FloatArray], FloatArray], partition: Partition
) -> WeightedPoints:
    points, weights = reader(partition)
    if not len(weights):
        return points, weights
    return points, weights * get_sensitivities(points)

"""Select the axes of a scatter plot.

One or two columns are plotted directly. With more, the candidates are, in order of preference, a map, a
pair of original columns, and an LDA or PCA projection. The first whose kNN purity is within a tolerance
of the best projection's is selected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from covey.plots.projection import (
    ProjectionAxis,
    compute_between_variance_ratio,
    compute_knn_purity,
    compute_lda_and_pca_axes,
    compute_pca_axes,
)
from covey.plots.sampling import create_plot_rng, sample_stratified_rows
from covey.plots.scales import Axis, build_column_axis, build_geographic_axes
from covey.preprocessing.name_heuristics import find_location_names
from covey.runtime import FloatArray, IntArray, map_blocks, use_single_threaded_blas

_MAX_FIT_ROWS, _MAX_SCORED_ROWS = 3000, 600
_MAX_PAIRED_COLUMNS = 6
_PURITY_TOLERANCE = 0.02
MAX_DISCRETE_LEVELS = 12  # a column with at most this many distinct values is discrete and overplots


@dataclass(frozen=True)
class AxisSelection:
    axes: list[Axis]  # one or two
    has_equal_units: bool = False  # so the aspect ratio must be preserved
    note: str = ""


@dataclass(frozen=True)
class LazyColumns:
    """Named columns that are computed from `points` on demand."""

    points: FloatArray
    names: Sequence[str]
    convert: Callable[[FloatArray], FloatArray] = np.asarray  # maps `points` to these columns

    def compute_columns(self, indices: Sequence[int]) -> FloatArray:
        """Return the columns at `indices`, with shape (len(indices), n_rows)."""
        columns = np.empty((len(indices), len(self.points)))

        def fill_block(start: int, stop: int) -> None:
            columns[:, start:stop] = self.convert(self.points[start:stop]).T[list(indices)]

        map_blocks(fill_block, len(self.points), 2**16 // self.points.shape[1] + 64, uses_blas=True)
        return columns


def select_default_axes(
    points: FloatArray, labels: IntArray, names: Sequence[str] | None = None
) -> AxisSelection:
    """Select axes for points that are displayed in the units in which they were clustered."""
    names = [f"column {index}" for index in range(points.shape[1])] if names is None else [*map(str, names)]
    columns = LazyColumns(points, names)
    return select_axes(columns, columns, labels)


def select_axes(
    points: LazyColumns, display: LazyColumns, labels: IntArray, pair: Sequence[int] = ()
) -> AxisSelection:
    """Select axes for the clustered `points`. `display` has the same rows in the original units.

    `pair` gives the indices of two columns of `display` to use instead of selecting them.
    """
    source = _ColumnSource(points, display, sample_stratified_rows(labels, _MAX_FIT_ROWS))
    if pair or len(display.names) <= 2:
        return source.select_columns(pair or range(len(display.names)))
    if len(points.names) <= 2:
        return select_axes(points, points, labels)
    with use_single_threaded_blas():
        return _select_best_axes(source, labels)


@dataclass(frozen=True)
class _ColumnSource:
    points: LazyColumns
    display: LazyColumns
    sample_indices: IntArray

    @cached_property
    def preprocessed_sample(self) -> FloatArray:
        return self.points.points[self.sample_indices]

    @cached_property
    def display_sample(self) -> FloatArray:
        return self.display.convert(self.display.points[self.sample_indices])

    def select_columns(self, indices: Sequence[int], note: str = "") -> AxisSelection:
        names = [self.display.names[index] for index in indices]
        columns = self.display.compute_columns(indices)
        if map_axes := build_geographic_axes(names, columns):
            return AxisSelection(map_axes)
        return AxisSelection(
            [*map(self.build_axis, indices, columns, strict=True)], self._has_equal_scaling(indices), note
        )

    def build_axis(self, index: int, values: FloatArray) -> Axis:
        preprocessed = None if self.display is self.points else self._get_preprocessed_column(index)
        return build_column_axis(
            self.display.names[index], values, self.display_sample[:, index], preprocessed
        )

    def _has_equal_scaling(self, indices: Sequence[int]) -> bool:
        """Whether preprocessing scaled these displayed columns by the same factor."""
        scale_factors = []
        for index in indices:
            displayed, preprocessed = self.display_sample[:, index], self._get_preprocessed_column(index)
            is_finite = np.isfinite(displayed)
            if preprocessed is None or not displayed[is_finite].any() or np.ptp(displayed[is_finite]) == 0:
                return False
            scale_factors.append(preprocessed[is_finite].std() / displayed[is_finite].std())
        return bool(np.isclose(scale_factors[0], scale_factors[-1], rtol=1e-6, atol=0))

    def _get_preprocessed_column(self, index: int) -> FloatArray | None:
        """The sample of the preprocessed column that corresponds to a displayed column, if there is one."""
        name, names = self.display.names[index], self.points.names
        if len(names) != len(self.display.names):
            if not (matching_names := {name, f"log {name}"} & set(names)):
                return None
            index = min(map(names.index, matching_names))
        return self.preprocessed_sample[:, index]


def _select_best_axes(source: _ColumnSource, labels: IntArray) -> AxisSelection:
    names = source.display.names
    rows = _select_inlier_rows(source.preprocessed_sample, labels[source.sample_indices])
    location_columns = [names.index(name) for name in find_location_names(names) or ()]
    map_axes = None
    if location_columns:
        map_axes = build_geographic_axes(
            [names[index] for index in location_columns], source.display_sample[rows][:, location_columns].T
        )
    fit_points = source.preprocessed_sample[rows]
    clusters, cluster_codes = np.unique(labels[source.sample_indices[rows]], return_inverse=True)
    if len(clusters) < 2 or len(rows) < 4:
        if map_axes:
            return source.select_columns(location_columns)
        return _build_projected_axes(source.points, fit_points, compute_pca_axes(fit_points))

    scored_rows = create_plot_rng().permutation(len(rows))[:_MAX_SCORED_ROWS]

    def compute_purity(coordinates: FloatArray) -> float:
        return compute_knn_purity(coordinates[scored_rows], cluster_codes[scored_rows])

    projections = compute_lda_and_pca_axes(fit_points, cluster_codes)
    scores = [
        compute_purity(fit_points @ np.column_stack([axis.weights for axis in pair])) for pair in projections
    ]
    min_purity = max(scores) - _PURITY_TOLERANCE
    if (
        map_axes
        and compute_purity(_impute_column_means(np.column_stack([axis.positions for axis in map_axes])))
        >= min_purity
    ):
        return source.select_columns(location_columns)
    pair_purities = {
        pair: compute_purity(values)
        for pair, values in _list_candidate_pairs(source, rows, cluster_codes).items()
    }
    if pair_purities and max(pair_purities.values()) >= min_purity:
        return source.select_columns(
            max(pair_purities, key=pair_purities.__getitem__), f"2 of {len(names):,} columns"
        )
    lda_axes, pca_axes = projections
    lda_purity, pca_purity = scores
    return _build_projected_axes(
        source.points, fit_points, pca_axes if pca_purity >= lda_purity else lda_axes
    )


def _select_inlier_rows(points: FloatArray, labels: IntArray) -> IntArray:
    """Exclude noise and extreme outliers, which would dominate the projection."""
    rows = np.flatnonzero(labels >= 0) if np.count_nonzero(labels >= 0) > 2 else np.arange(len(labels))
    offsets = points[rows] - np.median(points[rows[:: len(rows) // 300 + 1]], axis=0)
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    bulk_radius = np.quantile(distances, 0.95, method="lower")
    return rows[distances <= 5 * bulk_radius] if bulk_radius > 0 and len(rows) > 10 else rows


def _list_candidate_pairs(
    source: _ColumnSource, rows: IntArray, cluster_codes: IntArray
) -> dict[tuple[int, int], FloatArray]:
    """Pairs of the columns with the highest between-cluster variance, and their values for `rows`."""
    n_columns = len(source.display.names)
    if n_columns > len(rows) / 4 or n_columns > 200:  # some pair would separate the clusters by chance
        return {}
    columns = _impute_column_means(
        np.column_stack(
            [source.build_axis(*column).positions for column in enumerate(source.display_sample[rows].T)]
        )
    )
    ranked = np.argsort(-compute_between_variance_ratio(columns, cluster_codes), kind="stable").tolist()
    usable = (index for index in ranked if len(np.unique(columns[:, index])) > MAX_DISCRETE_LEVELS)
    return {(a, b): columns[:, [a, b]] for a, b in combinations(islice(usable, _MAX_PAIRED_COLUMNS), 2)}


def _impute_column_means(columns: FloatArray) -> FloatArray:
    """Replace missing values by the column mean, where they do not separate any clusters."""
    is_finite = np.isfinite(columns)
    return np.where(
        is_finite, columns, columns.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
    )


def _build_projected_axes(
    points: LazyColumns, fit_points: FloatArray, directions: list[ProjectionAxis]
) -> AxisSelection:
    weights = np.column_stack([direction.weights for direction in directions])
    positions = LazyColumns(points.points, (), lambda rows: rows @ weights).compute_columns((0, 1))
    positions -= (fit_points.mean(axis=0) @ weights)[:, None]
    column_stds = fit_points.std(axis=0)
    names = [direction.format_label(points.names, column_stds) for direction in directions]
    axes = [Axis(name, column) for name, column in zip(names, positions, strict=True)]
    return AxisSelection(axes, note=f"a projection of {len(points.names):,} columns")

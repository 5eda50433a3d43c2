"""The wide profile: a statistic of every used column in every cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.formatting import format_date, format_number, format_percent, truncate_text
from covey.io.column_names import make_unique_name
from covey.pipeline.dataset import PreparedData
from covey.preprocessing.profile_columns import ProfileColumn
from covey.profiling.contrasts import compute_numeric_contrast
from covey.profiling.names import is_false_level, is_true_level
from covey.profiling.redundancy import FeatureKey, RedundancyTest
from covey.profiling.table_sample import iter_used_columns, sample_table
from covey.runtime import FloatArray, IntArray

_MAX_SAMPLE_ROWS = 100_000
_MAX_CATEGORIES = 12  # of one column, the most frequent
_REDUNDANCY_SAMPLE_SIZE = 5000


class ProfileFeature(NamedTuple):
    """A numeric column, or one category of a column. Arrays have an entry for each profiled cluster."""

    key: FeatureKey
    label: str
    statistic: str  # "median", "mean", "date" or "share"
    values: FloatArray  # NaN if the cluster has no value
    overall: float  # in all clusters together
    deviations: FloatArray  # from `overall`, in standard deviations (of the ranks, for a median)
    is_complement: bool = False  # the category "no" of a column that also has "yes"

    def format_value(self, value: float) -> str:
        if np.isnan(value):
            return "n/a"
        if self.statistic == "share":
            return format_percent(value)
        return format_date(value) if self.statistic == "date" else format_number(value)


@dataclass(frozen=True, eq=False)
class ProfileMatrix:
    clusters: list[int]
    shares: FloatArray  # each cluster's share of all rows, or of their weight
    features: list[ProfileFeature]
    redundancy_test: RedundancyTest

    def select_features(self, max_count: int) -> list[ProfileFeature]:
        """The features that differ most between the clusters, in table order.

        A category that repeats another is omitted, and a column's further categories have less priority.
        """
        strengths = np.array(
            [np.nan_to_num(feature.deviations) ** 2 @ np.sqrt(self.shares) for feature in self.features]
        ).round(9)
        names = np.array([feature.key[0] for feature in self.features])
        is_candidate = np.array([not feature.is_complement for feature in self.features], dtype=bool)
        indices: list[int] = []
        while is_candidate.any() and len(indices) < max_count:
            index = int(np.where(is_candidate, strengths, -1).argmax())
            is_candidate[index] = False
            key, selected_keys = self.features[index].key, [self.features[other].key for other in indices]
            if key[1] is None or not self.redundancy_test.is_redundant(key, selected_keys):
                indices.append(index)
                strengths[names == key[0]] /= 2
        return [self.features[index] for index in sorted(indices)]

    def build_columns(self, names: Sequence[str]) -> dict[str, Any]:
        """The columns of a frame with a row for each cluster. Shares are percentages."""
        columns: dict[str, Any] = {
            "cluster": np.array(self.clusters, dtype=np.int64),
            "name": [names[cluster] for cluster in self.clusters],
            "size (%)": 100 * self.shares,
        }
        for feature in self.features:
            label, values = feature.label, feature.values
            if feature.statistic == "share":
                label, values = f"{label} (%)", 100 * values
            elif feature.statistic == "date":
                values = np.floor(values).astype("datetime64[D]")
            columns[make_unique_name(label, columns)] = values
        return columns


def compute_profile_matrix(prepared: PreparedData, labels: IntArray, max_clusters: int) -> ProfileMatrix:
    sample = sample_table(prepared, labels, _MAX_SAMPLE_ROWS, max_clusters)
    cluster_count = len(sample.clusters)
    # Smaller clusters form a last group, which counts only for the overall statistics.
    groups = np.where(sample.labels < 0, cluster_count, np.searchsorted(sample.clusters, sample.labels))
    shares = np.bincount(groups, sample.weights, cluster_count + 1)[:-1] / sample.weights.sum()
    is_clustered = labels[sample.row_indices] >= 0

    features: list[ProfileFeature] = []
    values_by_column = {}
    for column in iter_used_columns(prepared):
        values = column.values[sample.row_indices]
        values_by_column[column.name] = values[:: len(values) // _REDUNDANCY_SAMPLE_SIZE + 1].copy()
        mask = is_clustered & ~np.isnan(values)
        if mask.any():
            iter_features = _iter_category_features if column.categories else _iter_numeric_feature
            features += iter_features(column, values[mask], groups[mask], sample.weights[mask], cluster_count)
    return ProfileMatrix(sample.clusters, shares, features, RedundancyTest(values_by_column))


def _iter_numeric_feature(
    column: ProfileColumn, values: FloatArray, groups: IntArray, weights: FloatArray, cluster_count: int
) -> Iterator[ProfileFeature]:
    contrast = compute_numeric_contrast(values, groups, weights, cluster_count + 1)
    has_values = np.bincount(groups, minlength=cluster_count + 1) > 0
    statistics = np.where(has_values, contrast.inside, np.nan)[:-1]
    overall = float(compute_numeric_contrast(values, np.zeros_like(groups), weights, 1).inside[0])
    if contrast.statistic == "mean":
        spread = np.sqrt(np.average((values - overall) ** 2, weights=weights))
        deviations = (statistics - overall) / (spread or 1)
    else:
        levels, inverse = np.unique(values, return_inverse=True)
        level_shares = np.bincount(inverse, weights) / weights.sum()
        ranks = np.interp([*statistics, overall], levels, level_shares.cumsum() - level_shares / 2)
        deviations = (ranks[:-1] - ranks[-1]) * np.sqrt(12)  # uniform ranks have a variance of 1/12
    statistic = "date" if column.is_date else contrast.statistic
    yield ProfileFeature((column.name, None), column.name, statistic, statistics, overall, deviations)


def _iter_category_features(
    column: ProfileColumn, values: FloatArray, groups: IntArray, weights: FloatArray, cluster_count: int
) -> Iterator[ProfileFeature]:
    """Yield each frequent category. Of a binary column, yield only "yes" or else the second category."""
    codes = values.astype(np.int64)
    overall_shares = np.bincount(codes, weights) / weights.sum()
    frequent_codes = np.argsort(-overall_shares, kind="stable")[:_MAX_CATEGORIES]
    listed_codes = sorted(frequent_codes[overall_shares[frequent_codes] > 0].tolist())
    is_binary = len(listed_codes) == 2
    if is_binary:
        listed_codes = [max(listed_codes, key=lambda code: (is_true_level(column.categories[code]), code))]
    group_weights = np.bincount(groups, weights, cluster_count + 1)[:-1]
    for code in listed_codes:
        level, overall = column.categories[code], float(overall_shares[code])
        level_weights = np.bincount(groups, weights * (codes == code), cluster_count + 1)[:-1]
        shares = level_weights / np.where(group_weights > 0, group_weights, np.nan)
        deviations = (shares - overall) / (np.sqrt(abs(overall * (1 - overall))) or 1)
        is_implied = is_binary and is_true_level(level)
        label = column.name if is_implied else f"{column.name} = {truncate_text(level)}"
        is_complement = is_false_level(level) and any(map(is_true_level, column.categories))
        yield ProfileFeature(
            (column.name, code),
            label,
            "share",
            shares,
            overall,
            deviations,
            is_complement and len(listed_codes) > 2,
        )

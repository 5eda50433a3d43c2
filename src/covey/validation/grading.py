"""The results of the validation tests, and the rules that derive verdicts from them.

Separation determines a verdict. Most other tests can only lower it, because a partition of unimodal data is
often stable, and often reproduced by other methods. Two tests can raise it: a distinct shape from none to
weak, and separation in the neighbor graph up to moderate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray
from covey.validation.boundaries import BoundaryDip

VERDICTS = ("none", "weak", "moderate", "strong")
NONE, WEAK, MODERATE, STRONG = range(4)  # grades: indices into VERDICTS

MIN_WEAK_SEPARATION = 0.05
MIN_MODERATE_SEPARATION = 0.2
MIN_STRONG_SEPARATION = 0.65
SEPARATION_THRESHOLDS = (MIN_WEAK_SEPARATION, MIN_MODERATE_SEPARATION, MIN_STRONG_SEPARATION)

# Hennig's (2007) thresholds on the Jaccard index between a cluster and its best match.
RECOVERED_JACCARD = 0.75
DISSOLVED_JACCARD = 0.5

# The lower limits of weak and of moderate in the neighbor graph test.
_GRAPH_SEPARATION_THRESHOLDS = (0.15, 0.3)
_REPRODUCIBILITY_THRESHOLDS = (0.5, 0.65)

# Limits on the overall grade. Except for noise, they are fractions of the clustered weight.
_MAX_UNSEPARATED_FRACTION = {MODERATE: 0.4, STRONG: 0.1}
_MAX_STRONG_UNSTABLE_OR_SPLIT_FRACTION = 1 / 3
_MAX_STRONG_NOISE_FRACTION = 0.5
_DISCRETE_FRACTION_THRESHOLDS = (1 / 3, 3 / 4)  # each one that is exceeded lowers the limit by a grade
_MIN_GRAPH_SEPARATED_FRACTION = 0.25  # in weak or better clusters, for the neighbor graph to give moderate


@dataclass(frozen=True)
class NullModelTest:
    """A comparison of the clusters with partitions of reference data that has no clusters."""

    measure: str  # "separation" for points, "modularity" for a graph
    score: float
    null_score: float  # the highest score of the reference data
    is_significant: bool
    has_structure: bool  # whether the data has clusters, either these or another method's
    better_method: str | None = None  # a method whose clusters score clearly higher
    better_score: float | None = None


@dataclass(frozen=True, eq=False)
class GraphSeparation:
    """The result of the neighbor graph test. `graph_separation` defines its terms."""

    cut_rate: float  # an upper bound
    null_cut_rate: float
    reproducibility: float
    cluster_separation: FloatArray  # from the most connected other cluster: 1 minus the relative cut rate
    cluster_reproducibility: FloatArray  # the Jaccard index with the held-out predictions, or NaN

    @property
    def separation(self) -> float:
        """From 0 for the null model's cut rate to 1 for no edge between clusters."""
        return 1 - self.cut_rate / self.null_cut_rate if self.cut_rate < self.null_cut_rate else 0.0

    @property
    def grade(self) -> int:
        """At most moderate, because few edges between clusters do not show a gap."""
        return int(
            min(
                np.searchsorted(_GRAPH_SEPARATION_THRESHOLDS, self.separation, side="right"),
                np.searchsorted(_REPRODUCIBILITY_THRESHOLDS, self.reproducibility, side="right"),
            )
        )

    @cached_property
    def cluster_grades(self) -> IntArray:
        """At most `grade`, because the statistic of a single cluster is noisy."""
        grades = np.searchsorted(_GRAPH_SEPARATION_THRESHOLDS, self.cluster_separation, side="right")
        is_reproducible = self.cluster_reproducibility >= DISSOLVED_JACCARD
        return np.where(is_reproducible, np.minimum(grades, self.grade), NONE)


@dataclass(frozen=True, eq=False)
class DiscreteClusters:
    """The clusters that only restate the input, and so are at most weak."""

    repeats_levels: BoolArray  # whether only the level of a discrete column splits it from another cluster
    column_names: tuple[str, ...]  # those columns, if their names are known
    is_duplicates: BoolArray  # whether it consists of copies of one row


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """Arrays have one entry per cluster. A field is None if its test was not run."""

    cluster_weights: FloatArray  # the weights in averages over the clusters
    separation: FloatArray  # from 0 to 1; NaN for an untested cluster
    neighbors: IntArray  # the least separated neighboring cluster, or -1
    noise_fraction: float = 0.0
    boundaries: Mapping[int, BoundaryDip] = field(default_factory=dict)
    # The separation after dimensionality reduction. If it is set, `separation` is that before the reduction.
    reduced_separation: FloatArray | None = None
    null_test: NullModelTest | None = None
    stability: FloatArray | None = None  # the mean Jaccard index over resamples
    is_refitted: bool = False  # if False, `stability` comes from nearest-neighbor classification
    # The Jaccard index with the best matching cluster of each alternative method.
    jaccard_by_method: Mapping[str, FloatArray] = field(default_factory=dict)
    subcluster_counts: IntArray | None = None  # the number of well separated subclusters, or 0
    shape_differences: BoolArray | None = None  # whether the shape differs from an overlapping neighbor's
    graph_separation: GraphSeparation | None = None
    discrete_clusters: DiscreteClusters | None = None
    passed_method_test: bool = False  # see `FitResult.passed_null_test`

    @cached_property
    def is_tested(self) -> BoolArray:
        return ~np.isnan(self.separation)

    @property
    def mean_separation(self) -> float:
        return self.compute_weighted_mean(self.separation)

    def compute_weighted_mean(self, values: FloatArray | BoolArray) -> float:
        """The mean over the tested clusters whose value is not NaN, or 0 if there are none."""
        is_valid = self.is_tested & ~np.isnan(values)
        weights = self.cluster_weights[is_valid]
        return float(values[is_valid] @ weights / (weights.sum() or 1))

    @cached_property
    def is_unstable(self) -> BoolArray:
        if self.stability is None:
            return self._make_false_mask()
        return self.stability < DISSOLVED_JACCARD

    @cached_property
    def has_subclusters(self) -> BoolArray:
        if self.subcluster_counts is None:
            return self._make_false_mask()
        return self.subcluster_counts > 1

    @cached_property
    def has_distinct_shape(self) -> BoolArray:
        if self.shape_differences is None:
            return self._make_false_mask()
        return self.shape_differences

    @property
    def is_shape_based(self) -> bool:
        """Whether most of the weight is in clusters that differ from a neighbor by shape."""
        return self.compute_weighted_mean(self.has_distinct_shape) > 1 / 2

    @cached_property
    def is_discrete(self) -> BoolArray:
        if self.discrete_clusters is None:
            return self._make_false_mask()
        return self.discrete_clusters.repeats_levels | self.discrete_clusters.is_duplicates

    @property
    def max_grade(self) -> int:
        """The limit that clusters of levels or of duplicates put on the overall grade."""
        fraction = self.compute_weighted_mean(self.is_discrete)
        return STRONG - int(np.searchsorted(_DISCRETE_FRACTION_THRESHOLDS, fraction))

    @cached_property
    def is_recovered(self) -> BoolArray:
        """Whether at least one alternative method finds each cluster."""
        is_recovered = self._make_false_mask()
        for jaccard in self.jaccard_by_method.values():
            is_recovered |= jaccard >= RECOVERED_JACCARD
        return is_recovered

    @property
    def is_significant(self) -> bool:
        """Whether the null model test passed. True also if `null_test` is None."""
        return self.null_test is None or self.null_test.is_significant

    @cached_property
    def cluster_grades(self) -> IntArray:
        """The grade of each cluster."""
        grades = np.maximum(self._dip_cluster_grades, self.graph_cluster_grades)
        return np.minimum(grades, np.where(self.is_discrete, WEAK, STRONG))

    @cached_property
    def graph_cluster_grades(self) -> IntArray:
        """The grade of each cluster from the neighbor graph test alone."""
        if self.graph_separation is None:
            return np.full(len(self.cluster_weights), NONE)
        max_grades = np.where(self.is_unstable & ~self.is_recovered, WEAK, MODERATE)
        return np.minimum(self.graph_separation.cluster_grades, max_grades)

    @cached_property
    def graph_grade(self) -> int:
        """The overall grade from the neighbor graph test alone."""
        if self.graph_separation is None:
            return NONE
        separated_fraction = self.compute_weighted_mean(self.cluster_grades > NONE)
        limit = MODERATE if separated_fraction >= _MIN_GRAPH_SEPARATED_FRACTION else WEAK
        return min(self.graph_separation.grade, limit)

    @cached_property
    def _dip_cluster_grades(self) -> IntArray:
        grades = np.searchsorted(SEPARATION_THRESHOLDS, np.nan_to_num(self.separation), side="right")
        grades[(grades == MODERATE) & self.is_unstable & ~self.is_recovered] = WEAK
        grades[(grades == STRONG) & (self.is_unstable | self.has_subclusters)] = MODERATE
        if not self.is_significant:
            grades -= 1
        return np.maximum(grades, np.where(self.has_distinct_shape, WEAK, NONE))

    @cached_property
    def overall_grade(self) -> int:
        """The grade of the whole clustering."""
        return min(max(self._measured_grade, WEAK if self.passed_method_test else NONE), self.max_grade)

    @property
    def rests_on_method_test(self) -> bool:
        """Whether the method's own null test is the only evidence."""
        return self.overall_grade > self._measured_grade

    @cached_property
    def _measured_grade(self) -> int:
        grade = int(np.searchsorted(SEPARATION_THRESHOLDS, self.mean_separation, side="right"))
        if not self.is_significant:
            grade = WEAK if grade >= MODERATE else NONE

        unseparated_fraction = self.compute_weighted_mean(self.cluster_grades == NONE)
        unstable_or_split_fraction = self.compute_weighted_mean(self.is_unstable | self.has_subclusters)
        if grade == STRONG and (
            unseparated_fraction > _MAX_UNSEPARATED_FRACTION[STRONG]
            or unstable_or_split_fraction > _MAX_STRONG_UNSTABLE_OR_SPLIT_FRACTION
            or self.noise_fraction > _MAX_STRONG_NOISE_FRACTION
        ):
            grade = MODERATE
        if grade == MODERATE and (
            unseparated_fraction > _MAX_UNSEPARATED_FRACTION[MODERATE]
            or not (self.cluster_grades >= MODERATE).any()
        ):
            grade = WEAK

        has_strong_cluster = (np.nan_to_num(self.separation) >= MIN_STRONG_SEPARATION).any()
        if has_strong_cluster or self.is_shape_based:
            grade = max(grade, WEAK)
        return min(max(grade, self.graph_grade), self.max_grade)

    @property
    def verdict(self) -> str:
        return VERDICTS[self.overall_grade]

    def _make_false_mask(self) -> BoolArray:
        return np.zeros(len(self.cluster_weights), dtype=bool)

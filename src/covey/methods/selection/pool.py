"""A set of candidate partitions of one subsample, with everything that the selector needs to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covey.methods.selection.agreement import compute_agreement_matrix
from covey.methods.selection.generators import Candidate, Generator
from covey.methods.selection.null_model import compare_with_null_model
from covey.methods.selection.partition_statistics import PartitionMeasurer, Statistics
from covey.methods.selection.settings import SETTINGS
from covey.methods.selection.space import SelectionSubsample, compute_effective_dimension
from covey.runtime import FloatArray, IntArray, report_progress


class PoolSummary(NamedTuple):
    """Statistics only, with no rows. Each array has an entry for each candidate."""

    generators: tuple[Generator, ...]
    statistics: dict[str, FloatArray]
    agreement: FloatArray  # the adjusted Rand index of each pair of candidates
    dataset_statistics: Statistics
    is_diffuse: bool


@dataclass(frozen=True, eq=False)
class CandidatePool:
    subsample: SelectionSubsample
    measurer: PartitionMeasurer
    dataset_statistics: Statistics
    candidates: tuple[Candidate, ...] = ()
    statistics: tuple[Statistics, ...] = ()

    @classmethod
    def from_subsample(cls, subsample: SelectionSubsample, rng: np.random.Generator) -> Self:
        """An empty pool."""
        statistics = _measure_dataset(subsample) | compare_with_null_model(subsample.space, rng)
        return cls(subsample, PartitionMeasurer(subsample), statistics)

    @property
    def partitions(self) -> list[IntArray]:
        return [candidate.labels for candidate in self.candidates]

    def with_candidates(self, candidates: Sequence[Candidate]) -> CandidatePool:
        """Append those of `candidates` that divide the measured points."""
        if not np.ptp(self.subsample.rows, axis=0).any():  # one row outweighs all others
            return self
        added = [candidate for candidate in candidates if np.ptp(candidate.labels[: SETTINGS.measured_size])]
        statistics: list[Statistics] = []
        for candidate in added:
            report_progress("Measuring candidates", len(statistics), len(added))
            statistics.append(self.measurer.measure_partition(candidate.labels))
        return CandidatePool(
            self.subsample,
            self.measurer,
            self.dataset_statistics,
            (*self.candidates, *added),
            (*self.statistics, *statistics),
        )

    def summarize_candidates(self) -> PoolSummary:
        return PoolSummary(
            tuple(candidate.generator for candidate in self.candidates),
            {
                name: np.array([values[name] for values in self.statistics], float)
                for name in self.statistics[0]
            },
            compute_agreement_matrix(
                [candidate.labels[: SETTINGS.measured_size] for candidate in self.candidates]
            ),
            self.dataset_statistics,
            self.subsample.is_diffuse,
        )


def _measure_dataset(subsample: SelectionSubsample) -> Statistics:
    space = subsample.space
    log_distances = np.log(space.distances + 1e-9)
    log_ratios = np.minimum(log_distances[:, -1:] - log_distances, 3)
    return {
        "log_size": np.log(len(space.points)),
        "log_axis_count": np.log(space.points.shape[1]),
        "log_effective_dimension": np.log(compute_effective_dimension(space.variances)),
        "log_intrinsic_dimension": -np.log(log_ratios[:, 1:-1].mean() + 1e-3),
        "near_duplication": log_ratios[:, 0].mean(),
        "radius_variation": np.log(space.distances.mean(axis=1) + 1e-9).std(),
        "discrete_fraction": subsample.discrete_codes.shape[1] / subsample.rows.shape[1],
        "duplicate_fraction": 1 - len(np.unique(subsample.source_indices)) / len(space.points),
    }

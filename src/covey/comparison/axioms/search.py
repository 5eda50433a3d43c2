"""Search for counterexamples to each axiom, verify them, and minimize them to a few points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from covey.comparison.axioms.input_spaces import InputSpace, is_consistent_change
from covey.exceptions import InputError
from covey.metrics.labels import encode_labels
from covey.runtime import FloatArray, IntArray, report_progress

RICHNESS_POINTS = 4
_INPUT_SIZES = (5, 8, 12, 20, 40, 80)
_MIN_COUNTEREXAMPLE_POINTS = 3
_SCALE_EXPONENTS = (1, -1, 3, -3, 8, -8, 20, -20)  # scaling by a power of two is exact
_CHANGES_PER_INPUT = 4


class Counterexample(NamedTuple):
    """Two inputs for which an axiom requires the same partition, and their differing partitions."""

    before: FloatArray
    after: FloatArray
    labels_before: IntArray
    labels_after: IntArray


class SearchResult(NamedTuple):
    counterexample: Counterexample | None
    n_trials: int  # pairs of inputs that were compared


@dataclass(frozen=True)
class MethodUnderTest:
    cluster: Callable[[FloatArray], Any]
    space: InputSpace
    distance_scale: float = 1.0  # the value of the method's distance parameter, if it has one
    min_points: int = 0  # extra points that the method's parameters require

    def compute_partition(self, data: FloatArray) -> IntArray | None:
        """None if the method rejects `data`, for example for having too few points."""
        try:
            labels = self.cluster(data.copy())
        except ValueError:  # not only InputError, because `cluster` may be the user's function
            return None
        return to_canonical_partition(labels, len(data))

    def generate_inputs(self, rng: np.random.Generator) -> Iterator[FloatArray]:
        while True:
            for size in _INPUT_SIZES:
                yield (
                    self.space.draw_input(size + self.min_points, rng)
                    * self.distance_scale
                    * 2.0 ** rng.integers(-2, 2)
                )


def to_canonical_partition(labels: Any, n_points: int) -> IntArray:
    """Number the clusters in order of first appearance, with each noise point as a singleton."""
    clusters = encode_labels(labels).to_cluster_codes().codes
    if len(clusters) != n_points:
        raise InputError(
            f"The method must return a label for each of the {n_points} points; got {len(clusters)}."
        )
    blocks = np.where(clusters < 0, -1 - np.arange(n_points), clusters)
    _, first, inverse = np.unique(blocks, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def find_scale_counterexample(
    subject: MethodUnderTest, trials: int, rng: np.random.Generator
) -> SearchResult:
    def generate_scaled_inputs(data: FloatArray, labels: IntArray) -> Iterator[FloatArray]:
        return (data * 2.0**exponent for exponent in _SCALE_EXPONENTS)

    return _search_counterexample(
        subject, generate_scaled_inputs, lambda before, after, labels: True, trials, rng, "scale invariance"
    )


def find_consistency_counterexample(
    subject: MethodUnderTest, trials: int, rng: np.random.Generator
) -> SearchResult:
    space = subject.space

    def generate_consistent_inputs(data: FloatArray, labels: IntArray) -> Iterator[FloatArray]:
        return (
            space.apply_consistent_change(data, labels, 2 ** rng.uniform(step, 2 * step + 1), rng)
            for step in range(_CHANGES_PER_INPUT)
        )

    def is_allowed(before: FloatArray, after: FloatArray, labels: IntArray) -> bool:
        return is_consistent_change(space.compute_distances(before), space.compute_distances(after), labels)

    return _search_counterexample(subject, generate_consistent_inputs, is_allowed, trials, rng, "consistency")


def find_reachable_partitions(
    subject: MethodUnderTest, scale_matters: bool
) -> dict[tuple[int, ...], FloatArray | None]:
    """Map each partition of `RICHNESS_POINTS` points to an input that produces it, or to None."""
    partitions = (
        to_canonical_partition(labels, RICHNESS_POINTS)
        for labels in product(*map(range, range(1, RICHNESS_POINTS + 1)))
    )
    input_by_partition: dict[tuple[int, ...], FloatArray | None] = dict.fromkeys(
        tuple(partition.tolist()) for partition in partitions
    )
    for n_completed, target in enumerate(input_by_partition):
        report_progress("Testing richness", n_completed, len(input_by_partition))
        for data, exponent in product(
            subject.space.generate_inputs_for(np.array(target)), (2, 8, -4) if scale_matters else (2,)
        ):
            if input_by_partition[target] is None:
                scaled_data = data * subject.distance_scale * 2.0**exponent
                if (labels := subject.compute_partition(scaled_data)) is not None:
                    input_by_partition[tuple(labels.tolist())] = scaled_data
    return input_by_partition


def _search_counterexample(
    subject: MethodUnderTest,
    generate_changes: Callable[[FloatArray, IntArray], Iterator[FloatArray]],
    is_allowed: Callable[[FloatArray, FloatArray, IntArray], bool],
    trials: int,
    rng: np.random.Generator,
    axiom: str,
) -> SearchResult:
    """A change that is not allowed, or that the method rejects, does not count as a trial."""

    def verify_pair(before: FloatArray, after: FloatArray) -> Counterexample | None:
        labels_before = subject.compute_partition(before)
        if labels_before is None or not is_allowed(before, after, labels_before):
            return None
        labels_after = subject.compute_partition(after)
        return (
            None
            if labels_after is None or (labels_after == labels_before).all()
            else Counterexample(before, after, labels_before, labels_after)
        )

    n_completed = 0
    for _, data in zip(range(trials), subject.generate_inputs(rng), strict=False):
        if (labels_before := subject.compute_partition(data)) is None:
            continue
        for changed in generate_changes(data, labels_before):
            report_progress(f"Testing {axiom}", n_completed, trials)
            if np.array_equal(changed, data) or not is_allowed(data, changed, labels_before):
                continue
            labels_after = subject.compute_partition(changed)
            if labels_after is None:
                continue
            n_completed += 1
            if (labels_after != labels_before).any():
                counterexample = _minimize_counterexample(
                    Counterexample(data, changed, labels_before, labels_after), subject.space, verify_pair
                )
                _check_deterministic(subject, counterexample)
                return SearchResult(counterexample, n_completed)
            if n_completed == trials:
                return SearchResult(None, n_completed)
    return SearchResult(None, n_completed)


def _minimize_counterexample(
    counterexample: Counterexample,
    space: InputSpace,
    verify_pair: Callable[[FloatArray, FloatArray], Counterexample | None],
) -> Counterexample:
    """Delta debugging: delete ever smaller chunks of points until no single point can be deleted."""
    chunk_size = len(counterexample.before) // 2
    while chunk_size:
        n_points = len(counterexample.before)
        row_subsets = (
            np.delete(np.arange(n_points), slice(start, start + chunk_size))
            for start in range(0, n_points, chunk_size)
        )
        parts = (
            [space.take_points(data, rows) for data in counterexample[:2]]
            for rows in row_subsets
            if len(rows) >= _MIN_COUNTEREXAMPLE_POINTS
        )
        smaller = next(filter(None, (verify_pair(*part) for part in parts)), None)
        report_progress("Minimizing a counterexample")
        if smaller is None:
            chunk_size //= 2
        else:
            counterexample = smaller
    return counterexample


def _check_deterministic(subject: MethodUnderTest, counterexample: Counterexample) -> None:
    for data, labels in [
        (counterexample.before, counterexample.labels_before),
        (counterexample.after, counterexample.labels_after),
    ] * 4:
        if (repeated_labels := subject.compute_partition(data)) is None or (repeated_labels != labels).any():
            raise InputError(
                "The method returned different partitions for one input, so the axioms do not apply. "
                "Fix its seed."
            )

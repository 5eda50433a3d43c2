"""The levels of a fit: the default one, and any other count from the generator that suits it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.methods.auto.arbiter import Answer
from covey.methods.auto.candidate_propagation import propagate_candidate
from covey.methods.auto.cluster_editing import (
    absorb_small_clusters,
    compute_cluster_weights,
    merge_to_count,
    split_to_count,
)
from covey.methods.auto.full_graph import find_many_clusters, refine_diffuse_clusters
from covey.methods.auto.label_propagation import LabelPropagator
from covey.methods.auto.proposals import Proposals
from covey.methods.core import FitResult
from covey.methods.core.outliers import OutlierSplit
from covey.methods.selection.consensus import reassign_by_consensus
from covey.methods.selection.pool import CandidatePool
from covey.methods.selection.selector import Selection
from covey.methods.selection.settings import SETTINGS
from covey.runtime import Frame, IntArray, emit_frame, map_frames, use_single_threaded_blas
from covey.spatial.labels import relabel_by_first_index


@dataclass(frozen=True, eq=False)
class AutoLevels:
    split: OutlierSplit
    proposals: Proposals
    remote_clusters: list[IntArray]
    assign_noise: bool
    rng: np.random.Generator  # used once, by the density model's search for rare clusters

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        if height is not None:
            raise InputError(
                t"auto does not support {Option('height')}. Pass {Option('n_clusters')} instead."
            )
        with use_single_threaded_blas():
            return self.select_level(n_clusters)

    def select_level(self, requested: int | range | None, min_cluster_size: float = 0) -> FitResult:
        """Label every point. Clusters of a total weight below `min_cluster_size` are merged."""
        counts = range(requested, requested + 1) if isinstance(requested, int) else requested
        with map_frames(None):
            fit = self._label_default_level(min_cluster_size)
            if counts is None:
                fit = fit.replace_fields(notes=_describe_levels(fit.levels))
            elif fit.n_clusters not in counts:
                fit = self._label_requested_level(counts, fit, min_cluster_size)
        if self._full_graph_fit is not None or not self.proposals.is_density_decisive:
            emit_frame(lambda: _make_frame(fit.labels))
        return fit.replace_fields(params={"n_clusters": fit.n_clusters}, tree=self)

    @cached_property
    def _density_propagator(self) -> LabelPropagator:
        density = self.proposals.density
        # Convert indices among the inliers to indices in the whole sample.
        density = replace(density, source_indices=self.split.inlier_indices[density.source_indices])
        return LabelPropagator.from_clustering(
            self.split, density, self.remote_clusters, self.assign_noise, self.rng
        )

    @cached_property
    def _full_graph_fit(self) -> FitResult | None:
        """Clear clusters that are too many for a subsample. If there are any, all levels derive from them."""
        return find_many_clusters(self.split.sample, self.proposals, self.assign_noise)

    @cached_property
    def _default_fit(self) -> FitResult:
        """The default level without a minimum cluster size."""
        if self._full_graph_fit is not None:
            return self._full_graph_fit
        answer, is_significant, selection = self.proposals.decision
        if selection is None:
            fit = self._density_propagator.label_points()
        elif answer == Answer.ONE_CLUSTER:
            fit = self._density_propagator.merge_all_clusters().label_points()
        elif answer == Answer.DENSITY:
            fit = self._add_other_levels(self._density_propagator.label_points(), selection, 0)
        else:
            chosen = selection.choose_candidate()
            fit = self._add_other_levels(self._label_consensus(selection, chosen), selection, chosen)
        return fit.replace_fields(passed_null_test=is_significant)

    def _label_default_level(self, min_cluster_size: float) -> FitResult:
        fit = self._default_fit
        passed_null_test = fit.passed_null_test
        if self._has_small_cluster(fit, min_cluster_size):
            if self._full_graph_fit is None and self.proposals.decision.answer == Answer.DENSITY:
                fit = self._density_propagator.label_points(None, min_cluster_size)
            # The density model only estimates sizes, so it can leave a small cluster too.
            fit = absorb_small_clusters(fit, self.split.sample.weights, min_cluster_size)
            fit = fit.replace_fields(levels=tuple(count for count in fit.levels if count < fit.n_clusters))
        return fit.replace_fields(passed_null_test=passed_null_test and fit.n_clusters > 1)

    def _label_consensus(self, selection: Selection, chosen: int) -> FitResult:
        """Label every point by the `chosen` candidate, as corrected by the other probable ones."""
        pool = self.proposals.pool
        labels = reassign_by_consensus(
            pool.partitions[chosen], pool.partitions, selection.compute_probabilities()
        )
        refined = refine_diffuse_clusters(self.split.sample, self.proposals, selection, self.assign_noise)
        return refined or self._label_candidate(pool, selection, chosen, labels)

    def _add_other_levels(self, fit: FitResult, selection: Selection, chosen: int) -> FitResult:
        """List the counts of the probable candidates, and of the density model, that differ from `chosen`."""
        counts, density = list(selection.find_other_levels(chosen)), self.proposals.density
        is_density_distinct = selection.summary.agreement[0, chosen] < SETTINGS.max_level_agreement
        if density.n_clusters > 1 and is_density_distinct and density.is_reproducible:
            counts.append(density.n_clusters)
        levels = {count + len(self.remote_clusters) for count in counts} | set(fit.levels)
        return fit.replace_fields(levels=tuple(sorted(levels - {fit.n_clusters})))

    def _label_requested_level(self, counts: range, default: FitResult, min_cluster_size: float) -> FitResult:
        """Label every point with one of `counts` clusters. `default` has another count."""
        n_clusters = self._choose_count(counts, default)
        fit = self._label_level(n_clusters, min_cluster_size)
        notes: tuple[Diagnostic, ...] = ()
        if fit.n_clusters < n_clusters:
            message = (
                t"{Option('n_clusters', n_clusters)} exceeds the maximum for these rows, {fit.n_clusters}."
            )
            notes = (Diagnostic("too_few_clusters", message),)
        levels = {*default.levels, default.n_clusters} - {1, fit.n_clusters}
        return fit.replace_fields(levels=tuple(sorted(levels)), notes=notes, passed_null_test=False)

    def _choose_count(self, counts: range, default: FitResult) -> int:
        """The count of the best candidate among `counts`, or else the one nearest to that of `default`."""
        selection = self.proposals.decision.selection if self._full_graph_fit is None else None
        if selection is not None:
            candidate_counts = selection.cluster_counts + len(self.remote_clusters)
            is_eligible = np.array([count in counts for count in candidate_counts.tolist()])
            if is_eligible.any():
                return int(candidate_counts[selection.choose_candidate(is_eligible)])
        for count in default.levels:
            if count in counts:
                return count
        ascending = counts if counts.step > 0 else counts[::-1]
        index = (default.n_clusters - ascending.start) // ascending.step
        return ascending[min(max(index, 0), len(ascending) - 1)]

    def _label_level(self, n_clusters: int, min_cluster_size: float) -> FitResult:
        """Label every point with `n_clusters` clusters, or with fewer if the points do not allow that."""
        weights = self.split.sample.weights
        if (fit := self._full_graph_fit) is not None:
            if n_clusters > fit.n_clusters:
                return absorb_small_clusters(split_to_count(fit, n_clusters), weights, min_cluster_size)
            return merge_to_count(absorb_small_clusters(fit, weights, min_cluster_size), weights, n_clusters)
        fit = self._label_best_candidate(n_clusters - len(self.remote_clusters))
        if fit is None or self._has_small_cluster(fit, min_cluster_size):
            return self._density_propagator.label_points(n_clusters, min_cluster_size)
        if fit.n_clusters == n_clusters:
            return fit
        density_fit = self._density_propagator.label_points(n_clusters, min_cluster_size)
        return density_fit if density_fit.n_clusters >= fit.n_clusters else fit

    def _label_best_candidate(self, count: int) -> FitResult | None:
        """Select among new partitions of the inliers into `count` clusters. None if that does not apply."""
        proposals = self.proposals
        is_clear_merge = proposals.decision.answer == Answer.DENSITY and count <= proposals.density.n_clusters
        if proposals.projection is None or is_clear_merge or count < 2:
            return None
        count = min(count, len(proposals.subsample.source_indices) // 2)
        pool = proposals.extend_pool(count)
        if not any(candidate.n_clusters == count for candidate in pool.candidates):
            return None
        selection = Selection.from_summary(pool.summarize_candidates())
        chosen = selection.choose_for_count(count)
        return self._label_candidate(pool, selection, chosen, pool.partitions[chosen])

    def _label_candidate(
        self, pool: CandidatePool, selection: Selection, chosen: int, labels: IntArray
    ) -> FitResult:
        """Propagate `labels`, which derive from the `chosen` candidate, to every point."""
        confidence = selection.estimate_confidence(pool, chosen, labels)
        return propagate_candidate(
            self.split, pool.subsample, labels, confidence, self.remote_clusters, self.assign_noise
        )

    def _has_small_cluster(self, fit: FitResult, min_size: float) -> bool:
        return bool(min_size and (compute_cluster_weights(fit, self.split.sample.weights) < min_size).any())


def _describe_levels(levels: tuple[int, ...]) -> tuple[Diagnostic, ...]:
    if not levels:
        return ()
    subject = "Another good level has" if len(levels) == 1 else "Other good levels have"
    message = t"{subject} {format_list(levels)} clusters{Hint('n_clusters', levels[0])}."
    return (Diagnostic("other_levels", message, levels=levels),)


def _make_frame(labels: IntArray) -> Frame:
    return Frame("Selecting a partition", np.where(labels < 0, -1, relabel_by_first_index(labels + 1)))

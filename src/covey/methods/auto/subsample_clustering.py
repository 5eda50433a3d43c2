"""Cluster one subsample: build its density graph, merge its regions and refine the assignments."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.auto.agglomeration import agglomerate_regions, iter_merge_rounds, make_merge_scorer
from covey.methods.auto.density_graph import DensityGraph, build_density_graph
from covey.methods.auto.ensemble import blend_coassociation, compute_ensemble_support, fit_ensemble
from covey.methods.auto.models import load_model
from covey.methods.auto.refinement import PointAssignment, refine_assignments
from covey.methods.auto.region_graph import RegionGraph, build_region_graph
from covey.methods.core.subsample import draw_subsample
from covey.metrics.pair_counting import adjusted_rand
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, map_frames, report_progress
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.labels import relabel_by_first_index

MIN_REPRODUCED_AGREEMENT = 0.3  # adjusted Rand index; a member that found one cluster has 0


@dataclass(frozen=True)
class SubsampleClustering:
    projection: PCAProjection
    source_indices: IntArray  # for each point of the subsample, its index in the sample
    density_graph: DensityGraph
    ensemble_labels: IntArray
    assignment: PointAssignment

    @property
    def labels(self) -> IntArray:
        return np.where(self.assignment.is_noise, -1, self.assignment.labels)

    @property
    def n_clusters(self) -> int:
        return int(self.assignment.labels.max()) + 1

    @property
    def confidence(self) -> FloatArray:
        return self.assignment.probabilities * compute_ensemble_support(
            self.assignment.labels, self.ensemble_labels
        )

    @property
    def ensemble_agreement(self) -> float:
        """The lowest adjusted Rand index between a member of the ensemble and the final labels."""
        return min(self._member_agreements, default=1.0)

    @property
    def is_reproducible(self) -> bool:
        """Whether most members of the ensemble, which could each have found one cluster, roughly agree."""
        return bool(np.median(self._member_agreements or [1.0]) > MIN_REPRODUCED_AGREEMENT)

    @cached_property
    def _member_agreements(self) -> list[float]:
        return [adjusted_rand(labels, self.assignment.labels) for labels in self.ensemble_labels.T]

    def score_merges(self, regions: RegionGraph) -> FloatArray:
        return _score_merges(self.density_graph, self.ensemble_labels, regions)

    @cached_property
    def merges_by_split_priority(self) -> list[tuple[IntArray, int, int]]:
        """Rerun the agglomeration. Each merge is (labels before it, smaller region, larger region).

        Large, improbable merges come first, and are undone first.
        """
        microclusters = build_region_graph(self.density_graph, self.density_graph.microcluster_labels)
        merges, priorities = [], []
        for regions, log_odds, merged_edges in iter_merge_rounds(microclusters, self.score_merges):
            sizes = np.bincount(regions.labels, ~self.assignment.is_noise)
            for edge in merged_edges:
                smaller, larger = sorted(regions.edges[:, edge], key=sizes.__getitem__)
                merges.append((regions.labels, smaller, larger))
                priorities.append(2 * np.log(sizes[smaller] + 0.1) - log_odds[edge])
        return [merges[index] for index in np.argsort(np.negative(priorities), kind="stable")]

    def with_assignment(self, assignment: PointAssignment) -> SubsampleClustering:
        return replace(self, assignment=assignment)


def get_subsample_size(projection: PCAProjection) -> int:
    """Return the number of points in a subsample.

    Narrow gaps and curves need many points. Above 3 dimensions they are rarer, and neighbor search is slower.
    """
    return 10_000 if len(projection.axes) <= 3 else 5000


def cluster_subsample(
    points: FloatArray, counts: FloatArray, projection: PCAProjection, size: int, rng: np.random.Generator
) -> SubsampleClustering:
    """Draw at most `size` observations, with probability proportional to `counts`, and cluster them."""
    # In a plane, each level of a categorical column is a line of zero width. The merge network was not
    # trained on such regions, and joins them across wide gaps.
    widen_categories = len(projection.axes) == 2
    source_indices, subsample = draw_subsample(
        points, counts, projection, min(size, round(counts.sum())), rng, widen_categories
    )
    graph = build_density_graph(subsample)
    ensemble_labels = fit_ensemble(subsample, max_rows=2 * get_subsample_size(projection), rng=rng)

    def expand_frame(frame: Frame) -> Frame:
        nearest = find_exact_neighbors(subsample, projection.project_points(points), 1).indices[:, 0]
        return replace(frame, labels=frame.labels[nearest])

    with map_frames(expand_frame):
        labels = agglomerate_regions(graph, partial(_score_merges, graph, ensemble_labels))
        report_progress("Refining assignments")
        assignment = refine_assignments(graph, labels)
        emit_frame(partial(_make_frame, assignment))
    return SubsampleClustering(projection, source_indices, graph, ensemble_labels, assignment)


def _score_merges(graph: DensityGraph, ensemble_labels: IntArray, regions: RegionGraph) -> FloatArray:
    """The merge network's log odds for each edge, blended with the ensemble's co-association."""
    log_odds = make_merge_scorer(graph, load_model("merge"))(regions)
    return blend_coassociation(log_odds, regions, ensemble_labels)


def _make_frame(assignment: PointAssignment) -> Frame:
    """Return the animation frame that shows `assignment`."""
    labels = np.where(assignment.is_noise, -1, relabel_by_first_index(assignment.labels))
    return Frame("Refining assignments", labels)

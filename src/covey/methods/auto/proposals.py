"""Gather the partitions that `auto` chooses from: the density model's and those of the other generators."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.auto.arbiter import (
    MIN_EQUIVALENT_AGREEMENT,
    MIN_NOISE_FRACTION,
    Answer,
    Decision,
    arbitrate_answers,
)
from covey.methods.auto.density_model import fit_density_model
from covey.methods.auto.effective_counts import compute_effective_counts
from covey.methods.auto.subsample_clustering import SubsampleClustering
from covey.methods.auto.tree_cut import cut_to_n_clusters
from covey.methods.core.outliers import OutlierSplit
from covey.methods.selection.agreement import compute_agreement_matrix
from covey.methods.selection.generators import (
    Candidate,
    Generator,
    generate_candidates,
    generate_candidates_of_count,
)
from covey.methods.selection.partition_statistics import Statistics
from covey.methods.selection.pool import CandidatePool
from covey.methods.selection.selector import Selection
from covey.methods.selection.settings import SETTINGS
from covey.methods.selection.space import (
    SelectionSubsample,
    draw_selection_subsample,
    encode_discrete_columns,
    fit_selection_projection,
    has_clear_boundaries,
    is_diffuse,
)
from covey.runtime import FloatArray, IntArray, map_frames
from covey.spatial.knn import find_exact_neighbors
from covey.stats.quantization import jitter_uninformative_columns
from covey.stats.sample import Sample

MIN_SELECTION_AXES = 3  # in a plane, the density model sees what a person sees
MIN_CLEAR_AGREEMENT = 0.9  # of the density model's ensemble
MIN_BACKGROUND_RADIUS_RATIO = 3  # of the median kNN radii of noise and of clustered points
MAX_DENSITY_LEVELS = 24  # with more clusters, merging them one by one is slow


@dataclass(frozen=True, eq=False)
class Proposals:
    """The partitions of a sample's inliers. Everything but the density model is computed on first use."""

    points: FloatArray
    counts: FloatArray
    density: SubsampleClustering
    projection: PCAProjection | None  # None if the data suits only the density model
    seed: int

    @classmethod
    def from_split(cls, split: OutlierSplit, seed: int, rng: np.random.Generator) -> Proposals:
        def propose_for_inliers(inliers: Sample) -> Proposals:
            counts = compute_effective_counts(inliers) if split.has_outliers else split.counts
            points = jitter_uninformative_columns(inliers).points
            projection = fit_selection_projection(points, counts, inliers.distance, MIN_SELECTION_AXES)
            density = fit_density_model(
                points, counts, rng, projection is not None and is_diffuse(projection)
            )
            return cls(points, counts, density, projection, seed)

        return split.fit_inliers(propose_for_inliers)

    @cached_property
    def is_density_decisive(self) -> bool:
        """Whether the other generators are skipped: the data is planar, or its density clusters are clear."""
        if self.projection is None:
            return True
        if self.density.n_clusters == 1 or is_diffuse(self.projection):
            return False
        labels, neighbors = self.density.assignment.labels, self.density.density_graph.neighbors
        rows = self.points[:: 1 + len(self.points) // SETTINGS.measured_size]
        return bool(
            has_clear_boundaries(labels, neighbors)
            and self.density.ensemble_agreement > MIN_CLEAR_AGREEMENT
            and not encode_discrete_columns(rows).size  # their levels can look like clear clusters
        )

    @cached_property
    def subsample(self) -> SelectionSubsample:
        assert self.projection is not None
        rng = np.random.default_rng([self.seed, 1])
        return draw_selection_subsample(self.points, self.counts, self.projection, rng)

    @cached_property
    def pool(self) -> CandidatePool:
        """If the density model found several clusters, they are the first candidate."""
        rng = np.random.default_rng([self.seed, 2])
        with map_frames(None):
            levels = [self.transfer_labels(self.density, Generator.DENSITY)]
            level = self.density
            while 2 < level.n_clusters <= MAX_DENSITY_LEVELS and not self.subsample.is_diffuse:
                level = cut_to_n_clusters(level, level.n_clusters - 1)
                levels.append(self.transfer_labels(level, Generator.DENSITY_LEVEL))
            pool = CandidatePool.from_subsample(self.subsample, rng)
            return pool.with_candidates(levels + generate_candidates(self.subsample, rng))

    @cached_property
    def decision(self) -> Decision:
        """The arbiter's decision. Its `selection` is None if the density model is the only generator."""
        if self.is_density_decisive or not self.pool.candidates:
            return Decision(Answer.DENSITY, self.density.is_reproducible, None)
        selection = Selection.from_summary(self.pool.summarize_candidates())
        decision = arbitrate_answers(selection, self.density_statistics)
        if decision.answer == Answer.SELECTED and self._differs_only_in_background(decision.selection):
            return decision._replace(answer=Answer.DENSITY)
        return decision

    def _differs_only_in_background(self, selection: Selection | None) -> bool:
        """Whether the selector's choice is the density model's clusters plus a partition of sparse noise.

        No candidate has a noise label, so candidates attach background noise to clusters or cluster it.
        """
        is_noise, radii = self.density.assignment.is_noise, self.density.density_graph.distances[:, -1]
        if selection is None or self.density.n_clusters == 1 or is_noise.mean() < MIN_NOISE_FRACTION:
            return False
        if np.median(radii[is_noise]) < MIN_BACKGROUND_RADIUS_RATIO * np.median(radii[~is_noise]):
            return False
        density_labels = self.density.labels[self.density_indices]
        chosen_labels, is_clustered = self.pool.partitions[selection.choose_candidate()], density_labels >= 0
        agreement = compute_agreement_matrix([density_labels[is_clustered], chosen_labels[is_clustered]])
        return bool(agreement[0, 1] > MIN_EQUIVALENT_AGREEMENT)

    def extend_pool(self, n_clusters: int) -> CandidatePool:
        """Return `pool` with new candidates of `n_clusters` clusters, some adapted from its own."""
        pool, selection = self.pool, self.decision.selection
        communities = [
            candidate for candidate in pool.candidates if candidate.generator == Generator.COMMUNITIES
        ]
        communities.sort(key=lambda candidate: abs(np.log(candidate.n_clusters / n_clusters)))
        adapted = communities[: SETTINGS.adapted_candidate_count]
        if selection is not None:
            adapted.append(pool.candidates[selection.choose_candidate()])
        adapted = [candidate for candidate in adapted if candidate.n_clusters != n_clusters]
        rng = np.random.default_rng([self.seed, 3])
        added = generate_candidates_of_count(self.subsample, n_clusters, adapted, rng)
        if n_clusters > self.density.n_clusters and not self.subsample.is_diffuse:
            level = cut_to_n_clusters(self.density, n_clusters)
            added.append(self.transfer_labels(level, Generator.DENSITY_LEVEL))
        return pool.with_candidates(added)

    @cached_property
    def density_indices(self) -> IntArray:
        """For each point of `subsample`, the nearest point of the density model's subsample."""
        distinct, first_copies = np.unique(self.density.source_indices, return_index=True)
        anchors, queries = (
            self.density.projection.project_points(self.points, indices)
            for indices in (distinct, self.subsample.source_indices)
        )
        return np.asarray(first_copies[find_exact_neighbors(anchors, queries, 1).indices[:, 0]])

    @cached_property
    def density_statistics(self) -> Statistics:
        density = self.density
        return {
            "density_found_one": float(density.n_clusters == 1),
            "density_log_count": np.log(density.n_clusters),
            "density_agreement": density.ensemble_agreement,
            "density_noise": np.sqrt(density.assignment.is_noise.mean()),
            "density_log_doubt": np.log(1.005 - density.confidence.mean()),
        }

    def transfer_labels(self, clustering: SubsampleClustering, generator: Generator) -> Candidate:
        """Turn a level of the density model into a partition of `subsample`. Noise joins its cluster."""
        return Candidate.from_labels(generator, clustering.assignment.labels[self.density_indices])

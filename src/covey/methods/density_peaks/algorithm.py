"""Density peaks (Rodriguez and Laio, 2014): a center is a local density maximum far from any denser point.

Each point has a density, a *parent* (the nearest denser point) and *delta* (the distance to the parent).
Centers have both high density and high delta; every other point takes its parent's label. A k-d tree computes
each step exactly, without a distance matrix.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.core import FitResult, Method, NearestNeighborPredictor
from covey.methods.density_peaks import densities
from covey.methods.density_peaks.center_selection import merge_by_persistence
from covey.methods.density_peaks.halo import compute_border_densities
from covey.methods.density_peaks.parameter_selection import select_parameters, select_small_sample_modes
from covey.methods.density_peaks.parameters import Params
from covey.methods.density_peaks.parents import ParentTree, build_parent_tree
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, map_blocks
from covey.spatial.distances import METRICS
from covey.spatial.mst import label_forest_components
from covey.stats.quantization import jitter_coarse_columns
from covey.stats.sample import Sample

_N_FRAMES = 12
# At full scale an uninformative column would stretch each mode into a flat ridge with no single peak.
_COARSE_COLUMN_SCALE = 0.1


def fit(sample: Sample, params: Params) -> FitResult:
    _validate_params(params)
    params = select_parameters(sample, params)
    working_sample = jitter_coarse_columns(sample, _COARSE_COLUMN_SCALE) if params.cutoff is None else sample
    neighbor_lists = densities.build_neighbor_lists(working_sample, params.n_neighbors or 0)
    if params.cutoff is None:
        density = densities.estimate_knn_density(working_sample, neighbor_lists)
    else:
        density = densities.estimate_kernel_density(
            sample, neighbor_lists.tree, params.cutoff, params.density == "gaussian"
        )
    parent_tree = build_parent_tree(working_sample, neighbor_lists, density.values)
    return _DecisionGraph(sample, params, neighbor_lists, density, parent_tree).assign_clusters()


def _validate_params(params: Params) -> None:
    if params.n_clusters is not None and (params.min_density is not None or params.min_delta is not None):
        raise InputError(
            t"{Option('n_clusters')} cannot be combined with {Option('min_density')} or "
            t"{Option('min_delta')}. Select the centers either by number or by thresholds."
        )
    if params.density == "neighbours" and params.cutoff is not None:
        raise InputError(
            t"{Option('cutoff')} does not apply to {Option('density', 'neighbours')}. "
            t"Omit it, or use {Option('density', 'gaussian')}."
        )


@dataclass(frozen=True)
class _DecisionGraph:
    """Densities and parents, from which any set of centers can be selected without refitting."""

    sample: Sample
    params: Params
    neighbor_lists: densities.NeighborLists
    density: densities.DensityEstimate
    parent_tree: ParentTree

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        params = replace(self.params, n_clusters=n_clusters, min_density=None, min_delta=height)
        return replace(self, params=params).assign_clusters()

    def assign_clusters(self) -> FitResult:
        sample = self.sample
        params = self.params
        density = self.density.values
        delta = sample.distance.to_metric(self.parent_tree.delta)
        parents = self._select_centers(delta)
        labels = label_forest_components(parents)
        center_indices = np.flatnonzero(parents == np.arange(len(parents)))
        for step in range(1, _N_FRAMES + 1):
            emit_frame(partial(self._make_frame, labels, center_indices, step / _N_FRAMES))
        confidence = self._compute_neighbor_agreement(labels)
        if params.halo:
            borders = compute_border_densities(
                sample, self.neighbor_lists, params.cutoff, density, self.parent_tree.rank, labels
            )
            in_halo = density < borders[labels]
            in_halo[center_indices] = False
            labels[in_halo], confidence[in_halo] = -1, 0.0
        notes: tuple[Diagnostic, ...] = ()
        if len(center_indices) < (params.n_clusters or 0):
            message = (
                t"Requested {params.n_clusters} clusters, "
                t"but there are only {len(center_indices)} distinct rows."
            )
            notes = (Diagnostic("fewer_clusters", message),)
        return FitResult(
            labels,
            confidence,
            NearestNeighborPredictor.from_sample(sample, labels, confidence, np.full(len(labels), np.inf)),
            params={**vars(params), "n_clusters": len(center_indices)},
            centers=None if sample.distance.is_precomputed else sample.points[center_indices],
            exemplars=center_indices,
            tree=self,
            pictures={"decision-graph": ()},  # plotted from `per_point`
            per_point={"density": density, "delta": delta},
            notes=notes,
        )

    def _select_centers(self, delta: FloatArray) -> IntArray:
        """Return the parents, with each center as its own parent. The densest point is always a center."""
        params = self.params
        parent_tree = self.parent_tree
        density = self.density.values
        parents = parent_tree.parent.copy()
        is_dense = density >= (params.min_density or 0)
        if params.n_clusters is not None:
            top_ranks = np.argsort(-(density * delta)[parent_tree.order], kind="stable")[: params.n_clusters]
            center_indices = parent_tree.order[top_ranks]
        elif params.min_delta is not None:
            center_indices = np.flatnonzero(is_dense & (parent_tree.delta >= params.min_delta))
        else:
            modes = select_small_sample_modes(self.sample, parent_tree.order)
            if modes is None:
                modes = merge_by_persistence(
                    self.sample, self.neighbor_lists, self.density.z_scores, parent_tree
                )
            return np.where(is_dense, modes, parents)
        parents[center_indices] = center_indices
        return parents

    def _compute_neighbor_agreement(self, labels: IntArray) -> FloatArray:
        """Return the fraction of each point's neighborhood, including itself, that has its label."""
        neighbors = self.neighbor_lists.neighbors

        def compute_block(start: int, stop: int) -> FloatArray:
            n_agreeing = np.count_nonzero(
                labels.take(neighbors[start:stop]) == labels[start:stop, None], axis=1
            )
            return np.asarray((n_agreeing + 1) / (neighbors.shape[1] + 1))

        return np.concatenate(map_blocks(compute_block, len(labels), 8192))

    def _make_frame(self, labels: IntArray, center_indices: IntArray, fraction: float) -> Frame:
        """Show the labels of the centers and of the densest `fraction` of the points."""
        is_labeled = self.parent_tree.rank < fraction * len(labels)
        is_labeled[center_indices] = True
        centers = None if self.sample.distance.is_precomputed else self.sample.points[center_indices]
        return Frame("Propagating labels", np.where(is_labeled, labels, -1), centers)


METHOD = Method(
    name="density-peaks",
    summary="Selects centers that are dense and far from denser rows; others join the nearest denser row.",
    params_class=Params,
    fit=fit,
    strengths="Separates overlapping clusters of any size or density. The decision graph shows the centers.",
    limits="A ring or a long uniform band has no single peak, so it can be split or merged with a neighbor.",
    citation="Rodriguez and Laio (2014), Clustering by fast search and find of density peaks.",
    metrics=METRICS,
    pictures=("decision-graph",),
)

"""ISO-SPLIT (Magland and Barnett, 2015): unimodal clusters separated by low-density hyperplanes.

The points are over-segmented into parcels. Neighboring parcels are projected on their discriminant direction
and tested for a density dip. Without a dip they merge; with one, their boundary moves to it. This repeats
until nothing merges, so neither the number of clusters nor a scale is needed.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from covey.methods.core import FitResult, Method, NearestNeighborPredictor
from covey.methods.core.outliers import OutlierSplit
from covey.methods.isosplit.agglomeration import ParcelMerger
from covey.methods.isosplit.observations import Observations, draw_observations
from covey.methods.isosplit.pair_tests import compute_pair_dip
from covey.methods.isosplit.parameter_selection import (
    DEFAULT_N_PARCELS,
    label_small_clusters,
    select_n_parcels,
)
from covey.methods.isosplit.parameters import Params
from covey.methods.isosplit.parcels import split_into_parcels
from covey.runtime import FloatArray, Frame, IntArray, emit_frame
from covey.spatial.knn import find_exact_neighbors
from covey.stats.dip import DipResult, compute_dip
from covey.stats.effective_weights import estimate_observation_counts
from covey.stats.moments import compute_group_moments
from covey.stats.quantization import jitter_uninformative_columns
from covey.stats.sample import Sample


def fit(sample: Sample, params: Params) -> FitResult:
    """Outliers would dominate the covariance of their parcel, so they are assigned after the fit."""
    split = OutlierSplit.from_sample(sample, estimate_observation_counts(sample.points, sample.weights))
    inlier_fit = split.fit_inliers(partial(_fit_inliers, params=params))
    if not split.has_outliers:
        return inlier_fit
    labels = np.full(len(sample.weights), -1)
    confidence = np.zeros(len(sample.weights))
    labels[split.inlier_indices], confidence[split.inlier_indices] = inlier_fit.labels, inlier_fit.confidence
    for members in split.find_remote_clusters(lambda remote_sample: fit(remote_sample, params).labels):
        if max(len(members), sample.weights[members].sum()) >= params.min_cluster_size:
            labels[members] = labels.max() + 1
            confidence[members] = 1.0
    is_unassigned = labels < 0
    if is_unassigned.any():
        neighbors = find_exact_neighbors(sample.points[~is_unassigned], sample.points[is_unassigned], 1)
        labels[is_unassigned] = labels[~is_unassigned][neighbors.indices[:, 0]]
    return replace(
        _build_result(sample, labels, confidence, inlier_fit.params["n_parcels"]),
        pictures=inlier_fit.pictures,
    )


def _fit_inliers(sample: Sample, params: Params) -> FitResult:
    labels = label_small_clusters(sample, params)
    if labels is not None:
        result = _build_result(sample, labels, np.ones(len(labels)), params.n_parcels or DEFAULT_N_PARCELS)
        return replace(result, pictures={"dip": partial(_compute_nearest_pair_dip, sample.points, labels)})
    rng = np.random.default_rng(params.random_state)
    observations = draw_observations(jitter_uninformative_columns(sample), rng)
    n_observations = observations.columns.shape[1]
    n_parcels, merger = select_n_parcels(params, partial(run_isosplit, observations, params=params))
    parcel_of_point = merger.compute_labels()[observations.observation_of_point]
    labels = (np.cumsum(np.bincount(parcel_of_point) > 0) - 1)[parcel_of_point]
    confidence = _compute_margins(merger, n_observations)[observations.observation_of_point]
    pictures = {"dip": partial(_compute_weakest_dip, merger)} if n_observations > 1 else {}
    return replace(_build_result(sample, labels, confidence, n_parcels), pictures=pictures)


def _compute_nearest_pair_dip(points: FloatArray, labels: IntArray) -> DipResult:
    centroids = np.array([points[labels == label].mean(axis=0) for label in range(int(labels.max()) + 1)])
    neighbors = find_exact_neighbors(centroids, None, 2)
    pair = neighbors.indices[neighbors.distances[:, 1].argmin()]
    direction = (centroids[pair[1]] - centroids[pair[0]]) / (neighbors.distances[:, 1].min() or 1)
    return compute_dip(points[np.isin(labels, pair)] @ direction)


def _build_result(sample: Sample, labels: IntArray, confidence: FloatArray, n_parcels: int) -> FitResult:
    return FitResult(
        labels,
        confidence,
        NearestNeighborPredictor.from_sample(sample, labels, confidence, np.full(len(labels), np.inf)),
        {"n_parcels": n_parcels},
        centers=compute_group_moments(
            sample.points, sample.weights, labels, int(labels.max()) + 1, diagonal=True
        ).means,
    )


def run_isosplit(observations: Observations, n_parcels: int, params: Params) -> ParcelMerger:
    """Split the observations into parcels, then merge the parcels and refine their boundaries."""
    min_size = params.min_cluster_size
    merger = ParcelMerger(
        split_into_parcels(observations.columns, n_parcels, min_size), params.dip_threshold, min_size
    )

    def emit_labels(stage: str) -> None:
        emit_frame(lambda: Frame(stage, merger.compute_labels()[observations.observation_of_point]))

    emit_labels("Initial parcels")
    merger.merge_parcels(partial(emit_labels, "Merging parcels and refining boundaries"))
    return merger


def _compute_margins(merger: ParcelMerger, n_observations: int) -> FloatArray:
    """Return each observation's margin: 0 on a boundary, and 1 if as far from all as its centroid."""
    margins = np.empty(n_observations)
    parcels = merger.parcels
    boundaries = merger.collect_boundaries()
    for parcel in merger.active_parcels:
        adjacent = (boundaries.pairs == parcel).nonzero()[0]
        directions, cuts = boundaries.direction[adjacent], boundaries.cut[adjacent, None]
        centroid_margins = directions @ parcels.mean[parcel, :, None] - cuts
        relative_margins = (directions @ parcels.get_coordinates(parcel) - cuts) / np.where(
            centroid_margins, centroid_margins, np.inf
        )
        margins[parcels.get_members(parcel)] = relative_margins.min(axis=0, initial=1)
    return np.maximum(margins, 0)


def _compute_weakest_dip(merger: ParcelMerger) -> DipResult:
    """Return the dip test of the least separated pair, or of a single cluster along its principal axis."""
    parcels = merger.parcels
    boundaries = merger.collect_boundaries()
    if len(merger.active_parcels) == 1:
        [parcel] = merger.active_parcels
        return compute_dip(
            np.linalg.eigh(parcels.covariance[parcel])[1][:, -1] @ parcels.get_coordinates(parcel)
        )
    if len(boundaries.score):
        left, right = boundaries.pairs[boundaries.score.argmin()]
    else:
        left, right = merger.find_nearest_pair()
    return compute_pair_dip(parcels, left, right)


METHOD = Method(
    name="isosplit",
    summary="Separates clusters only where a statistical test finds a density dip between them.",
    params_class=Params,
    fit=fit,
    strengths="Needs no number of clusters or scale. Clusters can be elongated, skewed and unequal in size.",
    limits="Boundaries are linear, so curved or nested shapes are split. Very small clusters can be missed.",
    citation="Magland and Barnett (2015), Unimodal clustering using isotonic regression: ISO-SPLIT.",
    pictures=("dip",),
)

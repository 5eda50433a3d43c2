"""Propagate a candidate partition of the selector's subsample to every point."""

from dataclasses import replace

import numpy as np

from covey.methods.auto.anchors import (
    MAX_DISTANCE_FACTOR,
    add_separating_axes,
    build_anchors,
    compute_group_noise_radii,
)
from covey.methods.core import FitResult
from covey.methods.core.outliers import OutlierSplit
from covey.methods.selection.space import SelectionSubsample, smooth_points
from covey.runtime import FloatArray, IntArray


def propagate_candidate(
    split: OutlierSplit,
    subsample: SelectionSubsample,
    labels: IntArray,
    confidence: FloatArray,
    remote_clusters: list[IntArray],
    assign_noise: bool,
) -> FitResult:
    """Give each point the label of its nearest anchor. `labels` and `confidence` follow `subsample`.

    In many dimensions the nearest row is a poor guide, so the anchors include each row's mean over its
    neighbors in the same cluster. Those are nearer to a new row than any single row is.
    """
    points, space = split.sample.points, subsample.space
    distinct, first_copies = np.unique(subsample.source_indices, return_index=True)
    # The remote clusters come first, so that they take precedence.
    remote_points = [points[members] for members in remote_clusters]
    projection = add_separating_axes(subsample.projection, 1.0, [rows.mean(axis=0) for rows in remote_points])
    anchors = build_anchors(np.vstack([*remote_points, points[split.inlier_indices[distinct]]]), projection)
    sizes = [len(members) for members in remote_clusters]
    remote_anchors, row_anchors = np.split(anchors.points, [sum(sizes)])
    coordinates = row_anchors[np.searchsorted(distinct, subsample.source_indices)]
    mean_anchors = _average_within_clusters(subsample, coordinates, labels)[first_copies]
    if subsample.is_diffuse and len(distinct) < len(split.inlier_indices) / 2:
        # Hardly any point is nearest to a row, and omitting them halves the search.
        coordinate_blocks, indices = [mean_anchors], first_copies
    else:
        coordinate_blocks, indices = [row_anchors, mean_anchors], np.tile(first_copies, 2)
    radii = np.maximum(space.distances[indices, -1], np.median(space.distances[:, -1]))
    max_distances = np.append(compute_group_noise_radii(remote_anchors, sizes), MAX_DISTANCE_FACTOR * radii)
    remote_labels = labels.max() + 1 + np.repeat(np.arange(len(sizes)), sizes)
    predictor = replace(
        anchors,
        points=np.vstack([remote_anchors, *coordinate_blocks]),
        labels=np.append(remote_labels, labels[indices]),
        confidence=np.append(np.ones(sum(sizes)), confidence[indices]),
        max_distance=np.full(len(max_distances), np.inf) if assign_noise else max_distances,
    )
    nearest = predictor.query_nearest(points)
    predictor = predictor.drop_empty_clusters(nearest)
    point_labels, point_confidence, _ = predictor.assign_from_neighbors(nearest)
    return FitResult(point_labels, point_confidence, predictor)


def _average_within_clusters(
    subsample: SelectionSubsample, coordinates: FloatArray, labels: IntArray
) -> FloatArray:
    from scipy.sparse import eye_array

    adjacency = subsample.space.adjacency.tocoo(copy=True)
    adjacency.data *= labels[adjacency.row] == labels[adjacency.col]
    return smooth_points(coordinates, adjacency.tocsr() + eye_array(len(labels)), 1)

"""The decision boundaries between regions, if they were the components of a Gaussian mixture."""

import numpy as np

from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.auto.region_shapes import RegionShapes
from covey.methods.core.mlp import apply_sigmoid
from covey.runtime import FloatArray, IntArray

EM_STEPS = 4


def compute_mixture_log_odds(
    points: FloatArray, shapes: RegionShapes, candidates: IntArray, weights: FloatArray
) -> FloatArray:
    """Each point's log odds of its first candidate region against its second, after `EM_STEPS` of EM.

    `candidates` has shape (2, n). A region's own moments are biased, because its boundary truncates its tail.
    """
    n, d = points.shape
    region_count = len(shapes.sizes)
    # A Gaussian's log density is linear in these sufficient statistics.
    terms = np.column_stack([np.ones(n), points, _compute_outer_products(points).reshape(n, -1)])
    sizes, centers, covariances = shapes.sizes, shapes.centers, shapes.covariances
    for step in range(EM_STEPS + 1):
        precisions = np.linalg.inv(covariances)
        linear = np.einsum("kij,kj->ki", precisions, centers)
        constant = np.log(sizes) - (np.linalg.slogdet(covariances)[1] + (linear * centers).sum(axis=1)) / 2
        coefficients = np.column_stack([constant, linear, -precisions.reshape(region_count, -1) / 2])
        log_odds: FloatArray = np.einsum(
            "pt,pt->p", terms, coefficients[candidates[0]] - coefficients[candidates[1]]
        )
        if step == EM_STEPS:
            break
        first_weights = apply_sigmoid(log_odds) * weights
        first_sums, second_sums = (
            GroupedStatistics.from_fields({"terms": terms * responsibilities[:, None]}, {}).aggregate_groups(
                candidate, region_count
            )["terms"]
            for candidate, responsibilities in zip(
                candidates, (first_weights, weights - first_weights), strict=True
            )
        )
        sums = first_sums + second_sums
        # The region's initial moments are a prior, which keeps an empty component from collapsing.
        sizes = sums[:, 0] + 1
        centers = (sums[:, 1 : d + 1] + shapes.centers) / sizes[:, None]
        second_moments = (
            sums[:, d + 1 :].reshape(-1, d, d)
            + d * shapes.covariances
            + _compute_outer_products(shapes.centers)
        )
        covariances = second_moments / sizes[:, None, None] - _compute_outer_products(centers)
    return log_odds


def _compute_outer_products(rows: FloatArray) -> FloatArray:
    return rows[:, :, None] * rows[:, None, :]

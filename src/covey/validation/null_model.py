"""The null distribution of separation: k-means partitions of reference data without clusters.

The draws alternate between a uniform box and a Gaussian, with the data's standard deviation along each
principal axis. The uniform distribution is the least favorable unimodal one: it has the deepest random dips.
"""

from dataclasses import replace

import numpy as np

from covey.runtime import FloatArray, map_blocks
from covey.validation.evaluation_sample import EvaluationSample, make_validation_rng
from covey.validation.separation import measure_sample_separations
from covey.validation.stability import try_fit_predict

N_NULL_DRAWS = 19  # exceeding all of them gives p = 0.05
_MAX_ROWS = 1200
_MAX_CLUSTERS = 20
_MAX_TESTED_CLUSTERS = 4
_ROWS_PER_CLUSTER = 200


def simulate_null_separation(sample: EvaluationSample, n_clusters: int, seed: int) -> FloatArray:
    """The mean separation in each draw. Beyond `_MAX_CLUSTERS`, it simulates fewer clusters of equal size."""
    n_null_clusters = int(np.clip(n_clusters, 2, _MAX_CLUSTERS))
    n_rows = min(_MAX_ROWS, len(sample.labels) * n_null_clusters // max(n_clusters, 2))
    sample = sample.take_rows(slice(n_rows))

    def simulate_draw(draw_index: int, _: int) -> float:
        rng = make_validation_rng(seed, draw_index + 1)
        null_sample = _draw_null_sample(sample, rng, is_uniform=draw_index % 2 == 0)
        labels = try_fit_predict("kmeans", null_sample.points, n_clusters=n_null_clusters)
        if labels is None:
            return 0.0
        sizes = np.bincount(labels)[:_MAX_TESTED_CLUSTERS]
        null_sample = replace(null_sample, labels=labels)
        separations = measure_sample_separations(null_sample, np.arange(len(sizes)), _ROWS_PER_CLUSTER)
        return float(np.average([separation.depth for separation in separations], weights=sizes))

    return np.array(
        map_blocks(simulate_draw, N_NULL_DRAWS, 1, stage="Simulating the null model", uses_blas=True)
    )


def _draw_null_sample(
    sample: EvaluationSample, rng: np.random.Generator, *, is_uniform: bool
) -> EvaluationSample:
    """Redraw the continuous columns, and permute each categorical column independently."""
    shape = sample.continuous.shape
    standardized = rng.uniform(-(3**0.5), 3**0.5, shape) if is_uniform else rng.normal(size=shape)
    return replace(
        sample,
        continuous=standardized * sample.continuous.std(axis=0),
        categorical=rng.permuted(sample.categorical, axis=0),
    )

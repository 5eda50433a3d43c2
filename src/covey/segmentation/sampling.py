"""Weighted samples of the prepared rows, which do not depend on the order of those rows."""

from typing import NamedTuple, Self

import numpy as np

from covey.methods.centroids.coreset import resample_stratified
from covey.pipeline.dataset import PreparedData
from covey.runtime import FloatArray, IntArray
from covey.spatial.unique_rows import find_unique_rows

REFIT_FRACTION = 0.8


class RowSample(NamedTuple):
    """Distinct rows, sorted by value."""

    indices: IntArray  # into the prepared points
    weights: FloatArray  # positive; they sum to the number of rows
    row_counts: IntArray  # how many rows each stands for

    @classmethod
    def from_prepared(cls, prepared: PreparedData) -> Self:
        features, row_weights = prepared.features, prepared.compute_fit_weights()
        indices, inverse = find_unique_rows(features.points)
        if features.incomplete is not None:  # rows that only imputation made equal stay distinct
            patterns = np.zeros(len(inverse))
            hash_factors = np.random.default_rng(0).integers(1, 2**32, features.incomplete.shape[1])
            patterns[features.imputed_mask] = (hash_factors * np.isnan(features.incomplete)).sum(axis=1)
            indices, inverse = find_unique_rows(np.column_stack([inverse, patterns]))
        weights = np.bincount(inverse, row_weights).astype(np.float64)
        row_counts = np.bincount(inverse if row_weights is None else inverse[row_weights > 0])
        kept = np.flatnonzero(weights)
        return cls(indices[kept], weights[kept] * (row_counts.sum() / weights.sum()), row_counts[kept])

    def limit_size(self, size: int, rng: np.random.Generator) -> RowSample:
        if len(self.indices) <= size:
            return self
        drawn, counts = resample_stratified(self.weights, size, rng)
        return RowSample(self.indices[drawn], counts, counts.astype(np.int64))

    def draw_subsample(self, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
        """Keep each row with the probability `REFIT_FRACTION`. Returns sample indices and weights."""
        while not (kept_counts := rng.binomial(self.row_counts, REFIT_FRACTION)).any():
            pass
        kept = np.flatnonzero(kept_counts)
        return kept, (self.weights * kept_counts / self.row_counts)[kept]

"""Detecting traits that repeat each other, because their columns are duplicates or strongly correlated."""

from collections.abc import Iterable, Mapping

import numpy as np

from covey.runtime import FloatArray

type FeatureKey = tuple[str, int | None]  # a column's name, and a category's code or None for its numbers

_MIN_REDUNDANT_CORRELATION = 0.85


class RedundancyTest:
    """Compares numeric columns by Spearman's correlation, and categories by that of their indicators."""

    def __init__(self, values_by_column: Mapping[str, FloatArray]) -> None:
        self._values_by_column = values_by_column
        self._vectors: dict[FeatureKey, FloatArray] = {}
        self._correlations: dict[tuple[FeatureKey, FeatureKey], float] = {}

    def is_redundant(self, key: FeatureKey, selected_keys: Iterable[FeatureKey]) -> bool:
        return any(
            abs(self._compute_correlation(key, other)) >= _MIN_REDUNDANT_CORRELATION
            for other in selected_keys
            if (key[1] is None) == (other[1] is None)
        )

    def _compute_correlation(self, first: FeatureKey, second: FeatureKey) -> float:
        """Over the rows that have both values."""
        if (first, second) not in self._correlations:
            pair = np.array([self._get_vector(first), self._get_vector(second)])
            pair = pair.compress(~np.isnan(pair).any(axis=0), axis=1)
            pair -= pair.sum(axis=1, keepdims=True) / max(pair.shape[1], 1)
            (first_norm, product), (_, second_norm) = pair @ pair.T
            self._correlations[first, second] = product and product / np.sqrt(first_norm * second_norm)
        return self._correlations[first, second]

    def _get_vector(self, key: FeatureKey) -> FloatArray:
        if key not in self._vectors:
            name, code = key
            values = self._values_by_column[name]
            if code is None:
                _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
                scores = (counts.cumsum() - counts / 2)[inverse]
            else:
                scores = values == code
            self._vectors[key] = np.where(np.isnan(values), np.nan, scores)
        return self._vectors[key]

"""A method whose sample may have missing values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.methods.core import Method, Sample
from covey.spatial.distances import Distance
from covey.spatial.sparse import Points, to_dense
from covey.stats.sample import MAX_ABS_VALUE, to_float_matrix


@dataclass(frozen=True)
class MixedDataMethod[Params](Method[Params]):
    """It models categorical variables and missing values itself, so it receives all of both."""

    def _prepare_sample(self, data: Any, sample_weight: Any, distance: Distance) -> tuple[Sample, Points]:
        rows = to_float_matrix(to_dense(data))
        if not (is_missing := np.isnan(rows)).any():
            return super()._prepare_sample(rows, sample_weight, distance)
        # NaN differs from itself, so rows are sorted and deduplicated with a placeholder.
        sample, _ = super()._prepare_sample(
            np.where(is_missing, MAX_ABS_VALUE, rows), sample_weight, distance
        )
        return replace(sample, points=rows[sample.row_of_point]), rows[sample.point_of_row < 0]

"""Validation of the `sample_weight` argument."""

from typing import Any

import numpy as np

from covey.diagnostics import RowNumber
from covey.exceptions import InputError
from covey.runtime import FloatArray

_MAX_WEIGHT = 1e100


def validate_sample_weights(weights: Any, n_rows: int) -> FloatArray | None:
    if weights is None:
        return None
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Weights must be numbers ({error}).") from None
    if values.shape != (n_rows,):
        raise InputError(f"Expected one weight for each of the {n_rows} rows; got the shape {values.shape}.")
    is_invalid = ~np.isfinite(values) | (values < 0)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            t"Row {RowNumber.from_index(row)} has the weight {values[row]}. "
            t"Weights must be finite and not negative."
        )
    if values.max() > _MAX_WEIGHT:
        row = int(values.argmax())
        raise InputError(
            t"Row {RowNumber.from_index(row)} weighs more than {_MAX_WEIGHT:g}. Rescale the weights."
        )
    if not values.any():
        raise InputError("Every weight is zero. At least one row needs a positive weight.")
    return values

"""The `transform` option: replacing each row by its Fourier magnitudes, or by a user function's output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.runtime import FloatArray, make_unknown_name_error
from covey.stats.sample import validate_points

type TransformFunction = Callable[[FloatArray], Any]

_PROBE_ROW_COUNT = 2  # rows


class BatchDependenceError(InputError):
    """The transform's output for a row depends on the other rows that it is given."""


@dataclass(frozen=True, eq=False)
class FeatureTransform:
    function: TransformFunction | None  # None for Fourier magnitudes
    n_features: int  # of the output
    probe: tuple[FloatArray, FloatArray] | None = None  # a few fitted rows, and their features

    @classmethod
    def fit_transform(
        cls, transform: str | TransformFunction, rows: FloatArray
    ) -> tuple[FeatureTransform, FloatArray]:
        if isinstance(transform, str):
            return cls.make_fourier(rows.shape[1]), _compute_fourier_magnitudes(rows)
        features = _call_transform(transform, rows)
        probe = (rows[:_PROBE_ROW_COUNT].copy(), features[:_PROBE_ROW_COUNT].copy())
        return cls(transform, features.shape[1], probe), features

    @classmethod
    def make_fourier(cls, length: int) -> FeatureTransform:
        return cls(None, length // 2 + 1)

    @property
    def feature_names(self) -> tuple[str, ...]:
        if self.function is None:
            return tuple(f"frequency {cycles}" for cycles in range(self.n_features))
        return tuple(f"feature {number}" for number in range(1, self.n_features + 1))

    @property
    def note(self) -> Diagnostic:
        if self.function is None:
            message = f"Treated each row as a signal, and used its {self.n_features:,} Fourier magnitudes."
        else:
            message = (
                f"Used the output of {getattr(self.function, '__name__', 'the transform')} for each row."
            )
        return Diagnostic("rows_transformed", message)

    def transform(self, rows: FloatArray) -> FloatArray:
        """Transform new rows. The probe rows are included, to detect a function that refits per batch."""
        if self.function is None or self.probe is None:
            return _compute_fourier_magnitudes(rows)
        probe_rows, expected_features = self.probe
        features = _call_transform(self.function, np.vstack([probe_rows, rows]))
        probe_features = features[: len(probe_rows)]
        tolerance = 1e-4 * np.abs(expected_features).max()
        has_same_shape = probe_features.shape == expected_features.shape
        if not has_same_shape or not np.allclose(probe_features, expected_features, rtol=0, atol=tolerance):
            raise BatchDependenceError(
                "The transform's output for a row depends on the other rows, so it cannot be applied to "
                "new rows. Pass a row-wise function, such as a fitted scaler's transform."
            )
        return features[len(probe_rows) :]


def validate_transform(transform: Any) -> None:
    if not callable(transform) and not (isinstance(transform, str) and transform == "fourier"):
        error = make_unknown_name_error("transform", transform, ["fourier"])
        raise InputError(t"{error.diagnostic} In Python it may also be a function.")


def _compute_fourier_magnitudes(signals: FloatArray) -> FloatArray:
    return np.abs(np.fft.rfft(signals))


def _call_transform(function: TransformFunction, rows: FloatArray) -> FloatArray:
    output = function(rows.copy())  # the rows may be the user's own array
    try:
        features: FloatArray = validate_points(output)
    except ValueError as error:
        raise InputError(f"Invalid output of the transform: {error}") from None
    if len(features) != len(rows):
        raise InputError(
            f"The transform was given {len(rows):,} rows and returned {len(features):,}. "
            "It must take an array of rows, and return a row for each."
        )
    return features

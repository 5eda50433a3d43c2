"""The preprocessor of single cells: counts to principal components, then the steps for any array."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey.embeddings.reduction import make_axis_names
from covey.exceptions import InputError
from covey.preprocessing.fitting import fit_preprocessor
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import BoolArray, FloatArray
from covey.single_cell.count_preprocessor import CountPreprocessor
from covey.single_cell.matrix import ExpressionMatrix
from covey.single_cell.pca import ReducedCells

# Part of the saved-file format: where the count preprocessor's state is stored.
_SETTINGS_KEY = "cells"
_ARRAY_PREFIX = "cells_"


@dataclass(frozen=True, eq=False)
class SingleCellPreprocessor(Preprocessor):
    count_preprocessor: CountPreprocessor = field(kw_only=True)

    @classmethod
    def from_preprocessor(
        cls, base: Preprocessor, count_preprocessor: CountPreprocessor
    ) -> SingleCellPreprocessor:
        base_fields = {name: getattr(base, name) for name in Preprocessor.__dataclass_fields__}
        return cls(**base_fields, count_preprocessor=count_preprocessor)

    @property
    def format_version(self) -> int:
        return 2

    def transform(self, data: Any) -> FeatureMatrix:
        """Transform new cells, given as a `CellTable`."""
        if not isinstance(getattr(data, "matrix", None), ExpressionMatrix):
            raise InputError(
                "These clusters are of single cells, whose genes are matched by name. "
                "Pass an AnnData, an .h5ad file, a 10x .h5 file or a 10x directory."
            )
        points, usable_mask = self.count_preprocessor.transform(data.matrix)
        return _expand_usable_mask(self.transform_encoded(points), usable_mask)

    def to_serialized(self) -> tuple[dict[str, Any], dict[str, FloatArray]]:
        settings, arrays = super().to_serialized()
        count_settings, count_arrays = self.count_preprocessor.to_serialized()
        prefixed_arrays = {_ARRAY_PREFIX + key: array for key, array in count_arrays.items()}
        return settings | {_SETTINGS_KEY: count_settings}, arrays | prefixed_arrays


def restore_preprocessor(settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> Preprocessor:
    """The inverse of `to_serialized`, for a `Preprocessor` or a `SingleCellPreprocessor`."""
    base = Preprocessor.from_serialized(settings, arrays)
    if _SETTINGS_KEY not in settings:
        return base
    count_arrays = {
        key.removeprefix(_ARRAY_PREFIX): array.astype(np.float64)
        for key, array in arrays.items()
        if key.startswith(_ARRAY_PREFIX)
    }
    count_preprocessor = CountPreprocessor.from_serialized(settings[_SETTINGS_KEY], count_arrays)
    if len(count_preprocessor.components.axes) != base.encoder.n_features:
        raise InputError("its number of principal components differs from its number of features")
    return SingleCellPreprocessor.from_preprocessor(base, count_preprocessor)


def preprocess_components(
    reduced: ReducedCells, **options: Any
) -> tuple[SingleCellPreprocessor, FeatureMatrix]:
    """Preprocess the principal components as an array. `options` are passed to `fit_preprocessor`."""
    base, features = fit_preprocessor(reduced.points, **options)
    encoder = replace(base.encoder, numeric_columns=make_axis_names("pca", reduced.points.shape[1]))
    base = replace(base, encoder=encoder, array_width=None, notes=(*reduced.notes, *base.notes))
    preprocessor = SingleCellPreprocessor.from_preprocessor(base, reduced.count_preprocessor)
    return preprocessor, _expand_usable_mask(features, reduced.usable_mask)


def _expand_usable_mask(features: FeatureMatrix, is_non_empty: BoolArray) -> FeatureMatrix:
    """Convert `features.usable_mask` from a mask over the non-empty cells to one over all cells."""
    usable_mask = is_non_empty.copy()
    usable_mask[is_non_empty] = features.usable_mask
    return replace(features, usable_mask=usable_mask)

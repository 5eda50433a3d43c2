"""An array or a sparse matrix, which is used as given."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import ReadOptions
from covey.preprocessing.array_validation import to_feature_matrix
from covey.runtime import FloatArray


@dataclass(frozen=True, eq=False)
class ArrayDataset(Dataset):
    array: Any  # any array-like; preprocessing validates it

    kind_name = "an array"

    @classmethod
    def can_load(cls, data: object) -> bool:
        return True

    @classmethod
    def from_input(cls, data: Any, options: ReadOptions) -> Self:
        reject_layer(options)
        for name in options.to_file_keywords():
            raise InputError(t"{Option(name)} is for reading files, and this is an array. Omit it.")
        return cls(data)

    @property
    def name(self) -> str:
        return "the array"

    @property
    def rows(self) -> Any:
        return self.array

    @property
    def row_count(self) -> int | None:
        return count_rows(self.array)

    @property
    def matrix(self) -> FloatArray:
        return convert_to_matrix(self.array)

    def drop_rows(self) -> Self:
        return type(self)(())


def count_rows(array_like: object) -> int | None:
    """None if `array_like` has neither a length nor a shape."""
    if isinstance(array_like, list | tuple | range):
        return len(array_like)
    return next(iter(getattr(array_like, "shape", ())), None)


def convert_to_matrix(array: Any) -> FloatArray:
    if type(array) is np.ndarray and array.ndim == 2 and array.dtype == np.float32:
        return array  # embeddings are usually float32, and a float64 copy would double their size
    return to_feature_matrix(array)  # type: ignore[no-any-return, unused-ignore]


def reject_layer(options: ReadOptions) -> None:
    if options.layer is not None:
        raise InputError(t"{Option('layer')} is for single cells. Omit it.")

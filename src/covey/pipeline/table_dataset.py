"""A file or a data frame, whose columns are selected, encoded and scaled before clustering."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from covey.diagnostics import Message
from covey.io import Table, is_table_source, read_table
from covey.pipeline.array_dataset import convert_to_matrix, reject_layer
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import ReadOptions
from covey.runtime import FloatArray, report_progress
from covey.stats.index_alignment import get_index


@dataclass(frozen=True, eq=False)
class TableDataset(Dataset):
    source: Table

    kind_name = "a table"

    @classmethod
    def can_load(cls, data: object) -> bool:
        return is_table_source(data)

    @classmethod
    def from_input(cls, data: Any, options: ReadOptions) -> Self:
        reject_layer(options)
        report_progress("Reading")
        return cls(
            read_table(data, decimal_by_separator=options.decimal_by_separator, **options.to_file_keywords())
        )

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def rows(self) -> Table:
        return self.source

    @property
    def row_count(self) -> int:
        return len(self.source)

    @property
    def table(self) -> Table:
        return self.source

    @property
    def matrix(self) -> FloatArray | None:
        """The array of a .npy file."""
        return None if self.source.array is None else convert_to_matrix(self.source.array)

    @property
    def index(self) -> Any:
        return get_index(self.source.pandas_frame)

    @property
    def column_names(self) -> Sequence[str]:
        return self.source.values.columns

    @property
    def input_paths(self) -> Sequence[Path]:
        return () if self.source.path is None else (self.source.path,)

    @property
    def notes(self) -> Sequence[Message]:
        return self.source.notes

    def drop_rows(self) -> Self:
        return type(self)(Table(self.source.values.clear(), self.source.raw_cells.clear(), self.name))

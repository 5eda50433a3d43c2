"""An input table, stored twice: as parsed values for computation, and as raw cells for output."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.diagnostics import Diagnostic
from covey.formatting import format_list
from covey.io.column_names import resolve_column_name
from covey.runtime import FloatArray

if TYPE_CHECKING:
    import polars as pl

    from covey.io.sheet_metadata import SheetMetadata
    from covey.io.units import ColumnUnit

type StyledCell = tuple[Any, str | int | None]  # a value for a workbook, and its number format


@dataclass(frozen=True, eq=False)
class Table:
    values: pl.DataFrame  # parsed, with nulls for missing values and a unique name for each column
    # The same rows and columns, unparsed: strings from delimited text, and else the declared types, in which
    # an Enum is an ordered categorical.
    raw_cells: pl.DataFrame
    name: str = "the table"
    path: Path | None = None
    header: tuple[str, ...] | None = None  # verbatim, with blank and repeated names; None if absent
    separator: str | None = None  # of a text file
    decimal: str = "."
    encoding: str = "utf-8"  # of a text file
    has_bom: bool = False
    notes: tuple[Diagnostic, ...] = ()  # what the reader skipped or assumed
    index_columns: tuple[str, ...] = ()  # the columns that were a pandas index
    pandas_frame: Any = None  # the input, if it was a pandas frame
    array: Any = None  # of a .npy file, which is used without preprocessing
    # Loads a workbook's stored values and number formats.
    load_styled_rows: Callable[[], Iterable[list[StyledCell]] | None] | None = None
    sheet_metadata: Callable[[], SheetMetadata] | None = None  # a workbook's, with the header as row 0
    is_delimited: bool = False  # from a text file, whose cells are untyped and written back verbatim
    declares_types: bool = False  # whether the dtypes of `raw_cells` are the user's choice
    mixed_columns: tuple[str, ...] = ()  # a workbook's numeric columns that also hold text such as NA
    uncomputed_columns: tuple[str, ...] = ()  # a workbook's columns that have formulas with no stored values
    pandas_metadata: str | None = None  # of a Parquet file or an Arrow table that pandas or Dask wrote
    units: Mapping[str, ColumnUnit] = field(default_factory=dict)  # of the columns of `values` that have one
    text: bytes | None = None  # UTF-8 content of a text file that may be an irregular edge list
    header_line: int | None = None  # the `header` option; 0 for no header

    def __len__(self) -> int:
        return self.values.height

    def get_column(self, name: str) -> pl.Series:
        return self._column_by_name[resolve_column_name(name, self._column_by_name)]

    @cached_property
    def _column_by_name(self) -> dict[str, pl.Series]:
        return self.values.to_dict()

    @cached_property
    def vector_columns(self) -> dict[str, pl.Series]:
        """The columns in which each cell is a vector, such as an embedding, as arrays of one length."""
        from covey.io.vector_columns import to_vector_column

        candidates = (
            (series.name, to_vector_column(series)) for series in self.values if not series.dtype.is_numeric()
        )
        return {name: vectors for name, vectors in candidates if vectors is not None}

    def get_element_names(self, name: str) -> list[str]:
        """Return `name[0]`, `name[1]`, ... for a vector column, and `[name]` for any other."""
        if name not in self.vector_columns:
            return [name]
        return [f"{name}[{index}]" for index in range(self.vector_columns[name].dtype.size)]  # type: ignore[attr-defined]

    def expand_vectors(self, names: Iterable[str]) -> Table:
        """Return the table with an added value column for each element of the vector columns `names`."""
        import polars as pl

        frames = [
            pl.DataFrame(self.vector_columns[name].to_numpy(), self.get_element_names(name), orient="row")
            for name in names
        ]
        return replace(
            self, values=self.values.with_columns(element for frame in frames for element in frame)
        )

    def get_label_column(self, name: str) -> pl.Series:
        """Return a column of labels. Labels that differ only in letter case get their first spelling."""
        import polars as pl

        column = self.get_column(name)
        if column.dtype != pl.String:
            return column
        text = pl.first().str.strip_chars()
        return column.to_frame().select(text.first().over(text.str.to_lowercase())).to_series()

    def get_float_column(self, name: str) -> FloatArray:
        """Return a column as floats, with NaN for missing values. Raises `InputError` for other text."""
        from covey.io.number_parsing import to_float_array

        return to_float_array(self.get_column(name), self.decimal)


def describe_uncomputed(names: Iterable[str]) -> str:
    return (
        f"The formulas in {format_list(names)} have no stored values, so those cells are missing values. "
        "To compute them, open the workbook in Excel or LibreOffice and save it."
    )

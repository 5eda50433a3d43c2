"""Reading Stata, SPSS and SAS files with pyreadstat, an optional dependency."""

import io
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from covey.io.file_formats import FileFormat, make_damaged_file_error
from covey.io.format_readers import convert_frame
from covey.io.table import Table
from covey.runtime.optional_dependencies import make_missing_dependency_error

READER_NAMES = {
    FileFormat.STATA: "read_dta",
    FileFormat.SPSS: "read_sav",
    FileFormat.SPSS_PORTABLE: "read_por",
    FileFormat.SAS: "read_sas7bdat",
    FileFormat.SAS_TRANSPORT: "read_xport",
}
_ORDERED_MEASURES = ("ordinal", "scale")  # SPSS's measurement levels


def read_statistical_file(
    data: bytes, file_format: FileFormat, name: str, encoding: str | None, decimal: str | None
) -> Table:
    try:
        import pyreadstat
    except ImportError:
        raise make_missing_dependency_error(
            f"{file_format.value} files need pyreadstat", "pyreadstat"
        ) from None
    read_file = getattr(pyreadstat, READER_NAMES[file_format])
    options = {"encoding": encoding} if encoding and file_format is not FileFormat.SPSS_PORTABLE else {}
    try:
        frame, metadata = read_file(io.BytesIO(data), output_format="polars", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise make_damaged_file_error(name, file_format.value, error) from None
    labeled_columns = [
        _apply_value_labels(frame[column], labels, metadata.variable_measure.get(column) in _ORDERED_MEASURES)
        for column, labels in metadata.variable_value_labels.items()
    ]
    return convert_frame(frame.with_columns(labeled_columns), decimal, name)


def _apply_value_labels(codes: pl.Series, labels: Mapping[Any, str], is_ordered: bool) -> pl.Series:
    """Replace `codes` by categories if each has a label. A partly labeled column, such as a scale, stays."""
    used_codes = codes.drop_nulls().unique().sort().to_list()
    if not used_codes or not all(code in labels for code in used_codes):
        return codes
    label_counts = Counter(labels[code] for code in used_codes)
    categories = [
        labels[code] if label_counts[labels[code]] == 1 else f"{labels[code]} ({code})" for code in used_codes
    ]
    text = codes.replace_strict(used_codes, categories, return_dtype=pl.String)
    return text.cast(pl.Enum(categories) if is_ordered else pl.Categorical)

"""The units that a workbook's number formats give its columns: percent, a currency, or a suffix."""

import html
import io
import re
import warnings
import zipfile
from collections import Counter
from functools import cache

import polars as pl

from covey.io.units import AFFIX_PATTERN, PERCENT
from covey.runtime import IntArray

_SAMPLE_ROW_COUNT = 200  # openpyxl is slow, and a column has one format
_STYLES_PATH = "xl/styles.xml"
_FORMAT_LITERAL_PATTERN = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([$€£¥])|\[[^\]]*\]|[_*].'


def find_cell_units(
    data: bytes, sheet_name: str, cells: pl.DataFrame, row_numbers: IntArray, first_column: int
) -> dict[str, str]:
    """Return the unit symbol of each column of `cells` whose number format has one.

    row_numbers, first_column: the position of `cells` in the sheet, counted from 1.
    """
    if not len(row_numbers) or not _has_unit_formats(data):
        return {}
    import openpyxl

    first_value_rows = [column.is_not_null().arg_max() or 0 for column in cells if column.dtype.is_numeric()]
    sampled_rows = set(row_numbers[: max(first_value_rows, default=0) + _SAMPLE_ROW_COUNT].tolist())
    symbol_counts = [Counter[str | None]() for _ in range(cells.width)]
    with warnings.catch_warnings(action="ignore"):  # about parts that openpyxl does not know
        try:
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        except Exception:  # it rejects some styles that Excel accepts, and has no exception type of its own
            return {}
        rows = workbook[sheet_name].iter_rows(
            1, max(sampled_rows), first_column, first_column + cells.width - 1
        )
        for row_number, row in enumerate(rows, start=1):
            for counts, cell in zip(symbol_counts, row, strict=True):
                if row_number in sampled_rows and type(cell.value) in (int, float):
                    counts[_parse_format_unit(cell.number_format)] += 1
    symbols = (counts.most_common(1)[0][0] if counts else None for counts in symbol_counts)
    return {name: symbol for name, symbol in zip(cells.columns, symbols, strict=True) if symbol}


def _has_unit_formats(data: bytes) -> bool:
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _STYLES_PATH not in archive.namelist():
            return False
        styles = archive.read(_STYLES_PATH).decode(errors="replace")
    has_builtin_percent = re.search(r'numFmtId="(9|10)"', styles) is not None
    custom_formats = map(html.unescape, re.findall(r'formatCode="([^"]*)"', styles))
    return has_builtin_percent or any(map(_parse_format_unit, custom_formats))


@cache
def _parse_format_unit(number_format: str | None) -> str | None:
    positive_format = (number_format or "").split(";")[0]
    if PERCENT in re.sub(_FORMAT_LITERAL_PATTERN, "", positive_format):
        return PERCENT
    literal = "".join(map("".join, re.findall(_FORMAT_LITERAL_PATTERN, positive_format))).strip()
    # A quoted % is only displayed: the cell holds 25, not 0.25.
    return literal if literal != PERCENT and re.fullmatch(AFFIX_PATTERN, literal) else None

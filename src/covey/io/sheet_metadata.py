"""What fastexcel and openpyxl's streaming reader omit from an .xlsx sheet, read from the sheet's XML."""

import io
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

type CellIndex = tuple[int, int]  # row and column, from 0

_WORKBOOK_PART = "xl/workbook.xml"
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >]")
_FORMULA_WITHOUT_VALUE = re.compile(rb"f>\s*(?:</|<(?:\w+:)?v\s*(?:/>|></))")
_HIDDEN_OR_LINK = re.compile(rb"""hidden=["'](?:1|true)|hyperlink """)


@dataclass(frozen=True)
class Hyperlink:
    target: str  # empty for a link within the workbook
    location: str  # a cell reference or a URL fragment
    tooltip: str | None


@dataclass(frozen=True)
class SheetMetadata:
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    hyperlinks: dict[CellIndex, Hyperlink] = field(default_factory=dict)

    def select_cells(self, rows: dict[int, int], columns: dict[int, int]) -> SheetMetadata:
        """Keep the rows and columns that are keys of `rows` and `columns`, renumbered to their values."""
        return SheetMetadata(
            {rows[row] for row in self.hidden_rows if row in rows},
            {columns[column] for column in self.hidden_columns if column in columns},
            {
                (rows[row], columns[column]): link
                for (row, column), link in self.hyperlinks.items()
                if row in rows and column in columns
            },
        )


def read_sheet_metadata(data: bytes, sheet_name: str, row_count: int, column_count: int) -> SheetMetadata:
    """Read hidden rows, hidden columns and links. The counts bound a link, which can span a whole sheet."""
    from openpyxl.utils import range_boundaries

    metadata = SheetMetadata()
    if (archive := _open_xlsx(data)) is None:
        return metadata
    part = _find_sheet_part(archive, sheet_name)
    xml = archive.read(part)
    if not _HIDDEN_OR_LINK.search(xml):
        return metadata
    targets = _read_relationships(archive, part)
    for tag, element, row in _iter_elements(xml):
        is_hidden = element.get("hidden") in ("1", "true")
        if tag == "row" and is_hidden:
            metadata.hidden_rows.add(row)
        elif tag == "col" and is_hidden:
            last = min(int(element.attrib["max"]), column_count)
            metadata.hidden_columns.update(range(int(element.attrib["min"]) - 1, last))
        elif tag == "hyperlink":
            target = targets.get(_get_relationship_id(element), "")
            link = Hyperlink(target, element.get("location", ""), element.get("tooltip"))
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            for link_row in range((top or 1) - 1, min(bottom or row_count, row_count)):
                for column in range((left or 1) - 1, min(right or column_count, column_count)):
                    metadata.hyperlinks[link_row, column] = link
    return metadata


def find_uncomputed_formulas(data: bytes, sheet_name: str) -> dict[CellIndex, str]:
    """Return the formulas with no stored value. Libraries such as openpyxl do not compute formulas."""
    if (archive := _open_xlsx(data)) is None:
        return {}
    xml = archive.read(_find_sheet_part(archive, sheet_name))
    if not any(marker in xml for marker in (b"</f>", b":f>")) or not _FORMULA_TAG.search(xml):
        return {}
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them on opening.
    has_placeholders = b'fullCalcOnLoad="1"' in archive.read(_WORKBOOK_PART) and b"</f><v>0</v>" in xml
    if not has_placeholders and not _FORMULA_WITHOUT_VALUE.search(xml):
        return {}
    formulas = list(_iter_formulas(xml))
    are_placeholders = has_placeholders and all(value in (None, "0") for _, _, value in formulas)
    return {index: formula for index, formula, value in formulas if value is None or are_placeholders}


def find_hidden_sheets(data: bytes) -> set[str] | None:
    """Return the names of the hidden sheets, or None if `data` is not an .xlsx file."""
    if (archive := _open_xlsx(data)) is None:
        return None
    sheets = fromstring(archive.read(_WORKBOOK_PART)).iterfind("{*}sheets/{*}sheet")
    return {sheet.attrib["name"] for sheet in sheets if sheet.get("state", "visible") != "visible"}


def _iter_formulas(xml: bytes) -> Iterator[tuple[CellIndex, str, str | None]]:
    """Yield each formula's cell, text and stored value. Only a string formula can store an empty value."""
    from openpyxl.utils import coordinate_to_tuple

    for tag, element, row in _iter_elements(xml):
        if tag != "row":
            continue
        column = -1
        for cell in element:
            column = coordinate_to_tuple(cell.attrib["r"])[1] - 1 if "r" in cell.attrib else column + 1
            if (formula := cell.findtext("{*}f")) is not None:
                value = cell.findtext("{*}v")
                if not value and cell.get("t") != "str":
                    value = None
                yield (row, column), f"={formula}", value


def _iter_elements(xml: bytes) -> Iterator[tuple[str, Element, int]]:
    """Yield each element's local name, the element and the latest row index. Rows are then cleared."""
    row = -1
    for _, element in iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "row":
            row = int(float(element.get("r", row + 2))) - 1
        yield tag, element, row
        if tag == "row":
            element.clear()


def _open_xlsx(data: bytes) -> ZipFile | None:
    """Return None for .xls, .xlsb and .ods, which have no such XML."""
    if not is_zipfile(io.BytesIO(data)):
        return None
    archive = ZipFile(io.BytesIO(data))
    return archive if _WORKBOOK_PART in archive.namelist() else None


def _find_sheet_part(archive: ZipFile, sheet_name: str) -> str:
    sheets = fromstring(archive.read(_WORKBOOK_PART)).iterfind("{*}sheets/{*}sheet")
    sheet = next(element for element in sheets if element.get("name") == sheet_name)
    target = _read_relationships(archive, _WORKBOOK_PART)[_get_relationship_id(sheet)]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _read_relationships(archive: ZipFile, part: str) -> dict[str, str]:
    directory, name = posixpath.split(part)
    if (path := f"{directory}/_rels/{name}.rels") not in archive.namelist():
        return {}
    return {element.attrib["Id"]: element.attrib["Target"] for element in fromstring(archive.read(path))}


def _get_relationship_id(element: Element) -> str:
    """The attribute's namespace differs between strict and transitional files."""
    return next((value for key, value in element.attrib.items() if key.endswith("}id")), "")

"""Detecting a file's format from its content and its suffix, so that no other format is parsed as CSV."""

import io
import re
import zipfile
from enum import Enum

from covey.exceptions import InputError


class FileFormat(Enum):
    DELIMITED = "delimited text"
    WORKBOOK = "workbook"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    NPY = ".npy"
    JSON = "JSON"
    ARFF = "ARFF"
    MATRIX_MARKET = "Matrix Market"
    STATA = "Stata"
    SPSS = "SPSS"
    SPSS_PORTABLE = "SPSS portable"
    SAS = "SAS"
    SAS_TRANSPORT = "SAS transport"
    GML = "GML"
    GRAPHML = "GraphML"
    EDGE_LIST = "edge list"
    IMAGE = "image"


# In both tables, a string is the name of a format that has no reader.
_SUFFIXES: dict[FileFormat | str, str] = {
    FileFormat.WORKBOOK: ".xlsx .xlsm .xlsb .ods",  # .xls is often tab-separated text or HTML
    FileFormat.PARQUET: ".parquet .parq .pq",
    FileFormat.ARROW: ".feather .arrow .arrows .ipc",
    FileFormat.NPY: ".npy",
    FileFormat.JSON: ".json .geojson .jsonl .ndjson",
    FileFormat.ARFF: ".arff",
    FileFormat.MATRIX_MARKET: ".mtx",
    FileFormat.STATA: ".dta",
    FileFormat.SPSS: ".sav .zsav",
    FileFormat.SPSS_PORTABLE: ".por",
    FileFormat.SAS: ".sas7bdat",
    FileFormat.SAS_TRANSPORT: ".xpt",
    FileFormat.GML: ".gml",
    FileFormat.GRAPHML: ".graphml",
    FileFormat.EDGE_LIST: ".edges .edgelist",
    FileFormat.IMAGE: ".jpg .jpeg .png .gif .bmp .tif .tiff .webp .heic",
    "LIBSVM": ".libsvm .svmlight",
    "HTML": ".html .htm",
    "XML": ".xml",
    "YAML": ".yaml .yml",
    "GEXF": ".gexf",
    "Graphviz DOT": ".dot",
    "pickle": ".pkl .pickle .joblib",
    "R data": ".rds .rda .rdata",
    "dBASE": ".dbf",
    "Esri shapefile": ".shp",
    "Microsoft Access": ".mdb .accdb",
    "Microsoft Word": ".doc .docx",
    "Microsoft PowerPoint": ".ppt .pptx",
    "Apple Numbers": ".numbers",
    "ORC": ".orc",
}
_FORMAT_BY_SUFFIX = {suffix: key for key, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BINARY_SIGNATURES: dict[FileFormat | str, bytes] = {
    FileFormat.WORKBOOK: rb"\xd0\xcf\x11\xe0",
    FileFormat.PARQUET: rb"PAR1[\x00-\x08\x0e-\x1f]",
    FileFormat.ARROW: rb"ARROW1\0\0|\xff{4}",
    FileFormat.NPY: rb"\x93NUMPY",
    FileFormat.STATA: rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    FileFormat.SPSS: rb"\$FL[23]@\(#\)",
    FileFormat.SAS: rb"\0{12}\xc2\xea\x81\x60",
    FileFormat.SAS_TRANSPORT: rb"HEADER RECORD\*{7}LIB",
    FileFormat.IMAGE: rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "Feather version 1": rb"FEA1\0",
    "HDF5": rb"\x89HDF",
    "SQLite": rb"SQLite format 3\0",
    "DuckDB": rb"(?s).{8}DUCK.\0",
    "Avro": rb"Obj\x01",
    "netCDF": rb"CDF[\x01\x02\x05]",
    "FITS": rb"SIMPLE  = ",
    "FCS (flow cytometry)": rb"FCS\d\.\d {4}",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "R data": rb"RDX\d\n|X\n\0\0\0",
    "pickle": rb"\x80[\x02-\x05]",
    "PDF": rb"%PDF-",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
}
_TEXT_SIGNATURES: dict[FileFormat | str, bytes] = {
    FileFormat.MATRIX_MARKET: rb"(?i)%%MatrixMarket\s",
    FileFormat.ARFF: rb"(?i)(?:\s|%[^\n]*+)*+@relation\s",
    FileFormat.JSON: rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[',
    FileFormat.GRAPHML: rb"\s*(?:<[?!][^>]*>\s*)*<graphml\b",
    "HTML": rb"(?i)\s*<(?:!doctype html|html|table)\b",
    "XML": rb"\s*<\?xml\s",
    "LIBSVM": rb"(?:[-+0-9.]+(?: [0-9]+:[-+0-9.eE]+){2,} *\r?\n){2}",
}
_HEAD_BYTES = 65_536


def detect_file_format(data: bytes, suffix: str, name: str) -> FileFormat:
    """Detect the format from a binary signature, or else from the lower-case `suffix`.

    The result is `DELIMITED` for any other file, which `detect_text_format` examines once it is decoded.
    """
    by_content = FileFormat.WORKBOOK if is_zip_document(data) else _match_signature(data, _BINARY_SIGNATURES)
    by_suffix = _FORMAT_BY_SUFFIX.get(suffix)
    if by_content is FileFormat.WORKBOOK and isinstance(by_suffix, str):
        by_content = None  # other Office documents have the same container
    return _validate_format(by_content or by_suffix or FileFormat.DELIMITED, name)


def detect_text_format(utf8: bytes, name: str) -> FileFormat:
    return _validate_format(_match_signature(utf8, _TEXT_SIGNATURES) or FileFormat.DELIMITED, name)


def is_zip_document(data: bytes) -> bool:
    """Return whether `data` is an Office or OpenDocument file, as opposed to a ZIP archive of files."""
    if not data.startswith(b"PK\x03\x04"):
        return False
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except zipfile.BadZipFile:
        return False
    return any(name in ("[Content_Types].xml", "mimetype") or name.endswith(".iwa") for name in names)


def has_table_suffix(suffix: str) -> bool:
    file_format = _FORMAT_BY_SUFFIX.get(suffix)
    is_readable = isinstance(file_format, FileFormat) and file_format is not FileFormat.IMAGE
    return is_readable or suffix in (".csv", ".tsv", ".xls", ".data")


def make_damaged_file_error(name: str, format_name: str, cause: object = None) -> InputError:
    detail = "" if cause is None else f" ({cause})"
    return InputError(f"{name} is not a valid {format_name} file, or it is damaged{detail}. Save it again.")


def _match_signature(data: bytes, signatures: dict[FileFormat | str, bytes]) -> FileFormat | str | None:
    head = data[:_HEAD_BYTES]
    return next((key for key, signature in signatures.items() if re.match(signature, head)), None)


def _validate_format(file_format: FileFormat | str, name: str) -> FileFormat:
    if isinstance(file_format, str):
        raise InputError(
            f"Cannot read {name}: its format is {file_format}. Save it as CSV, Excel, Parquet or JSON, "
            "or load it in Python and pass the frame."
        )
    return file_format

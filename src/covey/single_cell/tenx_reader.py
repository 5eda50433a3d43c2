"""Reading 10x Cell Ranger output: an .h5 file, or a Matrix Market file with barcode and gene lists."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import make_unknown_name_error, report_progress
from covey.single_cell.block_readers import FileContentError, make_hdf5_block_reader, open_hdf5
from covey.single_cell.matrix import ExpressionMatrix, GeneMetadata
from covey.single_cell.spool import partition_by_cell

_MATRIX_FILE_PATTERN = re.compile(r"(?P<prefix>.*?)(matrix)?\.mtx(\.gz)?", re.IGNORECASE)
_BYTES_PER_READ = 2**25


def read_10x_h5(path: Path, genome: str | None) -> ExpressionMatrix:
    """Version 3 has one group, `matrix`. Version 2 has a group for each genome."""
    with open_hdf5(path) as file:
        key = _select_matrix_group(file, path.name, genome)
        group = file[key]

        def read_strings(name: str) -> list[str]:
            return list(group[name].asstr("utf-8")[:]) if name in group else []

        barcodes = read_strings("barcodes")
        genes = GeneMetadata.from_names(
            read_strings("features/name") or read_strings("gene_names"),
            ids=read_strings("features/id") or read_strings("genes") or None,
            feature_types=read_strings("features/feature_type") or None,
        )
    read_block = make_hdf5_block_reader(path, key, (len(barcodes), len(genes.names)))
    return ExpressionMatrix(path.name, barcodes, genes, read_block, source_paths=(path,))


def _select_matrix_group(file: Any, file_name: str, genome: str | None) -> str:
    keys: list[str] = [key for key, node in file.items() if hasattr(node, "keys") and "barcodes" in node]
    if not keys:
        raise FileContentError(f"{file_name} holds neither a 10x matrix nor an AnnData. Save it as .h5ad.")
    if genome is None and len(keys) > 1:
        raise FileContentError(
            t"{file_name} holds several genomes. Set {Option('layer')} to one of: {', '.join(keys)}."
        )
    if genome not in (None, *keys):
        raise FileContentError(make_unknown_name_error("layer", genome, keys).diagnostic)
    return genome or keys[0]


def find_matrix_files(directory: Path) -> list[Path]:
    """Return one Matrix Market file per sample, preferring an uncompressed file to its .gz copy."""
    paths_by_name = {
        path.name.lower().removesuffix(".gz"): path
        for path in sorted(directory.iterdir(), reverse=True)
        if _MATRIX_FILE_PATTERN.fullmatch(path.name) and not path.name.startswith(".")
    }
    return sorted(paths_by_name.values())


def find_companion_files(matrix_path: Path) -> tuple[Path, Path] | None:
    """Return the barcode and gene lists whose names have the same prefix as the matrix file's."""
    match = _MATRIX_FILE_PATTERN.fullmatch(matrix_path.name)
    if not match or not matrix_path.is_file():
        return None
    prefix = match["prefix"].lower()
    paths_by_name = {path.name.lower(): path for path in matrix_path.parent.iterdir()}

    def find_tsv(*stems: str) -> Path | None:
        names = (f"{prefix}{stem}{suffix}" for stem in stems for suffix in (".tsv", ".tsv.gz"))
        return next((paths_by_name[name] for name in names if name in paths_by_name), None)

    barcodes_path, genes_path = find_tsv("barcodes"), find_tsv("features", "genes")
    return (barcodes_path, genes_path) if barcodes_path and genes_path else None


def read_10x_directory(directory: Path) -> ExpressionMatrix:
    matrix_paths = find_matrix_files(directory)
    if len(matrix_paths) > 1:
        raise InputError(
            f"{directory} holds {len(matrix_paths)} matrices. Pass one of them, such as {matrix_paths[0]}."
        )
    return read_10x_mtx(matrix_paths[0], directory.resolve().name)


def read_10x_mtx(matrix_path: Path, input_name: str) -> ExpressionMatrix:
    companion_paths = find_companion_files(matrix_path)
    if companion_paths is None:
        raise InputError(
            f"{matrix_path} needs barcodes.tsv and features.tsv (or genes.tsv) in its directory. Add them."
        )
    barcodes_path, genes_path = companion_paths
    barcodes = [row[0] for row in _read_tsv(barcodes_path)]
    gene_rows = _read_tsv(genes_path)
    # The columns are ID, name and feature type. A single column is the name.
    columns = [list(column) for column in zip(*gene_rows, strict=False)] or [[]]
    genes = GeneMetadata.from_names(
        columns[min(1, len(columns) - 1)],
        ids=columns[0] if len(columns) > 1 else None,
        feature_types=columns[2] if len(columns) > 2 else None,
    )
    shape = (len(barcodes), len(gene_rows))
    read_block = partition_by_cell(_iter_mtx_batches(matrix_path, shape), shape)
    source_paths = (matrix_path, *companion_paths)
    return ExpressionMatrix(input_name, barcodes, genes, read_block, source_paths=source_paths)


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except FileContentError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {path}: it is damaged ({error}). Save it again.") from None


def _read_tsv(path: Path) -> list[list[str]]:
    with _open_decompressed(path) as file:
        return [line.split("\t") for line in file.read().decode("utf-8-sig").splitlines() if line]


def _iter_mtx_batches(path: Path, shape: tuple[int, int]) -> Iterator[Any]:
    """Parse each batch of lines as a separate Matrix Market file, and yield it with cells as rows."""
    from scipy.io import mmread

    with _open_decompressed(path) as file:
        banner = file.readline()
        if b"coordinate" not in banner.lower():
            raise InputError("it has no sparse Matrix Market header")
        size_line = next((line for line in file if line.strip() and not line.startswith(b"%")), b"")
        n_rows, n_columns, n_entries = map(int, size_line.split())
        if (n_rows, n_columns) not in (shape, shape[::-1]):
            raise FileContentError(
                f"{path} is {n_rows:,} by {n_columns:,}, but its lists have {shape[1]:,} genes and "
                f"{shape[0]:,} barcodes. Use the lists that were written with it, without header lines."
            )
        n_read = 0
        while text := (file.read(_BYTES_PER_READ) + file.readline()).strip():
            report_progress("Reading", min(n_read, n_entries), n_entries)
            line_count = text.count(b"\n") + 1
            n_read += line_count
            header = banner + f"{n_rows} {n_columns} {line_count}\n".encode()
            batch = mmread(io.BytesIO(b"".join((header, text, b"\n"))), spmatrix=False)
            yield batch.T if (n_columns, n_rows) == shape else batch
        if n_read != n_entries:
            raise InputError(f"it has {n_read:,} entries, but its header declares {n_entries:,}")

"""Small synthetic count matrices, and writers for 10x's file formats."""

import gzip
import io
from functools import cache

import h5py
import numpy as np
import scipy.io
import scipy.sparse

from covey.datasets import cell_counts
from covey.single_cell.matrix import count_blocks


@cache
def _generate_cached_anndata(n_cells, n_genes):
    return cell_counts(n_cells, n_genes, 3, depth=400).to_anndata()


def generate_anndata(n_cells=300, n_genes=400):
    return _generate_cached_anndata(n_cells, n_genes).copy()


def read_dense_matrix(matrix):
    return scipy.sparse.vstack(
        [matrix.read_block(index) for index in range(count_blocks(len(matrix)))]
    ).toarray()


def log_normalize(counts):
    counts = counts.toarray().astype(float)
    return np.log1p(counts * np.median(counts.sum(axis=1)) / counts.sum(axis=1, keepdims=True))


def write_10x_h5(adata, path, version=3, genomes=("mm10",), feature_types=None):
    def encode_strings(values):
        return np.array([value.encode() for value in values])

    rows, ids = adata.X.tocsr(), [f"ENS{name}" for name in adata.var_names]
    with h5py.File(path, "w") as file:
        for key in ["matrix"] if version == 3 else genomes:
            group = file.create_group(key)
            group.create_dataset("data", data=rows.data.astype(np.int32), compression="gzip")
            group["indices"], group["indptr"] = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
            group["shape"], group["barcodes"] = rows.shape[::-1], encode_strings(adata.obs_names)
            group["features/name" if version == 3 else "gene_names"] = encode_strings(adata.var_names)
            group["features/id" if version == 3 else "genes"] = encode_strings(ids)
            if version == 3:
                group["features/feature_type"] = encode_strings(
                    feature_types or ["Gene Expression"] * len(ids)
                )
    return path


def write_10x_directory(adata, directory, compressed=True, prefix="", cells_as_rows=False):
    matrix = io.BytesIO()
    scipy.io.mmwrite(
        matrix, (adata.X if cells_as_rows else adata.X.T.tocsr()).astype(int), comment="synthetic"
    )
    type_column, genes_file = ("\tGene Expression", "features.tsv") if compressed else ("", "genes.tsv")
    contents = {
        "matrix.mtx": matrix.getvalue(),
        "barcodes.tsv": "".join(f"{name}\n" for name in adata.obs_names).encode(),
        genes_file: "".join(f"ENS{name}\t{name}{type_column}\r\n" for name in adata.var_names).encode(),
    }
    suffix = ".gz" if compressed else ""
    directory.mkdir(exist_ok=True)
    for name, text in contents.items():
        (directory / f"{prefix}{name}{suffix}").write_bytes(gzip.compress(text, 1) if compressed else text)
    return directory

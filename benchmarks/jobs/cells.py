"""Single cells, from an .h5ad file to labels, against the steps of Scanpy's clustering tutorial."""

from importlib import import_module
from math import log2
from pathlib import Path
from typing import Any

from benchmarks.job import Data, Job, covey_method
from benchmarks.qualities import ADJUSTED_RAND
from benchmarks.scratch import get_scratch_directory


def write_simulated_cells(n_cells: int) -> Data:
    from covey.datasets import cell_counts

    counts = cell_counts(n_cells)
    path = get_scratch_directory() / f"{n_cells}.h5ad"
    counts.write(path)
    return Data(path, counts.labels)


def run_scanpy(path: Path, seed: int) -> Any:
    import scanpy as sc

    adata = sc.read_h5ad(path)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata, random_state=seed)
    sc.pp.neighbors(adata, random_state=seed, transformer=_make_neighbor_search(adata.n_obs, seed))
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, random_state=seed)
    return adata.obs["leiden"].cat.codes.to_numpy()


def _make_neighbor_search(n_cells: int, seed: int) -> Any:
    """Scanpy's default search and settings. Scanpy 1.11 fails on the sparse arrays of PyNNDescent 0.8."""
    sizes = {"n_trees": min(64, 5 + round(n_cells**0.5 / 20)), "n_iters": max(5, round(log2(n_cells)))}
    search = import_module("pynndescent").PyNNDescentTransformer(
        n_neighbors=15, random_state=seed, n_jobs=-1, **sizes
    )
    original_fit_transform = search.fit_transform
    search.fit_transform = lambda points: import_module("scipy.sparse").csr_matrix(
        original_fit_transform(points)
    )
    return search


JOBS = [
    Job(
        "cells",
        "single cells, 30,000 genes, .h5ad to labels",
        100_000,
        write_simulated_cells,
        covey_method("leiden"),
        {"Scanpy": run_scanpy},
        ADJUSTED_RAND,
        seeded=False,
    )
]

"""Single-cell counts with planted types, drawn a block of cells at a time, so that any size fits in memory.

Genes' abundances span several orders of magnitude. A lineage changes some hundreds of them, and each of
its types some more, so types of one lineage are alike. Types' sizes fall off geometrically, down to rare
ones. A cell has a log-normal number of bursts of transcription, each of which gives a geometric number of
molecules, so counts are overdispersed. A share of its bursts, which varies from cell to cell, comes from
programmes that all types have in common, as the cell cycle is.
"""

import numbers
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray
from covey.single_cell import ExpressionMatrix, GeneMetadata
from covey.single_cell.anndata_writer import CellAnnotations, add_annotations, write_h5ad
from covey.single_cell.matrix import get_block_slice, import_single_cell_dependency, map_cell_blocks

_TICKETS = 2**19  # a profile is a table of this many genes, each as often as it is abundant
_TYPES_PER_LINEAGE, _PROGRAMMES = 3, 4
_LEAST_CHANGED = 150  # genes, so that types differ in a small matrix too
_RAREST = 0.01  # the smallest type, as a share of the largest
_LEAST_BURSTS = 0.6  # of the median
_MORE_MOLECULES = 0.3  # the chance that a burst goes on


@dataclass(frozen=True, eq=False)
class CountData:
    labels: IntArray  # each cell's type; 0 is the largest
    _cells: ExpressionMatrix

    def to_anndata(self) -> Any:
        """All of it in memory, with the types in `obs["truth"]`."""
        from scipy.sparse import vstack

        cells = self._cells
        adata = import_single_cell_dependency("anndata").AnnData(
            vstack([*map_cell_blocks(cells.read_block, len(cells), "Drawing")], "csr")
        )
        adata.obs_names, adata.var_names = cells.barcodes, cells.genes.names
        add_annotations(adata, CellAnnotations({"truth": self.labels}, {}))
        return adata

    def write(self, path: str | os.PathLike[str]) -> None:
        """The same as an .h5ad file, streamed."""
        write_h5ad(self._cells, CellAnnotations({"truth": self.labels}, {}), Path(path).expanduser())


def cell_counts(
    n_cells: int = 5000,
    n_genes: int = 30_000,
    n_types: int = 20,
    *,
    depth: int = 1400,
    random_state: int = 0,
) -> CountData:
    """depth: the bursts of the median cell. The default gives every cell 500 or more genes out of 30,000."""
    limits = {"n_cells": (n_cells, 1, 10**8), "n_genes": (n_genes, 1, 2**16), "n_types": (n_types, 1, 200)}
    for name, (value, least, most) in (limits | {"depth": (depth, 1, 20_000)}).items():
        if not (isinstance(value, numbers.Integral) and least <= value <= most):
            raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}.")
    rng = np.random.default_rng(random_state)
    tables = np.concatenate([_tickets(profile, rng) for profile in _profiles(n_genes, n_types, rng)])
    type_depths = depth * rng.uniform(1, 1.4, n_types) / 1.2
    ends = np.geomspace(1, _RAREST ** min(1, n_types / 20), n_types).cumsum()
    labels = rng.permutation(np.searchsorted(ends, (np.arange(n_cells) + 0.5) * ends[-1] / n_cells))

    def block(number: int) -> Any:
        own, chance = labels[get_block_slice(number)], np.random.default_rng([random_state, number])
        bursts = np.maximum(type_depths[own] * chance.lognormal(0, 0.35, len(own)), _LEAST_BURSTS * depth)
        return _draw(tables, own + _PROGRAMMES, np.ceil(bursts).astype(np.int64), n_genes, chance)

    names = [f"cell{at}" for at in range(n_cells)], GeneMetadata([f"gene{at}" for at in range(n_genes)])
    return CountData(labels, ExpressionMatrix("the planted cells", *names, block))


def _profiles(n_genes: int, n_types: int, rng: np.random.Generator) -> list[FloatArray]:
    """The genes' abundances in each programme, and then in each type."""
    base = np.exp(np.minimum(rng.normal(0, 2, n_genes), 5.5))

    def changes(share: float, size: float) -> FloatArray:
        share = max(share, _LEAST_CHANGED / n_genes)
        return np.exp(np.where(rng.random(n_genes) < share, np.clip(rng.normal(0, size, n_genes), -3, 3), 0))

    programmes = [np.sqrt(base) * (rng.random(n_genes) < 0.005) + 1e-9 for _ in range(_PROGRAMMES)]
    lineages = [base * changes(0.1, 1.5) for _ in range(-(-n_types // _TYPES_PER_LINEAGE))]
    return programmes + [lineages[at % len(lineages)] * changes(0.025, 1.5) for at in range(n_types)]


def _tickets(profile: FloatArray, rng: np.random.Generator) -> np.ndarray:
    ends = profile.cumsum()
    marks = (np.arange(_TICKETS) + rng.random()) * ends[-1] / _TICKETS
    return np.asarray(np.searchsorted(ends, marks), dtype=np.uint16)


def _draw(
    tables: np.ndarray, profiles: IntArray, bursts: IntArray, n_genes: int, rng: np.random.Generator
) -> Any:
    """Each molecule is a number that holds its cell and its gene, and sorting counts them."""
    from scipy.sparse import csr_array

    count = len(bursts)
    activity = np.column_stack([rng.gamma(1, 0.008, (count, _PROGRAMMES)), np.ones(count)])
    draws = rng.multinomial(bursts, activity / activity.sum(axis=1, keepdims=True))
    sources = np.column_stack([np.tile(np.arange(_PROGRAMMES), (count, 1)), profiles]).astype(np.uint32)
    tickets = np.repeat(sources.ravel() * _TICKETS, draws.ravel())
    tickets += rng.integers(0, _TICKETS, len(tickets), dtype=np.uint32)
    firsts = np.arange(count + 1, dtype=np.uint32) << 16
    molecules = [np.repeat(firsts[:-1], bursts) | tables[tickets]]
    while len(molecules[-1]):
        molecules.append(molecules[-1].compress(rng.random(len(molecules[-1]), np.float32) < _MORE_MOLECULES))
    entries, counts = np.unique(np.concatenate(molecules), return_counts=True)
    genes, bounds = (entries & 0xFFFF).astype(np.int32), np.searchsorted(entries, firsts).astype(np.int32)
    return csr_array((counts.astype(np.float32), genes, bounds), (count, n_genes))

"""A matrix of cells by genes, in memory or on disk, which is accessed one block of cells at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.runtime import BoolArray, map_blocks, report_progress
from covey.runtime.optional_dependencies import make_missing_dependency_error

# From a block index to the block's rows as a CSR array, which the caller must not modify.
type BlockReader = Callable[[int], Any]

CELLS_PER_BLOCK = 2048  # the same for every file format, so that sums are bit-identical
_BLOCKS_PER_BATCH = 32  # bounds the number of block results in memory
_RNA_FEATURE_TYPE = "Gene Expression"


@dataclass(frozen=True, eq=False)
class GeneMetadata:
    names: list[str]  # unique
    ids: list[str] | None = None
    feature_types: list[str] | None = None  # 10x's feature types
    highly_variable: BoolArray | None = None  # flags that the input already has

    @classmethod
    def from_names(cls, names: Iterable[str], **fields: Any) -> GeneMetadata:
        """Duplicate names become NAME-1, NAME-2 and so on, as in Scanpy."""
        unique_names = list(names)
        reserved_names = set(unique_names)
        visited_names = set[str]()
        suffixes = Counter[str]()
        for index, name in enumerate(unique_names):
            while name in visited_names and unique_names[index] in reserved_names:
                suffixes[name] += 1
                unique_names[index] = f"{name}-{suffixes[name]}"
            reserved_names.add(unique_names[index])
            visited_names.add(name)
        return cls(unique_names, **fields)

    @property
    def rna_mask(self) -> BoolArray:
        """Excludes antibody tags, guides and peaks, whose counts are on other scales."""
        is_rna = np.array([name == _RNA_FEATURE_TYPE for name in self.feature_types or []], dtype=bool)
        return is_rna if is_rna.any() else np.ones(len(self.names), dtype=bool)


@dataclass(frozen=True, eq=False)
class ExpressionMatrix:
    name: str  # of the input, for messages
    barcodes: Sequence[str]
    genes: GeneMetadata
    read_block: BlockReader
    layer: str = ""  # "X", "raw" or a layer's name, if the input is an AnnData
    source_paths: tuple[Path, ...] = ()
    obs: Any = None  # an AnnData's frame of cell annotations
    anndata_source: Any = None  # the AnnData, or an .h5ad file's `FileFingerprint`; copied to the output

    def __len__(self) -> int:
        return len(self.barcodes)

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.name} has no cells. Check the file.")
        if not self.genes.names:
            raise InputError(f"{self.name} has no genes. Check the file.")


def count_blocks(n_cells: int) -> int:
    return -(-n_cells // CELLS_PER_BLOCK)


def get_block_slice(block_index: int) -> slice:
    return slice(block_index * CELLS_PER_BLOCK, (block_index + 1) * CELLS_PER_BLOCK)


def map_cell_blocks[T](function: Callable[[int], T], n_cells: int, stage: str) -> Iterator[T]:
    """Yield `function(block_index)` for every block, in order."""
    return map_in_batches(function, range(count_blocks(n_cells)), _BLOCKS_PER_BATCH, stage)


def map_in_batches[T](
    function: Callable[[Any], T], items: Sequence[Any], batch_size: int, stage: str
) -> Iterator[T]:
    """An ordered, multithreaded `map` that keeps at most `batch_size` results in memory."""
    calling_thread = threading.get_ident()

    def process_item(batch_start: int, offset: int, _stop: int) -> T:
        if threading.get_ident() == calling_thread:  # a monitor's callbacks run on this thread only
            report_progress(stage, batch_start + offset, len(items))
        return function(items[batch_start + offset])

    for start in range(0, len(items), batch_size):
        yield from map_blocks(partial(process_item, start), min(batch_size, len(items) - start), 1)


def import_single_cell_dependency(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise make_missing_dependency_error(
            f"Single-cell files need {package}", "anndata", "h5py", "opentsne"
        ) from None

"""Single cells as input. The table's columns annotate the cells, and the points come from their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from covey.diagnostics import Message, Option
from covey.embeddings.reduction import EmbeddingSpec
from covey.embeddings.tsne import check_tsne_requirements
from covey.exceptions import InputError
from covey.io import Table, read_table
from covey.io.column_names import make_unique_name
from covey.methods.core import Assignment
from covey.pipeline.dataset import EmbeddedRows, PreparedData
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.pipeline.predict import FittedModel
from covey.pipeline.table_dataset import TableDataset
from covey.preprocessing.column_options import to_selector_list
from covey.preprocessing.dimensionality_reduction import parse_reducer
from covey.runtime import report_progress
from covey.single_cell.anndata_writer import validate_h5ad_output
from covey.single_cell.matrix import ExpressionMatrix
from covey.single_cell.pca import DEFAULT_N_COMPONENTS, ReducedCells, reduce_cells
from covey.single_cell.preprocessor import SingleCellPreprocessor, preprocess_components
from covey.single_cell.readers import is_single_cell_source, read_expression_matrix
from covey.spatial.distances import Distance
from covey.stats.sample_weights import validate_sample_weights


@dataclass(frozen=True, eq=False)
class CellTable(Table):
    matrix: ExpressionMatrix = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class CellDataset(TableDataset):
    source: CellTable

    kind_name = "single cells"
    row_unit = "cell"
    default_method = "leiden"
    is_picklable = False
    supports_comparison = False
    can_be_graph = False
    has_feature_columns = False

    @classmethod
    def can_load(cls, data: object) -> bool:
        return is_single_cell_source(data)

    @classmethod
    def from_input(cls, data: Any, options: ReadOptions) -> Self:
        for name in options.to_file_keywords():
            raise InputError(t"{Option(name)} does not apply to single cells. Omit it.")
        return cls(read_cell_table(data, options.layer))

    @property
    def expression(self) -> ExpressionMatrix:
        return self.source.matrix

    @property
    def input_paths(self) -> Sequence[Path]:
        return self.expression.source_paths

    def validate_output(self, path: Path) -> None:
        if is_h5ad(path):
            validate_h5ad_output(path, self.expression)
        else:
            super().validate_output(path)

    def check_output_requirements(self, path: Path | None, plot_name: str | None) -> None:
        if is_h5ad(path) or plot_name in ("clusters", "tsne"):
            check_tsne_requirements()

    def preprocess(
        self, options: PreprocessOptions, *, keep_sparse: bool = False, max_sample_rows: int | None = None
    ) -> PreparedCells:
        """`columns` and `exclude` name genes, and `scale` applies to genes."""
        options, weights = self._resolve_weights(options)
        report_progress("Preparing the data")
        _validate_cell_options(options)
        reduce = options.reduce
        spec = parse_reducer(reduce)
        component_count = spec.n_components if spec and spec.method == "pca" else DEFAULT_N_COMPONENTS
        if isinstance(reduce, str) and spec == EmbeddingSpec.from_options("pca", component_count):
            reduce = None  # `reduce_cells` already performs this PCA
        excluded_genes = [name for name in to_selector_list(options.exclude) if name not in self.column_names]
        reduced = reduce_cells(
            self.expression,
            columns=options.columns,
            exclude=excluded_genes,
            standardize=options.scale != "none",
            n_components=component_count,
        )
        preprocessor, features = preprocess_components(
            reduced, metric=options.metric, p=options.p, reduce=reduce
        )
        weights = validate_sample_weights(weights, len(features.usable_mask))
        return PreparedCells(self, preprocessor, features, weights, reduced)

    def embed_rows(self, spec: EmbeddingSpec, options: PreprocessOptions) -> EmbeddedRows:
        embedded = super().embed_rows(spec, options)
        if spec.method != "pca":
            return embedded
        # The last note gives the explained variance relative to the components, not to the genes.
        preprocessor = embedded.prepared.preprocessor
        preprocessor = replace(preprocessor, notes=preprocessor.notes[:-1])
        return replace(embedded, prepared=replace(embedded.prepared, preprocessor=preprocessor))

    def assign_rows(self, model: FittedModel) -> tuple[Assignment, list[Message]]:
        if not isinstance(model.preprocessor, SingleCellPreprocessor):
            raise InputError(f"These clusters are not of single cells, so they cannot label {self.name}.")
        return super().assign_rows(model)


@dataclass(frozen=True, eq=False)
class PreparedCells(PreparedData):
    dataset: CellDataset
    reduced_cells: ReducedCells


def is_h5ad(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".h5ad"


def read_cell_table(data: Any, layer: str | None = None) -> CellTable:
    """Return the cell annotations as a table, with the expression matrix attached."""
    if isinstance(data, CellTable):
        return data
    matrix = read_expression_matrix(data, layer)
    obs = matrix.obs
    if obs is None:
        import polars as pl

        table = read_table(pl.DataFrame({"barcode": list(matrix.barcodes)}))
    else:
        index_name = obs.index.name or make_unique_name("barcode", map(str, obs.columns))
        table = replace(read_table(obs.rename_axis(index_name)), pandas_frame=obs)
    return CellTable(**vars(replace(table, name=matrix.name)), matrix=matrix)


def _validate_cell_options(options: PreprocessOptions) -> None:
    for name in ("transform", "periods", "column_weights", "adjust_for"):
        if getattr(options, name) is not None:
            raise InputError(t"{Option(name)} does not apply to single cells. Omit it.")
    if Distance.from_name(options.metric, options.p).metric in ("precomputed", "haversine"):
        raise InputError(t"{Option('metric', options.metric)} does not apply to single cells. Omit it.")
    if options.scale not in (None, "auto", "standard", "none"):
        raise InputError(
            t"Single cells support {Option('scale', 'standard')}, the default, or {Option('scale', 'none')}; "
            t"got {options.scale!r}."
        )

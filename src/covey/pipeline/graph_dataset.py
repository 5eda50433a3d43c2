"""A graph as input, and the decision whether a table or a matrix describes one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covey.diagnostics import Option
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io import Table
from covey.io.adjacency import convert_adjacency_matrix
from covey.io.edge_detection import is_edge_list
from covey.io.graphs import GraphTable, convert_edge_list
from covey.methods import registry
from covey.methods.core import AffinityMatrix, FitResult, Method
from covey.pipeline.dataset import Dataset, EmbeddedRows, PreparedData
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.pipeline.table_dataset import TableDataset
from covey.preprocessing import exclusion_reasons
from covey.preprocessing.encoder import make_unscaled_encoder
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.spatial.graph import Graph
from covey.spatial.sparse import is_sparse
from covey.stats.index_alignment import align_to_nodes

if TYPE_CHECKING:
    import polars as pl

_MAX_CATEGORY_CODES = 30


@dataclass(frozen=True, eq=False)
class GraphDataset(TableDataset):
    """Its rows are nodes. Only the edges are clustered; the columns are node attributes."""

    source: GraphTable

    kind_name = "a graph"
    row_unit = "node"
    default_method = "leiden"
    has_feature_columns = False

    @classmethod
    def can_load(cls, data: object) -> bool:
        """A file or a frame is loaded as a table first, and `resolve_graph` converts it."""
        return isinstance(data, GraphTable)

    @classmethod
    def resolve_method(cls, method: Method[Any]) -> Method[Any]:
        method = super().resolve_method(method)
        if method.accepts_graphs:
            return method
        names = format_list(name for name, candidate in registry.METHODS.items() if candidate.accepts_graphs)
        raise InputError(
            f"{method.name} clusters points, and this is a graph. The methods for graphs are {names}."
        )

    @property
    def graph(self) -> GraphTable:
        return self.source

    def drop_rows(self) -> Self:
        return self

    def align_rows(self, **arguments: Any) -> list[Any]:
        node_names = self.source.raw_cells[:, 0]
        return [align_to_nodes(values, node_names, name) for name, values in arguments.items()]

    def preprocess(
        self, options: PreprocessOptions, *, keep_sparse: bool = False, max_sample_rows: int | None = None
    ) -> PreparedGraph:
        for name in options.to_keywords():
            raise InputError(
                t"{Option(name)} is for points, and this is a graph, whose edges alone are clustered. "
                t"Omit it; {Option('edges')} can name an edge list's weight column."
            )
        exclusion_reason_by_column = {
            column.name: _get_exclusion_reason(column) for column in self.source.values[:, 1:]
        }
        all_nodes = np.ones(len(self.source), dtype=bool)
        features = FeatureMatrix(self.source.adjacency_matrix, all_nodes, ~all_nodes, all_nodes)
        return PreparedGraph(
            self, make_graph_preprocessor(exclusion_reason_by_column, self.source.notes), features, None
        )

    def apply_preprocessor(self, preprocessor: Preprocessor, options: PreprocessOptions) -> PreparedData:
        return self.preprocess(options)

    def embed_rows(self, spec: EmbeddingSpec, options: PreprocessOptions) -> EmbeddedRows:
        """Nodes are sorted by name first, so that the order of a file's lines has no effect."""
        prepared = self.preprocess(options)
        order = np.argsort(self.source.rank_node_names())
        adjacency = Graph.from_matrix(self.source.adjacency_matrix).to_csr()[order][:, order]
        adjacency.setdiag(0)
        adjacency.eliminate_zeros()
        adjacency.sort_indices()
        coordinates, notes = spec.embed_graph(adjacency)
        return EmbeddedRows(spec, prepared, coordinates[np.argsort(order)], notes)


@dataclass(frozen=True, eq=False)
class PreparedGraph(PreparedData):
    """Its points are the rows of the adjacency matrix."""

    dataset: GraphDataset

    def fit_method(self, method: Method[Any], params: Mapping[str, Any]) -> FitResult:
        if params.get("affinity", "precomputed") != "precomputed":
            raise InputError(
                t"{Option('affinity', params['affinity'])} is for points, and this is a graph. Omit it."
            )
        return method.fit_rows(
            build_affinities(self.dataset.graph, method), **{**params, "affinity": "precomputed"}
        )


def build_affinities(graph: GraphTable, method: Method[Any]) -> AffinityMatrix:
    return AffinityMatrix.from_matrix(
        graph.adjacency_matrix, graph.rank_node_names(), method.accepts_similarities
    )


def resolve_graph(dataset: Dataset, options: ReadOptions) -> Dataset:
    """A `GraphDataset` if `dataset` holds a graph or `options` show that it describes one, else `dataset`."""
    edges, table = options.edges, dataset.table
    if not dataset.can_be_graph:
        if edges or options.has_precomputed_affinity:
            option = Option("edges") if edges else Option("affinity", "precomputed")
            raise InputError(t"{option} does not apply to {dataset.kind_name}. Omit it.")
        return dataset
    if isinstance(table, GraphTable):
        if isinstance(edges, bool | None):
            return GraphDataset(table)
        if table.edge_table is None:
            raise InputError(t"{table.name} is a graph already. Leave {Option('edges')} out.")
        table = replace(table.edge_table, path=table.path, encoding=table.encoding)
    if edges is not None and edges is not False:
        table = _convert_to_table(dataset.rows) if table is None else table
        columns: Sequence[str] = ()
        if edges is not True:
            columns = edges.split(",") if isinstance(edges, str) else edges
        return GraphDataset(convert_edge_list(_reparse_edges(table, requires_endpoint_names=False), columns))
    if edges is None and table is not None and options.edge_detection != "off":
        table = _reparse_edges(table, requires_endpoint_names=True)
        if is_edge_list(table, options.edge_detection == "lenient"):
            return GraphDataset(convert_edge_list(table))
    if options.has_precomputed_affinity:
        return GraphDataset(convert_adjacency_matrix(dataset.rows))
    return dataset


def validate_before_reading(method: Method[Any], validate: Callable[[Method[Any]], object]) -> None:
    """Call `validate` on `method`. For "auto", options that suit a graph pass until the kind is known."""
    if method.name == "auto":
        with suppress(InputError):
            validate(GraphDataset.resolve_method(method))
            return
    validate(method)


def make_graph_preprocessor(excluded_columns: Mapping[str, str], notes: tuple[Any, ...] = ()) -> Preprocessor:
    """A preprocessor that uses no column."""
    return Preprocessor(make_unscaled_encoder([]), excluded_columns=excluded_columns, notes=notes)


def _get_exclusion_reason(attribute: pl.Series) -> str:
    """A node attribute with a few integer values is far more often categorical than a measurement."""
    max_code_count = min(_MAX_CATEGORY_CODES, len(attribute) / 4)
    is_code = attribute.dtype.is_integer() and attribute.n_unique() <= max_code_count
    return exclusion_reasons.CODE if is_code else "an attribute of the nodes"


def _reparse_edges(table: Table, requires_endpoint_names: bool) -> Table:
    if table.text is None:
        return table
    from covey.io.format_readers import reparse_edge_text

    return reparse_edge_text(table, requires_endpoint_names)


def _convert_to_table(array: Any) -> Table:
    from covey.io.format_readers import convert_array

    if is_sparse(array):
        raise InputError(
            t"{Option('edges')} is for a list of edges. "
            t"For a graph's matrix, pass {Option('affinity', 'precomputed')}."
        )
    return convert_array(np.asarray(array), "the array")

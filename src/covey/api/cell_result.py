"""The result of clustering single-cell expression data."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.api.result import Result, log_notes
from covey.embeddings.reduction import make_axis_names
from covey.embeddings.tsne import MAX_TSNE_LANDMARKS, fit_tsne
from covey.formatting import format_count, truncate_text
from covey.methods.core import Assignment
from covey.pipeline.clustering import Clustering
from covey.profiling.cell_summary import build_cell_summary
from covey.profiling.summary import Summary
from covey.profiling.traits import Trait
from covey.runtime import FloatArray
from covey.single_cell import anndata_writer
from covey.single_cell.annotations import build_cell_columns, build_cell_embeddings
from covey.single_cell.dataset import PreparedCells

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CellResult(Result):
    """A `Result` whose profile lists marker genes, and whose default plot is a t-SNE embedding."""

    def _plot_on_default_axes(self, picture: Any, clustering: Clustering) -> "Figure":  # noqa: UP037
        """The plot "clusters" draws the cells on their t-SNE embedding."""
        from covey.plots import plot_clusters
        from covey.visualization.clustering_figures import choose_cluster_colors

        if not isinstance(picture, str) or picture not in ("clusters", "tsne"):
            return super()._plot_on_default_axes(picture, clustering)
        prepared = self._require_cells("plot")
        title = f"{format_count(self.n_clusters, 'cluster')} in {truncate_text(prepared.dataset.name)}"
        if len(prepared.reduced_cells.points) > MAX_TSNE_LANDMARKS:
            title += f" ({MAX_TSNE_LANDMARKS:,} cells embedded, the rest interpolated)"
        return plot_clusters(
            self._tsne_coordinates,
            self.labels[prepared.reduced_cells.usable_mask],
            axis_names=make_axis_names("tsne", 2),
            title=title,
            cluster_names=clustering.cluster_names,
            colors=choose_cluster_colors(prepared, self.labels),
        )

    def annotate(self, adata: Any) -> None:
        """Add the labels to `obs`, and `X_pca` and `X_tsne` to `obsm`, in place.

        Parameters
        ----------
        adata : anndata.AnnData
            Must hold the cells that were clustered.

        Examples
        --------
        >>> import covey
        >>> import anndata, numpy as np
        >>> adata = anndata.AnnData(np.random.default_rng(0).poisson(1.0, (80, 60)).astype("float32"))
        >>> covey.cluster(adata, "kmeans", n_clusters=2).annotate(adata)
        >>> sorted(adata.obsm)
        ['X_pca', 'X_tsne']
        """
        anndata_writer.validate_same_cells(self._require_cells("annotate").dataset.expression, adata)
        annotations = self.build_annotations(self.assignment, with_memberships=False)
        log_notes(anndata_writer.add_annotations(adata, annotations))

    def write_h5ad(self, path: str | os.PathLike[str]) -> None:
        """Write the input's contents and the annotations of `annotate`. The matrix is streamed.

        Parameters
        ----------
        path : str or path-like
            The .h5ad file to write.

        Examples
        --------
        >>> import covey
        >>> import anndata, numpy as np
        >>> adata = anndata.AnnData(np.random.default_rng(0).poisson(1.0, (80, 60)).astype("float32"))
        >>> covey.cluster(adata, "kmeans", n_clusters=2).write_h5ad("labeled.h5ad")
        """
        cells = self._require_cells("write_h5ad").dataset.expression
        path = Path(path).expanduser()
        anndata_writer.validate_h5ad_output(path, cells)
        annotations = self.build_annotations(self.assignment, with_memberships=False)
        log_notes(anndata_writer.write_h5ad(cells, annotations, path))

    def build_annotations(
        self, assignment: Assignment, with_memberships: bool
    ) -> anndata_writer.CellAnnotations:
        """The `obs` columns and `obsm` arrays. A loaded result labels other cells, so it has no arrays."""
        columns = build_cell_columns(self.method, assignment, with_memberships, self.model.output_names)
        if self.clustering is None:
            return anndata_writer.CellAnnotations(columns, {})
        reduced = self._require_cells("writing").reduced_cells
        return anndata_writer.CellAnnotations(columns, build_cell_embeddings(reduced, self._tsne_coordinates))

    @cached_property
    def _tsne_coordinates(self) -> FloatArray:
        """Of shape (n_nonempty_cells, 2)."""
        return fit_tsne(self._require_cells("a t-SNE embedding").reduced_cells.points)[1]

    @cached_property
    def _traits(self) -> list[Trait]:
        return self.summary.traits

    def _build_summary(self) -> Summary:
        return build_cell_summary(
            self.require_clustering("a summary"), self._require_cells("a summary").reduced_cells
        )

    def _require_cells(self, purpose: str) -> PreparedCells:
        prepared = self.require_clustering(purpose).prepared
        assert isinstance(prepared, PreparedCells)
        return prepared

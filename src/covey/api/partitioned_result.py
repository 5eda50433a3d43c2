"""The result of clustering out-of-core data."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.api.result import Result
from covey.exceptions import InputError
from covey.methods.core import FitResult
from covey.out_of_core.clustering import PartitionedClustering
from covey.out_of_core.predict import assign_partitions, make_label_columns_function
from covey.pipeline.clustering import Clustering
from covey.pipeline.read_only import make_read_only
from covey.profiling.summary import Summary
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PartitionedResult(Result):
    """A `Result` that computes `labels`, `confidence` and `memberships` only when they are accessed."""

    clustering: PartitionedClustering

    @classmethod
    def from_clustering(cls, clustering: Clustering) -> Self:
        return super().from_clustering(PartitionedClustering.from_sample_clustering(clustering))

    @property
    def labels(self) -> IntArray:
        return make_read_only(self.clustering.full_fit.labels)

    @property
    def confidence(self) -> FloatArray:
        return make_read_only(self.clustering.full_fit.confidence)

    @cached_property
    def memberships(self) -> FloatArray | None:
        if self.clustering.totals is None or self.model.fit.memberships is None:
            return super().memberships
        return assign_partitions(self.clustering.prepared.partitions, self.model).memberships

    @property
    def n_clusters(self) -> int:
        totals = self.clustering.totals
        return super().n_clusters if totals is None else len(totals.sizes)

    @property
    def exemplars(self) -> IntArray | None:
        sample_indices = self.model.fit.exemplars
        if sample_indices is None:
            return None
        return self.clustering.prepared.row_sample.row_indices[sample_indices]

    @property
    def per_row(self) -> dict[str, NDArray[Any]]:
        """Empty if the method was fitted on a sample of the rows."""
        return super().per_row if self.clustering.totals is None else {}

    def to_frame(self, *, memberships: bool = False) -> Any:
        """As `Result.to_frame`, but a lazy Dask frame."""
        return self.clustering.prepared.build_lazy_frame(make_label_columns_function(self.model, memberships))

    def plot(
        self,
        picture: Any = "clusters",
        *,
        ax: "Axes | None" = None,  # noqa: UP037
        x: str | int | None = None,
        y: str | int | None = None,
    ) -> Any:
        """As `Result.plot`, for the sample that was fitted."""
        sample = self.clustering.prepared.row_sample
        if not isinstance(picture, str) and len(picture) == sample.n_rows:
            picture = np.asarray(picture)[sample.row_indices]
        target = super().plot(picture, ax=ax, x=x, y=y)
        if self.clustering.totals is not None:
            note = f"a sample of the {sample.n_rows:,} rows"
            if ax is None:
                target.text(0.99, 0.005, note, ha="right", color="grey", size=9)
            else:
                ax.text(0.99, 0.01, note, ha="right", color="grey", size=9, transform=ax.transAxes)
        return target

    def linkage(self) -> FloatArray:
        """As `Result.linkage`, if the sample holds all rows."""
        if self.clustering.totals is not None:
            raise InputError(
                "The tree was fitted on a sample, so its leaves are not the input rows. Use cut()."
            )
        return super().linkage()

    def _get_saved_fit(self) -> FitResult:
        return replace(self.clustering.full_fit, exemplars=self.exemplars)

    def _build_summary(self) -> Summary:
        prepared, totals = self.clustering.prepared, self.clustering.totals
        summary = super()._build_summary()
        if totals is None:
            return summary
        weight_fractions = (
            None if prepared.weights is None else (totals.weights / totals.weights.sum()).tolist()
        )
        return replace(
            summary, n_rows=prepared.row_sample.n_rows, sizes=totals.sizes.tolist(), weights=weight_fractions
        )

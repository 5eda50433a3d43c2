"""The summary of a result on single cells, which describes each cluster by its marker genes."""

from dataclasses import dataclass
from functools import cached_property

from covey.formatting import truncate_text
from covey.pipeline.clustering import Clustering
from covey.profiling.summary import Summary
from covey.profiling.summary_builder import (
    compute_weight_shares,
    count_cluster_sizes,
    describe_agreement,
    describe_fit,
    score_ground_truth,
)
from covey.profiling.traits import Trait
from covey.rendering.document import Sentence
from covey.single_cell.markers import find_marker_genes
from covey.single_cell.pca import ReducedCells
from covey.validation.inputs import describe_quick_verdict

_MAX_DISPLAYED_CLUSTERS = 100
_MAX_DISPLAYED_MARKERS = 6


@dataclass(frozen=True)
class CellSummary(Summary):
    @cached_property
    def displayed_clusters(self) -> list[int]:
        if len(self.sizes) < 2:
            return []
        return list(range(min(len(self.sizes), _MAX_DISPLAYED_CLUSTERS)))

    def build_cluster_sentences(self, cluster: int) -> list[Sentence]:
        markers = self.traits_by_cluster.get(cluster, [])[:_MAX_DISPLAYED_MARKERS]
        if not markers:
            return [["It has no marker gene."]]
        return [[f"Markers: {', '.join(truncate_text(marker.column) for marker in markers)}."]]

    def _get_trait_legend(self) -> str | None:
        if not self.traits:
            return None
        return (
            "Markers are the genes, of those used, that are most clearly higher than in the other clusters."
        )


def build_cell_summary(clustering: Clustering, reduced: ReducedCells) -> CellSummary:
    traits = [
        Trait(
            cluster=marker.cluster,
            column=marker.gene,
            level="high",
            statistic="mean",
            value=marker.mean,
            elsewhere=marker.rest_mean,
            strength=marker.strength,
            used=True,
        )
        for marker in find_marker_genes(reduced, clustering.labels)
    ]
    truth = score_ground_truth(clustering)
    return CellSummary(
        method=clustering.method.name,
        source=clustering.dataset.name,
        n_rows=len(clustering.labels),
        sizes=count_cluster_sizes(clustering.labels),
        weights=compute_weight_shares(clustering),
        traits=traits,
        notes=[*describe_quick_verdict(clustering), *describe_fit(clustering), *describe_agreement(truth)],
        truth=truth,
        unit=clustering.dataset.row_unit,
    )

"""The parameters of spectral clustering."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter, declare_seed_parameter


@dataclass(frozen=True)
class Params:
    n_clusters: int | None = declare_parameter(
        None, "number of clusters; by default selected by the eigengap", minimum=1
    )
    affinity: Literal["nearest_neighbors", "rbf", "precomputed"] = declare_parameter(
        "nearest_neighbors",
        "build a nearest-neighbor graph or an RBF kernel, or use the input as an affinity matrix",
    )
    n_neighbors: int = declare_parameter(
        12, "number of neighbors of each row in the graph", minimum=1, sweep=(6, 12, 25, 50)
    )
    gamma: float | None = declare_parameter(
        None, "the rbf affinity is exp(-gamma * distance**2); by default set from neighbor distances", above=0
    )
    laplacian: Literal["random-walk", "symmetric", "plain"] = declare_parameter(
        "random-walk", "normalization: random-walk (Shi-Malik), symmetric (Ng-Jordan-Weiss) or plain (none)"
    )
    n_components: int | None = declare_parameter(
        None, "number of eigenvectors; by default one per cluster", minimum=1
    )
    assign_labels: Literal["kmeans", "cluster_qr"] = declare_parameter(
        "kmeans", "method that assigns labels in the embedding"
    )
    n_init: int = declare_parameter(
        1, "number of k-means starts; the first is from cluster_qr, the others are random", minimum=1
    )
    random_state: int = declare_seed_parameter()

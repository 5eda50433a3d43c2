"""The parameters shared by Louvain and Leiden."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter, declare_seed_parameter

MAX_DEFAULT_STARTS = 20


@dataclass(frozen=True)
class CommunityParams:
    resolution: float | None = declare_parameter(
        None,
        "higher values give more, smaller communities; by default 1 for a graph, and selected for rows",
        minimum=0,
        sweep=(0.1, 0.25, 0.5, 1, 2),
    )
    n_clusters: int | None = declare_parameter(
        None, "merge or split the communities to obtain this number", minimum=1
    )
    affinity: Literal["nearest_neighbors", "precomputed"] = declare_parameter(
        "nearest_neighbors", "build a nearest-neighbor graph, or use the input as an adjacency matrix"
    )
    n_neighbors: int = declare_parameter(15, "number of neighbors of each row in the graph", minimum=1)
    n_init: int | None = declare_parameter(
        None, f"number of starts; by default up to {MAX_DEFAULT_STARTS}, and 1 for a large graph", minimum=1
    )
    random_state: int = declare_seed_parameter()

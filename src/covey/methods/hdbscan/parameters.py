"""The parameters of HDBSCAN."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter


@dataclass(frozen=True)
class Params:
    min_cluster_size: int | float | None = declare_parameter(
        None, "minimum number of rows (or total weight) in a cluster", above=0, sweep=(5, 10, 25, 50, 100)
    )
    min_samples: int | float | None = declare_parameter(
        None,
        "neighbor count for core distances, including the row itself; defaults to a given min_cluster_size",
        above=0,
        sweep=(3, 5, 10, 25),
    )
    cluster_selection_epsilon: float = declare_parameter(
        0.0, "clusters that split below this distance are merged", minimum=0, is_distance=True
    )
    max_cluster_size: int | float | None = declare_parameter(
        None, "maximum number of rows (or total weight) in a cluster that eom selects", above=0
    )
    alpha: float = declare_parameter(
        1.0, "divisor of pairwise distances, but not of core distances", minimum=1e-6, maximum=1e6
    )
    cluster_selection_method: Literal["eom", "leaf"] = declare_parameter(
        "eom", "eom (excess of mass) selects the most stable clusters; leaf selects the finest"
    )
    allow_single_cluster: bool | None = declare_parameter(
        None, "whether the root can be selected as the only cluster; by default, only if it never splits"
    )

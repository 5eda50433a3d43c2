"""The parameters of density peaks."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter


@dataclass(frozen=True)
class Params:
    n_clusters: int | None = declare_parameter(
        None, "number of centers, selected by the highest density times delta", minimum=1
    )
    density: Literal["neighbours", "gaussian", "cutoff"] | None = declare_parameter(
        None, "density estimator; by default neighbours (kNN), or gaussian if cutoff is given"
    )
    n_neighbors: int | None = declare_parameter(
        None,
        "number of nearest neighbors of each row",
        minimum=1,
        maximum=200,
        sweep=(5, 10, 20, 40),
    )
    cutoff: float | None = declare_parameter(
        None, "kernel radius of the gaussian and cutoff densities", above=0, is_distance=True
    )
    min_density: float | None = declare_parameter(None, "minimum density of a center", minimum=0)
    min_delta: float | None = declare_parameter(
        None, "minimum distance from a center to any denser row", minimum=0, is_distance=True
    )
    halo: bool = declare_parameter(False, "label rows below their cluster's border density as noise (-1)")

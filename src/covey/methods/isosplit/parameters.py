"""The parameters of ISO-SPLIT."""

from dataclasses import dataclass

from covey.methods.core import declare_parameter, declare_seed_parameter
from covey.stats.dip import DIP_THRESHOLD


@dataclass(frozen=True)
class Params:
    dip_threshold: float = declare_parameter(
        DIP_THRESHOLD,
        "minimum dip score that separates two clusters",
        above=0,
        sweep=(1.0, 1.5, 2.0, 3.0, 4.0),
    )
    min_cluster_size: int = declare_parameter(
        10, "smaller parcels are merged with a neighbor without a test", minimum=2
    )
    n_parcels: int | None = declare_parameter(
        None,
        "number of initial parcels; should be well above the number of clusters",
        minimum=1,
        maximum=3000,
    )
    random_state: int = declare_seed_parameter()

"""The parameters of k-medoids."""

from dataclasses import dataclass

from covey.methods.core import declare_parameter, declare_seed_parameter


@dataclass(frozen=True)
class Params:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of medoids, or a range to select it from", minimum=1, sweep=range(2, 11)
    )
    n_init: int = declare_parameter(
        3, "the number of initializations; the medoids of least total distance are kept", minimum=1
    )
    max_iter: int = declare_parameter(100, "the maximum number of passes over the candidates", minimum=1)
    sample_size: int = declare_parameter(
        2000, "the row count up to which every swap is tried; larger data starts from a sample", minimum=2
    )
    random_state: int = declare_seed_parameter()

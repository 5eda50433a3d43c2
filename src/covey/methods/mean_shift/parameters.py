"""The parameters of mean shift."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter
from covey.runtime import FloatArray


@dataclass(frozen=True)
class Params:
    bandwidth: float | None = declare_parameter(
        None,
        "radius of the flat kernel, or standard deviation of the Gaussian kernel",
        above=0,
        is_distance=True,
        sweep=(0.5, 0.7, 1, 1.4, 2),
    )
    kernel: Literal["flat", "gaussian"] = declare_parameter(
        "flat", "kernel that weights the rows around a seed"
    )
    seeds: FloatArray | None = declare_parameter(None, "initial seed positions", is_points=True)
    bin_seeding: bool | None = declare_parameter(
        None, "use one seed per grid cell instead of one per row; by default, only for large inputs"
    )
    min_bin_freq: int | float | None = declare_parameter(
        None, "minimum number of rows (or total weight) in a grid cell that gets a seed", minimum=0
    )
    min_support: int | float | None = declare_parameter(
        None, "minimum number of rows around a mode; by default 0 if bandwidth is given", minimum=0
    )
    cluster_all: bool = declare_parameter(
        True, "if false, rows beyond the bandwidth of every mode are labeled as noise (-1)"
    )
    max_iter: int = declare_parameter(300, "maximum number of iterations per seed", minimum=0)

"""The parameters of DBSCAN."""

from dataclasses import dataclass

from covey.methods.core import declare_parameter


@dataclass(frozen=True)
class Params:
    eps: float | None = declare_parameter(
        None, "neighborhood radius", above=0, is_distance=True, sweep=(0.5, 0.7, 1, 1.4, 2)
    )
    min_samples: int | float | None = declare_parameter(
        None,
        "minimum number of rows (or total weight) within eps of a core point, including itself",
        above=0,
        sweep=(3, 5, 10, 20, 40),
    )

"""The parameters of affinity propagation."""

from dataclasses import dataclass
from typing import Literal

from covey.methods.core import declare_parameter, declare_seed_parameter
from covey.runtime import FloatArray


@dataclass(frozen=True)
class Params:
    preference: float | FloatArray | Literal["median"] | None = declare_parameter(
        None, "self-similarity of each row; lower values give fewer clusters", sweep=("median",)
    )
    n_clusters: int | None = declare_parameter(
        None, "search for the preference that gives this number of clusters", minimum=1
    )
    affinity: Literal["euclidean", "precomputed"] = declare_parameter(
        "euclidean", "use negative squared distances, or use the input as a similarity matrix"
    )
    n_neighbors: int | None = declare_parameter(
        None, "sparse mode: restrict each row's exemplar to this many nearest neighbors", minimum=1
    )
    damping: float = declare_parameter(
        0.9, "fraction of each message retained per iteration", minimum=0.5, maximum=0.999
    )
    max_iter: int = declare_parameter(1000, "maximum number of iterations", minimum=1)
    convergence_iter: int = declare_parameter(
        40, "stop when the exemplars are unchanged for this many iterations", minimum=1
    )
    random_state: int = declare_seed_parameter()

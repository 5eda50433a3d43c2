"""The parameters of latent class analysis."""

from dataclasses import dataclass

from covey.methods.core import declare_parameter, declare_seed_parameter


@dataclass(frozen=True)
class Params:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of classes, or a range to select it from by BIC", minimum=1, sweep=range(1, 11)
    )
    n_init: int = declare_parameter(
        6, "the number of initializations; the most likely after a few iterations is continued", minimum=1
    )
    tol: float = declare_parameter(1e-5, "the tolerance on the change in mean log-likelihood", minimum=0)
    max_iter: int = declare_parameter(500, "the maximum number of EM iterations", minimum=1)
    random_state: int = declare_seed_parameter()

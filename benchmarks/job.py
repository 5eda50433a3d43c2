"""The definition of a benchmark job, and factories for its contenders."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple


class Data(NamedTuple):
    points: Any  # whatever the contenders take
    truth: Any = None


# A contender takes the points and a seed, makes one public call, and returns the output to be scored.
type Contender = Callable[[Any, int], Any]


@dataclass(frozen=True)
class Quality:
    name: str
    score: Callable[[Data, Any], float]
    lower_is_better: bool = False

    def is_acceptable(self, covey_value: float, peer_value: float) -> bool:
        """Whether covey's score is within 2 % of the peer's, or better."""
        shortfall = covey_value - peer_value if self.lower_is_better else peer_value - covey_value
        return shortfall <= 0.02 * abs(peer_value)


@dataclass(frozen=True)
class Job:
    name: str  # as given on the command line
    title: str
    rows: int
    make: Callable[[int], Data]  # builds the input for a row count
    covey: Contender
    peers: Mapping[str, Contender]
    quality: Quality
    target: float = 2  # required speedup over the fastest peer
    seeded: bool = True  # whether the result depends on the seed

    @property
    def contenders(self) -> dict[str, Contender]:
        return {"covey": self.covey, **self.peers}


def covey_method(method: str, **params: Any) -> Contender:
    """Make a contender that calls `covey.cluster`, with the seed if `method` takes one."""

    def run_contender(points: Any, seed: int) -> Any:
        import covey
        from covey.methods.registry import get_method

        seed_params: dict[str, Any] = (
            {"random_state": seed} if "random_state" in get_method(method).parameters else {}
        )
        return covey.cluster(points, method, **params, **seed_params).labels

    return run_contender


def estimator(path: str, *, seeded: bool = True, **params: Any) -> Contender:
    """Make a contender from a class with `fit_predict`. Only the worker imports the dotted `path`."""
    module, _, name = path.rpartition(".")

    def run_contender(points: Any, seed: int) -> Any:
        seed_params = {"random_state": seed} if seeded else {}
        return getattr(import_module(module), name)(**params, **seed_params).fit_predict(points)

    return run_contender

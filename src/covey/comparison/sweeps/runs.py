"""One run of a comparison, and its execution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covey.comparison.sweeps.planning import DistanceMultiple
from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.methods.registry import METHODS
from covey.pipeline.dataset import PreparedData
from covey.runtime import Cancelled, IntArray, use_threads
from covey.runtime.memoization import LRUCache, compute_fingerprint, use_cache
from covey.runtime.timeout import Stopwatch, run_with_timeout


@dataclass(frozen=True, eq=False)
class Run:
    """A method with its parameters on one data set. A value that was not measured is None.

    Attributes
    ----------
    dataset, method : str
        The names of the data set and of the method.
    name : str
        The method and its swept parameters, such as "dbscan eps=1.4x".
    given : mapping
        The arguments with which `covey.cluster(data, method, **given)` repeats the run.
    swept_names : tuple of str
        The keys of `given` that the sweep set.
    status : {"done", "failed", "timed out", "skipped"}
    diagnostic : Diagnostic or None
        Why the run is not done. `message` is its text.
    seconds : float or None
        The duration of the fit, without compile time.
    params : mapping
        The scalar parameters, whether given or chosen from the data.
    adjusted_rand : float or None
        The agreement with the ground truth.
    silhouette : float or None
        The mean silhouette on a sample of the rows.
    score : float or None
        The unsupervised score, which is relative to the other runs on the data set.
    rank : int or None
        The rank within the data set; 1 is best.
    """

    dataset: str
    name: str
    method: str
    given: Mapping[str, Any] = field(repr=False)
    swept_names: tuple[str, ...] = field(default=(), repr=False)
    status: Literal["done", "failed", "timed out", "skipped"] = "done"
    diagnostic: Diagnostic | None = field(default=None, repr=False)
    seconds: float | None = None
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    adjusted_rand: float | None = None
    silhouette: float | None = None
    score: float | None = None
    rank: int | None = None
    compact_labels: NDArray[Any] | None = field(default=None, repr=False)  # in the smallest integer dtype

    @property
    def message(self) -> str:
        """Why the run is not done, or an empty string if it is."""
        return "" if self.diagnostic is None else str(self.diagnostic)

    @property
    def labels(self) -> IntArray | None:
        return None if self.compact_labels is None else self.compact_labels.astype(np.int64)

    @property
    def n_clusters(self) -> int | None:
        return None if self.compact_labels is None else int(self.compact_labels.max()) + 1

    @property
    def noise(self) -> float | None:
        """The fraction of the rows that are in no cluster."""
        return None if self.compact_labels is None else float(np.mean(self.compact_labels < 0))


def execute_run(run: Run, prepared: PreparedData, cache: LRUCache, time_limit: float, n_threads: int) -> Run:
    """Fit the planned `run`, locally or on a Dask worker. An error or a timeout becomes its status."""
    with use_cache(cache), use_threads(n_threads):
        try:
            params = run_with_timeout(
                time_limit, lambda: _resolve_distance_multiples(prepared, run, cache), Stopwatch()
            )
            stopwatch = Stopwatch()
            fit = run_with_timeout(
                time_limit, lambda: prepared.fit_method(METHODS[run.method], params), stopwatch
            )
        except TimeoutError:
            diagnostic = Diagnostic("timed_out", f"Stopped after {time_limit:g} s.")
            return replace(run, status="timed out", diagnostic=diagnostic)
        except Cancelled:
            raise
        except Exception as error:  # one failed run must not abort the sweep
            return mark_run_failed(run, error)
    labels = fit.labels.astype(np.min_scalar_type(-fit.n_clusters - 1))
    return replace(
        run,
        given=params,
        seconds=stopwatch.elapsed_seconds,
        params=_extract_scalar_params(fit.params),
        compact_labels=labels,
    )


def mark_run_failed(run: Run, error: BaseException) -> Run:
    if isinstance(error, InputError):
        diagnostic = error.diagnostic
    else:
        diagnostic = Diagnostic("unexpected_error", f"{type(error).__name__}: {error}")
    return replace(run, status="failed", diagnostic=diagnostic)


def _extract_scalar_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """The strings and numbers in `params`, as built-in types."""
    values = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
    }
    return {name: value for name, value in values.items() if isinstance(value, str | int | float)}


def _resolve_distance_multiples(prepared: PreparedData, run: Run, cache: LRUCache) -> dict[str, Any]:
    """`run.given`, with each `DistanceMultiple` multiplied by the distance that a fit without it selects."""
    factors = {name: value.factor for name, value in run.given.items() if isinstance(value, DistanceMultiple)}
    other_params = {name: value for name, value in run.given.items() if name not in factors}
    if not factors:
        return other_params
    selected_params = cache.get_or_compute(
        compute_fingerprint(run.dataset, run.method, other_params),
        lambda: _extract_scalar_params(prepared.fit_method(METHODS[run.method], other_params).params),
    )
    return other_params | {name: float(selected_params[name] * factor) for name, factor in factors.items()}

"""`covey.axioms`: a search for counterexamples to Kleinberg's clustering axioms."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from covey.api.fixed_plot import FixedPlotMixin
from covey.api.reportable import Reportable, record_call
from covey.api.result import Result
from covey.comparison.axioms.kleinberg import AXIOMS_CAVEAT, AxiomSearch
from covey.profiling.redaction import Disclosure
from covey.reporting.page import FigureBlock, ReportContents, build_text_contents
from covey.runtime import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Axioms(AxiomSearch, Reportable, FixedPlotMixin):
    """The outcome of the search for each axiom, as `covey.axioms` returns it."""

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot each counterexample before and after its transformation, and the partitions reached."""
        from covey.plots.axioms import plot_axioms

        rows = [
            (axiom, result.status, result.account, result.witness)
            for axiom, result in self.results_by_axiom.items()
        ]
        is_reached = {labels: data is not None for labels, data in self.reached_partitions.items()}
        return plot_axioms(f"Kleinberg's axioms: {self.name}", rows, is_reached, self.space, AXIOMS_CAVEAT)

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        return build_text_contents(
            "Kleinberg's axioms",
            self.iter_blocks(),
            FigureBlock(self.plot, "The counterexamples, where any were found."),
        )


@record_call
def axioms(
    method: str | Callable[..., Any],
    *,
    trials: int = 1000,
    metric: str = "euclidean",
    random_state: int = 0,
    **params: Any,
) -> Axioms:
    """Search for inputs on which a method violates scale invariance, richness or consistency.

    Parameters
    ----------
    method : str or callable
        A name that `covey methods` lists; "single-count", "single-distance" or "single-share", which are
        single linkage with Kleinberg's stopping rules; or a function from an array to row labels.
    trials : int, default=1000
        The maximum number of input pairs to compare for consistency. Scale invariance gets a tenth.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        Whether to search among point sets or among matrices of arbitrary positive distances.
    random_state : int, default=0
        The seed of the search. The method keeps its own default seed.
    **params
        The method's parameters.

    Returns
    -------
    Axioms
        Has a status for each axiom, and any counterexample.

    Examples
    --------
    >>> import covey
    >>> covey.axioms("single-count", trials=10).richness.status
    'violated'
    """
    if callable(method):
        method = _unwrap_labels(method)
    return Axioms.from_method(method, params, trials, metric, random_state)


def _unwrap_labels(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the same name that returns the labels where `function` returns a `Result`."""

    def compute_labels(data: FloatArray, /, **params: Any) -> Any:
        output = function(data, **params)
        return output.labels if isinstance(output, Result) else output

    compute_labels.__name__ = getattr(function, "__name__", "the function")
    return compute_labels

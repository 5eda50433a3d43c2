"""What `covey.trust` returns."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from covey.api.fixed_plot import FixedPlotMixin
from covey.api.reportable import Reportable
from covey.api.result import Result
from covey.profiling.redaction import Disclosure
from covey.reporting.page import ReportContents
from covey.runtime import FloatArray, IntArray
from covey.validation.assessment import Assessment
from covey.validation.grading import MODERATE
from covey.validation.views import ClusterTrust

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Trust(Reportable, FixedPlotMixin):
    """The validation of a clustering, as `covey.trust` returns it. Prints as the verdict and its reasons."""

    def __init__(self, assessment: Assessment, result: Result | None = None) -> None:
        """Use `covey.trust`."""
        self.assessment = assessment
        self._result = result

    @property
    def verdict(self) -> str:
        """One of "strong", "moderate", "weak" and "none"."""
        return self.assessment.findings.verdict

    @property
    def reasons(self) -> tuple[str, ...]:
        """The sentences that explain the verdict."""
        return self.assessment.report.reasons

    @property
    def clusters(self) -> tuple[ClusterTrust, ...]:
        """Each cluster's own verdict, statistics and reasons."""
        return self.assessment.report.clusters

    @property
    def separation(self) -> float:
        """The clusters' size-weighted mean separation: 0 for arbitrary segments, 1 for empty gaps."""
        return self.assessment.findings.mean_separation

    @property
    def has_structure(self) -> bool:
        """Whether the data has any cluster structure, even if these labels do not capture it."""
        findings = self.assessment.findings
        has_dips = findings.null_test is not None and findings.null_test.has_structure
        return has_dips or findings.is_shape_based or findings.graph_grade >= MODERATE

    @property
    def doubtful(self) -> IntArray:
        """The indices of the doubtful rows, the least supported first."""
        return self.assessment.find_doubtful_rows()

    @property
    def support(self) -> FloatArray:
        """For each row, the fraction of its nearest neighbors that share its label. NaN for noise."""
        return self.assessment.compute_row_support()

    def to_frame(self) -> Any:
        """Build a frame of the input rows with `cluster`, `support`, `doubtful` and `leans_to` added.

        Returns
        -------
        DataFrame
            pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey
        >>> validation = covey.trust([*range(60), *range(500, 540)], [0] * 60 + [1] * 40)
        >>> validation.to_frame()["doubtful"].any()
        False
        """
        return self.assessment.inputs.prepared.dataset.attach_labels(self.assessment.build_output_columns())

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot the rows by verdict, each cluster's separation, and the density at the weakest boundaries."""
        from covey.visualization.validation_figures import plot_assessment

        return plot_assessment(self.assessment)

    def facts(self) -> dict[str, Any]:
        """Serialize the validation, as `--json` prints it. Keys may be added but never change meaning.

        Returns
        -------
        dict

        Examples
        --------
        >>> import covey
        >>> covey.trust([*range(60), *range(500, 540)], [0] * 60 + [1] * 40).facts()["n_rows"]
        100
        """
        null_test = self.assessment.findings.null_test
        null_facts = None
        if null_test is not None:
            null_facts = {
                "measure": null_test.measure,
                "score": null_test.score,
                "chance": null_test.null_score,
            }
        graph_test = self.assessment.findings.graph_separation
        graph_facts = None
        if graph_test is not None:
            graph_facts = {
                "cut_rate": graph_test.cut_rate,
                "null_cut_rate": graph_test.null_cut_rate,
                "reproducibility": graph_test.reproducibility,
            }
        return {
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            "separation": self.separation,
            "has_structure": self.has_structure,
            "against_chance": null_facts,
            "neighbor_graph": graph_facts,
            "n_rows": len(self.assessment.inputs.labels),
            "clusters": [asdict(cluster) for cluster in self.clusters],
        }

    def text(self, width: int = 100) -> str:
        """Format the verdict and its reasons, as printing shows them.

        Parameters
        ----------
        width : int, default=100
            The maximum line length.

        Returns
        -------
        str

        Examples
        --------
        >>> import covey
        >>> summary = covey.trust([*range(60), *range(500, 540)], [0] * 60 + [1] * 40).text(width=60)
        """
        return self.assessment.report.to_text(width)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.assessment.report.to_html()

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        from covey.reporting.contents import build_assessment_contents

        subject = None if self._result is None else self._result.build_report_subject()
        return build_assessment_contents(self.assessment, subject, disclosure)

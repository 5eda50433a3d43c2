"""The cluster counts that the criteria select, as text and as plain data."""

from collections.abc import Iterator, Sequence
from typing import Any

from covey.diagnostics import Diagnostic, Message, Option
from covey.formatting import format_count
from covey.model_selection.criteria import ClusterCountSelection
from covey.pipeline.read_only import make_read_only
from covey.rendering.document import TableBlock
from covey.rendering.text import TextReport
from covey.runtime import FloatArray

_CRITERION_DESCRIPTIONS = {
    "description length": "which K encodes the rows in the fewest bits? (the default of k-means)",
    "gap statistic": "where is k-means tightest, against data with no clusters?",
    "BIC": "how many Gaussians are worth their parameters?",
    "silhouette": "where are rows clearly nearer their own cluster than the next?",
    "stability": "up to which K do two halves of the rows give the same clusters?",
    "elbow": "after which K does one more cluster suddenly help much less?",
}


class ClusterCountReport(TextReport):
    """The number of clusters that each criterion selects, as `covey.choose_k` returns it.

    Attributes
    ----------
    n_clusters : int
        The most frequent of `picks`.
    picks : dict of str to int
        The number of clusters that each criterion selects.
    candidates : range
        The numbers of clusters that were evaluated.
    scores : dict of str to ndarray of shape (n_candidates,)
        Each criterion's score for each candidate, or NaN where it is undefined.
    """

    def __init__(self, selection: ClusterCountSelection, n_rows: int, notes: Sequence[Message]) -> None:
        self.selection = selection
        self.n_clusters = selection.selected_k
        self.candidates = selection.candidates
        self.picks = {criterion.name: criterion.selected_k for criterion in selection.criteria}
        self.scores: dict[str, FloatArray] = {
            criterion.name: make_read_only(criterion.scores) for criterion in selection.criteria
        }
        self._n_rows = n_rows
        self._preprocessing_notes = notes

    def facts(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        return {
            "n_clusters": self.n_clusters,
            "picks": dict(self.picks),
            "candidates": list(self.candidates),
            "scores": {name: scores.tolist() for name, scores in self.scores.items()},
            "notes": [*map(str, self._iter_notes())],
        }

    @property
    def headline(self) -> str:
        votes = list(self.picks.values()).count(self.n_clusters)
        n_criteria = len(self.picks)
        choice = "1 cluster: no split" if self.n_clusters == 1 else format_count(self.n_clusters, "cluster")
        if votes == n_criteria:
            return f"All {votes} criteria choose {choice}"
        if 2 * votes > n_criteria:
            return f"{votes} of {n_criteria} criteria choose {choice}"
        verb = "chooses" if votes == 1 else "choose"
        return f"The criteria disagree; {votes} of {n_criteria} {verb} {choice}"

    def iter_blocks(self) -> Iterator[Message | TableBlock]:
        candidate_range = f"{self.candidates[0]} to {self.candidates[-1]}"
        yield f"{self.headline}. Evaluated {candidate_range} on {self._n_rows:,} rows."
        rows = [(name, str(count), _CRITERION_DESCRIPTIONS[name]) for name, count in self.picks.items()]
        yield TableBlock(("criterion", "picks", "what it asks"), rows)
        yield from self._iter_notes()

    def _iter_notes(self) -> Iterator[Message]:
        if self.n_clusters == self.candidates[-1]:
            yield Diagnostic(
                "largest_candidate",
                t"That is the largest candidate, so there may be more. "
                t"Give {Option('n_clusters')} a higher range.",
            )
        if self.candidates[0] > 1:
            yield "1 was not among the candidates, so no criterion could indicate that there are no clusters."
        if self.selection.n_rows < self._n_rows:
            yield f"All but the first criterion used a sample of {self.selection.n_rows:,} rows."
        if self.selection.n_components:
            yield f"The columns were reduced to {self.selection.n_components} principal components."
        yield from self._preprocessing_notes
        yield "These criteria assume compact clusters. They miscount rings, curves and heavy tails."

"""The verdict on a segmentation, and its runners-up."""

from typing import NamedTuple

from covey.diagnostics import Diagnostic, Hint
from covey.formatting import format_percent
from covey.rendering.document import Block, TableBlock
from covey.segmentation.candidate import Candidate
from covey.segmentation.sampling import REFIT_FRACTION
from covey.segmentation.selection import Segmentation

NOTE_CODES = ("segment_verdict", "segment_nature", "segment_runners_up")

_MIN_FULL_STABILITY, _MIN_PARTIAL_STABILITY = 0.8, 0.6
_LARGE_EFFECT_SIZE, _MEDIUM_EFFECT_SIZE = 0.8, 0.5  # Cohen's (1988) conventions
_STABILITY_PHRASES = ("not reproducible", "partly reproducible", "reproducible")
_DISTINCTNESS_PHRASES = ("not distinct", "partly distinct", "distinct")
_NATURE_BY_SEPARATION = {
    "strong": "They are natural clusters: clear gaps separate them.",
    "moderate": "They are partly natural clusters: clear gaps separate some of them, but not all.",
    "weak": "They are mostly slices of a continuum, not natural clusters: few gaps separate them.",
    "none": "They are slices of a continuum, not natural clusters: no gaps separate them.",
}
# The fit of a latent class model cannot tell these apart: enough classes imitate any continuum.
_OVERLAPPING_CLASSES = (
    "They are not natural clusters, as no clear gaps separate them: they are groups that overlap, or slices "
    "of a continuum."
)
_CANDIDATES_EXPLANATION = (
    "Stability is the agreement with refits on part of the rows, and the silhouette is how much nearer rows "
    "are to their own segment than to the next; both reach 1 at best. The least difference is that between "
    "the two most similar segments, in standard deviations of the column in which they differ most."
)


class SegmentVerdict(NamedTuple):
    grade: str  # one of `covey.validation.grading.VERDICTS`
    answer: str  # such as "reproducible and distinct"
    evidence: list[str]
    nature: str  # natural clusters or slices


def build_verdict(segmentation: Segmentation, separation: str) -> SegmentVerdict:
    """`separation` is the verdict of the quick validation, which tests for gaps between the segments."""
    selected = segmentation.selected
    stability_level = (selected.stability >= _MIN_PARTIAL_STABILITY) + (
        selected.stability >= _MIN_FULL_STABILITY
    )
    distinctness_level = (selected.effect_size >= _MEDIUM_EFFECT_SIZE) + (
        selected.effect_size >= _LARGE_EFFECT_SIZE
    )
    stability_phrase = _STABILITY_PHRASES[stability_level]
    levels = (stability_level, distinctness_level)
    conjunction = "but" if (stability_level == 2) != (distinctness_level == 2) else "and"
    has_overlapping_classes = selected.method.has_memberships and separation in ("weak", "none")
    return SegmentVerdict(
        grade=("none", "weak", "moderate", "strong")[sum(levels) - 1 if min(levels) else 0],
        answer=f"{stability_phrase} {conjunction} {_DISTINCTNESS_PHRASES[distinctness_level]}",
        evidence=[
            f"Refits on {format_percent(REFIT_FRACTION)} of the rows agree with them at an adjusted Rand "
            f"index of {selected.stability:.2f} (1 is identical, 0 is chance).",
            f"Any two differ by at least {selected.effect_size:.1f} standard deviations in some column.",
        ],
        nature=_OVERLAPPING_CLASSES if has_overlapping_classes else _NATURE_BY_SEPARATION[separation],
    )


def describe_segmentation(segmentation: Segmentation, verdict: SegmentVerdict) -> list[Diagnostic]:
    """The notes of the summary."""
    verdict_code, nature_code, runners_up_code = NOTE_CODES
    notes = [
        Diagnostic(verdict_code, " ".join([f"The segments are {verdict.answer}.", *verdict.evidence])),
        Diagnostic(nature_code, verdict.nature),
    ]
    selected, *runners_up = segmentation.candidates
    if runners_up:
        listed = "; ".join(map(_format_candidate, runners_up))
        message = t"Chose {_format_candidate(selected)}. Runners-up: {listed}{Hint('n_clusters')}."
        notes.append(Diagnostic(runners_up_code, message))
    return notes


def serialize_candidates(segmentation: Segmentation) -> list[dict[str, str | float]]:
    return [
        {
            "n_clusters": candidate.n_clusters,
            "method": candidate.method.name,
            "stability": candidate.stability,
            "silhouette": candidate.silhouette,
            "effect_size": candidate.effect_size,
            "smallest_share": candidate.smallest_share,
        }
        for candidate in segmentation.candidates
    ]


def build_candidate_blocks(segmentation: Segmentation) -> list[Block]:
    """A table and its explanation, or nothing if there is no runner-up."""
    rows = [
        (
            f"{candidate.n_clusters}{'' if index else ' (chosen)'}",
            f"{candidate.stability:.2f}",
            f"{candidate.silhouette:.2f}",
            f"{candidate.effect_size:.1f}",
            format_percent(candidate.smallest_share),
        )
        for index, candidate in enumerate(segmentation.candidates)
    ]
    header = ("segments", "stability", "silhouette", "least difference", "smallest segment")
    return [TableBlock(header, rows), _CANDIDATES_EXPLANATION] if len(rows) > 1 else []


def _format_candidate(candidate: Candidate) -> str:
    return (
        f"{candidate.n_clusters} segments (stability {candidate.stability:.2f}, "
        f"silhouette {candidate.silhouette:.2f})"
    )

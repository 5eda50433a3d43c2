"""The document that displays drift."""

from collections.abc import Iterator, Sequence

from covey.formatting import (
    format_count,
    format_date,
    format_list,
    format_number,
    format_number_pair,
    format_percent,
    truncate_text,
)
from covey.profiling.drift import ColumnDrift, DriftFindings
from covey.rendering.document import Block, BulletList, TableBlock

_MAX_LISTED_CLUSTERS = 12
_MAX_LISTED_COLUMNS = 8
_MAX_LISTED_CATEGORIES = 4
_MIN_RELIABLE_ROWS = 100


def iter_drift_blocks(
    findings: DriftFindings, names: Sequence[str], sample_note: str = ""
) -> Iterator[Block]:
    """`names` has an entry for each cluster and then for noise, or is empty."""
    yield f"{_format_headline(findings)}{sample_note}"
    yield _build_share_table(findings, names)
    yield BulletList([*_iter_column_notes(findings)])


def describe_column_drift(column: ColumnDrift) -> str:
    """The largest change, as the new rows against the fitted rows."""
    baseline = column.baseline
    if column.is_missing_change or (baseline.mean is not None and column.new_mean is None):
        return f"missing in {_format_share_pair(*column.missing_shares)}"
    if baseline.mean is None or column.new_mean is None:
        level = [*map(repr, map(truncate_text, baseline.levels)), "rare or unseen"][column.bin_index]
        return f"{level} in {_format_share_pair(*column.bin_shares)}"
    if baseline.kind == "binary" and not column.outside_share:
        return _format_share_pair(baseline.mean, column.new_mean)

    edge = baseline.edges[column.bin_index]
    if baseline.kind == "date":
        means, edge_text = (format_date(column.new_mean), format_date(baseline.mean)), format_date(edge)
    else:
        means, edge_text = format_number_pair(column.new_mean, baseline.mean), format_number(edge, 12)
    fitted_below, new_below = column.bin_shares
    if new_below > fitted_below:
        shift = f"below {edge_text} in {_format_share_pair(fitted_below, new_below)}"
    else:
        shift = f"at least {edge_text} in {_format_share_pair(1 - fitted_below, 1 - new_below)}"
    return f"mean {' vs '.join(means)}; {shift}"


def _format_share_pair(fitted: float, new: float) -> str:
    return f"{format_percent(new)} vs {format_percent(fitted)}"


def _format_headline(findings: DriftFindings) -> str:
    changes = []
    if moved_names := [
        truncate_text(column.baseline.name) for column in findings.columns if column.has_moved
    ]:
        changes.append(format_list(moved_names))
    if findings.cluster_changes.is_changed.any():
        changes.append("the cluster shares")
    if changes:
        return f"Drift detected: the new rows differ from the fitted rows in {', and in '.join(changes)}."
    scope = "the cluster shares or the columns" if findings.columns else "the cluster shares"
    headline = f"No drift detected in {scope}."
    if findings.row_count < _MIN_RELIABLE_ROWS:
        headline += f" With {format_count(findings.row_count, 'row')}, only a large change can be detected."
    return headline


def _build_share_table(findings: DriftFindings, names: Sequence[str]) -> TableBlock:
    changes = findings.cluster_changes
    noise_index = len(changes.fitted) - 1
    indices = [index for index in range(noise_index + 1) if changes.fitted[index] or changes.new[index]]
    indices.sort(key=lambda index: (not changes.is_changed[index], -changes.fitted[index]))
    rows = [
        (
            f"{-1 if index == noise_index else index} {truncate_text(names[index]) if names else ''}",
            format_percent(changes.fitted[index]),
            format_percent(changes.new[index]),
            "changed" if changes.is_changed[index] else "",
        )
        for index in sorted(indices[:_MAX_LISTED_CLUSTERS])
    ]
    if omitted := indices[_MAX_LISTED_CLUSTERS:]:
        shares = (format_percent(side[omitted].sum()) for side in (changes.fitted, changes.new))
        rows.append((f"{len(omitted):,} more", *shares, ""))  # type: ignore[arg-type]
    return TableBlock(("cluster", "fitted", "new", ""), rows)


def _iter_column_notes(findings: DriftFindings) -> Iterator[str]:
    moved_columns = [column for column in findings.columns if column.has_moved]
    for column in moved_columns[:_MAX_LISTED_COLUMNS]:
        yield f"{truncate_text(column.baseline.name)} moved (new vs fitted): {describe_column_drift(column)}."
    if len(moved_columns) > _MAX_LISTED_COLUMNS:
        yield f"{format_count(len(moved_columns) - _MAX_LISTED_COLUMNS, 'other column')} moved."
    for name, counts in list(findings.unseen_categories.items())[:_MAX_LISTED_COLUMNS]:
        levels = format_list((repr(truncate_text(level)) for level in counts), _MAX_LISTED_CATEGORIES)
        rows = format_count(sum(counts.values()), "row")
        yield f"Unseen categories of {truncate_text(name)}, in {rows}: {levels}."
    if findings.outside_share:
        by_share = sorted(findings.columns, key=lambda column: -column.outside_share)
        names = [truncate_text(column.baseline.name) for column in by_share if column.outside_share]
        share = format_percent(findings.outside_share)
        yield f"Outside the fitted range: {share} of the rows, in {format_list(names)}."
    elif findings.outside_share is not None:
        yield "No row is outside the fitted range."
    if not findings.has_baseline:
        yield (
            "The saved result has no drift statistics for its columns, because an earlier version of covey "
            "wrote it. To monitor them, cluster the original data and save it again."
        )

"""What `Result.drift` returns."""

from collections.abc import Iterator, Sequence
from typing import Any

from covey.pipeline.predict import NOISE_NAME
from covey.profiling.drift import DriftFindings
from covey.profiling.drift_views import describe_column_drift, iter_drift_blocks
from covey.profiling.traits import build_frame
from covey.rendering.document import Block
from covey.rendering.text import TextReport

_CLUSTER_SCHEMA = {"cluster": int, "name": str, "fitted_share": float, "new_share": float, "changed": bool}
_COLUMN_SCHEMA = {"column": str, "moved": bool, "effect": float, "description": str, "outside_share": float}


class Drift(TextReport):
    """How new rows differ from the fitted rows. It prints as a summary.

    Examples
    --------
    >>> import covey
    >>> result = covey.cluster([*range(30), *range(100, 120)], "kmeans", n_clusters=2)
    >>> drift = result.drift([[value] for value in range(1000, 1020)])
    >>> drift.is_flagged, drift.moved_columns, drift.outside_share
    (True, ['x1'], 1.0)
    """

    def __init__(
        self, findings: DriftFindings, names: Sequence[str], as_pandas: bool, is_sample: bool = False
    ) -> None:
        """Use `Result.drift`. `names` is empty if the summary displays none."""
        self._findings = findings
        self._names = [*names, NOISE_NAME] if names else []
        self._as_pandas = as_pandas
        self._is_sample = is_sample

    @property
    def is_flagged(self) -> bool:
        """Whether a cluster's share or a column changed by more than chance, and by enough to matter."""
        return bool(self._findings.cluster_changes.is_changed.any() or self.moved_columns)

    @property
    def moved_columns(self) -> list[str]:
        """The used columns whose distribution changed, largest change first."""
        return [column.baseline.name for column in self._findings.columns if column.has_moved]

    @property
    def unseen_categories(self) -> dict[str, dict[str, int]]:
        """For each column that has any, the row count of each category that the fit does not know."""
        return {name: dict(counts) for name, counts in self._findings.unseen_categories.items()}

    @property
    def outside_share(self) -> float | None:
        """The share of rows with a value outside the fitted range. None if no numeric column is monitored."""
        return self._findings.outside_share

    @property
    def clusters(self) -> Any:
        """A frame of `cluster`, `name`, `fitted_share`, `new_share` and `changed`."""
        return self._build_frame(self._list_cluster_rows(), _CLUSTER_SCHEMA)

    @property
    def columns(self) -> Any:
        """A frame of `column`, `moved`, `effect` (Cohen's h), `description` and `outside_share`."""
        return self._build_frame(self._list_column_rows(), _COLUMN_SCHEMA)

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to built-in types, as `covey predict --json` prints them.

        Returns
        -------
        dict

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).drift([[2]]).to_dict()["is_flagged"]
        False
        """
        return {
            "is_flagged": self.is_flagged,
            "moved_columns": self.moved_columns,
            "unseen_categories": self.unseen_categories,
            "outside_share": self.outside_share,
            "clusters": [dict(zip(_CLUSTER_SCHEMA, row, strict=True)) for row in self._list_cluster_rows()],
            "columns": [dict(zip(_COLUMN_SCHEMA, row, strict=True)) for row in self._list_column_rows()],
            "has_statistics": self._findings.has_baseline,
        }

    def iter_blocks(self) -> Iterator[Block]:
        note = f" This is from a sample of {self._findings.row_count:,} rows." if self._is_sample else ""
        return iter_drift_blocks(self._findings, self._names, note)

    def _list_cluster_rows(self) -> list[tuple[Any, ...]]:
        fitted, new, _, is_changed = (values.tolist() for values in self._findings.cluster_changes)
        labels = [*range(len(fitted) - 1), -1]
        names = self._names or [*(f"cluster {label}" for label in labels[:-1]), NOISE_NAME]
        rows = list(zip(labels, names, fitted, new, is_changed, strict=True))
        return rows if fitted[-1] or new[-1] else rows[:-1]

    def _list_column_rows(self) -> list[tuple[Any, ...]]:
        return [
            (
                column.baseline.name,
                column.has_moved,
                column.effect,
                describe_column_drift(column),
                column.outside_share,
            )
            for column in self._findings.columns
        ]

    def _build_frame(self, rows: list[tuple[Any, ...]], schema: dict[str, Any]) -> Any:
        columns = {name: [row[index] for row in rows] for index, name in enumerate(schema)}
        return build_frame(columns, self._as_pandas, schema)

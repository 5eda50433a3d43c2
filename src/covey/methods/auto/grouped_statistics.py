"""A table of named statistics that supports group-by sum, max and argmax, so that rows can be merged."""

from typing import Self

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel


class GroupedStatistics:
    """A matrix with a row for each item, whose columns form named fields.

    When rows are aggregated, sum fields are added and max fields keep their maximum. Argmax fields are
    copied from the row with the largest value in the first max column.
    """

    def __init__(
        self, values: FloatArray, columns: dict[str, slice | int], section_ends: tuple[int, int]
    ) -> None:
        self.values = values
        self._columns = columns
        self._section_ends = section_ends  # the column indices at which the sum and max fields end

    @classmethod
    def from_fields(
        cls, sum_fields: dict[str, np.ndarray], max_fields: dict[str, np.ndarray], **argmax_fields: np.ndarray
    ) -> Self:
        """Each field has shape (n,) or (n, m)."""
        columns: dict[str, slice | int] = {}
        end, section_ends = 0, []
        for fields in (sum_fields, max_fields, argmax_fields):
            for name, values in fields.items():
                columns[name] = end if values.ndim == 1 else slice(end, end + values.shape[1])
                end += 1 if values.ndim == 1 else values.shape[1]
            section_ends.append(end)
        values = np.column_stack([*sum_fields.values(), *max_fields.values(), *argmax_fields.values()])
        return cls(
            np.ascontiguousarray(values, dtype=np.float64), columns, (section_ends[0], section_ends[1])
        )

    def __getitem__(self, name: str) -> FloatArray:
        return self.values[:, self._columns[name]]

    def compute_mean(self, name: str) -> FloatArray:
        """Divide a sum field by the field "count"."""
        return (self[name].T / self["count"]).T

    def take_rows(self, indices: IntArray) -> GroupedStatistics:
        return GroupedStatistics(self.values.take(indices, axis=0), self._columns, self._section_ends)

    def concatenate_rows(self, other: GroupedStatistics) -> GroupedStatistics:
        return GroupedStatistics(np.vstack([self.values, other.values]), self._columns, self._section_ends)

    def aggregate_groups(self, groups: IntArray, group_count: int) -> GroupedStatistics:
        """Return a row for each group. Rows of group -1 are dropped."""
        out = np.zeros((group_count, self.values.shape[1]))
        out[:, slice(*self._section_ends)] = -np.inf
        _aggregate_rows(self.values, groups, *self._section_ends, out)
        return GroupedStatistics(out, self._columns, self._section_ends)


@kernel
def _aggregate_rows(
    values: FloatArray, groups: IntArray, sum_end: int, max_end: int, out: FloatArray
) -> None:
    """values: (n, m). groups: (n,). out: (n_groups, m), initially 0 but -inf in the max columns."""
    for item in range(len(groups)):
        if groups[item] < 0:
            continue
        row, aggregate = values[item], out[groups[item]]
        for column in range(sum_end):
            aggregate[column] += row[column]
        for column in range(max_end, len(row)):
            aggregate[column] = row[column] if row[sum_end] > aggregate[sum_end] else aggregate[column]
        for column in range(sum_end, max_end):
            aggregate[column] = row[column] if row[column] > aggregate[column] else aggregate[column]

"""One-to-one matching of the clusters of two clusterings that maximizes the number of shared rows."""

from typing import NamedTuple

import numpy as np

from covey.metrics.labels import ContingencyTable
from covey.runtime import BoolArray, IntArray


class ClusterMatching(NamedTuple):
    """Codes are labels plus 1. Noise has code 0 and is paired only with noise."""

    contingency: ContingencyTable
    is_paired: BoolArray  # for each of the table's cells
    moved_rows: IntArray  # the rows outside those cells


def match_clusters(first: IntArray, second: IntArray) -> ClusterMatching:
    """Labels start at 0, with -1 for noise."""
    table = ContingencyTable.from_codes(first + 1, second + 1)
    partners = _find_partners(table)
    moved_rows = np.flatnonzero(partners[first + 1] != second + 1)
    return ClusterMatching(table, partners[table.first_codes] == table.second_codes, moved_rows)


def _find_partners(table: ContingencyTable) -> IntArray:
    """For each code of the first clustering, the matched code of the second, or -1."""
    first, second, counts, first_sizes, second_sizes = table
    partners = np.append(0, np.full(len(first_sizes) - 1, -1))
    is_cluster_pair = (first > 0) & (second > 0)
    # A cell larger than the rest of its row and column together is in the optimal matching.
    is_dominant = is_cluster_pair & (3 * counts > first_sizes[first] + second_sizes[second])
    partners[first[is_dominant]] = second[is_dominant]
    is_unresolved = is_cluster_pair & (partners[first] < 0) & ~np.isin(second, second[is_dominant])
    if is_unresolved.any():
        rows, columns = _solve_assignment(first[is_unresolved], second[is_unresolved], counts[is_unresolved])
        partners[rows] = columns
    return partners


def _solve_assignment(rows: IntArray, columns: IntArray, gains: IntArray) -> tuple[IntArray, IntArray]:
    """The entries of maximum total gain, with at most one in each row and column."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    unique_rows, rows = np.unique(rows, return_inverse=True)
    row_range, n_columns = np.arange(len(unique_rows)), columns.max() + 1
    # A dummy column of gain 0 for each row guarantees that a full matching exists.
    coordinates = np.array(
        [np.append(rows, row_range), np.append(columns, n_columns + row_range)], dtype=np.int32
    )
    gain_matrix = csr_array((np.append(gains, np.zeros(len(row_range))) + 1, tuple(coordinates)))
    matched_columns = min_weight_full_bipartite_matching(gain_matrix, maximize=True)[1]
    return unique_rows[matched_columns < n_columns], matched_columns[matched_columns < n_columns]

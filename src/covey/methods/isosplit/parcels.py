"""Storage of parcels (the working clusters), and the initial over-segmentation.

Each parcel is a contiguous range of a table whose capacity is more than twice the number of points. A
modified parcel is appended at the end, and the table is compacted when it is full.
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, report_progress
from covey.spatial.distances import fill_rdists
from covey.spatial.kdtree import find_nonnegative_max

_CHUNK_SIZE = 512  # points that fit in the CPU cache
_EXTRA_CAPACITY = 10_000


class ParcelTable(NamedTuple):
    table: FloatArray  # (n_features + 1, capacity); the last row holds point indices
    scratch: FloatArray  # (3, capacity)
    start: IntArray
    size: IntArray  # 0 for an unused parcel
    mean: FloatArray
    radius: FloatArray  # negative until the moments are computed
    covariance: FloatArray  # (n_parcels, n_features, n_features); only the lower triangle is set
    end: IntArray  # (1,): the end of the used range

    def get_coordinates(self, parcel: int) -> FloatArray:
        return self.table[:-1, self.start[parcel] : self.start[parcel] + self.size[parcel]]

    def get_members(self, parcel: int) -> IntArray:
        return self.table[-1, self.start[parcel] : self.start[parcel] + self.size[parcel]].astype(np.int64)

    def allocate_range(self, count: int) -> int:
        """Reserve `count` positions, and return the first."""
        offset = int(self.end[0])
        if offset + count > self.table.shape[1]:
            offset = _compact_table(self, self.start.argsort())
        self.end[0] = offset + count
        return offset


def split_into_parcels(columns: FloatArray, n_parcels: int, min_size: int) -> ParcelTable:
    """Split the widest parcels in three, seeded by their first points, until there are `n_parcels`.

    `columns` has shape (n_features, n_points), with the points in random order.
    """
    n_features, n_points = columns.shape
    max_parcels = 3 * n_parcels
    capacity = 2 * n_points + _EXTRA_CAPACITY
    parcels = ParcelTable(
        table=np.empty((n_features + 1, capacity)),
        scratch=np.empty((3, capacity)),
        start=np.zeros(max_parcels, np.int64),
        size=np.zeros(max_parcels, np.int64),
        mean=np.empty((max_parcels, n_features)),
        radius=np.zeros(max_parcels),
        covariance=np.zeros((max_parcels, n_features, n_features)),
        end=np.array([n_points]),
    )
    parcels.table[:-1, :n_points] = columns
    parcels.table[-1, :n_points] = np.arange(n_points)
    parcels.size[0] = n_points
    parcels.radius[0] = -1
    count = 1
    while True:
        report_progress("Splitting into parcels", count, n_parcels)
        update_parcel_moments(parcels, np.arange(count))
        radii = parcels.radius * (parcels.size > min_size)
        max_radius = radii.max()
        if count >= n_parcels or not max_radius:
            return parcels._replace(start=parcels.start[:count], size=parcels.size[:count])
        widest = (radii >= 0.95 * max_radius).nonzero()[0]
        offset = parcels.allocate_range(int(parcels.size[widest].sum()))
        count = _split_in_three(parcels, widest, count, offset, np.empty(n_features))


@kernel
def _split_in_three(
    parcels: ParcelTable, indices: IntArray, count: int, offset: int, seed: FloatArray
) -> int:
    """Write the parts of the parcels `indices` from `offset` on, and return the new parcel count.

    Each point goes to the nearest of three seeds. `seed` is scratch of shape (n_features,).
    """
    for parcel in indices:
        start, size = parcels.start[parcel], parcels.size[parcel]
        first = parcels.scratch[0, :size]
        second = parcels.scratch[1]
        third = parcels.scratch[2]
        for side in range(3):
            seed_index = side
            if side == 2 and first[1] + first[2] == 0:  # duplicate seeds: use the farthest point
                for i in range(size):
                    seed_index = i if first[i] > first[seed_index] else seed_index
            for axis in range(len(seed)):
                seed[axis] = parcels.table[axis, start + seed_index]
            fill_rdists(parcels.table, start, seed, None, parcels.scratch[side, :size])
        for i in range(size):
            rdist_0 = first[i]
            rdist_1 = second[i]
            rdist_2 = third[i]
            first[i] = ((rdist_1 < rdist_0) & (rdist_1 <= rdist_2)) + 2 * (
                (rdist_2 < rdist_0) & (rdist_2 < rdist_1)
            )
        for side, part_size in enumerate(partition_points(parcels, parcel, parcel, first, offset)):
            if part_size:
                set_parcel_range(parcels, count if side else parcel, offset, part_size)
                offset, count = offset + part_size, count + (side > 0)
    return count


@kernel
def partition_points(
    parcels: ParcelTable, first: int, second: int, sides: FloatArray, offset: int
) -> tuple[int, int, int]:
    """Copy the points of one or two parcels to `offset`, ordered by side, and return the three counts.

    `sides` (n_points,) holds 0, 1 or 2 and is overwritten.
    """
    count_0 = count_1 = 0
    for i in range(len(sides)):
        count_0, count_1 = count_0 + (sides[i] == 0), count_1 + (sides[i] == 1)
    targets = sides.view(np.uint64)
    next_0 = offset
    next_1 = offset + count_0
    next_2 = offset + count_0 + count_1
    for i in range(len(sides)):
        is_0 = sides[i] == 0
        is_1 = sides[i] == 1
        is_2 = sides[i] == 2
        targets[i] = next_0 * is_0 + next_1 * is_1 + next_2 * is_2
        next_0 = next_0 + is_0
        next_1 = next_1 + is_1
        next_2 = next_2 + is_2
    for axis in range(len(parcels.table)):
        row, remaining = parcels.table[axis], targets
        for parcel in (first, second):
            values = row[parcels.start[parcel] :]
            for i in range(parcels.size[parcel] if len(remaining) else 0):
                row[remaining[i]] = values[i]
            remaining = remaining[parcels.size[parcel] :]
    return count_0, count_1, len(sides) - count_0 - count_1


@kernel(inline=True)
def set_parcel_range(parcels: ParcelTable, parcel: int, start: int, size: int) -> None:
    parcels.start[parcel] = start
    parcels.size[parcel] = size
    parcels.radius[parcel] = -1.0 if size else 0.0


@kernel(fastmath=True)
def update_parcel_moments(parcels: ParcelTable, indices: IntArray) -> None:
    """Compute the mean, radius and covariance of those parcels in `indices` whose radius is negative."""
    for parcel in indices:
        if parcels.radius[parcel] >= 0:
            continue
        start = parcels.start[parcel]
        size = parcels.size[parcel]
        mean = parcels.mean[parcel]
        max_rdist = 0.0
        for axis in range(len(mean)):
            total = 0.0
            varies = False
            first = parcels.table[axis, start]
            for i in range(size):
                value = parcels.table[axis, np.uint64(start + i)]
                total, varies = total + value, varies | (value != first)
            mean[axis] = total / size if varies else first  # exact for a constant feature
        for offset in range(start, start + size, _CHUNK_SIZE):
            rdists = parcels.scratch[
                2, offset : offset + _CHUNK_SIZE if offset + _CHUNK_SIZE < start + size else start + size
            ]
            fill_rdists(parcels.table, offset, mean, None, rdists)
            max_rdist = max(max_rdist, find_nonnegative_max(rdists))
            for a in range(len(mean)):
                for b in range(a + 1):
                    total = 0.0
                    for i in range(len(rdists)):
                        position = np.uint64(offset + i)
                        total += (parcels.table[a, position] - mean[a]) * (
                            parcels.table[b, position] - mean[b]
                        )
                    parcels.covariance[parcel, a, b] = total / size + (
                        parcels.covariance[parcel, a, b] if offset > start else 0.0
                    )
        parcels.radius[parcel] = np.sqrt(max_rdist)


@kernel
def _compact_table(parcels: ParcelTable, storage_order: IntArray) -> int:
    end = 0
    for parcel in storage_order:
        for axis in range(len(parcels.table) if parcels.size[parcel] else 0):
            row, start = parcels.table[axis], parcels.start[parcel]
            for i in range(parcels.size[parcel]):
                row[np.uint64(end + i)] = row[np.uint64(start + i)]
        parcels.start[parcel], end = end, end + parcels.size[parcel]
    return end

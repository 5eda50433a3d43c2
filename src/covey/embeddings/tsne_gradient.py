"""The t-SNE gradient: attraction between neighbors, and repulsion between all pairs of points.

The repulsion uses a one-level Barnes-Hut approximation. The points are split into tiles of equal size, and a
distant tile acts as a single mass. The points of a tile share one interaction list, so the loops vectorize.

In the kernels, coordinates have shape (3, n_points), and `attraction` and `repulsion` (n_points, 3).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.runtime import FloatArray, IntArray, kernel, map_blocks

type Float32Array = NDArray[np.float32]

_TILE_SIZE = 32
_FAR_FIELD_RADII = 4  # from this many of its radii, a tile acts as a single mass
_TILES_PER_BLOCK = 32
_ZERO, _ONE = np.float32(0), np.float32(1)


class _Tiles(NamedTuple):
    order: IntArray  # the points, tile by tile
    points: Float32Array  # (3, n_points), in that order
    summaries: Float32Array  # (5, n_tiles): centroid, number of points and radius


def compute_tsne_gradient(coordinates: FloatArray, affinities: Any) -> FloatArray:
    """A quarter of the gradient, as openTSNE expects. `affinities` is a symmetric CSR matrix."""
    n_points, n_components = coordinates.shape
    columns = np.zeros((3, n_points), dtype=np.float32)
    columns[:n_components] = coordinates.T
    tiles, attraction, repulsion = (
        _build_tiles(columns, n_components),
        np.empty((n_points, 3)),
        np.empty((n_points, 3)),
    )
    csr_arrays = affinities.indptr, affinities.indices, affinities.data

    def accumulate_block(start: int, stop: int) -> float:
        _compute_attraction(
            columns, *csr_arrays, start * _TILE_SIZE, min(stop * _TILE_SIZE, n_points), attraction
        )
        return _compute_repulsion(tiles, start, stop, np.empty((4, n_points), dtype=np.float32), repulsion)

    normalizer = sum(map_blocks(accumulate_block, tiles.summaries.shape[1], _TILES_PER_BLOCK))
    return (attraction - repulsion / max(normalizer, 1e-300))[:, :n_components]


def _build_tiles(columns: Float32Array, n_components: int) -> _Tiles:
    """Sort-tile-recursive packing: split into slabs along each axis in turn."""
    n_points = columns.shape[1]
    ranks, slabs, n_slabs = (
        np.arange(n_points),
        np.zeros(n_points),
        int(np.ceil((n_points / _TILE_SIZE) ** (1 / n_components))),
    )
    spacing = 4.0 * float(np.abs(columns).max())
    for axis in range(n_components):
        order = (slabs + columns[axis]).argsort()
        slabs[order] = ranks // (_TILE_SIZE * n_slabs ** (n_components - 1 - axis)) * spacing
    tiles = _Tiles(
        order, columns.take(order, axis=1), np.empty((5, -(-n_points // _TILE_SIZE)), dtype=np.float32)
    )
    _summarize_tiles(tiles.points, tiles.summaries)
    return tiles


@kernel(fastmath=True)
def _summarize_tiles(points: Float32Array, summaries: Float32Array) -> None:
    for tile in range(summaries.shape[1]):
        start, stop = tile * _TILE_SIZE, min((tile + 1) * _TILE_SIZE, points.shape[1])
        for axis in range(3):
            total = 0.0
            for i in range(start, stop):
                total += points[axis, i]
            summaries[axis, tile] = total / (stop - start)
        max_squared_radius = _ZERO
        for i in range(start, stop):
            max_squared_radius = max(max_squared_radius, _compute_offset(points, i, summaries, tile)[3])
        summaries[3, tile], summaries[4, tile] = stop - start, np.sqrt(max_squared_radius)


@kernel(fastmath=True)
def _compute_attraction(
    columns: Float32Array,
    indptr: IntArray,
    indices: IntArray,
    affinities: FloatArray,
    first: int,
    last: int,
    attraction: FloatArray,
) -> None:
    for i in range(first, last):
        force_x = force_y = force_z = _ZERO
        neighbors, row_affinities = indices[indptr[i] : indptr[i + 1]], affinities[indptr[i] : indptr[i + 1]]
        for entry in range(len(neighbors)):
            x, y, z, squared_distance = _compute_offset(columns, i, columns, neighbors[entry])
            force = np.float32(row_affinities[entry]) / (_ONE + squared_distance)
            force_x, force_y, force_z = force_x + force * x, force_y + force * y, force_z + force * z
        attraction[i, 0], attraction[i, 1], attraction[i, 2] = force_x, force_y, force_z


@kernel(fastmath=True)
def _compute_repulsion(
    tiles: _Tiles, first: int, last: int, sources: Float32Array, repulsion: FloatArray
) -> float:
    """Fill `repulsion` for tiles `first` to `last`, and return their part of the normalizer."""
    order, points, _ = tiles
    total = 0.0
    for tile in range(first, last):
        count = _list_sources(tiles, tile, sources)
        for i in range(tile * _TILE_SIZE, min((tile + 1) * _TILE_SIZE, len(order))):
            force_x = force_y = force_z = similarity_sum = _ZERO
            for j in range(count):
                x, y, z, squared_distance = _compute_offset(points, i, sources, j)
                similarity = _ONE / (_ONE + squared_distance)
                similarity_sum += sources[3, j] * similarity
                force = sources[3, j] * similarity * similarity
                force_x, force_y, force_z = force_x + force * x, force_y + force * y, force_z + force * z
            repulsion[order[i], 0], repulsion[order[i], 1], repulsion[order[i], 2] = force_x, force_y, force_z
            total += np.float64(similarity_sum) - 1
    return total


@kernel(fastmath=True, inline=True)
def _list_sources(tiles: _Tiles, tile: int, sources: Float32Array) -> int:
    """Fill `sources` (4, n_points) with the positions and masses that repel `tile`. Return their number."""
    _, points, summaries = tiles
    n_sources = 0
    for source_tile in range(summaries.shape[1]):
        if (
            _compute_offset(summaries, tile, summaries, source_tile)[3]
            > (summaries[4, tile] + _FAR_FIELD_RADII * summaries[4, source_tile]) ** 2
        ):
            for row in range(4):
                sources[row, n_sources] = summaries[row, source_tile]
            n_sources += 1
            continue
        size = int(summaries[3, source_tile])
        for row in range(4):
            destination, tile_points = (
                sources[row, n_sources:],
                points[min(row, 2), source_tile * _TILE_SIZE :],
            )
            for j in range(size):
                destination[j] = tile_points[j] if row < 3 else _ONE
        n_sources += size
    return n_sources


@kernel(fastmath=True, inline=True)
def _compute_offset(
    first_points: Float32Array, first: Any, second_points: Float32Array, second: Any
) -> tuple[Any, Any, Any, Any]:
    """The difference along each axis, and the squared distance."""
    i, j = np.uint64(first), np.uint64(second)
    x, y, z = (
        first_points[0, i] - second_points[0, j],
        first_points[1, i] - second_points[1, j],
        first_points[2, i] - second_points[2, j],
    )
    return x, y, z, x * x + y * y + z * z

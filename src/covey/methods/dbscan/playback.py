"""Animation frames for DBSCAN: each cluster expands from one core point, in steps of at most eps.

The fit connects all core points at once, so the expansion order is computed only if frames are requested.
"""

from functools import cache, partial

import numpy as np

from covey.runtime import BoolArray, FloatArray, Frame, IntArray, emit_frame
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.mst import compute_mst
from covey.stats.sample import Sample

_N_FRAMES = 30
_N_NEIGHBORS = 8


def emit_expansion_frames(sample: Sample, labels: IntArray, is_core: BoolArray, eps: float) -> None:
    get_arrival_times = cache(lambda: _compute_arrival_times(sample, labels, is_core, eps))

    def make_frame(time: float) -> Frame:
        return Frame(
            "Linking core points", np.where(get_arrival_times() <= time, labels, -1), extras={"eps": eps}
        )

    emit_frame(lambda: Frame("Finding core points", is_core - 1, extras={"eps": eps}))
    if is_core.any():
        for time in np.linspace(0, 1, _N_FRAMES + 1)[1:]:
            emit_frame(partial(make_frame, time))
    emit_frame(lambda: Frame("Attaching border points", labels.copy(), extras={"eps": eps}))


def _compute_arrival_times(sample: Sample, labels: IntArray, is_core: BoolArray, eps: float) -> FloatArray:
    """Return each core point's geodesic distance from its cluster's seed, scaled to [0, 1]; else inf."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    core_indices = np.flatnonzero(is_core)
    distance = sample.distance
    points = sample.points[np.ix_(core_indices, core_indices) if distance.is_precomputed else core_indices]
    # The MST guarantees connectivity, and the kNN edges smooth the expansion front.
    mst = compute_mst(points, distance)
    neighbors = find_exact_neighbors(points, None, min(_N_NEIGHBORS, len(core_indices)), distance)
    sources = np.append(mst.sources, np.repeat(np.arange(len(core_indices)), neighbors.indices.shape[1]))
    targets = np.append(mst.targets, neighbors.indices)
    lengths = np.append(mst.lengths, neighbors.distances)
    core_labels = labels[core_indices]
    is_valid = (lengths <= eps * (1 + 1e-9)) & (core_labels[sources] == core_labels[targets])
    graph = coo_array(
        (lengths[is_valid] + 1e-9 * eps, (sources[is_valid], targets[is_valid])),
        shape=(len(core_indices),) * 2,
    ).tocsr()
    path_lengths = dijkstra(
        graph, directed=False, indices=np.unique(core_labels, return_index=True)[1], min_only=True
    )
    arrival_times = np.full(len(labels), np.inf)
    arrival_times[core_indices] = np.minimum(
        path_lengths / (path_lengths[np.isfinite(path_lengths)].max() or 1), 1
    )
    return arrival_times

"""Selection of the resolution for a nearest-neighbor graph.

At resolution 1, modularity splits a uniform point cloud, into more communities the larger it is. Such a
boundary has no density dip. So adjacent communities without a dip between them are merged into a reference
partition, and the resolution is lowered to the value that best reproduces it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.methods.communities.optimizers import run_leiden, run_louvain
from covey.methods.communities.parameters import CommunityParams
from covey.methods.core import AffinityMatrix
from covey.runtime import BoolArray, FloatArray, IntArray, map_frames, report_progress
from covey.spatial.graph import Graph, contract_graph, find_connected_components
from covey.stats.histogram_dip import find_significant_dips
from covey.stats.sample import Sample

_MAX_POINTS_PER_COMMUNITY = 400
_MAX_TESTED_NEIGHBORS = 3  # per community: those with the largest edge weight
_N_BINS = 12  # between two centroids
_WINDOW_BINS = 4
_MAX_DIP_RATIO = 0.75  # relative to the lower peak
_MIN_DIP_Z_SCORE = 2.0
_MAX_LOW_DIMENSION = 8  # above this a real boundary can lack a dip, so half of the communities must merge
_MAX_RESOLUTION_STEPS = 48  # half-octaves below 1; communities joined by a negligible edge never merge
_MAX_PLATEAU_STEPS = 8  # of equally good steps; a lower resolution is no more robust


type ResolutionSelector = Callable[[Sample, Graph], float]


class SelectedParameters(NamedTuple):
    resolution: float


def select_parameters(
    data: Sample | AffinityMatrix,
    graph: Graph,
    params: CommunityParams,
    select_resolution: ResolutionSelector,
) -> SelectedParameters:
    """By default the resolution is 1 for a given graph, and estimated for points."""
    if params.resolution is not None:
        return SelectedParameters(params.resolution)
    return SelectedParameters(select_resolution(data, graph) if isinstance(data, Sample) else 1.0)


@map_frames(None)
def select_resolution_by_dips(sample: Sample, graph: Graph) -> float:
    """Return a resolution of at most 1."""
    communities = run_louvain(graph).labels
    community_graph = contract_graph(graph, communities.astype(np.int32))
    sizes = np.bincount(communities, sample.weights).astype(np.float64)
    reference = _merge_communities_without_dip(sample, community_graph, communities)
    components = find_connected_components(community_graph)
    # An isolated community has no boundary to test.
    n_connected = int(reference.max() + 1 - np.count_nonzero(np.bincount(components) == 1))
    min_merges = max(n_connected, 1) if sample.points.shape[1] > _MAX_LOW_DIMENSION else 1
    if communities.max() - reference.max() < min_merges:
        return 1.0
    n_components = components.max() + 1
    scores = [_compute_jaccard_agreement(np.arange(len(sizes)), reference, sizes)]
    for step in range(1, _MAX_RESOLUTION_STEPS):
        report_progress("Choosing the resolution", step)
        labels = run_leiden(community_graph, _get_resolution(step), oversegment_first=False).labels
        scores.append(_compute_jaccard_agreement(labels, reference, sizes))
        if labels.max() + 1 == n_components:
            break
    scores += scores[-1:] * _MAX_PLATEAU_STEPS
    best_steps = np.flatnonzero(np.array(scores) > max(scores) - 1e-9)[:_MAX_PLATEAU_STEPS]
    return _get_resolution(int(best_steps[len(best_steps) // 2]) if best_steps[0] else 0)


def _get_resolution(step: int) -> float:
    return float(f"{2 ** (-step / 2):.2g}")


def _compute_jaccard_agreement(first: IntArray, second: IntArray, sizes: FloatArray) -> float:
    """Sum the mean best-match Jaccard index in both directions, weighting all clusters equally."""
    from scipy.sparse import csr_array

    overlap = csr_array((sizes, (first, second))).tocoo()
    unions = np.bincount(first, sizes)[overlap.row] + np.bincount(second, sizes)[overlap.col] - overlap.data
    overlap.data = overlap.data / unions
    return float(overlap.max(axis=0).mean() + overlap.max(axis=1).mean())


def _merge_communities_without_dip(sample: Sample, community_graph: Graph, communities: IntArray) -> IntArray:
    """Return each community's label after merging adjacent communities without a dip between them."""
    counts = np.bincount(communities)
    strides = -(-counts // _MAX_POINTS_PER_COMMUNITY)
    members = np.split(np.argsort(communities, kind="stable"), np.cumsum(counts)[:-1])
    members = [indices[::stride] for indices, stride in zip(members, strides, strict=True)]
    neighborhoods = []
    adjacent_pairs: set[tuple[int, int]] = set()
    for community in range(community_graph.n_nodes):
        edges = slice(*community_graph.indptr[community : community + 2])
        neighborhoods.append({community, *community_graph.indices[edges].tolist()})
        neighbors = community_graph.indices[edges][np.argsort(-community_graph.weights[edges], kind="stable")]
        adjacent_pairs |= {
            (min(community, neighbor), max(community, neighbor))
            for neighbor in neighbors[neighbors != community][:_MAX_TESTED_NEIGHBORS].tolist()
        }
    merged_pairs = []
    for n_tested, (first, second) in enumerate(adjacent_pairs):
        report_progress("Testing for density dips", n_tested, len(adjacent_pairs))
        rows = np.concatenate(
            [members[neighbor] for neighbor in sorted(neighborhoods[first] & neighborhoods[second])]
        )
        weights = sample.weights[rows] / sample.weights.max() * strides[communities[rows]]
        if not _has_density_dip(
            sample, rows, weights, communities[rows] == first, communities[rows] == second
        ):
            merged_pairs.append((first, second))
    endpoints = np.array(merged_pairs, dtype=np.int64).reshape(-1, 2)
    return find_connected_components(
        Graph.from_edges(endpoints[:, 0], endpoints[:, 1], community_graph.n_nodes)
    )


def _has_density_dip(
    sample: Sample, rows: IntArray, weights: FloatArray, is_first: BoolArray, is_second: BoolArray
) -> bool:
    """Whether the density dips within a cylinder, as wide as the two communities, between their centroids."""
    to_first, to_second = (
        _compute_squared_centroid_distances(sample, rows, is_member) for is_member in (is_first, is_second)
    )
    separation = (to_second - to_first)[is_first].mean()  # squared distance between the centroids
    if not separation > 0:
        return True
    axial = (to_first - to_second + separation) / (2 * separation)
    # A gap this wide is significant for any sample size.
    if axial[is_second].min() - axial[is_first].max() > 0.5:
        return True
    squared_radial = to_first - axial**2 * separation
    is_inside = (
        squared_radial
        <= max(np.quantile(squared_radial[is_member], 0.8) for is_member in (is_first, is_second))
        + 1e-9 * separation
    )
    bins = np.arange(-_WINDOW_BINS, _N_BINS + _WINDOW_BINS + 1) / _N_BINS
    masses, variances = (
        np.convolve(np.histogram(axial[is_inside], bins, weights=values)[0], np.ones(_WINDOW_BINS), "valid")
        for values in (weights[is_inside], weights[is_inside] ** 2)
    )
    is_dip = find_significant_dips(masses, variances, _MAX_DIP_RATIO, _MIN_DIP_Z_SCORE)
    return bool(is_dip[_WINDOW_BINS:-_WINDOW_BINS].any())


def _compute_squared_centroid_distances(sample: Sample, rows: IntArray, is_member: BoolArray) -> FloatArray:
    """Return the squared distance from each of `rows` to the centroid of `rows[is_member]`."""
    if sample.distance.is_precomputed:
        squares = np.square(sample.points[np.ix_(rows, rows[is_member])]).mean(axis=1)
        return np.asarray(squares - squares[is_member].mean() / 2)
    offsets = sample.points[rows] - sample.points[rows[is_member]].mean(axis=0)
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets))

"""The inputs of the merge network for each pair of adjacent regions. None depends on units or position."""

import numpy as np

from covey.methods.auto.density_graph import (
    KDE_MEDIUM,
    KNN_2,
    KNN_5,
    KNN_12,
    SMOOTHED_12,
    SMOOTHED_32,
    DensityGraph,
)
from covey.methods.auto.density_profiles import compute_profile_features
from covey.methods.auto.feature_matrix import stack_features
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.auto.region_graph import KNN_LINKS, MUTUAL_LINKS, RegionGraph, compute_contraction_features
from covey.methods.auto.region_shapes import RegionShapes, compute_region_shapes
from covey.runtime import FloatArray, IntArray


def compute_merge_features(graph: DensityGraph, regions: RegionGraph) -> dict[str, FloatArray]:
    """Return named groups of features, each with a row for each edge of `regions`."""
    shapes = compute_region_shapes(graph, regions.region_statistics)
    # Orient every edge from its smaller region to its larger one.
    edges = np.where(np.less_equal(*shapes.sizes[regions.edges]), regions.edges, regions.edges[::-1])
    smaller, larger = edges
    gaps = np.exp(-regions.edge_statistics["gap_log_density"] / graph.dimension)
    midpoints = regions.edge_statistics["gap_midpoint"]
    incident_edges = _aggregate_incident_edges(regions)

    gaussian_features, discriminants = _compute_gaussian_features(shapes, edges, midpoints, gaps)
    min_deviations = np.sqrt(shapes.variances[edges].min(axis=0) / graph.shape_coordinates.shape[1])
    profile_radii = np.hypot(gaps, 1.5 * min_deviations)
    profile_lines = np.stack([shapes.centers[smaller], discriminants, midpoints], axis=1)
    prominence = _compute_mean_prominence(regions, incident_edges)
    return {
        "boundary": _compute_boundary_features(regions.edge_statistics, shapes, edges, gaps),
        "smaller_region": _compute_endpoint_features(regions, shapes, smaller, incident_edges),
        "larger_region": _compute_endpoint_features(regions, shapes, larger, incident_edges),
        "gaussian_fit": gaussian_features,
        "density_profile": compute_profile_features(
            graph.shape_coordinates, regions.labels, edges, profile_lines, profile_radii
        ),
        "global": np.tile([*graph.global_features, *shapes.global_features, prominence], (len(gaps), 1)),
    }


def _compute_boundary_features(
    statistics: GroupedStatistics, shapes: RegionShapes, edges: IntArray, gaps: FloatArray
) -> FloatArray:
    """The boundary's size, and its density relative to the sparser of its two regions."""
    mean_midpoints = statistics.compute_mean("midpoint")
    variance = abs(statistics.compute_mean("squared_midpoint_norm") - np.square(mean_midpoints).sum(axis=1))
    baseline = np.maximum(*shapes.neg_log_density[edges])
    return stack_features(
        log_link_counts=np.log(statistics["link_counts"] + 0.5),
        log_gap=np.log(gaps),
        relative_extent=np.log(variance / shapes.variances[edges[0]] + 1e-3),
        mean_shift_divergence=statistics.compute_mean("mean_shift_divergence"),
        two_hop_fraction=statistics.compute_mean("two_hop_count"),
        density_step=statistics.compute_mean("density_step"),
        gap_alignment=statistics["gap_alignment"],
        link_dip=statistics.compute_mean("log_link_volume") - baseline[:, KNN_5],
        reachability_dip=-statistics["reachability_log_density"] - baseline[:, [KNN_2, KNN_5]],
        mean_dip=statistics.compute_mean("neg_log_density") - baseline,
        saddle_dip=-statistics["saddle_log_density"] - baseline,
    )


def _stack_edge_densities(statistics: GroupedStatistics) -> FloatArray:
    """The three log densities by which a region's edges are compared with each other."""
    saddles = statistics["saddle_log_density"][:, [SMOOTHED_12, KDE_MEDIUM]]
    return np.column_stack([statistics["gap_log_density"], saddles])


def _aggregate_incident_edges(regions: RegionGraph) -> GroupedStatistics:
    """For each region, its degree, its total link counts and the highest densities among its edges."""
    statistics = regions.edge_statistics
    link_counts = statistics["link_counts"][:, [KNN_LINKS, MUTUAL_LINKS]]
    per_endpoint = GroupedStatistics.from_fields(
        {"count": np.ones(2 * len(link_counts)), "link_counts": np.tile(link_counts, (2, 1))},
        {"max_log_densities": np.tile(_stack_edge_densities(statistics), (2, 1))},
    )
    return per_endpoint.aggregate_groups(regions.edges.ravel(), len(regions))


def _compute_mean_prominence(regions: RegionGraph, incident_edges: GroupedStatistics) -> float:
    """The size-weighted mean log ratio of a region's peak density to its highest saddle's."""
    sizes = regions.region_statistics["count"]
    peaks = regions.region_statistics["peak_log_density"][:, SMOOTHED_12]
    _, highest_saddles, _ = incident_edges["max_log_densities"].T
    return float(sizes @ np.minimum(peaks - highest_saddles, 4) / sizes.sum())


def _compute_endpoint_features(
    regions: RegionGraph, shapes: RegionShapes, endpoints: IntArray, incident_edges: GroupedStatistics
) -> FloatArray:
    """Describe one region of each edge, and compare the edge with its density, merges and other edges."""
    region_statistics, edge_statistics = regions.region_statistics, regions.edge_statistics
    neg_log_density = shapes.neg_log_density[endpoints]
    saddles = edge_statistics["saddle_log_density"]
    contraction = compute_contraction_features(edge_statistics)
    mean_contraction = (
        region_statistics["contraction_features"] / region_statistics["contraction_weight"][:, None]
    )
    log_link_counts = np.log(edge_statistics["link_counts"][:, [KNN_LINKS, MUTUAL_LINKS]] + 0.5)
    log_total_links = np.log(incident_edges["link_counts"][endpoints] + 0.5)
    return stack_features(
        shape=shapes.features[endpoints],
        gap_dip=-edge_statistics["gap_log_density"] - neg_log_density[:, KNN_2],
        saddle_dip=(-saddles - neg_log_density)[:, [KNN_12, SMOOTHED_32, KDE_MEDIUM]],
        prominence=(region_statistics["peak_log_density"][endpoints] - saddles)[:, KNN_12:],
        versus_mean_contraction=contraction - mean_contraction[endpoints],
        versus_max_contraction=contraction[:, :2] - region_statistics["max_contraction_features"][endpoints],
        versus_densest_edge=incident_edges["max_log_densities"][endpoints]
        - _stack_edge_densities(edge_statistics),
        log_degree=np.log(incident_edges["count"][endpoints]),
        log_total_links=log_total_links,
        log_link_fraction=log_link_counts - log_total_links,
    )


def _compute_gaussian_features(
    shapes: RegionShapes, edges: IntArray, midpoints: FloatArray, gaps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Compare two Gaussians with a single one, for each edge.

    Also returns Fisher's discriminant, scaled so that the centers are 1 apart along it.
    In the subscripts, s is the side of the edge, p is the pair, and i and j are axes.
    """
    covariances, variances, sizes = shapes.covariances[edges], shapes.variances[edges], shapes.sizes[edges]
    proportions = sizes / sizes.sum(axis=0)
    offsets = shapes.centers[edges[1]] - shapes.centers[edges[0]]
    squared_distances = np.square(offsets).sum(axis=1) + 1e-24
    discriminants = np.linalg.solve(covariances.sum(axis=0), offsets[:, :, None])[:, :, 0]
    separation = (discriminants * offsets).sum(axis=1) + 1e-12
    discriminants /= separation[:, None]

    union = np.einsum("sp,spij->pij", proportions, covariances)  # the covariance of both regions together
    union += proportions.prod(axis=0)[:, None, None] * offsets[:, :, None] * offsets[:, None, :]
    union_log_volume = np.linalg.slogdet(union)[1] / 2
    gain = union_log_volume - (proportions * (shapes.log_volumes[edges] - np.log(proportions))).sum(axis=0)

    def compute_variances_along(directions: FloatArray) -> FloatArray:
        return np.asarray(
            np.einsum("spi,pi->sp", np.einsum("spij,pj->spi", covariances, directions), directions)
        )

    midpoint_offsets = midpoints - shapes.centers[edges]
    features = stack_features(
        log_separation=np.log(separation),
        likelihood_gain=gain,
        gain_per_smaller_point=gain / proportions[0],
        gain_per_parameter=gain * sizes.sum(axis=0) / (offsets.shape[1] + 1) ** 2,
        log_volume_ratios=(union_log_volume - shapes.log_volumes[edges]).T,
        discriminant_variances=np.log(compute_variances_along(discriminants) + 1e-12).T,
        axial_variance_fractions=(compute_variances_along(offsets) / squared_distances / variances).T,
        center_distances=np.log(squared_distances / variances).T,
        relative_gaps=np.log(gaps**2 / variances).T,
        midpoint_distances=np.log(np.square(midpoint_offsets).sum(axis=2) / variances + 1e-3).T,
        covariance_alignment=np.einsum("pij,pij->p", *covariances) / variances.prod(axis=0),
        union_elongation=np.einsum("pij,pij->p", union, union) / np.einsum("pii->p", union) ** 2,
        midpoint_position=(midpoint_offsets[0] * discriminants).sum(axis=1),
    )
    return features, discriminants

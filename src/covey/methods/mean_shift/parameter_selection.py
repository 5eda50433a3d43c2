"""Selection of the bandwidth, the seeds and the minimum support.

Density peaks finds the significant modes of a subsample without a scale parameter. A geometric grid of
bandwidths around the radius of its clusters is evaluated on that subsample, and the bandwidth is selected by
the adjusted Rand index against those clusters.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods import density_peaks
from covey.methods.core import Curve
from covey.methods.core.outliers import OutlierSplit
from covey.methods.core.small_clusters import find_small_clusters
from covey.methods.mean_shift.mode_seeking import ModeSeeker, get_bin_seeds, subsample_seeds
from covey.methods.mean_shift.parameters import Params
from covey.metrics import adjusted_rand
from covey.runtime import FloatArray, IntArray, map_frames, report_progress
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.effective_weights import estimate_observation_counts, resample_systematic
from covey.stats.intrinsic_dimension import compute_isolating_radius
from covey.stats.quantization import add_jitter, estimate_column_steps, estimate_quantization_radius
from covey.stats.sample import Sample

_MAX_DEFAULT_SEEDS = 2000
_MAX_SEARCH_POINTS = 5000
_MAX_SEARCH_SEEDS = 400
_MAX_SEARCH_ITERATIONS = 100
_BANDWIDTH_FACTORS = 1.2 ** np.arange(-4, 6)  # multiples of the cluster radius
_MIN_MODE_POINTS = 5
_SCORE_TOLERANCE = 0.005  # in adjusted Rand index


class SelectedParameters(NamedTuple):
    bandwidth: float
    seeds: FloatArray
    bin_seeding: bool
    min_support: float
    curve: Curve | None


def select_parameters(sample: Sample, params: Params) -> SelectedParameters:
    """Estimate each parameter that is None from the data."""
    if params.bandwidth:
        bandwidth, curve = params.bandwidth, None
    else:
        bandwidth, curve = select_bandwidth(sample, is_gaussian=params.kernel == "gaussian")
    seeds, bin_seeding = _select_seeds(sample, params, bandwidth)
    if not len(seeds):
        raise InputError(t"There are no seeds. Pass {Option('seeds')} or decrease {Option('min_bin_freq')}.")
    min_support = params.min_support
    if min_support is None:
        min_support = 0 if params.bandwidth else select_min_support(sample)
    return SelectedParameters(bandwidth, seeds, bin_seeding, min_support, curve)


def select_bandwidth(sample: Sample, is_gaussian: bool) -> tuple[float, Curve | None]:
    # A flat kernel needs about twice the bandwidth of a Gaussian one for the same smoothing.
    kernel_factor = 0.5 if is_gaussian else 1.0
    if sample.has_isolated_point_masses or len(sample.weights) == 1:
        return kernel_factor * compute_isolating_radius(sample), None
    subsample = _draw_subsample(sample)
    split = OutlierSplit.from_sample(
        subsample, estimate_observation_counts(subsample.points, subsample.weights)
    )
    return split.fit_inliers(lambda inliers: _search_bandwidths(sample, inliers, kernel_factor, is_gaussian))


def _search_bandwidths(
    sample: Sample, subsample: Sample, kernel_factor: float, is_gaussian: bool
) -> tuple[float, Curve | None]:
    """`subsample` must exclude outliers, which would inflate the cluster radius."""
    small_clusters = find_small_clusters(subsample)
    min_support = select_min_support(subsample)
    jittered = subsample
    if not small_clusters:
        jittered = replace(subsample, points=add_jitter(subsample.points, estimate_column_steps(subsample)))
    with map_frames(None):
        reference_labels = density_peaks.fit(jittered, density_peaks.Params()).labels
        min_radius = estimate_quantization_radius(subsample) / _BANDWIDTH_FACTORS[0]
        radius = max(
            _compute_median_radius(subsample, reference_labels), min_radius
        ) or compute_isolating_radius(sample)
        if small_clusters:
            radius = max(radius, small_clusters.radius)
        if not reference_labels.any():
            return kernel_factor * radius * float(_BANDWIDTH_FACTORS[-1]), None
        candidates = kernel_factor * radius * _BANDWIDTH_FACTORS
        scores: list[float] = []
        seeker = ModeSeeker(subsample.points, subsample.weights, is_gaussian)
        for bandwidth in candidates.tolist():
            report_progress("Choosing the bandwidth", len(scores), len(candidates))
            seeds = subsample_seeds(
                get_bin_seeds(subsample.points, subsample.weights, bandwidth, None), _MAX_SEARCH_SEEDS
            )
            modes = seeker.find_modes(seeds, bandwidth, _MAX_SEARCH_ITERATIONS).filter_modes(min_support)
            scores.append(
                adjusted_rand(find_nearest_centers(subsample.points, modes).labels, reference_labels)
            )
    best_candidates = candidates[np.array(scores) >= max(scores) - _SCORE_TOLERANCE]
    # Among the best bandwidths prefer a wide one, which turns fewer outliers into clusters.
    selected = float(best_candidates[round((len(best_candidates) - 1) * 2 / 3)])
    return selected, Curve(
        "bandwidth", "agreement with density peaks", candidates, np.array(scores), selected
    )


def select_min_support(sample: Sample) -> float:
    """Return a support that excludes isolated points, which are modes but not clusters."""
    if sample.has_isolated_point_masses:
        return 0
    if small_clusters := find_small_clusters(sample):
        return small_clusters.min_neighborhood_weight
    return min(_MIN_MODE_POINTS, len(sample.weights) // 10) * sample.weight_unit


def _draw_subsample(sample: Sample) -> Sample:
    """The subsample is Euclidean, like the mean shift iteration."""
    if len(sample.weights) <= _MAX_SEARCH_POINTS:
        return Sample.from_rows(sample.points, sample.weights)
    return Sample.from_rows(sample.points[resample_systematic(sample.weights, _MAX_SEARCH_POINTS)])


def _compute_median_radius(sample: Sample, labels: IntArray) -> float:
    """Return the median RMS distance to the centroid, over clusters with more than one point."""
    sizes = np.bincount(labels, sample.weights)

    def compute_cluster_means(values: FloatArray) -> FloatArray:
        return np.bincount(labels, values * sample.weights) / sizes

    variances = sum(
        compute_cluster_means(np.square(column - compute_cluster_means(column)[labels]))
        for column in sample.points.T
    )
    has_extent = np.bincount(labels) > 1
    return float(np.sqrt(np.median(np.compress(has_extent, variances)))) if has_extent.any() else 0.0


def _select_seeds(sample: Sample, params: Params, bandwidth: float) -> tuple[FloatArray, bool]:
    """Return the seeds, and whether they come from bin seeding."""
    points = sample.points
    n_points, n_features = points.shape
    if params.seeds is not None:
        if params.seeds.shape[1:] != (n_features,) or not np.abs(params.seeds).max(initial=0) < 1e100:
            raise InputError(t"{Option('seeds')} must be rows of {n_features} finite values.")
        return params.seeds, False
    bin_seeding = params.bin_seeding
    if bin_seeding is None:
        bin_seeding = n_points > _MAX_DEFAULT_SEEDS or bool(params.min_bin_freq)
    if not bin_seeding:
        return points, False
    seeds = get_bin_seeds(points, sample.weights, bandwidth, params.min_bin_freq)
    if params.bin_seeding is None and n_features > 3:  # most cells then contain a single point
        seeds = subsample_seeds(seeds, _MAX_DEFAULT_SEEDS)
    return seeds, True

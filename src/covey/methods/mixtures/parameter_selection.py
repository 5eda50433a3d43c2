"""Selection of the number of components and the covariance type.

BIC selects the best density estimate, which uses several components for a non-Gaussian cluster. To count
clusters, the candidates are scored again after merging concentric components, with a penalty on the entropy
of the responsibilities as in ICL (Biernacki, Celeux and Govaert, 2000).
"""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from covey.embeddings import PCAProjection, fit_pca
from covey.methods.core import Curve, select_n_clusters
from covey.methods.mixtures.em import (
    CovarianceType,
    EMResult,
    count_parameters,
    estimate_gaussians_from_labels,
    find_varying_columns,
    fit_mixture,
    is_diagonal,
)
from covey.methods.mixtures.initialization import Coreset, build_mixture_coreset, initialize_labels
from covey.methods.mixtures.input_validation import validate_model_size
from covey.methods.mixtures.observations import draw_observations
from covey.runtime import BoolArray, FloatArray, IntArray, map_frames
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.gaussian import MixtureDensity, MixtureParameters, compute_posterior
from covey.stats.quantization import estimate_variance_floor

MAX_COMPONENTS = 100  # if no range is requested
_MAX_NO_IMPROVEMENT = 3
_ENTROPY_WEIGHT = 0.3  # ICL's weight of 1 would merge clearly distinct Gaussians
_MAX_NESTED_VARIANCE_RATIO = 1.2  # of an inner component to the outer one
_MAX_CONCENTRIC_DISTANCE = 1.0  # squared Mahalanobis distance between the means, under the outer component
_MAX_PRINCIPAL_COMPONENTS = 24
_TYPICAL_N_COMPONENTS = 8
_MAX_COMPONENTS_WITH_ALL_TYPES = 12
_MIN_BIC_SAMPLE_SIZE = 100
_MAX_PARAMETERS_PER_ROW = 3  # covariance types with more are not tried


class SelectedMixture(NamedTuple):
    gaussians: MixtureParameters  # over the varying columns only
    covariance_type: CovarianceType
    curve: Curve
    varying_mask: BoolArray

    def predict_labels(self, points: FloatArray) -> IntArray:
        labels: IntArray = compute_posterior(points[:, self.varying_mask], self.gaussians)[0].argmax(axis=1)
        return labels


class _Candidate(NamedTuple):
    score: float
    gaussians: MixtureParameters
    covariance_type: CovarianceType


def select_parameters(
    points: FloatArray,
    weights: FloatArray,
    requested_range: range | None,
    covariance_type: CovarianceType | None,
    reg_covar: float | None,
    variance_floor: FloatArray | float,
    rng: np.random.Generator,
) -> SelectedMixture:
    """Select a mixture for weighted points, with components over all columns so that it can initialize EM."""
    observations = draw_observations(points, weights, rng)
    selected = select_mixture(observations, requested_range, covariance_type, rng, reg_covar)
    if selected.varying_mask.all():
        return selected
    labels = selected.predict_labels(points)
    gaussians = estimate_gaussians_from_labels(
        points, weights, labels, selected.covariance_type, variance_floor
    )
    return selected._replace(gaussians=gaussians, varying_mask=np.ones_like(selected.varying_mask))


@map_frames(None)
def select_mixture(
    rows: FloatArray,
    requested_range: range | None,
    covariance_type: CovarianceType | None,
    rng: np.random.Generator,
    reg_covar: float | None = None,
    bic_only: bool = False,
) -> SelectedMixture:
    """Select the number of components, and `covariance_type` if it is None, for independent observations.

    The ICL step is skipped if `bic_only` is set or a range is requested.
    """
    if bic_only and requested_range is None:
        requested_range = range(1, _get_max_components(rows) + 1)
    varying_mask = find_varying_columns(rows)
    if not varying_mask.any():
        varying_mask[0] = True
    rows = np.ascontiguousarray(rows[:, varying_mask])
    variance_floor = estimate_variance_floor(rows) if reg_covar is None else reg_covar
    projection = None if covariance_type else fit_pca_if_wide(rows)
    if projection is None:
        best, curve = _search_n_components(rows, requested_range, covariance_type, variance_floor, rng)
        return SelectedMixture(best.gaussians, best.covariance_type, curve, varying_mask)

    projected = projection.project_points(rows)
    best, curve = _search_n_components(
        projected, requested_range, None, estimate_variance_floor(projected), rng
    )
    labels = compute_posterior(projected, best.gaussians)[0].argmax(axis=1)
    covariance_types = _list_estimable_types(len(best.gaussians.weights), *rows.shape)
    em_result, best_type = _fit_best_type(
        Coreset(rows, np.ones(len(rows))), labels, covariance_types, variance_floor
    )
    curve = replace(curve, score=f"{curve.score} of {len(projection.axes)} principal components")
    return SelectedMixture(em_result.gaussians, best_type, curve, varying_mask)


def fit_pca_if_wide(rows: FloatArray) -> PCAProjection | None:
    """Return a PCA projection if the rows are too few to estimate several full covariances, and else None.

    Diagonal covariances are no substitute: they would need many components per correlated cluster.
    """
    n_rows, n_features = rows.shape
    if (
        n_features <= 2 * _MAX_PRINCIPAL_COMPONENTS
        or "full" in _list_estimable_types(_TYPICAL_N_COMPONENTS, n_rows, n_features)
        or not find_varying_columns(rows).any()
    ):
        return None
    return fit_pca(rows, int(np.clip(n_rows // 10, 2, _MAX_PRINCIPAL_COMPONENTS)))


def _search_n_components(
    rows: FloatArray,
    requested_range: range | None,
    covariance_type: CovarianceType | None,
    variance_floor: FloatArray | float,
    rng: np.random.Generator,
) -> tuple[_Candidate, Curve]:
    weights = np.ones(len(rows))
    bic_candidates: dict[int, _Candidate] = {}
    icl_candidates: dict[int, _Candidate] = {}

    def fit_candidate(n_components: int) -> tuple[float, None]:
        """Fit on a coreset, then refine and score on all rows."""
        if covariance_type:
            types = [covariance_type]
        else:
            types = _list_candidate_types(n_components, bic_candidates, *rows.shape)
        validate_model_size(rows.shape, n_components, is_diagonal(types[0]))
        coreset = build_mixture_coreset(rows, weights, n_components, types[0], rng)
        labels = initialize_labels(coreset, n_components, types[0], variance_floor, rng)
        em_result, best_type = _fit_best_type(coreset, labels, types, variance_floor)
        if len(coreset.points) < len(rows):
            em_result = fit_mixture(
                rows, weights, em_result.gaussians, best_type, variance_floor=variance_floor, max_iter=1
            )
        bic = _compute_adjusted_bic(em_result)
        bic_candidates[n_components] = _Candidate(bic, em_result.gaussians, best_type)
        if requested_range is None:
            icl_candidates[n_components] = _score_by_icl(rows, em_result, best_type, variance_floor)
        return bic, None

    def compute_icl(n_components: int) -> tuple[float, None]:
        if n_components not in bic_candidates:
            fit_candidate(n_components)
        return icl_candidates[n_components].score, None

    max_components = _get_max_components(rows)
    _, search_curve = select_n_clusters(
        requested_range,
        fit_candidate,
        "BIC",
        n_points=len(find_unique_rows(rows)[0]),
        max_clusters=max_components,
        max_no_improvement=_MAX_NO_IMPROVEMENT,
    )
    # Scores above the true count are noisy, so the search may overshoot it.
    for n_components in range(max(1, int(search_curve.chosen) - 3), int(search_curve.chosen)):
        if n_components not in bic_candidates and (
            requested_range is None or n_components in requested_range
        ):
            fit_candidate(n_components)
    best_by_bic, bic_curve = _select_best_candidate(bic_candidates, "BIC")
    if requested_range is not None:
        return best_by_bic, bic_curve

    # This search runs only to add candidates to `icl_candidates`.
    select_n_clusters(None, compute_icl, "ICL", n_points=int(bic_curve.chosen), max_clusters=max_components)
    eligible = [candidate for count, candidate in icl_candidates.items() if count <= bic_curve.chosen]
    # Merging can give several candidates the same count. Inserting the worst first keeps the best.
    eligible.sort(key=lambda candidate: -candidate.score)
    by_merged_count = {len(candidate.gaussians.weights): candidate for candidate in eligible}
    best_by_icl, icl_curve = _select_best_candidate(by_merged_count, "ICL")
    if icl_curve.chosen < bic_curve.chosen:
        return best_by_icl, icl_curve
    return best_by_bic, bic_curve


def _get_max_components(rows: FloatArray) -> int:
    return min(MAX_COMPONENTS, max(len(rows) // 3, 1))


def _select_best_candidate(candidates: dict[int, _Candidate], score_name: str) -> tuple[_Candidate, Curve]:
    counts, scores = np.array(sorted((count, candidate.score) for count, candidate in candidates.items())).T
    best_count = int(counts[scores.argmin()])
    return candidates[best_count], Curve("n_clusters", score_name, counts, scores, best_count)


def _fit_best_type(
    coreset: Coreset,
    labels: IntArray,
    covariance_types: list[CovarianceType],
    variance_floor: FloatArray | float,
) -> tuple[EMResult, CovarianceType]:
    """Run EM from `labels` with each covariance type, and return the fit of least BIC."""
    weights = coreset.weights / coreset.weights.mean()
    fits = (
        (
            fit_mixture(coreset.points, weights, labels, covariance_type, variance_floor=variance_floor),
            covariance_type,
        )
        for covariance_type in covariance_types
    )
    return min(fits, key=lambda fit: round(_compute_adjusted_bic(fit[0]), 6))


def _compute_adjusted_bic(em_result: EMResult) -> float:
    """Return BIC with a minimum sample size in its penalty, which else overfits very small samples."""
    bic = replace(em_result, total_weight=max(em_result.total_weight, _MIN_BIC_SAMPLE_SIZE)).bic
    return bic + _compute_singleton_penalty(em_result)


def _score_by_icl(
    rows: FloatArray, em_result: EMResult, covariance_type: CovarianceType, variance_floor: FloatArray | float
) -> _Candidate:
    """Merge concentric components, and add the weighted entropy of the responsibilities to BIC."""
    targets = _find_enclosed_components(em_result.gaussians, len(rows))
    if (targets != np.arange(len(targets))).any():
        labels = np.unique(targets[em_result.labels], return_inverse=True)[1]
        merged = fit_mixture(
            rows, np.ones(len(rows)), labels, covariance_type, variance_floor=variance_floor, max_iter=0
        )
        # The labels came from the unmerged model, so its parameters still count.
        em_result = replace(merged, n_parameters=em_result.n_parameters)
    responsibilities = em_result.memberships[em_result.memberships > 1e-6]
    return _Candidate(
        _compute_adjusted_bic(em_result)
        - 2 * _ENTROPY_WEIGHT * float(responsibilities @ np.log(responsibilities)),
        em_result.gaussians,
        covariance_type,
    )


def _find_enclosed_components(gaussians: MixtureParameters, n_rows: int) -> IntArray:
    """Map each component to a denser, concentric component inside it, or else to itself."""
    n_components, n_features = gaussians.means.shape
    covariances = gaussians.covariances
    means, precision_factors, log_peaks = MixtureDensity.from_parameters(gaussians)
    offsets = means - means[:, None]  # (outer, inner, n_features)
    if covariances.ndim == 2:
        whitened, precisions = offsets * precision_factors.mT, 1 / covariances
    else:
        whitened, precisions = offsets @ precision_factors.mT, precision_factors.mT @ precision_factors
    is_inside = (
        precisions.reshape(n_components, -1) @ covariances.reshape(n_components, -1).T
        < _MAX_NESTED_VARIANCE_RATIO * n_features
    )
    squared_distances = np.where(
        is_inside & (log_peaks > log_peaks[:, None]), np.square(whitened).sum(axis=2), np.inf
    )
    sampling_error = 2 * n_features / np.maximum(gaussians.weights * n_rows, 1)
    targets = np.where(
        squared_distances.min(axis=1) < _MAX_CONCENTRIC_DISTANCE + sampling_error,
        squared_distances.argmin(axis=1),
        np.arange(n_components),
    )
    for _ in range(n_components.bit_length()):
        targets = targets[targets]
    return targets


def _compute_singleton_penalty(em_result: EMResult) -> float:
    """Return the BIC gain of components that collapse onto one row, relative to the mean log determinant.

    One row gives no evidence of a variance. In high dimensions this gain would exceed the BIC penalty, and
    every row could get its own component.
    """
    weights, _, covariances = em_result.gaussians
    is_singleton = weights * em_result.total_weight < 1.5
    if is_singleton.all() or not is_singleton.any():
        return 0.0
    log_dets = np.log(covariances).sum(axis=1) if covariances.ndim == 2 else np.linalg.slogdet(covariances)[1]
    mean_log_det = np.average(log_dets[~is_singleton], weights=weights[~is_singleton])
    return float(
        em_result.total_weight * weights[is_singleton] @ np.maximum(mean_log_det - log_dets[is_singleton], 0)
    )


def _list_candidate_types(
    n_components: int, candidates: dict[int, _Candidate], n_rows: int, n_features: int
) -> list[CovarianceType]:
    """For a large count between two fitted candidates, try only the covariance types that they selected."""
    estimable_types = _list_estimable_types(n_components, n_rows, n_features)
    smaller = [count for count in candidates if count < n_components]
    larger = [count for count in candidates if count > n_components]
    if n_components <= _MAX_COMPONENTS_WITH_ALL_TYPES or not smaller or not larger:
        return estimable_types
    adjacent_types = (candidates[max(smaller)].covariance_type, candidates[min(larger)].covariance_type)
    shared_types = [
        covariance_type for covariance_type in estimable_types if covariance_type in adjacent_types
    ]
    return shared_types or estimable_types


def _list_estimable_types(n_components: int, n_rows: int, n_features: int) -> list[CovarianceType]:
    """Return the covariance types that `n_rows` can support, the most flexible first."""
    return [
        covariance_type
        for covariance_type in get_args(CovarianceType.__value__)
        if covariance_type == "spherical"
        or count_parameters(n_components, n_features, covariance_type) <= _MAX_PARAMETERS_PER_ROW * n_rows
        or (covariance_type == "diag" and n_rows >= 10 * n_components)
    ]

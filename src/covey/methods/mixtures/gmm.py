"""A Gaussian mixture model, fitted by expectation-maximization (Dempster, Laird and Rubin, 1977).

Each cluster is a Gaussian with its own weight, mean and covariance, and each point has a probability of
belonging to each cluster. From a k-means initialization, EM converges to a local maximum of the likelihood.
The iterations are in `em`, and the selection of `n_clusters` and `covariance_type` in `parameter_selection`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.centroids.coreset import resample_stratified
from covey.methods.core import FitResult, Method, MixturePredictor, declare_parameter, declare_seed_parameter
from covey.methods.core.outliers import fit_without_scattered_points
from covey.methods.mixtures.em import (
    CovarianceType,
    EMResult,
    estimate_gaussians_from_labels,
    fit_mixture,
    is_diagonal,
    run_m_step,
)
from covey.methods.mixtures.initialization import (
    Coreset,
    InitMethod,
    build_mixture_coreset,
    initialize_labels,
)
from covey.methods.mixtures.input_validation import (
    describe_component_shortfall,
    validate_array,
    validate_model_size,
    validate_positive_definite,
)
from covey.methods.mixtures.parameter_selection import select_parameters
from covey.runtime import FloatArray, map_frames
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.gaussian import MixtureDensity, MixtureParameters
from covey.stats.moments import Moments, compute_group_moments
from covey.stats.quantization import estimate_variance_floor
from covey.stats.sample import Sample

_SELECTION_ELEMENTS = 4_000_000  # rows * columns of the subsample for parameter selection
SELECTION_SIZE_BOUNDS = (10_000, 100_000)  # rows


@dataclass(frozen=True)
class Params:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of components, or a range to select it from by BIC", minimum=1, sweep=range(1, 11)
    )
    covariance_type: CovarianceType | None = declare_parameter(
        None,
        "the covariance structure; by default selected with n_clusters, or full if n_clusters is fixed",
        sweep=("full", "tied", "diag", "spherical"),
    )
    tol: float = declare_parameter(1e-3, "the tolerance on the change in mean log-likelihood", minimum=0)
    reg_covar: float | None = declare_parameter(
        None, "the regularization added to every variance; by default estimated per column", minimum=0
    )
    max_iter: int = declare_parameter(
        100, "the maximum number of EM iterations per initialization", minimum=0
    )
    n_init: int = declare_parameter(
        1, "the number of initializations; the fit of highest likelihood is kept", minimum=1
    )
    init_params: InitMethod = declare_parameter("kmeans", "the initialization method")
    weights_init: np.ndarray | None = declare_parameter(None, "the initial component weights")
    means_init: np.ndarray | None = declare_parameter(None, "the initial component means", is_points=True)
    precisions_init: np.ndarray | None = declare_parameter(None, "the initial inverse covariances")
    random_state: int = declare_seed_parameter()


def fit(sample: Sample, params: Params) -> FitResult:
    if _resolve_n_clusters(params) is None:
        return fit_without_scattered_points(sample, lambda inliers: fit_gmm(InMemoryRows(inliers), params))
    return fit_gmm(InMemoryRows(sample), params)


def fit_gmm(rows: InMemoryRows, params: Params) -> FitResult:
    """Fit in-memory or out-of-core rows. Only an explicit `reg_covar` can leave a covariance singular."""
    if params.reg_covar is None:
        return _select_and_fit(rows, params)
    try:
        with np.errstate(divide="raise"):
            return _select_and_fit(rows, params)
    except np.linalg.LinAlgError, FloatingPointError:
        raise InputError(
            t"A component has a singular covariance with {Option('reg_covar', params.reg_covar)}. "
            t"Increase the value, or omit it to estimate it from the data."
        ) from None


def _select_and_fit(rows: InMemoryRows, params: Params) -> FitResult:
    points = rows.sample.points
    rng = np.random.default_rng(params.random_state)
    variance_floor = estimate_variance_floor(points) if params.reg_covar is None else params.reg_covar
    n_clusters = _resolve_n_clusters(params)
    covariance_type = params.covariance_type or "full"
    curve = None
    selected_starts = []
    if not isinstance(n_clusters, int):
        subsample_size = int(np.clip(_SELECTION_ELEMENTS // points.shape[1], *SELECTION_SIZE_BOUNDS))
        subsample = rows.subsample_rows(subsample_size, rng)
        selected = select_parameters(
            *subsample, n_clusters, params.covariance_type, params.reg_covar, variance_floor, rng
        )
        curve = selected.curve
        n_clusters = int(curve.chosen)
        covariance_type = selected.covariance_type
        selected_starts.append(selected.gaussians)

    n_components = min(n_clusters, len(points)) if params.means_init is None else len(params.means_init)
    validate_model_size(points.shape, n_components, is_diagonal(covariance_type))
    options = EMOptions(covariance_type, variance_floor, params.tol, params.max_iter)
    em_result = _MixtureFitter(rows, params, n_components, options, rng).fit_best_start(selected_starts)

    result = _build_fit_result(em_result, covariance_type)
    n_nonempty = int(np.count_nonzero(np.bincount(result.labels)))
    notes = describe_component_shortfall(n_clusters, n_nonempty, len(points))
    if params.max_iter and not em_result.converged:
        message = (
            t"EM had not converged after {params.max_iter} iterations. "
            t"Increase {Option('max_iter')} or {Option('tol')}."
        )
        notes += (Diagnostic("not_converged", message),)
    return result.replace_fields(
        params={"n_clusters": len(em_result.gaussians.means), "covariance_type": covariance_type},
        curve=curve,
        notes=notes,
        keeps_order=bool(_get_per_component_inits(params)),
    )


class EMOptions(NamedTuple):
    """The trailing arguments of `em.run_em`, in order."""

    covariance_type: CovarianceType
    variance_floor: FloatArray | float
    tol: float
    max_iter: int

    def fit_points(self, points: FloatArray, weights: FloatArray, start: MixtureParameters) -> EMResult:
        covariance_type, variance_floor, tol, max_iter = self
        return fit_mixture(
            points, weights, start, covariance_type, variance_floor=variance_floor, tol=tol, max_iter=max_iter
        )


@dataclass(frozen=True)
class InMemoryRows:
    """The operations that read all rows. `out_of_core.gmm` overrides them for partitioned data."""

    sample: Sample

    def subsample_rows(self, size: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return `size` stratified draws and their counts, or all points if there are at most `2 * size`."""
        if len(self.sample.weights) <= 2 * size:
            return self.sample.points, self.sample.weights
        indices, counts = resample_stratified(self.sample.weights, size, rng)
        return self.sample.points[indices], counts

    def build_coreset(
        self, n_components: int, covariance_type: CovarianceType, rng: np.random.Generator
    ) -> Coreset:
        return build_mixture_coreset(
            self.sample.points, self.sample.weights, n_components, covariance_type, rng
        )

    def compute_voronoi_moments(self, means: FloatArray, diagonal: bool) -> Moments:
        return compute_voronoi_moments(means, diagonal, self.sample.points, self.sample.weights)

    def run_em(self, start: MixtureParameters, options: EMOptions) -> EMResult:
        return options.fit_points(self.sample.points, self.sample.weights, start)


@dataclass(frozen=True)
class _MixtureFitter:
    """Initializes and runs EM for a fixed number of components and covariance type."""

    rows: InMemoryRows
    params: Params
    n_components: int
    options: EMOptions
    rng: np.random.Generator

    def fit_best_start(self, selected_starts: list[MixtureParameters]) -> EMResult:
        """Return the fit of highest likelihood among `n_init` starts, which include `selected_starts`."""
        initial_values = self._validate_initial_values()
        run_em = partial(self.rows.run_em, options=self.options)
        if "means" in initial_values:
            return run_em(self._build_start_from_means(initial_values["means"])._replace(**initial_values))
        n_new_starts = self.params.n_init - len(selected_starts)
        starts = [self._draw_start(initial_values) for _ in range(n_new_starts)] + selected_starts
        if len(starts) == 1:
            return run_em(starts[0])
        with map_frames(None):
            best = max(starts, key=lambda start: run_em(start).log_likelihood)
        return run_em(best)  # repeated to emit this run's frames

    def _draw_start(self, initial_values: dict[str, FloatArray]) -> MixtureParameters:
        """Draw an initial mixture. On large data, refine it by cheap EM iterations on a coreset."""
        covariance_type, variance_floor = self.options[:2]
        coreset = self.rows.build_coreset(self.n_components, covariance_type, self.rng)
        labels = initialize_labels(
            coreset, self.n_components, covariance_type, variance_floor, self.rng, self.params.init_params
        )
        start = estimate_gaussians_from_labels(
            *coreset, labels, covariance_type, variance_floor, self.n_components
        )._replace(**initial_values)
        if len(coreset.points) >= len(self.rows.sample.points):
            return start
        with map_frames(None):
            return self.options.fit_points(*coreset, start).gaussians

    def _build_start_from_means(self, means: FloatArray) -> MixtureParameters:
        """Return equally weighted components with the pooled covariance of the Voronoi cells."""
        groups = self.rows.compute_voronoi_moments(means, is_diagonal(self.options.covariance_type))
        counts = np.full(self.n_components, groups.counts.mean())
        scatters = groups.scatters.mean(axis=0, keepdims=True).repeat(self.n_components, axis=0)
        return run_m_step(
            Moments(counts, means, scatters), self.options.covariance_type, self.options.variance_floor
        )

    def _validate_initial_values(self) -> dict[str, FloatArray]:
        """Return the user's initial values, keyed by field of `MixtureParameters`."""
        n_components, n_features = self.n_components, self.rows.sample.points.shape[1]
        initial_values = {}
        if (weights := self.params.weights_init) is not None:
            validate_array("weights_init", weights, (n_components,))
            if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
                raise InputError(t"{Option('weights_init')} must be non-negative and sum to 1.")
            initial_values["weights"] = np.maximum(weights, 1e-300)
        if (means := self.params.means_init) is not None:
            validate_array("means_init", means, (n_components, n_features))
            initial_values["means"] = means
        if (precisions := self.params.precisions_init) is not None:
            shapes = {
                "full": (n_components, n_features, n_features),
                "tied": (n_features, n_features),
                "diag": (n_components, n_features),
                "spherical": (n_components,),
            }
            validate_array("precisions_init", precisions, shapes[self.options.covariance_type])
            if is_diagonal(self.options.covariance_type):
                validate_positive_definite("precisions_init", precisions[..., None, None])
                initial_values["covariances"] = np.ones((n_components, n_features)) / precisions.reshape(
                    n_components, -1
                )
            else:
                validate_positive_definite("precisions_init", precisions)
                initial_values["covariances"] = np.ones((n_components, 1, 1)) * np.linalg.inv(precisions)
        return initial_values


def compute_voronoi_moments(
    means: FloatArray, diagonal: bool, points: FloatArray, weights: FloatArray
) -> Moments:
    return compute_group_moments(
        points, weights, find_nearest_centers(points, means).labels, len(means), diagonal
    )


def _get_per_component_inits(params: Params) -> dict[str, FloatArray]:
    """Return the user's initial arrays that have one entry per component, keyed by parameter name."""
    arrays = {"weights_init": params.weights_init, "means_init": params.means_init}
    if params.covariance_type != "tied":
        arrays["precisions_init"] = params.precisions_init
    return {name: values for name, values in arrays.items() if values is not None}


def _resolve_n_clusters(params: Params) -> int | range | None:
    """Return `n_clusters`, or the count that the initial arrays imply. They must agree."""
    n_clusters = params.n_clusters
    for name, values in _get_per_component_inits(params).items():
        if not len(values):
            raise InputError(t"{Option(name)} is empty. Pass one entry per component.")
        if n_clusters not in (None, len(values)):
            raise InputError(
                t"{Option(name)} has {len(values)} components, "
                t"which conflicts with {Option('n_clusters', n_clusters)}."
            )
        n_clusters = len(values)
    return n_clusters


def _build_fit_result(em_result: EMResult, covariance_type: CovarianceType) -> FitResult:
    """Per-cluster arrays have scikit-learn's shapes, except that a tied matrix is repeated per cluster."""
    weights, means, covariances = em_result.gaussians
    predictor = MixturePredictor(np.arange(len(means)), weights, means, covariances)
    labels, confidence, memberships = predictor.assign_from_responsibilities(em_result.memberships)
    precision_factors = MixtureDensity.from_parameters(em_result.gaussians).precision_factors
    if is_diagonal(covariance_type):
        factors, precisions = precision_factors[:, :, 0], 1 / covariances
    else:
        factors, precisions = np.triu(precision_factors.mT), precision_factors.mT @ precision_factors
    covariance_arrays = {"covariances": covariances, "precisions": precisions, "precisions_cholesky": factors}
    if covariance_type == "spherical":
        covariance_arrays = {name: values[:, 0] for name, values in covariance_arrays.items()}
    trace = em_result.log_likelihood_trace
    facts: dict[str, Any] = {
        "converged": em_result.converged,
        "n_iter": len(trace),
        "lower_bound": float(trace[-1]) if len(trace) else -np.inf,
        "log_likelihood": em_result.log_likelihood,
        "log_likelihood_trace": trace,
        "n_parameters": em_result.n_parameters,
        "bic": em_result.bic,
        "aic": em_result.aic,
    }
    per_cluster = {"weights": weights, **covariance_arrays}
    return FitResult(
        labels, confidence, predictor, {}, means, memberships, per_cluster=per_cluster, facts=facts
    )


METHOD = Method(
    name="gmm",
    summary="A Gaussian mixture fitted by EM, with a probability for each point and cluster.",
    params_class=Params,
    fit=fit,
    strengths="Fits overlapping, elongated or unequal clusters. Gives soft memberships and a density model.",
    limits="A curved cluster needs several components. Full covariances need many rows.",
    citation="Dempster, Laird and Rubin (1977), Maximum likelihood from incomplete data via the EM algorithm",
    has_memberships=True,
    curve_parameter="n_clusters",
)

"""Latent class analysis (Lazarsfeld, 1950; Goodman, 1974), extended to numeric variables.

Within a class, a categorical variable is independent of the others and has a probability for each level. The
numeric ones are Gaussian, with shared correlations if BIC supports them. A missing value is left out of its
row's likelihood. The number of classes and the start are chosen on a sample, and EM then runs on all rows.
"""

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.methods.centroids.coreset import resample_stratified
from covey.methods.core import FitResult, Sample
from covey.methods.latent_class.em import ClassFit, LatentClassData
from covey.methods.latent_class.initialization import Initializer
from covey.methods.latent_class.method import MixedDataMethod
from covey.methods.latent_class.parameter_selection import select_class_count
from covey.methods.latent_class.parameters import Params
from covey.methods.latent_class.predictor import LatentClassPredictor
from covey.methods.latent_class.variables import VariableLayout
from covey.methods.mixtures.input_validation import describe_component_shortfall, validate_model_size
from covey.runtime import FloatArray, Frame, emit_frame
from covey.stats.effective_weights import estimate_observation_counts, has_few_point_masses

_SELECTION_ROWS = 10_000
_SAMPLE_ROWS_PER_CLASS = 200
_MIN_IDENTIFYING_VARIABLES = 3  # fewer categorical variables do not identify any classes (Goodman, 1974)


def fit(sample: Sample, params: Params) -> FitResult:
    rng = np.random.default_rng(params.random_state)
    layout = VariableLayout.from_points(sample.points)
    data = LatentClassData.from_points(sample.points, _count_observations(sample, layout), layout)
    n_clusters, curve = params.n_clusters, None
    if n_clusters is None and _has_unidentifiable_point_masses(sample, layout):
        n_clusters = len(sample.weights)

    if isinstance(n_clusters, int):
        n_classes = min(n_clusters, len(sample.weights))
        validate_model_size(sample.points.shape, n_classes, diagonal=True)
        subsample = _draw_subsample(data, max(_SELECTION_ROWS, _SAMPLE_ROWS_PER_CLASS * n_classes), rng)
        start = Initializer.from_data(subsample).fit_best_start(n_classes, params.n_init, rng)
    else:
        subsample = _draw_subsample(data, _SELECTION_ROWS, rng)
        start, curve = select_class_count(Initializer.from_data(subsample), n_clusters, params.n_init, rng)
        n_clusters = int(curve.chosen)
    if subsample is not data:
        start = subsample.run_em(start.parameters, params.tol, params.max_iter)
    result = build_fit_result(data, data.run_em(start.parameters, params.tol, params.max_iter), data.points)
    notes = describe_component_shortfall(n_clusters, len(np.unique(result.labels)), len(result.labels))
    if not result.facts["converged"]:
        message = t"EM had not converged at the last iteration. Increase {Option('max_iter')}."
        notes += (Diagnostic("not_converged", message),)
    emit_frame(lambda: Frame("The result", result.labels.copy()))
    return result.replace_fields(curve=curve, notes=notes)


def _count_observations(sample: Sample, layout: VariableLayout) -> FloatArray:
    """Scale the weights to the number of independent observations. Equal categorical rows all count."""
    weights = sample.weights
    if not len(layout.numeric_features) and (weights == weights.round()).all():
        return weights
    if weights.min() == weights.max() and not has_few_point_masses(weights):
        return np.ones(len(weights))
    total = estimate_observation_counts(np.nan_to_num(sample.points), weights).sum()
    return np.asarray(weights * (total / weights.sum()))


def _has_unidentifiable_point_masses(sample: Sample, layout: VariableLayout) -> bool:
    return (
        layout.categorical_count < _MIN_IDENTIFYING_VARIABLES
        and not np.isnan(sample.points).any()
        and sample.has_isolated_point_masses
    )


def _draw_subsample(data: LatentClassData, size: int, rng: np.random.Generator) -> LatentClassData:
    if len(data.weights) <= size:
        return data
    return data.take_rows(*resample_stratified(data.weights, size, rng))


def build_fit_result(data: LatentClassData, class_fit: ClassFit, points: FloatArray) -> FitResult:
    """Label `points`, of which `data` may be a sample. The facts are those of `data`."""
    parameters, layout = class_fit.parameters, data.layout
    predictor = LatentClassPredictor.from_parameters(parameters, layout)
    assignment, log_density = predictor.compute_posterior(points)
    if points is not data.points:
        log_density = predictor.compute_posterior(data.points)[1]

    # An indicator's center is its expected value, and a constant feature's is that constant.
    centers = np.nan_to_num(np.fmax.reduce(data.points, axis=0))[None].repeat(len(parameters.weights), axis=0)
    centers[:, layout.numeric_features] = parameters.means
    absent, present = layout.level_values.T
    centers[:, layout.level_features] = absent + parameters.probabilities * (present - absent)

    log_likelihood = float((data.weights * log_density).sum())
    n_parameters = data.count_parameters(parameters)
    facts = {
        "converged": class_fit.converged,
        "n_iter": len(class_fit.log_likelihood_trace),
        "log_likelihood": log_likelihood,
        "n_parameters": n_parameters,
        "bic": float(n_parameters * np.log(data.weights.sum()) - 2 * log_likelihood),
    }
    return FitResult(
        predictor=predictor,
        params={"n_clusters": len(centers)},
        centers=centers,
        per_cluster={"weights": parameters.weights},
        facts=facts,
        **assignment._asdict(),
    )


METHOD = MixedDataMethod(
    name="latent-class",
    summary="A mixture over categorical and numeric columns, with a probability for each row and class.",
    params_class=Params,
    fit=fit,
    strengths="Suits surveys and mixed tables. Ignores irrelevant columns. Needs no imputation or scaling.",
    limits="Assumes independent categorical columns in a class. Scaling and column weights have no effect.",
    citation="Goodman (1974), Exploratory latent structure analysis; Vermunt and Magidson (2002)",
    has_memberships=True,
    curve_parameter="n_clusters",
)

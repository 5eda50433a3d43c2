"""Mean shift (Fukunaga and Hostetler, 1975; Comaniciu and Meer, 2002): clusters are modes of the density.

Each seed moves repeatedly to the kernel-weighted mean of the points around it, until it converges. Among
endpoints within one bandwidth of each other, the one with the most support is kept as a mode. Each point is
assigned to the nearest mode.
"""

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.core import FitResult, Method, NearestCenterPredictor, NearestNeighborPredictor, Predictor
from covey.methods.mean_shift.mode_seeking import ModeSeeker
from covey.methods.mean_shift.parameter_selection import select_parameters
from covey.methods.mean_shift.parameters import Params
from covey.runtime import FloatArray, Frame, emit_frame
from covey.stats.sample import Sample


def fit(sample: Sample, params: Params) -> FitResult:
    selected = select_parameters(sample, params)
    seeker = ModeSeeker(sample.points, sample.weights, is_gaussian=params.kernel == "gaussian")
    search = seeker.find_modes(selected.seeds, selected.bandwidth, params.max_iter)
    if not len(search.modes):
        raise InputError(
            t"No row is within the bandwidth of any seed. "
            t"Increase {Option('bandwidth')} or pass other {Option('seeds')}."
        )
    modes = search.filter_modes(selected.min_support)
    max_distance = None if params.cluster_all else selected.bandwidth
    assignment = _build_predictor(modes, max_distance).assign(sample.points)
    has_members = np.bincount(assignment.labels + 1, minlength=len(modes) + 1)[1:] > 0
    if not has_members.all():
        modes = modes[has_members]
        assignment = _build_predictor(modes, max_distance).assign(sample.points)
    emit_frame(lambda: Frame("Assigning rows to modes", assignment.labels.copy(), modes.copy()))
    notes: tuple[Diagnostic, ...] = ()
    if not search.converged:
        message = t"Some seeds did not converge in {search.n_iter} iterations. Increase {Option('max_iter')}."
        notes = (Diagnostic("not_converged", message),)
    return FitResult(
        assignment.labels,
        assignment.confidence,
        _build_predictor(modes, max_distance),
        params={
            "bandwidth": selected.bandwidth,
            "bin_seeding": selected.bin_seeding,
            "min_support": selected.min_support,
        },
        centers=modes,
        curve=selected.curve,
        pictures={"paths": search.paths},
        facts={"n_iter": search.n_iter, "converged": search.converged, "n_seeds": len(selected.seeds)},
        notes=notes,
    )


def _build_predictor(modes: FloatArray, max_distance: float | None) -> Predictor:
    labels = np.arange(len(modes))
    if max_distance is None:
        return NearestCenterPredictor(labels, modes)
    return NearestNeighborPredictor(
        labels, modes, np.ones(len(modes)), np.full(len(modes), max_distance), stores_rows=False
    )


METHOD = Method(
    name="mean-shift",
    summary="Finds the modes of a kernel density estimate, and assigns each row to the nearest mode.",
    params_class=Params,
    fit=fit,
    strengths="Finds the number of compact clusters and the mode of each. Robust to outliers.",
    limits="One bandwidth must suit every cluster. Elongated or curved clusters are split.",
    citation="Fukunaga and Hostetler (1975); Comaniciu and Meer (2002), Mean shift: a robust approach "
    "toward feature space analysis.",
    pictures=("paths",),
    curve_parameter="bandwidth",
)

"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996): clusters are connected regions of high density.

A point is a *core* point if `min_samples` points, itself included, lie within `eps` of it. Core points within
eps of each other share a cluster. Any other point within eps of a core point is a *border* point and takes
the label of the nearest one. The rest are noise. Neighborhoods are never stored, so memory is linear for any
eps.
"""

from functools import partial

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.methods.core import FitResult, Method, NearestNeighborPredictor
from covey.methods.core.jitter_diagnostic import describe_jitter
from covey.methods.dbscan.backends import run_dbscan
from covey.methods.dbscan.parameter_selection import compute_k_distance_quantiles, select_parameters
from covey.methods.dbscan.parameters import Params
from covey.methods.dbscan.playback import emit_expansion_frames
from covey.spatial.distances import METRICS
from covey.stats.sample import Sample


def fit(sample: Sample, params: Params) -> FitResult:
    working_sample, eps, min_samples = select_parameters(sample, params)
    labels, core_fraction = run_dbscan(working_sample, eps, min_samples)
    is_core = core_fraction == 1
    emit_expansion_frames(working_sample, labels, is_core, eps)
    confidence = np.multiply(core_fraction, labels >= 0, out=core_fraction)

    notes = []
    reference_indices = np.flatnonzero(is_core)
    if not len(reference_indices):
        reference_indices = np.arange(1)  # a single noise point, so that every prediction is noise
        message = (
            t"There are no core points, so all rows are noise. "
            t"Increase {Option('eps')} or decrease {Option('min_samples')}."
        )
        notes.append(Diagnostic("no_core_points", message))
    if working_sample is not sample:
        # Without the jitter the nearest core point can differ, so the predictor keeps every point.
        reference_indices = np.arange(len(labels))
        notes.append(describe_jitter("eps"))
    max_distances = np.broadcast_to(eps, len(labels))
    return FitResult(
        labels,
        confidence,
        NearestNeighborPredictor.from_sample(sample, labels, confidence, max_distances, reference_indices),
        params={"eps": eps, "min_samples": min_samples},
        pictures={"k-distance": partial(compute_k_distance_quantiles, working_sample, min_samples)},
        per_point={"is_core": is_core},
        notes=tuple(notes),
    )


METHOD = Method(
    name="dbscan",
    summary="Connects rows that have enough neighbors within a radius, and labels the rest as noise.",
    params_class=Params,
    fit=fit,
    strengths="Finds clusters of any shape and detects noise. Exact, and very fast on low-dimensional or "
    "geographic data.",
    limits="One radius must suit the density of every cluster. Overlapping clusters are merged.",
    citation="Ester, Kriegel, Sander and Xu (1996), A density-based algorithm for discovering clusters "
    "in large spatial databases with noise.",
    metrics=METRICS,
    pictures=("k-distance",),
)

"""The figures of `covey trust` and `covey score`."""

from functools import partial
from typing import TYPE_CHECKING

from covey.exceptions import InputError
from covey.plots.graph_layout import compute_graph_layout
from covey.validation.assessment import Assessment
from covey.validation.evaluation_sample import ClusteredPoints, make_validation_rng, subsample_row_indices
from covey.validation.scorecard import Scorecard
from covey.visualization.clustering_figures import choose_cluster_colors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MAX_PLOTTED_POINTS = 6000


def plot_assessment(assessment: Assessment) -> Figure:
    from covey.plots.trust import plot_trust

    inputs = assessment.inputs
    names = [str(name) for name in inputs.cluster_names]
    colors = choose_cluster_colors(inputs.prepared, inputs.labels)
    plot = partial(plot_trust, assessment.findings, names, colors=colors)
    if inputs.graph is not None:
        positions, edges, _ = compute_graph_layout(inputs.graph.to_csr(), inputs.labels)
        return plot(
            ClusteredPoints(positions, inputs.labels), assessment.point_support.is_doubtful, ("", ""), edges
        )
    indices, support = assessment.sampled_support
    plotted = subsample_row_indices(len(indices), None, _MAX_PLOTTED_POINTS, make_validation_rng())
    axis_names = () if inputs.preprocessor.distance.is_precomputed else inputs.preprocessor.feature_names
    return plot(inputs.fitted_points.take_rows(indices[plotted]), support.is_doubtful[plotted], axis_names)


def plot_scorecard(scorecard: Scorecard) -> Figure:
    from covey.plots.silhouettes import plot_silhouettes

    if scorecard.silhouettes is None:
        raise InputError("There are no silhouettes to plot: they need points in two or more clusters.")
    figure: Figure = plot_silhouettes(
        scorecard.silhouettes.values, scorecard.labels, weights=scorecard.silhouettes.weights
    )
    return figure

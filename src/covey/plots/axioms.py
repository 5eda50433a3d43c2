"""Plot the results of testing Kleinberg's axioms, with one section for each axiom."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from covey.comparison.axioms.input_spaces import DistanceMatrixSpace, InputSpace
from covey.comparison.axioms.search import Counterexample
from covey.comparison.matching import match_clusters
from covey.plots import canvas
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.runtime import FloatArray, IntArray
from covey.spatial.distance_matrix import compute_landmark_mds

_WIDTH, _HEADING_HEIGHT, _PANEL_HEIGHT, _PARTITIONS_HEIGHT = 10.5, 0.7, 2.9, 0.85  # inches
_MAX_NUMBERED = 12
_WITHIN_COLOR, _BETWEEN_COLOR = PALETTE[6], PALETTE[5]


def plot_axioms(
    title: str,
    results: Sequence[tuple[str, str, str, Counterexample | None]],
    reached: Mapping[tuple[int, ...], bool],
    space: InputSpace,
    caveat: str,
) -> Figure:
    """Each item of `results` is an axiom's name, status, explanation and counterexample."""
    section_heights = [_get_section_height(axiom, counterexample) for axiom, _, _, counterexample in results]
    height = sum(section_heights) + len(section_heights) * _HEADING_HEIGHT + 1.2
    figure = canvas.create_figure(_WIDTH, height)

    def draw_text(text: str, top: float, **style: object) -> None:
        figure.text(
            0.3 / _WIDTH, 1 - top / height, text, None, va="top", **(canvas.get_plain_text_style() | style)
        )

    draw_text(canvas.truncate_text(title, 90), 0.2, size=13, weight="bold")
    top = 0.7
    for (axiom, status, explanation, counterexample), section_height in zip(
        results, section_heights, strict=True
    ):
        color = PALETTE[3] if status == "violated" else canvas.TEXT_COLOR
        draw_text(f"{axiom.capitalize()}: {status}", top, size=11, weight="bold", color=color)
        draw_text(textwrap.fill(explanation, 150), top + 0.24, size=9)
        top += _HEADING_HEIGHT
        if counterexample:
            _draw_counterexample(
                [
                    canvas.add_panel(figure, 0.6 + 3.45 * index, top + 0.1, 2.7, _PANEL_HEIGHT - 0.1)
                    for index in range(3)
                ],
                counterexample,
                space,
            )
        elif section_height:
            _draw_partitions(canvas.add_panel(figure, 0.3, top - 0.2, _WIDTH - 0.6, section_height), reached)
        top += section_height
    draw_text(textwrap.fill(caveat, 150), top, size=9, color=canvas.MUTED_TEXT_COLOR)
    return figure


def _get_section_height(axiom: str, counterexample: Counterexample | None) -> float:
    if counterexample:
        return _PANEL_HEIGHT + 0.7
    return _PARTITIONS_HEIGHT if axiom == "richness" else 0.0


def _draw_counterexample(panels: Sequence[Axes], counterexample: Counterexample, space: InputSpace) -> None:
    before, after, old_labels, new_labels = counterexample
    panel_labels = old_labels, _align_labels(old_labels, new_labels)
    is_matrix = isinstance(space, DistanceMatrixSpace)
    for axes, name, data, labels in zip(
        panels, ("before", "after"), (before, after), panel_labels, strict=False
    ):
        canvas.style_axes(axes, "MDS embedding of the distances" if is_matrix else "", "")
        axes.set_title(name, loc="right", size=10, color=canvas.TEXT_COLOR)
        _draw_points(axes, compute_landmark_mds(data) if is_matrix else data, labels)
    canvas.style_axes(panels[2], "distance before", "distance after")
    panels[2].set_title("each pair of points", loc="right", size=10, color=canvas.TEXT_COLOR)
    _draw_pairs(panels[2], space.compute_distances(before), space.compute_distances(after), old_labels)


def _align_labels(old_labels: IntArray, new_labels: IntArray) -> IntArray:
    """Renumber `new_labels` so that each matched cluster keeps its color."""
    table, is_paired, _ = match_clusters(old_labels, new_labels)
    label_map = old_labels.max() + 1 + np.arange(new_labels.max() + 1)
    label_map[table.second_codes[is_paired] - 1] = table.first_codes[is_paired] - 1
    return np.unique(np.append(old_labels, label_map[new_labels]), return_inverse=True)[1][len(old_labels) :]


def _draw_points(axes: Axes, points: FloatArray, labels: IntArray) -> None:
    x, y = points.T[:2]
    axes.scatter(
        x, y, 55 if len(points) < 30 else 30, PALETTE[labels % NOISE_COLOR_INDEX], edgecolors="white", lw=0.4
    )
    center, span = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
    axes.set(xlim=center[0] + span * np.array([-0.65, 0.65]), ylim=center[1] + span * np.array([-0.65, 0.65]))
    axes.locator_params(nbins=4)
    if len(points) <= _MAX_NUMBERED:  # overlapping points share one annotation
        representatives = (np.abs(points[:, None] - points).max(axis=2) < 0.07 * span).argmax(axis=1)
        for representative in np.unique(representatives):
            text = ",".join(map(str, np.flatnonzero(representatives == representative) + 1))
            axes.annotate(
                text,
                tuple(points[representative]),
                (0, 9),
                textcoords="offset points",
                ha="center",
                color=canvas.TEXT_COLOR,
            )


def _draw_pairs(axes: Axes, before: FloatArray, after: FloatArray, labels: IntArray) -> None:
    first, second = np.triu_indices(len(labels), 1)
    is_within = labels[first] == labels[second]
    for pairs, color, name in (
        (is_within, _WITHIN_COLOR, "within a cluster"),
        (~is_within, _BETWEEN_COLOR, "between clusters"),
    ):
        if pairs.any():
            axes.plot(
                *(distances[first, second][pairs] for distances in (before, after)),
                "o",
                ms=4,
                color=color,
                label=name,
            )
    limits = [before[first, second].min() / 2, before.max() * 2]
    axes.loglog(limits, limits, color="#BBBBBB", linewidth=1, zorder=0, label="unchanged")
    for axis in (axes.xaxis, axes.yaxis):
        if np.ptp(np.log10(axis.get_view_interval())) < 2:  # too narrow for powers of ten alone
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", color="#BBBBBB", labelbottom=False, labelleft=False)
    axes.legend(frameon=False, fontsize=8, handletextpad=0.3)


def _draw_partitions(axes: Axes, reached: Mapping[tuple[int, ...], bool]) -> None:
    """Draw each partition as points on a circle, connected if they share a cluster."""
    for index, labels in enumerate(sorted(reached, key=max)):
        angles = 2 * np.pi * (np.arange(len(labels)) + 0.5) / len(labels)
        x, y = index + 0.3 * np.cos(angles), 0.3 * np.sin(angles)
        for cluster in set(labels):
            members = np.flatnonzero(np.array(labels) == cluster)
            cycle = np.append(members, members[0])
            axes.plot(
                x[cycle], y[cycle], "o-", ms=5, color=PALETTE[cluster] if reached[labels] else "#D4D4D4"
            )
        axes.text(
            index,
            -0.58,
            "reached" if reached[labels] else "missed",
            ha="center",
            size=8,
            color=canvas.MUTED_TEXT_COLOR,
        )
    axes.set(xlim=(-0.5, len(reached) - 0.5), ylim=(-0.65, 0.5), aspect="equal")
    axes.axis("off")

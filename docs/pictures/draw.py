"""Redraw the manual's figures: `uv run python docs/pictures/draw.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import covey
from covey.datasets import GALLERY, gallery
from covey.datasets.gallery_registry import GALLERY_CAPTION
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE

OUTPUT_DIRECTORY = Path(__file__).parent


def draw_panels(name, panels, columns, panel_size):
    """Draw (title, points, labels) triples in a captioned grid."""
    rows = -(-len(panels) // columns)
    figure = Figure((columns * panel_size, rows * (panel_size + 0.2) + 0.3), layout="constrained")
    for index, (title, points, labels) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        color_indices = np.unique(labels, return_inverse=True)[1] - (labels.min() < 0)
        colors = PALETTE[np.where(labels < 0, NOISE_COLOR_INDEX, color_indices % NOISE_COLOR_INDEX)]
        axes.scatter(*points.T[:2], c=colors, s=panel_size * min(4, 0.4 + 1200 / len(points)), linewidths=0)
        axes.set_title(title, fontsize=10)
        axes.set_aspect("equal", "datalim")
        axes.axis("off")
    figure.supxlabel(GALLERY_CAPTION, fontsize=9, color="#555555")
    figure.savefig(OUTPUT_DIRECTORY / name, dpi=90)


def make_cluster_panel(name, method="auto"):
    data = gallery(name)
    labels = covey.cluster(data.points, method).labels
    return f"{name}: {labels.max() + 1} for {data.labels.max() + 1}", data.points, labels


def make_comparison_panels():
    methods = ("auto", "kmeans", "gmm", "hdbscan", "spectral")
    datasets = [gallery(name).points for name in list(GALLERY)[:9]]
    results = [
        (method, points, covey.cluster(points, method).labels) for method in methods for points in datasets
    ]
    return [(f"{method}: {labels.max() + 1}", points, labels) for method, points, labels in results]


def make_stage_panels():
    points, frames = gallery("toys-in-noise").points, []
    covey.cluster(points, monitor=covey.Monitor(on_frame=frames.append))
    frame_indices = {"microclusters": 0, "after 4 rounds": 4, "merged": -2, "refined": -1}
    return [(title, points, frames[index].labels) for title, index in frame_indices.items()]


if __name__ == "__main__":
    covey.cluster(OUTPUT_DIRECTORY.parents[1] / "examples" / "penguins.csv").plot().savefig(
        OUTPUT_DIRECTORY / "penguins.png", dpi=70
    )
    draw_panels("gallery.png", [make_cluster_panel(name) for name in GALLERY], 8, 1.75)
    draw_panels("nine.png", make_comparison_panels(), 9, 1.4)
    draw_panels("stages.png", make_stage_panels(), 4, 3)

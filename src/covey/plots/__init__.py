"""Matplotlib figures. The functions exported here import Matplotlib lazily."""

from covey.plots.clusters import plot_clusters
from covey.plots.dendrogram import plot_dendrogram
from covey.plots.dip import plot_dip
from covey.plots.export import check_figure_path, save_figure

__all__ = ["check_figure_path", "plot_clusters", "plot_dendrogram", "plot_dip", "save_figure"]

"""Rows at given coordinates, colored by any labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.exceptions import InputError
from covey.runtime import IntArray
from covey.stats.sample import to_float_matrix

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_coordinates(
    coordinates: Any,
    names: Sequence[str] | None,
    labels: Any,
    title: str,
    colors: IntArray | None = None,
    cluster_names: Sequence[str] | None = None,
) -> Figure:
    """A scatter plot of the first two columns of `coordinates`, without rows that have missing values."""
    from covey.plots.clusters import plot_clusters, plot_unlabeled

    points = to_float_matrix(coordinates)[:, :2]
    is_finite = np.isfinite(points).all(axis=1)
    axis_names = (names or ["axis 1", "axis 2"])[: points.shape[1]]
    if labels is None:
        return plot_unlabeled(points[is_finite], axis_names, title)
    validate_label_count(len(labels), len(points))
    label_codes, class_names = _encode_plot_labels(labels)
    return plot_clusters(
        points[is_finite],
        label_codes[is_finite],
        axis_names=axis_names,
        title=title,
        cluster_names=class_names or cluster_names,
        colors=colors,
    )


def validate_label_count(n_labels: int, n_rows: int) -> None:
    if n_labels != n_rows:
        raise InputError(
            f"There are {n_labels:,} labels and {n_rows:,} rows of coordinates. Pass one label for each row."
        )


def _encode_plot_labels(labels: Any) -> tuple[IntArray, list[str] | None]:
    """Return integer codes and class names.

    Cluster labels are kept and get no names. Other values are numbered in sorted order; missing ones get -1.
    """
    import polars as pl

    values = np.asarray(labels)
    if values.dtype.kind in "iu" and values.min() >= -1 and values.max() < len(values):
        return values.astype(np.int64), None
    column = labels if isinstance(labels, pl.Series) else pl.Series(values)
    if column.dtype == pl.Object or hasattr(labels, "isna"):
        column = pl.Series([None if value is None or value != value else str(value) for value in values])
    if column.dtype.is_float():
        column = column.fill_nan(None)
    column = column.cast(pl.String)
    codes = column.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
    return codes, column.drop_nulls().unique().sort().to_list()

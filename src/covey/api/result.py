"""What `covey.cluster` returns."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.api.describable import Describable
from covey.api.drift import Drift
from covey.api.reportable import record_call
from covey.diagnostics import Message, label_notes
from covey.embeddings.reduction import make_axis_names
from covey.exceptions import label_error_rows
from covey.io import build_labeled_frame
from covey.io.frames import select_columns_if_numeric
from covey.loading import load_dataset
from covey.methods.core import Assignment, Curve, FitResult
from covey.out_of_core.dataset import PartitionedDataset
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import Dataset
from covey.pipeline.new_rows import convert_new_rows
from covey.pipeline.options import READ_OPTIONS, ReadOptions, reject_unknown_options
from covey.pipeline.predict import FittedModel, build_label_columns, convert_labels_to_names
from covey.pipeline.read_only import make_read_only
from covey.profiling.drift import measure_drift
from covey.profiling.drift_baseline import ColumnBaseline, compute_drift_baseline
from covey.profiling.redaction import Disclosure
from covey.profiling.summary import Summary
from covey.profiling.summary_builder import build_summary
from covey.reporting.page import ReportContents
from covey.runtime import FloatArray, IntArray, check_not_input
from covey.runtime.figure_target import use_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from covey.reporting.contents import ReportSubject


class Result(Describable):
    """A clustering of the input rows, as `covey.cluster` and `covey.load` return it.

    It prints as a summary. Its arrays are read-only.

    Examples
    --------
    >>> import covey
    >>> result = covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2)
    >>> result.n_clusters, result.centers.round(1).tolist()
    (2, [[2.0], [50.5]])
    """

    def __init__(self, model: FittedModel, clustering: Clustering | None = None) -> None:
        """Use `covey.cluster` or `covey.load`. A loaded result has no `clustering`, and so no data."""
        self.model = model
        self.clustering = clustering

    @classmethod
    def from_clustering(cls, clustering: Clustering) -> Self:
        return cls(clustering.model, clustering)

    @property
    def method(self) -> str:
        """The name of the method that was fitted."""
        return self.model.method_name

    @property
    def labels(self) -> IntArray:
        """The cluster of each input row, of shape (n_rows,). 0 is the largest cluster, and -1 is noise."""
        return make_read_only(self._fit.labels)

    @property
    def n_clusters(self) -> int:
        """The number of clusters, not counting noise."""
        return self._fit.n_clusters

    @property
    def confidence(self) -> FloatArray:
        """The confidence of each row's label, from 0 to 1. What it measures depends on the method."""
        return make_read_only(self._fit.confidence)

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter of the method, given or selected."""
        return make_read_only(dict(self._fit.params))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `centers`: those used, with one for each category. An array's are x1, x2, ..."""
        return self.model.preprocessor.original_feature_names

    @property
    def levels(self) -> list[int]:
        """The other good numbers of clusters, for `cut`. Only `auto` lists any."""
        return list(self._fit.levels)

    @property
    def centers(self) -> FloatArray | None:
        """Of shape (n_clusters, len(columns)), in the input's units, if the method has centroids."""
        return make_read_only(self._fit.centers)

    @property
    def memberships(self) -> FloatArray | None:
        """Membership probabilities of shape (n_rows, n_clusters), if the method has them."""
        return make_read_only(self._fit.memberships)

    @property
    def exemplars(self) -> IntArray | None:
        """The index of the row that represents each cluster, if the method selects one."""
        return make_read_only(self._fit.exemplars)

    @property
    def facts(self) -> dict[str, Any]:
        """The method's scalar outputs, such as the iteration count, for the preprocessed points."""
        return make_read_only(dict(self._fit.facts))

    @property
    def per_row(self) -> dict[str, NDArray[Any]]:
        """The method's output arrays with an entry for each row."""
        return make_read_only(dict(self._fit.per_point))

    @property
    def per_cluster(self) -> dict[str, NDArray[Any]]:
        """The method's output arrays with an entry for each cluster, for the preprocessed points."""
        return make_read_only(dict(self._fit.per_cluster))

    @property
    def curve(self) -> Curve | None:
        """The scores from which the method chose a parameter, if it did."""
        curve = self._fit.curve
        if curve is None:
            return None
        return replace(curve, values=make_read_only(curve.values), scores=make_read_only(curve.scores))

    def to_frame(self, *, memberships: bool = False) -> Any:
        """Build a frame of the input rows with the columns `cluster` and `confidence` added.

        After `rename`, and for segments, `cluster_name` follows them.

        Parameters
        ----------
        memberships : bool, default=False
            Also add a column of membership probabilities for each cluster.

        Returns
        -------
        DataFrame
            pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).to_frame()["cluster"].to_list()
        [0, 0, 0, 1, 1]
        """
        columns = build_label_columns(self.assignment, memberships, self.model.output_names)
        if self.clustering is None:
            return build_labeled_frame(None, columns)
        return self.clustering.dataset.attach_labels(columns)

    @property
    def pictures(self) -> tuple[str, ...]:
        """The names of the plots that `plot` can draw for this method and its parameters."""
        from covey.visualization.clustering_figures import list_plot_names

        return () if self.clustering is None else list_plot_names(self._fit)

    def plot(
        self,
        picture: Any = "clusters",
        *,
        ax: "Axes | None" = None,  # noqa: UP037
        x: str | int | None = None,
        y: str | int | None = None,
    ) -> Any:
        """Plot the clusters, or a diagnostic of the method.

        Parameters
        ----------
        picture : str, Embedding or array-like, default="clusters"
            One of `pictures`, "silhouette", or for a table "heatmap". Or an embedding to draw the rows on:
            "pca", "spectral", "tsne", a result of `covey.embed`, or coordinates of shape (n_rows, 2).
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, a new pyplot figure.
        x, y : str or int, optional
            For "clusters" and "paths", the columns on the axes, by name or by index from 0. `x` alone gives
            a histogram. By default, the axes that best separate the clusters.

        Returns
        -------
        matplotlib.figure.Figure or matplotlib.axes.Axes
            The new figure, or else `ax`.

        Examples
        --------
        >>> import covey
        >>> figure = covey.cluster([1, 2, 3, 50, 51], "agglomerative", n_clusters=2).plot("dendrogram")
        """
        from covey.visualization.axis_columns import list_column_keys, reject_column_keys
        from covey.visualization.clustering_figures import COLUMN_PLOTS, plot_on_columns

        clustering = replace(self.require_clustering("plot"), cluster_names=self.displayed_names or None)
        if not isinstance(picture, str):
            reject_column_keys(x, y, "a plot on given coordinates")
        elif picture not in COLUMN_PLOTS:
            reject_column_keys(x, y, f"the plot {picture!r}")
        with use_axes(ax):
            if keys := list_column_keys(x, y):
                figure = plot_on_columns(picture, keys, clustering)
            else:
                figure = self._plot_on_default_axes(picture, clustering)
        return ax or figure

    def linkage(self) -> FloatArray:
        """Convert the method's merge tree to a SciPy linkage matrix, whose leaves are the input rows.

        Returns
        -------
        ndarray of shape (n_rows - 1, 4)

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "agglomerative", n_clusters=2).linkage().shape
        (4, 4)
        """
        return self.require_clustering("linkage").build_hierarchy().to_linkage_matrix()

    @record_call
    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Result:
        """Cut the method's tree at another level, without refitting.

        Parameters
        ----------
        n_clusters : int, optional
            The number of clusters.
        height : float, optional
            The distance at which to cut. Pass exactly one of `n_clusters` and `height`.

        Returns
        -------
        Result

        Examples
        --------
        >>> import covey
        >>> result = covey.cluster([1, 2, 3, 50, 51, 70], "agglomerative", n_clusters=2)
        >>> result.cut(3).labels.tolist()
        [0, 0, 0, 1, 1, 2]
        """
        return self.from_clustering(self.require_clustering("cut").cut_tree(n_clusters, height))

    def predict(self, new: Any, *, names: bool = False, **reading: Any) -> NDArray[Any]:
        """Label new rows, which are preprocessed as the fitted rows were.

        Parameters
        ----------
        new, **reading
            As in `assign`.
        names : bool, default=False
            Return the clusters' names in place of their integer labels.

        Returns
        -------
        ndarray of shape (n_new_rows,)

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).predict([[0], [60]]).tolist()
        [0, 1]
        """
        labels = self.assign(new, **reading).labels
        return convert_labels_to_names(labels, [*self.names.values()]) if names else labels

    def assign(self, new: Any, **reading: Any) -> Assignment:
        """Compute the labels, confidence and memberships of new rows.

        Parameters
        ----------
        new : path, data frame, array-like, dict or Series
            A table's columns are matched by name, an array's by index. A dict of values, or a pandas Series
            such as `frame.loc[label]`, is one row. A dict of lists is a table.
        **reading
            `sheet`, `header`, `encoding` and `decimal`, as in `covey.cluster`.

        Returns
        -------
        Assignment
            A named tuple of `labels`, `confidence` and `memberships` (None if the method has none).

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "gmm", n_clusters=2).assign([[0]]).memberships.shape
        (1, 2)
        """
        with self._load_new_rows(new, reading) as (dataset, index):
            assignment, notes = dataset.assign_rows(self.model)
        log_notes(label_notes(notes, index))
        return assignment

    def drift(self, new: Any, **reading: Any) -> Drift:
        """Compare new rows with the fitted rows, by cluster shares and by each used column.

        Parameters
        ----------
        new, **reading
            As in `assign`.

        Returns
        -------
        Drift
            It has `is_flagged`, `clusters`, `columns`, `moved_columns`, `unseen_categories` and
            `outside_share`.

        Examples
        --------
        >>> import covey
        >>> result = covey.cluster([*range(30), *range(100, 120)], "kmeans", n_clusters=2)
        >>> result.drift([[5], [17], [110]]).is_flagged
        False
        """
        with self._load_new_rows(new, reading) as (dataset, _):
            return self.measure_drift(dataset)

    def save(self, path: str | os.PathLike[str], *, keep_rows: bool = False) -> None:
        """Write a file for `covey.load`. Of unused columns, it holds only the names.

        Parameters
        ----------
        path : str or path-like
            The file to write, by convention with the suffix .covey.
        keep_rows : bool, default=False
            Store the rows that a nearest-neighbor predictor uses, so that the loaded result predicts
            identically. By default, means of several rows replace them.

        Examples
        --------
        >>> import covey
        >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).save("model.covey")
        """
        from covey.persistence.serialization import SavedResult, save_result

        path = Path(path).expanduser()
        prepared = None if self.clustering is None else self.clustering.prepared
        if prepared is not None:
            for input_path in prepared.dataset.input_paths:
                check_not_input(path, input_path)
        saved_result = SavedResult(
            self._get_saved_fit(),
            self.model.preprocessor,
            self.summary,
            self.drift_baseline,
            bool(self.model.output_names),
        )
        save_result(path, saved_result, prepared, keep_rows)

    def __repr__(self) -> str:
        return self._label_summary_rows().to_text()

    def _repr_html_(self) -> str:
        return self._label_summary_rows().to_html()

    # The members below are for covey's own adapters, and are not part of the documented interface.

    @cached_property
    def drift_baseline(self) -> Sequence[ColumnBaseline] | None:
        """None for a result that was loaded from a file without one."""
        if self.clustering is None:
            return None
        return compute_drift_baseline(self.clustering.dataset, self.model.preprocessor)

    def measure_drift(self, dataset: Dataset, labels: IntArray | None = None) -> Drift:
        """`labels` are those of `dataset`, if they were already computed."""
        sample = dataset
        if isinstance(dataset, PartitionedDataset):
            sample, labels = dataset.sample_rows(), None
        if labels is None:
            labels = sample.assign_rows(self.model)[0].labels
        noise_count, *sizes = np.bincount(self.labels + 1, minlength=self.n_clusters + 1).tolist()
        findings = measure_drift(
            sample, labels, self.model.preprocessor, [*sizes, noise_count], self.drift_baseline
        )
        return Drift(findings, self.displayed_names, dataset.is_pandas, is_sample=sample is not dataset)

    @property
    def assignment(self) -> Assignment:
        return Assignment(self.labels, self.confidence, self.memberships)

    @property
    def fitted_dataset(self) -> Dataset | None:
        """The dataset, unless the result holds none or only a sample of it."""
        if self.clustering is None or len(self.clustering.labels) != len(self.labels):
            return None
        return self.clustering.dataset

    def get_indexed_labels(self) -> Any:
        """The labels, as a pandas Series if the input had an index."""
        dataset = self.fitted_dataset
        return self.labels if dataset is None else dataset.attach_index(self.labels)

    def build_report_subject(self) -> "ReportSubject":  # noqa: UP037
        from covey.reporting.contents import ReportSubject

        return ReportSubject(
            self.require_clustering("a report"), self.summary, self.plot, lambda: self.cluster_rules
        )

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        from covey.reporting.contents import build_clustering_contents

        return build_clustering_contents(self.build_report_subject(), disclosure)

    @property
    def _fit(self) -> FitResult:
        return self.model.fit

    @contextmanager
    def _load_new_rows(self, new: Any, reading: Mapping[str, Any]) -> Iterator[tuple[Dataset, Any]]:
        """Yield the rows and their pandas index, by which errors in the block name a row."""
        self.model.require_inductive()
        reject_unknown_options(reading, (*READ_OPTIONS, "layer"))
        preprocessor = self.model.preprocessor
        options = ReadOptions(**reading, decimal_by_separator=preprocessor.decimal_by_separator)
        rows, index = convert_new_rows(new, preprocessor)
        with label_error_rows(index):
            yield load_dataset(select_columns_if_numeric(rows, preprocessor.input_columns), options), index

    def _plot_on_default_axes(self, picture: Any, clustering: Clustering) -> "Figure":  # noqa: UP037
        from covey.visualization.clustering_figures import plot_clustering, plot_on_coordinates

        if isinstance(picture, str):
            return plot_clustering(picture, clustering)
        if not isinstance(picture, EmbeddingCoordinates):
            return plot_on_coordinates(picture, None, clustering)
        coordinates = picture.get_indexed_coordinates() if len(picture) == len(clustering.labels) else picture
        return plot_on_coordinates(coordinates, make_axis_names(picture.method, 2), clustering)

    def _label_summary_rows(self) -> Summary:
        index = None if self.clustering is None else self.clustering.dataset.index
        return replace(self.summary, notes=label_notes(self.summary.notes, index))

    def _build_summary(self) -> Summary:
        return build_summary(self.require_clustering("a summary"), self._traits)

    def _get_saved_fit(self) -> FitResult:
        return self._fit


class EmbeddingCoordinates(ABC):
    """What `Result.plot` needs of an `Embedding`."""

    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def get_indexed_coordinates(self) -> Any:
        """The coordinates, as a pandas frame if the input had an index."""


def log_notes(notes: Iterable[Message]) -> None:
    for note in notes:
        logging.getLogger("covey").warning(str(note))

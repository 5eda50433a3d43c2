"""What `covey.embed` returns."""

import textwrap
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.api.result import EmbeddingCoordinates, Result
from covey.diagnostics import (
    PYTHON_FORMATTER,
    Diagnostic,
    Message,
    MessageFormatter,
    Option,
    join_messages,
    label_notes,
)
from covey.embeddings import PCAProjection
from covey.embeddings.reduction import EMBEDDING_NAMES, make_axis_names
from covey.exceptions import InputError, label_error_rows
from covey.formatting import format_count, truncate_text
from covey.loading import load_dataset
from covey.out_of_core.dataset import PreparedPartitions
from covey.out_of_core.partitioned_points import cache_imputation_neighbors
from covey.pipeline.dataset import EmbeddedRows, OutputColumns, OutputColumnsFunction, expand_points
from covey.pipeline.new_rows import convert_new_rows
from covey.pipeline.options import READ_OPTIONS, ReadOptions, reject_unknown_options
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.summary_builder import describe_columns
from covey.runtime import FloatArray, escape_control_characters
from covey.runtime.figure_target import use_axes
from covey.stats.index_alignment import get_index
from covey.visualization.axis_columns import find_column_index, list_column_keys
from covey.visualization.embedding_figures import plot_coordinates, validate_label_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Embedding(EmbeddingCoordinates):
    """The coordinates of each input row, as `covey.embed` returns them. Prints as a summary.

    `np.asarray` gives an array of shape (n_rows, n_components). A row with no usable value has NaN.
    """

    def __init__(self, embedded: EmbeddedRows) -> None:
        """Use `covey.embed`."""
        self._embedded = embedded
        self._spec = embedded.spec
        self._dataset = embedded.prepared.dataset
        self._preprocessor = embedded.prepared.preprocessor

    @property
    def method(self) -> str:
        return self._spec.method

    @property
    def params(self) -> dict[str, Any]:
        return {"n_components": self.shape[1], **self._spec.options}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self._embedded.coordinates.shape[1]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the coordinates."""
        return tuple(f"{self.method}_{number}" for number in range(1, self.shape[1] + 1))

    @property
    def variances(self) -> FloatArray | None:
        """For PCA, the variance along each component, before any whitening."""
        return None if self._pca_projection is None else self._pca_projection.variances.copy()

    def loadings(self) -> dict[str, FloatArray]:
        """Get each preprocessed feature's coefficient in each principal component. For PCA only.

        Returns
        -------
        dict of str to ndarray of shape (n_components,)

        Examples
        --------
        >>> import covey
        >>> list(covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).loadings())
        ['x1', 'x2', 'x3']
        """
        if self._pca_projection is None:
            raise InputError(
                t"A {EMBEDDING_NAMES[self.method]} has no loadings. Use {Option('method', 'pca')}."
            )
        feature_names = self._preprocessor.before_reduction.feature_names
        return dict(zip(feature_names, self._pca_projection.axes.T.copy(), strict=True))

    def transform(self, new: Any, **reading: Any) -> FloatArray:
        """Compute coordinates for new rows, which are preprocessed as the fitted rows were.

        Parameters
        ----------
        new : path, data frame, array-like, dict or Series
            As in `Result.assign`.
        **reading
            `sheet`, `header`, `encoding` and `decimal`, as in `covey.cluster`.

        Returns
        -------
        ndarray of shape (n_new_rows, n_components)

        Examples
        --------
        >>> import covey
        >>> covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).transform([[1, 1, 1]]).shape
        (1, 2)
        """
        if self._preprocessor.reduction is None:
            raise InputError("An embedding of a graph cannot place new rows. Embed the larger graph.")
        reject_unknown_options(reading, (*READ_OPTIONS, "layer"))
        options = ReadOptions(**reading, decimal_by_separator=self._preprocessor.decimal_by_separator)
        rows, index = convert_new_rows(new, self._preprocessor)
        with label_error_rows(index):
            dataset = load_dataset(rows, options)
            columns = dataset.compute_columns(self.make_columns_function(), self._preprocessor.used_columns)
        return np.column_stack([*columns.values()])

    def to_frame(self) -> Any:
        """Build a frame of the input rows with their coordinates.

        Returns
        -------
        DataFrame
            pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey
        >>> covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).to_frame().columns[-2:]
        ['pca_1', 'pca_2']
        """
        return self._dataset.attach_labels(self.build_columns())

    def plot(
        self,
        labels: Any = None,
        *,
        ax: "Axes | None" = None,  # noqa: UP037
        x: str | int | None = None,
        y: str | int | None = None,
    ) -> Any:
        """Draw a scatter plot of two coordinates.

        Parameters
        ----------
        labels : Result, str or array-like of shape (n_rows,), optional
            What to color the points by: a clustering, a column name, or a label for each row.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, a new pyplot figure.
        x, y : str or int, optional
            The coordinates on the axes: names in `columns`, or indices from 0. By default, the first two.

        Returns
        -------
        matplotlib.figure.Figure or matplotlib.axes.Axes
            The new figure, or else `ax`.

        Examples
        --------
        >>> import covey
        >>> figure = covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).plot([0, 0, 1, 1])
        """
        title = (
            f"{EMBEDDING_NAMES[self.method].replace('spectral', 'Spectral')} of "
            f"{truncate_text(self._dataset.name)}"
        )
        if isinstance(labels, str):
            labels = self._dataset.get_column(labels)
        elif isinstance(labels, Result):
            labels = self._select_labels(labels.get_indexed_labels())
        elif labels is not None:
            is_clustering = get_index(labels) is None and hasattr(labels, "labels")
            labels = self._select_labels(labels.labels if is_clustering else labels)
        indices = [find_column_index(key, self.columns) for key in list_column_keys(x, y)]
        indices = indices or [0, 1][: self.shape[1]]
        all_names = make_axis_names(self.method, self.shape[1])
        axis_names = [all_names[index] for index in indices]
        with use_axes(ax):
            figure = plot_coordinates(
                self._embedded.coordinates[:, indices],
                axis_names,
                labels,
                title,
            )
        return ax or figure

    def text(self, width: int = 100, formatter: MessageFormatter = PYTHON_FORMATTER) -> str:
        """Format the summary that printing shows.

        Parameters
        ----------
        width : int, default=100
            The maximum line length.
        formatter : MessageFormatter, optional
            How options are spelled. By default, as Python keyword arguments.

        Returns
        -------
        str

        Examples
        --------
        >>> import covey
        >>> summary = covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).text(width=60)
        """
        coordinate_count = format_count(self.shape[1], "coordinate")
        lines = [
            f"Gave each of the {len(self):,} rows of {self._dataset.name} {coordinate_count}, "
            f"by {EMBEDDING_NAMES[self.method]}.",
            "",
        ]
        column_notes = describe_columns(self._preprocessor) if self._preprocessor.used_columns else ()
        for note in (*column_notes, *self._preprocessor.notes, *self._embedded.notes):
            if adapted := _adapt_note(note):
                [labeled] = label_notes([adapted], self._dataset.index)
                lines.append(f"- {formatter.format_message(labeled)}")
        wrap = partial(textwrap.fill, width=width, subsequent_indent="  ", break_on_hyphens=False)
        return "\n".join(wrap(escape_control_characters(line)) for line in lines).rstrip()

    def __repr__(self) -> str:
        return self.text()

    def __len__(self) -> int:
        return len(self._embedded.coordinates)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """A writable copy, unless `copy` is False."""
        return np.array(self._coordinates, dtype=dtype, copy=copy is not False)

    def __getitem__(self, index: Any) -> Any:
        return self._coordinates[index].copy()

    def get_indexed_coordinates(self) -> Any:
        return self._dataset.attach_index(np.asarray(self))

    def build_columns(self) -> OutputColumns:
        """The output columns of the embedded rows."""
        return dict(zip(self.columns, np.array(self).T, strict=True))

    def make_columns_function(self) -> OutputColumnsFunction:
        """A picklable function from new rows to their output columns."""
        return partial(_compute_columns, cache_imputation_neighbors(self._preprocessor), self.columns)

    @cached_property
    def _coordinates(self) -> FloatArray:
        return self._embedded.coordinates

    @property
    def _pca_projection(self) -> PCAProjection | None:
        reduction = self._preprocessor.reduction
        if reduction is not None and isinstance(reduction.model, PCAProjection):
            return reduction.model
        return None

    def _select_labels(self, labels: Any) -> Any:
        """The labels of the rows that `plot` draws, in their order."""
        return self._dataset.align_rows(labels=labels)[0]


class PartitionedEmbedding(Embedding):
    """Holds a sample's coordinates, which `plot` draws. The others are computed on demand."""

    def __init__(self, embedded: EmbeddedRows) -> None:
        super().__init__(embedded)
        assert isinstance(embedded.prepared, PreparedPartitions)
        self._prepared = embedded.prepared

    def __len__(self) -> int:
        return self._prepared.row_sample.n_rows

    def to_frame(self) -> Any:
        """The input's rows with their coordinates, as a lazy Dask frame."""
        return self._prepared.build_lazy_frame(self.make_columns_function())

    @cached_property
    def _coordinates(self) -> FloatArray:
        if self._prepared.row_sample.has_all_rows:
            return self._embedded.coordinates
        return self.transform(self._prepared.partitions)

    def _select_labels(self, labels: Any) -> Any:
        sample = self._prepared.row_sample
        if sample.has_all_rows:  # a smaller sample has no index of all rows
            labels = super()._select_labels(labels)
        validate_label_count(len(labels), len(self))
        return np.asarray(labels)[sample.row_indices]


def _compute_columns(preprocessor: Preprocessor, names: Sequence[str], rows: Any) -> OutputColumns:
    return dict(zip(names, expand_points(preprocessor.transform(rows)).T, strict=True))


def _adapt_note(note: Message) -> Message | None:
    """A preprocessing note as it applies to an embedding, whose headline already names the reduction."""
    if isinstance(note, Diagnostic) and note.code == "dimensions_reduced":
        details = note.values["details"]
        return Diagnostic(note.code, join_messages(details, " ", " ")) if details else None
    if isinstance(note, Diagnostic) and note.code == "unusable_rows":
        return Diagnostic(note.code, t"Gave no coordinates to {note.values['description']}.")
    return note

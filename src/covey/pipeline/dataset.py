"""The first two records of the pipeline: the loaded input, and its preprocessed rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Message, RowNumber
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.io import Table, build_labeled_frame, validate_output_path, write_labeled_table
from covey.io.graphs import GraphTable
from covey.methods import registry
from covey.methods.core import Assignment, FitResult, LinkageTree, Method
from covey.methods.core.fit_result import get_fill_value
from covey.methods.latent_class import MixedDataMethod
from covey.pipeline import units
from covey.pipeline.missing_values import OMISSION_NOTE, restore_missing_values
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.pipeline.predict import FittedModel, adjust_for_imputation, assign_rows, expand_to_rows
from covey.preprocessing.fitting import fit_preprocessor
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray, map_frames, report_progress
from covey.stats.index_alignment import align_arguments
from covey.stats.sample_weights import validate_sample_weights

if TYPE_CHECKING:
    import polars as pl

type OutputColumns = dict[str, NDArray[Any]]
type OutputColumnsFunction = Callable[[Any], OutputColumns]  # from a table or a matrix of rows


class Dataset(ABC):
    """The user's input. Each kind of input is a subclass, listed in `covey.loading.DATASET_CLASSES`.

    The defaults suit rows that are in memory and have no named columns.
    """

    kind_name: ClassVar[str]  # for messages
    row_unit: ClassVar[str] = "row"
    default_method: ClassVar[str] = "auto"
    is_in_memory: ClassVar[bool] = True
    is_picklable: ClassVar[bool] = True
    supports_comparison: ClassVar[bool] = True
    can_be_graph: ClassVar[bool] = True  # whether `edges` and `affinity` can reinterpret it
    has_feature_columns: ClassVar[bool] = True  # False if its columns only annotate the rows

    @classmethod
    @abstractmethod
    def can_load(cls, data: object) -> bool:
        """Whether `data` is of this kind, decided without reading its rows."""

    @classmethod
    @abstractmethod
    def from_input(cls, data: Any, options: ReadOptions) -> Self: ...

    @classmethod
    def resolve_method(cls, method: Method[Any]) -> Method[Any]:
        """The method that runs on this kind when `method` is requested."""
        return registry.get_method(cls.default_method) if method.name == "auto" else method

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def rows(self) -> Any:
        """The rows as `covey.io` and `covey.preprocessing` take them: a `Table` or an array-like."""

    @property
    def row_count(self) -> int | None:
        """None if it is unknown until the rows are converted or read."""
        return None

    @property
    def table(self) -> Table | None:
        """The named columns, if it holds any in memory."""
        return None

    @property
    def matrix(self) -> FloatArray | None:
        """The dense or sparse matrix, if the input is one."""
        return None

    @property
    def graph(self) -> GraphTable | None:
        """The nodes and their adjacency matrix, if the input is a graph."""
        return None

    @property
    def index(self) -> Any:
        """The pandas index of the rows, or None."""
        return None

    @property
    def is_pandas(self) -> bool:
        return self.index is not None

    @property
    def column_names(self) -> Sequence[str]:
        return ()

    @property
    def input_paths(self) -> Sequence[Path]:
        """The files that no output may replace."""
        return ()

    @property
    def notes(self) -> Sequence[Message]:
        """What reading assumed or skipped."""
        return ()

    def resolve_column_name(self, name: str) -> str:
        return self.get_column(name).name

    def get_column(self, name: str) -> pl.Series:
        return self._load_table_with_column(name).get_column(name)

    def get_label_column(self, name: str) -> pl.Series:
        return self._load_table_with_column(name).get_label_column(name)

    def get_weight_column(self, name: str) -> FloatArray:
        """A column as sample weights. An entirely empty row has weight 0."""
        table = self._load_table_with_column(name)
        import polars as pl

        is_empty = table.values.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        weights = np.where(is_empty, 0.0, table.get_float_column(name))
        invalid_indices = np.flatnonzero(~(weights >= 0) | np.isinf(weights))
        if invalid_indices.size:
            row_number = RowNumber.from_index(invalid_indices[0], first_number=1)
            raise InputError(t"Row {row_number} needs a weight of 0 or more in {name!r}. Correct that cell.")
        return weights

    def exclude_label_columns(self, options: PreprocessOptions, *names: str) -> PreprocessOptions:
        """`options` under which these columns are not clustered on."""
        return options.exclude_columns(*names) if self.has_feature_columns else options

    def include_categorical_columns(self, options: PreprocessOptions) -> PreprocessOptions:
        """`options` under which a table's categorical columns are all used, unless they say otherwise."""
        if self.table is None or self.graph is not None or not self.has_feature_columns:
            return options
        return replace(options, categorical=options.categorical or "all")

    def align_rows(self, **arguments: Any) -> list[Any]:
        """The per-row arguments, with each pandas one reordered to match the rows."""
        return align_arguments(self.index, **arguments)

    def attach_index(self, values: Any) -> Any:
        """Per-row `values` as a pandas object with this dataset's index, or unchanged if it has none."""
        if values is None or self.index is None:
            return values
        import pandas

        container = pandas.Series if values.ndim == 1 else pandas.DataFrame
        return container(values, index=self.index)

    def attach_labels(self, columns: Mapping[str, Any]) -> Any:
        """The rows with added columns: a pandas frame if the input was one, else a Polars frame."""
        return build_labeled_frame(self.rows, columns)

    def validate_output(self, path: Path) -> None:
        """Raise `InputError` if these rows cannot be written to `path`."""
        validate_output_path(path, self.table)

    def check_output_requirements(self, path: Path | None, plot_name: str | None) -> None:  # noqa: B027
        """Raise before a long fit if a library that these outputs need is missing."""

    def write_columns(self, columns: Mapping[str, Any], path: Path) -> dict[str, str]:
        """Write the rows with added columns. Returns the name under which each was written."""
        return dict(zip(columns, write_labeled_table(self.rows, columns, path), strict=True))

    def write_computed_columns(self, function: OutputColumnsFunction, path: Path) -> dict[str, str]:
        """As `write_columns`, with the columns that a row-wise function computes."""
        return self.write_columns(function(self.rows), path)

    def preprocess(
        self, options: PreprocessOptions, *, keep_sparse: bool = False, max_sample_rows: int | None = None
    ) -> PreparedData:
        """Fit a preprocessor on the rows and apply it.

        keep_sparse: do not reduce a wide sparse matrix.
        max_sample_rows: the largest sample that a dataset which is not in memory may draw.
        """
        options, weights = self._resolve_weights(options)
        report_progress("Preparing the data")
        preprocessor, features = fit_preprocessor(
            self.rows, **options.to_preprocessor_keywords(), keep_sparse=keep_sparse
        )
        weights = validate_sample_weights(weights, len(features.usable_mask))
        return PreparedData(self, preprocessor, features, weights)

    def apply_preprocessor(self, preprocessor: Preprocessor, options: PreprocessOptions) -> PreparedData:
        """Preprocess the rows as other rows were. Of `options`, only the weights apply."""
        features = preprocessor.transform(self.rows)
        weights = validate_sample_weights(self._resolve_weights(options)[1], len(features.usable_mask))
        return PreparedData(self, preprocessor, features, weights)

    def embed_rows(self, spec: EmbeddingSpec, options: PreprocessOptions) -> EmbeddedRows:
        prepared = self.preprocess(replace(options, reduce=spec), keep_sparse=True)
        return EmbeddedRows(spec, prepared, expand_points(prepared.features))

    def assign_rows(self, model: FittedModel) -> tuple[Assignment, list[Message]]:
        """The rows' clusters under `model`, and notes on converted units and imputed values."""
        return assign_rows(self.rows, model)

    def collect_assignment_notes(self, model: FittedModel) -> list[Message]:
        """Only the notes of `assign_rows`."""
        return self.assign_rows(model)[1]

    def compute_columns(
        self, function: OutputColumnsFunction, used_columns: Collection[str]
    ) -> OutputColumns:
        """Apply a row-wise function, which reads only `used_columns`, to all rows."""
        return function(self.rows)

    def drop_rows(self) -> Self:
        """A copy without whatever a fit does not need."""
        return self

    def _load_table_with_column(self, name: str) -> Table:
        if self.table is None:
            raise make_array_column_error(name)
        return self.table

    def _resolve_weights(self, options: PreprocessOptions) -> tuple[PreprocessOptions, Any]:
        """The options with a weight column excluded, and the weights in row order."""
        [weights] = self.align_rows(sample_weight=options.sample_weight)
        if isinstance(weights, str):
            return options.exclude_columns(weights), self.get_weight_column(weights)
        return options, weights


@dataclass(frozen=True, eq=False)
class PreparedData:
    """A dataset's rows as points. It converts a method's fit of the points into a fit of the rows."""

    dataset: Dataset
    preprocessor: Preprocessor
    features: FeatureMatrix
    weights: FloatArray | None  # for each input row

    @property
    def row_count(self) -> int:
        return len(self.features.usable_mask)

    def fit_method(self, method: Method[Any], params: Mapping[str, Any]) -> FitResult:
        """Run `method`. `params` and the result are in the user's units."""
        converted_params = units.convert_params_to_prepared_units(
            params, method.parameters, self.preprocessor
        )
        usable_mask = self.features.usable_mask
        prepared = self.adapt_to_method(method)
        with map_frames(lambda frame: replace(frame, labels=expand_to_rows(frame.labels, usable_mask, -1))):
            fit = method.fit_rows(
                prepared.features.points,
                prepared.compute_fit_weights(),
                self.preprocessor.distance,
                **converted_params,
            )
        return prepared.postprocess_fit(fit, method, params)

    def adapt_to_method(self, method: Method[Any]) -> Self:
        """These rows as `method` receives them: without imputation, if it models missing values."""
        if not isinstance(method, MixedDataMethod):
            return self
        return replace(self, features=restore_missing_values(self.features, self.preprocessor))

    def postprocess_fit(self, fit: FitResult, method: Method[Any], params: Mapping[str, Any]) -> FitResult:
        """Convert a fit of the points to the input's rows and units."""
        if not (fit.keeps_order or self._fits_all_points):  # points assigned after the fit count too
            weights = self._get_point_weights()
            if (np.diff(np.bincount(fit.labels + 1, weights)[1:]) > 0).any():
                fit = fit.relabel_by_size(weights)
        if self.features.incomplete is not None:
            assignment = Assignment(fit.labels, fit.confidence, fit.memberships)
            assignment = adjust_for_imputation(assignment, fit.predictor, self.preprocessor, self.features)
            fit = fit.replace_fields(confidence=assignment.confidence, memberships=assignment.memberships)
        elif isinstance(method, MixedDataMethod) and self.features.imputed_mask.any():
            fit = fit.replace_fields(notes=(*fit.notes, OMISSION_NOTE))
        fit = units.convert_fit_to_input_units(fit, params, method.parameters, self.preprocessor)
        usable_mask = self.features.usable_mask
        if len(usable_mask) == len(self.features.fit_mask):
            return fit
        return fit.replace_fields(
            labels=expand_to_rows(fit.labels, usable_mask, -1),
            confidence=expand_to_rows(fit.confidence, usable_mask, 0),
            memberships=None if fit.memberships is None else expand_to_rows(fit.memberships, usable_mask, 0),
            exemplars=None if fit.exemplars is None else np.flatnonzero(usable_mask)[fit.exemplars],
            per_point={
                name: expand_to_rows(values, usable_mask, get_fill_value(values))
                for name, values in fit.per_point.items()
            },
            hierarchy=fit.hierarchy and partial(self._expand_hierarchy, fit.hierarchy),
        )

    def drop_input_rows(self) -> Self:
        """A copy that can still be fitted, to send to a worker."""
        return replace(self, dataset=self.dataset.drop_rows())

    def compute_fit_weights(self) -> FloatArray | None:
        """A point with many imputed values has weight 0: it is assigned, but does not affect the fit."""
        if self.weights is None and self._fits_all_points:
            return None
        weights = self._get_point_weights()
        return weights * self.features.fit_mask if weights[self.features.fit_mask].any() else weights

    @property
    def _fits_all_points(self) -> bool:
        return int(np.count_nonzero(self.features.fit_mask)) == len(self.features.fit_mask)

    def _get_point_weights(self) -> FloatArray:
        usable_mask = self.features.usable_mask
        return np.ones(np.count_nonzero(usable_mask)) if self.weights is None else self.weights[usable_mask]

    def _expand_hierarchy(self, build_point_tree: Callable[[], LinkageTree]) -> LinkageTree:
        tree = build_point_tree()
        return tree.expand_to_rows(expand_to_rows(np.arange(tree.n_leaves), self.features.usable_mask, -1))


@dataclass(frozen=True, eq=False)
class EmbeddedRows:
    """Low-dimensional coordinates for the rows of `prepared`. A row with no usable value has NaN."""

    spec: EmbeddingSpec
    prepared: PreparedData
    coordinates: FloatArray
    notes: Sequence[Message] = ()


def expand_points(features: FeatureMatrix) -> FloatArray:
    """A point for every input row, with NaN where a row is not usable."""
    return expand_to_rows(features.points, features.usable_mask, np.nan)  # type: ignore[arg-type]


def make_array_column_error(name: str) -> InputError:
    return InputError(f"An array has no column {name!r}. Pass the values themselves.")

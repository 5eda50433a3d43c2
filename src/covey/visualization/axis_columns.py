"""The columns that `x` and `y` select as the axes of a scatter plot."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.column_names import make_default_names, resolve_column_name
from covey.pipeline.dataset import PreparedData
from covey.plots.axis_selection import AxisSelection, LazyColumns
from covey.plots.scales import Axis, build_geographic_axes
from covey.runtime import FloatArray
from covey.spatial.sparse import to_dense

type ColumnKey = str | int  # a name, or an index from 0


def list_column_keys(x: ColumnKey | None, y: ColumnKey | None) -> list[ColumnKey]:
    if x is None and y is not None:
        raise InputError(t"{Option('y')} needs {Option('x')}. For a histogram of one column, pass only x.")
    return [key for key in (x, y) if key is not None]


def reject_column_keys(x: ColumnKey | None, y: ColumnKey | None, plot_description: str) -> None:
    if x is not None or y is not None:
        raise InputError(
            t"{Option('x')} and {Option('y')} select the columns of a scatter plot, but {plot_description} "
            t"has fixed axes. Omit them."
        )


def find_column_index(key: ColumnKey, names: Sequence[str]) -> int:
    """An integer is an index, unless a column has it as its name."""
    if not isinstance(key, str | Integral):
        raise InputError(
            t"{Option('x')} and {Option('y')} take a column's name or index; got {type(key).__name__}."
        )
    if not isinstance(key, str) and str(key) not in names and 0 <= key < len(names):
        return key
    return names.index(resolve_column_name(key, names))


def select_column_axes(prepared: PreparedData, keys: Sequence[ColumnKey]) -> AxisSelection:
    """The usable rows' values in the input's columns, whether or not those were clustered on."""
    names, columns = zip(*(_read_column(prepared, key) for key in keys), strict=True)
    map_axes = build_geographic_axes(list(names), np.array(columns))
    if map_axes and map_axes[0].name == names[0]:  # a map always has the longitude as x
        return AxisSelection(map_axes)
    axes = [Axis(name, values) for name, values in zip(names, columns, strict=True)]
    return AxisSelection(axes, has_equal_units=prepared.preprocessor.is_identity)


def _read_column(prepared: PreparedData, key: ColumnKey) -> tuple[str, FloatArray]:
    dataset, preprocessor, features = prepared.dataset, prepared.preprocessor, prepared.features
    if (table := dataset.table) is not None:
        name = table.values.columns[find_column_index(key, table.values.columns)]
        try:
            return name, table.get_float_column(name)[features.usable_mask]
        except InputError:
            raise InputError(f"The column {name!r} is not numeric, so it cannot be an axis.") from None
    if (matrix := dataset.matrix) is not None:
        names = make_default_names(matrix.shape[1])
        index = find_column_index(key, names)
        return names[index], to_dense(matrix[:, [index]])[features.usable_mask, 0].astype(np.float64)
    if preprocessor.is_reduced or not dataset.has_feature_columns:
        raise InputError(
            t"The result for {dataset.kind_name} holds no input columns to plot. "
            t"Omit {Option('x')} and {Option('y')}."
        )
    columns = LazyColumns(
        features.points, preprocessor.original_feature_names, preprocessor.to_original_units
    )
    index = find_column_index(key, columns.names)
    return columns.names[index], columns.compute_columns([index])[0]

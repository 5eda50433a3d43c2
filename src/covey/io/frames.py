"""Recognizing other libraries' data frames and graphs, without importing those libraries."""

import sys
from collections.abc import Sequence
from typing import Any


def is_frame(data: object) -> bool:
    """Return whether `data` is a pandas or Polars frame or series."""
    # Only an imported library can have made `data`, so arrays and lists do not pay for importing Narwhals.
    if "pandas" not in sys.modules and "polars" not in sys.modules:
        return False
    from narwhals.dependencies import is_polars_lazyframe

    return _is_eager_frame(data) or is_polars_lazyframe(data) or is_series(data)


def is_series(data: object) -> bool:
    from narwhals.dependencies import is_pandas_series, is_polars_series

    return is_pandas_series(data) or is_polars_series(data)


def is_arrow_table(data: object) -> bool:
    """Narwhals recognizes only a PyArrow table, not record batches."""
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(
        data, pyarrow.Table | pyarrow.RecordBatch | pyarrow.RecordBatchReader
    )


def is_networkx_graph(data: object) -> bool:
    graph_type = getattr(sys.modules.get("networkx"), "Graph", None)
    return graph_type is not None and isinstance(data, graph_type)


def select_columns_if_numeric(frame: Any, names: Sequence[str]) -> Any:
    """Return only the columns `names` if they are all numeric, which saves parsing the text columns."""
    if not is_frame(frame) or not _is_eager_frame(frame):
        return frame
    frame_names = set(frame.columns)
    has_unique_names = len(frame_names) == len(frame.columns)
    if not has_unique_names or not names or len(set(names)) < len(names) or not set(names) < frame_names:
        return frame
    import narwhals as nw

    selected = frame[list(names)]
    dtypes = nw.from_native(selected, eager_only=True).schema.dtypes()
    return selected if all(dtype.is_float() or dtype.is_integer() for dtype in dtypes) else frame


def _is_eager_frame(data: object) -> bool:
    from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

    return is_pandas_dataframe(data) or is_polars_dataframe(data)

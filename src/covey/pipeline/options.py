"""The options that the public functions share. `covey.cluster` documents each one."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from covey.diagnostics import Option
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.methods.core import Method
from covey.preprocessing.column_options import ColumnNumbers, ColumnSelector, to_selector_list
from covey.runtime import FloatArray, make_unknown_name_error

type EdgesOption = bool | str | list[str] | tuple[str, ...] | None

READ_OPTIONS = ("sheet", "header", "encoding", "decimal")
_COLUMN_ROLE_OPTIONS = ("categorical", "periods", "column_weights", "adjust_for")
PREPROCESS_OPTIONS = (
    "columns",
    "exclude",
    "scale",
    "metric",
    "p",
    "transform",
    "reduce",
    *_COLUMN_ROLE_OPTIONS,
)


@dataclass(frozen=True, eq=False)
class PreprocessOptions:
    """How a dataset's rows become weighted points."""

    columns: ColumnSelector | None = None
    exclude: ColumnSelector = ()
    scale: str | None = None
    metric: str | None = None
    p: float | None = None
    transform: str | Callable[[FloatArray], Any] | None = None
    reduce: str | EmbeddingSpec | None = None
    sample_weight: Any = None  # a weight for each row, or the name of a column
    categorical: str | None = None
    periods: ColumnNumbers | None = None
    column_weights: ColumnNumbers | None = None
    adjust_for: ColumnSelector | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """From a public function's keyword arguments. Those of other names are ignored."""
        return cls(**_select_keywords(keywords, (*PREPROCESS_OPTIONS, "sample_weight")))

    def to_keywords(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and (name != "exclude" or np.size(value))
        }

    def to_preprocessor_keywords(self) -> dict[str, Any]:
        """The arguments of `fit_preprocessor`."""
        return {name: getattr(self, name) for name in PREPROCESS_OPTIONS}

    def exclude_columns(self, *names: str) -> Self:
        return replace(self, exclude=[*to_selector_list(self.exclude), *names])


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """How the input is read, and whether its rows describe a graph."""

    sheet: str | int | None = None
    header: int | str | None = None
    encoding: str | None = None
    decimal: str | None = None
    layer: str | None = None
    decimal_by_separator: Mapping[str, str] | None = None  # of the file that a model was fitted on
    edges: EdgesOption = None
    affinity: Any = None  # "precomputed" if the input is a graph's matrix
    # Whether a table may be an edge list without `edges`. "lenient" allows it extra columns.
    edge_detection: Literal["off", "strict", "lenient"] = "off"

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """From a public function's keyword arguments. Those of other names are ignored."""
        return cls(**_select_keywords(keywords, (*READ_OPTIONS, "layer", "edges", "affinity")))

    @property
    def has_precomputed_affinity(self) -> bool:
        return isinstance(self.affinity, str) and self.affinity == "precomputed"

    def to_file_keywords(self) -> dict[str, Any]:
        """The given options that concern a table's file."""
        return {name: getattr(self, name) for name in READ_OPTIONS if getattr(self, name) is not None}

    def with_edge_detection(
        self, preprocess_options: PreprocessOptions, method: Method[Any] | None = None
    ) -> Self:
        """Detect an edge list, unless an option or `method` shows that the rows are points."""
        if preprocess_options.to_keywords():
            return self
        if method is not None and method.accepts_graphs and self.affinity in (None, "precomputed"):
            return replace(self, edge_detection="lenient")
        if method is None or method.name == "auto":
            return replace(self, edge_detection="strict")
        return self


def drop_keywords(keywords: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name not in names}


def reject_unknown_options(keywords: Mapping[str, Any], known_names: Collection[str]) -> None:
    for name in drop_keywords(keywords, known_names):
        raise make_unknown_name_error("option", name, known_names)


def validate_affinity(affinity: str | None) -> None:
    """For a function with no method parameter that could accept another value."""
    if affinity not in (None, "precomputed"):
        raise InputError(
            t"{Option('affinity')} can only be precomputed, for a graph's matrix; got {affinity!r}."
        )


def _select_keywords(keywords: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name in names}

"""The result of fitting a method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Diagnostic
from covey.methods.core.hierarchy import LinkageTree
from covey.methods.core.predictors import Predictor
from covey.runtime import FloatArray, IntArray, map_blocks


@dataclass(frozen=True)
class Curve:
    """The scores from which a parameter was selected.

    Attributes
    ----------
    parameter, score : str
        The names of the parameter and of the criterion.
    values, scores : ndarray of shape (n_candidates,)
        The candidate values and their scores.
    chosen : float
        The selected value.
    """

    parameter: str
    score: str
    values: FloatArray
    scores: FloatArray
    chosen: float


class ClusterTree(Protocol):
    """A hierarchy that can be cut again without refitting."""

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult: ...


@dataclass(frozen=True)
class FitResult:
    """A clustering of a sample's points, or of the input rows once `Method.fit_rows` has expanded it.

    Clusters are numbered from 0, and -1 is noise. `per_point` and `per_cluster` hold method-specific
    arrays, whose first axis is reordered together with the points and the clusters.
    """

    labels: IntArray
    confidence: FloatArray  # from 0 to 1; 0 where the label is -1
    predictor: Predictor  # reproduces `labels` on the fitted points
    params: Mapping[str, Any] = field(default_factory=dict)  # the values that the method chose
    centers: FloatArray | None = None
    memberships: FloatArray | None = None  # (n_points, n_clusters)
    exemplars: IntArray | None = None  # the index of each cluster's representative point
    tree: ClusterTree | None = None
    # Builds the linkage tree over the same points or rows as `labels`, for export and the dendrogram.
    hierarchy: Callable[[], LinkageTree] | None = None
    curve: Curve | None = None
    # The method could have answered one cluster, and its own test found clear evidence against that.
    passed_null_test: bool = False
    levels: tuple[int, ...] = ()  # other good numbers of clusters, which `tree` can be cut to
    pictures: Mapping[str, Any] = field(default_factory=dict)  # the data of each method-specific plot
    per_point: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    per_cluster: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)  # inertia, iterations, traces
    notes: tuple[Diagnostic, ...] = ()  # shown in the summary
    keeps_order: bool = False  # the user gave initial centers, so clusters are not sorted by size

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def replace_fields(self, **fields: Any) -> FitResult:
        """Like `dataclasses.replace` but 5 times as fast, which matters for a few hundred rows."""
        fit = object.__new__(FitResult)
        vars(fit).update(vars(self), **fields)
        return fit

    def relabel_by_size(self, weights: FloatArray) -> FitResult:
        """Renumber so that 0 is the largest cluster. Ties go to the one that holds the earliest point.

        A cluster that holds no point sorts last, and `n_clusters` does not count it.
        """
        sizes = np.bincount(self.labels + 1, weights, self.predictor.n_clusters + 1)[1:]
        count = len(sizes)
        if len(set(sizes.tolist())) == count:
            order = (-sizes).argsort()
        else:
            earliest = np.full(count + 1, len(self.labels))
            np.minimum.at(earliest, self.labels, np.arange(len(self.labels)))
            order = np.lexsort((earliest[:count], -sizes))
        new_label = np.concatenate((order.argsort(), [-1]))
        return self.replace_fields(
            labels=new_label.take(self.labels),
            predictor=self.predictor.relabel_clusters(new_label),
            centers=None if self.centers is None else self.centers[order],
            memberships=None if self.memberships is None else _take_columns(order, self.memberships),
            exemplars=None if self.exemplars is None else self.exemplars[order],
            per_cluster={name: values[order] for name, values in self.per_cluster.items()},
        )


def get_fill_value(values: NDArray[Any]) -> Any:
    """The value of a `per_point` array for a row that was not fitted. 0 would look like a result."""
    return {"f": np.nan, "b": False}.get(values.dtype.kind, -1)


def _take_columns(order: IntArray, matrix: FloatArray) -> FloatArray:
    """`matrix[:, order]`, in blocks so that the copy can be cancelled."""
    taken = np.empty((len(matrix), len(order)), dtype=matrix.dtype)
    map_blocks(lambda start, stop: matrix[start:stop].take(order, 1, taken[start:stop]), len(matrix), 2**15)
    return taken

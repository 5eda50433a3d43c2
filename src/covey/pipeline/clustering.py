"""The last record of the pipeline: a method's fit of a dataset's rows."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import FitResult, LinkageTree, Method
from covey.pipeline.dataset import Dataset, PreparedData
from covey.pipeline.predict import FittedModel
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray, IntArray, report_progress

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Clustering:
    """A fit with the data behind it. Its arrays follow the input's rows, and its values the user's units."""

    prepared: PreparedData
    method: Method[Any]
    given_params: Mapping[str, Any]  # validated; `fit.params` also holds those that the method selected
    fit: FitResult
    truth: pl.Series | None = field(default=None, kw_only=True)  # each row's known group, or null
    truth_weights: FloatArray | None = field(default=None, kw_only=True)

    @property
    def all_labels(self) -> IntArray:
        """The label of every input row, also where the method was fitted on a sample of them."""
        return self.labels

    cluster_names: Sequence[str] | None = field(default=None, kw_only=True)  # for the legends of plots

    @property
    def dataset(self) -> Dataset:
        return self.prepared.dataset

    @property
    def preprocessor(self) -> Preprocessor:
        return self.prepared.preprocessor

    @property
    def features(self) -> FeatureMatrix:
        return self.prepared.features

    @property
    def weights(self) -> FloatArray | None:
        return self.prepared.weights

    @property
    def labels(self) -> IntArray:
        return self.fit.labels

    @property
    def model(self) -> FittedModel:
        return FittedModel(self.method.name, self.fit, self.preprocessor)

    def build_hierarchy(self) -> LinkageTree:
        """The merge tree, with heights in the user's units."""
        if self.fit.hierarchy is None:
            raise InputError(
                t"{self.method.name} makes no tree of merges. Use {Option('method', 'agglomerative')}."
            )
        tree = self.fit.hierarchy()
        return replace(tree, heights=self.preprocessor.distance.to_metric(tree.heights))

    def cut_tree(self, n_clusters: int | None, height: float | None) -> Clustering:
        """Cut the method's tree at another level, without refitting."""
        if self.fit.tree is None:
            raise InputError(f"{self.method.name} has no tree to cut. Run it again with other parameters.")
        if (n_clusters is None) == (height is None):
            raise InputError("cut takes either n_clusters or height.")
        if n_clusters is not None and not (isinstance(n_clusters, numbers.Integral) and n_clusters > 0):
            raise InputError(f"n_clusters must be a whole number of at least 1; got {n_clusters!r}.")
        if height is not None and not (isinstance(height, numbers.Real) and height >= 0):
            raise InputError(f"height must be a number of at least 0; got {height!r}.")
        feature_height = None if height is None else self.preprocessor.to_feature_distance(height)
        fit = self.fit.tree.cut(n_clusters, feature_height)
        params = {
            name: value for name, value in self.given_params.items() if fit.params.get(name) is not None
        }
        params["n_clusters"] = fit.n_clusters
        fit = self.prepared.postprocess_fit(fit, self.method, params)
        return replace(self, given_params=params, fit=fit)


def normalize_params(dataset: Dataset, method: Method[Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """The given parameters, validated and converted to their declared types."""
    if "preference" in params:  # the one parameter with a value for each row
        params = {**params, "preference": dataset.align_rows(preference=params["preference"])[0]}
    validated = method.validate_params(params)
    return {name: getattr(validated, name) for name in params}


def fit_clustering(prepared: PreparedData, method: Method[Any], params: Mapping[str, Any]) -> Clustering:
    """Run `method` with `params`, as `normalize_params` returns them."""
    report_progress("Clustering")
    return Clustering(prepared, method, params, prepared.fit_method(method, params))

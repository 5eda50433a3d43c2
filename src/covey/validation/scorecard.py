"""The internal and external scores of a labeled table or graph, as `covey score` reports them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from covey import metrics
from covey.diagnostics import PYTHON_FORMATTER, Diagnostic, Message, MessageFormatter, Option
from covey.exceptions import InputError
from covey.formatting import (
    format_count,
    format_label,
    format_number,
    format_percent,
    format_row_share,
    truncate_text,
)
from covey.io.graphs import GraphTable
from covey.metrics.inputs import group_by_cluster
from covey.metrics.labels import EncodedLabels, encode_labels
from covey.metrics.silhouettes import SilhouetteScores, compute_silhouettes
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import PreprocessOptions
from covey.pipeline.predict import expand_to_rows
from covey.rendering.document import Block, TableBlock
from covey.rendering.text import TextReport
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.distances import EUCLIDEAN_METRICS
from covey.validation.inputs import ValidationInput

if TYPE_CHECKING:
    import polars as pl

_MAX_SILHOUETTE_PAIRS = 2_500_000_000
_MIN_SILHOUETTE_SAMPLE_SIZE = 1000
_MAX_DBCV_ROWS = 15_000
_MAX_LISTED_CLUSTERS = 12
_CENTROID_SCORES = ("davies_bouldin", "calinski_harabasz", "inertia")

# The display name and the interpretation of each score, by its function name in covey.metrics.
_INTERNAL_SCORES = {
    "silhouette": ("silhouette", "-1 to 1; higher for compact, well separated clusters"),
    "dbcv": ("DBCV", "-1 to 1; higher for dense clusters of any shape"),
    "davies_bouldin": ("Davies-Bouldin", "0 or more; lower for compact, well separated clusters"),
    "calinski_harabasz": ("Calinski-Harabasz", "higher is better, on the same rows"),
    "inertia": ("inertia", "lower is tighter, but more clusters always lower it"),
    "modularity": ("modularity", "up to 1; 0 if edges fall within clusters only by chance"),
}
_EXTERNAL_SCORES = {
    "adjusted_rand": ("adjusted Rand", "1 is the same groups, 0 is chance"),
    "adjusted_mutual_info": ("adjusted mutual information", "1 is the same groups, 0 is chance"),
    "homogeneity": ("homogeneity", "1 if no cluster mixes known groups"),
    "completeness": ("completeness", "1 if no known group is split"),
    "v_measure": ("V-measure", "the harmonic mean of those two"),
    "normalized_mutual_info": ("normalized mutual information", "0 to 1; more clusters inflate it"),
    "mutual_info": ("mutual information", "in nats"),
    "variation_of_information": ("variation of information", "in nats; 0 is the same groups"),
    "rand": ("Rand", "the fraction of row pairs on which both agree"),
    "pair_f1": ("pair-counting F1", "0 to 1, over the pairs in the same group"),
}


class _ExternalScores(NamedTuple):  # the fields are JSON keys
    column: str
    n_rows: int  # with a known group
    scores: dict[str, float]


class _ClusterScore(NamedTuple):  # the fields are JSON keys
    label: float | str
    size: int
    silhouette: float | None


class Scorecard(TextReport):
    """The scores of a label column. Each `add_` method computes the scores that apply, and notes the rest."""

    def __init__(self, labels: pl.Series, source: str, weights: FloatArray | None = None) -> None:
        self.labels = labels
        self.silhouettes: SilhouetteScores | None = None
        self.notes: list[Message] = []
        self._clusters: EncodedLabels = encode_labels(labels).to_cluster_codes()
        self._source = source
        self._weights = weights
        self._internal_scores: dict[str, float] = {}
        self._external: _ExternalScores | None = None
        if weights is not None:
            self._add_note("weighted_scores", "In every score, a row counts as often as its weight.")

    def add_external_scores(self, truth: pl.Series) -> None:
        """Compare the labels with `truth`, on the rows where it is not null."""
        is_known = truth.is_not_null().to_numpy()
        truth_codes = encode_labels(truth.drop_nulls()).codes
        codes = self._clusters.codes[is_known]
        weights = self._select_weights(is_known)
        if weights is not None and not weights.any():
            raise InputError(
                t"No row with a known group in {truth.name!r} has a positive weight. "
                t"Select another column with {Option('truth')}."
            )
        scores = {
            name: getattr(metrics, name)(truth_codes, codes, sample_weight=weights)
            for name in _EXTERNAL_SCORES
        }
        self._external = _ExternalScores(truth.name, int(is_known.sum()), scores)

    def add_graph_scores(self, graph: GraphTable) -> None:
        self._internal_scores["modularity"] = metrics.modularity(graph.adjacency_matrix, self._clusters.codes)
        self.notes += graph.notes

    def add_internal_scores(self, inputs: ValidationInput) -> None:
        labels = self._clusters.codes[inputs.features.usable_mask]
        weights = self._select_weights(inputs.features.usable_mask)
        sizes = np.bincount(labels + 1, None if weights is None else np.ceil(weights))[1:]
        if np.count_nonzero(sizes) < 2 or sizes.max() < 2:
            self._add_note(
                "no_internal_scores", "Internal scores need two or more clusters, one with two or more rows."
            )
        else:
            self._add_silhouettes(inputs, labels, weights)
            self._add_dbcv(inputs, labels, weights)
            self._add_centroid_scores(inputs, labels, weights)
        self.notes += inputs.preprocessor.notes

    def facts(self, formatter: MessageFormatter = PYTHON_FORMATTER) -> dict[str, Any]:
        """The data that `--json` prints. Keys may be added, but never change meaning."""
        return {
            "column": self.labels.name,
            "n_rows": len(self._clusters.codes),
            "n_clusters": len(self._clusters.classes),
            "noise_share": self._compute_noise_share(),
            "scores": dict(self._internal_scores),
            "truth": None if self._external is None else self._external._asdict(),
            "clusters": [cluster._asdict() for cluster in self._score_clusters()],
            "notes": [formatter.format_message(note) for note in self.notes],
        }

    def iter_blocks(self) -> Iterator[Block]:
        codes, classes = self._clusters
        noise_count = int(np.count_nonzero(codes < 0))
        noise = format_row_share(noise_count, len(codes)) if noise_count else "none"
        if noise_count and self._weights is not None:
            noise += f", with {format_percent(self._compute_noise_share())} of the weight"
        yield (
            f"The column {self.labels.name!r} has {format_count(len(classes), 'cluster')} for the "
            f"{format_count(len(codes), 'row')} of {self._source}. Noise: {noise}."
        )
        if self._internal_scores:
            yield _build_score_table("internal score", self._internal_scores, _INTERNAL_SCORES)
        if self.silhouettes is not None:
            yield _build_cluster_table(self._score_clusters())
        if self._external is not None:
            known_rows = format_count(self._external.n_rows, "row")
            yield f"Against {truncate_text(self._external.column)}, over the {known_rows} where it is known:"
            yield _build_score_table("external score", self._external.scores, _EXTERNAL_SCORES)
        if noise_count:
            yield "Noise is not a cluster in internal scores, and is one more cluster in external scores."
        yield from self.notes

    def _add_note(self, code: str, message: Message) -> None:
        self.notes.append(Diagnostic(code, message))

    def _select_weights(self, mask: BoolArray) -> FloatArray | None:
        return None if self._weights is None else self._weights[mask]

    def _compute_noise_share(self) -> float:
        return metrics.noise_share(self._clusters.codes, sample_weight=self._weights)

    def _add_silhouettes(self, inputs: ValidationInput, labels: IntArray, weights: FloatArray | None) -> None:
        points = inputs.features.points
        distance = inputs.preprocessor.distance
        grouped = group_by_cluster("The silhouette", points, labels, distance, None, weights)
        point_count = len(grouped.weights)
        pair_cost = 1 if distance.is_precomputed else 1 + points.shape[1] // 20
        sample_size = max(_MAX_SILHOUETTE_PAIRS // (point_count * pair_cost), _MIN_SILHOUETTE_SAMPLE_SIZE)
        is_sampled = sample_size < point_count
        silhouettes = compute_silhouettes(grouped, sample_size if is_sampled else None)

        usable = inputs.features.usable_mask
        row_values = np.full(len(usable), np.nan)
        row_values[usable] = silhouettes.values
        self.silhouettes = SilhouetteScores(row_values, expand_to_rows(silhouettes.weights, usable, 0))
        self._internal_scores["silhouette"] = silhouettes.mean
        if is_sampled:
            self._add_note(
                "sampled_silhouette",
                f"The silhouette is that of {sample_size:,} random rows, each measured against all rows.",
            )

    def _add_dbcv(self, inputs: ValidationInput, labels: IntArray, weights: FloatArray | None) -> None:
        distance = inputs.preprocessor.distance
        if distance.is_precomputed:
            self._add_note("no_dbcv", "Skipped DBCV, which needs the number of dimensions.")
        elif len(labels) > _MAX_DBCV_ROWS:  # a sample is sparser, and would score differently
            self._add_note(
                "no_dbcv",
                f"Skipped DBCV, which is slow over {_MAX_DBCV_ROWS:,} rows. covey.metrics.dbcv has no limit.",
            )
        else:
            self._internal_scores["dbcv"] = metrics.dbcv(
                inputs.features.points, labels, metric=distance, sample_weight=weights
            )

    def _add_centroid_scores(
        self, inputs: ValidationInput, labels: IntArray, weights: FloatArray | None
    ) -> None:
        metric = inputs.preprocessor.distance.metric
        if metric not in EUCLIDEAN_METRICS:
            self._add_note(
                "no_mean_scores",
                t"Skipped the scores that need centroids, which {Option('metric', metric)} lacks.",
            )
            return
        for name in _CENTROID_SCORES:
            compute_score = getattr(metrics, name)
            self._internal_scores[name] = compute_score(inputs.features.points, labels, sample_weight=weights)

    def _score_clusters(self) -> list[_ClusterScore]:
        """The size and mean silhouette of each cluster, largest first."""
        codes, classes = self._clusters
        values, weights = self.silhouettes or np.zeros((2, len(codes)))
        sizes = np.bincount(codes + 1)[1:]
        total_weights = np.bincount(codes + 1, weights)[1:]
        weighted_sums = np.bincount(codes + 1, weights * np.nan_to_num(values))[1:]
        labels = [label if isinstance(label, int | float) else str(label) for label in classes.tolist()]
        return [
            _ClusterScore(
                label=labels[index],
                size=int(sizes[index]),
                silhouette=weighted_sums[index] / total_weights[index] if total_weights[index] else None,
            )
            for index in np.argsort(-sizes, kind="stable")
        ]


def build_scorecard(
    dataset: Dataset, labels: pl.Series, truth: pl.Series | None, options: PreprocessOptions
) -> Scorecard:
    """Compute every score that applies. `labels` and `truth` have one value per row of `dataset`."""
    if dataset.graph is not None:
        dataset.preprocess(options)  # rejects the options that are for points
    weights = dataset.get_weight_column(options.sample_weight) if options.sample_weight else None
    scorecard = Scorecard(labels, dataset.name, weights)
    if truth is not None:
        scorecard.add_external_scores(truth)
    if dataset.graph is not None:
        scorecard.add_graph_scores(dataset.graph)
        return scorecard
    # A table that holds nothing but labels can still be compared with its known groups.
    are_features_optional = truth is not None and not replace(options, sample_weight=None).to_keywords()
    names = [column.name for column in (labels, truth) if column is not None]
    options = options.exclude_columns(*(name for name in names if name in dataset.column_names))
    try:
        inputs = ValidationInput.from_labels(dataset, labels, options)
    except InputError as error:
        if not are_features_optional:
            raise
        scorecard.notes.append(
            Diagnostic("no_internal_scores", t"There are no internal scores. {error.diagnostic}")
        )
    else:
        scorecard.add_internal_scores(inputs)
    return scorecard


def _build_score_table(
    heading: str, scores: Mapping[str, float], descriptions: Mapping[str, tuple[str, str]]
) -> TableBlock:
    rows = []
    for name, value in scores.items():
        display_name, interpretation = descriptions[name]
        rows.append((display_name, _format_score(value), interpretation))
    return TableBlock((heading, "value", "interpretation"), rows)


def _build_cluster_table(clusters: list[_ClusterScore]) -> TableBlock:
    rows = [
        (format_label(label), f"{size:,}", "" if silhouette is None else f"{silhouette:.3f}")
        for label, size, silhouette in clusters[:_MAX_LISTED_CLUSTERS]
    ]
    if len(clusters) > _MAX_LISTED_CLUSTERS:
        rows.append((f"{len(clusters) - _MAX_LISTED_CLUSTERS:,} more", "", ""))
    return TableBlock(("cluster", "rows", "silhouette"), rows)


def _format_score(value: float) -> str:
    if math.isinf(value):
        return "infinite"
    return f"{value:z.3f}" if abs(value) < 100 else format_number(value)

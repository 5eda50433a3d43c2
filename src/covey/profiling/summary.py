"""The summary of a result: its data, and the document that displays it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from covey.diagnostics import PYTHON_FORMATTER, Diagnostic, Message, MessageFormatter
from covey.formatting import format_count, format_count_range, format_list, format_percent, truncate_text
from covey.preprocessing.column_descriptions import ColumnDescription
from covey.profiling.traits import Trait
from covey.rendering.document import (
    BulletList,
    Description,
    DescriptionList,
    Document,
    ParagraphGroup,
    Sentence,
    join_sentences,
)
from covey.rendering.html import render_notebook_html
from covey.rendering.text import DEFAULT_WIDTH, render_text

_MAX_DISPLAYED_CLUSTERS = 12
_TRUNCATED_CLUSTER_COUNT = 10  # how many are displayed if there are more than _MAX_DISPLAYED_CLUSTERS

# Per cluster.
_MAX_USED_TRAITS = 4
_MAX_UNUSED_TRAITS = 3
_MAX_BRIEF_TRAITS = 3


@dataclass(frozen=True)
class Summary:
    method: str
    source: str  # "penguins.csv", "the table" or "the array"
    n_rows: int
    sizes: list[int]  # the row count of each cluster
    weights: list[float] | None  # each cluster's share of the total weight, if rows are weighted
    traits: list[Trait]  # by cluster, strongest first
    notes: list[Message]
    examples: Mapping[int, list[str]] = field(default_factory=dict)  # row names by cluster; never saved
    unit: str = "row"  # or "node" or "cell"
    columns: Sequence[ColumnDescription] = ()  # every input column's role, transform and reason
    truth: Mapping[str, Any] | None = None  # `column`, `n_rows` and `adjusted_rand`, if groups were known
    names: Sequence[str] = ()  # of the clusters; empty if none are displayed

    def to_text(self, width: int = DEFAULT_WIDTH, formatter: MessageFormatter = PYTHON_FORMATTER) -> str:
        return render_text(self.build_document(), width, formatter)

    def format_columns(self, width: int = DEFAULT_WIDTH) -> str:
        """List every input column with its role, its transform and the reason for the role."""
        items = [_build_column_description(column) for column in self.columns]
        return render_text([DescriptionList(("column", "role", "treatment"), items)], width)

    def to_html(self) -> str:
        return render_notebook_html(self.build_document())

    def build_document(self) -> Document:
        yield self.headline
        yield DescriptionList(
            header=("cluster", "size", "profile"),
            items=[self._build_description(cluster) for cluster in self.displayed_clusters],
        )
        yield ParagraphGroup(self.build_footnotes())
        yield BulletList(self.notes)

    @property
    def headline(self) -> str:
        scope = (
            f"in the {format_count(self.n_rows, self.unit)} of {self.source}, with the method {self.method}"
        )
        if not self.sizes:
            return f"Found no cluster {scope}."
        if len(self.sizes) == 1:
            return f"Found only one cluster {scope}: the {self.unit}s were not split into groups."
        return f"Found {format_count(len(self.sizes), 'cluster')} {scope}."

    @property
    def quick_verdict(self) -> str | None:
        """None for a graph or a single cluster, which need the full validation, and for a loaded summary."""
        for note in self.notes:
            if isinstance(note, Diagnostic) and note.code == "quick_verdict":
                return str(note.values["verdict"])
        return None

    @cached_property
    def traits_by_cluster(self) -> dict[int, list[Trait]]:
        traits_by_cluster: dict[int, list[Trait]] = {}
        for trait in self.traits:
            traits_by_cluster.setdefault(trait.cluster, []).append(trait)
        return traits_by_cluster

    @cached_property
    def displayed_clusters(self) -> list[int]:
        """The labels of the largest clusters, in ascending order. A single cluster has no profile."""
        if len(self.sizes) < 2:
            return []
        clusters = np.argsort(np.negative(self.weights or self.sizes), kind="stable")
        if len(clusters) > _MAX_DISPLAYED_CLUSTERS:
            clusters = clusters[:_TRUNCATED_CLUSTER_COUNT]
        return sorted(clusters.tolist())

    def format_cluster_size(self, cluster: int) -> str:
        size = self.sizes[cluster]
        shares = format_percent(size / self.n_rows)
        if self.weights:
            shares += f"; {format_percent(self.weights[cluster])} of the weight"
        return f"{format_count(size, self.unit)} ({shares})"

    def describe_cluster(self, cluster: int) -> str:
        return join_sentences(self.build_cluster_sentences(cluster))

    def describe_cluster_briefly(self, cluster: int) -> str:
        """The strongest few traits without their statistics, or else the names of some members."""
        traits = _select_strongest_traits(self.traits_by_cluster.get(cluster, []))[:_MAX_BRIEF_TRAITS]
        if traits:
            return ", ".join(trait.short_description for trait in traits)
        return ", ".join(map(truncate_text, self.examples.get(cluster, [])))

    def build_cluster_sentences(self, cluster: int) -> list[Sentence]:
        """A sentence each, where they apply, on the used columns, the unused columns and example rows."""
        traits = self.traits_by_cluster.get(cluster, [])
        used_phrases = _build_trait_phrases([trait for trait in traits if trait.used][:_MAX_USED_TRAITS])
        unused_phrases = _build_trait_phrases(
            [trait for trait in traits if not trait.used][:_MAX_UNUSED_TRAITS]
        )
        example_names = [truncate_text(name) for name in self.examples.get(cluster, [])]

        sentences: list[Sentence] = []
        if used_phrases:
            sentences.append(used_phrases)
        elif self.unit == "row" and not example_names and cluster in self.displayed_clusters:
            sentences.append(["No single column distinguishes it."])
        if unused_phrases:
            sentences.append([f"Also: {unused_phrases[0]}", *unused_phrases[1:]])
        if example_names:
            prefix = f"{self.unit.title()}s:" if len(example_names) == self.sizes[cluster] else "Such as"
            sentences.append([f"{prefix} {format_list(example_names)}."])
        return sentences

    def build_footnotes(self) -> list[str]:
        footnotes = []
        omitted_sizes = np.delete(self.sizes, self.displayed_clusters)
        if self.displayed_clusters and len(omitted_sizes):
            size_range = format_count_range(int(omitted_sizes.min()), int(omitted_sizes.max()), self.unit)
            share = format_percent(omitted_sizes.sum() / self.n_rows)
            footnotes.append(
                f"{len(omitted_sizes):,} smaller clusters have {size_range} each ({share} in all)."
            )
        if noise_count := self.n_rows - sum(self.sizes):
            share = format_percent(noise_count / self.n_rows)
            footnotes.append(f"In no cluster, labelled -1: {format_count(noise_count, self.unit)} ({share}).")
        if legend := self._get_trait_legend():
            footnotes.append(legend)
        return footnotes

    def _get_trait_legend(self) -> str | None:
        if all(trait.is_location for trait in self.traits):
            return None
        return "Statistics are for the cluster vs the other clusters; numbers are medians unless marked."

    def _build_description(self, cluster: int) -> Description:
        size = self.format_cluster_size(cluster)
        name = self.names[cluster] if self.names else None
        return Description(
            heading=f'Cluster {cluster}: {size}, "{name}"' if name else f"Cluster {cluster}: {size}",
            cells=(f"{cluster}: {name}" if name else str(cluster), size),
            sentences=self.build_cluster_sentences(cluster),
        )


def _build_column_description(column: ColumnDescription) -> Description:
    role = f"{column.role} (doubtful)" if column.is_doubtful else column.role
    sentences = [[f"Reason: {column.reason}."]]
    if column.transform != "none":
        sentences.append([f"Transform: {column.transform}."])
    return Description(f"{column.name}: {role}", (column.name, role), sentences)


def _select_strongest_traits(traits: list[Trait]) -> list[Trait]:
    """Of traits in descending order of strength, those at least half as strong as the first."""
    return [trait for trait in traits if trait.strength >= traits[0].strength / 2]


def _build_trait_phrases(traits: list[Trait]) -> list[str]:
    """The descriptions of the strongest traits, punctuated as one sentence."""
    if not traits:
        return []
    *descriptions, last_description = (trait.description for trait in _select_strongest_traits(traits))
    return [*(f"{description}," for description in descriptions), f"{last_description}."]

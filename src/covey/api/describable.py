"""The part of `Result` that describes its clusters: profiles, names and rules."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from covey.api.reportable import Reportable, record_call
from covey.exceptions import InputError
from covey.pipeline.clustering import Clustering
from covey.pipeline.predict import FittedModel
from covey.profiling.names import generate_names, replace_names
from covey.profiling.profile_matrix import compute_profile_matrix
from covey.profiling.rules import Rule, build_sql_query, find_rules
from covey.profiling.summary import Summary
from covey.profiling.summary_builder import compute_cluster_traits, count_cluster_sizes
from covey.profiling.table_sample import list_describable_columns
from covey.profiling.trait_selection import MAX_PROFILED_CLUSTERS
from covey.profiling.traits import Trait, build_frame, build_traits_frame

_RULE_SCHEMA = {"cluster": int, "rule": str, "precision": float, "recall": float, "name": str, "sql": str}


class Describable(Reportable):
    model: FittedModel
    clustering: Clustering | None

    @property
    def names(self) -> dict[int, str]:
        """A distinct name for each label, generated from the cluster's traits unless it was renamed."""
        return dict(enumerate(self.displayed_names or self._generated_names))

    @record_call
    def rename(self, names: Mapping[Any, str] | Sequence[str] | None = None) -> Self:
        """Make a copy with other names, whose labeled rows also have the column `cluster_name`.

        Parameters
        ----------
        names : dict or list, optional
            New names by label or by current name, or a list with one for each cluster. Clusters that are
            omitted keep their names.

        Returns
        -------
        Result

        Examples
        --------
        >>> import covey
        >>> result = covey.cluster([1, 2, 3, 50, 51, 52, 53], "kmeans", n_clusters=2)
        >>> result.rename({0: "Large"}).names
        {0: 'Large', 1: 'low x1'}
        """
        new_names = replace_names([*self.names.values()], {} if names is None else names)
        renamed = copy.copy(self)
        renamed.model = replace(self.model, output_names=new_names)
        if "summary" in vars(self):
            renamed.summary = replace(self.summary, names=new_names)
        return renamed

    def profile(self, *, wide: bool = False) -> Any:
        """Build a table of each cluster's distinguishing features, strongest first.

        Parameters
        ----------
        wide : bool, default=False
            Instead give a row for each cluster, with the median or mean of every used column of a table,
            and the percentage of each category.

        Returns
        -------
        DataFrame
            One row for each trait of a cluster. pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey
        >>> result = covey.cluster([*range(30), *range(100, 120)], "kmeans", n_clusters=2)
        >>> result.profile()["level"].to_list()
        ['low', 'high']
        """
        if not wide:
            return build_traits_frame(self._traits, self._is_pandas)
        clustering = self.require_clustering("the wide profile")
        matrix = compute_profile_matrix(clustering.prepared, clustering.labels, MAX_PROFILED_CLUSTERS)
        return build_frame(matrix.build_columns([*self.names.values()]), self._is_pandas)

    def rules(self) -> Any:
        """Find a few conditions on a table's used columns that select each cluster.

        Returns
        -------
        DataFrame
            `cluster`, `rule`, `precision` and `recall` on held-out rows, `name`, and the condition as `sql`.
            pandas if the input was, otherwise Polars.

        Examples
        --------
        >>> import covey, polars as pl
        >>> table = pl.DataFrame({"spend": [10.5, 12.1, 14.2, 11.9, 80.3, 85.4, 91.0] * 5})
        >>> covey.cluster(table, "kmeans", n_clusters=2).rules()["rule"].to_list()
        ['spend < 50', 'spend >= 50']
        """
        rows = self.serialize_rules()
        columns = {name: [row[name] for row in rows] for name in _RULE_SCHEMA}
        return build_frame(columns, self._is_pandas, _RULE_SCHEMA)

    def to_sql(self, table: str) -> str:
        """Build a query in standard SQL that labels a database table's rows by `rules`.

        Parameters
        ----------
        table : str
            The table's name. It is quoted as one identifier.

        Returns
        -------
        str
            It selects every column, with `cluster` and `cluster_name`. A row that matches several rules
            gets the most precise one, and a row that matches none gets -1.

        Examples
        --------
        >>> import covey, polars as pl
        >>> table = pl.DataFrame({"spend": [10.5, 12.1, 14.2, 11.9, 80.3, 85.4, 91.0] * 5})
        >>> covey.cluster(table, "kmeans", n_clusters=2).to_sql("customers").splitlines()[2]
        '    WHEN ("spend" < 50) THEN 0'
        """
        if not (isinstance(table, str) and table):
            raise InputError(f"table must be the name of a database table; got {type(table).__name__}.")
        column_names = self.require_clustering("a query").dataset.column_names
        return build_sql_query(self.cluster_rules, [*self.names.values()], table, column_names)

    # The members below are for covey's own adapters, and are not part of the documented interface.

    @cached_property
    def summary(self) -> Summary:
        return replace(self._build_summary(), names=self.displayed_names)

    @property
    def displayed_names(self) -> Sequence[str]:
        """The names for summaries and plots: the user's, or those generated for a table. Otherwise none."""
        if self.model.output_names:
            return self.model.output_names
        if self.clustering is None:
            return self.summary.names
        is_described = self.clustering.fit.n_clusters > 1 and list_describable_columns(
            self.clustering.prepared
        )
        return self._generated_names if is_described else ()

    @cached_property
    def cluster_rules(self) -> list[Rule]:
        clustering = self.require_clustering("finding rules")
        return find_rules(clustering.prepared, clustering.labels)

    def serialize_rules(self) -> list[dict[str, Any]]:
        """The rows of `rules`."""
        names = self.names
        rows = [
            (rule.cluster, rule.text, rule.precision, rule.recall, names[rule.cluster], rule.sql)
            for rule in self.cluster_rules
        ]
        return [dict(zip(_RULE_SCHEMA, row, strict=True)) for row in rows]

    def require_clustering(self, purpose: str) -> Clustering:
        """The clustering with its data. `purpose` is named in the error for a loaded result."""
        if self.clustering is None:
            raise InputError(f"A loaded result lacks the data that {purpose} needs. Cluster the data again.")
        return self.clustering

    @property
    @abstractmethod
    def n_clusters(self) -> int: ...

    @abstractmethod
    def _build_summary(self) -> Summary: ...

    @property
    def _is_pandas(self) -> bool:
        return self.clustering is not None and self.clustering.dataset.is_pandas

    @cached_property
    def _traits(self) -> list[Trait]:
        """Computed apart from the summary where possible, because its validation takes time."""
        if self.clustering is None:
            return self.summary.traits
        return compute_cluster_traits(self.clustering.prepared, self.clustering.labels)

    @cached_property
    def _generated_names(self) -> tuple[str, ...]:
        sizes = count_cluster_sizes(self.model.fit.labels)
        # A sample of out-of-core data may have no row of the smallest clusters.
        return generate_names(self._traits, [*sizes, *[0] * (self.n_clusters - len(sizes))])

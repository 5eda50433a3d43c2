"""Single linkage with three stopping rules, each of which satisfies two of the three axioms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.methods.core import LinkageTree, Parameter
from covey.runtime import FloatArray, IntArray
from covey.spatial.distances import Distance
from covey.spatial.mst import compute_mst


class StoppingRule(NamedTuple):
    parameter: Parameter
    count_clusters: Callable[[LinkageTree, FloatArray, float], int]  # (tree, distances, parameter value)

    def cluster(self, distances: FloatArray, value: float) -> IntArray:
        tree = LinkageTree.from_edges(
            *compute_mst(distances, Distance("precomputed")), np.ones(len(distances))
        )
        return tree.label_leaves(tree.get_cluster_roots(self.count_clusters(tree, distances, value)))


STOPPING_RULES = {
    "single-count": StoppingRule(
        Parameter("n_clusters", 2, "stop at this many clusters", (int,), minimum=1),
        lambda tree, _, count: min(int(count), tree.n_leaves),
    ),
    "single-distance": StoppingRule(
        Parameter("distance", 1.0, "add only edges up to this length", (float,), above=0, is_distance=True),
        lambda tree, _, length: tree.count_clusters_at(length),
    ),
    "single-share": StoppingRule(
        Parameter(
            "share", 0.5, "add only edges up to this share of the longest", (float,), above=0, maximum=1
        ),
        lambda tree, distances, share: tree.count_clusters_at(share * distances.max()),
    ),
}

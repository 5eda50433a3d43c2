"""The edges and edge weights of a NetworkX graph."""

from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray

WEIGHT_NAMES = ("weight", "weights", "value", "count", "strength")  # in order of precedence


class WeightedEdges(NamedTuple):
    sources: IntArray  # indices in the graph's node order
    targets: IntArray
    weights: FloatArray
    weight_attribute: Any  # None if the graph is unweighted


def extract_edges(graph: Any) -> WeightedEdges:
    """An edge without the weight attribute has the graph's GraphML default, or else 1."""
    node_indices = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    defaults = graph.graph.get("edge_default", {})  # where networkx.read_graphml stores <default> values
    keys = {str(key).lower(): key for key in defaults}
    keys |= {str(key).lower(): key for _, _, attributes in edges for key in attributes}
    key = next((keys[name] for name in WEIGHT_NAMES if name in keys), None)
    default = defaults.get(key, 1)
    try:
        weights = np.array([attributes.get(key, default) for _, _, attributes in edges], dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(
            f"The edge attribute {key!r} is used as the weight, so its values must be numbers. Rename it."
        ) from None
    sources, targets = (
        np.array([node_indices[edge[end]] for edge in edges], dtype=np.int64) for end in (0, 1)
    )
    return WeightedEdges(sources, targets, weights, key)

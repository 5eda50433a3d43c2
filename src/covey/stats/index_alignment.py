"""Aligning per-row pandas arguments, such as labels and weights, by their index."""

import sys
from collections.abc import Iterable
from typing import Any

from covey.exceptions import InputError


def get_index(values: Any) -> Any:
    """The index of a pandas Series or DataFrame, and None for anything else."""
    pandas = sys.modules.get("pandas")
    return values.index if pandas and isinstance(values, pandas.Series | pandas.DataFrame) else None


def align_arguments(index: Any = None, /, **arguments: Any) -> list[Any]:
    """The arguments, with each pandas one reordered to `index`, or else to the first one's index."""
    aligned = []
    for name, values in arguments.items():
        if index is None:
            index = get_index(values)
        aligned.append(align_to_index(values, index, name))
    return aligned


def align_to_index(values: Any, index: Any, name: str) -> Any:
    """`values` in the order of `index`. Without an index on both sides, rows are matched by position."""
    own_index = get_index(values)
    if own_index is None or index is None or own_index.equals(index):
        return values
    if (positions := find_permutation(own_index, index)) is None:
        raise InputError(
            f"The index of {name} differs from that of the rows: {_describe_difference(own_index, index)}. "
            "Reindex it, or pass a NumPy array (.to_numpy(), or a result's .labels) to match by position."
        )
    return values.take(positions)


def align_to_nodes(values: Any, nodes: Iterable[Any], name: str) -> Any:
    """`values` in the order of `nodes`, if indexed by node. The default index 0, 1, ... means by position."""
    if (own_index := get_index(values)) is None:
        return values
    import pandas

    # A file's node names may be text where the caller's are numbers.
    node_index, own_names = (pandas.Index([str(node) for node in side]) for side in (nodes, own_index))
    is_default = isinstance(own_index, pandas.RangeIndex) and own_index.equals(pandas.RangeIndex(len(values)))
    if not is_default:
        return align_to_index(values.set_axis(own_names), node_index, name)
    if not own_names.equals(node_index) and find_permutation(own_names, node_index) is not None:
        raise InputError(
            f"The index 0, 1, ... of {name} may be positions or node names, and the graph's nodes are in "
            "another order. Pass .to_numpy() for positions, or .loc[list(graph)].to_numpy() for names."
        )
    return values


def find_permutation(source: Any, target: Any) -> Any:
    """The position in index `source` of each entry of `target`, or None unless they match one to one."""
    if len(source) != len(target) or source.nlevels != target.nlevels:
        return None
    if not (source.is_unique and target.is_unique):
        return None
    positions = source.get_indexer(target)
    return positions if (positions >= 0).all() else None


def _describe_difference(own_index: Any, index: Any) -> str:
    if len(own_index) != len(index):
        return f"it has {len(own_index):,} entries for {len(index):,} rows"
    own_entries = set(own_index)
    for entry in index:
        if entry not in own_entries:
            return f"it lacks {entry!r}"
    return "duplicate entries make their order ambiguous"

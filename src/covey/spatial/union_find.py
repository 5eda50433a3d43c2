"""Union-find (disjoint sets) for kernels. `parent` has shape (n_items,) and starts as `arange(n_items)`."""

from covey.runtime import IntArray, kernel


@kernel(inline=True)
def find_root(parent: IntArray, item: int) -> int:
    """The root of the set that contains `item`, with path halving."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel(inline=True)
def union_sets(parent: IntArray, item_a: int, item_b: int) -> bool:
    """Merge two sets, and return whether they were distinct. The root is always the lowest index."""
    root_a = find_root(parent, item_a)
    root_b = find_root(parent, item_b)
    if root_a < root_b:
        parent[root_b] = root_a
    else:
        parent[root_a] = root_b
    return root_a != root_b

"""Minimum-cost assignment of weighted points to centers with bounded cluster sizes: a transportation problem.

Each center has a *price* (dual variable) that is added to its squared distances. Assigning every point to its
cheapest center is optimal for the resulting sizes, so it suffices to find prices that give feasible sizes.
The successive shortest path algorithm (Ahuja, Magnanti and Orlin, 1993) does so exactly: it augments flow
from a node with excess to one with a deficit, and updates the prices. A *hub* node receives a flow within its
capacities from each cluster, which turns the size bounds into edge capacities.

On large data, a subsample provides approximate prices, and only points near a cluster boundary enter the
network. The solution may split a point's weight between clusters.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.centroids.kernels import compute_cluster_sizes
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.runtime.progress import raise_if_cancelled
from covey.spatial.nearest_centers import find_nearest_centers

_PATHS_PER_CALL = 20
_BALANCED, _UNFINISHED, _INFEASIBLE = range(3)


class Capacities(NamedTuple):
    low: FloatArray  # (n_clusters,)
    high: FloatArray

    def compute_violations(self, sizes: FloatArray) -> FloatArray:
        """Return the excess of each size over `high` (positive) or its deficit below `low` (negative)."""
        return sizes - np.clip(sizes, self.low, self.high)

    def is_feasible(self, total: float) -> bool:
        return bool(
            (self.low <= self.high).all()
            and self.low.sum() * (1 - 1e-13) <= total <= self.high.sum() * (1 + 1e-13)
        )


class TransportPlan(NamedTuple):
    labels: IntArray  # (n_points,) the cluster with the largest part of each point's weight
    prices: FloatArray  # (n_clusters,)
    split_indices: IntArray  # (n_split,) the points whose weight is divided between clusters
    split_weights: FloatArray  # (n_split, n_clusters)


def solve_transport(
    points: FloatArray, weights: FloatArray, centers: FloatArray, capacities: Capacities, prices: FloatArray
) -> TransportPlan:
    """Return the optimal plan, warm-started from `prices`. `capacities` must be feasible for `weights`."""
    n_points, n_clusters = len(points), len(centers)
    labels, margins = _find_cheapest_centers(points, centers, prices)
    n_moves = _estimate_n_moves(weights, labels, capacities, prices)
    if n_points > max(2000, 40 * n_clusters) and n_moves > np.sqrt(n_points * n_clusters):
        subsample_weights = weights[::4] * (weights.sum() / weights[::4].sum())
        prices = solve_transport(points[::4], subsample_weights, centers, capacities, prices).prices
        labels, margins = _find_cheapest_centers(points, centers, prices)
    # Free the points of least margin, and add more until the restricted solution is globally optimal.
    is_free = np.zeros(n_points, dtype=bool)
    candidates = np.arange(n_points)
    n_to_free = 4 * int(_estimate_n_moves(weights, labels, capacities, prices) + 2 * n_clusters)
    while len(candidates):
        order = np.argpartition(margins[candidates], min(n_to_free, len(candidates) - 1))
        is_free[candidates[order[:n_to_free]]] = True
        plan = _solve_restricted_transport(
            points, weights, centers, capacities, prices, labels, np.flatnonzero(is_free)
        )
        candidates = np.flatnonzero(~is_free)
        if plan is not None:  # optimal unless a fixed point prefers another center at the new prices
            price_changes = plan.prices - prices
            margin_reductions = (price_changes - price_changes.min())[labels[candidates]]
            candidates = candidates[margins[candidates] < margin_reductions]
            new_labels, _ = _find_cheapest_centers(points[candidates], centers, plan.prices)
            candidates = candidates[new_labels != labels[candidates]]
        n_to_free += n_to_free // 2
    assert plan is not None, "capacities must be feasible for the total weight"
    return plan


def _find_cheapest_centers(
    points: FloatArray, centers: FloatArray, prices: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return each point's cheapest center and its cost margin. Prices are encoded as an extra coordinate."""
    augmented_centers = np.column_stack([centers, np.sqrt(prices - prices.min())])
    nearest = find_nearest_centers(np.column_stack([points, np.zeros(len(points))]), augmented_centers)
    return nearest.labels, nearest.second_distances**2 - nearest.distances**2


def _compute_hub_flows(sizes: FloatArray, capacities: Capacities, prices: FloatArray) -> FloatArray:
    """Apply complementary slackness: the flow is `high` at a positive price and `low` at a negative one."""
    return np.select([prices > 0, prices < 0], [capacities.high, capacities.low], np.clip(sizes, *capacities))


def _estimate_n_moves(
    weights: FloatArray, labels: IntArray, capacities: Capacities, prices: FloatArray
) -> float:
    """Estimate how many points must change cluster."""
    sizes = compute_cluster_sizes(labels, weights, len(prices))
    return float(np.abs(sizes - _compute_hub_flows(sizes, capacities, prices)).sum() / weights.mean())


def _solve_restricted_transport(
    points: FloatArray,
    weights: FloatArray,
    centers: FloatArray,
    capacities: Capacities,
    prices: FloatArray,
    labels: IntArray,
    free_indices: IntArray,
) -> TransportPlan | None:
    """Return the optimal plan that moves only the points at `free_indices`, or None if it is infeasible."""
    n_clusters = len(centers)
    origin = centers.mean(axis=0)
    free_indices = free_indices[np.argsort(labels[free_indices], kind="stable")]
    costs = (
        np.square(centers - origin).sum(axis=1)[:, None]
        - 2 * (centers - origin) @ (points[free_indices] - origin).T
    )
    sizes = compute_cluster_sizes(labels, weights, n_clusters)
    hub_flows = _compute_hub_flows(sizes, capacities, prices)
    excess = np.append(sizes - hub_flows, hub_flows.sum() - sizes.sum())
    prices = np.append(prices, 0.0)
    flows = np.zeros(costs.shape)
    members = np.empty(costs.shape, dtype=np.int64)
    free_labels = labels[free_indices]
    positions = np.arange(len(free_indices))
    counts = np.bincount(free_labels, minlength=n_clusters)
    flows[free_labels, positions] = weights[free_indices]
    members[free_labels, positions - (np.cumsum(counts) - counts)[free_labels]] = positions
    network = _FlowNetwork(
        costs,
        flows,
        members,
        counts,
        np.full((n_clusters, n_clusters), -1),
        np.empty((n_clusters, n_clusters)),
        hub_flows,
        *capacities,
    )
    scratch = (
        np.empty(n_clusters + 1),
        np.empty(n_clusters + 1, dtype=np.int64),
        np.empty(n_clusters + 1, dtype=np.bool_),
    )
    while (
        status := _augment_shortest_paths(network, excess, prices, 1e-12 * sizes.sum(), *scratch)
    ) == _UNFINISHED:
        raise_if_cancelled()
    if status == _INFEASIBLE:
        return None
    is_split = np.count_nonzero(flows, axis=0) > 1
    labels = labels.copy()
    labels[free_indices] = flows.argmax(axis=0)
    return TransportPlan(
        labels, prices[:n_clusters] - prices[n_clusters], free_indices[is_split], flows[:, is_split].T
    )


class _FlowNetwork(NamedTuple):
    """The k clusters are nodes 0..k-1, and the hub is node k."""

    costs: FloatArray  # (k, n_free) assignment costs, without prices
    flows: FloatArray  # (k, n_free) the weight of each point in each cluster
    members: IntArray  # (k, n_free) each cluster's points, in the first `counts` entries of its row
    counts: IntArray  # (k,)
    cheapest_points: IntArray  # (k, k) the cheapest point to move between two clusters; -1 until computed
    transfer_costs: FloatArray  # (k, k) the cost of that move per unit of weight
    hub_flows: FloatArray  # (k,)
    low: FloatArray  # (k,)
    high: FloatArray  # (k,)


@kernel
def _augment_shortest_paths(
    network: _FlowNetwork,
    excess: FloatArray,
    prices: FloatArray,
    tolerance: float,
    path_costs: FloatArray,
    predecessors: IntArray,
    is_visited: BoolArray,
) -> int:
    """Augment flow along up to `_PATHS_PER_CALL` shortest paths, and return a status.

    All arrays have shape (k + 1,). `excess` and `prices` are updated in place; the other three are scratch.
    """
    hub = len(network.counts)
    for _ in range(_PATHS_PER_CALL):
        source = 0
        for node in range(hub + 1):
            source = node if excess[node] > excess[source] else source
            path_costs[node], is_visited[node] = np.inf, False
        if excess[source] <= tolerance:
            return _BALANCED
        path_costs[source], sink = 0.0, source
        while excess[sink] >= 0:  # Dijkstra's algorithm, up to the nearest node with a deficit
            is_visited[sink], current, sink = True, sink, -1
            for node in range(hub + 1):
                if not is_visited[node]:
                    reduced_cost = _compute_edge_cost(network, current, node) + prices[node] - prices[current]
                    path_cost = path_costs[current] + (reduced_cost if reduced_cost > 0 else 0.0)
                    if path_cost < path_costs[node]:
                        path_costs[node], predecessors[node] = path_cost, current
                    sink = node if sink < 0 or path_costs[node] < path_costs[sink] else sink
            if sink < 0 or path_costs[sink] == np.inf:
                return _INFEASIBLE
        for node in range(hub + 1):
            prices[node] += path_costs[sink] - path_costs[node] if is_visited[node] else 0.0
        amount = excess[source] if excess[source] < -excess[sink] else -excess[sink]
        node = sink
        while node != source:
            capacity = _get_residual_capacity(network, predecessors[node], node)
            amount = capacity if capacity < amount else amount
            node = predecessors[node]
        excess[source] -= amount
        excess[sink] += amount
        node = sink
        while node != source:
            _push_flow(network, predecessors[node], node, amount)
            node = predecessors[node]
    return _UNFINISHED


@kernel(inline=True)
def _compute_edge_cost(network: _FlowNetwork, origin: int, target: int) -> float:
    if origin == len(network.counts) or target == len(network.counts):
        return 0.0 if _get_residual_capacity(network, origin, target) > 0 else np.inf
    if network.cheapest_points[origin, target] < 0:
        cheapest_point, min_cost = -1, np.inf
        for position in range(network.counts[origin]):
            point = network.members[origin, position]
            cost = network.costs[target, np.uint64(point)] - network.costs[origin, np.uint64(point)]
            if cost < min_cost:
                cheapest_point, min_cost = point, cost
        network.cheapest_points[origin, target], network.transfer_costs[origin, target] = (
            cheapest_point,
            min_cost,
        )
    return float(network.transfer_costs[origin, target])


@kernel(inline=True)
def _get_residual_capacity(network: _FlowNetwork, origin: int, target: int) -> float:
    if origin == len(network.counts):
        return float(network.hub_flows[target] - network.low[target])
    if target == len(network.counts):
        return float(network.high[origin] - network.hub_flows[origin])
    return float(network.flows[origin, network.cheapest_points[origin, target]])


@kernel(inline=True)
def _push_flow(network: _FlowNetwork, origin: int, target: int, amount: float) -> None:
    """Push `amount` along one edge, and update the member lists and the cached cheapest moves."""
    hub, counts = len(network.counts), network.counts
    if origin == hub or target == hub:
        cluster, bound = (target, network.low[target]) if origin == hub else (origin, network.high[origin])
        new_flow = network.hub_flows[cluster] + (amount if target == hub else -amount)
        network.hub_flows[cluster] = (
            bound if amount == _get_residual_capacity(network, origin, target) else new_flow
        )
        return
    point = network.cheapest_points[origin, target]
    if network.flows[target, point] == 0:
        network.members[target, counts[target]] = point
        counts[target] += 1
    network.flows[origin, point] -= amount
    network.flows[target, point] += amount
    has_left_origin = network.flows[origin, point] == 0
    if has_left_origin:
        position = 0
        while network.members[origin, position] != point:
            position += 1
        counts[origin] -= 1
        network.members[origin, position] = network.members[origin, counts[origin]]
    for neighbor in range(hub):
        cost = network.costs[neighbor, point] - network.costs[target, point]
        if network.cheapest_points[target, neighbor] >= 0 and cost < network.transfer_costs[target, neighbor]:
            network.cheapest_points[target, neighbor], network.transfer_costs[target, neighbor] = point, cost
        if has_left_origin and network.cheapest_points[origin, neighbor] == point:
            network.cheapest_points[origin, neighbor] = -1

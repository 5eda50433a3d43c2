"""Louvain (Blondel, Guillaume, Lambiotte and Lefebvre, 2008): greedy multilevel modularity optimization.

Nodes move to the neighboring community that increases modularity most. Each connected component of a
community is then contracted to one node, and this repeats until no move gains. See `optimizers`.
"""

from covey.methods.communities.algorithm import fit_communities
from covey.methods.communities.optimizers import run_louvain
from covey.methods.communities.parameter_selection import ResolutionSelector, select_resolution_by_dips
from covey.methods.communities.parameters import CommunityParams
from covey.methods.core import AffinityMatrix, FitResult, Method
from covey.spatial.distances import METRICS
from covey.stats.sample import Sample


def fit(
    data: Sample | AffinityMatrix,
    params: CommunityParams,
    select_resolution: ResolutionSelector = select_resolution_by_dips,
) -> FitResult:
    return fit_communities(data, params, select_resolution, run_louvain)


METHOD = Method(
    name="louvain",
    summary="Finds communities in a graph or a nearest-neighbor graph by maximizing modularity.",
    params_class=CommunityParams,
    fit=fit,
    strengths="Very fast on millions of edges, and determines the number of communities.",
    limits="Returns communities even for a random graph, and can split an elongated cluster. "
    "Leiden usually reaches higher modularity.",
    citation="Blondel, Guillaume, Lambiotte and Lefebvre (2008), Fast unfolding of communities in large "
    "networks.",
    metrics=METRICS,
    accepts_graphs=True,
)

"""Leiden (Traag, Waltman and van Eck, 2019): Louvain with a refinement phase.

Before contraction each community is refined into well-connected subcommunities, which can still move
independently. The search repeats from its own result while modularity increases. See `optimizers`.
"""

from dataclasses import dataclass
from functools import partial

from covey.methods.communities.algorithm import fit_communities
from covey.methods.communities.optimizers import run_leiden
from covey.methods.communities.parameter_selection import ResolutionSelector, select_resolution_by_dips
from covey.methods.communities.parameters import CommunityParams
from covey.methods.core import AffinityMatrix, FitResult, Method, declare_parameter
from covey.spatial.distances import METRICS
from covey.stats.sample import Sample


@dataclass(frozen=True)
class Params(CommunityParams):
    max_iter: int = declare_parameter(10, "maximum number of passes per start", minimum=1)


def fit(
    data: Sample | AffinityMatrix,
    params: Params,
    select_resolution: ResolutionSelector = select_resolution_by_dips,
) -> FitResult:
    optimizer = partial(run_leiden, max_iter=params.max_iter)
    return fit_communities(
        data, params, select_resolution, optimizer, partial(optimizer, oversegment_first=False)
    )


METHOD = Method(
    name="leiden",
    summary="Finds well-connected communities in a graph or among nearest neighbors. The default for graphs.",
    params_class=Params,
    fit=fit,
    strengths="Reaches high modularity on millions of edges, and determines the number of communities.",
    limits="Returns communities even for a random graph, and can split an elongated cluster. In a large "
    "graph small communities merge unless the resolution is increased.",
    citation="Traag, Waltman and van Eck (2019), From Louvain to Leiden: guaranteeing well-connected "
    "communities.",
    metrics=METRICS,
    accepts_graphs=True,
)

"""Parameter-free clustering. This is covey's own method; see docs/auto.md.

Several generators propose partitions, and a selector with a null test chooses among them.

1. Cap high sample weights (`effective_counts`) and exclude outliers (`core.outliers`).
2. Fit the density model to a subsample (`density_model`): neural networks merge adjacent regions, and then
   reassign boundary points and label noise (`subsample_clustering`).
3. Unless that is decisive, add graph communities, k-means and mixtures as candidates (`proposals`), and let
   the selector choose one (`selection`).
4. Decide between one cluster, the density model's clusters and the selector's choice (`arbiter`).
5. Label every point, at that level or at a requested one (`levels`).
"""

from dataclasses import dataclass

import numpy as np

from covey.methods.auto.effective_counts import compute_effective_counts
from covey.methods.auto.label_propagation import make_single_point_fit
from covey.methods.auto.levels import AutoLevels
from covey.methods.auto.proposals import Proposals
from covey.methods.core import FitResult, Method, declare_parameter, declare_seed_parameter
from covey.methods.core.outliers import OutlierSplit
from covey.runtime import IntArray
from covey.stats.sample import Sample


@dataclass(frozen=True)
class AutoParams:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of clusters, or a range to select it from", minimum=1, sweep=range(2, 9)
    )
    min_cluster_size: int | None = declare_parameter(
        None, "merge smaller clusters into a neighbor", minimum=1
    )
    assign_noise: bool = declare_parameter(False, "assign every row to a cluster, including noise")
    random_state: int = declare_seed_parameter()


def fit(sample: Sample, params: AutoParams) -> FitResult:
    if len(sample.points) == 1:
        return make_single_point_fit(sample)
    rng = np.random.default_rng(params.random_state)
    split = OutlierSplit.from_sample(sample, compute_effective_counts(sample))
    proposals = Proposals.from_split(split, params.random_state, rng)

    def label_remote_points(remote_sample: Sample) -> IntArray:
        return fit(remote_sample, AutoParams(random_state=params.random_state)).labels

    levels = AutoLevels(
        split, proposals, split.find_remote_clusters(label_remote_points), params.assign_noise, rng
    )
    return levels.select_level(params.n_clusters, params.min_cluster_size or 0)


METHOD = Method(
    name="auto",
    summary="finds the clusters in any number of dimensions, or reports that there is only one",
    params_class=AutoParams,
    fit=fit,
    strengths="Needs no parameters. Clusters may have any shape, size and density, with noise between them.",
    limits="In a plane, clusters with no density dip are merged. Intertwined curves are fragmented.",
    citation="covey's own method, described in docs/auto.md.",
)

"""Decide between one cluster, the density model's clusters and the selector's choice.

A network predicts whether the data is one cluster, and which of the two partitions is closer to the true
classes. It is `auto`'s null test: its inputs include contrasts with a null model.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from covey.methods.auto.models import load_model
from covey.methods.core.mlp import MLPEnsemble, apply_sigmoid
from covey.methods.selection.features import Features
from covey.methods.selection.generators import Generator
from covey.methods.selection.partition_statistics import Statistics
from covey.methods.selection.selector import Selection

# Clusters that are not significant must also pass validation, which withdraws most false ones.
# The limits are probabilities that the data is one cluster.
MAX_NULL_PROBABILITY = 0.5  # to announce clusters where it found one
MIN_VETO_PROBABILITY = 0.95  # to withdraw its clusters
MAX_SIGNIFICANT_PROBABILITY = 0.2
# The advantage is 0.5 where the two partitions are expected to score alike.
MIN_DECISIVE_ADVANTAGE = 0.6
DENSITY_WEIGHT_RAMP = ((0.35, 0.65), (0.0, 0.5))  # advantages, and the probability that they earn
MIN_EQUIVALENT_AGREEMENT = 0.9
MIN_NOISE_FRACTION = 0.02
_COMPARED_STATISTICS = (
    "log_cut",
    "max_log_link",
    "weighted_log_dip",
    "max_log_dip",
    "boundary_sparsity",
    "silhouette",
    "full_gain",
    "size_entropy",
    "log_smallest_size",
    "min_log_breadth",
    "single_column_information",
    "column_information_ratio",
)


class Answer(IntEnum):
    ONE_CLUSTER = 0
    DENSITY = 1
    SELECTED = 2


class Decision(NamedTuple):
    answer: Answer
    is_significant: bool  # whether one cluster is clearly rejected
    selection: Selection | None  # with the weight that the density model earned


def compute_arbiter_features(selection: Selection, density_statistics: Statistics) -> Features:
    """Each feature has shape (1,)."""
    summary, chosen = selection.summary, selection.choose_candidate()
    # The density model's partition is the first candidate, unless it is a single cluster.
    density = 0 if summary.generators[0] == Generator.DENSITY else chosen
    differences = {
        f"density_excess_{name}": summary.statistics[name][density] - summary.statistics[name][chosen]
        for name in _COMPARED_STATISTICS
    }
    statistics = (
        density_statistics | differences | {"density_disagreement": 1 - summary.agreement[density, chosen]}
    )
    return selection.get_structure_features() | {
        name: np.array([value]) for name, value in statistics.items()
    }


def arbitrate_answers(
    selection: Selection, density_statistics: Statistics, model: MLPEnsemble | None = None
) -> Decision:
    features = compute_arbiter_features(selection, density_statistics)
    null_probability, density_advantage = apply_sigmoid(
        (model or load_model("arbiter")).predict_named(features)[0]
    )
    has_density_clusters = selection.summary.generators[0] == Generator.DENSITY
    if null_probability > (MIN_VETO_PROBABILITY if has_density_clusters else MAX_NULL_PROBABILITY):
        return Decision(Answer.ONE_CLUSTER, False, selection)
    is_significant = bool(null_probability < MAX_SIGNIFICANT_PROBABILITY)
    if not has_density_clusters:
        return Decision(Answer.SELECTED, is_significant, selection)
    # A gradual weight, unlike a switch at 0.5, does not let the seed decide between two levels.
    selection = selection.favor_candidate(0, float(np.interp(density_advantage, *DENSITY_WEIGHT_RAMP)))
    # Only the density model labels noise and finds rare clusters, so it also wins where the two agree.
    has_noise = density_statistics["density_noise"] ** 2 > MIN_NOISE_FRACTION
    is_stable = density_statistics["density_agreement"] > MIN_EQUIVALENT_AGREEMENT
    agreement = selection.summary.agreement[0, selection.choose_candidate()]
    is_equivalent = agreement > MIN_EQUIVALENT_AGREEMENT and (is_stable or has_noise)
    is_density = density_advantage > MIN_DECISIVE_ADVANTAGE or is_equivalent
    return Decision(Answer.DENSITY if is_density else Answer.SELECTED, is_significant, selection)

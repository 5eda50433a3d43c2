"""Choose among candidate partitions by minimum Bayes risk.

A trained model gives each candidate a probability of being the closest to the true classes. The choice is the
candidate with the highest expected adjusted Rand index under those probabilities. That is a compromise
between the probable candidates, so it varies less with the seed than the most probable one.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covey.methods.core.mlp import MLPEnsemble, apply_sigmoid, load_weights
from covey.methods.selection.consensus import compute_confidence_features
from covey.methods.selection.features import Features, compute_candidate_features
from covey.methods.selection.pool import CandidatePool, PoolSummary
from covey.methods.selection.settings import SETTINGS
from covey.runtime import BoolArray, FloatArray, IntArray


def load_selector_model(name: str) -> MLPEnsemble:
    """Load "compact" or "diffuse", which score candidates, or "structure" or "confidence"."""
    return load_weights("covey.methods.selection", name)


@dataclass(frozen=True, eq=False)
class Selection:
    summary: PoolSummary
    features: Features
    scores: FloatArray  # the candidates' log probabilities, up to a constant

    @classmethod
    def from_summary(cls, summary: PoolSummary, model: MLPEnsemble | None = None) -> Self:
        model = model or load_selector_model("diffuse" if summary.is_diffuse else "compact")
        features = compute_candidate_features(summary)
        return cls(summary, features, model.predict_named(features)[:, 0] / SETTINGS.temperature)

    @property
    def cluster_counts(self) -> IntArray:
        return np.asarray(np.exp(self.summary.statistics["log_cluster_count"]).round(), dtype=np.int64)

    def compute_probabilities(self, is_eligible: BoolArray | None = None) -> FloatArray:
        scores = self.scores if is_eligible is None else np.where(is_eligible, self.scores, -np.inf)
        weights = np.exp(scores - scores.max())
        return np.asarray(weights / weights.sum())

    def choose_candidate(self, is_eligible: BoolArray | None = None) -> int:
        """Return the index of the best candidate, given that the truth is among the eligible ones."""
        probabilities = self.compute_probabilities(is_eligible)
        return int(np.where(probabilities > 0, self.summary.agreement @ probabilities, -np.inf).argmax())

    def choose_for_count(self, n_clusters: int) -> int:
        """Return the best candidate of `n_clusters` clusters. There must be one.

        The true classes may resemble another candidate of that count, or the best level of any count.
        """
        statistics, is_eligible = self.summary.statistics, self.cluster_counts == n_clusters
        # A negligible cluster meets the count in name only.
        smallest_shares = np.exp(
            statistics["log_smallest_size"] - self.summary.dataset_statistics["log_size"]
        )
        is_substantial = is_eligible & (smallest_shares * n_clusters > SETTINGS.min_relative_size)
        is_eligible = is_substantial if is_substantial.any() else is_eligible
        probabilities = self.compute_probabilities(is_eligible) + self.compute_probabilities()
        return int(np.where(is_eligible, self.summary.agreement @ probabilities, -np.inf).argmax())

    def find_other_levels(self, chosen: int) -> tuple[int, ...]:
        """Return the cluster counts of probable candidates that differ from `chosen` and from each other."""
        counts, listed = self.cluster_counts, [chosen]
        is_probable = self.scores > self.scores.max() + np.log(SETTINGS.min_level_probability)
        for index in np.argsort(-self.scores, kind="stable")[: is_probable.sum()].tolist():
            is_distinct = self.summary.agreement[index, listed].max() < SETTINGS.max_level_agreement
            if (
                is_distinct
                and abs(np.log(counts[index] / counts[listed])).min() > SETTINGS.min_log_level_ratio
            ):
                listed.append(index)
        return tuple(sorted(counts[listed[1 : SETTINGS.max_levels + 1]].tolist()))

    def estimate_confidence(self, pool: CandidatePool, chosen: int, labels: IntArray) -> FloatArray:
        """For each point, the probability that it belongs with its cluster. `labels` derive from `chosen`."""
        # At another level than the selected one, only the candidates near that level are evidence.
        is_comparable = self.summary.agreement[chosen] > SETTINGS.min_comparable_agreement
        features = compute_confidence_features(
            labels, pool.subsample.space.neighbors, pool.partitions, self.compute_probabilities(is_comparable)
        )
        return apply_sigmoid(load_selector_model("confidence").predict_named(features)[:, 0])

    def favor_candidate(self, index: int, weight: float) -> Self:
        """Move the fraction `weight` of the total probability to one candidate."""
        probabilities = (1 - weight) * self.compute_probabilities()
        probabilities[index] += weight
        return replace(self, scores=np.log(probabilities + 1e-300))

    def get_structure_features(self) -> Features:
        """The inputs of the null test: the chosen candidate's statistics, and those of the dataset."""
        chosen = self.choose_candidate()
        names = [
            *self.summary.statistics,
            *self.summary.dataset_statistics,
            "level_agreement",
            "log_replica_count",
        ]
        features = {name: self.features[name][[chosen]] for name in names}
        return features | {
            "expected_agreement": self.summary.agreement[[chosen]] @ self.compute_probabilities()
        }

    def has_structure(self) -> bool:
        """The null test: whether the data is unlike the one-cluster datasets of the training data."""
        log_odds = load_selector_model("structure").predict_named(self.get_structure_features())
        return bool(apply_sigmoid(log_odds)[0, 0] > SETTINGS.min_structure_probability)

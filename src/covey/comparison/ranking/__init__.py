"""Rank clusterings of the same points without reference labels."""

from covey.comparison.ranking.scoring import (
    DEFAULT_THRESHOLDS,
    Ranking,
    RankingThresholds,
    measure_all_boundaries,
    rank_clusterings,
    score_clusterings,
)

__all__ = [
    "DEFAULT_THRESHOLDS",
    "Ranking",
    "RankingThresholds",
    "measure_all_boundaries",
    "rank_clusterings",
    "score_clusterings",
]

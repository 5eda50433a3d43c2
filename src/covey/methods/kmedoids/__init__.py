"""k-medoids, by FasterPAM."""

from covey.methods.kmedoids.algorithm import METHOD
from covey.methods.kmedoids.predictor import NearestMedoidPredictor

__all__ = ["METHOD", "NearestMedoidPredictor"]

"""Latent class analysis: a mixture over categorical and numeric variables."""

from covey.methods.latent_class.algorithm import METHOD
from covey.methods.latent_class.method import MixedDataMethod
from covey.methods.latent_class.predictor import LatentClassPredictor

__all__ = ["METHOD", "LatentClassPredictor", "MixedDataMethod"]

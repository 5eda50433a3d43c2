"""Spectral clustering."""

from covey.methods.spectral.algorithm import METHOD, fit
from covey.methods.spectral.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

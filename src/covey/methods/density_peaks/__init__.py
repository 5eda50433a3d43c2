"""Density peaks clustering."""

from covey.methods.density_peaks.algorithm import METHOD, fit
from covey.methods.density_peaks.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

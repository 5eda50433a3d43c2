"""HDBSCAN."""

from covey.methods.hdbscan.algorithm import METHOD, fit
from covey.methods.hdbscan.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

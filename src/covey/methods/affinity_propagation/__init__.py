"""Affinity propagation."""

from covey.methods.affinity_propagation.algorithm import METHOD, fit
from covey.methods.affinity_propagation.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

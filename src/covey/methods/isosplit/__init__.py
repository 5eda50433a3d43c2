"""ISO-SPLIT."""

from covey.methods.isosplit.algorithm import METHOD, fit
from covey.methods.isosplit.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

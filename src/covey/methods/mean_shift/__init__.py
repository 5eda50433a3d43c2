"""Mean shift."""

from covey.methods.mean_shift.algorithm import METHOD, fit
from covey.methods.mean_shift.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

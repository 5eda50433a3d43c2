"""DBSCAN."""

from covey.methods.dbscan.algorithm import METHOD, fit
from covey.methods.dbscan.parameters import Params

__all__ = ["METHOD", "Params", "fit"]

"""The public functions, and the facades over the pipeline's records that they return."""

from covey.api.clustering import cluster
from covey.api.dip import isocut
from covey.api.result import Result
from covey.api.result_factory import load

__all__ = ["Result", "cluster", "isocut", "load"]

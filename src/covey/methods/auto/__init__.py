"""The parameter-free method, which `algorithm` outlines."""

from covey.methods.auto.algorithm import METHOD, AutoParams

__all__ = ["METHOD", "AutoParams"]

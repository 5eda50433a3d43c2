"""Peers that have no wheel for covey's Python version, run in a virtual environment of their own.

That environment imports this package and `benchmarks.timing`, so both must be valid Python 3.11 and must not
import covey.
"""

"""Distances, spatial indexes, nearest neighbors, graphs and minimum spanning trees.

`distances` defines the terms Minkowski distance, reduced distance (rdist) and metric distance.
"""

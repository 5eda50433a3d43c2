"""Comparison of clusterings and of clustering methods."""

"""Cluster profiles: the traits that distinguish each cluster, and the summary of a result."""

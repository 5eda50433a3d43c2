"""Hierarchical clustering: agglomerative and divisive, with their shared tree cut."""

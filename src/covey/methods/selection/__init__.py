"""Generators of candidate partitions, and the selector that chooses among them. See docs/auto.md."""

"""Training of the partition selector."""

"""Synthetic dataset generators that only training uses. `covey.datasets.synthetic` has the shared ones."""

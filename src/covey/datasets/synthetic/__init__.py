"""Generators of synthetic datasets for the gallery and for training `auto`, labeled by visible structure.

Each takes a random generator, an approximate `n_points` and `n_features`, and returns points and labels.
They use `import scipy`, whose submodules load on first use, so that listing the gallery stays fast.
"""

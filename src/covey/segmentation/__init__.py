"""Segmentation: a few reproducible, distinct groups of usable size, whether or not gaps separate them.

options          the requested counts and minimum share
sampling         order-independent samples of the rows, and subsamples of those
candidate        the measures of one segmentation: stability, distinctness and sizes
class_search     latent class candidates, and the test of whether the data has such classes
centroid_search  k-means candidates
selection        ranks the candidates, and fits the best to all rows
views            the verdict and the runners-up, as notes and report blocks
"""

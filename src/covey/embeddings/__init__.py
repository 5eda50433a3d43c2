"""Dimensionality reduction: PCA, spectral embedding and t-SNE."""

from covey.embeddings.pca import PCAProjection, fit_pca

__all__ = ["PCAProjection", "fit_pca"]

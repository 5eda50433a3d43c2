"""Generated datasets. Each has `labels`, the ground-truth cluster of each row."""

from covey.datasets.counts import CountData, cell_counts
from covey.datasets.gallery_registry import GALLERY, GalleryData, gallery
from covey.datasets.mixture import MixtureData, gaussian_mixture
from covey.datasets.ratings import SurveyData, survey

__all__ = [
    "GALLERY",
    "CountData",
    "GalleryData",
    "MixtureData",
    "SurveyData",
    "cell_counts",
    "gallery",
    "gaussian_mixture",
    "survey",
]

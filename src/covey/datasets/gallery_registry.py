"""The gallery: named synthetic datasets with ground truth. Training never uses these random streams."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covey.datasets.common import create_dataset_rng
from covey.datasets.labeled_points import LabeledPoints
from covey.datasets.synthetic import blobs, classics, curves, effects, scatterplots, solids
from covey.datasets.synthetic.sampling import SyntheticDataset
from covey.runtime import make_unknown_name_error

GALLERY_CAPTION = "Generated data; auto was trained on similar datasets."


class _GalleryEntry(NamedTuple):
    description: str
    generate: Callable[..., SyntheticDataset]
    seed: int = 0
    size: tuple[int, ...] = ()  # (n_points, n_features), if the generator takes them
    apply_effect: Callable[..., SyntheticDataset] | None = None


_SIZE_2D = (1500, 2)
_ENTRIES = {
    "horseshoe": _GalleryEntry("two blobs inside an open ring", classics.make_horseshoe),
    "three-spirals": _GalleryEntry(
        "three thin arms, sparser towards their tips", classics.make_three_spirals
    ),
    "archipelago": _GalleryEntry(
        "seven solids, two pairs of them linked by a thread", classics.make_archipelago
    ),
    "fifteen": _GalleryEntry("a huddle of eight blobs inside a ring of seven", classics.make_fifteen),
    "crowd": _GalleryEntry("fifteen blobs that overlap", classics.make_crowd),
    "flame": _GalleryEntry("a round solid resting in a bowl", classics.make_flame),
    "bananas": _GalleryEntry("a disc between two bent solids", classics.make_bananas),
    "boxes": _GalleryEntry("three bars and a cube, in three dimensions", classics.make_boxes),
    "two-spirals": _GalleryEntry("two arms wound into each other", classics.make_two_spirals),
    "targets": _GalleryEntry("rings and a frame, one inside another", curves.make_curves, 2, _SIZE_2D),
    "doodles": _GalleryEntry("strokes with blobs between them", curves.make_curves, 5, _SIZE_2D),
    "halo": _GalleryEntry("a thick ring around a thick ring", curves.make_curves, 0, _SIZE_2D),
    "coil": _GalleryEntry("a single spiral", curves.make_curves, 4, _SIZE_2D),
    "doodles-in-noise": _GalleryEntry(
        "strokes and blobs in scattered noise", curves.make_curves, 8, _SIZE_2D, effects.add_background_noise
    ),
    "blobs": _GalleryEntry("round blobs of one size", blobs.make_blobs, 8, _SIZE_2D),
    "needles": _GalleryEntry("thin blobs at all angles", blobs.make_blobs, 9, _SIZE_2D),
    "uneven": _GalleryEntry("blobs of very different spreads", blobs.make_blobs, 11, _SIZE_2D),
    "rounded": _GalleryEntry(
        "blobs with rounded coordinates", blobs.make_blobs, 0, _SIZE_2D, effects.quantize_points
    ),
    "grid": _GalleryEntry("equal blobs on a grid", blobs.make_lattice, 3, _SIZE_2D),
    "one-blob": _GalleryEntry("a single Gaussian", blobs.make_single_cluster, 0, _SIZE_2D),
    "uniform": _GalleryEntry("a uniform square", blobs.make_single_cluster, 1, _SIZE_2D),
    "tiles": _GalleryEntry("a disc cracked by thin gaps", solids.make_solids, 1, _SIZE_2D),
    "toys": _GalleryEntry("solids of assorted shapes", solids.make_solids, 6, _SIZE_2D),
    "toys-in-noise": _GalleryEntry(
        "solids in scattered noise", solids.make_solids, 0, _SIZE_2D, effects.add_background_noise
    ),
    "pebbles": _GalleryEntry("round solids that touch", solids.make_touching_solids, 2, _SIZE_2D),
    "step": _GalleryEntry("a dense solid against a sparse one", solids.make_density_step, 0, _SIZE_2D),
    "islands": _GalleryEntry(
        "cracked solids, like a t-SNE plot", scatterplots.make_embedding_like, 1, _SIZE_2D
    ),
    "comet": _GalleryEntry(
        "one lopsided cloud with a faint tail", scatterplots.make_projection_like, 0, _SIZE_2D
    ),
    "chain": _GalleryEntry("three rings that cross", curves.make_crossings, 3, _SIZE_2D),
    "beads": _GalleryEntry("dense blobs joined by threads", curves.make_beads, 1, _SIZE_2D),
    "tracks": _GalleryEntry("random walks", curves.make_walks, 0, _SIZE_2D),
    "atom": _GalleryEntry("a core inside a sphere, in three dimensions", curves.make_shells, 0, (1500, 3)),
}

GALLERY = {name: entry.description for name, entry in _ENTRIES.items()}


@dataclass(frozen=True)
class GalleryData(LabeledPoints):
    name: str
    description: str
    caption: str = GALLERY_CAPTION  # to show with any plot or score of this dataset


def gallery(name: str) -> GalleryData:
    """Generate a named dataset. Every call returns the same points.

    Parameters
    ----------
    name : str
        A key of `GALLERY`.

    Returns
    -------
    GalleryData
        The `points`, `labels`, `name`, `description` and `caption`.

    Examples
    --------
    >>> gallery("two-spirals").points.shape
    (1000, 2)
    """
    if name not in _ENTRIES:
        raise make_unknown_name_error("gallery set", name, _ENTRIES)
    entry = _ENTRIES[name]
    rng = create_dataset_rng(entry.seed)
    points, labels = entry.generate(rng, *entry.size)
    if entry.apply_effect is not None:
        points, labels = entry.apply_effect(rng, points, labels)
    size_ranks = np.argsort(np.argsort(-np.bincount(labels + 1)[1:], kind="stable"))
    order = rng.permutation(len(labels))
    return GalleryData(points[order], np.append(size_ranks, -1)[labels][order], name, entry.description)

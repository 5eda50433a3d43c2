"""The labeled datasets from which the selector learns: generated ones, and subsets of public ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.datasets.synthetic.sampling import sample_log_uniform
from covey.loading import load_dataset
from covey.pipeline.options import PreprocessOptions, ReadOptions
from training.curriculum import generate_dataset
from training.generators import overlapping

PUBLIC_SUITES = ("tables", "measurements", "embeddings")
SUBSET_COUNTS = {"tables": 12, "measurements": 12, "embeddings": 30}  # for each public set
MAX_ROWS = 2500
_FIRST_SEED = 9_000_000  # the density model is trained on lower seeds
_TABLE_WIDTHS = (3, 4, 5, 6, 8, 10, 13, 20, 30, 50)


class LabeledDataset(NamedTuple):
    suite: str  # "generated" or a public suite
    source: str  # the generator or the public set. Evaluation holds out a whole source
    points: np.ndarray
    references: np.ndarray  # (n_labelings, n_points), with -1 for noise
    is_whole: bool = False  # a public set, and not a subset of it


def generate_labeled_dataset(index: int) -> LabeledDataset:
    rng = np.random.default_rng(_FIRST_SEED + index)
    n_points, n_features = int(sample_log_uniform(rng, 50, MAX_ROWS)), int(rng.choice(_TABLE_WIDTHS))
    family = index % 10
    if family < 4:
        source, points, labels = _generate_curriculum_dataset(rng)
    elif family == 4:
        source = "topics"
        points, labels = overlapping.make_topics(rng, max(n_points, 400), int(rng.choice([32, 100, 384])))
    else:
        source = "overlapping" if family < 7 else "structureless"
        if family < 7:
            points, labels = overlapping.make_overlapping_classes(rng, n_points, n_features)
        else:
            width = n_features if rng.random() < 0.9 else int(rng.choice([100, 384]))
            points, labels = overlapping.make_structureless(rng, n_points, width)
        if rng.random() < 0.25:
            source += "-discrete"
            points, labels = overlapping.add_discrete_columns(rng, points, labels)
        elif rng.random() < 0.25 and n_points > 300:
            source += "-repeated"
            points, labels = overlapping.add_repeated_measurements(rng, points, labels)
    return LabeledDataset("generated", source, points, labels[None])


def _generate_curriculum_dataset(rng: np.random.Generator) -> tuple[str, np.ndarray, np.ndarray]:
    while True:
        source, points, labels = generate_dataset(int(rng.integers(_FIRST_SEED, 2**62)), min_dimension=3)
        if points.shape[1] >= 3 and 40 <= len(points) <= 2 * MAX_ROWS:
            return source, points, labels


def iter_public_datasets(directory: Path) -> Iterator[LabeledDataset]:
    """Yield each public set in `directory`, and then random subsets of its classes, rows and columns."""
    for suite in PUBLIC_SUITES:
        for path in sorted((directory / suite).glob("*.npz")):
            with np.load(path) as archive:
                references = archive["labels"].astype(np.int64)
                if suite == "tables":
                    rows = pl.read_csv(path.with_suffix(".csv"), null_values="NA", infer_schema_length=None)
                else:
                    rows = pl.DataFrame(archive["X"].astype(np.float64), orient="row")
            yield _preprocess(suite, path.stem, rows, references)._replace(is_whole=True)
            for index in range(SUBSET_COUNTS[suite]):
                rng = np.random.default_rng([index, *path.stem.encode()])
                indices = _sample_row_indices(rng, references[0])
                subset = rows[indices]
                if suite != "embeddings" and subset.width > 5 and rng.random() < 0.4:
                    subset = subset[
                        :, np.sort(rng.permutation(subset.width)[: subset.width * 3 // 4]).tolist()
                    ]
                yield _preprocess(suite, path.stem, subset, references[:, indices])


def _sample_row_indices(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Draw at least two classes, possibly with unequal sampling rates."""
    classes = rng.permutation(np.unique(labels[labels >= 0]))
    min_class_count = 2 if rng.random() < 0.4 else max(2, len(classes) // 3)
    rates = np.zeros(labels.max() + 2)
    kept = classes[: int(sample_log_uniform(rng, min_class_count, len(classes) + 1))]
    rates[kept] = rng.uniform(rng.choice([0.25, 0.9]), 1, len(kept))
    indices = np.flatnonzero(rng.random(len(labels)) < rates[labels])
    if len(indices) < 50 or np.count_nonzero(np.bincount(labels[indices]) >= 8) < 2:
        return _sample_row_indices(rng, labels)
    return np.sort(rng.permutation(indices)[: int(sample_log_uniform(rng, 500, 2 * MAX_ROWS))])


def _preprocess(suite: str, source: str, rows: pl.DataFrame, references: np.ndarray) -> LabeledDataset:
    if suite == "embeddings":
        return LabeledDataset(suite, source, rows.to_numpy(), references)
    features = load_dataset(rows, ReadOptions()).preprocess(PreprocessOptions()).features
    return LabeledDataset(suite, source, features.points, references[:, features.usable_mask])

"""Starts for EM: k-means on the leading principal components of a sample.

Variables that are independent within classes are correlated only through the classes, so the leading
components of the standardized variables hold the classes, and little of the noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey.embeddings import fit_pca
from covey.methods.centroids import initialize_centers, run_lloyd
from covey.methods.latent_class.em import ClassFit, LatentClassData
from covey.methods.latent_class.predictor import ClassParameters
from covey.runtime import FloatArray, IntArray, map_frames
from covey.stats.moments import compute_group_moments

_MAX_COMPONENTS = 32
_MIN_SCALED_FREQUENCY = 0.05  # the rows of a rarer level would become outliers
_MAX_LLOYD_ITERATIONS = 10
_SHORT_EM_ITERATIONS = 6
_SHORT_EM_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Initializer:
    data: LatentClassData
    components: FloatArray  # each row's principal coordinates

    @classmethod
    def from_data(cls, data: LatentClassData) -> Self:
        standardized = _standardize_variables(data)
        pca = fit_pca(standardized, _MAX_COMPONENTS, data.weights)
        return cls(data, np.ascontiguousarray(pca.project_points(standardized)))

    def fit_best_start(
        self, n_classes: int, n_init: int, rng: np.random.Generator, coarser: ClassParameters | None = None
    ) -> ClassFit:
        """The most likely of `n_init` starts, after a few iterations of each (Biernacki et al., 2003).

        coarser: a fit with one class fewer. Splitting one of its classes gives a further start.
        """
        axis_counts = (max(n_classes - 1, 1), n_classes + 1, _MAX_COMPONENTS)
        weights = self.data.weights
        starts: dict[tuple[float, ...], IntArray] = {}  # by sizes, so that a repeated start is skipped
        with map_frames(None):
            for index in range(n_init):
                points = np.ascontiguousarray(self.components[:, : axis_counts[index % len(axis_counts)]])
                centers = initialize_centers(points, weights, n_classes, rng)
                labels = run_lloyd(points, weights, centers, _MAX_LLOYD_ITERATIONS).labels
                starts[*np.sort(np.bincount(labels, weights))] = labels
        split_starts = [] if coarser is None else [self._split_widest_class(coarser)]
        fits = [
            self.data.run_em(
                self.data.estimate_from_labels(labels), _SHORT_EM_TOLERANCE, _SHORT_EM_ITERATIONS
            )
            for labels in [*starts.values(), *split_starts]
        ]
        return max(fits, key=lambda fit: (len(fit.parameters.weights), fit.mean_log_likelihood))

    def merge_closest_classes(self, finer: ClassParameters) -> ClassParameters:
        """A start with one class fewer: the two classes whose responsibilities overlap most become one."""
        responsibilities = self.data.compute_responsibilities(finer)
        products = (responsibilities * self.data.weights) @ responsibilities.T
        norms = np.sqrt(products.diagonal())
        pairs = np.column_stack(np.triu_indices(len(norms), 1))
        kept, removed = pairs[(products / np.outer(norms, norms))[*pairs.T].argmax()]
        responsibilities[kept] += responsibilities[removed]
        return self.data.estimate_from_labels(np.delete(responsibilities, removed, axis=0).argmax(axis=0))

    def _split_widest_class(self, parameters: ClassParameters) -> IntArray:
        """Labels in which the class with the most scatter along one axis is halved along that axis."""
        labels: IntArray = self.data.compute_responsibilities(parameters).argmax(axis=0)
        class_count = len(parameters.weights)
        components = np.ascontiguousarray(self.components[:, : class_count + 2])
        moments = compute_group_moments(components, self.data.weights, labels, class_count, False)
        eigenvalues, eigenvectors = np.linalg.eigh(moments.scatters)
        widest = int(eigenvalues[:, -1].argmax())
        is_upper = (components - moments.means[widest]) @ eigenvectors[widest, :, -1] > 0
        labels[is_upper & (labels == widest)] = class_count
        return labels


def _standardize_variables(data: LatentClassData) -> FloatArray:
    """Z-scores, and indicators under the chi-square metric (Pagès, 2004). A missing value becomes 0."""
    _, means, variances, probabilities, _ = data.estimate_from_labels(np.zeros(len(data.weights), np.int64))
    values, levels = (np.hstack(arrays) for arrays in zip(*data.blocks, strict=True))
    level_count = probabilities.shape[1]
    row_levels = levels[data.layout.level_variables].T
    indicators = (row_levels == np.arange(level_count)) - probabilities
    indicators *= (row_levels < level_count) / np.sqrt(np.maximum(probabilities, _MIN_SCALED_FREQUENCY))
    z_scores = np.nan_to_num((values.T - means) / np.sqrt(variances))
    return np.hstack([z_scores, indicators, np.zeros((len(z_scores), 1))])  # there may be no variable

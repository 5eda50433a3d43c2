"""The warnings that scikit-learn gives for suspicious input, in the same categories.

Where a program may filter one by its text, the message starts with the same words.
"""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from covey.spatial.sparse import Points, is_sparse


def emit_warning(message: str, category: type[Warning] = UserWarning) -> None:
    """Attribute the warning to the first caller outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def warn_if_distance_matrix(rows: Points) -> None:
    is_square = not is_sparse(rows) and rows.shape[0] == rows.shape[1] > 1
    if is_square and np.allclose(rows.diagonal(), 0) and rows.min() >= 0 and np.allclose(rows, rows.T):
        from scipy.cluster.hierarchy import ClusterWarning

        emit_warning(
            "The symmetric non-negative hollow observation matrix is probably a distance matrix, but its "
            'rows are clustered as points. Pass metric="precomputed".',
            ClusterWarning,
        )


def warn_if_asymmetric(affinities: Any) -> None:
    if affinities.shape[0] == affinities.shape[1] and abs(affinities - affinities.T).max() > 1e-10:
        emit_warning("Array is not symmetric, so the two directions of each edge are combined.")


def warn_if_equally_similar(rows: Points, is_similarity_matrix: bool) -> None:
    """More than d + 1 distinct points in d dimensions cannot be equidistant."""
    if is_sparse(rows) or len(rows) < 2:
        return
    if is_similarity_matrix:
        are_equal = rows.shape[0] == rows.shape[1] and np.ptp(rows[~np.eye(len(rows), dtype=bool)]) == 0
    elif len(rows) > rows.shape[1] + 1:
        are_equal = not np.ptp(rows, axis=0).any()
    else:
        are_equal = np.ptp(np.linalg.norm(rows[1:] - rows[0], axis=1)) == 0 and np.ptp(pdist(rows)) == 0
    if are_equal:
        emit_warning("All samples have mutually equal similarities, so the exemplars are arbitrary.")


def warn_of_unused_kmeans_params(params: Mapping[str, Any]) -> None:
    """`params` are those of `KMeans` or `MiniBatchKMeans`."""
    n_init, init_size, n_clusters = map(params.get, ("n_init", "init_size", "n_clusters"))
    has_centers = not isinstance(params["init"], str) and not callable(params["init"])
    if has_centers and isinstance(n_init, int) and n_init > 1:
        emit_warning(
            f"Explicit initial center position passed, so n_init={n_init} is ignored.", RuntimeWarning
        )
    if isinstance(init_size, int) and isinstance(n_clusters, int) and 0 < init_size < n_clusters:
        emit_warning(f"init_size={init_size} should be larger than n_clusters={n_clusters}.", RuntimeWarning)

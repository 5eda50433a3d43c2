"""Input validation and diagnostics that the mixture methods share."""

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.runtime import FloatArray
from covey.runtime.memory import check_memory

MAX_MEMBERSHIPS = 400_000_000
MAX_COVARIANCE_ENTRIES = 50_000_000


def validate_model_size(shape: tuple[int, ...], n_components: int, diagonal: bool) -> None:
    n_points, n_features = shape
    if n_points * n_components > MAX_MEMBERSHIPS:
        raise InputError(
            f"{n_points:,} points by {n_components:,} clusters exceeds the limit of {MAX_MEMBERSHIPS:,} "
            "memberships. Fit a sample and predict the rest, or use kmeans."
        )
    check_memory(
        16 * n_points * n_components,
        f"A mixture of {n_components:,} clusters for {n_points:,} points",
        "Fit a sample, or use kmeans.",
    )
    if not diagonal and n_components * n_features**2 > MAX_COVARIANCE_ENTRIES:
        raise InputError(
            t"{n_components:,} full covariances of {n_features:,} columns exceed the limit of "
            t"{MAX_COVARIANCE_ENTRIES:,} entries. Reduce the number of columns, or use gmm with "
            t"{Option('covariance_type', 'diag')}."
        )


def validate_array(name: str, values: FloatArray, shape: tuple[int, ...]) -> None:
    if values.shape != shape:
        raise InputError(t"{Option(name)} must have the shape {shape}; got {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(t"{Option(name)} must contain only finite numbers.")


def validate_positive_definite(name: str, matrices: FloatArray) -> None:
    scales = np.sqrt(np.abs(matrices.diagonal(0, -2, -1))) + 1e-150
    scaled = matrices / scales[..., None] / scales[..., None, :]
    if not np.allclose(scaled, scaled.swapaxes(-1, -2), atol=1e-6) or np.linalg.eigvalsh(scaled).min() <= 0:
        raise InputError(t"{Option(name)} must be symmetric and positive definite.")


def describe_component_shortfall(n_requested: int, n_clusters: int, n_points: int) -> tuple[Diagnostic, ...]:
    """Return a note if the fit has fewer clusters than requested."""
    if n_clusters >= n_requested:
        return ()
    if n_clusters == n_points:
        message = (
            t"Found {n_clusters} of the {n_requested} requested clusters, "
            t"because the data has only {n_points} distinct points."
        )
        return (Diagnostic("too_few_distinct_points", message),)
    message = t"Only {n_clusters} of the {n_requested} components are the most probable one for any point."
    return (Diagnostic("unused_components", message),)

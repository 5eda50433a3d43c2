"""Argument validation and label sampling shared by the public generators."""

from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.methods.core import Parameter
from covey.runtime import FloatArray, IntArray

MAX_VALUES = 500_000_000  # 4 GB
_MAX_GROUPS = 10_000
_SIZE_CONCENTRATION = 8  # of the Dirichlet prior on group weights: sizes differ by about a third


def validate_integer(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    return int(Parameter(name, None, "", (int,), minimum=minimum, maximum=maximum).validate_value(value))


def validate_positive(name: str, value: Any) -> float:
    return float(Parameter(name, None, "", (float,), above=0, maximum=1e6).validate_value(value))


def create_dataset_rng(random_state: Any) -> np.random.Generator:
    """Create a separate stream, so that a method with the same seed does not repeat these draws."""
    return np.random.default_rng([validate_integer("random_state", random_state, 0), 0xDA7A])


def check_dataset_size(n_groups: int, n_rows: int, n_columns: int) -> None:
    if n_groups > min(n_rows, _MAX_GROUPS):
        raise InputError(
            f"Cannot make {n_groups:,} groups of {n_rows:,} rows. "
            f"Each group needs a row, and there may be at most {_MAX_GROUPS:,} groups."
        )
    if n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"{n_rows:,} rows of {n_columns:,} columns exceed the limit of {MAX_VALUES:,} values. "
            "Request fewer rows or columns."
        )


def sample_group_labels(rng: np.random.Generator, n_groups: int, n_rows: int) -> tuple[FloatArray, IntArray]:
    """Return each group's weight and each row's label. No group is empty, and 0 is the largest."""
    weights = rng.dirichlet(np.full(n_groups, _SIZE_CONCENTRATION))
    sizes = 1 + rng.multinomial(n_rows - n_groups, weights)
    order = np.argsort(-sizes, kind="stable")
    return weights[order], rng.permutation(np.repeat(np.arange(n_groups), sizes[order]))

"""Assemble a group of the networks' features from its named parts."""

import numpy as np

from covey.runtime import FloatArray


def stack_features(**groups: np.ndarray) -> FloatArray:
    """Stack arrays of shape (n,) or (n, m) as columns, in the order of the arguments.

    The weights store only the groups' names, so changing the order within a group needs retraining.
    """
    return np.column_stack(tuple(groups.values()))

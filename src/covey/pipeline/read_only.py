"""Read-only views of the arrays that results expose."""

from typing import Any

import numpy as np


def make_read_only[T](value: T) -> T:
    """Read-only views, because the predictor shares these arrays and kernels want them writable."""
    frozen: Any = value
    if isinstance(value, np.ndarray):
        frozen = value.view()
        frozen.flags.writeable = False
    elif isinstance(value, dict):
        frozen = {name: make_read_only(item) for name, item in value.items()}
    return frozen  # type: ignore[no-any-return]

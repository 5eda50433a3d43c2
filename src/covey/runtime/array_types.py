"""The array types that kernels accept. Any other dtype or layout would trigger another compilation."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]

import os
import subprocess
import sys

import numpy as np

from covey.runtime import kernel
from covey.runtime.prefetch import prefetch

CLIQUES_SCRIPT = """
import covey, numpy
adjacency = numpy.kron(numpy.eye(2), numpy.ones((8, 8))) + numpy.eye(16, k=1)
for method in ("leiden", "louvain", "spectral"):
    print(*numpy.bincount(covey.cluster(adjacency, method, affinity="precomputed").labels))
"""


@kernel
def read_first_value(values, prefetch_index):
    prefetch(values, prefetch_index)
    return values[0]


def test_out_of_bounds_index_does_not_fault():
    assert read_first_value(np.array([3.0]), 10**12) == read_first_value(np.array([3.0]), -(10**12)) == 3


def test_prefetching_kernels_run_with_jit_disabled():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output([sys.executable, "-c", CLIQUES_SCRIPT], env=environment, text=True)
    assert output.splitlines() == ["8 8"] * 3

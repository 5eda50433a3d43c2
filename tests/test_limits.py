"""Input beyond a limit of docs/limits.md is rejected before its memory is allocated."""

import subprocess
import sys

import pytest

CHILD_SCRIPT = """
import resource, numpy as np, psutil, covey
from scipy import sparse

def make_rows(n, d):
    return np.random.default_rng(0).normal(size=(n, d))

covey.cluster(make_rows(50, 2), "kmeans", n_clusters=2, n_jobs=1)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 1_500_000_000,) * 2)
for line in open(0):
    try:
        eval(line)
        print("no error")
    except (covey.InputError, MemoryError) as error:
        print(type(error).__name__, error)
"""
EXPECTED_MESSAGE_BY_CALL = {
    'cluster(make_rows(5_000_001, 1), "spectral")': "at most 5,000,000 rows",
    'cluster(make_rows(30_000, 20), "agglomerative", linkage="average")': "GB of memory",
    'cluster(make_rows(30_000, 2), "leiden", n_neighbors=5000)': "GB of memory",
    'cluster(make_rows(30_000, 2), "spectral", n_neighbors=5000)': "GB of memory",
    'cluster(make_rows(30_000, 2), "spectral", affinity="rbf", gamma=1e-3)': "GB of memory",
    'cluster(make_rows(30_000, 2), "spectral", n_clusters=20_000)': "GB of memory",
    'cluster(make_rows(500_000, 2), "density-peaks", n_neighbors=200)': "GB of memory",
    'cluster(make_rows(30_000, 2), "kmeans", n_clusters=range(2, 20_000))': "can extend to 3,000",
    'cluster(make_rows(30_000, 2), "kmeans", n_clusters=10_000, min_cluster_size=2)': "at most 200,000,000",
    'cluster(make_rows(30_000, 2), "gmm", n_clusters=20_000)': "memberships",
    'cluster(make_rows(12_000, 2), "gmm", n_clusters=12_000, covariance_type="diag")': "GB of memory",
    'cluster(make_rows(30_000, 2), "block-gibbs", n_clusters=20_000)': "memberships",
    'cluster(make_rows(50, 6000), "gmm", n_clusters=2, covariance_type="full")': "full covariances",
    'cluster(make_rows(50, 2001), "dirichlet-process")': "at most 2,000 columns",
    'cluster(sparse.eye_array(20_000, format="csr"), "hdbscan", metric="manhattan")': "dense array",
    'embed(make_rows(50, 2), "pca", 5000)': "n_components",
    'embed(make_rows(300_000, 2), "spectral", n_neighbors=1000)': "GB of memory",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_oversized_input_is_rejected_under_memory_limit():
    calls = "".join(f"covey.{call[:-1]}, n_jobs=1)\n" for call in EXPECTED_MESSAGE_BY_CALL)
    child = subprocess.run(
        [sys.executable, "-c", CHILD_SCRIPT], input=calls, capture_output=True, text=True, timeout=300
    )
    message_by_call = dict(zip(EXPECTED_MESSAGE_BY_CALL, child.stdout.splitlines(), strict=True))
    assert {
        call: message
        for call, message in message_by_call.items()
        if EXPECTED_MESSAGE_BY_CALL[call] not in message
    } == {}

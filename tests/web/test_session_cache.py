from functools import partial

import numpy as np

from covey.web.tasks.session_cache import SessionCache, estimate_size_bytes


def test_cache_size_stays_within_max_bytes(tmp_path):
    cache = SessionCache(tmp_path, max_bytes=10**6)
    computed_keys = []

    def compute_value(key):
        computed_keys.append(key)
        return {"rows": [np.zeros(10_000)]}

    for key in [*range(30), 29, 20, 0]:
        cache.get_or_compute(key, partial(compute_value, key))
    assert computed_keys == [*range(30), 0]
    assert 10**6 / 2 < cache._entries.size_bytes <= 10**6


def test_latest_five_entries_are_retained_without_copying(tmp_path):
    cache = SessionCache(tmp_path, max_bytes=1000)
    values = [cache.get_or_compute(key, lambda: np.zeros(1000)) for key in range(6)]
    assert all(cache.get_or_compute(key, list) is values[key] for key in range(1, 6))
    assert cache.get_or_compute(0, list) == []


def test_nonlinear_layout_is_shared_by_methods_but_not_by_columns(tmp_path):
    source = {"kind": "mixture", "n_clusters": 3, "n_points": 100, "n_dimensions": 3}
    cache, view = SessionCache(tmp_path), {"source": source, "method": "kmeans", "projection": "spectral"}
    assert cache.get_layout(view) is cache.get_layout(view | {"method": "gmm"})
    assert cache.get_layout(view) is not cache.get_layout(view | {"columns": ["x1", "x2"]})


def test_size_estimate_includes_the_linkage_tree(tmp_path):
    source = {"kind": "mixture", "n_clusters": 3, "n_points": 2000, "n_dimensions": 2}
    result = SessionCache(tmp_path).get_result({"source": source, "method": "agglomerative"}).result
    min_bytes = result.linkage().nbytes + result.labels.nbytes + 2000 * 2 * 8
    assert min_bytes < estimate_size_bytes(result, set()) < 20 * min_bytes

"""Fuzz test: any small input, with any parameters in range, gives a valid result or an `InputError`.

Case n is generated from the seed n. `COVEY_CASES=500 pytest tests/test_any_input.py` runs more cases.
"""

import os
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import covey
from covey import metrics
from covey.methods import registry
from covey.runtime.timeout import Stopwatch, run_with_timeout

CASES = range(int(os.environ.get("COVEY_CASES", 10)))
TIMEOUT_SECONDS = 60  # excludes compile time
MIN_ACCEPTED_FRACTION = 0.2  # of each target's cases
# Large values of these only increase the run time.
RUN_TIME_PARAMETERS = {"n_init", "max_iter", "n_sweeps", "burn_in", "batch_size"}

POINT_GENERATORS = [
    lambda rng, n, d: rng.normal(size=(n, d)),
    lambda rng, n, d: rng.normal(size=(n, d)) + 12 * rng.integers(0, 3, (n, 1)),
    lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    lambda rng, n, d: rng.integers(0, 2, (n, d)) * 1.0,
    lambda rng, n, d: rng.poisson(1.0, (n, d)) * 1.0,
    lambda rng, n, d: rng.normal(size=(3, d))[rng.integers(0, 3, n)],
    lambda rng, n, d: np.outer(np.arange(n), rng.normal(size=d)),
    lambda rng, n, d: np.full((n, d), 3.0),
    lambda rng, n, d: 1 + 2e-16 * rng.integers(0, 4, (n, d)),
    lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-12, 12, d),
    lambda rng, n, d: rng.normal(size=(n, d)) + 1e12 * (np.arange(n) == 0)[:, None],
]
WEIGHT_GENERATORS = [
    lambda rng, n: rng.integers(0, 3, n),
    lambda rng, n: rng.integers(5, 10**6, n),
    lambda rng, n: rng.dirichlet(np.ones(n)),
    lambda rng, n: 10.0 ** rng.uniform(-12, 12, n),
    lambda rng, n: np.full(n, choose_option(rng, [1e-300, 1e-20, 1e20, 1e100, 1e300])),
    lambda rng, n: np.arange(n) == 0,
]


def choose_option(rng, options):
    return options[rng.integers(len(options))]


def draw_rows(rng):
    rows = choose_option(rng, POINT_GENERATORS)(
        rng, choose_option(rng, [2, 3, 4, 7, 19, 23, 60]), choose_option(rng, [1, 2, 2, 3, 5, 40])
    )
    return rows * choose_option(rng, [1, 1, 1, 1, 1, 1e-80, 1e80]) + choose_option(rng, [0, 0, 0, 0, 1.7e9])


def draw_data(rng, supported_metrics=("euclidean", "cosine", "manhattan", "precomputed")):
    """A dense, sparse or distance matrix, and the options that describe it."""
    rows, metric = draw_rows(rng), choose_option(rng, supported_metrics) if rng.random() < 0.4 else None
    if metric == "precomputed":
        return cdist(rows, rows), {"metric": metric}
    if metric == "haversine":
        rows = np.resize(rows, (len(rows), 2)) % 180 - 90
    if rng.random() < 0.1:
        rows[rng.integers(len(rows)), 0] = np.nan
    options = {"metric": metric}
    if metric == "minkowski":
        options["p"] = choose_option(rng, [1, 1.5, 30])
    return sparse.csr_array(rows) if rng.random() < 0.1 else rows, options


def draw_graph(rng):
    n = choose_option(rng, [2, 3, 8, 40])
    adjacency = (rng.random((n, n)) < choose_option(rng, [0, 0.03, 0.2, 1])) * 10.0 ** rng.uniform(
        -6, 6, (n, n)
    )
    return choose_option(rng, [np.asarray, sparse.csr_array])(
        choose_option(rng, [np.asarray, np.sign])(adjacency + adjacency.T)
    )


def draw_weights(rng, n):
    return choose_option(rng, WEIGHT_GENERATORS)(rng, n) if rng.random() < 0.35 else None


def draw_parameter_value(rng, parameter, n, d):
    options = [choice for choice in parameter.choices if choice != "precomputed"]
    if int in parameter.allowed_types:
        options += [0, 1, 2, 3, 5] + (
            [] if parameter.name in RUN_TIME_PARAMETERS else [n - 1, n, n + 1, 10**9, 10**30]
        )
    if float in parameter.allowed_types:
        options += [0.0, 1e-300, 1e-9, 0.01, 0.5, 0.9, 1.0, 2.5, 40.0, 1e9, 1e300, -1.0]
        options += [bound for bound in (parameter.minimum, parameter.maximum) if bound is not None]
    if bool in parameter.allowed_types:
        options += [False, True]
    if range in parameter.allowed_types:
        options += [range(1, 2), range(2, 5), range(n, n + 9), range(6, 0, -2), range(1, 10**9)]
    if np.ndarray in parameter.allowed_types:
        options += [rng.normal(size=(2, d)), np.zeros((2, d)), np.ones(d), np.eye(d), np.full(2, 0.5)]
    return choose_option(rng, options)


def draw_labels(rng, n):
    return choose_option(
        rng, [rng.integers(-1, 3, n), np.arange(n) % 2, np.arange(n), np.zeros(n, int), np.full(n, -1)]
    )


def assert_valid_result(result, data, weights, allows_empty_clusters):
    labels, confidence, n_rows = result.labels, result.confidence, data.shape[0]
    assert labels.shape == confidence.shape == (n_rows,) and labels.min() >= -1
    assert allows_empty_clusters or np.array_equal(
        np.unique(labels[labels >= 0]), np.arange(result.n_clusters)
    )
    assert ((confidence >= 0) & (confidence <= 1)).all() and not confidence[labels < 0].any()
    for values in (result.centers, result.memberships, *result.per_cluster.values()):
        assert values is None or not np.isnan(values).any()
    is_fitted = (labels >= 0) & (weights is None or weights > 0) & ~np.isnan(data.sum(axis=1))
    assert not any(np.isnan(values[is_fitted]).any() for values in result.per_row.values())


@contextmanager
def forbid_input_error():
    """Once an input is accepted, using its result must not raise."""
    try:
        yield
    except covey.InputError as error:
        raise AssertionError("InputError after the input was accepted") from error


def check_method(name, rng):
    method = registry.METHODS[name]
    data, options = draw_data(rng, method.metrics)
    options["sample_weight"] = draw_weights(rng, data.shape[0])
    params = {"n_sweeps": 8} if "n_sweeps" in method.parameters else {}
    for parameter in method.parameters.values():
        if rng.random() < min(0.4, 2 / len(method.parameters)):
            params[parameter.name] = draw_parameter_value(rng, parameter, *data.shape)
    is_graph = method.accepts_graphs and rng.random() < 0.3
    if is_graph:
        data, options = draw_graph(rng), {}
        params["affinity"] = "precomputed"
    result = covey.cluster(data, name, **options, **params)
    assert_valid_result(result, data, options.get("sample_weight"), "means_init" in params)
    with forbid_input_error():
        assert " nan" not in str(result)
        if not is_graph:
            np.testing.assert_array_equal(result.predict(data), result.labels)


def check_trust(_, rng):
    data, options = draw_data(rng)
    n = data.shape[0]
    trust = covey.trust(data, draw_labels(rng, n), sample_weight=draw_weights(rng, n), **options)
    with forbid_input_error():
        assert trust.verdict in ("strong", "moderate", "weak", "none")
        assert " nan" not in str(trust)


def check_embedding(name, rng):
    data, options = draw_data(rng)
    params = {
        "pca": {"whiten": choose_option(rng, [False, True])},
        "spectral": {"n_neighbors": choose_option(rng, [1, 2, 15, 10**9])},
        "tsne": {"perplexity": choose_option(rng, [0.01, 1, 30, 1e9]), "max_iter": 5},
    }
    n_components = choose_option(rng, [1, 2, 2, 3, 50])
    coordinates = np.asarray(covey.embed(data, name, n_components, **options, **params[name]))
    has_coordinates = np.isfinite(coordinates).all(axis=1)
    assert len(coordinates) == data.shape[0] and has_coordinates.any()
    may_have_unusable_rows = options["metric"] == "cosine" or np.isnan(data.sum())
    if not may_have_unusable_rows:
        assert has_coordinates.all()


def check_score(name, rng):
    data = draw_graph(rng) if name == "modularity" else draw_rows(rng)
    n = data.shape[0]
    first_argument = data if name in INTERNAL_SCORES else draw_labels(rng, n)
    assert not np.isnan(getattr(metrics, name)(first_argument, draw_labels(rng, n)))


INTERNAL_SCORES = {"silhouette", "calinski_harabasz", "davies_bouldin", "dbcv", "inertia", "modularity"}
CHECKS = [
    *((check_method, name) for name in registry.METHODS),
    (check_trust, "trust"),
    *((check_embedding, name) for name in ("pca", "spectral", "tsne")),
    *((check_score, name) for name in metrics.__all__ if name not in ("noise_share", "silhouette_samples")),
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("check", "name"), CHECKS)
def test_result_is_valid_or_input_is_rejected(check, name, case):
    run_case(check, name, case)


@pytest.mark.parametrize(("check", "name"), CHECKS)
def test_enough_inputs_are_accepted(check, name):
    """Without this, a function that rejects every input would pass the test above."""
    accepted_count = sum(run_case(check, name, case) for case in CASES)
    assert accepted_count >= MIN_ACCEPTED_FRACTION * len(CASES)


REGRESSION_CASES = {
    "trust": [12, 342],
    "louvain": [50],
    "gmm": [207, 291],
    "lac": [126, 210],
    "hdbscan": [356],
}


@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for name in REGRESSION_CASES for case in REGRESSION_CASES[name]]
)
def test_regression_case_from_longer_run(name, case):
    run_case(check_trust if name == "trust" else check_method, name, case)


@cache
def run_case(check, name, case):
    """Whether the case's input was accepted. Only `InputError` counts as a rejection."""
    rng = np.random.default_rng([case, *name.encode()])
    try:
        run_with_timeout(TIMEOUT_SECONDS, lambda: check(name, rng), Stopwatch())
    except covey.InputError:
        return False
    return True

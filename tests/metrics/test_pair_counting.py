import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from covey import metrics
from covey.exceptions import InputError
from covey.metrics import adjusted_rand


@pytest.mark.parametrize(
    ("row_count", "cluster_count"), [(1, 1), (2, 2), (50, 1), (50, 3), (400, 400), (300_000, 4)]
)
def test_adjusted_rand_matches_scikit_learn(row_count, cluster_count):
    rng = np.random.default_rng(row_count)
    a = rng.integers(-1, cluster_count - 1, row_count)
    b = np.where(rng.random(row_count) < 0.7, a, rng.integers(0, cluster_count, row_count))
    assert adjusted_rand(a, b) == pytest.approx(adjusted_rand_score(a, b), abs=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        ["x", "x", "y", "y", "z"],
        [0.5, 0.5, np.nan, np.nan, 2.0],
        [10**18, 10**18, -(10**18), -(10**18), 0],
        np.array([127, 127, -128, -128, 0], dtype=np.int8),
        np.array(["x", "x", None, float("nan"), 3], dtype=object),
    ],
)
def test_score_is_invariant_to_label_values(labels):
    assert adjusted_rand(labels, [0, 0, 1, 1, 2]) == 1


@pytest.mark.parametrize(
    ("a", "b", "message"), [([0, 1], [0], "same rows"), ([], [], "shape"), ([[0, 1]], [[0, 1]], "shape")]
)
def test_invalid_labels_raise(a, b, message):
    with pytest.raises(InputError, match=message):
        adjusted_rand(a, b)


SCORES = [getattr(metrics, name) for name in metrics.__all__]
EXTERNAL_METRICS = [score for score in SCORES if score.__module__.endswith(("pair_counting", "information"))]


@pytest.mark.parametrize("cluster_count", [1, 4, 50])
@pytest.mark.parametrize("score", EXTERNAL_METRICS)
def test_weights_equal_repeated_rows_and_uniform_weights_have_no_effect(score, cluster_count):
    rng = np.random.default_rng(0)
    a = rng.integers(cluster_count, size=90)
    weights = rng.integers(4, size=90)
    b = np.where(rng.random(90) < 0.6, a, rng.integers(cluster_count + 1, size=90))
    assert score(a, b, sample_weight=weights) == pytest.approx(score(a.repeat(weights), b.repeat(weights)))
    assert score(a, b, sample_weight=np.full(90, 1e-200)) == pytest.approx(score(a, b))
    assert np.isfinite(score(a, b, sample_weight=10.0 ** rng.uniform(-99, 99, 90)))
    assert score(a, a, sample_weight=rng.random(90)) >= 0

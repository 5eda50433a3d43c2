from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from covey.datasets import gaussian_mixture, survey


@pytest.mark.parametrize("uncorrelated", [False, True])
def test_points_follow_mixture_parameters(uncorrelated):
    data = gaussian_mixture(4, 80_000, 3, uncorrelated)
    assert np.allclose(np.bincount(data.labels) / 80_000, data.weights, atol=0.01)
    assert np.all(np.diff(np.bincount(data.labels)) <= 0)
    for cluster, (center, covariance) in enumerate(zip(data.centers, data.covariances, strict=True)):
        whitened = (data.points[data.labels == cluster] - center) @ np.linalg.inv(
            np.linalg.cholesky(covariance)
        ).T
        assert np.allclose(whitened.mean(axis=0), 0, atol=0.05)
        assert np.allclose(np.cov(whitened.T), np.eye(3), atol=0.06)
    assert np.any(data.covariances * (1 - np.eye(3))) != uncorrelated


@pytest.mark.parametrize("n_dimensions", [1, 2, 10, 100])
def test_separation_gives_same_overlap_in_any_dimension(n_dimensions):
    data = gaussian_mixture(4, 20_000, n_dimensions, separation=3)
    misplaced = []
    for first, second in combinations(range(4), 2):
        projections = data.points @ (data.centers[second] - data.centers[first])
        low = projections[data.labels == first]
        high = projections[data.labels == second]
        cut = (low.mean() * high.std() + high.mean() * low.std()) / (low.std() + high.std())
        misplaced.append(((low > cut).mean() + (high < cut).mean()) / 2)
    assert max(misplaced) == pytest.approx(norm.cdf(-1.5), abs=0.01)


@pytest.mark.parametrize("count", [1, 2, 50])
def test_no_cluster_is_empty(count):
    assert sorted(gaussian_mixture(count, count, 2).labels) == list(range(count))
    assert sorted(survey(count, count).labels) == list(range(count))


def test_seed_determines_mixture_independently_of_n_points():
    data = gaussian_mixture(3, 50, 2, random_state=4)
    assert np.array_equal(data.points, gaussian_mixture(3, 50, 2, random_state=4).points)
    assert np.array_equal(data.centers, gaussian_mixture(3, 500, 2, random_state=4).centers)
    assert not np.array_equal(data.points, gaussian_mixture(3, 50, 2, random_state=5).points)


def test_to_frame_has_points_and_string_labels():
    data = gaussian_mixture(2, 3, 3)
    frame = data.to_frame()
    assert np.array_equal(frame["x1", "x2", "x3"].to_numpy(), data.points)
    assert frame["truth"].to_list() == [f"group {label}" for label in data.labels]


def test_survey_groups_are_recoverable():
    data = survey(4, 400, 15)
    answers = data.frame.drop("respondent_id").to_numpy()
    assert answers.shape == (400, 15) and set(answers.ravel()) == {1, 2, 3, 4, 5}
    assert data.frame["respondent_id"].n_unique() == 400
    assert np.allclose(answers[data.labels == 0].mean(axis=0), data.opinions[0], atol=0.3)
    assert adjusted_rand_score(data.labels, KMeans(4, n_init=5, random_state=0).fit_predict(answers)) > 0.95


@pytest.mark.parametrize(
    ("generate", "message"),
    [
        (lambda: gaussian_mixture(5, 4, 2), "Each group needs a row"),
        (lambda: gaussian_mixture(0, 4, 2), "n_clusters must be a whole number of at least 1"),
        (lambda: gaussian_mixture(2, 4.5, 2), "n_points must be a whole number"),
        (lambda: gaussian_mixture(2, 10**12, 2), "fewer rows"),
        (lambda: gaussian_mixture(900, 1000, 4000), "fewer clusters"),
        (lambda: gaussian_mixture(2, 9, 2, separation=np.nan), "separation must be a number above 0"),
        (lambda: survey(random_state=-1), "random_state"),
    ],
)
def test_invalid_parameters_raise(generate, message):
    with pytest.raises(ValueError, match=message):
        generate()

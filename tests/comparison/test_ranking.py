import numpy as np
import pytest

import covey
from covey.comparison.ranking import rank_clusterings


def make_rings(rng, n=600):
    inner = np.arange(n) % 2
    angles, radii = rng.uniform(0, 2 * np.pi, n), 2 - inner + rng.normal(0, 0.08, n)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), inner


def label_sectors(points, count):
    return ((np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi) + 0.5) * count).astype(int) % count


def find_best_index(points, runs, weights=None):
    return int(rank_clusterings(points, weights, runs).scores.argmax())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_curved_clusters_outrank_any_number_of_sector_runs(rng):
    points, inner = make_rings(rng)
    sector_runs = [label_sectors(points + rng.normal(0, 0.02, points.shape), 3) for _ in range(12)]
    assert (
        find_best_index(points, [*sector_runs, inner * 4 + label_sectors(points, 4), 0 * inner, inner]) == 14
    )


@pytest.mark.parametrize("n_columns", [1, 2, 10])
def test_overlapping_blobs_outrank_one_cluster_and_a_shifted_boundary(rng, n_columns):
    points = rng.normal(size=(1500, n_columns))
    points[:750, 0] += 3.6
    runs = [np.zeros(1500, int), (points[:, 0] > 0.3).astype(int), (points[:, 0] > 1.8).astype(int)]
    assert find_best_index(points, runs) == 2


def test_few_rows_in_distant_clusters_outrank_one_cluster(rng):
    truth = np.arange(8) % 2
    assert (
        find_best_index(rng.normal(size=(8, 2)) + 20 * truth[:, None], [0 * truth, np.arange(8), truth]) == 2
    )


def test_run_that_misses_a_dip_ranks_lower(rng):
    truth = np.arange(600) % 3
    points = rng.normal(size=(600, 2)) + np.array([[0, 0], [6, 0], [60, 0]])[truth]
    assert find_best_index(points, [truth // 2, truth]) == 1


@pytest.mark.parametrize("kind", ["normal", "uniform", "rounded", "doubled"])
@pytest.mark.parametrize("n_columns", [2, 8])
def test_one_cluster_wins_where_there_is_no_structure(rng, kind, n_columns):
    normal = rng.normal(size=(800, n_columns))
    non_gaussian_samples = {"uniform": rng.uniform(-1, 1, normal.shape), "rounded": (2 * normal).round()}
    points = np.repeat(normal, 5, axis=0) if kind == "doubled" else non_gaussian_samples.get(kind, normal)
    ranking = rank_clusterings(
        points, None, [label_sectors(points, 2), label_sectors(points, 5), np.zeros(len(points), int)]
    )
    assert (ranking.scores.argmax(), ranking.has_structure) == (2, False)


def test_random_gaps_found_by_many_runs_are_not_structure(rng):
    points = rng.uniform(size=(1000, 2))
    partitions = [
        covey.cluster(points, "leiden", n_neighbors=k, resolution=r).labels for k in (5, 10) for r in (0.5, 2)
    ]
    assert find_best_index(points, [*partitions, np.zeros(1000, int)]) == 4


def test_noise_labels_earn_no_score(rng):
    truth = np.arange(900) % 3
    offsets = rng.normal(size=(900, 2))
    points = offsets + np.array([[0, 0], [5, 0], [2.5, 4.5]])[truth]
    runs = [np.where(np.hypot(*offsets.T) < radius, truth, -1) for radius in (0, 0.5, 1, 1.6, 99)]
    assert (np.diff(rank_clusterings(points, None, runs).scores) > 0).all()


def test_scores_are_invariant_to_duplicate_runs_and_row_order(rng):
    points, inner = make_rings(rng)
    runs, order = (
        [inner, label_sectors(points, 3), inner * 2 + label_sectors(points, 2)],
        rng.permutation(len(inner)),
    )
    scores = rank_clusterings(points, None, runs).scores
    assert rank_clusterings(points, None, [*runs, *[runs[1]] * 9]).scores[:3] == pytest.approx(scores)
    assert rank_clusterings(
        points[order] * 1e6, None, [labels[order] for labels in runs]
    ).scores == pytest.approx(scores)


def test_zero_weight_rows_do_not_fill_a_dip(rng):
    points = rng.uniform(-1, 1, (1500, 2))
    runs = [np.zeros(1500, int), (points[:, 0] > 0).astype(int)]
    assert (
        find_best_index(points, runs),
        find_best_index(points, runs, 1.0 * (abs(points[:, 0]) > 0.15)),
    ) == (0, 1)


@pytest.mark.parametrize("points", [[[0.0], [1.0]], [[3.0, 3.0]] * 5, [[0.0, 0.0]] * 20 + [[1.0, 0.0]] * 20])
def test_tiny_and_constant_data_get_finite_scores(points):
    n = len(points)
    assert np.isfinite(
        rank_clusterings(np.array(points), None, [np.arange(n), np.full(n, -1), np.zeros(n, int)]).scores
    ).all()

import numpy as np
import pytest

import covey
from covey.validation import ClusteredPoints, run_quick_validation, run_separation_test
from covey.validation.grading import NullModelTest, ValidationResult
from covey.validation.stability import compute_best_jaccard


def make_rng():
    return np.random.default_rng(1)


def make_blobs(n_rows=600, n_columns=2, distance=10.0):
    labels = np.arange(n_rows) % 3
    return make_rng().normal(size=(n_rows, n_columns)) + distance * np.outer(
        labels, np.ones(n_columns) / n_columns**0.5
    ), labels


def make_rings(n_rows=1000):
    angles, labels = make_rng().uniform(0, 2 * np.pi, n_rows), np.arange(n_rows) % 2
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return directions * (1 + labels[:, None]) + make_rng().normal(0, 0.05, (n_rows, 2)), labels


def compute_verdict(points, labels, weights=None):
    return run_quick_validation(
        ClusteredPoints(np.asarray(points, dtype=np.float64), labels, weights)
    ).verdict


def partition_by_kmeans(points, n_clusters=3):
    return np.array(covey.cluster(points, "kmeans", n_clusters=n_clusters).labels)


UNIMODAL_GENERATORS = {
    "correlated": lambda rng, n_columns: (
        rng.normal(size=(500, n_columns)) @ rng.normal(size=(n_columns, n_columns))
    ),
    "uniform": lambda rng, n_columns: rng.random((500, n_columns)),
    "skewed": lambda rng, n_columns: rng.lognormal(0, 0.7, (500, n_columns)),
    "heavy-tailed": lambda rng, n_columns: rng.standard_t(3, (500, n_columns)),
    "ratings": lambda rng, n_columns: rng.integers(1, 6, (2000, n_columns)) * 1.0,
    "logged counts": lambda rng, n_columns: np.log1p(rng.poisson(2, (2000, n_columns))),
    "copied": lambda rng, n_columns: rng.normal(size=(80, n_columns)).repeat(10, axis=0),
    "categories": lambda rng, n_columns: np.eye(3)[rng.integers(3, size=(800, n_columns + 2))].reshape(
        800, -1
    ),
}


@pytest.mark.parametrize("n_columns", [1, 3, 20])
@pytest.mark.parametrize("distribution", UNIMODAL_GENERATORS)
def test_partitions_of_unimodal_data_are_at_most_weak(distribution, n_columns):
    points = UNIMODAL_GENERATORS[distribution](make_rng(), n_columns)
    assert compute_verdict(points, partition_by_kmeans(points)) in ("none", "weak")


@pytest.mark.parametrize("n_clusters", [2, 3, 6])
def test_partitions_of_curved_or_skewed_data_have_no_distinct_shape(n_clusters):
    x, y, z = make_rng().normal(size=(3, 600))
    for columns in ([x, x**2 / 2 + 0.3 * y], np.exp([x, x + y, x + z]), [np.cos(9 * x), np.sin(9 * x)]):
        points = np.column_stack(columns) + make_rng().normal(0, 0.05, (600, len(columns)))
        assert not run_quick_validation(
            ClusteredPoints(points, partition_by_kmeans(points, n_clusters))
        ).is_shape_based


@pytest.mark.parametrize("seed", range(6))
def test_permuted_labels_get_no_credit_for_density_dips(seed):
    labels = np.arange(300) % 3
    points = make_rng().normal(size=(300, 2)) + 10 * np.eye(3)[labels, :2]
    assert compute_verdict(points, np.random.default_rng(seed).permutation(labels)) == "none"


def test_insignificant_dip_lowers_cluster_and_overall_grades():
    null_test = NullModelTest("separation", 0.17, 0.3, is_significant=False, has_structure=False)
    result = ValidationResult(np.ones(2), np.full(2, 0.17), np.array([1, 0]), null_test=null_test)
    assert (result.verdict, result.cluster_grades.tolist()) == ("none", [0, 0])


@pytest.mark.parametrize(("n_rows", "n_columns"), [(600, 1), (600, 2), (45, 2), (300, 400)])
def test_separated_blobs_are_strong(n_rows, n_columns):
    assert compute_verdict(*make_blobs(n_rows, n_columns, 14)) == "strong"


def test_nested_rings_are_strong_and_their_arcs_are_not():
    points, labels = make_rings()
    assert compute_verdict(points, labels) == "strong"
    assert compute_verdict(points, partition_by_kmeans(points, 2)) in ("none", "weak")
    assert compute_verdict(points[labels == 1], partition_by_kmeans(points[labels == 1], 4)) == "none"


@pytest.mark.parametrize("n_outliers", [0, 15])
@pytest.mark.parametrize("n_clusters", [2, 3])
def test_random_gaps_and_outliers_do_not_separate_arcs_of_a_circle(n_clusters, n_outliers):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        angles = rng.uniform(0, 2 * np.pi, 600)
        points = np.vstack(
            [np.column_stack([np.cos(angles), np.sin(angles)]), rng.normal(size=(n_outliers, 2))]
        )
        assert (
            run_quick_validation(
                ClusteredPoints(points, partition_by_kmeans(points, n_clusters))
            ).separation.max()
            < 0.5
        )


def test_members_inside_a_distant_cluster_do_not_hide_the_adjacent_one():
    points = make_rng().random((900, 2)) * [0.15, 1] + np.repeat([[0, 0], [5, 0]], [600, 300], axis=0)
    labels = np.where(points[:, 0] > 2, 2, points[:, 1] > 0.8)
    labels[-8:] = 1
    assert run_separation_test(ClusteredPoints(points, labels)).separation[1] < 0.2


def test_separation_rises_with_the_distance():
    result = [
        run_quick_validation(ClusteredPoints(*make_blobs(distance=distance))).mean_separation
        for distance in (2, 4.5, 6, 12)
    ]
    assert result[0] < 0.01 < result[1] < result[2] < result[3]


def test_noise_labels_along_a_boundary_create_no_dip():
    points = make_rng().random((1500, 2))
    labels = np.where(abs(points[:, 0] - 0.5) < 0.15, -1, points[:, 0] > 0.5)
    assert compute_verdict(points, labels) == "none"
    assert compute_verdict(points, labels.clip(0), (labels >= 0) * 1.0) == "strong"


def test_discriminant_does_not_overfit_in_high_dimensions():
    assert compute_verdict(make_rng().normal(size=(40, 12)), np.arange(40) % 2) == "none"


def test_correlated_categories_are_clusters_and_a_single_column_is_not():
    labels, rng = np.arange(600) % 3, make_rng()
    answers = np.where(rng.random((600, 8)) < 0.8, labels[:, None], rng.integers(3, size=(600, 8)))
    assert compute_verdict(np.eye(3)[answers].reshape(600, -1), labels) == "strong"
    assert (
        compute_verdict(np.column_stack([rng.normal(size=(600, 2)), 9 * (labels > 0)]), labels.clip(0, 1))
        == "none"
    )


def test_separation_is_invariant_to_row_order_scale_and_an_outlier():
    points, labels = make_blobs(distance=5)
    expected, order = (
        run_separation_test(ClusteredPoints(points, labels)).separation,
        make_rng().permutation(600),
    )
    assert (run_separation_test(ClusteredPoints(points[order], labels[order])).separation == expected).all()
    assert run_separation_test(ClusteredPoints(1e-30 * points, labels)).separation == pytest.approx(
        expected, abs=1e-6
    )
    points, labels = make_blobs()
    points[0] = 1e12
    assert compute_verdict(points, labels) == "strong"


def test_rare_cluster_is_distinguished_from_a_tail_in_large_data():
    points = make_rng().normal(size=(300_000, 2))
    assert compute_verdict(points, (points[:, 0] > 3.4).astype(np.int64)) == "none"
    points[:100] += 15
    assert compute_verdict(points, (np.arange(300_000) < 100).astype(np.int64)) == "strong"


def test_cluster_does_not_get_its_rare_neighbors_dip_against_a_third_cluster():
    points = make_rng().normal(size=(200_000, 2))
    points[:300] += 15
    labels = np.zeros(200_000, dtype=np.int64)
    labels[:300] = 1 + (points[:300, 0] > 15)
    assert run_quick_validation(ClusteredPoints(points, labels)).cluster_grades.tolist() == [3, 0, 0]


def test_cluster_is_graded_by_its_shallowest_boundary():
    points, labels = make_blobs(900)
    labels[(labels == 2) & (points[:, 0] > points[:, 1])] = 3
    result = run_separation_test(ClusteredPoints(points, labels))
    assert result.cluster_grades.tolist() == [3, 3, 0, 0]
    assert result.neighbors[2:].tolist() == [3, 2]
    assert result.verdict == "moderate"


def test_best_jaccard_matches_brute_force():
    labels, other_labels = make_rng().integers(-1, 4, (2, 200))
    clusters = [set(np.flatnonzero(labels == cluster)) for cluster in range(4)]
    other_clusters = [set(np.flatnonzero((other_labels == cluster) & (labels >= 0))) for cluster in range(4)]
    assert compute_best_jaccard(labels, other_labels, 4) == pytest.approx(
        [max(len(a & b) / len(a | b) for b in other_clusters) for a in clusters]
    )

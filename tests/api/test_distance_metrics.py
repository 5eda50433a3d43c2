"""Every distance metric, from the input rows through preprocessing to prediction."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import covey
from covey.cli import main
from covey.methods import registry
from covey.methods.core import FitResult, Method, NearestNeighborPredictor
from covey.preprocessing.fitting import fit_preprocessor
from covey.spatial.distances import EARTH_RADIUS_KM, METRICS, Distance, PairwiseDistances
from covey.stats.sample import Sample

MIXING_MATRIX = [[1, 2, 0], [0, 1, 0], [0, 5, 30]]
ROWS, NEW_ROWS = np.split(np.random.default_rng(0).normal(size=(65, 3)) @ MIXING_MATRIX, [40])
DISTANCE_MATRIX = cdist(ROWS, ROWS)
SCIPY_OPTIONS = {
    "euclidean": {"metric": "euclidean"},
    "manhattan": {"metric": "cityblock"},
    "chebyshev": {"metric": "chebyshev"},
    "minkowski": {"metric": "minkowski", "p": 3},
    "mahalanobis": {"metric": "mahalanobis", "VI": np.linalg.inv(np.cov(ROWS.T))},
    "cosine": {"metric": "cosine"},
}


@dataclass(frozen=True)
class NoParams:
    pass


def fit_singletons(sample, params):
    labels, confidence = np.arange(len(sample.weights)), np.ones(len(sample.weights))
    return FitResult(
        labels,
        confidence,
        NearestNeighborPredictor.from_sample(sample, labels, confidence, confidence * np.inf),
    )


@pytest.fixture(autouse=True)
def register_singleton_method(monkeypatch):
    method = Method("singletons", "", NoParams, fit_singletons, "", "", "", metrics=METRICS)
    monkeypatch.setattr(registry, "_REGISTERED_METHODS", [*registry._REGISTERED_METHODS, method])


def compute_preprocessed_distances(data, **options):
    preprocessor, prepared = fit_preprocessor(data, **options)
    return preprocessor.distance.to_metric(
        PairwiseDistances(prepared.points, preprocessor.distance)(slice(None))
    )


@pytest.mark.parametrize("metric", SCIPY_OPTIONS)
def test_distances_match_scipy_and_predict_uses_nearest_row(metric, tmp_path):
    options = {"metric": metric, "p": SCIPY_OPTIONS[metric].get("p")}
    np.testing.assert_allclose(
        compute_preprocessed_distances(ROWS, **options), cdist(ROWS, ROWS, **SCIPY_OPTIONS[metric]), atol=1e-9
    )
    result = covey.cluster(ROWS, "singletons", **options)
    result.save(tmp_path / "saved", keep_rows=True)
    expected = result.labels[cdist(NEW_ROWS, ROWS, **SCIPY_OPTIONS[metric]).argmin(axis=1)]
    for model in (result, covey.load(tmp_path / "saved")):
        np.testing.assert_array_equal(model.predict(NEW_ROWS), expected)


def test_great_circle_distances_match_haversine():
    locations = np.random.default_rng(1).uniform(-80, 80, (30, 2))
    expected = EARTH_RADIUS_KM * haversine_distances(np.radians(locations))
    np.testing.assert_allclose(
        compute_preprocessed_distances(locations, metric="great-circle"), expected, atol=1e-6
    )


def test_mahalanobis_ignores_scale_and_singular_directions_and_keeps_center_units():
    degenerate_rows = np.column_stack([ROWS * [1e-9, 1, 1e9], ROWS[:, 1], np.full(40, 7)])
    expected = cdist(ROWS, ROWS, **SCIPY_OPTIONS["mahalanobis"])
    np.testing.assert_allclose(
        compute_preprocessed_distances(degenerate_rows, metric="mahalanobis"), expected, atol=1e-9
    )
    center = covey.cluster(degenerate_rows, "kmeans", n_clusters=1, metric="mahalanobis").centers[0]
    np.testing.assert_allclose(center, degenerate_rows.mean(axis=0))


def test_gower_combines_numeric_and_categorical_columns():
    rng = np.random.default_rng(2)
    color, member = rng.choice(["red", "green", "blue"], 40), rng.choice(["yes", "no"], 40)
    table = pl.DataFrame({"age": ROWS[:, 0], "pay": ROWS[:, 2], "color": color, "member": member})
    numbers = ROWS[:, [0, 2]] / np.ptp(ROWS[:, [0, 2]], axis=0)
    total = cdist(numbers, numbers, "cityblock") + (color[:, None] != color) + (member[:, None] != member)
    np.testing.assert_allclose(compute_preprocessed_distances(table, metric="gower"), total / 4, atol=1e-12)


def test_wide_data_is_not_reduced_under_non_euclidean_metric():
    wide = np.random.default_rng(3).normal(size=(20, 150))
    expected = cdist(wide, wide, "cityblock")
    for data in (csr_array(wide), pl.DataFrame(wide)):
        np.testing.assert_allclose(compute_preprocessed_distances(data, metric="manhattan"), expected)


def test_precomputed_sample_is_order_invariant_and_weights_equal_repeats():
    rng = np.random.default_rng(4)
    weights = rng.integers(0, 3, 40)
    repeated_indices = rng.permutation(np.repeat(np.arange(40), weights))
    weighted = Sample.from_rows(DISTANCE_MATRIX, weights.astype(float), Distance("precomputed"))
    repeated = Sample.from_rows(
        DISTANCE_MATRIX[np.ix_(repeated_indices, repeated_indices)], None, Distance("precomputed")
    )
    np.testing.assert_array_equal(weighted.points, repeated.points)
    np.testing.assert_array_equal(weighted.weights, repeated.weights)
    np.testing.assert_array_equal(weighted.point_of_row[repeated_indices], repeated.point_of_row)


def test_precomputed_predict_takes_distances_to_fitted_rows(tmp_path):
    distances = DISTANCE_MATRIX.copy()
    distances.flags.writeable = False
    result = covey.cluster(distances, "singletons", metric="precomputed", sample_weight=np.arange(40) < 39)
    assert result.labels[39] == result.labels[DISTANCE_MATRIX[39, :39].argmin()]
    result.save(tmp_path / "saved")
    new_distances = cdist(NEW_ROWS, ROWS)
    for model in (result, covey.load(tmp_path / "saved")):
        np.testing.assert_array_equal(
            model.predict(new_distances), result.labels[new_distances[:, :39].argmin(axis=1)]
        )


def test_triangular_distance_table_is_symmetrized(tmp_path):
    lines = ["town,a,b,c,d", "a,,,,", "b,1,,,", "c,5,4,,", "d,7,6,2,"]
    (path := tmp_path / "towns.csv").write_text("\n".join(lines))
    coordinates = np.array([[0.0], [1], [5], [7]])
    np.testing.assert_array_equal(
        compute_preprocessed_distances(path, metric="precomputed"), cdist(coordinates, coordinates)
    )
    assert "4 clusters" in repr(covey.cluster(path, "singletons", metric="precomputed"))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (ROWS**2, "square matrix"),
        (-DISTANCE_MATRIX, "cannot be negative"),
        (np.exp(-DISTANCE_MATRIX), "similarities"),
        (np.triu(DISTANCE_MATRIX), "symmetric"),
        (np.where(DISTANCE_MATRIX.max() == DISTANCE_MATRIX, np.nan, DISTANCE_MATRIX), "is missing"),
        (csr_array(DISTANCE_MATRIX), "requires a dense matrix"),
    ],
)
def test_invalid_distance_matrix_is_rejected(matrix, message):
    with pytest.raises(covey.InputError, match=message):
        covey.cluster(matrix, "singletons", metric="precomputed")


def test_unsupported_option_is_rejected_before_reading(capsys):
    with pytest.raises(covey.InputError, match='kmeans cannot use metric="manhattan"'):
        covey.cluster("absent.csv", "kmeans", metric="manhattan")
    assert main(["cluster", "absent.csv", "--method", "kmeans", "--memberships", "--json"]) == 2
    assert "gives no memberships" in capsys.readouterr().err

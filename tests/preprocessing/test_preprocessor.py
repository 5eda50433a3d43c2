import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances, haversine_distances

import covey
from covey.exceptions import InputError
from covey.preprocessing.fitting import fit_preprocessor
from covey.preprocessing.preprocessor import Preprocessor

ROW_COUNT = 1500
GROUPS = np.arange(ROW_COUNT) % 3
CENTERS = 12 * np.array([[0, 0, 0, 0], [1, 1, -1, 2], [-1, 2, 1, 1]])


def generate_inputs():
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(ROW_COUNT, 4)) + CENTERS[GROUPS]
    incomplete = np.where(rng.random(blobs.shape) < 0.1, np.nan, blobs)
    counts = rng.poisson(rng.gamma(0.2, 0.5, size=(3, 150))[GROUPS] * rng.uniform(1, 8, size=(ROW_COUNT, 1)))
    locations = {"Longitude": rng.uniform(170, 190, ROW_COUNT), "Latitude": rng.uniform(-60, 60, ROW_COUNT)}
    mixed = pl.DataFrame(
        {
            "secret": [f"person {number}" for number in range(ROW_COUNT)],
            "size": incomplete[:, 0].round(1),
            "spend": rng.lognormal(3, 1, ROW_COUNT),
            "agrees": rng.choice(["Disagree", "Neutral", "Agree"], ROW_COUNT),
            "kind": rng.choice(["a", "b", "c"], ROW_COUNT),
        }
    )
    wide = rng.normal(size=(ROW_COUNT, 120)) + GROUPS[:, None]
    return blobs, incomplete, counts, locations, mixed, wide


BLOBS, INCOMPLETE, COUNTS, LOCATIONS, MIXED, WIDE = generate_inputs()
CASES = {
    "array": (BLOBS, {}),
    "array with missing values": (INCOMPLETE.round(), {}),
    "part of an array": (BLOBS, {"columns": [3, 1], "scale": "standard"}),
    "cosine": (INCOMPLETE, {"metric": "cosine"}),
    "table": (MIXED, {}),
    "categories": (MIXED, {"columns": ["kind", "size"]}),
    "locations": (pl.DataFrame(LOCATIONS), {}),
    "locations and more": (MIXED.with_columns(**LOCATIONS), {"columns": ["spend", *LOCATIONS]}),
    "sparse": (sparse.csr_array(COUNTS), {}),
    "wide counts": (pl.DataFrame(COUNTS), {}),
    "wide": (pl.DataFrame(WIDE), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_points_are_bit_identical_for_any_row_order(case):
    data, options = CASES[case]
    order = np.random.default_rng(1).permutation(ROW_COUNT)
    (_, first), (_, shuffled) = fit_preprocessor(data, **options), fit_preprocessor(data[order], **options)
    assert first.points.flags.c_contiguous and np.isfinite(first.points).all()
    assert np.array_equal(first.usable_mask[order], shuffled.usable_mask)
    assert np.array_equal(
        first.points[(np.cumsum(first.usable_mask) - 1)[order[shuffled.usable_mask]]], shuffled.points
    )


@pytest.mark.parametrize("case", CASES)
def test_loaded_preprocessor_reproduces_fitted_points(case):
    data, options = CASES[case]
    preprocessor, prepared = fit_preprocessor(data, **options)
    settings, arrays = preprocessor.to_serialized()
    assert "person" not in json.dumps(settings, allow_nan=False)
    loaded = Preprocessor.from_serialized(json.loads(json.dumps(settings, sort_keys=True)), arrays)
    new_rows = data[:40].select(data.columns[::-1]) if isinstance(data, pl.DataFrame) else data[:40]
    transformed = loaded.transform(new_rows)
    np.testing.assert_allclose(transformed.points, prepared.points[: len(transformed.points)], atol=1e-12)
    assert len(loaded.feature_names) == transformed.points.shape[1]
    assert loaded.to_original_units(transformed.points).shape[1] == len(loaded.original_feature_names)
    assert list(map(str, loaded.notes)) == list(map(str, preprocessor.notes))
    assert loaded.excluded_columns == preprocessor.excluded_columns


def test_damaged_state_is_rejected():
    settings, arrays = fit_preprocessor(MIXED)[0].to_serialized()
    damaged = [({**settings, key: [3]}, arrays) for key in settings if key != "holds_rows"]
    damaged += [(settings, {**arrays, key: np.zeros(7)}) for key in arrays]
    damaged += [({}, arrays), (settings, {}), (settings, {**arrays, "scales": 0 * arrays["scales"]})]
    for state in damaged:
        with pytest.raises(InputError, match="damaged"):
            Preprocessor.from_serialized(*state)


def test_complete_array_is_neither_copied_nor_stored():
    preprocessor, prepared = fit_preprocessor(BLOBS)
    assert prepared.points is BLOBS
    assert not preprocessor.has_training_rows and not preprocessor.notes
    assert not np.isin(preprocessor.imputation_neighbors, BLOBS).any()


def test_npy_file_is_not_scaled(tmp_path):
    np.save(tmp_path / "points.npy", BLOBS * [1, 1000, 1, 1])
    assert np.array_equal(fit_preprocessor(tmp_path / "points.npy")[1].points, BLOBS * [1, 1000, 1, 1])


def test_to_original_units_inverts_preprocessing():
    table = MIXED.with_columns(**LOCATIONS).drop_nans("size")
    preprocessor, prepared = fit_preprocessor(table, columns=["spend", "size", *LOCATIONS, "kind"])
    expected = table.with_columns((pl.col("kind") == kind).alias(f"kind={kind}") for kind in "abc")
    np.testing.assert_allclose(
        preprocessor.to_original_units(prepared.points),
        expected[preprocessor.original_feature_names].to_numpy(),
        atol=1e-9,
    )


@pytest.mark.parametrize("fitted", [INCOMPLETE, BLOBS])
def test_imputed_row_stays_in_its_cluster(fitted):
    incomplete = INCOMPLETE.copy()
    incomplete[7] = np.nan
    original = incomplete.copy()
    prepared = fit_preprocessor(fitted)[0].transform(incomplete)
    assert np.array_equal(incomplete, original, equal_nan=True)
    assert not prepared.usable_mask[7]
    assert np.mean(np.abs(prepared.points - BLOBS[prepared.usable_mask]).max(axis=1) > 5) < 0.003
    assert np.array_equal(prepared.fit_mask, np.isnan(incomplete).sum(axis=1)[prepared.usable_mask] < 2)


def test_cluster_with_a_missing_column_is_fitted():
    points = BLOBS[:, :2].copy()
    points[GROUPS == 2, 1] = np.nan
    points[:30:3, 1] = np.nan
    fit_mask = fit_preprocessor(points)[1].fit_mask
    assert fit_mask[GROUPS == 2].all() and not fit_mask[:30:3].any()


def test_new_rows_are_validated_and_unseen_levels_encode_as_zero():
    preprocessor, _ = fit_preprocessor(MIXED, columns=["kind", "size"])
    points = preprocessor.transform(pd.DataFrame({"Size": [1.0, 1.0], "kind": [" B", "new"]})).points
    assert (points[:, 1:] > 0).tolist() == [[False, True, False], [False, False, False]]
    with pytest.raises(InputError, match="is missing 'size'"):
        preprocessor.transform(MIXED.drop("size"))
    with pytest.raises(InputError, match="row 1 has 'big'"):
        preprocessor.transform(pd.DataFrame({"size": ["big"], "kind": ["a"]}))
    with pytest.raises(InputError, match="Expected 4 columns"):
        fit_preprocessor(BLOBS)[0].transform(BLOBS[:, :3])


def test_location_distances_are_km_across_the_date_line():
    preprocessor, prepared = fit_preprocessor(pl.DataFrame({**LOCATIONS, "depth": BLOBS[:, 0]}))
    assert preprocessor.metric == "haversine" and "depth" in preprocessor.excluded_columns
    angles = np.radians(np.column_stack([LOCATIONS["Latitude"], LOCATIONS["Longitude"]]))
    distances_km = 6371.0088 * haversine_distances(angles[:1], angles[1:20])[0]
    chords = np.linalg.norm(prepared.points[1:20] - prepared.points[0], axis=1)
    np.testing.assert_allclose([preprocessor.to_metric_distance(chord) for chord in chords], distances_km)
    np.testing.assert_allclose(
        [preprocessor.to_feature_distance(distance) for distance in distances_km], chords
    )
    wrapped = pl.DataFrame({**LOCATIONS, "Longitude": (LOCATIONS["Longitude"] + 180) % 360 - 180})
    np.testing.assert_allclose(preprocessor.transform(wrapped).points, prepared.points, atol=1e-6)


def test_cosine_excludes_and_reports_zero_rows():
    rows = BLOBS[:50].copy()
    rows[[3, 9]] = 0
    preprocessor, prepared = fit_preprocessor(rows, metric="cosine")
    assert np.flatnonzero(~prepared.usable_mask).tolist() == [3, 9]
    assert "3 and 9" in str(preprocessor.notes[-1])
    chord = np.linalg.norm(prepared.points[0] - prepared.points[1])
    assert preprocessor.to_metric_distance(chord) == pytest.approx(cosine_distances(rows[:2])[0, 1])


@pytest.mark.parametrize("case", ["sparse", "wide counts", "wide"])
def test_pca_of_wide_data_preserves_clusters(case):
    preprocessor, prepared = fit_preprocessor(CASES[case][0])
    assert prepared.points.shape[1] < 25
    assert "principal components" in str(preprocessor.notes[-1])
    labels = KMeans(3, n_init=3, random_state=0).fit_predict(prepared.points)
    assert adjusted_rand_score(GROUPS[prepared.usable_mask], labels) > 0.95


def test_vector_preprocessing_peak_memory_is_bounded():
    vectors = np.random.default_rng(0).normal(size=(4000, 384)).astype(np.float32)
    table = pl.DataFrame({"text": ["a", "b"] * 2000, "embedding": vectors})
    for data in (vectors, table):
        fit_preprocessor(data, metric="cosine")  # loads the kernels
        tracemalloc.start()
        points = fit_preprocessor(data, metric="cosine")[1].points
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_allclose(points, vectors / np.linalg.norm(vectors, axis=1)[:, None], rtol=1e-5)
        assert peak < 2.5 * points.nbytes


def test_infinite_vector_element_is_reported():
    vectors = np.ones((3, 20))
    vectors[1, 7] = np.inf
    with pytest.raises(InputError, match=r"Row 2, column 'embedding\[7\]' contains an infinite"):
        fit_preprocessor(pl.DataFrame({"embedding": vectors}))


def test_new_rows_get_the_same_labels_without_their_text():
    frame = pl.DataFrame(
        {"note": ["1,5", "2,5"] * 10, "mass": np.arange(20.0) ** 2, "size": np.arange(20) % 7}
    )
    result = covey.cluster(frame, "kmeans", n_clusters=3, columns=["size", "mass"])
    for new_rows in (frame, frame.to_pandas(), frame.rename(str.upper), frame.cast(pl.String)):
        np.testing.assert_array_equal(result.predict(new_rows), result.labels)


@pytest.mark.parametrize("length", [16, 40])
def test_new_vectors_of_another_length_are_rejected(length):
    rng = np.random.default_rng(0)
    preprocessor, _ = fit_preprocessor(pl.DataFrame({"embedding": rng.normal(size=(30, 20))}))
    with pytest.raises(InputError, match=f"have length {length}; expected 20"):
        preprocessor.transform(pl.DataFrame({"embedding": rng.normal(size=(5, length))}))


def test_saved_keys_are_stable():
    settings, arrays = fit_preprocessor(MIXED, reduce="pca:2")[0].to_serialized()
    assert set(settings) == {
        *("metric", "minkowski_p", "array_width", "numbers", "levels", "place", "place_scale"),
        *("least_longitude", "categories", "left_out", "holds_rows", "marks", "notes", "units", "reduction"),
        *("periods", "units_per_degree", "column_weights", "role_evidence", "doubtful_columns"),
    }
    assert set(arrays) == {
        *("knees", "shifts", "scales", "gap_codes", "decimals", "far_codes", "donors"),
        *("reduction_mean", "reduction_axes", "reduction_variances"),
    }

"""The kinds of input that docs/recipes.md describes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covey
from covey.preprocessing.fitting import fit_preprocessor

GROUPS = np.arange(300) % 3
TEXTS = [f"{['late', 'broken', 'dear'][group]} parcel {index}" for index, group in enumerate(GROUPS)]


def generate_vectors_and_customers():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 120))[GROUPS] + 0.3 * rng.normal(size=(300, 120))
    customers = {
        "age": rng.normal(30 + 20 * GROUPS, 3).round(),
        "spend": rng.normal(100 + 400 * GROUPS, 30),
        "rating": np.clip(rng.normal(2 + GROUPS, 0.7).round(), 1, 5),
    }
    return vectors, pl.DataFrame(customers)


VECTORS, CUSTOMERS = generate_vectors_and_customers()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fit_three_clusters(data, **options):
    return covey.cluster(data, "kmeans", n_clusters=3, **options)


@pytest.mark.parametrize(
    ("column", "sentinel"), [("age", -999), ("age", 9999), ("rating", -9), ("rating", 99)]
)
def test_sentinel_in_new_rows_is_treated_as_missing(column, sentinel, tmp_path):
    result = fit_three_clusters(CUSTOMERS)
    result.save(tmp_path / "a.covey")
    with_sentinel = CUSTOMERS.with_columns(pl.lit(sentinel, pl.Float64).alias(column))
    with_null = CUSTOMERS.with_columns(pl.lit(None, pl.Float64).alias(column))
    for model in (result, covey.load(tmp_path / "a.covey")):
        for new_rows in (with_sentinel, with_sentinel.to_numpy()):
            assert np.array_equal(model.assign(new_rows).confidence, model.assign(with_null).confidence)
    assert np.mean(result.predict(with_sentinel) == result.labels) > 0.95


@pytest.mark.parametrize(("columns", "age"), [(None, 99), (None, -500), (["age", "spend"], -999)])
def test_other_extreme_values_in_new_rows_are_not_imputed(columns, age):
    preprocessor = fit_preprocessor(CUSTOMERS, columns=columns)[0]
    assert not preprocessor.transform(CUSTOMERS.with_columns(age=age)).imputed_mask.any()


def test_log_transform_keeps_small_counts_evenly_spaced(rng):
    orders = np.ceil(rng.lognormal(0.7, 1, 1000))
    table = pl.DataFrame({"orders": orders, "spend": orders * rng.lognormal(3, 0.6, 1000)})
    preprocessor, prepared = fit_preprocessor(table)
    steps = np.diff(np.unique(prepared.points[:, 0]))
    assert preprocessor.feature_names[0] == "log orders" and steps[0] < 1.2 * steps[1]


def make_tickets(input_type, directory):
    vectors = [None, *VECTORS[1:].tolist()]
    frame = pl.DataFrame(
        {
            "id": range(300),
            "text": TEXTS,
            "stars": np.random.default_rng(1).normal(size=300),
            "embedding": vectors,
        }
    )
    if input_type == "pandas":
        return pd.DataFrame(frame.to_dict(as_series=False) | {"embedding": [None, *VECTORS[1:]]})
    if input_type == "csv":
        frame.with_columns(embedding=pl.Series([None, *map(str, vectors[1:])])).write_csv(directory / "t.csv")
        return directory / "t.csv"
    return frame.cast({"embedding": pl.Array(pl.Float32, 120)}) if input_type == "array" else frame


@pytest.mark.parametrize("columns", [None, "embedding"])
@pytest.mark.parametrize("input_type", ["list", "array", "pandas", "csv"])
def test_vector_column_is_clustered_and_texts_are_quoted(input_type, columns, tmp_path):
    data = make_tickets(input_type, tmp_path)
    result = fit_three_clusters(data, metric="cosine", columns=columns)
    assert result.labels[0] == -1 and covey.metrics.adjusted_rand(GROUPS[1:], result.labels[1:]) == 1
    assert 'Such as "late parcel' in str(result) and "Used 120 columns: embedding[0] to" in str(result)
    assert list(result.to_frame().columns) == ["id", "text", "stars", "embedding", "cluster", "confidence"]
    result.save(tmp_path / "a.covey")
    assert np.array_equal(covey.load(tmp_path / "a.covey").predict(data), result.labels)


def test_excluded_vectors_and_ragged_lists_are_not_features(tmp_path):
    assert fit_three_clusters(make_tickets("list", tmp_path), exclude="embedding").columns == ("stars",)
    ragged = pl.Series([[0.5] * (20 + index % 2) for index in range(300)])
    assert fit_three_clusters(CUSTOMERS.with_columns(readings=ragged)).columns == tuple(CUSTOMERS.columns)


def test_embedding_array_is_described_by_central_rows():
    result = fit_three_clusters(VECTORS, metric="cosine")
    cosines = (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)) @ result.centers[0]
    assert f"Such as row {cosines.argmax()}, " in str(result) and "cosine distance" in str(result)


def test_location_cluster_is_described_by_center_and_radius(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False).repeat(3)
    degrees = np.array([0.1, 0.2, 5])[GROUPS] / 111.195  # of rings with these radii in km
    locations = {
        "lon": np.array([10, 20, 180])[GROUPS] + degrees * np.cos(angles),
        "lat": degrees * np.sin(angles),
    }
    locations["lon"] = (locations["lon"] + 180) % 360 - 180
    result = fit_three_clusters(pl.DataFrame(locations))
    assert "lat around 0.0000, lon around 10.0000, half within 100 m." in str(result)
    assert "180.0000, half within 5 km." in str(result)
    result.save(tmp_path / "a.covey")
    assert str(covey.load(tmp_path / "a.covey")) == str(result)


def test_columns_with_shared_values_are_suggested_as_edges(rng):
    senders, recipients = (
        pl.Series([f"user{index}" for index in rng.integers(200, size=300)]) for _ in range(2)
    )
    mail = pl.DataFrame({"Author": senders, "Reader": recipients})
    with pytest.raises(ValueError, match='give edges="Author,Reader"'):
        covey.cluster(mail)
    assert 'edges="Author,Reader"' in str(fit_three_clusters(mail.hstack(CUSTOMERS)))
    assert "edges=" not in str(fit_three_clusters(mail.with_columns(Reader="Author").hstack(CUSTOMERS)))


def test_image_input_error_suggests_reshape(tmp_path):
    (tmp_path / "photo.JPG").write_bytes(b"\xff\xd8\xff")
    for image in (tmp_path / "photo.JPG", np.zeros((4, 5, 3))):
        with pytest.raises(ValueError, match=r"image\.reshape\(-1"):
            covey.cluster(image)


def test_color_channels_are_not_scaled(rng):
    pixels = {
        "Red": rng.lognormal(3, 1, 300),
        "Green": rng.normal(99, 9, 300),
        "Blue": rng.normal(99, 40, 300),
    }
    assert fit_preprocessor(pl.DataFrame(pixels))[0].is_identity


def test_estimator_accepts_scipy_and_callable_metrics():
    assert covey.DBSCAN(0.4, metric="jaccard").fit(VECTORS > 0).n_clusters_ == 3
    estimator = covey.DBSCAN(1, min_samples=2, metric=lambda a, b: abs(a - b)[0] % 10)
    assert estimator.fit([[0], [10], [5]]).labels_[1] == 0


def test_empty_row_needs_no_weight():
    weighted = CUSTOMERS.with_columns(people=2.0)
    labels = fit_three_clusters(pl.concat([weighted, weighted.clear(1)]), sample_weight="people").labels
    assert labels.tolist() == [*fit_three_clusters(weighted, sample_weight="people").labels, -1]

"""Dask input. A small sample size makes a few thousand rows take the out-of-core code path."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import covey
from covey.out_of_core import PartitionedData, sampling, weighted_quantiles


def generate_blobs(size=9000, n_clusters=5, n_features=3, spread=1.6, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(0, spread, (size, n_features))
        + rng.uniform(-9, 9, (n_clusters, n_features))[np.arange(size) % n_clusters]
    )


def generate_customers(size=9000):
    rng, points = np.random.default_rng(1), generate_blobs(size, 3, spread=1)
    return pd.DataFrame(
        {
            "visit": np.arange(size) * 10**6,
            "age": points[:, 0] * 3 + 40,
            "income": np.exp(rng.normal(10, 1, size)),
            "height": points[:, 2] / 50 + 1.7,
            "town": rng.choice(["Ash", "Birch", "Cedar"], size),
        }
    )


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_ROWS", 4500)


def assert_same_result(actual, expected, rtol=1e-9):
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_allclose(actual.centers, expected.centers, rtol=rtol, atol=rtol)
    np.testing.assert_allclose(actual.confidence, expected.confidence, atol=rtol * 100)
    assert actual.n_clusters == expected.n_clusters


EDGE_CASES = {
    "overlapping": lambda: generate_blobs(),
    "no groups": lambda: np.random.default_rng(0).random((9000, 2)),
    "offset": lambda: generate_blobs() + 1.7e9,
    "tied first column": lambda: np.column_stack([np.arange(9000) % 2, generate_blobs()]),
    "few distinct rows": lambda: generate_blobs().round()[:, :2],
    "half copies of one row": lambda: np.vstack([generate_blobs(6000), np.ones((5000, 3))]),
    "three outliers": lambda: np.vstack([generate_blobs(), [[900, 0, 0], [0, 900, 0], [0, 0, 900]]]),
    "sorted": lambda: np.sort(generate_blobs(), axis=0),
    "fewer rows than clusters": lambda: np.eye(3)[np.arange(9000) % 3],
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_kmeans_matches_in_memory_result(name):
    points = EDGE_CASES[name]()
    expected = covey.cluster(points, "kmeans", n_clusters=9)
    actual = covey.cluster(da.from_array(points, chunks=(3100, -1)), "kmeans", n_clusters=9)
    if name == "offset":  # centers are rounded to 2e-7 there
        assert np.mean(actual.labels == expected.labels) > 0.999
    else:
        assert_same_result(actual, expected)
        assert actual.facts == pytest.approx(expected.facts)
    assert "Fitted on all rows" in str(actual) and f"{len(points):,} rows" in str(actual)


@pytest.mark.parametrize(
    "params", [{}, {"n_clusters": 4, "n_init": 2, "random_state": 3}, {"init": np.eye(3) * [1, 2, 999]}]
)
def test_kmeans_matches_in_memory_result_for_other_parameters(params):
    points = generate_blobs(13_000)
    actual = covey.cluster(da.from_array(points, chunks=7000), "kmeans", **params)
    assert_same_result(actual, covey.cluster(points, "kmeans", **params))


@pytest.mark.parametrize(
    "params",
    [
        {"n_clusters": 6, "covariance_type": covariance_type}
        for covariance_type in ("full", "tied", "diag", "spherical")
    ]
    + [{"means_init": np.eye(3)}],
)
def test_gmm_matches_in_memory_result(params):
    points = generate_blobs()
    actual = covey.cluster(da.from_array(points, chunks=(5000, 2)), "gmm", reg_covar=1e-6, **params)
    expected = covey.cluster(points, "gmm", reg_covar=1e-6, **params)
    assert_same_result(actual, expected)
    np.testing.assert_allclose(actual.memberships, expected.memberships, atol=1e-8)
    assert actual.facts["bic"] == pytest.approx(expected.facts["bic"])


def test_gmm_selects_n_components_on_the_sample():
    points = generate_blobs(spread=0.5)
    assert_same_result(
        covey.cluster(da.from_array(points, chunks=5000), "gmm"), covey.cluster(points, "gmm"), 1e-3
    )


def test_weighted_kmeans_matches_in_memory_result():
    points, weights = (
        generate_blobs(),
        np.random.default_rng(0).integers(0, 4, 9000) * (np.arange(9000) >= 1000),
    )
    chunked = da.from_array(points, chunks=((1000, 0, 8000), 3))
    actual = covey.cluster(chunked, "kmeans", n_clusters=7, sample_weight=weights)
    assert_same_result(actual, covey.cluster(points, "kmeans", n_clusters=7, sample_weight=weights))


@pytest.mark.parametrize("options", [{}, {"scale": "minmax"}, {"scale": "log", "sample_weight": "age"}])
def test_dask_frame_is_preprocessed_like_a_table(options):
    frame = generate_customers()
    actual = covey.cluster(dd.from_pandas(frame, 2), "kmeans", n_clusters=4, **options)
    expected = covey.cluster(frame, "kmeans", n_clusters=4, **options)
    assert_same_result(actual, expected)
    assert "visit (a counter)" in str(actual) and actual.columns == expected.columns
    pd.testing.assert_frame_equal(actual.to_frame().compute(), expected.to_frame(), check_dtype=False)


def test_rows_with_missing_values_are_imputed():
    frame = generate_customers()
    frame.loc[::50, "age"] = np.nan
    frame.loc[7, ["age", "income", "height"]] = np.nan
    actual = covey.cluster(dd.from_pandas(frame, 3), "kmeans", n_clusters=3)
    assert np.flatnonzero(actual.labels < 0).tolist() == [7]
    assert np.mean(actual.labels == covey.cluster(frame, "kmeans", n_clusters=3).labels) > 0.99


def test_pca_matches_in_memory_result_and_can_precede_clustering():
    points = generate_blobs(n_features=12) + 1e6
    chunked = da.from_array(points, chunks=4000)
    actual, expected = (covey.embed(data, "pca", 3, whiten=True) for data in (chunked, points))
    np.testing.assert_allclose(actual, expected, atol=1e-7)
    np.testing.assert_allclose(actual.to_frame().compute()["pca_3"], expected[:, 2], atol=1e-7)
    reduced = [covey.cluster(data, "kmeans", n_clusters=5, reduce="pca:3") for data in (chunked, points)]
    assert_same_result(*reduced, rtol=1e-7)


@pytest.mark.parametrize("method", ["auto", "hdbscan", "agglomerative"])
def test_other_methods_fit_a_sample_invariant_to_chunks_and_row_order(method):
    points, order = generate_blobs(spread=0.4), np.random.default_rng(0).permutation(9000)
    actual = covey.cluster(da.from_array(points, chunks=5000), method)
    assert "Fitted on a sample of 4,500 rows" in str(actual)
    assert covey.metrics.adjusted_rand(actual.labels, np.arange(9000) % 5) > 0.97
    shuffled = covey.cluster(da.from_array(points[order], chunks=2000), method)
    np.testing.assert_array_equal(shuffled.labels, actual.labels[order])


def test_tree_cut_labels_all_rows_and_can_be_saved(tmp_path):
    points = generate_blobs(spread=0.4)
    result = covey.cluster(da.from_array(points, chunks=5000), "agglomerative").cut(2)
    assert len(result.labels) == 9000 and set(result.labels) == {0, 1} and "sample" in str(result)
    result.save(tmp_path / "saved")
    loaded = covey.load(tmp_path / "saved")
    np.testing.assert_array_equal([loaded.labels, loaded.predict(points)], [result.labels] * 2)


def test_small_data_is_loaded_into_memory():
    frame = generate_customers(300)
    actual, expected = covey.cluster(dd.from_pandas(frame, 7), "hdbscan"), covey.cluster(frame, "hdbscan")
    assert str(actual) == str(expected)
    np.testing.assert_array_equal(actual.linkage(), expected.linkage())


def test_sample_preserves_the_frequency_of_heavy_hitters():
    points = np.vstack([generate_blobs(12_000), np.zeros((6000, 3)), np.ones((2000, 3))])
    rows = sampling.draw_row_sample(
        PartitionedData.from_source(da.from_array(points, chunks=3000))
    ).partition.rows
    assert [np.mean(rows[:, 0] == value) for value in (0, 1)] == pytest.approx([0.3, 0.1], abs=1e-3)


def test_weighted_quantiles_are_exact_with_few_pivots(monkeypatch):
    monkeypatch.setattr(weighted_quantiles, "_MAX_PIVOT_VALUES", 8)
    points, positions = generate_blobs(3000).round(1), np.array([0.5, 700.5, 700.6, 2999.5])
    chunks = PartitionedData.from_source(da.from_array(points, chunks=1000))
    actual, multiplicities, total = weighted_quantiles.select_weighted_quantiles(
        chunks, lambda partition: (partition.rows, np.ones(1000)), lambda _: positions, points
    )
    np.testing.assert_array_equal(actual, points[np.lexsort(points.T[::-1])][[0, 700, 2999]])
    assert (multiplicities.tolist(), total) == ([1, 2, 1], 3000)


def test_cancellation_stops_between_chunks():
    reads = []

    def cancel_after_three_reads(*_):
        if len(reads) > 2:
            monitor.cancel()

    def record_read(rows):
        reads.append(len(rows))
        return rows

    monitor = covey.Monitor(on_progress=cancel_after_three_reads)
    chunked = da.from_array(generate_blobs(), chunks=(100, 3)).map_blocks(record_read)
    with pytest.raises(covey.Cancelled):
        covey.cluster(chunked, monitor=monitor, n_jobs=1)
    assert len(reads) < 10


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (da.ones((0, 2)), {}, "no row of data"),
        (da.ones((4, 2, 2)), {}, "rows of real numbers"),
        (da.ones((9, 9)), {"metric": "precomputed", "method": "dbscan"}, "cannot be processed in chunks"),
        (da.ones((9, 2)), {"sample_weight": [1]}, "one weight for each of the 9 rows"),
        (
            da.from_array(np.append(np.arange(6000.0), [np.inf] * 99)),
            {},
            "Row 6000, column 0 contains an inf",
        ),
        (da.ones((9, 2)), {"sample_weight": np.zeros(9)}, "Every weight is zero"),
        (da.ones((9, 2)), {"sheet": 1}, "Omit it"),
        (
            da.from_array(generate_blobs()),
            {"method": "kmeans", "max_cluster_size": 99},
            "need all rows in memory",
        ),
    ],
)
def test_invalid_input_is_reported(data, options, message):
    with pytest.raises(ValueError, match=message):
        covey.cluster(data, **options)

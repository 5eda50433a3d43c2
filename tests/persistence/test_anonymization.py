"""A saved result holds no row by default, and predicts as the live result does."""

import io
import zipfile

import dask.array as da
import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import covey
from covey.cli import main


def generate_rings(seed, row_count=600):
    rng = np.random.default_rng(seed)
    angles, radii = rng.uniform(0, 2 * np.pi, row_count), rng.normal(rng.choice([1, 4, 4], row_count), 0.12)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]) + 10


def generate_blobs(seed, row_count=450, dimension=12):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, dimension)) + 9 * np.eye(dimension)[rng.integers(3, size=row_count)]


def generate_noisy_rings(seed):
    return np.vstack([generate_rings(seed), np.random.default_rng(seed).uniform(2, 18, (30, 2))])


def generate_duplicates(seed):
    return np.repeat(generate_blobs(seed, 150, 3), 4, axis=0)


def generate_integer_grid(seed):
    return generate_blobs(seed, 600, 3).round()


def read_stored_matrices(path):
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if ".npy" in name]
    return [array for array in arrays if array.ndim == 2 and array.size]


def count_stored_rows(path, rows):
    matrices = [matrix for matrix in read_stored_matrices(path) if matrix.shape[1] == rows.shape[1]]
    return int(np.count_nonzero(cdist(rows, np.vstack(matrices)).min(axis=1) < 1e-6))


@pytest.mark.parametrize(
    ("generate", "method", "options"),
    [
        (generate_rings, "auto", {}),
        (generate_rings, "agglomerative", {"linkage": "single", "n_clusters": 2}),
        (generate_noisy_rings, "hdbscan", {"min_cluster_size": 25}),
        (generate_noisy_rings, "dbscan", {"eps": 0.6, "min_samples": 6}),
        (generate_rings, "dbscan", {"eps": 0.8, "metric": "manhattan"}),
        (generate_rings, "dbscan", {"eps": 0.6, "metric": "chebyshev"}),
        (generate_blobs, "leiden", {}),
        (generate_blobs, "isosplit", {}),
        (generate_blobs, "spectral", {"n_clusters": 3}),
        (generate_duplicates, "agglomerative", {"n_clusters": 3}),
        (generate_integer_grid, "agglomerative", {"n_clusters": 3}),
        (generate_blobs, "kmeans", {"n_clusters": 3, "reduce": "spectral:2"}),
        (generate_blobs, "agglomerative", {"n_clusters": 3, "reduce": "tsne:2"}),
    ],
)
def test_default_file_has_no_row_and_agrees_with_live_result(generate, method, options, tmp_path, caplog):
    rows, path = generate(0), tmp_path / "saved.covey"
    result = covey.cluster(rows, method, **options)
    result.save(path)
    loaded = covey.load(path)
    assert count_stored_rows(path, rows) == 0 and not caplog.text
    # Fewer stored points than rows: no system of equations in them determines the rows.
    assert max(map(len, read_stored_matrices(path))) < 0.6 * len(rows)
    for queries in (rows, generate(1)):
        assert np.mean(loaded.predict(queries) == result.predict(queries)) >= 0.99
    loaded.save(tmp_path / "again.covey")
    assert (tmp_path / "again.covey").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("options", [{}, {"reduce": "spectral:2"}])
def test_keep_rows_stores_rows_and_predicts_identically(options, tmp_path, caplog):
    rows, path = generate_blobs(0), tmp_path / "saved.covey"
    result = covey.cluster(rows, "agglomerative", n_clusters=3, **options)
    result.save(path, keep_rows=True)
    assert count_stored_rows(path, rows) == len(rows) and "holds rows" in caplog.text
    np.testing.assert_equal(covey.load(path).assign(generate_blobs(1)), result.assign(generate_blobs(1)))


def test_single_row_cluster_is_predicted_but_not_stored(tmp_path):
    rows, path = np.vstack([generate_rings(0), [[40.123, 41.456]]]), tmp_path / "saved.covey"
    result = covey.cluster(rows, "dbscan", eps=0.8, min_samples=1)
    result.save(path)
    assert count_stored_rows(path, rows) == 0 and b"40.123" not in path.read_bytes()
    assert covey.load(path).predict(rows[-1:]) == result.labels[-1] >= 0


@pytest.mark.parametrize("row_count", [2, 3, 5])
def test_tiny_input_is_not_stored(row_count, tmp_path):
    rows = generate_rings(0, row_count)
    result = covey.cluster(rows, "dbscan", eps=0.5, min_samples=1)
    result.save(tmp_path / "saved.covey")
    assert count_stored_rows(tmp_path / "saved.covey", rows) == 0
    assert covey.load(tmp_path / "saved.covey").predict(rows).tolist() == result.labels.tolist()


def test_partitioned_result_accepts_keep_rows(tmp_path):
    rows, path = generate_rings(0), tmp_path / "saved.covey"
    result = covey.cluster(da.from_array(rows, chunks=(200, 2)), "dbscan", eps=0.8)
    result.save(path)
    assert count_stored_rows(path, rows) == 0
    result.save(path, keep_rows=True)
    assert count_stored_rows(path, rows) > 0.9 * len(rows)


@pytest.mark.parametrize("command", [["cluster", "--method", "hdbscan"], ["compare", "--methods", "hdbscan"]])
def test_keep_rows_flag(command, tmp_path, capsys):
    rows, path = generate_rings(0), tmp_path / "saved.covey"
    pl.DataFrame(rows, ["x", "y"]).write_csv(tmp_path / "rows.csv")
    arguments = [*command, str(tmp_path / "rows.csv"), "--scale", "none"]
    assert main([*arguments, "--save", str(path)]) == 0 and count_stored_rows(path, rows) == 0
    assert main([*arguments, "--save", str(path), "--keep-rows"]) == 0
    assert count_stored_rows(path, rows) == len(rows)
    assert main([*arguments, "--keep-rows"]) == 2 and "Add --save" in capsys.readouterr().err

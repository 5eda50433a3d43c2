"""Invariants of every registered method, tested through `covey.cluster`. New methods are included.

If one fails, fix the method. `-k NAME` runs the tests of one method.
"""

import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import covey
from covey.methods import registry
from covey.metrics import adjusted_rand

# These methods can split a blob, so they must only avoid mixing true clusters.
OVERSEGMENTING_METHODS = {"louvain", "leiden"}
MAX_NOISE_FRACTION = 0.05


def make_blobs(sizes=(120, 100, 80), std=1.0, seed=0):
    """Return three spherical clusters 10 apart, truncated at 3 standard deviations, and their labels."""
    truth = np.repeat(np.arange(3), sizes)
    noise = np.random.default_rng(seed).standard_normal((2 * len(truth), 2))
    rows = CENTERS[truth] + std * noise[np.hypot(*noise.T) < 3][: len(truth)]
    rows.flags.writeable = False
    return rows, truth


CENTERS = np.array([(0.0, 0.0), (10.0, 0.0), (0.0, 10.0)])
SEPARATED, TRUTH = make_blobs()
# Many ties and duplicates expose any dependence on row order or on random state.
OVERLAPPING = np.round(2 * make_blobs(std=2.0)[0]) / 2
WEIGHTS = np.random.default_rng(1).integers(0, 5, len(OVERLAPPING))


@pytest.fixture(params=registry.METHODS)
def method(request):
    return request.param


def run_method(method, data, *, if_supported=(), **options):
    """Fit with defaults, but short MCMC chains. `if_supported` is passed only to methods that accept it."""
    supported = registry.METHODS[method].parameters
    params = {
        name: value for name, value in {"n_sweeps": 24, **dict(if_supported)}.items() if name in supported
    }
    return covey.cluster(data, method, **params, **options)


def run_on_overlapping(method, data=OVERLAPPING, **options):
    return run_method(method, data, if_supported={"n_clusters": 8}, **options)


def run_on_large(method, n_jobs):
    """Fit enough rows to fill several parallel blocks."""
    n_rows = min(17_000, registry.METHODS[method].max_rows // 10)
    rows = np.random.default_rng(0).standard_normal((n_rows, 5), dtype=np.float32)
    rows[::2] += 4
    fast_params = {"n_clusters": 20, "max_iter": 5, "n_sweeps": 3, "n_init": 1}
    return run_method(method, rows, if_supported=fast_params, n_jobs=n_jobs)


@cache
def get_separated_result(method):
    return run_method(method, SEPARATED)


@cache
def get_overlapping_result(method):
    return run_on_overlapping(method)


@cache
def get_large_result(method):
    return run_on_large(method, n_jobs=3)


def extract_outputs(result, rows=slice(None)):
    """Return all outputs of `result`, with the per-row arrays restricted to `rows`."""
    per_row = {"labels": result.labels, "confidence": result.confidence, **result.per_row}
    if result.memberships is not None:
        per_row["memberships"] = result.memberships
    global_outputs = {"centers": result.centers, "params": result.params, "per_cluster": result.per_cluster}
    return {**{name: values[rows] for name, values in per_row.items()}, **global_outputs}


def assert_identical(result, expected):
    np.testing.assert_equal(extract_outputs(result), extract_outputs(expected))
    np.testing.assert_equal(result.facts, expected.facts)


def assert_recovers_clusters(method, labels, truth=TRUTH):
    is_labeled = labels >= 0
    pairs = set(zip(labels[is_labeled].tolist(), truth[is_labeled].tolist(), strict=True))
    assert is_labeled.mean() >= 1 - MAX_NOISE_FRACTION
    assert len(pairs) == labels.max() + 1, "a cluster mixes true clusters"
    assert method in OVERSEGMENTING_METHODS or len(pairs) == truth.max() + 1, "a true cluster is split"


def assert_well_formed(result, n_rows):
    labels, confidence = result.labels, result.confidence
    sizes = np.bincount(labels[labels >= 0])
    assert labels.shape == confidence.shape == (n_rows,) and labels.min() >= -1
    assert len(sizes) == result.n_clusters and sizes.all() and (np.diff(sizes) <= 0).all()
    assert ((confidence >= 0) & (confidence <= 1)).all() and not confidence[labels < 0].any()
    for values in (result.centers, result.memberships, *result.per_cluster.values()):
        assert values is None or not np.isnan(values).any()
    assert not any(np.isnan(values).any() for values in result.per_row.values())
    if result.memberships is not None:
        assert result.memberships.min() >= 0 and result.memberships.sum(axis=1).max() < 1 + 1e-9
    if result.exemplars is not None:
        assert np.array_equal(labels[result.exemplars], np.arange(result.n_clusters))


def test_defaults_recover_separated_clusters(method):
    result = covey.cluster(SEPARATED, method)
    assert_recovers_clusters(method, result.labels)
    assert_well_formed(result, len(SEPARATED))
    assert result.params.keys() >= registry.METHODS[method].parameters.keys()
    assert result.params.get("n_clusters") in (None, result.n_clusters)


def test_result_on_overlapping_data_is_well_formed(method):
    assert_well_formed(get_overlapping_result(method), len(OVERLAPPING))


INVARIANT_TRANSFORMS = {
    "shifted by 1.7e9": lambda rows: rows + 1.7e9,
    "scaled by 1e-6": lambda rows: rows * 1e-6,
    "scaled by 1e6": lambda rows: rows * 1e6,
    "doubled": lambda rows: np.vstack([rows, rows]),
    "float32": lambda rows: rows.astype(np.float32),
    "with a constant column": lambda rows: np.insert(rows, 1, 7.0, axis=1),
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("transform", INVARIANT_TRANSFORMS)
def test_partition_is_invariant_under_transform(method, transform):
    rows = INVARIANT_TRANSFORMS[transform](SEPARATED)
    result = run_method(method, rows)
    labels = result.labels[: len(SEPARATED)]
    assert_recovers_clusters(method, labels)
    assert method in OVERSEGMENTING_METHODS or adjusted_rand(labels, get_separated_result(method).labels) == 1
    assert np.array_equal(result.predict(rows), result.labels)


# These change relative distances, so an outlying row can switch between noise and a cluster.
DISTORTIONS = {
    "rounded to integers": lambda rows: np.round(rows).astype(np.int64),
    "float32 shifted by 1e5": lambda rows: (rows + 1e5).astype(np.float32),
    "with a repeated column, by 1e6": lambda rows: rows[:, [0, 0, 1]] * 1e6,
    "on a line": lambda rows: rows[:, :1] + 20 * (TRUTH[:, None] == 2),
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_clusters_are_recovered_after_distortion(method, distortion):
    rows = DISTORTIONS[distortion](SEPARATED)
    result = run_method(method, rows)
    assert_recovers_clusters(method, result.labels)
    assert_well_formed(result, len(rows))
    assert np.array_equal(result.predict(rows), result.labels)


def test_quantization_creates_no_clusters(method):
    rows, truth = make_blobs((500, 500, 500))
    assert_recovers_clusters(method, run_method(method, np.round(rows)).labels, truth)


def test_centers_are_in_input_units(method):
    result = run_method(method, SEPARATED * 1e3 - 5e4, if_supported={"n_clusters": 3})
    assert_recovers_clusters(method, result.labels)
    if result.centers is not None:
        is_labeled = result.labels >= 0
        offsets = (result.centers[result.labels[is_labeled]] + 5e4) / 1e3 - CENTERS[TRUTH[is_labeled]]
        assert np.abs(offsets).max() < 3


def test_mixed_unit_table_is_clustered_and_predicted_by_column_name(method):
    table = pd.DataFrame(
        {"id": np.arange(len(SEPARATED)), "mass": SEPARATED[:, 0] * 1e3, "width": SEPARATED[:, 1] / 50}
    )
    result = run_method(method, table)
    assert_recovers_clusters(method, result.labels)
    assert np.array_equal(result.predict(table[["width", "mass"]]), result.labels)


def test_cosine_ignores_norm_and_labels_zero_rows_as_noise(method):
    directions = np.column_stack([SEPARATED - 3, np.full(len(SEPARATED), 30)])
    rows = np.vstack([directions * np.linspace(1, 9, len(SEPARATED))[:, None], np.zeros((2, 3))])
    labels = run_method(method, rows, metric="cosine").labels
    assert_recovers_clusters(method, labels[:-2])
    assert labels[-2:].tolist() == [-1, -1]


@pytest.mark.parametrize("degrees", [0.01, 2.0])
def test_haversine_recovers_clusters(method, degrees):
    assert_recovers_clusters(
        method, run_method(method, SEPARATED * degrees + (10, 100), metric="haversine").labels
    )


def test_cut_returns_complete_result(method):
    if get_overlapping_result(method)._fit.tree is None:
        with pytest.raises(ValueError, match="no tree"):
            get_overlapping_result(method).cut(2)
        return
    level = get_overlapping_result(method).cut(2)
    assert level.n_clusters == 2 and np.array_equal(level.predict(OVERLAPPING), level.labels)
    assert_well_formed(level, len(OVERLAPPING))


def test_single_blob_is_one_cluster(method):
    labels = run_method(method, np.random.default_rng(0).standard_normal((500, 2))).labels
    assert_recovers_clusters(method, labels, np.zeros(500, dtype=int))


def test_result_is_independent_of_row_order(method):
    order = np.random.default_rng(0).permutation(len(OVERLAPPING))
    np.testing.assert_equal(
        extract_outputs(run_on_overlapping(method, OVERLAPPING[order])),
        extract_outputs(get_overlapping_result(method), order),
    )


@pytest.mark.parametrize("layout", ["Fortran order", "strided and big-endian"])
def test_result_is_independent_of_memory_layout(method, layout):
    strided = OVERLAPPING.astype(">f8").repeat(2, axis=1)[:, ::2]
    assert_identical(
        run_on_overlapping(method, np.asfortranarray(OVERLAPPING) if "Fortran" in layout else strided),
        get_overlapping_result(method),
    )


def test_input_is_not_modified(method):
    rows, weights = OVERLAPPING.copy(), WEIGHTS.astype(np.float64)
    run_on_overlapping(method, rows, sample_weight=weights).predict(rows)
    assert np.array_equal(rows, OVERLAPPING) and np.array_equal(weights, WEIGHTS)


def test_integer_weights_equal_duplicate_rows(method):
    weighted = run_on_overlapping(method, sample_weight=WEIGHTS)
    source = np.repeat(np.arange(len(OVERLAPPING)), WEIGHTS)
    np.testing.assert_equal(
        extract_outputs(weighted, source), extract_outputs(run_on_overlapping(method, OVERLAPPING[source]))
    )
    assert np.array_equal(weighted.predict(OVERLAPPING), weighted.labels)


def test_zero_weight_outliers_have_no_effect(method):
    rows, weights = (
        np.vstack([OVERLAPPING, OVERLAPPING[:40] + 1e3]),
        np.repeat([1, 0], [len(OVERLAPPING), 40]),
    )
    result = run_on_overlapping(method, rows, sample_weight=weights)
    np.testing.assert_equal(
        extract_outputs(result, weights > 0), extract_outputs(get_overlapping_result(method))
    )
    assert all(np.isnan(item[-40:]).all() for item in result.per_row.values() if item.dtype == float)


def test_fractional_weights_are_supported(method):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(SEPARATED))
    assert_recovers_clusters(
        method, run_method(method, SEPARATED, sample_weight=weights / weights.sum()).labels
    )


@pytest.mark.parametrize(
    ("points", "multiplicity"),
    [
        ([(0.1, 0.7), (10.3, 0.2), (0.9, 10.6)], 25),
        ([(0, 0), (0, 10), (10, 0), (10, 10)], 25),
        ([(3, 3, 3, 3)], 400),
    ],
    ids=["three", "square", "constant"],
)
def test_each_point_mass_is_cluster(method, points, multiplicity, capfd, recwarn):
    result = run_method(method, np.repeat(points, multiplicity, axis=0))
    assert result.labels.min() == 0 and result.n_clusters == len(points)
    assert (result.labels.reshape(len(points), multiplicity) == result.labels[::multiplicity, None]).all()
    assert_well_formed(result, len(points) * multiplicity)
    assert capfd.readouterr() == ("", "") and not recwarn.list


@pytest.mark.parametrize(
    "method", [m for m in registry.METHODS if "n_clusters" in registry.get_method(m).parameters]
)
def test_n_clusters_above_distinct_rows_is_reduced_and_reported(method):
    result = run_method(method, np.repeat([(0, 0), (0, 10), (10, 0), (13, 14)], 25, axis=0), n_clusters=6)
    assert result.n_clusters == 4 and (result.centers is None or len(result.centers) == 4)
    assert any("6" in note and "4" in note for note in map(str, result._fit.notes))


@pytest.mark.parametrize("shape", [(2, 2), (3, 1), (6, 40)], ids=str)
def test_tiny_input_is_clustered(method, shape):
    rows = np.random.default_rng(0).standard_normal(shape)
    result = run_method(method, rows)
    assert_well_formed(result, len(rows))
    assert np.array_equal(result.predict(rows), result.labels)


def test_missing_value_is_reported_and_affects_no_other_row(method):
    rows = SEPARATED.copy()
    rows[7, 1] = np.nan
    result = run_method(method, rows)
    assert_recovers_clusters(method, np.delete(result.labels, 7), np.delete(TRUTH, 7))
    assert result.labels[7] == result.predict(rows[7:8])[0]
    assert "missing values in 1 row" in str(result)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.where(np.arange(300)[:, None] == 7, np.inf, SEPARATED), r"[Rr]ow 7\b"),
        (SEPARATED * 1e200, r"above 1e\+100"),
        (SEPARATED[:1], "one row"),
        (SEPARATED * 1e-200, "[Rr]escale"),
        (np.abs(np.subtract.outer([0, 1, 5, 7, 20], [0, 1, 5, 7, 20])), "distances"),
        (np.empty((0, 2)), "rows"),
    ],
    ids=["infinite", "huge", "one row", "tiny", "distances", "empty"],
)
def test_invalid_input_is_rejected(method, rows, message):
    with pytest.raises(ValueError, match=message):
        run_method(method, rows)


def test_predict_reproduces_labels_after_save_and_load(method, tmp_path):
    result = get_overlapping_result(method)
    result.save(tmp_path / "anonymized.covey")
    result.save(tmp_path / "exact.covey", keep_rows=True)
    anonymized = covey.load(tmp_path / "anonymized.covey")
    exact = covey.load(tmp_path / "exact.covey")
    for model in (result, anonymized, exact):
        assert np.array_equal(model.labels, result.labels)
        assert np.array_equal(model.predict(OVERLAPPING), result.labels)
    # Only keep_rows=True guarantees identical predictions for new rows.
    new_rows = make_blobs(std=3.0, seed=1)[0]
    np.testing.assert_equal(tuple(exact.assign(new_rows)), tuple(result.assign(new_rows)))
    assert str(exact) == str(result)


def test_prediction_is_independent_of_batch(method):
    new, truth = make_blobs(std=0.5, seed=1)
    labels = get_separated_result(method).predict(new)
    assert_recovers_clusters(
        method, np.append(get_separated_result(method).labels, labels), np.append(TRUTH, truth)
    )
    assert [get_separated_result(method).predict(row[None])[0] for row in new[::60]] == labels[::60].tolist()


def test_fit_has_no_global_side_effects(method):
    first = get_overlapping_result(method)
    original_outputs, state = deepcopy(extract_outputs(first)), np.random.get_state()  # noqa: NPY002
    run_method(method, SEPARATED[::3])
    assert_identical(run_on_overlapping(method), first)
    np.testing.assert_equal((extract_outputs(first), np.random.get_state()), (original_outputs, state))  # noqa: NPY002


def test_result_is_independent_of_thread_count_and_memory_is_linear(method):
    expected = get_large_result(method)
    tracemalloc.start()
    try:
        result, peak = run_on_large(method, n_jobs=1), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_identical(result, expected)
    assert peak < 250e6  # less than one byte per pair of 17,000 rows


def test_concurrent_fits_match_sequential(method):
    start = threading.Barrier(2, timeout=60)

    def wait_for_other_thread(stage, *_):
        if stage == "Clustering":
            start.wait()

    barrier_monitor = covey.Monitor(on_progress=wait_for_other_thread)
    with ThreadPoolExecutor(2) as callers:
        separated_future = callers.submit(run_method, method, SEPARATED, monitor=barrier_monitor)
        overlapping_future = callers.submit(run_on_overlapping, method, monitor=barrier_monitor)
    assert_identical(separated_future.result(), get_separated_result(method))
    assert_identical(overlapping_future.result(), get_overlapping_result(method))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forked_process_gives_identical_result(method):
    expected = get_large_result(method)  # also starts the parent's thread pool
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_identical(run_on_large(method, n_jobs=2), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_monitor_receives_progress_and_frames_without_changing_result(method):
    reports, frames = [], []
    monitor = covey.Monitor(
        on_progress=lambda *report: reports.append(report),
        on_frame=lambda frame: frames.append((frame, deepcopy(replace(frame, extras=dict(frame.extras))))),
    )
    assert_identical(run_on_overlapping(method, monitor=monitor), get_overlapping_result(method))
    assert reports[-1][0] != "Clustering", "the method itself reports nothing"
    assert all(stage and done >= 0 and (total is None or done <= total) for stage, done, total in reports)
    assert frames
    for frame, snapshot in frames:
        assert frame.stage and frame.labels.shape == (len(OVERLAPPING),) and frame.labels.min() >= -1
        np.testing.assert_equal(vars(frame), vars(snapshot))


def test_cancel_stops_fit_immediately(method):
    stages = []

    def cancel_after_start(stage, done, total):
        if "Clustering" in stages:
            monitor.cancel()
        stages.append(stage)

    monitor = covey.Monitor(on_progress=cancel_after_start)
    with pytest.raises(covey.Cancelled):
        run_on_overlapping(method, monitor=monitor)
    assert stages[-2] == "Clustering"

import pickle
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covey
from covey.methods import registry
from covey.methods.core import Curve, FitResult, NearestCenterPredictor, declare_parameter

TRUE_LABELS = np.repeat([0, 1, 2], [60, 40, 20])


def fit_three_means(data, **options):
    return covey.cluster(data, "kmeans", n_clusters=3, **options)


@dataclass(frozen=True)
class GapParams:
    gap: float | None = declare_parameter(None, "the distance that separates clusters", is_distance=True)


@dataclass(frozen=True)
class GapTree:
    """Splits points, in their order, wherever two consecutive ones are far apart."""

    points: np.ndarray

    def cut(self, n_clusters=None, height=None):
        steps = np.linalg.norm(np.diff(self.points, axis=0), axis=1)
        gap = np.sort(steps)[-n_clusters] if n_clusters else height
        labels = np.append(0, np.cumsum(steps > gap))
        first_indices = np.unique(labels, return_index=True)[1]
        return FitResult(
            labels,
            np.ones(len(labels)),
            NearestCenterPredictor(labels[first_indices], self.points[first_indices]),
            params={"gap": float(gap)},
            exemplars=first_indices,
            memberships=np.eye(len(first_indices))[labels],
            per_point={"first": self.points[:, 0]},
            curve=Curve("gap", "score", np.array([gap]), np.zeros(1), gap),
            tree=self,
        )


@pytest.fixture
def gap_method(monkeypatch):
    """A method with every optional output."""
    method = replace(
        registry.get_method("auto"),
        name="gaps",
        params_class=GapParams,
        fit=lambda sample, params: GapTree(sample.points).cut(None if params.gap else 2, params.gap),
    )
    monkeypatch.setattr(registry, "_REGISTERED_METHODS", [method])
    return "gaps"


def test_every_input_type_gives_same_labels(birds, tmp_path):
    birds.write_csv(tmp_path / "birds.csv")
    array = birds.select("wing", pl.col("mass") / 100).to_numpy()
    as_pandas = pd.DataFrame(birds.to_dict(as_series=False))
    for data in (birds, as_pandas, tmp_path / "birds.csv", array, array.tolist(), sparse.csr_array(array)):
        result = fit_three_means(data)
        assert result.labels.tolist() == result.predict(data).tolist() == TRUE_LABELS.tolist()
        assert "Found 3 clusters in the 120 rows" in str(result)
    assert isinstance(fit_three_means(as_pandas).to_frame(), pd.DataFrame)
    assert isinstance(fit_three_means(as_pandas).profile(), pd.DataFrame)


def test_to_frame_adds_two_columns_to_input(birds):
    frame = fit_three_means(birds).to_frame()
    assert frame.drop("cluster", "confidence").equals(birds)
    assert frame["cluster"].to_list() == TRUE_LABELS.tolist()


def test_centers_are_given_and_reported_in_input_units(birds):
    initial_centers = np.array([[40.0, 3000], [20, 3000], [30, 5000]])
    result = fit_three_means(birds, init=initial_centers, max_iter=1)
    assert result.columns == ("wing", "mass")
    np.testing.assert_allclose(result.centers, initial_centers, rtol=0.02)
    np.testing.assert_array_equal(result.params["init"], initial_centers)
    with pytest.raises(covey.InputError, match="in this order: wing and mass"):
        fit_three_means(birds, init=np.ones((3, 3)))


def test_distances_between_locations_are_in_km(gap_method):
    locations = pl.DataFrame({"latitude": [0.0, 0.5, 0.2, 0.0], "longitude": [0.1, 0.2, 90.1, 90.3]})
    # 90 degrees are an arc of 10,007 km, but a chord of 9,010 km.
    result = covey.cluster(locations, gap_method, gap=9500)
    assert (result.n_clusters, result.params["gap"]) == (2, 9500)
    assert result.curve.chosen == pytest.approx(9500)
    assert result.cut(height=10_500).n_clusters == 1
    assert "Chosen from the data: gap=56.7 (km)" in str(covey.cluster(locations, gap_method))


def test_empty_row_keeps_its_index_in_every_output(gap_method):
    rows = np.array([np.nan, 1, 2, 3, 50, 51, 90])
    result = covey.cluster(rows, gap_method).cut(3)
    assert result.labels.tolist() == result.predict(rows[:, None]).tolist() == [-1, 0, 0, 0, 1, 1, 2]
    assert result.confidence.tolist() == result.memberships.sum(axis=1).tolist() == [0, 1, 1, 1, 1, 1, 1]
    assert result.exemplars.tolist() == [1, 4, 6]
    np.testing.assert_equal(result.per_row["first"], [np.nan, 1, 2, 3, 50, 51, 90])
    assert result.to_frame(memberships=True)["membership_2"].to_list() == [0, 0, 0, 0, 0, 0, 1]
    assert result.predict([[np.nan]]).tolist() == [-1]


def test_rows_assigned_after_fit_count_in_cluster_order():
    rows = np.array([[0, 0.1], [0.1, 0], [0, 0], [9, 9.1], [9.1, 9], [9, np.nan], [np.nan, 9]])
    result = covey.cluster(rows, "kmeans", n_clusters=2)
    assert result.labels.tolist() == result.predict(rows).tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert result.centers[0, 0] > 8


def test_weight_column_is_applied_and_excluded_from_features(birds):
    weights = np.where(TRUE_LABELS == 2, 10.5, 1)
    result = fit_three_means(birds.with_columns(flock=weights), sample_weight="Flock")
    assert result.columns == ("wing", "mass")
    assert result.labels.tolist() == fit_three_means(birds, sample_weight=weights).labels.tolist()
    assert "Cluster 0: 20 rows (17%; 68% of the weight)" in str(result)


def test_result_is_read_only_and_picklable(birds):
    result = pickle.loads(pickle.dumps(fit_three_means(birds)))
    for array in (result.labels, result.confidence, result.centers):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    result.params.clear()
    assert result.params["n_clusters"] == 3


def test_plot_uses_input_columns_and_units(birds):
    axes = fit_three_means(birds).plot().axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("wing", "mass")
    assert axes.get_ylim()[1] > 5000
    assert covey.cluster(birds, "kmeans").plot("curve").axes


def test_monitor_receives_frames_of_input_rows_and_can_cancel():
    rows, frames = np.array([np.nan, 1, 2, 3, 50, 51]), []
    covey.cluster(rows, "kmeans", n_clusters=2, monitor=covey.Monitor(on_frame=frames.append))
    assert {(len(frame.labels), frame.labels[0]) for frame in frames} == {(6, -1)}
    with pytest.raises(covey.Cancelled):
        covey.cluster(rows, monitor=covey.Monitor(cancelled=True))


@pytest.mark.parametrize(
    ("data", "options", "expected_message"),
    [
        ("absent.csv", {"method": "kmaens"}, "Did you mean 'kmeans'"),
        ("absent.csv", {"n_cluster": 2}, "Did you mean 'n_clusters'"),
        ("absent.csv", {"n_clusters": 0}, "at least 1"),
        ("absent.csv", {}, "Cannot read absent.csv"),
        ([[1, 2]], {}, "only one row"),
        ([[1, 2], [3, np.inf]], {}, "infinite"),
        ([1, 2, 3], {"sample_weight": "w"}, "no column 'w'"),
        ([1, 2, 3], {"sample_weight": [1, 2]}, "one weight for each"),
        ([1, 2, 3], {"sheet": 1}, "for reading files"),
        (pl.DataFrame({"name": ["a", "b", "c"]}), {}, "no column to cluster on"),
    ],
)
def test_invalid_input_error_names_cause(data, options, expected_message):
    with pytest.raises(covey.InputError, match=expected_message):
        covey.cluster(data, **options)


@pytest.mark.parametrize(
    ("cut_options", "expected_message"),
    [({}, "either"), ({"n_clusters": 0}, "at least 1"), ({"height": -1}, "at least 0")],
)
def test_invalid_cut_is_rejected(gap_method, cut_options, expected_message):
    with pytest.raises(covey.InputError, match=expected_message):
        covey.cluster([1, 2, 9], gap_method).cut(**cut_options)


def test_unsupported_output_is_rejected(birds):
    with pytest.raises(covey.InputError, match="no tree"):
        fit_three_means(birds).cut(2)
    with pytest.raises(covey.InputError, match="no memberships"):
        fit_three_means(birds).to_frame(memberships=True)


def test_heavy_libraries_are_imported_lazily():
    script = (
        "import sys, covey.cli; covey.cli.main(['--help']); assert 'numpy' not in sys.modules\n"
        "print(covey.cluster([1, 2, 9], 'kmeans', n_clusters=2))\n"
        "assert not {'polars', 'matplotlib', 'rich', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_every_public_name_resolves():
    assert all(getattr(covey, name) for name in dir(covey))
    assert not hasattr(covey, "clutser")


def test_unavailable_plot_error_lists_available_plots(birds):
    assert covey.cluster(birds, "kmeans").pictures == ("clusters", "curve")
    with pytest.raises(covey.InputError, match=r"'dendrogram'. Choose from: clusters, silhouette, heatmap"):
        fit_three_means(birds).plot("dendrogram")
    with pytest.raises(covey.InputError, match="no tree of merges"):
        fit_three_means(birds).linkage()

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import covey

ROWS = make_blobs(300, centers=[(0, 0), (10, 0), (0, 10)], random_state=0)[0]


def test_k_distances_are_in_km_and_eps_is_marked():
    result = covey.cluster(ROWS / 1000, "dbscan", eps=0.1, min_samples=5, metric="haversine")
    axes = result.plot("k-distance").axes[0]
    curve, _, eps_line = (line.get_ydata() for line in axes.lines)
    expected = np.sort(cdist(ROWS, ROWS))[:, 4] * 0.111195
    assert (curve[0], curve[-1]) == pytest.approx((expected.min(), expected.max()), rel=1e-4)
    assert eps_line[0] == pytest.approx(0.1) and "km" in axes.get_ylabel()


def test_decision_graph_numbers_the_centers_after_a_cut():
    result = covey.cluster(ROWS, "density-peaks").cut(2)
    annotations = {text.get_text(): text.xy for text in result.plot("decision-graph").axes[0].texts}
    for cluster, row in enumerate(result.exemplars):
        assert annotations[str(cluster)] == (result.per_row["density"][row], result.per_row["delta"][row])


def test_trajectories_end_at_the_centers_in_original_units():
    result = covey.cluster(pd.DataFrame(ROWS * (1000, 0.1), columns=["mass", "width"]), "mean-shift")
    axes = result.plot("paths").axes[0]
    assert (
        cdist(axes.collections[-1].get_offsets() / (1000, 0.1), result.centers / (1000, 0.1))
        .min(axis=1)
        .max()
        < 0.3
    )
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("mass", "width")


@pytest.mark.parametrize("columns", [1, 5])
def test_trajectories_are_drawn_for_any_number_of_columns(columns):
    result = covey.cluster(make_blobs(40, columns, random_state=0)[0], "mean-shift", bandwidth=3)
    [line] = result.plot("paths").axes[0].lines
    assert np.isnan(line.get_xdata()).sum() >= 40  # a NaN ends each trajectory

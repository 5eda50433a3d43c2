import numpy as np
import pytest

from covey.methods.core import select_n_clusters
from covey.runtime import Frame, Monitor, emit_frame, use_monitor


def run_selection(requested, truth, n_points=1000, **options):
    return select_n_clusters(
        requested, lambda k: (abs(k - truth), k), "gap", n_points=n_points, max_clusters=200, **options
    )


def test_finds_any_single_minimum_in_few_trials():
    for truth in range(1, 201):
        result, curve = run_selection(None, truth)
        assert result == curve.chosen == truth
        assert len(curve.values) < 32
        assert np.array_equal(curve.scores, np.abs(curve.values - truth))


@pytest.mark.parametrize(
    ("requested", "n_points", "expected"),
    [
        (range(2, 7), 100, [2, 3, 4, 5, 6]),
        (range(8, 1, -3), 100, [2, 5, 8]),
        (range(2, 10**12), 4, [2, 3, 4]),
        (range(5, 9), 3, [3]),
    ],
)
def test_short_range_is_searched_exhaustively_up_to_n_points(requested, n_points, expected):
    assert run_selection(requested, 3, n_points)[1].values.tolist() == expected


def test_max_no_improvement_stops_grid_search():
    assert run_selection(None, 2, max_no_improvement=3)[1].values.max() < 10


def test_evaluations_emit_no_frames():
    frames = []
    with use_monitor(Monitor(on_frame=frames.append)):
        evaluate = lambda k: (k, emit_frame(lambda: Frame("trial", np.zeros(1))))  # noqa: E731
        select_n_clusters(None, evaluate, "k", n_points=5, max_clusters=5)
    assert frames == []

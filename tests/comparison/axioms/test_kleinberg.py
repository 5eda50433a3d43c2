import json

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

import covey
from covey.comparison.axioms.input_spaces import is_consistent_change
from covey.metrics import adjusted_rand


def get_statuses(report):
    return [result.status for result in (report.scale_invariance, report.richness, report.consistency)]


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize(
    ("rule", "violated_index"), [("single-distance", 0), ("single-count", 1), ("single-share", 2)]
)
def test_each_stopping_rule_violates_exactly_one_axiom(rule, violated_index, metric):
    report = covey.axioms(rule, metric=metric, trials=100)
    assert get_statuses(report) == [
        "violated" if index == violated_index else "not refuted" for index in range(3)
    ]
    assert "proves nothing" in repr(report)


def cut_complete_linkage(distances):
    return fcluster(linkage(distances, "complete"), 2, "maxclust")


@pytest.mark.parametrize(("metric", "to_condensed"), [("euclidean", pdist), ("precomputed", squareform)])
def test_counterexample_holds_for_scipy_and_is_minimal(metric, to_condensed):
    def violates_consistency(before, after):
        labels = cut_complete_linkage(before)
        is_within = pdist(labels[:, None]) == 0
        is_consistent = (after <= before)[is_within].all() and (after >= before)[~is_within].all()
        return is_consistent and adjusted_rand(labels, cut_complete_linkage(after)) < 1

    report = covey.axioms("agglomerative", linkage="complete", n_clusters=2, metric=metric)
    before, after = map(to_condensed, report.consistency.witness[:2])
    assert violates_consistency(before, after)
    for point in range(len(squareform(before))):
        reduced = (
            squareform(np.delete(np.delete(squareform(distances), point, 0), point, 1))
            for distances in (before, after)
        )
        assert not violates_consistency(*reduced)
    assert json.loads(json.dumps(report.facts()))["consistency"]["status"] == "violated"
    report.plot().draw_without_rendering()


def test_search_uses_the_scale_of_distance_parameters():
    witness = covey.axioms("single-distance", distance=1e12, trials=50).scale_invariance.witness
    assert len(witness.before) == 3
    assert np.ptp(witness.after / witness.before) == 0


def test_unreached_partition_leaves_richness_undecided():
    def make_single_cluster(points, n_clusters):
        return ["all"] * len(points)

    make_single_cluster.__name__ = "<b>$\\frac$"
    report = covey.axioms(make_single_cluster, n_clusters=1, trials=20)
    assert get_statuses(report) == ["not refuted", "undecided", "not refuted"]
    assert "1 of the 15" in report.richness.account
    assert "<b>" not in report._repr_html_()
    report.plot().draw_without_rendering()


def test_is_consistent_change_accepts_only_consistent_changes():
    before = squareform([2.0, 5, 6])
    labels = np.array([0, 0, 1])
    changes = [[1, 5, 9], [2.1, 5, 6], [2, 4.9, 6], [0, 5, 6]]
    assert [is_consistent_change(before, squareform(change), labels) for change in changes] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("method", "options", "expected_message"),
    [
        ("single-cont", {}, "Did you mean 'single-count'"),
        ("single-share", {"share": 2}, "share must be"),
        ("kmeans", {"metric": "precomputed"}, 'cannot use metric="precomputed"'),
        ("kmeans", {"n_clusters": 500}, "small inputs"),
        ("kmeans", {"trials": 0}, "trials must be"),
        (lambda points: [0], {}, "a label for each"),
        (
            lambda points, rng: rng.integers(2, size=len(points)),
            {"rng": np.random.default_rng(0)},
            "Fix its seed",
        ),
    ],
)
def test_invalid_arguments_are_rejected(method, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        covey.axioms(method, **options)

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import covey

NOISE = np.random.default_rng(0).normal(size=(300, 2))
TRUTH = np.arange(300) % 3
BLOBS = NOISE + 10 * np.eye(3, 2)[TRUTH]


def test_every_criterion_finds_separated_clusters():
    result = covey.choose_k(BLOBS)
    assert set(result.picks.values()) == {result.n_clusters} == {3}
    assert result.scores["silhouette"][2] == pytest.approx(silhouette_score(BLOBS, TRUTH))
    assert result.scores["elbow"][2] == pytest.approx(
        covey.metrics.inertia(BLOBS, TRUTH) / BLOBS.var(0).sum() / 300
    )
    assert repr(result).startswith("All 6 criteria choose 3 clusters.")
    assert [axes.get_title("left") for axes in result.plot().axes] == [
        f"{name} picks 3" for name in result.picks
    ]


def test_every_criterion_can_select_one_cluster():
    assert set(covey.choose_k(NOISE * [5, 1], range(1, 7)).picks.values()) == {1}


def test_selection_ignores_row_order_offset_and_scale():
    original, transformed = (
        covey.choose_k(points, range(1, 5)) for points in (BLOBS, 1e-3 * (BLOBS[::-1] + 1e6))
    )
    assert original.picks == transformed.picks
    assert original.scores["gap statistic"] == pytest.approx(transformed.scores["gap statistic"], abs=1e-3)


def test_duplicate_rows_limit_the_candidates():
    result = covey.choose_k(np.repeat(NOISE[:4], 25, axis=0))
    assert (result.n_clusters, result.candidates) == (4, range(1, 5))


def test_candidate_range_is_respected_and_its_limits_are_noted():
    result = covey.choose_k(BLOBS, range(2, 4))
    assert set(result.picks.values()) == {3}
    assert "there may be more" in repr(result)
    assert "1 was not among" in result._repr_html_()


@pytest.mark.parametrize(
    ("data", "options", "expected_message"),
    [
        (BLOBS, {"n_clusters": 5}, "must be a range"),
        (BLOBS, {"n_clusters": range(1, 500)}, "between 1 and 100"),
        (BLOBS, {"metric": "manhattan"}, "need means"),
        (BLOBS[:4], {}, "too few"),
        (np.ones((50, 2)), {}, "1 of them distinct"),
    ],
)
def test_invalid_arguments_are_rejected(data, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        covey.choose_k(data, **options)


def test_zero_weight_rows_form_no_cluster():
    points = np.random.default_rng(0).normal(size=(150, 2)) + 15 * np.eye(3, 2).repeat(50, axis=0)
    assert covey.choose_k(points, range(1, 5), sample_weight=np.arange(150) < 100).n_clusters == 2

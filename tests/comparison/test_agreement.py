import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

import covey
from covey.metrics import adjusted_rand

SPECIAL_CHARACTERS = "<script>$\\frac$\x1b"


def make_noisy_clusterings(truth, error_rate, n_clusterings, seed=0):
    rng = np.random.default_rng(seed)
    n_clusters = truth.max() + 1
    error_masks = rng.random((n_clusterings, len(truth))) < error_rate
    return [
        rng.permutation(n_clusters)[np.where(is_error, rng.integers(n_clusters, size=len(truth)), truth)]
        for is_error in error_masks
    ]


@pytest.mark.parametrize("seed", range(12))
def test_matching_minimizes_moved_rows(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(-1, 3 + seed, 60)
    b = np.where(rng.random(60) < seed / 12, a, rng.integers(-1, 7, 60))
    counts = np.zeros((20, 20))
    np.add.at(counts, (a + 1, b + 1), 1)
    max_shared = counts[0, 0] + counts[1:, 1:][linear_sum_assignment(-counts[1:, 1:])].sum()
    result = covey.match(a, b)
    pairs = {pair[:2] for pair in result.pairs}
    assert len(result.moved) == 60 - max_shared == sum(move.shared for move in result.moves)
    assert list(result.moved) == [row for row in range(60) if (a[row], b[row]) not in pairs]
    assert len(pairs) == len({label_a for label_a, _ in pairs}) == len({label_b for _, label_b in pairs})


def test_match_reports_the_original_labels():
    result = covey.match(pd.Series(["x", "x", "y", "y", "z", None], name="kind"), [7, 7, 3, 3, 3, -1])
    assert result.pairs == [("x", 7, 2, 2, 2), ("y", 3, 2, 2, 3), (-1, -1, 1, 1, 1)]
    assert list(result.moved) == json.loads(json.dumps(result.facts()))["moved"] == [4]
    assert "1 row moved: 1 from z to 3." in repr(result)
    assert "In kind, without a match: z." in repr(result)


def test_results_are_named_by_method():
    points = np.random.default_rng(0).normal(size=(30, 2))
    results = [covey.cluster(points, "kmeans", n_clusters=k) for k in (2, 3)]
    assert covey.match(*results).names == covey.consensus(results).names == ("kmeans K=2", "kmeans K=3")


@pytest.mark.parametrize("labels", [[SPECIAL_CHARACTERS, "b", "b"], [-1, -1, -1], [0, 0, 0], range(60)])
def test_labels_are_escaped_in_text_html_and_plots(labels):
    for result in (
        covey.match(labels, labels, names=[SPECIAL_CHARACTERS, "b"]),
        covey.consensus({SPECIAL_CHARACTERS: labels, 2: labels}),
    ):
        assert "<script>" not in result._repr_html_()
        assert "\x1b" not in repr(result)
        result.plot().draw_without_rendering()


@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_consensus_is_more_accurate_than_its_inputs(n_rows):
    truth = np.arange(n_rows) % 6
    clusterings = make_noisy_clusterings(truth, 0.25, 9)
    result = covey.consensus(clusterings)
    assert result.n_clusters == 6
    assert adjusted_rand(truth, result.labels) > 0.98 > 0.7 > adjusted_rand(truth, clusterings[0])
    assert result.agreement[2, 5] == result.agreement[5, 2] == adjusted_rand(clusterings[2], clusterings[5])
    assert (np.diff(np.bincount(result.labels)) <= 0).all()


def test_consensus_equals_average_linkage_on_the_coassociation_matrix():
    clusterings = np.column_stack(make_noisy_clusterings(np.arange(200) % 4, 0.1, 11))
    result = covey.consensus(clusterings.T)
    assert (
        adjusted_rand(
            result.labels, fcluster(linkage(pdist(clusterings, "hamming"), "average"), 0.5, "distance")
        )
        == 1
    )
    coassociation = (clusterings[:, None] == clusterings).mean(axis=2)
    expected = [coassociation[row, result.labels == label].mean() for row, label in enumerate(result.labels)]
    assert result.confidence == pytest.approx(expected)


def test_consensus_ignores_the_order_of_rows_and_clusterings():
    clusterings = make_noisy_clusterings(np.arange(4000) % 5, 0.4, 7)
    order = np.random.default_rng(1).permutation(4000)
    shuffled = covey.consensus([labels[order] for labels in clusterings[::-1]])
    assert (shuffled.labels == covey.consensus(clusterings).labels[order]).all()


def test_n_clusters_merges_overlapping_fine_clusters():
    position = np.tile(np.arange(100), 2)
    line_labels = np.repeat([0, 1], 100)
    clusterings = [100 * line_labels + (position + shift) // 20 for shift in range(0, 20, 3)]
    assert covey.consensus(clusterings).n_clusters > 4
    assert adjusted_rand(covey.consensus(clusterings, n_clusters=2).labels, line_labels) == 1
    assert "do not support the 3" in " ".join(
        repr(covey.consensus([line_labels, line_labels], n_clusters=3)).split()
    )


def test_row_is_noise_only_by_majority():
    frame = pl.DataFrame({"p": [0, 0, 0, 1, 1, -1], "q": [4, 4, None, 2, 2, None], "r": [1, 1, 1, 0, 0, 0]})
    result = covey.consensus(frame)
    assert result.names == ("p", "q", "r")
    assert list(result.labels) == [0, 0, 0, 1, 1, -1]
    assert result.confidence == pytest.approx([1, 1, 2 / 3, 1, 1, 0])


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: covey.match([0, 1], [0]), "a has 2 labels and b has 1"),
        (lambda: covey.match([0], [0], names="ab"), "one name for each"),
        (lambda: covey.consensus([[0, 1]]), "2 to 1,000 clusterings"),
        (lambda: covey.consensus([0, 1, 1]), "one label for each row"),
        (lambda: covey.consensus([[0], [0]], n_clusters=0), "n_clusters"),
        (lambda: covey.consensus([range(6000)] * 2), "6,000 clusters"),
    ],
)
def test_invalid_arguments_are_rejected(call, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        call()

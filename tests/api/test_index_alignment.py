"""A pandas Series of labels or weights is aligned by index, or rejected if the indexes differ."""

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import covey
from covey import metrics

INDEX = pd.Index([f"row{number}" for number in range(90)])
LABELS = pd.Series(np.repeat([0, 1, 2], 30), INDEX)
FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(size=(90, 2)) + 8 * LABELS.to_numpy()[:, None], INDEX, ["x", "y"]
)
WEIGHTS = pd.Series(np.random.default_rng(1).integers(1, 4, 90) * (LABELS + 1) ** 2, INDEX)


def shuffle_rows(values):
    return values.sample(frac=1, random_state=1)


def render_figure(figure):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return bytes(canvas.buffer_rgba())


CALLS = {
    "cluster": lambda _, weights: covey.cluster(
        FRAME, "kmeans", n_clusters=3, sample_weight=weights
    ).centers.tolist(),
    "trust": lambda labels, weights: str(covey.trust(FRAME, labels, sample_weight=weights)),
    "choose_k": lambda _, weights: str(covey.choose_k(FRAME, range(2, 4), sample_weight=weights)),
    "match": lambda labels, _: covey.match(covey.cluster(FRAME, "kmeans"), labels).pairs,
    "consensus": lambda labels, _: covey.consensus([LABELS, labels, labels]).labels.tolist(),
    "playback": lambda labels, _: covey.playback(FRAME, "kmeans", truth=labels).truth.tolist(),
    "embedding_plot": lambda labels, _: render_figure(covey.embed(FRAME).plot(labels)),
    "result_plot": lambda labels, weights: render_figure(
        covey.cluster(FRAME, "kmeans").plot(pd.concat([labels, weights], axis=1))
    ),
    "adjusted_rand": lambda labels, weights: metrics.adjusted_rand(LABELS, labels, sample_weight=weights),
    "v_measure": lambda labels, _: metrics.v_measure(LABELS, labels),
    "noise_share": lambda _, weights: metrics.noise_share(LABELS - 1, sample_weight=weights),
    "silhouette": lambda labels, weights: metrics.silhouette(FRAME, labels, sample_weight=weights),
    "inertia": lambda labels, weights: metrics.inertia(FRAME, labels, sample_weight=weights),
    "dbcv": lambda labels, _: metrics.dbcv(FRAME, labels),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_series_is_aligned_or_rejected(call):
    assert call(shuffle_rows(LABELS), shuffle_rows(WEIGHTS)) == call(LABELS, WEIGHTS)
    with pytest.raises(covey.InputError, match=r"index of .* lacks 'row0'"):
        call(LABELS.reset_index(drop=True), WEIGHTS.reset_index(drop=True))


def test_compare_aligns_truth():
    comparison = covey.compare(FRAME, ["kmeans"], truth=shuffle_rows(LABELS), n_clusters=3, n_jobs=1)
    assert comparison.to_frame()["adjusted_rand"].tolist() == [1]


def test_results_are_aligned_by_the_index_of_their_frames():
    first, second = (covey.cluster(frame, "kmeans", n_clusters=3) for frame in (FRAME, shuffle_rows(FRAME)))
    assert covey.match(first, second).moves == []
    assert covey.trust(FRAME, second).verdict == covey.trust(FRAME, first).verdict


def test_duplicate_index_must_be_identical():
    labels = LABELS.set_axis(np.arange(90) // 2)
    assert metrics.adjusted_rand(labels, labels) == 1
    with pytest.raises(covey.InputError, match="duplicate"):
        metrics.adjusted_rand(labels, shuffle_rows(labels))


def test_series_is_aligned_with_graph_nodes():
    graph = nx.les_miserables_graph()
    result = covey.cluster(graph)
    labels = shuffle_rows(pd.Series(result.labels, list(graph)))
    assert metrics.modularity(graph, labels) == pytest.approx(result.facts["modularity"])
    assert metrics.modularity(graph, pd.Series(result.labels)) == pytest.approx(result.facts["modularity"])
    assert covey.match(result, labels).moves == []


def test_series_is_aligned_with_anndata_obs():
    counts = np.random.default_rng(2).poisson(3, (90, 60)).astype(np.float32)
    cells = anndata.AnnData(counts, obs=pd.DataFrame(index=INDEX))
    expected, actual = (
        covey.cluster(cells, "kmeans", n_clusters=3, sample_weight=weights).labels
        for weights in (WEIGHTS, shuffle_rows(WEIGHTS))
    )
    np.testing.assert_array_equal(actual, expected)


def test_estimator_rejects_only_a_permuted_index():
    model = covey.KMeans(3)
    expected = model.fit(FRAME, sample_weight=WEIGHTS).inertia_
    assert model.fit(FRAME, sample_weight=WEIGHTS.reset_index(drop=True)).inertia_ == expected
    with pytest.raises(covey.InputError, match="another order"):
        model.fit(FRAME, sample_weight=shuffle_rows(WEIGHTS))

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from sklearn.metrics import silhouette_score

import covey
from covey.exceptions import InputError
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.visualization.clustering_figures import choose_cluster_colors

TRUTH = np.repeat(np.arange(16), np.arange(40, 24, -1))
GRID_POSITIONS = np.random.default_rng(0).permutation(np.indices((4, 4)).reshape(2, -1).T)
POINTS = 20.0 * GRID_POSITIONS[TRUTH] + np.random.default_rng(0).normal(size=(len(TRUTH), 2))


def get_legend_colors(figure):
    return np.array([handle.get_color() for handle in figure.axes[0].get_legend().legend_handles])


def get_all_text(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_cluster_colors_are_the_same_in_every_plot():
    result = covey.cluster(POINTS, "agglomerative", n_clusters=16)
    colors = get_legend_colors(result.plot())
    assert not np.allclose(colors, PALETTE[np.arange(16) % NOISE_COLOR_INDEX])
    assert np.allclose(get_legend_colors(result.plot("dendrogram")), colors)
    assert np.allclose(get_legend_colors(result.plot(POINTS[:, ::-1] * (1, 9))), colors)
    bars = covey.trust(result).plot().axes[1]
    clusters = [int(text.get_text().partition(":")[0]) for text in bars.get_yticklabels()]
    assert np.allclose([bar.get_facecolor()[:3] for bar in bars.containers[0]], colors[clusters])
    bands = result.plot("silhouette").axes[0].collections
    assert np.allclose([band.get_facecolor()[0, :3] for band in bands], colors)


def test_graph_colors_match_the_network_plot():
    result = covey.cluster(nx.ring_of_cliques(13, 6), "louvain", resolution=1.0)
    assert np.allclose(
        PALETTE[choose_cluster_colors(result.clustering.prepared, result.labels)[:-1]],
        get_legend_colors(result.plot()),
    )
    with pytest.raises(InputError, match="a graph has none"):
        result.plot("silhouette")


def test_weights_equal_repeated_rows_in_silhouettes_and_comparisons():
    repeats, options = 1 + 9 * (POINTS[:, 0] > 50), {"n_clusters": 3, "init": POINTS[[0, 100, 300]]}
    weighted, repeated = (POINTS, repeats, TRUTH), (POINTS.repeat(repeats, 0), None, TRUTH.repeat(repeats))
    outcomes = []
    for points, weights, truth in (weighted, repeated):
        comparison = covey.compare(points, "kmeans", truth=truth, sample_weight=weights, **options)
        title = comparison.best.plot("silhouette").axes[0].get_title("left")
        outcomes.append((title, comparison.runs[0].adjusted_rand, comparison.runs[0].silhouette))
    assert outcomes[0] == pytest.approx(outcomes[1])


def test_silhouettes_use_the_preprocessed_features():
    table = pl.DataFrame(POINTS * (1, 1000), ["x", "y"])
    result = covey.cluster(table, "kmeans", n_clusters=3, scale="standard")
    expected = silhouette_score(POINTS / POINTS.std(axis=0), result.labels)
    assert f"Mean silhouette {expected:.2f}" in get_all_text(result.plot("silhouette"))
    with pytest.raises(InputError, match="Did you mean 'silhouette'"):
        result.plot("silhouettes")
    with pytest.raises(InputError, match=r"2|two"):
        covey.cluster(POINTS, "kmeans", n_clusters=1).plot("silhouette")

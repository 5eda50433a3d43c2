import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.image
import matplotlib.text
import numpy as np
import pytest

from covey.plots import plot_clusters, save_figure
from covey.plots.axis_selection import LazyColumns, select_axes
from covey.plots.clusters import plot_axis_selection
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE, choose_colors


def make_blobs(n_rows, n_columns, n_clusters, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % n_clusters
    centers = 6 * rng.normal(size=(n_clusters, n_columns))
    return centers[labels] + rng.normal(size=(n_rows, n_columns)), labels


def plot_in_units(points, labels, display, display_names):
    preprocessed = LazyColumns(points, [f"x{index}" for index in range(points.shape[1])])
    return plot_axis_selection(select_axes(preprocessed, LazyColumns(display, display_names), labels), labels)


def get_texts(figure):
    return [text.get_text() for text in figure.findobj(matplotlib.text.Text)]


def get_pixel_color(figure, point):
    """The rendered pixel at a point given in the axes' units."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=figure.dpi)
    buffer.seek(0)
    pixels = matplotlib.image.imread(buffer)
    x, y = figure.axes[0].transData.transform(point).T
    return pixels[np.int64(len(pixels) - y), np.int64(x), :3]


def test_points_have_cluster_colors_and_noise_is_gray():
    points, labels = make_blobs(50, 2, 3)
    labels[:5] = -1
    figure = plot_clusters(points, labels, axis_names=["width", "height"], cluster_names=["a", "b", "c"])
    dots = figure.axes[0].collections[0]
    order = np.argsort(dots.get_offsets()[:, 0])
    assert np.array_equal(dots.get_offsets()[order], points[points[:, 0].argsort()])
    assert np.allclose(dots.get_facecolors()[order, :3], PALETTE[labels[points[:, 0].argsort()]])
    assert np.ptp(PALETTE[-1]) == 0
    expected = {"3 clusters", "width", "height", "0", "1", "2", "0: a (15)", "in no cluster (5)"}
    assert expected <= set(get_texts(figure))


def test_original_units_are_plotted_and_missing_values_are_counted():
    points, labels = make_blobs(60, 2, 2)
    display = points * (1, 100) + (0, 5000)
    display[:2, 0] = np.nan
    figure = plot_in_units(points, labels, display=display, display_names=["mm", "g"])
    assert sorted(figure.axes[0].collections[0].get_offsets()[:, 1]) == sorted(display[2:, 1])
    assert "60 rows; 2 with missing values not drawn" in get_texts(figure)
    with pytest.raises(ValueError, match="every row has a missing value"):
        plot_in_units(points, labels, display * np.nan, ["mm", "g"])


def test_batched_points_have_cluster_colors_and_are_interleaved():
    labels = np.arange(12_000) % 4 - 1
    centers = np.array([[0, 9], [0, 0], [9, 9], [9, 9]])
    figure = plot_clusters(centers[labels + 1] + np.random.default_rng(0).uniform(-1, 1, (12_000, 2)), labels)
    assert np.allclose(get_pixel_color(figure, (0.7, 9.7)), PALETTE[NOISE_COLOR_INDEX], atol=0.05)
    assert np.allclose(get_pixel_color(figure, (0.7, 0.7)), PALETTE[0], atol=0.05)
    mixed = get_pixel_color(figure, np.random.default_rng(0).uniform(8.2, 9.8, (300, 2))).mean(axis=0)
    assert np.allclose(mixed, PALETTE[1:3].mean(axis=0), atol=0.15)


def test_extreme_outlier_is_clipped_to_the_axis_limit():
    points, labels = make_blobs(50, 2, 2)
    points[0], labels[0] = (1e6, 0), 2
    figure = plot_clusters(points, labels)
    axes = figure.axes[0]
    assert np.ptp(axes.get_xlim()) < 3 * np.ptp(points[1:], axis=0).max()
    assert axes.collections[-1].get_offsets()[0, 0] == axes.get_xlim()[1]
    assert "50 rows; 1 outside the axes" in get_texts(figure)


def test_density_image_keeps_small_clusters_and_isolated_rows_visible():
    points, labels = np.random.default_rng(0).normal(size=(100_000, 2)), np.zeros(100_000, int)
    points[:10], labels[:10] = points[:10] / 100 + (25, 0), 1
    points[10], labels[10] = (7, 5), -1
    figure = plot_clusters(points, labels)
    assert len(figure.axes[0].images) == 1
    assert sum(len(dots.get_offsets()) for dots in figure.axes[0].collections) < 1000
    assert np.allclose(get_pixel_color(figure, (25, 0)), PALETTE[1], atol=0.16)
    assert np.allclose(get_pixel_color(figure, (7, 5)), PALETTE[NOISE_COLOR_INDEX], atol=0.25)
    assert np.allclose(get_pixel_color(figure, (1.5, -1)), PALETTE[0], atol=0.25)


def test_cluster_number_avoids_an_enclosed_cluster():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(-10, 10, (400, 2)), rng.normal(0, 0.5, (400, 2))])
    axes = plot_clusters(points, np.repeat([0, 1], 400)).axes[0]
    to_data = axes.transAxes + axes.transData.inverted()
    radius = {text.get_text(): np.hypot(*to_data.transform(text.xy)) for text in axes.texts}
    assert radius["1"] < 1 < radius["0"]


@pytest.mark.parametrize("rounded", [False, True])
def test_one_column_is_plotted_as_a_histogram(rounded):
    points, labels = make_blobs(500, 1, 2)
    bars = plot_clusters(points.round() if rounded else points, labels).axes[0].patches
    assert [(bar.get_data().values - bar.get_data().baseline).sum() for bar in bars] == [250, 250]


def test_adjacent_clusters_have_different_colors():
    grid = np.random.default_rng(0).permutation(np.indices((20, 20)).reshape(2, -1).T)
    colors = choose_colors(grid.astype(float))[:-1]
    is_adjacent = np.abs(grid[:, None] - grid).max(axis=2) == 1
    assert not (is_adjacent & (colors[:, None] == colors)).any()
    assert NOISE_COLOR_INDEX not in colors


def test_map_is_contiguous_across_the_antimeridian():
    rng = np.random.default_rng(0)
    degrees = np.column_stack([rng.uniform(55, 65, 200), (rng.uniform(170, 190, 200) + 180) % 360 - 180])
    figure = plot_in_units(
        rng.normal(size=(200, 3)), np.zeros(200, int), display=degrees, display_names=["Lat", "Long"]
    )
    axes = figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Long", "Lat")
    assert {"175°E", "180°", "175°W", "60°N"} <= set(get_texts(figure))
    east, north = axes.transData.transform((181, 61)) - axes.transData.transform((180, 60))
    assert north / east == pytest.approx(2, rel=0.02)  # 1 / cos(60 degrees)


def test_log_transformed_column_gets_a_log_axis():
    points, labels = make_blobs(200, 2, 2)
    display = np.column_stack([np.round(np.exp(points[:, 0] - points[:, 0].min() - 1)), points[:, 1] + 100])
    points[:, 0] = np.log1p(display[:, 0])
    axes = plot_in_units(points, labels, display=display, display_names=["spend", "age"]).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("spend (log scale)", "age")
    tick_positions = {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert tick_positions["0"] == axes.collections[0].get_offsets()[:, 0].min()
    plotted = np.sort(axes.collections[0].get_offsets()[:, 0])
    assert np.count_nonzero(plotted < tick_positions["10"]) == np.count_nonzero(display[:, 0] < 10)


def test_discrete_values_are_jittered_by_less_than_half_a_step():
    ratings = np.random.default_rng(0).integers(1, 6, (300, 2))
    dots = plot_clusters(ratings, np.zeros(300, int)).axes[0].collections[0].get_offsets()
    assert len(np.unique(dots, axis=0)) == 300
    assert sorted(np.round(dots).tolist()) == sorted(ratings.tolist())


def test_user_text_is_not_parsed_as_markup(tmp_path):
    points, labels = make_blobs(30, 2, 2)
    markup = r"$\nonsense{$ <b>&"
    figure = plot_clusters(
        points, labels, axis_names=[markup, "a\x00\nb"], title=markup, cluster_names=[markup, "_b"]
    )
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_figure(figure, tmp_path / "odd.svg")
    svg_texts = [element.text for element in ElementTree.parse(tmp_path / "odd.svg").iter()]
    assert svg_texts.count(markup) == 2
    assert {"a b", f"0: {markup} (15)", "1: _b (15)"} <= set(svg_texts)


@pytest.mark.parametrize("n_columns", [1, 2, 5])
@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (lambda shape: np.ones(shape), [0]),
        (lambda shape: np.zeros(shape), [0, 1] * 10),
        (lambda shape: np.random.default_rng(0).normal(size=shape), [0, 1]),
        (lambda shape: np.random.default_rng(0).normal(size=shape), [-1] * 20),
        (lambda shape: np.random.default_rng(0).normal(size=shape) + 1e9, [*range(29), 40]),
        (lambda shape: np.random.default_rng(0).normal(size=shape) * 1e90, [0, 1, 2, 3] * 9),
    ],
)
def test_degenerate_input_is_plotted_without_being_modified(values, labels, n_columns):
    points = values((len(labels), n_columns))
    points.flags.writeable = False
    figure = plot_clusters(points, labels)
    low, high = figure.axes[0].get_xlim()
    assert low < high
    plotted = figure.get_tightbbox().transformed(figure.dpi_scale_trans)
    assert figure.bbox.contains(*plotted.min) and figure.bbox.contains(*plotted.max)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [0, 1]}, "a row for each of the 2 labels"),
        ({"labels": [0.5, 1, 2]}, "one integer"),
        ({"axis_names": ["x"]}, "a name for each of the 2 columns"),
        ({"cluster_names": ["a"]}, "a name for each of the 2 clusters"),
        ({"points": [[0, np.inf]] * 3}, "finite"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(change, message):
    with pytest.raises(ValueError, match=message):
        plot_clusters(**{"points": np.eye(3)[:, :2], "labels": [0, 1, 1], **change})


def test_matplotlib_is_imported_lazily():
    script = (
        "import sys, covey.plots; assert 'matplotlib' not in sys.modules;"
        "figure = covey.plots.plot_clusters([[0, 0], [1, 1]], [0, 1]);"
        "assert figure._repr_png_()[1:4] == b'PNG'"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_cluster_numbers_hide_no_point_in_a_small_dataset():
    points, labels = make_blobs(40, 2, 2)
    axes = plot_clusters(points / (1, 100), labels).axes[0]
    dots = (axes.transData + axes.transAxes.inverted()).transform(points / (1, 100))
    numbers = np.array([text.xy for text in axes.texts if text.get_text().isdigit()])
    assert len(numbers) == 2
    assert np.linalg.norm(numbers[:, None] - dots, axis=2).min() > 0.015


def test_axis_names_can_be_an_array():
    axes = plot_clusters(np.eye(2), [0, 1], axis_names=np.array(["across", "up"])).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("across", "up")

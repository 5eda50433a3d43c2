"""`ax`, `x` and `y`, and the figures' relation to pyplot."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import covey
from covey.cli.dispatch import main
from covey.plots import canvas

GROUPS = np.repeat([0, 1], 30)
POINTS = np.random.default_rng(0).normal(size=(60, 3)) + 9 * GROUPS[:, None]
FRAME = pd.DataFrame(POINTS * (1, 10, 100), columns=["age", "spend", "income"]).assign(city="Oslo")


@pytest.fixture(scope="module")
def result():
    return covey.cluster(FRAME, "agglomerative", exclude=["income"])


def get_plotted_points(axes):
    points = np.asarray(axes.collections[0].get_offsets())
    return points[points[:, 0].argsort()]


@pytest.mark.parametrize(
    "draw",
    [
        *(
            lambda result, axes, name=name: result.plot(name, ax=axes)
            for name in ("clusters", "dendrogram", "silhouette", "pca")
        ),
        lambda _, axes: covey.cluster(POINTS, "mean-shift", bandwidth=4).plot("paths", ax=axes, x=2, y=0),
        lambda _, axes: covey.cluster(nx.karate_club_graph()).plot(ax=axes),
        lambda _, axes: covey.embed(POINTS).plot(GROUPS, ax=axes),
        lambda _, axes: covey.match(GROUPS, GROUPS[::-1]).plot(ax=axes),
        lambda _, axes: covey.isocut(POINTS[:, 0]).plot(ax=axes),
    ],
)
def test_plot_draws_only_on_the_given_axes(result, draw):
    figure, (other_axes, axes) = pyplot.subplots(1, 2, figsize=(8, 3))
    position = axes.get_position(original=True).bounds
    assert draw(result, axes) is axes
    assert axes.has_data() and not other_axes.has_data() and not axes.child_axes
    assert axes.get_position(original=True).bounds == position
    assert figure.get_size_inches().tolist() == [8, 3] and pyplot.get_fignums() == [figure.number]


def test_x_and_y_select_columns_in_original_units_even_if_unused(result):
    axes = result.plot(x="income", y=0).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("income", "age")
    assert np.allclose(get_plotted_points(axes), FRAME.sort_values("income")[["income", "age"]])
    assert result.plot(x="spend").axes[0].get_ylabel() == "rows"


def test_x_and_y_select_columns_of_an_array_and_of_an_embedding():
    axes = covey.cluster(POINTS, "kmeans", n_clusters=2).plot(x=2, y="x1").axes[0]
    assert np.allclose(get_plotted_points(axes), POINTS[POINTS[:, 2].argsort()][:, [2, 0]])
    embedding = covey.embed(POINTS, n_components=3)
    axes = embedding.plot(x="pca_3", y=1).axes[0]
    assert np.allclose(get_plotted_points(axes), embedding[embedding[:, 2].argsort()][:, [2, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "agee"}, "Did you mean 'age'"),
        ({"x": "age", "y": "city"}, "'city' is not numeric"),
        ({"y": "age"}, "y= needs x="),
        ({"x": FRAME["age"]}, "name or index; got Series"),
        ({"picture": "dendrogram", "x": "age"}, "'dendrogram' has fixed axes"),
        ({"picture": POINTS, "x": 0}, "given coordinates has fixed axes"),
        ({"ax": np.empty(2)}, "one Matplotlib Axes; got ndarray"),
    ],
)
def test_invalid_options_raise_and_leave_no_figure(result, options, message):
    with pytest.raises(covey.InputError, match=message):
        result.plot(**options)
    assert not pyplot.get_fignums()


def test_plot_with_several_panels_rejects_axes_and_columns():
    choice = covey.choose_k(POINTS, range(1, 4))
    with pytest.raises(covey.InputError, match="several panels"):
        choice.plot(ax=pyplot.gca())
    with pytest.raises(covey.InputError, match="fixed axes"):
        choice.plot(x=0)


def test_figure_is_shown_by_pyplot(result, monkeypatch):
    figure = result.plot()
    assert pyplot.gcf() is figure
    shown = []
    monkeypatch.setattr(figure.canvas.manager, "show", lambda: shown.append(figure))
    figure.show()
    pyplot.show(block=False)
    assert shown == [figure, figure]


@pytest.mark.parametrize(("backend", "remaining_count"), [("inline", 0), ("qtagg", 1)])
def test_inline_display_removes_the_figure_from_pyplot(result, monkeypatch, backend, remaining_count):
    monkeypatch.setattr(canvas, "get_backend", lambda: backend)
    figure = result.plot()
    figure._repr_mimebundle_(include=None, exclude=None)
    assert figure._repr_png_()[1:4] == b"PNG" and len(pyplot.get_fignums()) == remaining_count


def test_reports_threads_and_commands_leave_no_figure(result, tmp_path):
    covey.match(GROUPS, GROUPS).report(tmp_path / "report.html")
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(result.plot).result().axes
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    assert main(["embed", str(tmp_path / "rows.csv"), "--plot", str(tmp_path / "plot.png")]) == 0
    assert not pyplot.get_fignums()


def test_command_line_does_not_import_pyplot(tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    script = (
        "import sys; from covey.cli.dispatch import main;"
        "assert main(['embed', 'rows.csv', '--plot', 'plot.png']) == 0;"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)

import numpy as np
import pytest

from covey.methods.core import Curve
from covey.plots import check_figure_path, save_figure
from covey.plots.chart_renderer import render_chart
from covey.plots.curve import build_curve_chart

CURVE = Curve("n_clusters", "BIC", np.array([4.0, 1, 2]), np.array([5.0, 9, 3]), 2)


def test_curve_is_sorted_and_marks_the_selected_value():
    axes = render_chart(build_curve_chart(CURVE)).axes[0]
    assert axes.lines[0].get_xydata().tolist() == [[1, 9], [2, 3], [4, 5]]
    assert axes.collections[-1].get_offsets().tolist() == [[2, 3]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("n_clusters", "BIC")
    assert np.all(axes.get_xticks() % 1 == 0)


@pytest.mark.parametrize(("name", "signature"), [("a.PNG", b"PNG"), ("a.svg", b"<svg"), ("a.pdf", b"%PDF")])
def test_file_format_follows_the_extension(tmp_path, name, signature):
    save_figure(render_chart(build_curve_chart(CURVE)), tmp_path / name)
    assert signature in (tmp_path / name).read_bytes()[:300]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_failed_save_keeps_the_existing_file(tmp_path):
    (tmp_path / "a.svg").write_text("old")
    figure = render_chart(build_curve_chart(CURVE))
    figure.text(0, 0, r"$\nonsense$")
    with pytest.raises(ValueError, match="nonsense"):
        save_figure(figure, tmp_path / "a.svg")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", r"\.png, \.svg or \.pdf"), ("no/a.png", "not exist")]
)
def test_invalid_path_is_rejected(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        check_figure_path(tmp_path / name)

import base64
import io
import re
from html.parser import HTMLParser
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

import covey
from covey.cli import main
from covey.reporting import images, page

GROUPS = np.arange(120) % 2
POINTS = np.random.default_rng(0).normal(size=(120, 2)) + 9 * GROUPS[:, None]
MARKUP = '<script>"x"</script>'


class ParsedPage(HTMLParser):
    """The tags, URLs and visible text of a report."""

    def __init__(self, path="out.html"):
        super().__init__()
        self.source = Path(path).read_text("utf-8")
        self.tags = []
        self.urls = []
        self.text_nodes = []
        self.feed(self.source.replace("<br>", "\n"))
        self.text = " ".join(text for _, text in self.text_nodes)
        self.code = "".join(text for tag, text in self.text_nodes if tag == "pre")

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        if text.strip() and self.tags[-1] != "style":
            self.text_nodes.append((self.tags[-1], text))


@pytest.fixture(autouse=True)
def csv_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(images, "_MAX_DPI", 30)
    columns = {"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": np.array([MARKUP, "b"])[GROUPS]}
    secrets = {"half": np.arange(120) // 60, "memo": [f"secret {index // 3}" for index in range(120)]}
    pl.DataFrame(columns | secrets).write_csv("rows.csv")
    return tmp_path / "rows.csv"


def run_report_command(*arguments):
    """Also check that the page is self-contained, and discloses no directory and no free text."""
    assert main([*map(str, arguments), "--report", str(Path("out.html").resolve())]) == 0
    report = ParsedPage()
    assert report.urls and all(url.startswith("data:image/png;") for url in report.urls)
    assert not {"script", "link", "iframe"} & set(report.tags) and "url(" not in report.source
    assert str(Path.cwd()) not in report.source and "secret" not in report.text
    return report


def decode_data_uri(uri):
    return base64.b64decode(uri.partition(",")[2])


def test_section_order_and_command_reproduces_report(csv_path):
    flags = ["--method", "kmeans", "--exclude", "half", "--truth", "kind", "--n-jobs", "1", "-o", "o.csv"]
    report = run_report_command("cluster", csv_path, *flags)
    fragments = [
        "2 clusters in rows.csv",
        "Cluster 0",
        "of the rows that match",
        "How the clusters differ",
        "Trust: strong",
        "Used 2 columns: x and y",
        "adjusted Rand index 1.000",
        "covey cluster",
    ]
    offsets = [report.text.index(fragment) for fragment in fragments]
    assert offsets == sorted(offsets)
    assert f"kind = {MARKUP}" in report.text and "#0072b2" in report.source
    assert (
        report.code == "covey cluster rows.csv --method kmeans --exclude half --truth kind --report out.html"
    )
    assert main(report.code.split()[1:]) == 0
    assert ParsedPage().source == report.source


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("trust rows.csv --labels kind", f"Cluster {MARKUP}"),
        ("trust rows.csv --method kmeans --n-clusters 6", "Trust: none"),
        ("compare rows.csv --methods kmeans,dbscan", "Trust in the best run: strong"),
        ("compare rows.csv --methods kmeans,dbscan --consensus", "The consensus of 2"),
        ("compare rows.csv --labels kind,half", "agree on 50%"),
        ("compare rows.csv --n-clusters 1..3 --choose-k", "Evaluated 1 to 3"),
        ("compare single-count --n-clusters 2 --axioms --trials 5", "Richness: violated"),
    ],
)
def test_each_command_writes_a_report(command, expected_text):
    report = run_report_command(*command.split())
    assert expected_text in report.text
    if command.startswith("trust"):
        assert "Also:" not in report.text
    assert sorted(report.code.split()) == sorted(f"covey {command} --report out.html".split())


def test_unreadable_file_is_named_without_its_directory(csv_path):
    report = run_report_command("compare", csv_path, csv_path.with_name("missing.csv"), "--methods", "kmeans")
    assert "Could not use missing.csv" in report.text and "rows.csv: Used" in report.text


def test_relative_directory_is_removed():
    Path("secret").mkdir()
    report = run_report_command("compare", "rows.csv", Path("secret", "missing.csv"), "--methods", "kmeans")
    assert "Could not use missing.csv" in report.text


def test_initial_centers_in_a_sweep_are_omitted():
    covey.compare(POINTS, "kmeans", n_clusters=2, sweep={"init": [POINTS[:2]]}, time_limit=np.inf).report(
        "out.html"
    )
    assert "sweep=sweep, time_limit=time_limit)" in ParsedPage().code


def test_dark_matplotlib_style_does_not_affect_plots():
    with style.context("dark_background"):
        covey.cluster(POINTS, "kmeans", n_clusters=2).report("out.html")
    for light_uri in ParsedPage().urls[::2]:
        image = Image.open(io.BytesIO(decode_data_uri(light_uri)))
        assert np.median(image.convert("L")) == 255


def test_python_code_reproduces_report_and_contains_no_rows(csv_path):
    options = {"columns": ["x", "y"], "sample_weight": [1.25] * 120, "n_jobs": 1}
    covey.cluster(csv_path, "agglomerative", **options).cut(np.int64(3)).report("out.html")
    report = ParsedPage()
    call = (
        "covey.cluster('rows.csv', 'agglomerative', columns=['x', 'y'], sample_weight=sample_weight).cut(3)"
    )
    assert call in report.code and str(csv_path.parent) not in report.source
    exec(report.code, options)
    assert ParsedPage().source == report.source


def test_report_on_one_cluster_or_none():
    covey.cluster(POINTS.tolist(), "kmeans", n_clusters=1).report("out.html")
    assert (
        "only one cluster" in ParsedPage().text
        and "covey.cluster(data, 'kmeans', n_clusters=1)" in ParsedPage().code
    )
    covey.cluster(POINTS, "dbscan", eps=1e-6).report("out.html")
    assert "No cluster in the array" in ParsedPage().text


def test_graph_plot_labels_only_nodes_named_in_summary(monkeypatch):
    figures = []
    render_inline_images = images.render_inline_images

    def record_figure(figure):
        figures.append(figure)
        return render_inline_images(figure)

    monkeypatch.setattr(images, "render_inline_images", record_figure)
    graph = nx.relabel_nodes(nx.karate_club_graph(), "member{}".format)
    result = covey.cluster(graph)
    result.report("out.html", include_rows=True)
    assert ParsedPage().text.count("random graphs") == 1
    plotted_names = {text.get_text() for text in figures[0].axes[0].texts} & set(graph)
    assert plotted_names and plotted_names <= set(re.findall(r"member\d+", str(result)))
    covey.trust(graph, labels=result.labels).report("out.html")
    assert "34 nodes" in ParsedPage().text


def test_report_on_single_cells():
    cells = covey.datasets.cell_counts(90, n_types=3).to_anndata()
    result = covey.cluster(cells)
    result.report("out.html")
    assert "90 cells" in ParsedPage().text and "Markers: " in ParsedPage().text
    covey.trust(cells, labels=result).report("out.html")
    assert "90 cells" in ParsedPage().text


def test_partitioned_report_counts_all_rows_and_mentions_sampling():
    Path("parts").mkdir()
    for part in range(2):
        points = np.random.default_rng(part).normal(size=(110_000, 2)) + 9 * part
        pl.DataFrame(points, ["x", "y"]).write_parquet(f"parts/{part}.parquet")
    report = run_report_command("cluster", Path("parts").resolve(), "--method", "kmeans", "--n-clusters", "2")
    assert "110,000 rows (50%)" in report.text and "their row counts, are of a sample" in report.text


@pytest.mark.parametrize("command", ["cluster", "trust", "compare"])
@pytest.mark.parametrize(
    ("name", "message"),
    [("out.pdf", "ends in .html"), ("rows.html", "the input"), ("no/out.html", "does not exist")],
)
def test_invalid_report_path_is_rejected_before_loading(command, name, message, capsys):
    Path("rows.html").write_text("")
    assert main([command, "rows.html", "--report", name]) == 2
    assert message in capsys.readouterr().err


def test_python_rejects_input_path_and_loaded_result(csv_path):
    result = covey.cluster(csv_path, "kmeans")
    result.save("saved")
    with pytest.raises(ValueError, match="the input"):
        result.report(csv_path)
    with pytest.raises(ValueError, match="lacks the data that a report needs"):
        covey.load("saved").report("out.html")


def test_large_image_is_downscaled_and_has_dark_variant(monkeypatch):
    monkeypatch.setattr(images, "_MAX_DPI", 160)
    figure = Figure((6, 5))
    figure.add_subplot().imshow(np.random.default_rng(0).random((700, 700, 3)), interpolation="none")
    light, dark = map(decode_data_uri, images.render_inline_images(figure)[:2])
    assert len(light) <= 200_000
    corners = [Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0)) for png in (light, dark)]
    assert corners == [(255, 255, 255), (0x1B, 0x1E, 0x23)]


def test_colors_match_workbench_theme():
    css = (Path(page.__file__).parent / "templates" / "style.css").read_text()
    workbench_css = (Path(covey.__file__).parent / "web" / "static" / "css" / "theme.css").read_text()
    declarations = re.findall(r"--[\w-]+: #\w+;", css)
    assert len(declarations) > 10
    assert [declaration for declaration in declarations if declaration not in workbench_css] == []

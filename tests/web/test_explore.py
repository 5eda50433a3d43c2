"""Browser tests of the Explore view and the data dialog."""

import errno
import io
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import openpyxl
import polars as pl
from playwright.sync_api import expect

import covey

PLOT_SELECTOR = ".explore .plot-panel canvas"
GET_ROW_PIXEL = """(canvas, row) => {
  const { camera, layout } = canvas.canvasView, box = canvas.getBoundingClientRect();
  const [left, top] = camera.toPixel(layout.x[row], layout.y[row]);
  return [box.left + left, box.top + top];
}"""
GET_ROW_COLOR = """(canvas, row) => {
  const plot = canvas.canvasView;
  plot.render();
  const pixel = plot.camera.toPixel(plot.layout.x[row], plot.layout.y[row]);
  return [...plot.context.getImageData(...pixel, 1, 1).data];
}"""


def select_option(page, label, value):
    page.get_by_role("combobox", name=label, exact=True).select_option(value)


def assert_headline(page, clusters, method=""):
    expect(page.locator(".headline")).to_contain_text(re.compile(f"^{clusters} cluster.*by {method}"))


def select_method(page, method):
    select_option(page, "Method", method)
    assert_headline(page, r"\d+", method)


def drag_chart_handle(page, x_fraction, y_fraction):
    box = page.locator(".chart-panel canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 3)
    page.mouse.down()
    page.mouse.move(box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"], steps=3)
    page.mouse.up()


def download_file(page, text):
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download_info:
        page.get_by_role("button", name=text, exact=True).click()
    return download_info.value.path()


def get_python_code(page):
    page.get_by_role("button", name="Get the code").click()
    code = page.locator("pre").first.inner_text()
    page.keyboard.press("Escape")
    return code


def open_pane(page, name):
    page.locator(".data-button").click()
    page.get_by_role("radio", name=name).click()


def test_initial_result_is_plotted_described_and_validated(page):
    expect(page.locator(".verdict")).to_contain_text("Trust (quick): strong")
    expect(page.locator(".clusters li").first).to_contain_text("low wing")
    expect(page.locator(".notes")).not_to_contain_text(re.compile("Trust|= changes"))
    red, _, blue, _ = page.locator(PLOT_SELECTOR).evaluate(GET_ROW_COLOR, 0)
    assert blue > red + 100  # the largest cluster is blue
    page.get_by_role("button", name="Test in full").click()
    expect(page.locator(".clusters .verdict-badge")).to_have_text(["strong"] * 3)


def test_tooltip_and_profile_escape_user_text(page):
    pixel = page.locator(PLOT_SELECTOR).evaluate(GET_ROW_PIXEL, 0)
    page.mouse.move(*pixel)
    expect(page.get_by_role("tooltip")).to_contain_text(
        re.compile(r"Cluster 0row 1wing.*<i>bill</i>.*<b>Skye</b>")
    )
    page.mouse.click(*pixel)
    expect(page.locator(".profile")).to_contain_text("island = <b>Skye</b> (100% vs 0%)")
    assert page.locator("b:text-is('Skye'), i:text-is('bill')").count() == 0


def test_settings_and_viewport_persist_after_reload(page):
    page.get_by_role("slider", name="Clusters").fill("2")
    assert_headline(page, 2)
    select_method(page, "kmeans")
    page.get_by_role("slider", name="Clusters").press("ArrowRight")
    assert_headline(page, 4)
    select_option(page, "Known groups", "island")
    expect(page.locator(".headline")).to_contain_text("Agreement with island: 0.")
    page.get_by_role("checkbox", name="mass").uncheck()
    expect(page.locator(".notes")).to_contain_text("Used 2 columns")
    with page.expect_response("**/tasks/result"):
        select_option(page, "Projection", "pca")
    assert_headline(page, 4)
    start = page.locator(PLOT_SELECTOR).evaluate(GET_ROW_PIXEL, 0)
    page.mouse.move(700, 300)
    page.mouse.down()
    page.mouse.move(730, 320)
    page.mouse.up()
    assert np.allclose(page.locator(PLOT_SELECTOR).evaluate(GET_ROW_PIXEL, 0), np.add(start, (30, 20)))
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"() => document.querySelector('{PLOT_SELECTOR}').canvasView.viewport.zoom > 1")
    before = (
        page.locator(PLOT_SELECTOR).evaluate("canvas => canvas.canvasView.viewport"),
        get_python_code(page),
    )
    page.reload()
    assert_headline(page, 4, "kmeans")
    assert (
        page.locator(PLOT_SELECTOR).evaluate("canvas => canvas.canvasView.viewport"),
        get_python_code(page),
    ) == before
    assert "columns=['wing', '<i>bill</i>, mm'], exclude=['island'], n_clusters=4" in before[1]


def test_rapid_changes_accumulate_without_cancelling_a_download(page):
    pending_routes = []
    page.route(re.compile("tasks/(data|table)"), lambda route: pending_routes.append(route))
    page.get_by_role("button", name="Download").click()
    page.get_by_role("button", name="CSV", exact=True).click()
    page.get_by_role("checkbox", name="island").check()
    select_option(page, "Scale", "robust")
    select_option(page, "Weights", "mass")
    page.get_by_role("checkbox", name="wing").uncheck()
    with page.expect_download():
        page.unroute_all()
    expect(page.get_by_role("checkbox", name="mass")).to_have_count(0)
    assert_headline(page, r"\d+")
    assert "columns=['<i>bill</i>, mm', 'island'], scale='robust', sample_weight='mass'" in get_python_code(
        page
    )


def test_layout_change_does_not_cancel_an_upload(page):
    page.route(re.compile(r"upload\?name"), lambda route: None)
    page.locator(".data-button").click()
    table = "x\n" + "".join(f"{9 * (row % 2) + row / 100}\n" for row in range(40))
    page.locator("[type=file]").set_input_files(
        {"name": "new.csv", "mimeType": "text/csv", "buffer": table.encode()}
    )
    page.get_by_role("checkbox", name="mass").uncheck()
    expect(page.locator(".notes")).to_contain_text("Used 2 columns")
    assert "birds.csv" in get_python_code(page)
    page.unroute_all()
    expect(page.locator(".data-button")).to_contain_text("new.csv")


def test_full_disk_during_upload_shows_an_error(page, workbench, monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, chunk):
            raise OSError(errno.ENOSPC, "No space left on device")

    before = set(workbench._uploads.directory.iterdir())
    original_open = Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, *args, **kwargs: (
            FullDisk() if path.name == "a.csv" else original_open(path, *args, **kwargs)
        ),
    )
    page.locator(".data-button").click()
    page.locator("[type=file]").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": b"1\n" * 90_000}
    )
    expect(page.get_by_role("alert")).to_contain_text("temporary directory: No space left on device. Free")
    assert set(workbench._uploads.directory.iterdir()) == before
    select_method(page, "kmeans")


def test_settings_are_restored_after_opening_a_gallery_dataset(page):
    select_option(page, "Distance", "mahalanobis")
    expect(page.locator(".notes")).to_contain_text("Measured Mahalanobis")
    select_method(page, "gmm")
    before = get_python_code(page)
    open_pane(page, "Gallery")
    page.get_by_role("button", name="two-spirals").click()
    expect(page.locator(".data-button")).to_contain_text("two-spirals")
    page.reload()
    assert_headline(page, 2)
    open_pane(page, "A file")
    page.get_by_role("button", name="Back to birds.csv").click()
    assert_headline(page, r"\d+", "gmm")
    assert get_python_code(page) == before


def test_dragging_each_chart_sets_its_parameter(page):
    for method, title, position, expected_code in [
        ("agglomerative", "Dendrogram", (0.5, 0.88), "cut(height="),
        ("dbscan", "k-distance", (0.5, 0.66), "eps="),
        ("density-peaks", "Decision graph", (0.2, 0.73), "min_delta="),
        ("gmm", "Choice of n_clusters", (0.9, 0.5), "n_clusters="),
    ]:
        select_method(page, method)
        expect(page.locator(".chart-panel")).to_contain_text(title)
        drag_chart_handle(page, *position)
        expect(page.locator(".headline h2")).not_to_have_text("3 clusters")
        assert expected_code in get_python_code(page)
    select_method(page, "isosplit")
    expect(page.locator(".chart-panel")).to_contain_text("dip score")


def test_downloads_contain_the_labeled_table_and_the_plot(page, birds_file):
    table = pl.read_csv(download_file(page, "CSV"))
    assert table.drop("cluster", "confidence").equals(pl.read_csv(birds_file))
    assert np.array_equal(table["cluster"], covey.cluster(birds_file).labels)
    with download_file(page, "Excel").open("rb") as file:
        cell = openpyxl.load_workbook(file).active["D100"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert download_file(page, "PNG").read_bytes().startswith(b"\x89PNG")


def test_invalid_file_or_parameter_shows_an_error_and_keeps_the_state(page):
    for name, content, message in [
        ("big.csv", b"1\n" * 150_000, "limit of 0.2 MB"),
        ("a.xlsx", b"?", "not a workbook"),
    ]:
        page.locator(".data-button").click()
        page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text(message)
    select_method(page, "dbscan")
    page.get_by_role("spinbutton", name="eps").fill("-1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("eps must be a number above 0")
    assert_headline(page, 3, "dbscan")
    expect(page.locator(".data-button")).to_contain_text("birds.csv")


def test_dropped_edge_list_opens_as_a_graph(page):
    edges = "".join(f"{clique}{a},{clique}{b}\n" for clique in "pq" for a in range(6) for b in range(a))
    drop = """text => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "friends.csv"));
      dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, f"source,target\n{edges}p0,q0\n")
    assert_headline(page, 2, "leiden")
    assert page.locator(PLOT_SELECTOR).evaluate("canvas => canvas.canvasView.layout.edges.length") == 2 * 31


def test_gallery_and_mixture_generator(page):
    open_pane(page, "Gallery")
    page.get_by_role("button", name="two-spirals").click()
    expect(page.locator(".headline")).to_contain_text("Agreement with the truth: 1.00")
    open_pane(page, "Generate")
    page.get_by_role("dialog").get_by_role("slider", name="Clusters").fill("4")
    page.get_by_role("slider", name="Separation").fill("9")
    page.get_by_role("checkbox", name="Uncorrelated").check()
    page.wait_for_function(
        "() => [...document.querySelectorAll('figure canvas')]"
        ".every(c => c.canvasView.visibleRowCount > 1900)"
    )
    page.get_by_role("button", name="Use this mixture").click()
    assert_headline(page, 4)
    assert "uncorrelated=True" in get_python_code(page)
    colors = set()
    for color_mode in ("Truth", "True centers", "Unlabeled"):
        page.get_by_role("radio", name=color_mode, exact=True).click()
        colors.add(tuple(page.locator(PLOT_SELECTOR).evaluate(GET_ROW_COLOR, 0)))
    assert len(colors) == 3


def test_sprayed_points_are_clustered(page):
    open_pane(page, "Spray")
    for left in (400, 900):
        page.mouse.move(left, 400)
        page.mouse.down()
        page.mouse.move(left + 10, 400, steps=15)
        page.mouse.up()
    page.get_by_role("button", name="Cluster these points").click()
    assert_headline(page, 2)
    page.get_by_role("button", name="Get the code").click()
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Download sprayed.csv").click()
    assert pl.read_csv(download_info.value.path()).columns == ["x", "y"]


def test_keyboard_navigation(page):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.locator(f"{PLOT_SELECTOR}:focus").count():
            break
    page.keyboard.press("+")
    page.keyboard.press("ArrowRight")
    viewport = page.locator(PLOT_SELECTOR).evaluate("canvas => canvas.canvasView.viewport")
    assert viewport["zoom"] > 1 and viewport["x"] > 0.5
    page.keyboard.press("Enter")
    expect(page.locator(".clusters .selected")).to_have_count(1)
    select_method(page, "dbscan")
    expect(page.locator(".chart-panel")).to_contain_text("k-distance")
    page.locator(".chart-panel canvas").press("ArrowUp")
    expect(page.get_by_role("spinbutton", name="eps")).not_to_have_value("")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("To spray or lasso")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="light and dark").press("Enter")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_page_works_in_a_notebook_iframe(page, workbench, tmp_path):
    (tmp_path / "index.html").write_text(f'<link rel="icon" href="data:,">{workbench._repr_html_()}')
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as notebook:
        Thread(target=notebook.serve_forever, args=(0.01,), daemon=True).start()
        notebook_page = page.context.new_page()
        notebook_page.goto(f"http://localhost:{notebook.server_port}/")
        notebook.shutdown()
    expect(notebook_page.frame_locator("iframe").locator(".headline")).to_contain_text("3 clusters")


def test_large_datasets_are_drawn_as_a_density_map(page):
    render_density = """async () => {
      const { ScatterPlot } = await import(new URL("plot/scatter.js", document.querySelector("script").src));
      const plot = Object.assign(new ScatterPlot(""), { width: 100, height: 100 });
      const x = new Float32Array(100_000).fill(0.25).fill(0.75, 0, 1);
      plot.setData({ x, y: x });
      plot.render();
      const getMinChannel = (left, top) => Math.min(...plot.context.getImageData(left, top, 50, 50).data);
      return [getMinChannel(0, 50), getMinChannel(50, 0), getMinChannel(0, 0)];
    }"""
    dense_cell, single_point, empty = page.evaluate(render_density)
    assert dense_cell < single_point < empty == 255

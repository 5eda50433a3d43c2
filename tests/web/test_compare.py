"""Browser tests of the Compare view."""

import re

import pytest
from playwright.sync_api import expect

GET_ROW_PIXELS = """canvas => {
  const { camera, layout } = canvas.canvasView, box = canvas.getBoundingClientRect();
  const pixels = [...layout.x].map((x, row) => camera.toPixel(x, layout.y[row]));
  return pixels.map(([x, y]) => [box.left + x, box.top + y]);
}"""


@pytest.fixture
def page(page):
    """The Compare view, limited to two methods and two datasets for speed."""
    limit_grid = """async () => {
      const { state } = await import(new URL("state.js", document.querySelector("script").src));
      Object.assign(state.compare, { methods: ["kmeans", "dbscan"], datasets: ["(open)", "two-spirals"] });
    }"""
    page.evaluate(limit_grid)
    page.keyboard.press("c")
    return page


def get_cell(page, name):
    return page.get_by_role("button", name=re.compile(f"^{name}"))


def test_grid_shows_all_runs_and_a_cell_opens_a_sweep(page):
    expect(get_cell(page, "dbscan on two-spirals")).to_contain_text(re.compile(r"1\.00K 2 · \d"))
    expect(get_cell(page, "dbscan on two-spirals")).to_have_class(re.compile("best"))
    expect(get_cell(page, "kmeans on birds.csv")).to_have_accessible_name(re.compile("3 clusters, score"))
    page.get_by_role("radio", name="True count").click()
    page.get_by_role("checkbox", name="gmm").check()
    expect(get_cell(page, "gmm on two-spirals")).to_contain_text("K 2")
    page.get_by_role("button", name="kmeans", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Limits")
    page.keyboard.press("Escape")
    get_cell(page, "kmeans on two-spirals").click()
    expect(page.locator(".sweep .cell")).to_have_count(10)
    get_cell(page, "n_clusters = 6").click()
    expect(page.locator(".headline")).to_contain_text(re.compile("6 clusters.*by kmeans"))
    expect(page.locator(".data-button")).to_contain_text("two-spirals")


def test_method_names_are_not_truncated(page):
    page.set_viewport_size({"width": 1100, "height": 700})
    for name in ("affinity-propagation", "dirichlet-process", "minibatch-kmeans", "agglomerative"):
        page.get_by_role("checkbox", name=name).check()
    expect(page.locator(".grid thead .link")).to_have_count(6)
    filter_truncated = (
        "names => names.filter(n => n.scrollWidth > Math.min(n.clientWidth, n.parentElement.clientWidth))"
    )
    names = page.locator(".grid thead .link, .compare .checkbox span")
    assert names.evaluate_all(f"{filter_truncated}.map(n => n.textContent)") == []


def test_lassos_rank_the_methods(page):
    page.get_by_role("radio", name="How many clusters").click()
    canvas = page.locator(".lasso .plot-panel canvas")
    page.wait_for_function("() => document.querySelector('.lasso canvas').canvasView.visibleRowCount > 0")
    pixels = canvas.evaluate(GET_ROW_PIXELS)
    for rows in (pixels[:90], pixels[90:150], pixels[150:]):
        (left, right), (top, bottom) = ((min(axis) - 4, max(axis) + 4) for axis in zip(*rows, strict=True))
        page.mouse.move(left, top)
        page.mouse.down()
        for corner in ((right, top), (right, bottom), (left, bottom)):
            page.mouse.move(*corner)
        page.mouse.up()
    expect(page.locator(".lasso .toolbar")).to_contain_text("You see 3 clusters")
    expect(page.locator(".ranking .cell").first).to_contain_text("kmeans1.00")
    page.reload()
    expect(page.locator(".ranking .lead")).to_contain_text(re.compile("kmeans.* with you most"))
    page.get_by_role("button", name="Clear").click()
    canvas.focus()
    paths = ["Left"] * 9 + ["Up"] * 6, ["Down"] * 13 + ["Right"] * 19 + ["Up"] * 13
    for path in paths:
        for direction in path:
            page.keyboard.press(f"Shift+Arrow{direction}")
        page.keyboard.press("Space")
    expect(page.locator(".lasso .toolbar")).to_contain_text("You see 1 cluster.")

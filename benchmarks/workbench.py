"""Workbench interaction latency, measured in a browser without a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from statistics import median
from typing import TYPE_CHECKING, Any

from benchmarks.browser import MISSING, find_browser, launched
from benchmarks.latency import make_limit_row
from benchmarks.table import Row

if TYPE_CHECKING:
    from playwright.sync_api import Page

_SLIDERS = (
    ("auto", "Clusters"),
    ("kmeans", "Clusters"),
    ("gmm", "Clusters"),
    ("agglomerative", "Clusters"),
    ("density-peaks", "Clusters"),
    ("hdbscan", "min_cluster_size"),
    ("dbscan", "eps"),
)

# A timeout that is set during a frame runs once that frame has been painted.
_INIT_SCRIPT = """
window.painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
window.answered = () => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error("No result showed.")), 120_000);
  const observer = new MutationObserver((changes) => {
    if (!changes.some(({ target }) => target.matches(".headline:not(:empty)"))) return;
    observer.disconnect();
    painted().then(() => resolve(performance.now()));
  });
  observer.observe(document, { childList: true, subtree: true });
});
window.shown = (selector) => new Promise((resolve, reject) => {
  const observer = new MutationObserver(checkSelector);
  function checkSelector() {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    painted().then(() => resolve(performance.now()));
  }
  observer.observe(document, { childList: true, subtree: true, attributes: true });
  setTimeout(() => reject(new Error(`${selector} never showed.`)), 120_000);
  checkSelector();
});
window.firstAnswer = answered();
"""
_MOVE_SLIDER_SCRIPT = """async (slider) => {
  const times = [];
  for (let move = 0; move < 5; move++) {
    await new Promise((resolve) => setTimeout(resolve, 60));
    const [start, end] = [performance.now(), answered()];
    slider.value = Number(slider.value) + (slider.max > 30 ? Math.round(slider.max / 16) : 1);
    slider.dispatchEvent(new Event("input"));
    times.push((await end) - start);
  }
  return times;
}"""
_PAN_SCRIPT = """async (canvas) => {
  const times = [];
  for (let move = 0; move < 30; move++) {
    const start = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: move % 2 ? "ArrowLeft" : "ArrowRight" }));
    await painted();
    times.push(performance.now() - start);
  }
  return times;
}"""


@contextmanager
def open_workbench(data: Any) -> Iterator[Page]:
    """Serve `data` and yield the page once it shows the first verdict."""
    from covey.web import serve

    with serve(data) as workbench, launched() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(_INIT_SCRIPT)
        page.goto(workbench.url)
        wait_for_verdict(page)
        yield page


def wait_for_verdict(page: Page) -> None:
    page.evaluate("shown", ".verdict[data-verdict]:not([data-verdict=''])")


def measure_slider_latencies(page: Page) -> dict[str, float]:
    """Return each method's median latency in seconds over five slider moves to uncached values."""
    times = {}
    for method, name in _SLIDERS:
        page.get_by_role("combobox", name="Method").select_option(method)
        page.locator(".headline", has_text=f"by {method}").wait_for()
        times[method] = (
            median(page.get_by_role("slider", name=f"{name} slider").evaluate(_MOVE_SLIDER_SCRIPT)) / 1000
        )
    return times


def _measure_slowest_slider() -> tuple[str, float, float]:
    """Return the description, the measured seconds and the limit in seconds."""
    import covey

    with open_workbench(covey.datasets.gaussian_mixture(6, 10_000, 4, separation=5).to_frame()) as page:
        times = measure_slider_latencies(page)
    slowest = max(times, key=times.__getitem__)
    return f"a slider's result on 10,000 rows; the slowest of 7 methods ({slowest})", times[slowest], 0.15


@cache
def measure_million_points() -> tuple[float, float]:
    """Return the seconds to reload and draw a cached clustering, and the median seconds per pan frame."""
    import covey

    with open_workbench(covey.datasets.gaussian_mixture(12, 1_000_000, 2).points) as page:
        page.reload()
        load_ms = page.evaluate("firstAnswer")
        wait_for_verdict(page)
        return load_ms / 1000, median(
            page.locator(".explore .plot-panel canvas").evaluate(_PAN_SCRIPT)
        ) / 1000


_TIMINGS: dict[str, Callable[[], tuple[str, float, float]]] = {
    "workbench-slider": _measure_slowest_slider,
    "workbench-million": lambda: (
        "loading the page and drawing a million points",
        measure_million_points()[0],
        1,
    ),
    "workbench-pan": lambda: ("a frame of panning a million points", measure_million_points()[1], 0.05),
}


def _make_row(name: str) -> Row:
    if find_browser() is None:
        return Row(name, "the workbench", verdict=f"not measured: {MISSING}")
    return make_limit_row(name, *_TIMINGS[name]())


WORKBENCH = {name: partial(_make_row, name) for name in _TIMINGS}

"""Workbench overhead: the time from request to painted result, compared with the direct Python call.

Every timing is printed to stderr. `python -m benchmarks.page 10000` runs a single row count.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from benchmarks.browser import MISSING, find_browser
from benchmarks.survey.shapes import generate_dataset
from benchmarks.table import Row, format_duration
from benchmarks.workbench import open_workbench, wait_for_verdict

if TYPE_CHECKING:
    from playwright.sync_api import Page

_SIZES = {
    200: ("tails", 10),
    10_000: ("huge", 10),
    100_000: ("curves", 2),
}  # row count: (shape, column count)
_LARGEST_SIZE_METHODS = ("kmeans", "hdbscan", "dbscan", "agglomerative", "pca")
_MAX_TSNE_ROWS = 200
_MAX_OVERHEAD_SECONDS = 0.1
_MAX_OVERHEAD_FRACTION = 0.1  # of the function's time, in addition to _MAX_OVERHEAD_SECONDS

_TIME_FILE_OPEN_SCRIPT = """() => {
  let start;
  addEventListener("change", () => (start = performance.now()), { capture: true, once: true });
  window.opening = answered().then((end) => end - start);
}"""
_SELECT_OPTION_SCRIPT = """async (select, value) => {
  const [start, end] = [performance.now(), answered()];
  select.value = value;
  select.dispatchEvent(new Event("change"));
  return (await end) - start;
}"""
_TIME_SUMMARY_SCRIPT = """async (select, value) => {
  select.value = value;
  select.dispatchEvent(new Event("change"));
  await shown(".verdict[data-verdict='']");
  const start = performance.now();
  return (await shown(".verdict:not([data-verdict=''])")) - start;
}"""
_TIME_VALIDATION_SCRIPT = """async (button) => {
  const start = performance.now();
  button.click();
  return (await shown(".clusters .verdict-badge")) - start;
}"""
_TIME_COMPARISON_SCRIPT = """async (radio) => {
  const { state } = await import(new URL("state.js", document.querySelector("script").src));
  state.compare.datasets = ["(open)"];
  document.querySelector(".grid table").replaceChildren();
  const start = performance.now();
  radio.click();
  return [(await shown(".grid .best")) - start, state.compare.methods];
}"""


class Timing(NamedTuple):
    name: str
    page_seconds: float
    function_seconds: float

    @property
    def overhead(self) -> float:
        return self.page_seconds - self.function_seconds


def _iter_timings(page: Page, file: Path, is_large: bool) -> Iterator[Timing]:
    """Time each page action and its Python call. Both include scoring against the ground truth."""
    import polars as pl

    import covey
    from covey.methods.registry import METHODS

    def time_call(name: str, milliseconds: float, call: Callable[[], Any]) -> Timing:
        wait_for_verdict(page)
        start = time.perf_counter()
        call()
        return Timing(name, milliseconds / 1000, time.perf_counter() - start)

    def get_combobox(label: str) -> Any:
        return page.get_by_role("combobox", name=label, exact=True)

    def cluster_and_score(method: str) -> float:
        return covey.metrics.adjusted_rand(frame["kind"], covey.cluster(frame, method, exclude="kind").labels)

    frame = pl.read_parquet(file)
    page.locator(".data-button").click()
    page.evaluate(_TIME_FILE_OPEN_SCRIPT)
    page.locator("[type=file]").set_input_files(file)
    yield time_call("opening, auto", page.evaluate("opening"), lambda: covey.cluster(file))
    get_combobox("Known groups").evaluate(_SELECT_OPTION_SCRIPT, "kind")
    wait_for_verdict(page)
    for method in [name for name in [*METHODS][1:] if name in _LARGEST_SIZE_METHODS or not is_large]:
        yield time_call(
            method,
            get_combobox("Method").evaluate(_SELECT_OPTION_SCRIPT, method),
            partial(cluster_and_score, method),
        )
    result = covey.cluster(frame, "gmm", exclude="kind")
    yield time_call(
        "summary", get_combobox("Method").evaluate(_TIME_SUMMARY_SCRIPT, "gmm"), lambda: str(result)
    )
    embedding_names = ["pca"]
    if not is_large:
        embedding_names.append("spectral")
    if len(frame) <= _MAX_TSNE_ROWS:
        embedding_names.append("tsne")
    for name in embedding_names:
        embed = partial(covey.embed, frame, name, exclude="kind")
        yield time_call(
            f"{name} embedding", get_combobox("Projection").evaluate(_SELECT_OPTION_SCRIPT, name), embed
        )
    if not is_large:
        elapsed_ms = page.get_by_role("button", name="Test in full").evaluate(_TIME_VALIDATION_SCRIPT)
        yield time_call("trust", elapsed_ms, lambda: str(covey.trust(result)))
        elapsed_ms, methods = page.get_by_role("radio", name="Compare").evaluate(_TIME_COMPARISON_SCRIPT)
        page.get_by_role("radio", name="Explore").click()
        yield time_call("compare", elapsed_ms, lambda: covey.compare(frame, methods, truth="kind"))


@cache
def measure_timings(*sizes: int) -> dict[int, list[Timing]]:
    """Time each row count in one browser, after a warm-up. A reopened file is not served from cache."""
    import polars as pl

    timings_by_size: dict[int, list[Timing]] = {}
    with TemporaryDirectory() as directory, open_workbench(None) as page:
        for run_index, n_rows in enumerate([min(_SIZES), *sizes]):
            points, truth = generate_dataset(_SIZES[n_rows][0], n_rows, _SIZES[n_rows][1])
            frame = pl.DataFrame(points).with_columns(kind=pl.Series(truth).cast(pl.String) + "th")
            file = Path(directory, "rows.parquet")
            frame.write_parquet(file)
            timings_by_size[n_rows] = list(_iter_timings(page, file, n_rows == max(_SIZES)))
            if run_index == 0:  # warm-up
                continue
            for name, *times in timings_by_size[n_rows]:
                durations = "; the function ".join(map(format_duration, times))
                print(f"  {n_rows:,} rows, {name}: {durations}", file=sys.stderr)
    return timings_by_size


def _compute_excess_overhead(timing: Timing) -> float:
    return timing.overhead - _MAX_OVERHEAD_FRACTION * timing.function_seconds


def _make_row(name: str, n_rows: int, statistic: str) -> Row:
    if find_browser() is None:
        return Row(name, "the workbench", verdict=f"not measured: {MISSING}")
    ranked = sorted(measure_timings(*_SIZES)[n_rows], key=_compute_excess_overhead)
    timing = ranked[-1 if statistic == "worst" else len(ranked) // 2]
    return Row(
        name,
        f"the {statistic} of {len(ranked)} calls on the page ({timing.name}); {n_rows:,} rows",
        format_duration(timing.page_seconds),
        f"{format_duration(timing.function_seconds)} (the function)",
        target=f"+{_MAX_OVERHEAD_SECONDS:g} s, +{_MAX_OVERHEAD_FRACTION:.0%}",
        verdict="met" if _compute_excess_overhead(timing) <= _MAX_OVERHEAD_SECONDS else "missed: speed",
    )


PAGE = {
    (name := f"page-{n_rows}-{statistic}"): partial(_make_row, name, n_rows, statistic)
    for n_rows in _SIZES
    for statistic in ("median", "worst")
}

if __name__ == "__main__":
    measure_timings(int(sys.argv[1]))

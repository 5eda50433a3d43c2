"""One server and one browser for all the tests of the workbench."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import covey
from benchmarks.browser import MISSING, find_browser, launched

BROWSER_TIMEOUT_MS = 90_000  # the first run on a machine compiles kernels


@pytest.fixture(scope="session")
def birds_file(tmp_path_factory) -> Path:
    """Three species of 90, 60 and 30 rows. One column name and some cells contain HTML."""
    rng = np.random.default_rng(0)
    species = np.repeat([0, 1, 2], [90, 60, 30])
    table = {
        "wing": rng.normal(np.array([20, 30, 40])[species], 0.9).round(3),
        "mass": rng.normal(np.array([3000, 5000, 3000])[species], 120).round(1),
        "<i>bill</i>, mm": rng.normal(np.array([12, 12, 16])[species], 0.5).round(3),
        "island": np.array(["<b>Skye</b>", "=1+1", "Iona"])[species],
    }
    pl.DataFrame(table).write_csv(path := tmp_path_factory.mktemp("web") / "birds.csv")
    return path


@pytest.fixture(scope="session")
def workbench(birds_file):
    with covey.serve(birds_file, max_upload_mb=0.2, allow_hosts="hub.example.org") as instance:
        yield instance


@pytest.fixture(scope="session")
def browser():
    if find_browser() is None:
        pytest.skip(MISSING)
    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with launched() as instance:
        yield instance


@pytest.fixture
def page(browser, workbench):
    """The Explore view of `birds_file`. Fails the test on a console error or a cross-origin request."""
    errors, origin = [], workbench.url.partition("/?")[0]
    context = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    context.set_default_timeout(BROWSER_TIMEOUT_MS)
    page = context.new_page()

    def record_console_error(message):
        if message.type == "error" and "413" not in message.text:
            errors.append(message.text)

    def record_cross_origin_request(request):
        if origin not in request.url:
            errors.append(request.url)

    page.on("console", record_console_error)
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", record_cross_origin_request)
    page.goto(workbench.url)
    page.get_by_role("heading", name="3 clusters").wait_for()
    yield page
    context.close()
    assert not errors

"""Launch the installed Chromium, without background networking, for workbench tests and benchmarks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Browser

MISSING = "no browser: install Chromium or Chrome, or name one in COVEY_BROWSER"

_DEFAULT_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "C:/Program Files/Google/Chrome/Application/chrome.exe",
)
_LAUNCH_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def find_browser() -> str | None:
    """Return the browser's path or None. An invalid COVEY_BROWSER raises, so CI cannot skip the tests."""
    requested = os.environ.get("COVEY_BROWSER")
    path = next(filter(None, map(shutil.which, [requested] if requested else _DEFAULT_EXECUTABLES)), None)
    if requested and path is None:
        raise FileNotFoundError(f"COVEY_BROWSER names {requested}, which is not there.")
    return path


@contextmanager
def launched() -> Iterator[Browser]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=_LAUNCH_FLAGS.split())
        try:
            yield browser
        finally:
            browser.close()

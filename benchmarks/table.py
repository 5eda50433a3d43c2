"""Format the results table, and update it in docs/benchmarks.md."""

import platform
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from covey.runtime import get_thread_count, write_atomically

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_MARKERS = "<!-- figures: written by `python -m benchmarks --write` -->", "<!-- end of figures -->"
_HEADINGS = ("job", "what", "covey", "fastest peer", "ratio", "target", "quality", "peak MB", "result")


class Row(NamedTuple):
    job: str
    title: str
    covey: str = ""
    peer: str = ""
    ratio: str = ""
    target: str = ""
    quality: str = ""
    memory: str = ""
    verdict: str = ""


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def format_markdown(rows: Iterable[Sequence[str]], headings: Sequence[str] = _HEADINGS) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def get_retained_rows(page: Path, replaced: Sequence[str], job_names: Sequence[str]) -> list[Row]:
    """Return the page's rows for existing jobs that are not `replaced`. They must be from this hardware."""
    section = _split_page(page, _MARKERS)[1]
    lines = [line for line in section.splitlines() if line.startswith("|")][2:]
    rows = [Row(*(cell.strip() for cell in line[1:-1].split("|"))) for line in lines]
    retained = [row for row in rows if row.job in job_names and row.job not in replaced]
    if retained and _describe_hardware() not in section:
        raise ValueError(f"The figures in {page} come from other hardware. Run every job to replace them.")
    return retained


def write_rows(page: Path, rows: Sequence[Row], job_names: Sequence[str]) -> None:
    """Merge `rows` into the page's table, in the order of `job_names`."""
    retained = get_retained_rows(page, [row.job for row in rows], job_names)
    replace_section(
        page, _MARKERS, format_markdown(sorted([*retained, *rows], key=lambda row: job_names.index(row.job)))
    )


def replace_section(page: Path, markers: tuple[str, str], section: str) -> None:
    """Replace the text between two markers with the hardware description and `section`."""
    before, _, after = _split_page(page, markers)
    text = "\n\n".join([before + markers[0], _describe_hardware(), section, markers[1] + after])
    with write_atomically(page) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def _split_page(page: Path, markers: tuple[str, str]) -> tuple[str, str, str]:
    before, _, rest = page.read_text("utf-8").partition(markers[0])
    section, end, after = rest.partition(markers[1])
    if not end:
        raise ValueError(f"{page} has no markers for the table. Add the lines {markers[0]} and {markers[1]}.")
    return before, section, after


def _describe_hardware() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"Hardware: {_get_processor_name()}, {get_thread_count()} cores, {system}."


def _get_processor_name() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or "an unnamed processor")

import re
import runpy
from pathlib import Path

import pytest

from covey.methods.registry import METHODS

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def test_reference_matches_registry():
    expected = runpy.run_path(str(DOCS / "reference.py"))["format_reference"]()
    assert (DOCS / "methods.md").read_text(encoding="utf-8") == expected, "Run docs/reference.py."


def test_guide_names_every_method():
    guide = (DOCS / "choosing.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"`{name}`" not in guide] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]

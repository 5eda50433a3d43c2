from covey.diagnostics import REPORT_FORMATTER, Hint
from covey.rendering.document import (
    BulletList,
    Description,
    DescriptionList,
    ParagraphGroup,
    Section,
    TableBlock,
)
from covey.rendering.html import render_notebook_html
from covey.rendering.text import render_text


def build_document(text):
    description = Description(text, [text], [[text]])
    blocks = [text, ParagraphGroup([text]), BulletList([t"{text}"]), TableBlock([text], [[text]])]
    return [Section(text, [*blocks, DescriptionList([text, text], [description])])]


def test_text_layout():
    document = [
        "A paragraph that wraps at the width.",
        BulletList(["An item that also wraps here."]),
        TableBlock(["name", "n"], [["a", "10"]]),
        DescriptionList(["item", "text"], [Description("Item 0", ["0"], [["first phrase,", "the second."]])]),
        ParagraphGroup(["One.", "Two."]),
    ]
    assert render_text(document, width=24).split("\n\n") == [
        "A paragraph that wraps\nat the width.",
        "- An item that also\n  wraps here.",
        "  name  n\n  a     10",
        "Item 0\n  first phrase,\n  the second.",
        "One.\nTwo.",
    ]


def test_empty_containers_are_omitted():
    empty_blocks = [BulletList([]), TableBlock(["name"], []), Section("Title", [ParagraphGroup([])])]
    assert render_text(["Text.", *empty_blocks]) == "Text."
    assert render_notebook_html(["Text.", *empty_blocks]) == render_notebook_html(["Text."])


def test_formatter_applies_to_nested_messages():
    document = [Section("", [BulletList([t"Scaled{Hint('scale')}."])])]
    assert render_text(document) == "- Scaled (scale= changes this)."
    assert render_text(document, formatter=REPORT_FORMATTER) == "- Scaled."


def test_every_block_escapes_its_text():
    document = build_document("<b>{{ 1 }}\x1b")
    html = render_notebook_html(document)
    assert html.count(r"&lt;b&gt;{{ 1 }}\x1b") == 10
    assert "<b>" not in html
    assert "\x1b" not in html + render_text(document)

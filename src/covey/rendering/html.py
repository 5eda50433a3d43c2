"""Rendering a document as HTML, through Jinja2 templates that escape every value."""

from functools import cache
from typing import TYPE_CHECKING

from covey.diagnostics import PYTHON_FORMATTER
from covey.rendering.document import Document, has_content
from covey.runtime import escape_control_characters

if TYPE_CHECKING:
    from jinja2 import Environment


def render_notebook_html(document: Document) -> str:
    """Return an HTML fragment for `_repr_html_`."""
    return render_template(
        "covey.rendering", "notebook.html", document=document, format_message=PYTHON_FORMATTER.format_message
    )


def render_template(package: str, template_name: str, **context: object) -> str:
    """Render a file in the `templates` directory of `package`.

    Any template can import the macros of "blocks.html", which need `format_message` in `context`.
    """
    return str(_create_environment(package).get_template(template_name).render(context))


@cache
def _create_environment(package: str) -> Environment:
    import jinja2  # imported lazily, because text output does not need it

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("covey.rendering")]),
        autoescape=True,
        finalize=_escape_plain_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["type_name"] = lambda value: type(value).__name__
    environment.tests["nonempty"] = has_content
    return environment


def _escape_plain_text(value: object) -> object:
    """Make control characters visible, which HTML escaping does not. A macro's markup passes unchanged."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return escape_control_characters(value)
    return value

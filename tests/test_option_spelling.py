"""Messages name options through `Option`, so that each interface can spell them its own way."""

import ast
import re
from pathlib import Path

import pytest

import covey
from covey.methods.registry import METHODS

PACKAGE_DIRECTORY = Path(covey.__file__).parent
MESSAGE_CONSTRUCTORS = ("InputError", "Diagnostic")
LITERAL_OPTION = re.compile(r"\b[a-z_]+=(?!=)")
PYTHON_EXAMPLE = re.compile(r"covey\.\w+\(.*?\)")
# scikit-learn's estimator checks require this text, which names no option.
SKLEARN_TERM = "n_samples="


def iter_message_nodes(tree):
    """Each template string, and each argument of a message constructor."""
    for node in ast.walk(tree):
        if isinstance(node, ast.TemplateStr):
            yield node
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(MESSAGE_CONSTRUCTORS):
            yield from node.args


def iter_texts(message_node):
    """Each string in `message_node`, with the placeholder `field` for each interpolation."""
    for node in ast.walk(message_node):
        if isinstance(node, ast.JoinedStr | ast.TemplateStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "field" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def find_lines_with_literal_options(source):
    line_numbers = set()
    for node in iter_message_nodes(ast.parse(source)):
        for text in iter_texts(node):
            if LITERAL_OPTION.search(PYTHON_EXAMPLE.sub("", text).replace(SKLEARN_TERM, "")):
                line_numbers.add(node.lineno)
    return sorted(line_numbers)


def test_no_message_contains_a_literal_option():
    locations = [
        f"{path.relative_to(PACKAGE_DIRECTORY)}:{line_number}"
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
        for line_number in find_lines_with_literal_options(path.read_text(encoding="utf-8"))
    ]
    assert locations == [], "Use an Option field in a template string."


def test_no_method_description_contains_a_literal_option():
    for method in METHODS.values():
        help_texts = [parameter.help for parameter in method.parameters.values()]
        for text in (method.summary, method.strengths, method.limits, *help_texts):
            assert not LITERAL_OPTION.search(text), text


@pytest.mark.parametrize(
    ("source", "expected_lines"),
    [
        ('InputError("Pass columns= instead.")', [1]),
        ('Diagnostic("code", f"Chose {name}={value}.")', [1]),
        ('message = t"Use scale=none for {name}."', [1]),
        ("InputError(t\"Pass {Option('columns')} instead.\")", []),
        ('InputError("Call covey.trust(data, labels=result).")', []),
    ],
)
def test_literal_options_are_detected(source, expected_lines):
    assert find_lines_with_literal_options(source) == expected_lines

import copy
import pickle

import pytest

from covey.diagnostics import REPORT_FORMATTER, Diagnostic, Hint, MessageFormatter, Option, RowNumber
from covey.exceptions import Cancelled, InputError

FLAG_FORMATTER = MessageFormatter(lambda option: f"--{option.name} {option.value}")


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, "x="), ("none", 'x="none"'), (3, "x=3"), (0, "x=0"), (False, "x=False"), ("", 'x=""')],
)
def test_option_is_formatted_as_keyword_argument(value, expected):
    assert str(Diagnostic("code", t"{Option('x', value)}")) == expected


def test_formatter_controls_option_syntax():
    message = t"Use {Option('scale', 'none')}{Hint('k', 2)}."
    assert FLAG_FORMATTER.format_message(message) == "Use --scale none (--k 2 changes this)."


def test_fields_apply_conversion_and_format_spec():
    name, count = "age", 12345
    assert str(Diagnostic("code", t"{name!r}: {count:,} rows, {0.256:.0%}")) == "'age': 12,345 rows, 26%"


def test_user_text_is_not_interpreted():
    name = "{scale} scale=none"
    assert FLAG_FORMATTER.format_message(t"Column {name}") == "Column {scale} scale=none"
    assert Diagnostic("code", name).parameter is None


def test_report_omits_hints_but_keeps_options():
    diagnostic = Diagnostic("code", t"Scaled{Hint('scale')} with {Option('k', 3)}.")
    assert str(diagnostic) == "Scaled (scale= changes this) with k=3."
    assert REPORT_FORMATTER.format_message(diagnostic) == "Scaled with k=3."


def test_parameter_defaults_to_first_option_or_hint():
    message = t"{RowNumber(1)}{Hint('scale')} {Option('k')}"
    assert Diagnostic("code", message).parameter == "scale"
    assert Diagnostic("code", message, parameter="metric").parameter == "metric"


def test_nested_messages_stay_symbolic():
    remedy = t"use {Option('k', 2)}"
    inner = Diagnostic("inner", t"{remedy}")
    outer = Diagnostic("outer", t"Failed: {inner}.")
    assert (outer.code, outer.parameter) == ("outer", "k")
    assert FLAG_FORMATTER.format_message(outer) == "Failed: use --k 2."


def test_renumber_rows_changes_only_row_numbers():
    original = Diagnostic("code", t"Row {RowNumber(2)}, column {2}{Hint('x')}", parameter="y", count=2)
    renumbered = original.renumber_rows(lambda number: number + 10)
    assert str(renumbered) == "Row 12, column 2 (x= changes this)"
    assert (renumbered.code, renumbered.parameter, renumbered.values) == ("code", "y", {"count": 2})
    assert str(original).startswith("Row 2,")
    assert str(renumbered.renumber_rows(lambda number: number * 2)).startswith("Row 24,")


def test_diagnostic_is_immutable_and_hashable():
    first, second = (Diagnostic("code", t"{Option('k')}", columns=["a"]) for _ in range(2))
    assert len({first, second}) == 1
    with pytest.raises(AttributeError):
        first.code = "other"


def test_input_error_is_value_error_with_diagnostic():
    error = InputError(t"Use {Option('k', 2)}.")
    assert isinstance(error, ValueError)
    assert str(error) == "Use k=2."
    assert (error.diagnostic.code, error.diagnostic.parameter) == ("invalid_input", "k")
    diagnostic = Diagnostic("too_few_rows", "Too few rows.")
    assert InputError(diagnostic).diagnostic is diagnostic


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_serialization_preserves_structure(duplicate):
    diagnostic = Diagnostic("code", t"Row {RowNumber(3)}: {Option('k', 2)}{Hint('x')}", count=4)
    assert duplicate(diagnostic) == diagnostic
    error = duplicate(InputError(diagnostic))
    assert type(error) is InputError
    assert error.diagnostic == diagnostic
    assert str(error) == str(diagnostic)


def test_cancellation_is_not_caught_as_invalid_input():
    assert not issubclass(Cancelled, ValueError)

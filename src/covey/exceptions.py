"""The exceptions that covey raises on purpose. Any other exception from covey's code is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from covey.diagnostics import Diagnostic, Message


class InputError(ValueError):
    """The data or an option is invalid. The message names the cause and the remedy."""

    def __init__(self, message: Message) -> None:
        if not isinstance(message, Diagnostic):
            message = Diagnostic("invalid_input", message)
        super().__init__(str(message))
        self.diagnostic = message


@contextmanager
def label_error_rows(pandas_index: Any) -> Iterator[None]:
    """Name the rows in an `InputError` by their labels in `pandas_index`, unless that is None."""
    try:
        yield
    except InputError as error:
        error.diagnostic = error.diagnostic.label_rows(pandas_index)
        error.args = (str(error.diagnostic),)
        raise


class Cancelled(Exception):
    """The work stopped because its monitor was cancelled."""

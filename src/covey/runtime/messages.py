"""Helpers for error messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from covey.exceptions import InputError

_MAX_LISTED_NAMES = 20
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def make_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    """The error for an unknown `name`, which suggests the closest of `valid_names`."""
    names = list(valid_names)
    by_lower_case = {valid_name.lower(): valid_name for valid_name in names}
    close_matches = get_close_matches(str(name).lower(), by_lower_case, n=1)
    suggestion = f" Did you mean {by_lower_case[close_matches[0]]!r}?" if close_matches else ""
    choices = ", ".join(names[:_MAX_LISTED_NAMES]) + (", ..." if len(names) > _MAX_LISTED_NAMES else "")
    return InputError(f"There is no {kind} {name!r}.{suggestion} Choose from: {choices}.")


def escape_control_characters(text: str) -> str:
    """Escape the characters in user-supplied text that a terminal would interpret."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)

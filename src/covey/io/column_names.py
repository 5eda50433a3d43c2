"""Looking up, generating and deduplicating column names."""

import re
from collections.abc import Collection, Iterable

from covey.runtime import make_unknown_name_error


def find_column_name(name: object, names: Collection[str]) -> str | None:
    """Return the exact match in `names`, or the only one that ignores letter case and outer spaces."""
    requested = str(name)
    if requested in names:
        return requested
    matches = [
        candidate for candidate in names if candidate.strip().casefold() == requested.strip().casefold()
    ]
    return matches[0] if len(matches) == 1 else None


def resolve_column_name(name: object, names: Collection[str]) -> str:
    """Like `find_column_name`, but raises `InputError` if there is no unique match."""
    match = find_column_name(name, names)
    if match is None:
        raise make_unknown_name_error("column", name, names)
    return match


def make_unique_name(name: str, taken: Iterable[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... that is not in `taken`, ignoring letter case."""
    folded_names = {existing.casefold() for existing in taken}
    candidate = name
    number = 1
    while candidate.casefold() in folded_names:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def deduplicate_names(header: Iterable[str]) -> list[str]:
    """Return unique, non-empty names for a header that may have blank and repeated ones."""
    # Polars would interpret * or ^a$ as a column selector.
    escaped_names = [re.sub(r"^(\*|\^.*\$)$", r"(\1)", " ".join(name.split())) for name in header]
    taken = set(escaped_names)
    names: dict[str, None] = {}
    for position, name in enumerate(escaped_names, start=1):
        if not name or name in names:
            name = make_unique_name(name or f"unnamed_{position}", taken)
            taken.add(name)
        names[name] = None
    return list(names)


def make_default_names(count: int) -> list[str]:
    """Return x1, x2, ..., the names of columns without a header."""
    return [f"x{position}" for position in range(1, count + 1)]


def parse_default_names(names: Iterable[str]) -> list[int]:
    """Return the column index, from 0, of each name from `make_default_names`."""
    return [int(name[1:]) - 1 for name in names]

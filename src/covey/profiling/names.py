"""Short, distinct names for clusters: generated from their traits, or given by the user."""

import numbers
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from covey.exceptions import InputError
from covey.formatting import format_date, format_number, truncate_text
from covey.methods.core.microaggregation import MIN_GROUP_SIZE
from covey.pipeline.predict import NOISE_NAME
from covey.preprocessing.name_heuristics import tokenize_name
from covey.profiling.traits import LOCATION_CENTER_LEVEL, Trait

_PHRASE_COUNTS = (2, 3)  # the usual number in a name, and the number that may resolve a tie
_MIN_RELATIVE_STRENGTH = 0.5
_MIN_CATEGORY_SHARE = 0.5  # a category names a cluster only if most of its rows have it
_MAX_NAME_LENGTH = 100
_MAX_GENERATED_LENGTH = 90  # leaves space for a suffix
_FORMULA_PREFIXES = "=+-@"

_TRUE_LEVELS = frozenset({"1", "yes", "true"})
_FALSE_LEVELS = frozenset({"0", "no", "false"})
# Categories that mean nothing without their column.
_GENERIC_LEVELS = frozenset(
    """
    active average bad basic big both closed excellent fair full good high inactive large long low maybe
    medium missing moderate negative neither new none normal off old open other poor positive short small
    some standard unknown
    """.split()  # noqa: SIM905
)
_LENGTH_WORDS = frozenset({"distance", "duration", "length", "tenure", "time"})
_LIST_NUMBER = re.compile(r"^\d{1,2}[.)]\s+(?=\S)")  # as in "1. Never married"
_UNIT_SUFFIX = re.compile(r"(?<=\w\w) \(?([cmk]m|[mk]?g|ms|usd|eur|gbp)\)?$")
_WORDS = re.compile(r"[^\W\d_]{3,}([-/ '][^\W\d_]+)*( \(.*\))?")


def generate_names(traits: Sequence[Trait], sizes: Sequence[int]) -> tuple[str, ...]:
    """Name each cluster by its strongest traits, such as "short tenure, fibre".

    Unused columns and clusters of one or two rows give no phrases, because names reach the saved file.
    """
    traits_by_cluster: list[list[Trait]] = [[] for _ in sizes]
    for trait in traits:
        if trait.used and sizes[trait.cluster] >= MIN_GROUP_SIZE and _can_name_cluster(trait):
            traits_by_cluster[trait.cluster].append(trait)

    # A name that is not unique is replaced by a more specific one.
    short_count, long_count = _PHRASE_COUNTS
    names = [_join_phrases(_select_strong_traits(traits)[:short_count]) for traits in traits_by_cluster]
    for phrase_count, with_value in ((short_count, False), (long_count, False), (short_count, True)):
        counts = Counter(names)
        names = [
            _join_phrases(traits[:phrase_count], with_value) if counts[name] > 1 else name
            for name, traits in zip(names, traits_by_cluster, strict=True)
        ]
    names = [name or f"cluster {cluster}" for cluster, name in enumerate(names)]
    counts = Counter([*names, NOISE_NAME])
    return tuple(f"{name} #{cluster}" if counts[name] > 1 else name for cluster, name in enumerate(names))


def replace_names(names: Sequence[str], replacements: Any) -> tuple[str, ...]:
    """Apply a mapping from labels or current names to new names, or a list with a name for each cluster."""
    if isinstance(replacements, list | tuple) and len(replacements) == len(names):
        replacements = dict(enumerate(replacements))
    if not isinstance(replacements, Mapping):
        raise InputError(
            f"names must be a dict such as {{0: 'Loyal'}}, or a list of {len(names)} names; "
            f"got {truncate_text(repr(replacements))}."
        )
    new_names = list(names)
    for key, name in replacements.items():
        cluster = names.index(key) if isinstance(key, str) and key in names else key
        if not (isinstance(cluster, numbers.Integral) and 0 <= int(cluster) < len(names)):
            raise InputError(f"There is no cluster {key!r} to rename. The labels are 0 to {len(names) - 1}.")
        _validate_name(name)
        new_names[cluster] = name.strip()
    for name, count in Counter([*new_names, NOISE_NAME]).items():
        if count > 1:
            raise InputError(f"The name {name!r} is already in use. Give each cluster its own name.")
    return tuple(new_names)


def is_true_level(level: str) -> bool:
    """Whether a category of a binary column means that the column's name applies."""
    return _LIST_NUMBER.sub("", level).casefold() in _TRUE_LEVELS


def is_false_level(level: str) -> bool:
    return _LIST_NUMBER.sub("", level).casefold() in _FALSE_LEVELS


def _validate_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name.strip()) <= _MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(
            f"A cluster's name must be one line of 1 to {_MAX_NAME_LENGTH} characters; "
            f"got {truncate_text(repr(name))}."
        )
    if name.strip()[0] in _FORMULA_PREFIXES:
        raise InputError(f"A spreadsheet would read the name {name!r} as a formula. Start it with a word.")


def _can_name_cluster(trait: Trait) -> bool:
    if trait.statistic == "share":
        return trait.value >= _MIN_CATEGORY_SHARE
    return trait.level == LOCATION_CENTER_LEVEL or not trait.is_location


def _select_strong_traits(traits: list[Trait]) -> list[Trait]:
    return [trait for trait in traits if trait.strength >= _MIN_RELATIVE_STRENGTH * traits[0].strength]


def _join_phrases(traits: list[Trait], with_value: bool = False) -> str:
    """If `with_value`, the first numeric trait states its value in place of "high" or "low"."""
    numeric_traits = [trait for trait in traits if trait.statistic != "share"]
    phrases = [_format_phrase(trait, with_value and [trait] == numeric_traits[:1]) for trait in traits]
    name = ", ".join(dict.fromkeys(phrases))
    return (
        "".join(filter(str.isprintable, name)).lstrip(f"{_FORMULA_PREFIXES} ")[:_MAX_GENERATED_LENGTH].strip()
    )


def _format_phrase(trait: Trait, with_value: bool) -> str:
    column = truncate_text(trait.column.replace("_", " "))
    if trait.statistic == "share":
        return _format_category_phrase(column, trait.level)
    if trait.level == LOCATION_CENTER_LEVEL:
        return f"{column} {trait.value:z.3f}"
    if with_value:
        value = format_date(trait.value) if trait.statistic == "date" else format_number(trait.value)
        return f"{column} near {value}"
    column = _UNIT_SUFFIX.sub("", column)
    if trait.level in ("middling", "wide-ranging"):
        return f"{'mid' if trait.level == 'middling' else 'varied'} {column}"
    is_high = trait.level == "high"
    words = tokenize_name(trait.column)
    if words == ("age",):
        return "older" if is_high else "younger"
    adjectives = ("low", "high")
    if trait.statistic == "date" or words[-1] in ("year", "hour"):
        adjectives = ("early", "late")
    elif _LENGTH_WORDS.intersection(words):
        adjectives = ("short", "long")
    return f"{adjectives[is_high]} {column}"


def _format_category_phrase(column: str, level: str) -> str:
    if is_true_level(level):
        return column
    if is_false_level(level):
        return f"no {column}"
    level = truncate_text(_LIST_NUMBER.sub("", level))
    is_self_explanatory = _WORDS.fullmatch(level) and level.casefold() not in _GENERIC_LEVELS
    return level if is_self_explanatory else f"{column} {level}"

"""Detecting columns whose values identify people or rows, as opposed to categories such as a species.

The heuristics prefer false positives, which only remove a trait from a report.
"""

import re
from typing import TYPE_CHECKING

from covey.preprocessing.name_heuristics import is_code_name, is_id_name, tokenize_name

if TYPE_CHECKING:
    import polars as pl

_MAX_CATEGORY_COUNT = 20

# Words that end the name of a column of people or their contact details: `patient`, `Account Manager`.
_PERSON_WORDS = frozenset(
    """
    agent analyst applicant assignee athlete author borrower buyer by candidate child client clinician coach
    contact customer doctor donor driver employee guest interviewer manager member nurse observer operator
    owner parent participant patient people person physician player recipient rep representative respondent
    reviewer salesperson seller sender speaker staff student subject supervisor surgeon teacher technician
    tenant therapist user who worker forename initials login surname address email phone ssn
    """.split()  # noqa: SIM905
)
_NAME_SUFFIXES = ("name", "names", "nom", "nombre", "nome")  # also in `username` and `Nachname`

# An email address, a URL, a long number, a long text or a sentence.
_FREE_TEXT = re.compile(r"\S@\S|://|\d{5}|^.{41}|^\S+(\s+\S+){4}", re.DOTALL)
_SERIAL_CODE = re.compile(r"[^\W\d_]+[-_ #]?\d{3,}")  # P001, EMP-1042
_NAME_WORD = re.compile(r"[^\W\d_]+(?:['\u2019-][^\W\d_]+)*[.,]?")  # O'Neil, Mary-Jane, Dr.


def is_identifying_column(column: pl.Series) -> bool:
    """Whether the column's name or its values suggest that it identifies people or rows."""
    distinct_values = column.drop_nulls().unique()
    if len(distinct_values) > _MAX_CATEGORY_COUNT or _is_identifying_name(column.name):
        return True
    texts = [str(value).strip() for value in distinct_values]
    if any(_FREE_TEXT.search(text) for text in texts):
        return True
    if _is_category_name(column.name):  # "North America" under `region` is not a person
        return False
    identifier_count = sum(_is_full_name(text) or bool(_SERIAL_CODE.fullmatch(text)) for text in texts)
    return 2 * identifier_count >= len(texts)


def _is_identifying_name(column_name: str) -> bool:
    words = [word for word in tokenize_name(column_name) if not word.isdigit()]
    if not words:
        return False
    if is_id_name(column_name) or _is_person_word(words[-1]) or words[0] == "name":
        return True
    return words[-1].endswith(_NAME_SUFFIXES) and not _is_category_name(column_name)


def _is_category_name(column_name: str) -> bool:
    """True for `species`, `customer_type` and `species_name`, but not for `patient_name`."""
    words = [word for word in tokenize_name(column_name) if word not in _NAME_SUFFIXES]
    return bool(words) and not _is_person_word(words[-1]) and is_code_name(" ".join(words))


def _is_person_word(word: str) -> bool:
    return word in _PERSON_WORDS or word.removesuffix("s") in _PERSON_WORDS


def _is_full_name(text: str) -> bool:
    """True for "Alice Smith", "Smith, A." and "Vincent van Gogh"."""
    words = text.split()
    if len(words) < 2 or not all(_NAME_WORD.fullmatch(word) for word in words):
        return False
    return words[0][0].isupper() and words[-1][0].isupper()

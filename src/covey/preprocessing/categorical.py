"""Classifying and encoding text columns: ordinal scales, categorical columns and free text."""

import heapq
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from covey.io.number_parsing import (
    TEXT_MISSING_TOKENS,
    is_date_column,
    is_numeric_text_column,
    mask_missing_tokens,
    sample_non_null_cells,
    to_float_array,
)
from covey.io.table import Table
from covey.preprocessing import exclusion_reasons, name_heuristics
from covey.preprocessing.numeric_column import NumericColumn
from covey.runtime import FloatArray, IntArray

_MAX_AUTO_CATEGORIES = 50  # for a column to be selected automatically
_MAX_RAW_CATEGORIES = 20 * _MAX_AUTO_CATEGORIES  # before case and spaces are normalized
MAX_ONE_HOT_LEVELS = 100  # rarer levels of a requested column are encoded like unseen levels
_INTEGER_PATTERN = re.compile(r"0*([0-9]+?)(\.0)?")
_SCREENED_CELL_COUNT = 500
_MAX_ORDINAL_RAW_VALUES = 30
_MAX_OFF_SCALE_FRACTION = 0.02  # tolerated as typing errors in an ordinal column, and read as missing values

# Each scale lists its levels in ascending order. A slash separates synonyms.
_ORDINAL_SCALE_DEFINITIONS = (
    "no/n/false/f/nein/non/0, yes/y/true/t/ja/oui/sí/si/1",
    "no, maybe/sometimes/not sure/unsure, yes",
    "strongly disagree, disagree, neutral/undecided/neither agree nor disagree, agree, strongly agree",
    "strongly disagree, somewhat disagree, neutral/neither agree nor disagree, "
    "somewhat agree, strongly agree",
    "strongly disagree, disagree, somewhat disagree/slightly disagree, "
    "neutral/neither agree nor disagree, somewhat agree/slightly agree, agree, strongly agree",
    "very dissatisfied, dissatisfied/somewhat dissatisfied, neutral/neither satisfied nor dissatisfied, "
    "satisfied/somewhat satisfied, very satisfied",
    "very unlikely, unlikely/somewhat unlikely, neutral, likely/somewhat likely, very likely",
    "never, rarely/seldom, sometimes/occasionally, often/frequently/usually, always/very often",
)
_NONRESPONSE_TOKENS = {
    "don't know",
    "dont know",
    "not applicable",
    "prefer not to say",
    "no answer",
    "unknown",
    "-",
}


def _parse_ordinal_scale(definition: str) -> dict[str, float]:
    """Map each token to its rank. Yes/no scales start at 0, and Likert scales at 1."""
    levels = definition.split(", ")
    first_rank = 0 if len(levels) <= 3 else 1
    return {
        token: float(rank)
        for rank, synonyms in enumerate(levels, first_rank)
        for token in synonyms.split("/")
    }


_ORDINAL_SCALES = tuple(map(_parse_ordinal_scale, _ORDINAL_SCALE_DEFINITIONS))
_BOOLEAN_SCALE = _ORDINAL_SCALES[0]
_SURVEY_TOKENS = _NONRESPONSE_TOKENS.union(*_ORDINAL_SCALES)


def to_numeric_column(series: pl.Series) -> NumericColumn | None:
    """Convert a numeric, boolean or ordinal column. Returns None for any other column."""
    if series.dtype == pl.Boolean:
        return NumericColumn.from_values(series.name, to_float_array(series, "."), _BOOLEAN_SCALE)
    if series.dtype.is_numeric() or series.dtype in (pl.Null, pl.Duration):
        return NumericColumn.from_values(series.name, to_float_array(series, "."))
    scale = _detect_ordinal_scale(series) if series.dtype == pl.String else None
    if scale is None:
        return None
    return NumericColumn.from_values(series.name, encode_ordinal(series, scale), scale)


def to_ordinal_column(series: pl.Series, ordered_levels: Sequence[str]) -> NumericColumn:
    """Convert a column whose levels have a declared order. Levels that are all numbers keep their values."""
    tokens = _normalize_levels(pl.Series(ordered_levels, dtype=pl.String))
    ranks = pl.Series(tokens, dtype=pl.String).cast(pl.Float64, strict=False)
    if ranks.has_nulls():
        ranks = pl.Series(np.arange(len(tokens)) + float(len(tokens) > 3))  # as in `_parse_ordinal_scale`
    scale = dict(zip(tokens, ranks, strict=True))
    return NumericColumn.from_values(series.name, encode_ordinal(series, scale), scale)


def _detect_ordinal_scale(series: pl.Series) -> dict[str, float] | None:
    """Return the known ordinal scale that covers nearly all of a text column, if there is one."""
    # Reject most text columns from a sample, before counting every value.
    sampled_cells = set(series.head(_SCREENED_CELL_COUNT).to_list()) - {None} or set(
        sample_non_null_cells(series).to_list()
    )
    if len(sampled_cells) > _MAX_ORDINAL_RAW_VALUES:
        return None
    sampled_tokens = _normalize_levels(pl.Series(list(sampled_cells), dtype=pl.String))
    if sampled_tokens and not _SURVEY_TOKENS.intersection(sampled_tokens):
        return None

    token_counts = [item for item in count_levels(series).items() if item[0] not in _NONRESPONSE_TOKENS]

    def count_covered_rows(scale: Mapping[str, float]) -> int:
        return sum(count for token, count in token_counts if token in scale)

    scale = max(_ORDINAL_SCALES, key=count_covered_rows)
    covered_tokens = {token for token, _ in token_counts if token in scale}
    off_scale_count = sum(count for token, count in token_counts if token not in scale)
    if len(covered_tokens) < 2 or off_scale_count > _MAX_OFF_SCALE_FRACTION * series.count():
        return None
    return scale


def coerce_numeric_column(table: Table, name: str) -> NumericColumn | None:
    """Convert dates and numeric codes such as 007 to numbers, for a column that the user requested."""
    series = table.values[name]
    if series.dtype == pl.String and not is_date_column(series) and not is_numeric_text_column(series):
        return None
    return NumericColumn.from_values(name, table.get_float_column(name))


def encode_ordinal(series: pl.Series, levels: Mapping[str, float]) -> FloatArray:
    """Replace each token by its rank in `levels`, or by NaN if it has none.

    A numeric series is assumed to contain ranks already, and is only converted to floats.
    """
    if series.dtype.is_numeric():
        return to_float_array(series, ".")
    raw_values = series.unique().drop_nulls()
    ranks = [levels.get(token) for token in _normalize_levels(raw_values)]
    encoded = series.replace_strict(raw_values, ranks, default=None, return_dtype=pl.Float64)
    return to_float_array(encoded, ".")


def get_category_cells(table: Table, name: str, levels: Sequence[str]) -> pl.Series:
    """Return the column to match with `levels`. A level such as "2 bags" needs the unparsed cells."""
    column = table.get_column(name)
    if column.name not in table.units or not any(re.search(r"[^-+.0-9e]", level) for level in levels):
        return column
    cells = table.raw_cells[column.name]
    return mask_missing_tokens(cells, TEXT_MISSING_TOKENS) if cells.dtype == pl.String else column


def encode_one_hot(series: pl.Series, levels: Sequence[str]) -> FloatArray:
    """Return (n_rows, n_levels) indicators: all NaN for a missing value, all 0 for an unseen level."""
    index_by_level = {level: index for index, level in enumerate(levels)}
    level_indices = encode_ordinal(series.cast(pl.String), index_by_level)
    indicators: FloatArray = (level_indices[:, None] == np.arange(len(levels))).astype(np.float64)
    indicators[series.is_null().to_numpy()] = np.nan
    return indicators


def encode_levels(series: pl.Series) -> IntArray:
    """Return each value's index among the column's sorted levels, or -1 if it is missing. For samples."""
    cells = (series if series.dtype == pl.String else series.cast(pl.String)).to_list()
    raw_values = list(set(cells) - {None})
    _, indices = np.unique(_normalize_levels(pl.Series(raw_values, dtype=pl.String)), return_inverse=True)
    index_by_cell = {None: -1, **dict(zip(raw_values, indices.tolist(), strict=True))}
    return np.fromiter(map(index_by_cell.__getitem__, cells), np.int64, len(cells))


def count_levels(series: pl.Series) -> Counter[str]:
    """Count the values by their canonical form."""
    frequencies = series.drop_nulls().alias("level").value_counts(name="count")
    counts = Counter[str]()
    for level, count in zip(_normalize_levels(frequencies["level"]), frequencies["count"], strict=True):
        counts[level] += count
    return counts


def compute_gini_impurity(series: pl.Series) -> float:
    """Return the probability that two random values differ."""
    counts = count_levels(series)
    return 1 - sum(count**2 for count in counts.values()) / counts.total() ** 2


def find_frequent_categories(series: pl.Series) -> tuple[str, ...]:
    """Return the most frequent levels in alphabetical order, or nothing if every value is unique."""
    counts = count_levels(series)
    if len(counts) == counts.total():
        return ()
    return tuple(
        sorted(heapq.nsmallest(MAX_ONE_HOT_LEVELS, counts, key=lambda level: (-counts[level], level)))
    )


def is_categorical(series: pl.Series) -> bool:
    """Return whether the column has few levels, which occur at least twice on average."""
    raw_values = series.unique()
    if len(raw_values) > _MAX_RAW_CATEGORIES:
        return False
    level_count = len(set(_normalize_levels(raw_values)))
    return 2 <= level_count <= min(_MAX_AUTO_CATEGORIES, series.count() / 2)


def get_text_exclusion_reason(series: pl.Series) -> str | None:
    """Return why a non-numeric column cannot be a feature, or None if it is categorical."""
    if series.null_count() == len(series):
        return exclusion_reasons.EMPTY
    if series.dtype.is_temporal() or (series.dtype == pl.String and _is_date_text(series)):
        return exclusion_reasons.DATE
    if series.dtype != pl.String and not series.dtype.is_integer():
        return exclusion_reasons.UNSUPPORTED_TYPE
    if name_heuristics.is_id_name(series.name):
        return exclusion_reasons.ID
    has_few_raw_values = series.head(2000).n_unique() <= 4 * _MAX_AUTO_CATEGORIES
    if has_few_raw_values:
        if is_categorical(series):
            return None
        if series.drop_nulls().n_unique() == 1:
            return exclusion_reasons.CONSTANT
    is_code = series.dtype.is_integer() or is_numeric_text_column(series)
    return exclusion_reasons.CODE if is_code else exclusion_reasons.FREE_TEXT


def _is_date_text(series: pl.Series) -> bool:
    """Compiling the date pattern is slow, so text whose first cells have no digit is rejected first."""
    first_text = "".join(filter(None, series.head(_SCREENED_CELL_COUNT).to_list()))
    return (not first_text or re.search("[0-9]", first_text) is not None) and is_date_column(series)


def _normalize_levels(series: pl.Series) -> list[str]:
    """Return the canonical form of the non-null values: `Yes` becomes `yes`; 7.0 and 007 become 7."""
    texts = series if series.dtype == pl.String else series.cast(pl.String)
    levels = (text.strip().lower() for text in texts.to_list() if text is not None)
    return [match[1] if (match := _INTEGER_PATTERN.fullmatch(level)) else level for level in levels]

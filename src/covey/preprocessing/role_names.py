"""What a column's name says about its role, as log odds that `column_roles` adds to those of the values."""

import re

from covey.preprocessing import name_heuristics
from covey.preprocessing.numeric_column import NumericColumn

# Positive for an identifier, a code or a date. The values' log odds lie within ±8, so only the first four
# decide alone.
NAME_LOG_ODDS = {
    "id_name": 20.0,
    "year_name": 20.0,
    "date_part_name": 20.0,
    "code_name": 20.0,
    "category_name": 7.5,
    "id_affix": 7.5,
    "entity_name": 6.0,
    "class_name": 5.0,
    "serial_suffix": 2.5,
    "occasion_name": 1.5,
    "no_evidence": 0.0,
    "plural_name": -1.5,
    "numbered_name": -2.0,
    "quantity_name": -4.5,
}
_CLASS_SUFFIXES = ("class", "group")  # these also end quantities, such as `working_class`
_CODE_PATTERN = re.compile(
    r"\w*(code|fips|cluster|zip)|postal|plz|sku|ssn|isbn|class|labels?|category|type|group"
)
_ID_AFFIX_PATTERN = re.compile(r"\w+id|id(?!e|i|l)\w+")
_WORD_ENDING_IN_ID_PATTERN = re.compile(
    r"\w*(aid|oid|acid|lipid|valid|solid|fluid|liquid|humid|rapid|brid|ovid|orbid)|[bkm]id"
)
_SERIAL_SUFFIX_PATTERN = re.compile(r"\w*(num|number|nr|key|#)|\w{3,}no|no")
# Things that tables number, and nominal attributes that they store as integers.
_ENTITY_PATTERN = re.compile(
    r"subj|sub|id[a-z]|pat|pt|ind|indiv|unit|child|mother|mom|father|parent|family|fam|hh|twin|pair|couple|worker"
    r"|school|sch|classroom|teacher|pupil|college|firm|company|bank|market|brand|shop|hospital|clinic|ward|doctor"
    r"|cent(er|re)|lab|inst|study|experiment|expt|village|community|town|tract|province|nation|zone|location|loc"
    r"|env|block|blk|col|column|field|farm|tree|plant|pot|tank|pen|cage|nest|litter|herd|sire|dam|animal|rat|mouse"
    r"|dog|cow|pig|chick|bird|fish|transect|quadrat|gen|geno|genotype|strain|clone|entry|team|player|judge|rater"
    r"|observer|operator|machine|device|sensor|lot|wafer|strat(um|a)|psu|grp|arm|trt|treat|treatment|condition"
    r"|race|ethnic|ethnicity|occupation|occ|industry|sector|religion|party|origin|marital|colou?r|status"
)
_OCCASION_PATTERN = re.compile(r"time|t|wave|period|visit|occasion|session|round|cycle|phase|stage|step")
_QUANTITY_PATTERN = re.compile(
    r"age|years|yrs|months|weeks|wks|days|hours|hrs|minutes|mins?|seconds|duration|tenure|exper|experience"
    r"|educ?|education|count|counts|total|mean|avg|average|median|sum|max|per|freq|frequency|rate|ratio|pct|percent"
    r"|score|rating|grade|level|size|length|width|height|depth|distance|dist|area|volume|weight|wt|mass|speed"
    r"|price|cost|fee|amount|income|salary|wage|sales|revenue|spend|balance|value|quantity|qty|pop|population"
    r"|temp|temperature|pressure|dose|conc|yield|calories|kcal|energy|power|elevation|altitude|mm|cm|km|kg|mg|ml"
)
_QUANTITY_WORDS = frozenset({"of", "per", "in", "by"})  # `lines_of_code`
_YEAR_RANGE = (1500, 2100)


def classify_name(column: NumericColumn, is_numbered: bool) -> str:
    """Return the key in `NAME_LOG_ODDS` of an integer column. `is_numbered` marks one of x1, x2, x3, ..."""
    name = column.name
    words = name_heuristics.tokenize_without_number(name)
    key = "".join(words)
    if name_heuristics.is_id_name(name):
        return "id_name"
    if name_heuristics.is_year_name(name) and column.is_mostly_within(*_YEAR_RANGE):
        return "year_name"
    if column.is_within(0, name_heuristics.get_date_part_maximum(name)):
        return "date_part_name"
    if _CODE_PATTERN.fullmatch(key) and not _QUANTITY_WORDS.intersection(words):
        return "code_name"
    if name_heuristics.is_code_name(name) or key in ("year", "yr"):
        return "class_name" if words[-1] in _CLASS_SUFFIXES else "category_name"
    if _ID_AFFIX_PATTERN.fullmatch(key) and not _WORD_ENDING_IN_ID_PATTERN.fullmatch(key):
        return "id_affix"
    is_count = len(words) > 1 and words[0] in ("n", "num", "number", "no", "nb")
    if is_count or any(map(_QUANTITY_PATTERN.fullmatch, words)):
        return "quantity_name"
    if is_numbered:
        return "numbered_name"
    if _ENTITY_PATTERN.fullmatch(key) or name_heuristics.is_entity_name(name):
        return "entity_name"
    if _SERIAL_SUFFIX_PATTERN.fullmatch(key):
        return "serial_suffix"
    if _OCCASION_PATTERN.fullmatch(key):
        return "occasion_name"
    return "plural_name" if re.fullmatch(r"\w{2,}[^siu]s", key) else "no_evidence"

"""Finding numeric columns that describe how the data was collected or processed, not the observations."""

import re
from collections.abc import Sequence
from itertools import dropwhile

from covey.preprocessing import exclusion_reasons
from covey.preprocessing.name_heuristics import tokenize_name
from covey.preprocessing.numeric_column import NumericColumn

# The columns that Qualtrics, SurveyMonkey, LimeSurvey, KoboToolbox, Typeform and Prolific add to an export.
_SURVEY_METADATA_PATTERN = re.compile(
    r"(start|end|recorded|submit)(date|time)?(utc)?|date(created|modified|started|submitted|stamp)"
    r"|(response|respondent|collector|submission|network|device|session)id|ipaddr(ess)?|recipient\w+"
    r"|external(data)?reference|distributionchannel|(user|start)language|lastpage|(submission|completion)time"
    r"|location(latitude|longitude|accuracy)|durationinseconds|interviewtime|timetaken|(started|completed)at"
    r"|progress|finished|status|seed|q(recaptcha|relevantid|totalduration)\w*"
    r"|\w*(firstclick|lastclick|pagesubmit)|q\d+clickcount"
)
_MIN_SURVEY_METADATA_COLUMNS = 4  # fewer matches, such as `start`, `end` and `progress`, may be the data
_SURVEY_PARADATA_PATTERN = re.compile(r"duration\w*|(location)?(lat|latitude|lon|long|lng|longitude)")

_ERROR_PATTERN = re.compile(
    r"e|err(or|ors)?|se|sem|sd|std|std(ev|dev|err|error)|standard(error|deviation)|sig|sigma|unc|uncert"
    r"|uncertainty|moe|marginoferror|ivar"
)
_BOUND_PATTERN = re.compile(
    r"(ci|conf|err|error)?(95)?(lower|upper|lo|hi|lb|ub|lcl|ucl)(95)?(ci|bound)?|(ci|conf)(95)?(low|high)?"
)
_STANDALONE_ERROR_PATTERN = re.compile(r"sem?|(std|standard)err(or)?|uncertainty|conf(low|high)|[lu]cl")
_UNDELIMITED_ERROR_PATTERN = re.compile(r"(?:err|sig)(\w{2,})|(\w+?)(?:err|error|unc)")
_LABEL_PATTERN = r"cluster(_\d+)?"
_MAX_QUALIFIER_WORDS = 3


def find_survey_metadata(candidate_names: Sequence[str], table_names: Sequence[str]) -> dict[str, str]:
    """In a survey tool's export, find the tool's own columns, such as the duration and the location.

    `candidate_names` are the numeric and categorical columns that could be features.
    """
    keys = {name: "".join(tokenize_name(name)) for name in table_names}
    metadata_names = {name for name, key in keys.items() if _SURVEY_METADATA_PATTERN.fullmatch(key)}
    if len(metadata_names) < _MIN_SURVEY_METADATA_COLUMNS:
        return {}
    reasons = {
        name: exclusion_reasons.SURVEY_METADATA
        for name in candidate_names
        if name in metadata_names or _SURVEY_PARADATA_PATTERN.fullmatch(keys[name])
    }
    return reasons if len(reasons) < len(candidate_names) else {}


def find_uncertainty_columns(columns: Sequence[NumericColumn]) -> dict[str, str]:
    """Find the columns that are named as the error or a confidence bound of another column."""
    name_by_key = {"".join(tokenize_name(column.name)): column.name for column in columns}
    reasons = {}
    for key, name in name_by_key.items():
        if len(columns) > 2 and _STANDALONE_ERROR_PATTERN.fullmatch(key):
            reasons[name] = f"{exclusion_reasons.UNCERTAINTY_OF} another column"
    for column in columns:
        for key in _list_measurement_keys(column):
            if name_by_key.get(key, column.name) != column.name:
                reasons[column.name] = f"{exclusion_reasons.UNCERTAINTY_OF} {name_by_key[key]}"
    return reasons if len(reasons) < len(columns) else {}


def _list_measurement_keys(column: NumericColumn) -> list[str]:
    """Return the joined words that remain of the name without a qualifier such as `error` or `e_`."""
    if column.is_discrete:  # a count of errors
        return []
    words = tokenize_name(column.name)
    can_be_error = column.minimum >= 0
    keys = []
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _MAX_QUALIFIER_WORDS, len(words)) + 1):
            qualifier, key = "".join(words[start:stop]), "".join(words[:start] + words[stop:])
            is_error = can_be_error and _ERROR_PATTERN.fullmatch(qualifier)
            if (is_error or _BOUND_PATTERN.fullmatch(qualifier)) and key and not key.isdigit():
                keys.append(key)
    if can_be_error and (match := _UNDELIMITED_ERROR_PATTERN.fullmatch("".join(words))):
        keys.append(match[1] or match[2])
    return keys


def find_previous_results(columns: Sequence[NumericColumn], table_names: Sequence[str]) -> dict[str, str]:
    """Find the columns that covey wrote: `cluster`, followed by its confidence, name or memberships."""
    appended_names = list(dropwhile(lambda name: not re.fullmatch(_LABEL_PATTERN, name), table_names))
    names = [name for name in appended_names if re.fullmatch(r"cluster_name(_\d+)?", name)]
    names += [
        column.name
        for column in columns
        if column.name in appended_names
        and re.fullmatch(r"(confidence|membership)(_\d+)*", column.name)
        and column.is_within(0, 1)
    ]
    if names:
        names += [name for name in appended_names if re.fullmatch(_LABEL_PATTERN, name)]
    return dict.fromkeys(names, exclusion_reasons.PREVIOUS_RESULT)

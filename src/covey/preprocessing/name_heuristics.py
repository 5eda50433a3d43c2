"""Inferring a column's role from its name. A name is only a hint, which callers check against the values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

_CACHED_NAME_COUNT = 32_768


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID_WORDS = _parse_words("id ids uid uuid guid identifier rownames rowname rowid idx unnamed indexlevel")
_SERIAL_WORDS = _parse_words(
    "index key row no nr num number n° nummer seq sequence serial obs record sno srno"
)
_ENTITY_WORDS = _parse_words(
    "sample subject participant patient respondent customer client user member employee student person "
    "individual case record observation obs row serial sl sr s order invoice account ticket item product "
    "part phone card policy batch plate run trial replicate rep store station site plot household roll"
)
_NUMBERED_ENTITY_NAMES = frozenset(
    entity + suffix for entity in _ENTITY_WORDS for suffix in (*_SERIAL_WORDS, "id", "#")
)
_CODE_SUFFIXES = _parse_words(
    "code zip zipcode postcode postal postalcode pincode plz fips sku ssn isbn "
    "cluster class label labels category type group"
)
# These count only as whole names, because they also end the names of measurements: mpg_city, sales_target.
_CODE_NAMES = _parse_words(
    "target species variety cultivar cohort segment region district county state country city department "
    "dept branch channel batch plate replicate fold site store subject participant patient respondent phone"
)
_QUANTITY_WORDS = _parse_words("per of in by at since count total mean avg average sum n num")
_MAXIMUM_BY_DATE_PART = {
    "month": 12,
    "quarter": 4,
    "weekday": 7,
    "dayofweek": 7,
    "dow": 7,
    "day": 31,
    "week": 53,
}
_PERIOD_BY_CALENDAR_FIELD = {
    **dict.fromkeys(_parse_words("hour hr hod hourofday timeofday heure hora stunde"), 24),
    **dict.fromkeys(_parse_words("weekday dayofweek dow wday wochentag"), 7),
    **dict.fromkeys(_parse_words("month mnth mon monthofyear mois mes monat"), 12),
    **dict.fromkeys(_parse_words("weekofyear woy isoweek"), 52),
    **dict.fromkeys(_parse_words("dayofyear doy yday julianday"), 365),
    "minuteofday": 1440,
}
_RATE_WORDS = _parse_words("per a each last past this since count total sum n num")
_ANGLE_WORDS = _parse_words(
    "direction dir winddir wdir wd bearing heading course azimuth angle aspect orientation hue phase "
    "deg degree degrees rad radians yaw theta phi psi"
)
_POSITION_ATTRIBUTE_WORDS = _parse_words(
    "accuracy precision confidence radius altitude alt elevation ele depth speed velocity heading bearing "
    "course hdop vdop pdop satellites sats battery"
)
_YEAR_WORDS = _parse_words("year yr yyyy jahr annee année año ano anno vintage season")
_DATE_WORDS = _parse_words("date datetime timestamp epoch time ts datum fecha created updated dob")
_RATING_WORDS = _parse_words("rating score satisfaction importance sensitivity level rank")
_BOUNDED_MEASUREMENT_WORDS = _parse_words(
    "age edad âge bmi height weight waist temperature temp humidity pressure bp systolic diastolic pulse "
    "glucose cholesterol ph iq gpa percent percentage pct"
)
_LATITUDE_WORDS = _parse_words("lat latitude latitud breitengrad")
_LONGITUDE_WORDS = _parse_words("lon long lng longitude longitud längengrad")
_AXIS_BY_WORD = {"x": "x", "y": "y", "z": "z", "easting": "x", "northing": "y", "east": "x", "north": "y"}
_COLOR_CHANNELS = (("red", "green", "blue"), ("r", "g", "b"))
_EMBEDDING_WORDS = _parse_words(
    "pc pca umap tsne sne mds nmds pcoa dim dimension component comp emb embedding latent coord"
)


@lru_cache(maxsize=_CACHED_NAME_COUNT)
def tokenize_name(name: str) -> tuple[str, ...]:
    """Split a name into words: `CustomerID`, `customer_id` and `Customer id` give ("customer", "id")."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+|#", spaced.casefold())) or ("",)


def tokenize_without_number(name: str) -> tuple[str, ...]:
    """Tokenize, dropping a numeric suffix as in `cluster_2` or `Unnamed: 0`."""
    words = tokenize_name(name)
    return words[:-1] if len(words) > 1 and words[-1].isdigit() else words


def is_id_name(name: str) -> bool:
    """Return whether the name denotes an identifier, such as `uuid`, `customer_id` or `Order No`."""
    words = tokenize_without_number(name)
    joined = "".join(words)
    if joined in _ID_WORDS or joined == "#" or words[-1] in _ID_WORDS or words[0] == "id":
        return True
    return joined in _NUMBERED_ENTITY_NAMES


def is_entity_name(name: str) -> bool:
    """Return whether the whole name is a thing that is often numbered, such as `patient` or `row`."""
    return "".join(tokenize_name(name)) in _ENTITY_WORDS | (_SERIAL_WORDS - {"num", "number"})


def is_code_name(name: str) -> bool:
    """Return whether the name is a nominal code, such as `zip` or `product_type` (not `age_group`)."""
    words = tokenize_without_number(name)
    quantity_words = (_QUANTITY_WORDS | {"age", "size", "income", "lines"}) & set(words)
    return "".join(words) in _CODE_NAMES or (words[-1] in _CODE_SUFFIXES and not quantity_words)


def is_year_name(name: str) -> bool:
    return bool(_YEAR_WORDS & set(tokenize_name(name)))


def is_date_name(name: str) -> bool:
    return bool(_DATE_WORDS & set(tokenize_name(name)))


def is_rating_name(name: str) -> bool:
    return bool(_RATING_WORDS & set(tokenize_name(name)))


def is_bounded_measurement_name(name: str) -> bool:
    """Return whether the name denotes a measurement with a natural range and no tiers, such as `age`."""
    return bool(_BOUNDED_MEASUREMENT_WORDS & set(tokenize_name(name)))


def get_date_part_maximum(name: str) -> int:
    """Return the largest value of the date part that `name` denotes (12 for `month`), or else 0."""
    return _MAXIMUM_BY_DATE_PART.get("".join(tokenize_name(name)), 0)


@lru_cache(maxsize=_CACHED_NAME_COUNT)
def get_calendar_period(name: str) -> int:
    """Return the period of a calendar field: 24 for `pickup_hour`, but 0 for `visits_per_hour`."""
    words = tokenize_name(name)
    if _RATE_WORDS.intersection(words):
        return 0
    keys = ["".join(words[start:]) for start in range(len(words))]
    if len(words) == 2 and words[1] in ("num", "number", "local", "utc"):
        keys.append(words[0])
    return next((_PERIOD_BY_CALENDAR_FIELD[key] for key in keys if key in _PERIOD_BY_CALENDAR_FIELD), 0)


def is_angle_name(name: str) -> bool:
    return bool(_ANGLE_WORDS.intersection(tokenize_name(name)))


def is_position_attribute_name(name: str) -> bool:
    """Return whether the name denotes something that a GPS receiver reports, such as `accuracy`."""
    return bool(_POSITION_ATTRIBUTE_WORDS.intersection(tokenize_name(name)))


def get_decimal_exponent(name: str) -> int:
    """Return 7 for `latitudeE7`, and 0 for a name with no such suffix."""
    match = re.search(r"[eE]([4-9])$", name)
    return int(match[1]) if match else 0


def find_location_names(names: Sequence[str]) -> tuple[str, str] | None:
    """Return the latitude and longitude names, if there is exactly one of each.

    The abbreviation `long` is also an adjective, so it needs the same qualifiers as the latitude.
    """
    latitudes = [name for name in names if _LATITUDE_WORDS.intersection(tokenize_name(name))]
    if len(latitudes) != 1:
        return None
    qualifiers = set(tokenize_name(latitudes[0])) - _LATITUDE_WORDS

    def is_longitude_name(name: str) -> bool:
        words = set(tokenize_name(name))
        has_same_qualifiers = all(len(word) == 1 for word in (words - _LONGITUDE_WORDS) ^ qualifiers)
        return bool(words & (_LONGITUDE_WORDS if has_same_qualifiers else _LONGITUDE_WORDS - {"long"}))

    longitudes = [name for name in names if name not in latitudes and is_longitude_name(name)]
    return (latitudes[0], longitudes[0]) if len(longitudes) == 1 else None


def find_axis_groups(names: Sequence[str]) -> list[list[str]]:
    """Group the names that are axes of one space: x, y and z; pos_x and pos_y; red, green and blue."""
    groups: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        words = tokenize_name(name)
        for index, word in enumerate(words):
            if word in _AXIS_BY_WORD:
                groups[words[:index], words[index + 1 :]][_AXIS_BY_WORD[word]] = name
                break
    name_by_casefold = {name.casefold(): name for name in names}
    color_groups = [
        [name_by_casefold[key] for key in keys]
        for keys in _COLOR_CHANNELS
        if name_by_casefold.keys() >= set(keys)
    ]
    return [list(group.values()) for group in groups.values() if len(group) > 1] + color_groups


def is_embedding_sequence(names: Sequence[str]) -> bool:
    """Return whether the names are an embedding's axes, such as PC1, PC2 or UMAP_1, UMAP_2."""
    return is_numbered_sequence(names) and bool(_EMBEDDING_WORDS & set(tokenize_name(names[0])))


def is_numbered_sequence(names: Sequence[str]) -> bool:
    """Return whether the names differ only in their numbers, such as x1, x2 or 2019, 2020."""
    first_pattern = mask_numbers(names[0])
    return all(mask_numbers(name) == first_pattern for name in names)


@lru_cache(maxsize=_CACHED_NAME_COUNT)
def mask_numbers(name: str) -> str:
    return re.sub(r"\d+(\.\d+)?", "0", name.casefold())

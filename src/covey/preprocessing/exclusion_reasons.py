"""Why a column is not a feature.

Each reason completes the sentence "The column is ...". The strings are values in JSON output and saved files,
so they must not change.
"""

EMPTY = "empty"
UNCOMPUTED = "formulas with no stored values"
CONSTANT = "constant"
COUNTER = "a counter"
ID = "an ID"
DUPLICATE_OF = "a copy of"  # followed by the other column's name
FUNCTION_OF = "a monotone function of"  # followed by the other column's name
UNCERTAINTY_OF = "the uncertainty of"  # followed by the measurement's name
SURVEY_METADATA = "survey metadata"
COVARIATE = "adjusted for"
UNSUPPORTED_TYPE = "neither numbers nor text"
PREVIOUS_RESULT = "from an earlier clustering"
DATE = "a date"
YEAR = "a year"
DATE_PART = "part of a date"
CODE = "a code"
BINARY = "two-valued, which alone would cut the table in two"
CATEGORICAL = "a category, not a measurement"
FREE_TEXT = "text"
MOSTLY_MISSING = "mostly empty"
FRAME_INDEX = "the index"
NOT_LOCATION = "not part of the place"
NOT_VECTOR = "not part of"  # followed by the vector column's name
NOT_DISTANCE = "not a distance"
EXCLUDED_BY_USER = "set aside"
NOT_REQUESTED = "not asked for"

# Columns that cannot describe a cluster either.
UNINFORMATIVE_REASONS = (
    EMPTY,
    UNCOMPUTED,
    CONSTANT,
    COUNTER,
    ID,
    UNSUPPORTED_TYPE,
    PREVIOUS_RESULT,
)
# Columns that may be one-hot encoded.
NOMINAL_REASONS = (CATEGORICAL, CODE)
# Numeric columns that a cluster profile treats as categorical.
CATEGORICAL_REASONS = (YEAR, DATE_PART, CODE, BINARY)

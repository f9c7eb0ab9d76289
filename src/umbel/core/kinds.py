"""What a column holds, and what part it plays in an analysis."""

from enum import StrEnum

RESULT_COLUMNS = ("cluster", "probability", "note")  # the columns that labelling adds
NO_EVIDENCE, UNLIKE = "no evidence", "unlike any cluster"  # notes on rows
MIN_GROUP_SIZE = 5  # the fewest rows that anything in a model may sum up


class Kind(StrEnum):
    MEASUREMENT = "measurement"
    CATEGORY = "category"
    VECTOR = "vector"
    YEAR = "year"
    DATE = "date"
    ID = "id"
    TEXT = "text"
    CONSTANT = "constant"
    EMPTY = "empty"


class Role(StrEnum):
    USED = "used"
    DESCRIBED = "described"
    IGNORED = "ignored"

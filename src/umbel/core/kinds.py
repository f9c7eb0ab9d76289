"""What a column holds, and what part it plays in an analysis."""

import re
from enum import StrEnum

NO_EVIDENCE, UNLIKE = "no evidence", "unlike any cluster"  # notes on rows
MIN_GROUP_SIZE = 5  # the fewest rows that anything in a model may sum up


def is_result_column(name: str) -> bool:
    """Whether labelling may add a column of this name."""
    return bool(re.fullmatch(r"cluster|cluster_name|probability(_\d+)?|binding_\d+|note", name))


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

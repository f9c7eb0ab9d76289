"""Words that are usual in a header and its further lines, and rare in rows."""

import re

_NAMES = (
    "id|name|first_?name|last_?name|surname|key|code|label|class|category|type|group|kind|title|description|text|word|"
    "comment|country|state|region|city|town|place|location|address|language|email|url|product|item|customer|person|"
    "gender|sex|age|year|month|day|date|time|value|amount|price|count|score|weight|height|size|status"
)
_COMMON_NAME = re.compile(f"(?i)(?:{_NAMES})|.*_(?:id|name|code)")
_NOTE = re.compile(r"(?i)(?:sources?|notes?|report|table|author|prepared|created|exported|generated)\b")
_UNIT = re.compile(
    r"(?i)[(\[<].*[)\]>]|.*[%°²³$€£].*|[a-zµμ]{1,4}[0-9]?(?:/[a-zµμ]{1,4}[0-9]?)+|[kcm]?m[23]|[dc]l|hpa"
    r"|[kmnµμ]?(?:[gmlsvw]|pa|hz|mol)|cm"
    r"|h|hrs?|min|secs?|(?:second|minute|hour|day|week|month|year)s|yrs?|lbs?|oz|ft|in|mi|mph|kwh|ppm|ppb|bar|psi|rpm"
    r"|deg(?:rees)? ?[cf]?|kcal|bpm|mmhg|usd|eur|gbp|percent"
    r"|u?int(?:eger)?[0-9]*|float[0-9]*|double|real|numeric|number|decimal|continuous|discrete|string"
)
_ORANGE_TYPE = re.compile("continuous|numeric|discrete|categorical|string|text|time|basket|[cndst]")
_ORANGE_ROLES = re.compile(r"(?:(?:class|meta|ignore|weight|[cmiw]|\S+=(?:\\ |\S)*)(?: +|$))*")


def is_common_name(cell: str) -> bool:
    return bool(_COMMON_NAME.fullmatch(cell))


def opens_a_note(cell: str) -> bool:
    return bool(_NOTE.match(cell))


def is_unit(cell: str) -> bool:
    """Or the name of a type."""
    return len(cell) < 30 and bool(_UNIT.fullmatch(cell))


def are_orange_lines(types: list[str], roles: list[str]) -> bool:
    """Under the names, Orange has a line of types, each a keyword or a list of values, and a line of roles."""
    listed = [cell for cell in types if cell and not _ORANGE_TYPE.fullmatch(cell)]
    if not any(types) or not all(" " in cell for cell in listed) or not all(map(_ORANGE_ROLES.fullmatch, roles)):
        return False
    # Rows of single letters can look the same, but have no blanks.
    has_role = any(len(cell) > 1 for cell in roles)
    return has_role or (len(listed) < sum(map(bool, types)) and sum(map(bool, roles)) < len(types))

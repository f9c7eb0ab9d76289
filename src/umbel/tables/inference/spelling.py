"""How people write blanks, numbers, dates and durations, as patterns that both Python and Arrow's RE2 accept."""

import re

# These mean a blank in any column.
BLANKS = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"})
# These do too, unless the column's other values are also symbols, as with + and -.
BLANK_SYMBOLS = frozenset({"-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026"})
# These mean a blank among numbers or dates, but can be categories.
BLANK_WORDS = frozenset(
    {"none", "nil", "missing", "unknown", "undefined", "blank", "(blank)", "n/d", "nd", "n.d.", "n.a", "k.a.", "-nan"}
    | {"not available", "no data", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "*", ":"}
    | {"0000-00-00", "0000-00-00 00:00:00"}
)

GROUP_SPACES = " \u00a0\u202f\u2009'\u2019"
CURRENCY = "[A-Z]{0,2}[$€£¥₹₽₩]|USD|EUR|GBP|CHF"
_UNIT = f"{CURRENCY}|%|‰|°[CF]?"
_MINUS, _NO_BREAK_SPACE, _NARROW_SPACE = "\u2212", "\u00a0", "\u202f"  # RE2 has no \u escapes.
_SIGN, _SPACE = f"[-+{_MINUS}]?", f"[ {_NO_BREAK_SPACE}]"
AMOUNT = (
    rf"^(?P<open>\(?)(?P<before>{_SIGN}){_SPACE}?(?P<prefix>(?:{CURRENCY})?){_SPACE}?(?P<after>{_SIGN})"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{GROUP_SPACES}]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"
    rf"(?P<suffix>(?:[ {_NO_BREAK_SPACE}{_NARROW_SPACE}]?(?:{_UNIT})|{_SPACE}[A-Za-zµčł]{{1,3}})?)"
    r"(?P<behind>-?)(?P<close>\)?)$"
)


def digits_pattern(decimal: str) -> str:
    """Digits with this decimal mark and any other thousands mark, grouped by threes or in the Indian way."""
    mark = f"[{',' if decimal == '.' else '.'}{GROUP_SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    return rf"^(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


_TIME = r"(?:[T, ]+[0-9]{1,2}:[0-9]{2}.{0,20})?"
_MONTH = "[A-Za-z]{3,9}"
DATE = (
    rf"^(?:[0-9]{{4}}[-/.] ?[0-9]{{1,2}}[-/.] ?[0-9]{{1,2}}|[12][0-9]{{3}}[-/][01][0-9]"
    rf"|[0-9]{{1,2}}[-/.] ?[0-9]{{1,2}}[-/.] ?(?:[0-9]{{2}}){{1,2}}"
    rf"|(?:{_MONTH},? )?[0-9]{{1,2}}\.?[- /]?{_MONTH}\.?[- /]?[0-9]{{2,4}}"
    rf"|(?:{_MONTH},? )?{_MONTH}\.? (?:[0-9]{{1,2}},? )?[12][0-9]{{3}}){_TIME}$"
)

_FRACTION = "(?:[.,][0-9]{1,9})?"
CLOCK = (
    rf"(?P<sign>-?)(?:(?P<days>[0-9]{{1,6}})(?: days?,? \+?|d ))?(?P<first>[0-9]{{1,6}})"
    rf":(?P<second>[0-5][0-9]{_FRACTION})(?::(?P<third>[0-5][0-9]{_FRACTION}))?(?: ?(?P<half>[AaPp])\.?[Mm]\.?)?"
)
# As in 1h 5m and PT1H5M.
_UNITS = (("days", "d(?:ays?)?"), ("hours", "h(?:ours?|rs?)?"), ("minutes", "m(?:ins?)?"), ("seconds", "s(?:ecs?)?"))
SPELLED_DURATION = "(?i:P?" + "".join(rf"(?:T?(?P<{unit}>[0-9]{{1,9}}{_FRACTION}) ?{word} ?)?" for unit, word in _UNITS)
SPELLED_DURATION += ")"
DURATION = f"^(?:{CLOCK}|{SPELLED_DURATION})$"

_amount, _date, _clock = re.compile(AMOUNT), re.compile(DATE), re.compile(CLOCK)


def is_blank(cell: str) -> bool:
    folded = cell.strip().lower()
    return folded in BLANKS or folded in BLANK_SYMBOLS or folded in BLANK_WORDS


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time, and so not like a column's name."""
    cell = cell.strip()
    return len(cell) < 50 and bool(_amount.match(cell) or _date.match(cell) or _clock.fullmatch(cell))


def is_clock(cell: str) -> bool:
    return bool(_clock.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_date.match(cell))


def may_be_thousands(cell: object) -> bool:
    """Whether this is text that ends as 1.234 does."""
    return isinstance(cell, str) and "." in cell and bool(re.search(r"\d\.\d{3}\D*$", cell[-20:]))


def rough_number(cell: str) -> float | None:
    """A cell's number with either mark taken as decimal: enough to judge the layout by, not to keep."""
    try:
        return float(cell.strip().replace(",", "."))
    except ValueError:
        return None

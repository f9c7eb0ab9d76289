"""Numbers, dates and users' text as people read them."""

import datetime
import math
import re

from umbel.core.secrets import without_passwords

_EPOCH = datetime.datetime(1970, 1, 1)
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant digits, but never fewer than the whole part has."""
    if not value or not math.isfinite(value):
        return f"{value + 0.0:g}"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    # Four digits take no comma, which suits years too.
    text = f"{value:,.{decimals}f}" if abs(value) >= 10_000 else f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def date(days: float, with_time: bool = False) -> str:
    try:
        moment = _EPOCH + datetime.timedelta(seconds=round(days * 86_400))
    except OverflowError:
        return f"day {number(days)}"
    return moment.isoformat(" ").removesuffix(" 00:00:00") if with_time else moment.date().isoformat()


def amount(value: float, is_date: bool, spread: float = 0.0) -> str:
    """A column's value, with enough digits to tell it from others that lie about `spread` away."""
    if is_date:
        return date(value, with_time=0 < spread < 2)
    extra = math.ceil(math.log10(abs(value) / spread)) + 2 if value and spread > 0 else 0
    return number(value, min(max(extra, 4), 15))


def percent(share: float) -> str:
    """Says 0% and 100% only when they are exact."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


def printable(text: str) -> str:
    """Control characters spelled out, so that a terminal shows them and does not obey them; and no password."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), without_passwords(text))

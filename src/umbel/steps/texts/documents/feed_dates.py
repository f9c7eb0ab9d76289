"""Reads the date of a feed's entry. feedparser knows only America's zones, and takes any other for UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil import parser

# By hours east of UTC. The zone database has no list of these, and gives several of them more than one meaning.
_NAMES = {
    -11: "SST", -10: "HST", -9: "AKST HDT", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT COT PET",
    -4: "AST EDT CLT VET BOT", -3.5: "NST", -3: "ADT ART BRT CLST UYT", -2.5: "NDT", -2: "BRST",
    0: "Z UT UTC GMT WET", 1: "CET MET MEZ BST WEST WAT", 2: "CEST MEST MESZ EET SAST CAT",
    3: "EEST MSK EAT IDT TRT", 3.5: "IRST", 4: "MSD GST", 5: "PKT", 5.5: "IST", 5.75: "NPT", 7: "ICT WIB",
    8: "AWST HKT SGT MYT PHT WITA", 9: "JST KST WIT", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
    12: "NZST", 13: "NZDT",
}  # fmt: skip
_HOURS = {name: hours for hours, names in _NAMES.items() for name in names.split()}
_HOURS_BY_LANGUAGE = {("CST", "zh"): 8, ("IST", "he"): 2, ("IST", "ga"): 1, ("IST", "en-ie"): 1, ("AST", "ar"): 3}
_WITH_SUMMER_TIME = {
    "ET": "America/New_York",
    "CT": "America/Chicago",
    "MT": "America/Denver",
    "PT": "America/Los_Angeles",
    "AT": "America/Halifax",
}
_WEEKDAY = re.compile(r"^[^\W\d]+\.?,\s*")
_ZONE = re.compile(
    r"(?i)(?P<local>.*?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\b\.?)?)\s*"
    r"(?P<name>[a-z][a-z_/]*)?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?\s*(?:\(.*\)|[a-z]+)?"
    r"(?P<year>\s\d{4})?"
)
_LONGEST = 100


class FeedDate(NamedTuple):
    time: datetime | None  # in UTC; as written, if it has no zone that is known
    unknown_zone: str = ""


def feed_date(text: str, language: str) -> FeedDate:
    text = _WEEKDAY.sub("", " ".join(text[:_LONGEST].split()))
    parts = _ZONE.fullmatch(text)
    try:
        if (local := _local_time(parts["local"] + (parts["year"] or "") if parts else text)) is None:
            return FeedDate(None)
        zone = _zone(parts, language.lower()) if parts else UTC
        time = local.replace(tzinfo=zone or UTC).astimezone(UTC).replace(tzinfo=None)
    except (ValueError, ArithmeticError):
        return FeedDate(None)
    return FeedDate(time, parts["name"] if parts and zone is None else "")


def _local_time(text: str) -> datetime | None:
    """None if it has no year, or if day and month could be either way round."""
    orders = [True] if re.match(r"\d\d?\.", text) else [False, True] if re.match(r"\d\d?[-/]\d", text) else [False]
    readings = {parser.parse(text, default=datetime.min, dayfirst=order, ignoretz=True) for order in orders}
    return next((time for time in readings if len(readings) == 1 and 1900 < time.year < 3000), None)


def _zone(parts: re.Match[str], language: str) -> tzinfo | None:
    if parts["sign"]:
        offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
        return timezone(offset if parts["sign"] == "+" else -offset)
    name = (parts["name"] or "UTC").upper()
    local = (hours for (own, start), hours in _HOURS_BY_LANGUAGE.items() if own == name and language.startswith(start))
    if (hours := next(local, _HOURS.get(name))) is not None:
        return timezone(timedelta(hours=hours))
    try:
        return ZoneInfo(_WITH_SUMMER_TIME.get(name, parts["name"]))
    except (LookupError, ValueError, OSError):
        return None

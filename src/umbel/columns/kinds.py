"""What each column holds, judged from the column alone."""

import re
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.kinds import Kind
from umbel.tables.inference.cell_styles import style_of
from umbel.tables.table import Column

MOST_LEVELS = 60
# So few values, each repeated, are codes or answers and not amounts.
_MAX_CODES = 3
_FIRST_YEAR, _LAST_YEAR = 1850, 2100
_ID_WORDS = {"key", "uuid", "nr", "rowid", "zip", "zipcode", "postcode", "postal", "phone", "ssn"}
_ID_WORDS |= {"account", "acct", "code", "sku"}
_CATEGORY_WORDS = {"code", "region", "regions", "state", "province", "district", "zone", "county", "country", "city"}
_CATEGORY_WORDS |= {"type", "category", "segment", "store", "branch", "department", "dept", "channel", "site", "brand"}
_CATEGORY_WORDS |= {"race", "ethnicity", "religion", "occupation", "industry", "sector", "marital"}
_AMOUNT_WORDS = {"n", "num", "number", "no", "count", "total", "per", "by", "in", "at", "to", "of", "from", "visits"}
_AFTER_ID_WORDS = {"to", "from", "no", "num", "number"}
_ID_NAMES = {"id", "fid", "gid", "geoid", "objectid"}
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class InferredKind:
    kind: Kind
    distinct: int


def kind_of(column: Column) -> InferredKind:
    if column.is_number or column.is_date:
        values = np.sort(column.numbers[~np.isnan(column.numbers)])
        distinct = values[np.append(True, values[1:] != values[:-1])] if len(values) else values
        count = len(distinct)
        kind = Kind.DATE if column.is_date or count < 2 else _kind_of_numbers(column.name, values, distinct)
        # As seconds, race times can pass for years or serial numbers.
        if kind in (Kind.YEAR, Kind.ID, Kind.DATE) and style_of(column).is_duration:
            kind = Kind.MEASUREMENT
    else:
        count = len(column.values.drop_null().unique())
        kind = _kind_of_text(column, count)
    return InferredKind(kind if count > 1 else Kind.CONSTANT if count else Kind.EMPTY, count)


def _kind_of_numbers(name: str, values: Floats, distinct: Floats) -> Kind:
    are_integers = bool(np.abs(distinct).max() < 2.0**63 and (distinct == np.floor(distinct)).all())
    words = words_of(name)
    if are_integers and distinct[0] >= _FIRST_YEAR and distinct[-1] <= _LAST_YEAR and _spans_like_years(distinct):
        return Kind.YEAR
    if len(distinct) <= _MAX_CODES and len(values) >= 4 * len(distinct):
        return Kind.CATEGORY
    if not are_integers:
        return Kind.MEASUREMENT
    if _are_dates(distinct):
        return Kind.DATE
    # "Price index" and a count of the word "phone" are amounts, so most such names need large or distinct values too.
    varied = len(distinct) > len(values) / 2
    if _is_named_as_id(name) or (words == ["index"] and varied):
        return Kind.ID
    if is_named_as_category(name) and len(distinct) <= min(MOST_LEVELS, len(values) / 2):
        return Kind.CATEGORY
    words = words[:-1] if words[1:] and words[-1] in _AFTER_ID_WORDS else words
    if words and words[-1] in _ID_WORDS and (varied or np.median(values) >= 1000):
        return Kind.ID
    return Kind.ID if _are_serial_numbers(values, distinct) else Kind.MEASUREMENT


def is_named_as_category(name: str) -> bool:
    """ "Regions" holds codes, but "number of regions" and "sales by region" hold amounts."""
    words = words_of(name)
    return bool(words) and words[-1] in _CATEGORY_WORDS and not _AMOUNT_WORDS & set(words[:-1])


def is_named_as_code(name: str) -> bool:
    words = words_of(name)
    return _is_named_as_id(name) or words == ["index"] or any(word in _ID_WORDS for word in words[-1:])


def _is_named_as_id(name: str) -> bool:
    return any(word in _ID_NAMES for word in words_of(name)[-1:]) or "fips" in name.lower()


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def _spans_like_years(distinct: Floats) -> bool:
    """Amounts near 2000 spread past the years that tables record."""
    return bool(distinct[-1] <= 2060 or distinct[0] >= 2000)


def _are_dates(distinct: Floats) -> bool:
    """Whether every value reads as YYMMDD or YYYYMMDD, which amounts would not do by chance."""
    months, days = distinct // 100 % 100, distinct % 100
    sized = (distinct[0] >= 1e5 and distinct[-1] < 1e6) or (distinct[0] >= 19e6 and distinct[-1] < 21e6)
    return bool(sized and len(distinct) >= 10 and ((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


def _are_serial_numbers(values: Floats, distinct: Floats) -> bool:
    """Whether no value repeats where chance would have repeated many, as it does birthdays."""
    gaps = np.diff(distinct)
    if len(distinct) >= 30 and distinct[0] in (0, 1) and (gaps == 1).all():
        # A count that restarts in each group: no number is more frequent than the one before it.
        return bool((np.diff(np.unique(values, return_counts=True)[1]) <= 0).all())
    if len(distinct) < 0.99 * len(values) or len(values) < 4:
        return False
    if (gaps == gaps[0]).all():
        return True
    # Amounts of eight digits or more are not all of one length and exact to the last digit.
    are_long = distinct[0] >= 1e7 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    if len(values) >= 30 and are_long and len(np.unique(distinct % 10)) > 5:
        return True
    # Among amounts drawn at random, about half as many values repeat as have a neighbour one unit away.
    neighbours, repeats = int((gaps == np.gcd.reduce(gaps.astype(np.int64))).sum()), len(values) - len(distinct)
    return neighbours >= 25 + 20 * repeats


def _kind_of_text(column: Column, distinct: int) -> Kind:
    filled = len(column.values) - column.values.null_count
    if column.remark:
        return Kind.TEXT
    if distinct <= MOST_LEVELS and (2 * distinct <= filled or distinct < min(filled, 4) or column.is_ordered):
        return Kind.CATEGORY
    sample = column.values.drop_null()[:1000].to_pylist()
    prose = np.mean([text.count(" ") for text in sample]) >= 3
    return Kind.ID if distinct >= 0.9 * filled and not prose else Kind.TEXT

"""Gives a century to the two-digit years of a column."""

import re
from datetime import date

import numpy as np

from umbel.core.arrays import Ints

_LOOKS_BACK = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|geb(?:urt|oren)|naissance|nacimiento|death|died")
_LOOKS_AHEAD = re.compile(r"(?i)expir|matur|deadline|renew|forecast|(?<![a-z])(?:due|until|valid|ends?)(?![a-z])")
# A run of years that has begun may go on for so long without its name saying that it looks ahead.
_YEARS_AHEAD, _YEARS_AHEAD_IF_NAMED = 10, 60


def full_years(short: Ints, written_in_full: Ints, name: str, this_year: int | None = None) -> Ints:
    """The years are kept together, as one run of at most 100, which lies in the past unless the column says otherwise.

    It can say so by its four-digit years, by its name, or by running on through the present.
    """
    this_year = this_year or date.today().year
    ages = np.unique((this_year - short) % 100)
    # The run ends before the widest gap. Of equal gaps, the first is the one that holds the present.
    last = this_year - int(ages[np.argmax(np.diff(ages, prepend=ages[-1] - 100))])
    years: Ints = last - (last - short) % 100
    if len(written_in_full):
        return years + 100 * round((np.median(written_in_full) - np.median(years)) / 100)
    if _LOOKS_BACK.search(name):
        return years
    if _LOOKS_AHEAD.search(name):
        runs_on = last + 100 <= this_year + _YEARS_AHEAD_IF_NAMED
    else:
        has_begun = int(years.min()) + 100 <= this_year + 1
        is_mostly_past = float(np.median(years)) + 100 <= this_year
        runs_on = has_begun and (last + 100 <= this_year + _YEARS_AHEAD or is_mostly_past)
    return years + 100 if runs_on else years

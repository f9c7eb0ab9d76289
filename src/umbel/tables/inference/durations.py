"""Reads a column of text as durations or times of day, in seconds."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools, Floats, Ints
from umbel.tables.arrow.text import all_match, any_match, rows_unlike
from umbel.tables.inference import spelling

# A bare 5m may be metres, and 3d or P1D a code.
_SURELY_DURATION = "[0-9]:|^P.*T|[0-9] ?[dhm][a-z]* ?[0-9]"
_SECONDS_IN = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def read_durations(text: pa.Array) -> Any:
    """None if some cell is no duration."""
    if not all_match(text, spelling.DURATION) or not all_match(text, "[0-9]") or not any_match(text, _SURELY_DURATION):
        return None
    encoded = text.dictionary_encode()
    clocks, spelled = _clock_seconds(encoded.dictionary), _spelled_seconds(encoded.dictionary)
    seconds = np.where(np.isnan(clocks), spelled, clocks).round(9)
    return pa.array(seconds if (seconds % 1).any() else seconds.astype(np.int64)).take(encoded.indices)


def not_durations(text: pa.Array) -> Ints:
    return rows_unlike(text, f"^{spelling.CLOCK}$")


def _clock_seconds(cells: Any) -> Floats:
    """NaN for a cell that is written otherwise."""
    parts = pc.extract_regex(cells, f"^{spelling.CLOCK}$")
    days, first, second, third = (_numbers(parts, name) for name in ("days", "first", "second", "third"))
    morning, evening = (_starts_with(parts, "half", letter) for letter in "ap")
    first = np.where(morning | evening, first % 12 + 12 * evening, first)
    is_short = np.isnan(third) & ~np.isnan(first)
    counts_hours = ~is_short | morning | evening | ~np.isnan(days) | _omits_zero_seconds(cells, first, is_short)
    seconds = (60 * first + second) * np.where(counts_hours, 60, 1) + np.nan_to_num(third)
    # The sign of -1 days +23:59:00 belongs to the days alone.
    sign = np.where(_starts_with(parts, "sign", "-"), -1, 1)
    total: Floats = np.where(np.isnan(days), sign * seconds, sign * days * _SECONDS_IN["days"] + seconds)
    return total


def _omits_zero_seconds(cells: Any, first: Floats, is_short: Bools) -> bool:
    """Whether 08:30 is the short form among times of day such as 08:30:15, as 58:30 is not beside 1:02:15."""
    hours = first[~is_short & ~np.isnan(first)]
    if not len(hours) or not is_short.any() or not all_match(cells, "^(?:[01][0-9]|2[0-3]):"):
        return False
    return bool(hours.max() > 2)


def _spelled_seconds(cells: Any) -> Floats:
    parts = pc.extract_regex(cells, f"^{spelling.SPELLED_DURATION}$")
    total: Floats = np.sum([np.nan_to_num(_numbers(parts, unit)) * size for unit, size in _SECONDS_IN.items()], axis=0)
    return total


def _numbers(parts: Any, name: str) -> Floats:
    text = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()).fill_null(np.nan))


def _starts_with(parts: Any, name: str, letter: str) -> Bools:
    return np.asarray(pc.starts_with(pc.struct_field(parts, name), letter, ignore_case=True).fill_null(False))

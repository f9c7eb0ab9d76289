"""From the types that a source declares to the few that Umbel computes with, and to text."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.threads import map_in_threads
from umbel.tables.arrow.text import as_contiguous, is_text, rows_where, text_scalar

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_IN_A_DAY, _VECTORS_AT_ONCE = 86_400, 500
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999, counted from 1970


def is_date(kind: Any) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_binary(kind: Any) -> bool:
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)
    return any(test(kind) for test in tests)


def is_opaque(kind: Any) -> bool:
    """Whether only its text can say what a cell means, as with a period, which is stored as a count."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return isinstance(kind, pa.BaseExtensionType) or pa.types.is_union(kind) or is_binary(kind)


def register_types_in(schema: Any) -> None:
    """Arrow reads a period as a bare count until pandas has told it of the type. Open the data again after this."""
    if any((field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas.") for field in schema):
        import pandas

        pa.array(pandas.PeriodIndex([], freq="D"))


def standard_values(array: pa.Array) -> Any:
    """A typed source's column as one of the four types that the rest of Umbel knows."""
    kind = array.type
    if pa.types.is_integer(kind):
        too_long = kind == pa.uint64() and (pc.max(array).as_py() or 0) >= 2**63
        return array.cast(pa.large_string() if too_long else pa.int64())
    if pa.types.is_decimal(kind) and not kind.scale and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53:
        return array.cast(pa.int64() if pc.max(pc.abs(array)).as_py() < 2**63 else pa.large_string())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # Through text, so that a float32 39.1 does not become 39.099998.
        numbers = (array if kind == pa.float64() else array.cast(pa.large_string())).cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers) if pc.any(pc.is_nan(numbers)).as_py() else numbers
    if pa.types.is_duration(kind):
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), PER_SECOND[kind.unit])
    if pa.types.is_interval(kind):  # Databases count a month as 30 days.
        spans = array.to_pylist()
        return pa.array([span and (30 * span[0] + span[1]) * 86_400 + span[2] / 1e9 for span in spans], pa.float64())
    if is_date(kind):
        return within_calendar(array).cast(pa.timestamp("us"), safe=False)
    return as_text(array)


def as_text(array: pa.Array) -> Any:
    """Cells of any type, as a text file should have them."""
    array = as_contiguous(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices.cast(pa.int64()))
    if is_date(kind):
        return _dates_as_text(array)
    if pa.types.is_duration(kind):
        return standard_values(array).cast(pa.large_string())
    if getattr(kind, "extension_name", "").startswith("pandas."):
        known = pa.array(map(str, array.drop_null().to_pandas()), pa.large_string())
        return pc.replace_with_mask(pa.nulls(len(array), pa.large_string()), array.is_valid(), known)
    if pa.types.is_interval(kind):
        return pa.array([span and _iso_duration(*span) for span in array.to_pylist()], pa.large_string())
    if _are_vectors(array):
        parts = [array[start : start + _VECTORS_AT_ONCE] for start in range(0, len(array), _VECTORS_AT_ONCE)]
        return pa.concat_arrays(map_in_threads(_vectors_as_text, parts))
    if is_opaque(kind) or pa.types.is_nested(kind):
        return pa.array(map(_cell_as_text, array.to_pylist()), pa.large_string())
    return array.cast(pa.large_string())


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _are_vectors(array: pa.Array) -> bool:
    """Lists of finite fractions, which Arrow spells as JSON does, and many times faster."""
    if not is_list(array.type) or array.type.value_type not in (pa.float32(), pa.float64()):
        return False
    numbers = pc.list_flatten(array).to_numpy(zero_copy_only=False)
    return bool(np.isfinite(numbers).all() and (numbers[:1000] % 1).any())


def _vectors_as_text(lists: pa.Array) -> Any:
    numbers, lengths = pc.list_flatten(lists).cast(pa.large_string()), pc.list_value_length(lists).fill_null(0)
    spelled = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), numbers, mask=lists.is_null())
    opening, closing, nothing = map(text_scalar, ("[", "]", ""))
    return pc.binary_join_element_wise(opening, pc.binary_join(spelled, text_scalar(", ")), closing, nothing)


def _iso_duration(months: int, days: int, nanoseconds: int) -> str:
    return f"P{months}M{days}DT{np.format_float_positional(nanoseconds / 1e9, trim='-')}S"


def _cell_as_text(cell: object) -> str | None:
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str, ensure_ascii=False)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def _ticks(dates: Any) -> tuple[Any, int]:
    """The stored numbers, and how many of them make a day."""
    if pa.types.is_date32(dates.type):
        return dates.cast(pa.int32()).cast(pa.int64()), 1
    return dates.cast(pa.int64()), _SECONDS_IN_A_DAY * PER_SECOND[getattr(dates.type, "unit", "ms")]


def within_calendar(dates: Any) -> Any:
    """With blanks for what Python, pandas and spreadsheets cannot hold, such as a database's 'infinity'."""
    ticks, in_a_day = _ticks(dates)
    # A zone may move a time by most of a day.
    margin = 1 if getattr(dates.type, "tz", None) not in (None, "UTC") else 0
    first = max((_FIRST_DAY + margin) * in_a_day, -(2**63) + 2)
    last = min((_LAST_DAY + 1 - margin) * in_a_day - 1, 2**63 - 2)
    outside = pc.or_(pc.less(ticks, first), pc.greater(ticks, last))
    return pc.if_else(outside, None, dates) if pc.any(outside).as_py() else dates


def wall_clock(times: Any) -> Any:
    """Times as their own zone's clocks show them, with no zone."""
    plain = pa.timestamp(times.type.unit)
    if times.type.tz in (None, "UTC"):
        return times.cast(plain)
    # Through pandas, since Arrow's own functions find no database of zones on Windows.
    return pa.array(times.to_pandas().dt.tz_localize(None)).cast(plain)


def dates_if_whole_days(times: Any) -> Any:
    if not pa.types.is_timestamp(times.type) or times.type.tz:
        return times
    days = within_calendar(times).cast(pa.date32(), safe=False)
    return days if days.cast(times.type).equals(times) else times


def _dates_as_text(dates: Any) -> Any:
    usual = within_calendar(dates)
    if pa.types.is_date(dates.type):
        text = usual.cast(pa.large_string())
    else:
        local = wall_clock(usual)
        text = pc.replace_substring_regex(local.cast(pa.large_string()), r"\.0+$", "")
        if dates.type.tz:
            text = pc.binary_join_element_wise(text, _offsets(local, usual), text_scalar(""))
    if usual.null_count == dates.null_count:
        return text
    is_far = pc.and_(usual.is_null(), dates.is_valid())
    ticks, in_a_day = _ticks(dates.take(rows_where(is_far)))
    zone = "Z" if getattr(dates.type, "tz", None) else ""
    far = [_far_date(tick, in_a_day, zone) for tick in ticks.to_pylist()]
    return pc.replace_with_mask(text, is_far, pa.array(far, pa.large_string()))


def _offsets(local: Any, zoned: Any) -> Any:
    ticks = pc.subtract(local.cast(pa.int64()), zoned.cast(pa.int64()))
    minutes = pc.divide(ticks, 60 * PER_SECOND[zoned.type.unit]).dictionary_encode()
    words = [
        f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        for offset in minutes.dictionary.to_pylist()
    ]
    return pa.array(["Z"] if zoned.type.tz == "UTC" else words, pa.large_string()).take(minutes.indices)


def _far_date(tick: int, in_a_day: int, zone: str) -> str:
    if abs(tick) >= (2**31 - 1 if in_a_day == 1 else 2**63 - 1):  # As DuckDB stores them.
        return "infinity" if tick > 0 else "-infinity"
    if in_a_day == 1:
        return str(np.datetime64(tick, "D"))
    return str(np.datetime64(tick * _SECONDS_IN_A_DAY // in_a_day, "s")).replace("T", " ") + zone


def python_cells(array: pa.Array) -> list[Any]:
    """Numbers, booleans, dates, bytes and text. Any other type becomes text, and times are on their own clock."""
    array = as_contiguous(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        return python_cells(array.dictionary.take(array.indices))
    if is_date(kind):
        usual = within_calendar(array)
        if pa.types.is_timestamp(kind):
            usual = wall_clock(usual).cast(pa.timestamp("us"), safe=False)
        if usual.null_count > array.null_count:
            return [date or text for date, text in zip(usual.to_pylist(), as_text(array).to_pylist(), strict=True)]
        return list(usual.to_pylist())
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return list((array if kind == pa.float64() else as_text(array).cast(pa.float64())).to_pylist())
    tests = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_union, is_binary)
    return list((array if is_text(array) or any(test(kind) for test in tests) else as_text(array)).to_pylist())


def cast_like(array: pa.Array, like: Any) -> Any:
    """Cells that an engine gave in its own nearest type, in the type of the array `like`."""
    kind = like.type
    if array.type == kind and not pa.types.is_dictionary(kind):
        return array
    if pa.types.is_dictionary(kind):
        cells = array.cast(kind.value_type)
        unseen = pc.unique(cells.filter(pc.invert(pc.is_in(cells, like.dictionary))).drop_null())
        levels = pa.concat_arrays([like.dictionary, unseen])
        indices = pc.index_in(cells, levels).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(indices, levels, ordered=kind.ordered)
    if getattr(kind, "extension_name", "") == "arrow.uuid":
        return pa.array([cell and bytes.fromhex(cell.replace("-", "")) for cell in array.to_pylist()], kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, array.cast(kind.storage_type))
    return array.cast(kind, safe=False)

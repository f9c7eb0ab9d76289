"""From the types that a source declares to the few that Umbel computes with."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def standard_values(array: Any) -> Any:
    """A typed source's column as one of the four types that the rest of Umbel knows."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _as_text(array.dictionary).take(array.indices.cast(pa.int64()))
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
        return pc.divide(array.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array.cast(pa.timestamp("us"), safe=False)
    return _as_text(array)


def _as_text(array: Any) -> Any:
    try:
        return array.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = [
            None if cell is None else json.dumps(cell, default=str, ensure_ascii=False) for cell in array.to_pylist()
        ]
        return pa.array(texts, pa.large_string())

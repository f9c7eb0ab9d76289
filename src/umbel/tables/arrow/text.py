"""Small operations on Arrow arrays of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Ints

TEXT_LISTS = pa.large_list(pa.large_string())


def is_text(array: pa.Array) -> bool:
    return array.type in (pa.large_string(), pa.string(), pa.string_view())


def as_contiguous(array: pa.Array) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    # One piece of the shorter type holds no more than 2 GB.
    return (array.cast(pa.large_string()) if array.type == pa.string() else array).combine_chunks()


def any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def may_hold(text: pa.Array, characters: bytes) -> bool:
    """False if no cell has any of these bytes. It takes a fraction of the time of a pattern."""
    pieces = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    searched = (bytes_and_offsets(piece.cast(pa.large_string()))[0] for piece in pieces if len(piece))
    return any(character in data for data in searched for character in characters)


def all_match(text: pa.Array, pattern: str) -> bool:
    """Blanks do not count. The first cells are tried alone, as they usually settle a no."""
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (text[:100], text))


def rows_where(mask: pa.Array) -> Ints:
    return np.asarray(pc.indices_nonzero(mask)).astype(np.intp)


def rows_unlike(text: pa.Array, pattern: str) -> Ints:
    return rows_where(pc.invert(pc.match_substring_regex(text, pattern)))


def bytes_and_offsets(text: pa.Array) -> tuple[bytes, Ints]:
    """All the bytes of a `large_string` array, and where each cell starts and the last one ends.

    One search of these is far quicker than a pattern for each cell. A null may have bytes too.
    """
    _, offsets, data = text.buffers()
    cuts = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return data[cuts[0] : cuts[-1]].to_pybytes() if data else b"", cuts - cuts[0]


def filled_cells(lists: pa.LargeListArray) -> Ints:
    """How many texts of each list are not empty."""
    before = np.append(0, np.cumsum(np.asarray(pc.binary_length(lists.values)) > 0))
    return np.asarray(np.diff(before[np.asarray(lists.offsets)]))


def text_scalar(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())

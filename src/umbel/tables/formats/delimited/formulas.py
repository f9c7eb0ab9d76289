"""Keeps a spreadsheet from running users' text: an apostrophe goes in front on writing, and comes off on reading."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that already has apostrophes in front gets one more, so that reading is the exact reverse.
RISKY = r"'*(?:[\t\r]|\s*[-=+@])"
HARMLESS = r"^'*\s*(?:[-+]+|-inf(?:inity)?|[-+][$€£¥]?[0-9.,][0-9., ]*(?:[eE][-+]?[0-9]+)?%?)\s*$"


def escape_formulas(text: pa.Array) -> pa.Array:
    risky = _is_risky(text)
    return pc.if_else(risky, pc.binary_replace_slice(text, 0, 0, "'"), text) if pc.any(risky).as_py() else text


def unescape_formulas(text: pa.Array) -> pa.Array:
    if not pc.any(is_marked := pc.starts_with(text, "'")).as_py():
        return text
    return pc.if_else(pc.and_(is_marked, _is_risky(text)), pc.utf8_slice_codeunits(text, 1), text)


def _is_risky(text: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(text, f"^{RISKY}"), pc.match_substring_regex(text, HARMLESS))

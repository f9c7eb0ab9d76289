"""Lines that look like data and cannot be read. A reader lists them as set aside, and then they stop the run."""

from umbel.core.errors import UmbelError, listing
from umbel.core.hints import Hint, sentences
from umbel.tables.table import Reading

TOO_MANY_CELLS = "more cells than there are columns"
OPEN_QUOTE = "a quote that is never closed"
ROW_ABOVE_HEADER = "a row above the header"
INVALID_JSON = "not valid JSON"
INVALID_ARFF = "not one value for each attribute"

_MAX_LINES_NAMED = 20
_MESSAGES = {
    OPEN_QUOTE: "A quote that opens on {lines} is never closed.",
    TOO_MANY_CELLS: "{first} {have} more cells than there are columns{each}.",
    ROW_ABOVE_HEADER: "{first} {have} the look of a row, above the header{each}.",
    INVALID_JSON: "It is not valid JSON on {lines}.",
    INVALID_ARFF: "{first} {have} values that do not match the attributes{each}.",
}
_REMEDIES = {
    OPEN_QUOTE: "Close it or remove it.",
    TOO_MANY_CELLS: Hint(
        "Put quotes around cells that hold the separator. If the layout was misjudged, give {separator} or {header}."
    ),
    ROW_ABOVE_HEADER: Hint("Move the header to the top, or name its line with {header} (0 for none)."),
}


def is_fault(reason: str) -> bool:
    return reason in _MESSAGES


def check_lines(reading: Reading, skip_bad_lines: bool | None) -> None:
    if skip_bad_lines:
        return
    faults: dict[str, list[int]] = {}
    for line, reason in reading.set_aside.items():
        if is_fault(reason):
            faults.setdefault(reason, []).append(line)
    if faults:
        messages = (sentences(_message(why, sorted(lines)), _REMEDIES.get(why)) for why, lines in faults.items())
        raise UmbelError(sentences(*messages), remedy=Hint("{skip_bad_lines} leaves such lines out."))


def _message(reason: str, lines: list[int]) -> str:
    named = listing(map(str, lines), _MAX_LINES_NAMED)
    if len(lines) == 1:
        return _MESSAGES[reason].format(lines=f"line {named}", first=f"Line {named}", have="has", each="")
    first = f"Line {lines[0]} and {len(lines) - 1:,} more"
    return _MESSAGES[reason].format(lines=f"lines {named}", first=first, have="have", each=f": lines {named}")

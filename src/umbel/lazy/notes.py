"""What a user should know about how their source was read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from umbel.core.errors import counted, listing, shorten
from umbel.lazy.embedded import OnDisk
from umbel.lazy.large_text import text_copy
from umbel.report.summary import SourceFacts
from umbel.tables.table import Reading, Table

if TYPE_CHECKING:
    from umbel.lazy.table import Held, LazyTable

_MOST_REMARKS = 10


def reading_notes(table: Table) -> list[str]:
    notes = notes_on(table.reading)
    remarks = [f"Column '{shorten(column.name)}': {column.remark}" for column in table.columns if column.remark]
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"{counted(len(remarks) - _MOST_REMARKS, 'more column')} stayed text likewise.")
    if scaled := [column.name for column in table.columns if column.unscaled]:
        notes.append(
            f"Rules, profiles and rows have {listing(scaled, most=4)} as before scaling; plots and the model, as after."
        )
    return notes


def notes_on(reading: Reading) -> list[str]:
    """Its own notes, and the lines that it set aside."""
    return reading.notes + [
        f"{counted(len(lines), 'line')} set aside ({reason}): {listing(_spans(lines), most=8)}."
        for reason, lines in _lines_set_aside(reading).items()
    ]


def side_notes(held: "Held") -> list[str]:
    """For a file that is read beside the source, and so has to be named."""
    return [f"{held.name}: {note}" for note in notes_on(reading_of(held))]


def source_notes(table: "LazyTable") -> list[str]:
    """About the reading of every file that the rows come from."""
    main = table.held
    if isinstance(main, Table):  # A step may have mended or dropped a column that was remarked on.
        remarks = {field.remark for field in table.query.fields.values()}
        notes = reading_notes(replace(main, columns=[column for column in main.columns if column.remark in remarks]))
    else:
        notes = notes_on(reading_of(main))
    return notes + [note for held in table.sources.values() if held is not main for note in side_notes(held)]


def reading_of(held: "Held") -> Reading:
    if isinstance(held, Table):
        return held.reading
    return text_copy(held.path, *held.text).reading if isinstance(held, OnDisk) and held.text else Reading(held.format)


def source_of(table: Table) -> SourceFacts:
    stages = [stage.account for stage in table.preparation.stages if stage.account] if table.preparation else []
    return described(table.name, table.reading, stages)


def lazy_source(table: "LazyTable") -> SourceFacts:
    return described(table.name, reading_of(table.held), table.accounts)


def described(name: str, reading: Reading, stages: Sequence[str] = ()) -> SourceFacts:
    return SourceFacts(name, reading.format, reading.choices, reading.lines, _lines_set_aside(reading), list(stages))


def _lines_set_aside(reading: Reading) -> dict[str, list[int]]:
    by_reason = defaultdict(list)
    for line, reason in sorted(reading.set_aside.items()):
        by_reason[reason].append(line)
    return dict(by_reason)


def _spans(lines: list[int]) -> list[str]:
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    return [str(first) if first == last else f"{first}-{last}" for first, last in runs]

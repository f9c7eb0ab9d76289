"""What a user should know about how their source was read."""

from collections import defaultdict
from collections.abc import Sequence

from umbel.core.errors import counted, listing, shorten
from umbel.lazy.embedded import OnDisk
from umbel.lazy.large_text import text_copy
from umbel.lazy.source_queries import TableSource
from umbel.report.summary import SourceFacts
from umbel.tables.table import Reading, Table

_MOST_REMARKS = 10


def reading_notes(table: Table) -> list[str]:
    notes = notes_on(table.reading)
    remarks = [f"Column '{shorten(column.name)}': " + column.remark for column in table.columns if column.remark]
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


def side_notes(source: TableSource) -> list[str]:
    """For a file that is read beside the source, and so has to be named."""
    return [f"{source.name}: " + note for note in notes_on(reading_of(source))]


def reading_of(source: TableSource) -> Reading:
    if isinstance(source, OnDisk) and source.text:
        return text_copy(source.path, *source.text).reading
    return source.reading if isinstance(source, Table) else Reading(source.format)


def source_of(table: Table) -> SourceFacts:
    stages = [stage.account for stage in table.preparation.stages if stage.account] if table.preparation else []
    return described(table.name, table.reading, stages)


def described(name: str, reading: Reading, stages: Sequence[str] = ()) -> SourceFacts:
    return SourceFacts(name, reading.format, reading.choices, reading.lines, _lines_set_aside(reading), list(stages))


def _lines_set_aside(reading: Reading) -> dict[str, list[int]]:
    by_reason = defaultdict(list)
    for line, reason in sorted(reading.set_aside.items()):
        by_reason[reason].append(line)
    return dict(by_reason)


def _spans(lines: list[int]) -> list[str]:
    present = set(lines)
    firsts, lasts = ([line for line in lines if line + step not in present] for step in (-1, 1))
    return [str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)]

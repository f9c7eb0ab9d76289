"""What a user should know about how their source was read."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from umbel.core.errors import counted, listing, shorten
from umbel.report.summary import Source
from umbel.tables.table import Table

if TYPE_CHECKING:
    from umbel.prepare.lazy_table import LazyTable

_MOST_REMARKS = 10


def reading_notes(table: Table) -> list[str]:
    notes = list(table.reading.notes)
    for reason, lines in _lines_set_aside(table).items():
        notes.append(f"{counted(len(lines), 'line')} set aside ({reason}): {listing(_spans(lines), most=8)}.")
    remarks = [f"Column '{shorten(column.name)}': {column.remark}" for column in table.columns if column.remark]
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"{counted(len(remarks) - _MOST_REMARKS, 'more column')} stayed text likewise.")
    if scaled := [column.name for column in table.columns if column.unscaled]:
        notes.append(
            f"Rules, profiles and rows have {listing(scaled, most=4)} as before scaling; plots and the model, as after."
        )
    return notes


def source_of(table: Table) -> Source:
    reading = table.reading
    stages = [stage.account for stage in table.preparation.stages if stage.account] if table.preparation else []
    return Source(table.name, reading.format, reading.choices, reading.lines, _lines_set_aside(table), stages)


def lazy_notes(table: "LazyTable") -> list[str]:
    """Those of the last step, after those of reading if it was the first."""
    held = table.sources[table.plan.source.name]
    return [*(reading_notes(held) if isinstance(held, Table) and len(table.plan.stages) == 1 else []), *table.notes]


def lazy_source(table: "LazyTable") -> Source:
    held = table.sources[table.plan.source.name]
    if isinstance(held, Table):
        return source_of(replace(held, preparation=table.plan))
    return Source(table.name, held.format, {}, None, {}, table.accounts)


def _lines_set_aside(table: Table) -> dict[str, list[int]]:
    by_reason = defaultdict(list)
    for line, reason in sorted(table.reading.set_aside.items()):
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

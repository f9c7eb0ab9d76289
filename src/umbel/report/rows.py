"""A prepared table's first rows, and what its last step found."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from umbel.core import wording
from umbel.core.errors import counted, shorten

_WIDTH, _LONGEST_CELL, _MAX_FACTS, _COLUMNS_IN_A_NOTEBOOK = 110, 24, 40, 50


def in_terminal(summary: Mapping[str, Any], first_rows: Mapping[str, Sequence[object]]) -> Group:
    parts: list[RenderableType] = [Text(wording.printable(_heading(summary))), ""]
    for title, records in summary["facts"].items():
        parts += [Text(wording.printable(title), "bold"), *_table_within_width(_by_column(records[:_MAX_FACTS]))]
        parts += [Text(f"and {len(records) - _MAX_FACTS:,} more"), ""] if len(records) > _MAX_FACTS else [""]
    return Group(*parts, *_table_within_width(first_rows))


def in_notebook(summary: Mapping[str, Any], first_rows: Mapping[str, Sequence[object]]) -> str:
    from umbel.report.pages import render

    facts = {title: _by_column(records[:_MAX_FACTS]) for title, records in summary["facts"].items()}
    texts = {
        title: {name: list(map(_text, cells)) for name, cells in list(table.items())[:_COLUMNS_IN_A_NOTEBOOK]}
        for title, table in (facts | {"": first_rows}).items()
    }
    return render("report/templates/rows.html", heading=_heading(summary), tables=texts, notes=summary["notes"])


def _heading(summary: Mapping[str, Any]) -> str:
    size = f"{counted(summary['rows'], 'row')}, {counted(len(summary['columns']), 'column')}."
    return " ".join([*summary["preparation"][-1:], size])


def _by_column(records: Sequence[Mapping[str, object]]) -> dict[str, list[object]]:
    return {name: [record.get(name) for record in records] for record in records for name in record}


def _text(cell: object) -> str:
    text = "" if cell is None else wording.number(cell, 5) if isinstance(cell, float) else str(cell)
    return wording.printable(shorten(text, _LONGEST_CELL))


def _table_within_width(columns: Mapping[str, Sequence[object]]) -> list[RenderableType]:
    """As many columns as a line holds."""
    table, shown, width = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)), [], 0
    for name, cells in columns.items():
        texts = list(map(_text, cells))
        if (width := width + 2 + max(map(len, [_text(name), *texts]))) > _WIDTH:
            break
        numeric = any(isinstance(cell, int | float) for cell in cells)
        table.add_column(Text(_text(name)), justify="right" if numeric else "left", overflow="fold")
        shown.append(texts)
    for row in zip(*shown, strict=True):
        table.add_row(*map(Text, row))
    hidden = len(columns) - len(shown)
    return [table, Text(f"and {counted(hidden, 'more column')}")] if hidden else [table]

"""What each pane of the canvas shows, as HTML."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from umbel.app.edges import edges_of
from umbel.app.forms import fields_of
from umbel.app.workbench import Workbench
from umbel.core.errors import shorten
from umbel.core.ports import NOTHING
from umbel.core.registry import registry
from umbel.report import pages

STATIC = Path(__file__).parent / "static"
ROWS_IN_A_PAGE, _MAX_COLUMNS = 50, 200


@dataclass
class ViewState:
    """What one page has chosen to look at."""

    key: int | None = None  # of the selected node
    tab: str = ""
    page: int = 0
    is_in_conflict: bool = False
    files: list[str] = field(default_factory=list)
    tables: dict[str, list[str]] = field(default_factory=dict)  # of each database that was browsed


def render(template: str, **values: object) -> str:
    return pages.render(f"app/templates/{template}", cell=_cell, **values)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else shorten(str(value), 80)


def bar(bench: Workbench, view: ViewState) -> str:
    return render("bar.html", bench=bench, document=bench.document, view=view)


def settings(bench: Workbench, view: ViewState) -> str:
    if (name := bench.document.named(view.key)) is None:
        return render("settings.html", name=None)
    node, state = bench.workflow.nodes[name], bench.state_of(name)
    step = registry().steps.get(node.step)
    fields = list(fields_of(step, node, lambda port: bench.columns_at(name, port), view.files)) if step else []
    names = {control.name for control in fields}
    return render(
        "settings.html", name=name, key=view.key, node=node, step=step, fields=fields, is_busy=bench.is_busy,
        errors={problem.field: problem.message for problem in reversed(state.problems) if problem.field in names},
        others=[problem for problem in state.problems if problem.field not in names],
        tables=view.tables.get(str(node.options.get("source"))),
    )  # fmt: skip


def output(bench: Workbench, view: ViewState) -> str:
    if (name := bench.document.named(view.key)) is None:
        return ""
    update, shown = bench.update_of(name), name
    if (step := registry().steps.get(bench.workflow.nodes[name].step)) and step.gives == NOTHING:
        shown = next((edge.source for edge in edges_of(bench.workflow) if edge.target == name), name)
    if not bench.output_of(name) or not (stored := bench.output_of(shown)):
        return ""
    tabs: dict[str, tuple[str, Any]] = {"Report": ("frame", "report.html")} if stored.has_report else {}
    for part, table in stored.tables.items():
        if table.columns:
            tabs[part.capitalize()] = "rows", part
        if table.has_profile:
            tabs["Profile" if part == "rows" else f"Profile of {part}"] = "frame", f"{part}.html"
    tabs |= {"Result": ("text", stored.text)} if stored.text else {}
    notes = [*stored.remarks, *(update.notes if update else ())]
    notes += [f"Wrote {shorten(bench.project.name_of(path), 100)}" for path in (update.written if update else ())]
    tabs |= {f"Notes ({len(notes)})": ("notes", notes)} if notes or not tabs else {}
    tab = view.tab if view.tab in tabs else next(iter(tabs))
    (kind, content), first = tabs[tab], view.page * ROWS_IN_A_PAGE
    rows = stored.page(content, first, ROWS_IN_A_PAGE + 1) if kind == "rows" else []
    return render(
        "output.html", name=name, tabs=tabs, tab=tab, kind=kind, content=content, output=stored, page=view.page,
        first=first, rows=rows[:ROWS_IN_A_PAGE], has_more=len(rows) > ROWS_IN_A_PAGE, most_columns=_MAX_COLUMNS,
        is_stale=bench.state_of(name).status != "done", base=f"output/{stored.folder.parent.name}/{stored.folder.name}",
    )  # fmt: skip

"""What each pane of the canvas shows, as HTML."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from umbel.app.edges import Edge, edges_of
from umbel.app.forms import Offers, fields_of, sections_of
from umbel.app.outputs import NodeOutput
from umbel.app.workbench import Workbench
from umbel.core.errors import shorten
from umbel.core.ports import NOTHING
from umbel.core.registry import registry
from umbel.report import pages
from umbel.workflow.graph import Node

STATIC = Path(__file__).parent / "static"
ROWS_IN_A_PAGE, _MAX_COLUMNS = 50, 200


class Explored(NamedTuple):
    """A report in which a level or a name was chosen. It already shows what the next run gives, so it stays."""

    address: str
    nodes: dict[str, Node]  # as that choice left them


@dataclass
class ViewState:
    """What one page has chosen to look at."""

    key: int | None = None  # of the node whose settings and output are shown
    others: set[int] = field(default_factory=set)  # of the nodes that are selected with it
    link: Edge | None = None  # selected in place of any node
    tab: str = ""
    page: int = 0
    is_in_conflict: bool = False
    files: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    tables: dict[str, list[str]] = field(default_factory=dict)  # of each database that was browsed
    explored: Explored | None = None
    loads: int = 0  # rises to load the report afresh


def render(template: str, **values: object) -> str:
    return pages.render(f"app/templates/{template}", cell=_cell, **values)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else shorten(str(value), 80)


def bar(bench: Workbench, view: ViewState) -> str:
    return render("bar.html", bench=bench, document=bench.document, view=view)


def settings(bench: Workbench, view: ViewState) -> str:
    if (name := bench.document.named(view.key)) is None:
        return render("settings.html", name=None, link=view.link)
    node, state = bench.workflow.nodes[name], bench.state_of(name)
    step, sheets = registry().steps.get(node.step), bench.validation.sheets.get(name, []) if bench.validation else []
    offers = Offers(lambda port: bench.columns_at(name, port), view.files, view.models, sheets)
    fields = list(fields_of(step, node, offers)) if step else []
    names = {control.name for control in fields}
    errors = {problem.field: problem.message for problem in reversed(state.problems) if problem.field in names}
    return render(
        "settings.html", name=name, key=view.key, node=node, step=step, is_busy=bench.is_busy, errors=errors,
        sections=sections_of(step, node, fields, list(filter(None, errors))) if step else [],
        selected=1 + len(view.others),
        others=[problem for problem in state.problems if problem.field not in names],
        tables=view.tables.get(str(node.options.get("source"))), server=bench.server_to_allow(name),
    )  # fmt: skip


def shown_for(bench: Workbench, name: str) -> str:
    """A node that only writes shows what it was given."""
    if (step := registry().steps.get(bench.workflow.nodes[name].step)) and step.gives == NOTHING:
        return next((edge.source for edge in edges_of(bench.workflow) if edge.target == name), name)
    return name


def address_of(stored: NodeOutput) -> str:
    return f"output/{stored.folder.parent.name}/{stored.folder.name}"


def output(bench: Workbench, view: ViewState) -> str:
    if (name := bench.document.named(view.key)) is None:
        return ""
    update, shown = bench.update_of(name), shown_for(bench, name)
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
        is_stale=bench.state_of(shown).status != "done", base=address_of(stored),
        framed=view.explored.address if view.explored else address_of(stored), loads=view.loads,
        is_following=bool(view.explored) and bench.state_of(shown).status != "done" and bench.is_busy,
    )  # fmt: skip

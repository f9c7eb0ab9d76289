"""What each pane of the canvas shows, as HTML."""

from dataclasses import dataclass, field
from typing import Any

from umbel.app.forms import fields_of
from umbel.app.links import links_of
from umbel.app.pages import render
from umbel.app.workbench import Workbench
from umbel.core.errors import shorten
from umbel.core.ports import NOTHING
from umbel.core.registry import registry

ROWS_IN_A_PAGE, _MOST_COLUMNS = 50, 200


@dataclass
class Viewpoint:
    """What one page has chosen to look at."""

    key: int | None = None  # of the selected node
    tab: str = ""
    page: int = 0
    is_in_conflict: bool = False
    files: list[str] = field(default_factory=list)
    tables: dict[str, list[str]] = field(default_factory=dict)  # of each database that was browsed


def bar(bench: Workbench, view: Viewpoint) -> str:
    return render("bar.html", bench=bench, document=bench.document, view=view)


def settings(bench: Workbench, view: Viewpoint) -> str:
    if (name := bench.document.named(view.key)) is None:
        return render("settings.html", name=None)
    node, state = bench.workflow.nodes[name], bench.state_of(name)
    step = registry().steps.get(node.step)
    fields = list(fields_of(step, node, lambda port: bench.columns_at(name, port), view.files)) if step else []
    names = {one.name for one in fields}
    return render(
        "settings.html", name=name, key=view.key, node=node, step=step, fields=fields, is_busy=bench.is_busy,
        errors={one.field: one.message for one in reversed(state.problems) if one.field in names},
        others=[one for one in state.problems if one.field not in names],
        tables=view.tables.get(str(node.options.get("source"))),
    )  # fmt: skip


def output(bench: Workbench, view: Viewpoint) -> str:
    if (name := bench.document.named(view.key)) is None:
        return ""
    news, shown = bench.news_of(name), name
    if (step := registry().steps.get(bench.workflow.nodes[name].step)) and step.gives == NOTHING:
        shown = next((one.source for one in links_of(bench.workflow) if one.target == name), name)
    if not bench.output_of(name) or not (given := bench.output_of(shown)):
        return ""
    tabs: dict[str, tuple[str, Any]] = {"Report": ("frame", "report.html")} if given.has_report else {}
    for part, table in given.tables.items():
        tabs |= {part.capitalize(): ("rows", part)} if table.columns else {}
        tabs |= (
            {"Profile" if part == "rows" else f"Profile of {part}": ("frame", f"{part}.html")}
            if table.has_profile
            else {}
        )
    tabs |= {"Result": ("text", given.text)} if given.text else {}
    notes = [*given.remarks, *(news.notes if news else ())]
    notes += [f"Wrote {shorten(bench.project.name_of(path), 100)}" for path in (news.written if news else ())]
    tabs |= {f"Notes ({len(notes)})": ("notes", notes)} if notes or not tabs else {}
    tab = view.tab if view.tab in tabs else next(iter(tabs))
    (kind, content), first = tabs[tab], view.page * ROWS_IN_A_PAGE
    rows = given.page(content, first, ROWS_IN_A_PAGE + 1) if kind == "rows" else []
    return render(
        "output.html", name=name, tabs=tabs, tab=tab, kind=kind, content=content, output=given, page=view.page,
        first=first, rows=rows[:ROWS_IN_A_PAGE], has_more=len(rows) > ROWS_IN_A_PAGE, most_columns=_MOST_COLUMNS,
        is_stale=bench.state_of(name).status != "done", base=f"output/{given.folder.parent.name}/{given.folder.name}",
    )  # fmt: skip

"""One page of the canvas. It turns gestures into edits and runs, and keeps the panes up to date."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import panel as pn
import param
from panel.custom import Child, JSComponent

from umbel.app import edits, panes
from umbel.app.benches import OpenWorkbenches, canvas_address, renamed
from umbel.app.document import ChangedOnDisk
from umbel.app.edges import Edge, edges_of
from umbel.app.forms import value_of
from umbel.app.graph_view import DRAGGED, GraphView
from umbel.app.panes import STATIC, render
from umbel.app.sources import models_in, sources_in
from umbel.app.validation import validate
from umbel.app.workbench import Workbench
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import as_key
from umbel.core.registry import registry
from umbel.workflow.graph import Workflow
from umbel.workflow.locations import Location
from umbel.workflow.tasks import step_named

_MILLISECONDS_BETWEEN_TICKS = 80


class Shell(JSComponent):  # type: ignore[misc]
    graph = Child()
    frame, bar, settings, output, address = (param.String() for _ in range(5))
    turn = param.Integer()
    _esm = "\n".join((STATIC / f"{name}.js").read_text("utf-8") for name in ("gestures", "routes", "shell"))
    _stylesheets = [(STATIC / "app.css").read_text("utf-8")]  # noqa: RUF012


class Canvas:
    def __init__(self, benches: OpenWorkbenches, bench: Workbench, selected: str | None) -> None:
        self._benches, self._bench, self._seen = benches, bench, -1
        self._view = panes.ViewState(bench.document.keys.get(selected or ""))
        self._graph, self._document = GraphView(self.act), bench.document
        self._commands = {"undo": self._document.undo, "redo": self._document.redo, "revert": self._document.revert}
        self._is_opening = selected is not None
        frame = render("frame.html", groups={"Files": {}} | registry().groups, dragged=DRAGGED)
        self.shell = Shell(graph=self._graph.view, frame=frame, sizing_mode="stretch_both", margin=0)
        self.shell.on_msg(lambda event: self._from_the_page(dict(event.data)))
        self._on_list_files()
        self._tick()
        # A change that is made while the page is connecting can be lost, and with it all that follow.
        pn.state.onload(lambda: pn.state.add_periodic_callback(self._tick, _MILLISECONDS_BETWEEN_TICKS))

    def _as_named(self, names: list[str]) -> list[str]:
        """The project's files, as the workflow names them."""
        project = self._bench.project
        home = project.name_of(self._bench.workflow.path.parent)
        up = "" if home == "." else "../" * len(home.split("/"))
        inside = f"{home}/"
        return [name.removeprefix(inside) if name.startswith(inside) else up + name for name in names]

    @property
    def _selected(self) -> str | None:
        return self._document.named(self._view.key)

    @property
    def _selection(self) -> list[str]:
        """The one selection, which is all that is highlighted, dragged or deleted."""
        names = map(self._document.named, [self._view.key, *sorted(self._view.others)])
        return list(filter(None, names)) if self._selected else []

    def _from_the_page(self, sent: dict[str, Any]) -> None:
        """A form names its node by its key, since the name may have changed while the message was on its way."""
        if "nodeKey" in sent:
            sent["node"] = self._document.named(int(sent.pop("nodeKey"))) or ""
        if sent["action"] == "type":
            self._foresee(sent["node"], sent["option"], sent["value"])
        else:
            self.act(**sent)

    def _foresee(self, node: str, option: str, value: str) -> None:
        """Half an address cannot be told from its password, so it is not kept."""
        if (
            node in self._bench.workflow.nodes
            and not re.search(r"://|(?i:password)", value)
            and not self._bench.successor
        ):
            with suppress(UmbelError):
                self._document.foresee(self._with_option(node, option, value))

    def _with_option(self, node: str, option: str, typed: Any) -> Workflow:
        value = value_of(step_named(self._bench.workflow.nodes[node].step), option, typed)
        return edits.set_option(self._bench.workflow, node, option, value)

    def act(self, action: str, **details: Any) -> None:
        if action not in ("select", "select_link", "move", "tab", "page", "redraw"):
            self._bench.message, self._view.is_in_conflict = "", False
        try:
            if not self._bench.successor and details.get("node") in (None, *self._bench.workflow.nodes):
                (self._commands.get(action) or getattr(self, f"_on_{action}"))(**details)
        except UmbelError as error:
            self._bench.message, self._view.is_in_conflict = error.worded(as_key), isinstance(error, ChangedOnDisk)
        self._bench.version += 1

    def _tick(self) -> None:
        bench, view = self._bench, self._view
        if bench.successor:
            self.shell.address = bench.successor
            return
        bench.tick()
        if self._seen == bench.version:
            return
        if self._is_opening and bench.validation:
            self._is_opening = False
            if problems := bench.validation.checked.problems:
                view.key = self._document.keys.get(str(problems[0].node))
        self._seen, states = bench.version, {name: bench.state_of(name) for name in bench.workflow.nodes}
        if view.explored and view.explored.nodes != bench.workflow.nodes:
            self._forget_explored()
        view.link = view.link if view.link in edges_of(bench.workflow) else None
        self._graph.show(bench.workflow, states, self._selection, view.link)
        self.shell.param.update(
            turn=self._graph.turn,
            bar=panes.bar(bench, view),
            settings=panes.settings(bench, view),
            output=panes.output(bench, view),
        )

    def _on_select(self, node: str | None = None, others: list[str] | None = None) -> None:
        """A press on one of several selected nodes keeps them all, so that they can be dragged."""
        view, keys = self._view, self._document.keys
        kept = self._selection if node in self._selection else []
        view.others = {keys[name] for name in (kept if others is None else others) if name in keys and name != node}
        if node != self._selected:
            view.key, view.tab, view.page, self._is_opening = keys.get(node or ""), "", 0, False
            self._forget_explored()
            self._on_list_files()
        view.link = None

    def _on_select_link(self, value: str) -> None:
        self._select_alone(None)
        self._view.link = self._graph.links.get(value)

    def _on_narrow(self) -> None:
        self._select_alone(self._selected)

    def _select_alone(self, node: str | None) -> None:
        self._on_select(node, [])
        self._graph.mirror(self._selection)

    def _on_list_files(self) -> None:
        project = self._bench.project
        self._view.files, self._view.models = self._as_named(sources_in(project)), self._as_named(models_in(project))

    def _on_redraw(self) -> None:
        self._graph.redraw()

    def _on_add(self, step: str, position: tuple[float, float] | None = None) -> None:
        step_named(step)
        workflow, name = edits.add_node(self._bench.workflow, step, position, self._selected)
        self._document.edit(workflow)
        self._select_alone(name)

    def _on_move(self, positions: dict[str, tuple[float, float]]) -> None:
        workflow = self._bench.workflow
        for name in positions.keys() & workflow.nodes.keys():
            workflow = edits.move_node(workflow, name, positions[name])
        self._document.edit(workflow)

    def _on_remove(self) -> None:
        self._document.edit(edits.remove(self._bench.workflow, self._selection, filter(None, [self._view.link])))

    def _on_connect(self, link: Edge) -> None:
        self._document.edit(edits.connect(self._bench.workflow, link))
        self._select_alone(link.target)

    def _on_explore(self, k: int | None, names: dict[str, str], is_shown: bool) -> None:
        """A level or names were chosen in the report. Unless it `is_shown` there already, the next run shows it."""
        bench, view = self._bench, self._view
        if not self._selected or not (stored := bench.output_of(name := panes.shown_for(bench, self._selected))):
            return
        if "names" not in step_named(bench.workflow.nodes[name].step).options:
            raise UmbelError(f"'{shorten(name)}' has no setting for a level or for names, so they are not saved.")
        self._document.edit(edits.set_level(bench.workflow, name, k, names))
        address = view.explored.address if view.explored else panes.address_of(stored)
        view.explored = panes.Explored(address, bench.workflow.nodes) if is_shown else None
        bench.run([name])

    def _forget_explored(self) -> None:
        self._view.loads += self._view.explored is not None
        self._view.explored = None

    def _on_allow(self, node: str) -> None:
        self._bench.allow(node)

    def _on_rename(self, node: str, value: str) -> None:
        self._document.edit(edits.rename_node(self._bench.workflow, node, new := value.strip()), renamed={node: new})

    def _on_set(self, node: str, option: str, value: Any = "") -> None:
        self._document.edit(self._with_option(node, option, value))

    def _on_browse(self, node: str) -> None:
        project, workflow = self._bench.project, self._bench.workflow
        source = workflow.nodes[node].options.get("source")

        def tables() -> list[str]:
            """The checks are made afresh, since the source may have been typed a moment ago."""
            from umbel.lazy.peek import tables_in

            task = validate(project, workflow).checked.tasks.get(node)
            if not isinstance(place := task.options.get("source") if task else None, Location):
                raise UmbelError("Give the source first: a database file in the project folder, or an address.")
            return tables_in(place.text)

        async def browse() -> None:
            try:
                self._view.tables[str(source)] = await asyncio.to_thread(tables)
            except UmbelError as error:
                self._bench.message = str(error)
            self._bench.version += 1

        pn.state.execute(browse)

    def _on_run(self, node: str | None = None) -> None:
        if not self._bench.is_busy:
            self._bench.run([node] if node else list(self._bench.workflow.nodes))

    def _on_cancel(self) -> None:
        self._bench.cancel()

    def _on_save(self, value: str = "") -> None:
        self._bench.project.path(self._bench.name)
        self._document.save(over_changes=value == "mine")

    def _on_save_as(self, value: str) -> None:
        self._document.save_as(path := renamed(self._document.path, value))
        self._benches.close(path, canvas_address(self._bench.project.name_of(path)))
        self.shell.address = canvas_address(self._bench.project.name_of(path))

    def _on_dismiss(self) -> None:
        """Any action clears the message."""

    def _on_tab(self, value: str) -> None:
        if value != (self._view.tab or "Report"):
            self._forget_explored()
        self._view.tab, self._view.page = value, 0

    def _on_page(self, value: str) -> None:
        self._view.page = max(int(value), 0)

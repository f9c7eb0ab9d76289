"""One page of the canvas. It turns gestures into edits and runs, and keeps the panes up to date."""

import asyncio
import re
from typing import Any

import panel as pn
import param
from panel.custom import Child, JSComponent

from umbel.app import edits, panes
from umbel.app.document import ChangedOnDisk
from umbel.app.edges import Edge
from umbel.app.forms import value_of
from umbel.app.graph_view import DRAGGED, GraphView
from umbel.app.handlers import canvas_address
from umbel.app.panes import STATIC, render
from umbel.app.workbench import Workbench
from umbel.core.errors import UmbelError
from umbel.core.hints import as_key
from umbel.core.registry import registry
from umbel.workflow.locations import Location
from umbel.workflow.tasks import step_named

_MILLISECONDS_BETWEEN_TICKS = 80


class Shell(JSComponent):  # type: ignore[misc]
    graph = Child()
    frame, bar, settings, output, address = (param.String() for _ in range(5))
    _esm = STATIC / "shell.js"
    _stylesheets = [(STATIC / "app.css").read_text("utf-8")]  # noqa: RUF012


class Canvas:
    def __init__(self, bench: Workbench, selected: str | None) -> None:
        self._bench, self._seen = bench, -1
        self._view = panes.ViewState(bench.document.keys.get(selected or ""), files=self._files())
        self._graph, self._document = GraphView(self.act), bench.document
        self._commands = {"undo": self._document.undo, "redo": self._document.redo, "revert": self._document.revert}
        self._is_opening = selected is not None
        frame = render("frame.html", groups={"Files": {}} | registry().groups, dragged=DRAGGED)
        self.shell = Shell(graph=self._graph.view, frame=frame, sizing_mode="stretch_both", margin=0)
        self.shell.on_msg(lambda event: self._from_the_page(dict(event.data)))
        self._tick()
        pn.state.add_periodic_callback(self._tick, _MILLISECONDS_BETWEEN_TICKS)

    def _files(self) -> list[str]:
        """As the workflow names them."""
        project = self._bench.project
        home = project.name_of(self._bench.workflow.path.parent)
        up = "" if home == "." else "../" * len(home.split("/"))
        inside = f"{home}/"
        return [name.removeprefix(inside) if name.startswith(inside) else up + name for name in project.data_files()]

    @property
    def _selected(self) -> str | None:
        return self._document.named(self._view.key)

    def _from_the_page(self, sent: dict[str, Any]) -> None:
        """A form names its node by its key, since the name may have changed while the message was on its way."""
        if "nodeKey" in sent:
            sent["node"] = self._document.named(int(sent.pop("nodeKey"))) or ""
        self.act(**sent)

    def act(self, action: str, **details: Any) -> None:
        if action not in ("select", "move", "tab", "page"):
            self._bench.message, self._view.is_in_conflict = "", False
        try:
            if details.get("node") in (None, *self._bench.workflow.nodes):
                (self._commands.get(action) or getattr(self, f"_on_{action}"))(**details)
        except UmbelError as error:
            self._bench.message, self._view.is_in_conflict = error.worded(as_key), isinstance(error, ChangedOnDisk)
        self._bench.version += 1

    def _tick(self) -> None:
        bench, view = self._bench, self._view
        bench.tick()
        if self._seen == bench.version:
            return
        if self._is_opening and bench.validation:
            self._is_opening = False
            if problems := bench.validation.checked.problems:
                view.key = self._document.keys.get(str(problems[0].node))
        self._seen, states = bench.version, {name: bench.state_of(name) for name in bench.workflow.nodes}
        self._graph.show(bench.workflow, states, self._selected)
        self.shell.param.update(
            bar=panes.bar(bench, view), settings=panes.settings(bench, view), output=panes.output(bench, view)
        )

    def _on_select(self, node: str) -> None:
        if node != self._selected:
            self._view.key, self._view.tab, self._view.page, self._is_opening = self._document.keys[node], "", 0, False
            self._on_list_files()

    def _on_list_files(self) -> None:
        self._view.files = self._files()

    def _on_add(self, step: str, position: tuple[float, float] | None = None) -> None:
        step_named(step)
        workflow, name = edits.add_node(self._bench.workflow, step, position, self._selected)
        self._document.edit(workflow)
        self._graph.deselect(self._selected)
        self._on_select(name)

    def _on_move(self, node: str, position: tuple[float, float]) -> None:
        self._document.edit(edits.move_node(self._bench.workflow, node, position), "move")

    def _on_remove(self, node: str) -> None:
        self._document.edit(edits.remove_node(self._bench.workflow, node), "remove")

    def _on_connect(self, link: Edge) -> None:
        self._document.edit(edits.connect(self._bench.workflow, link))

    def _on_disconnect(self, link: Edge) -> None:
        if link.target in self._bench.workflow.nodes:
            self._document.edit(edits.disconnect(self._bench.workflow, link), "remove")

    def _on_rename(self, node: str, value: str) -> None:
        self._document.edit(edits.rename_node(self._bench.workflow, node, new := value.strip()), renamed={node: new})

    def _on_set(self, node: str, option: str, value: Any = "") -> None:
        value = value_of(step_named(self._bench.workflow.nodes[node].step), option, value)
        self._document.edit(edits.set_option(self._bench.workflow, node, option, value))

    def _on_browse(self, node: str) -> None:
        validation, source = self._bench.validation, self._bench.workflow.nodes[node].options.get("source")
        task = validation.checked.tasks.get(node) if validation else None
        place = task.options.get("source") if task else None
        if not isinstance(place, Location):
            raise UmbelError("Give the source first: a database file in the project folder, or an address.")

        async def browse() -> None:
            from umbel.lazy.peek import tables_in

            try:
                self._view.tables[str(source)] = await asyncio.to_thread(tables_in, place.text)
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
        if not re.fullmatch(r"\w[\w .()-]{0,100}", name := value.strip().removesuffix(".toml")):
            raise UmbelError("A workflow's name takes letters, digits, spaces and hyphens.")
        self._document.save_as(path := self._document.path.with_name(f"{name}.toml"))
        self.shell.address = canvas_address(self._bench.project.name_of(path))

    def _on_dismiss(self) -> None:
        """Any action clears the message."""

    def _on_tab(self, value: str) -> None:
        self._view.tab, self._view.page = value, 0

    def _on_page(self, value: str) -> None:
        self._view.page = max(int(value), 0)

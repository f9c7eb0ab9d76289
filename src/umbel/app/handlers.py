"""The pages and files that are no part of the canvas itself."""

import asyncio
from pathlib import Path
from urllib.parse import quote, urlencode

from tornado.web import HTTPError, RequestHandler, StaticFileHandler

from umbel.app import starters
from umbel.app.document import Document
from umbel.app.panes import STATIC, render
from umbel.app.project import Project
from umbel.app.validation import validate
from umbel.app.workbench import Workbench
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import as_key
from umbel.workflow.api import exported_text
from umbel.workflow.graph import unused_name
from umbel.workflow.outcomes import NodeListener


class OpenWorkbenches(dict[Path, Workbench]):
    """The workflows that are open."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def open(self, name: str) -> Workbench:
        if (path := self.project.path(name)).suffix != ".toml" or name.startswith("."):
            raise UmbelError(f"{path.name} is no workflow: its name should end in .toml, and not be hidden.")
        if path not in self:
            self[path] = Workbench(self.project, path)
        return self[path]


def canvas_address(name: str, **more: str) -> str:
    return f"canvas?{urlencode({'file': name, **more})}"


class _Handler(RequestHandler):
    def initialize(self, benches: OpenWorkbenches) -> None:
        self.benches, self.project = benches, benches.project

    def start_screen(self, message: str = "") -> None:
        drafts = Document.drafted(self.project)
        workflows, files = sorted({*self.project.workflows(), *drafts}), self.project.data_files()
        self.set_status(400 if message else 200)
        self.finish(
            render("start.html", folder=self.project.folder, workflows=workflows, drafts=drafts, files=files,
                   examples=starters.EXAMPLES, message=message, style=(STATIC / "app.css").read_text("utf-8"))
        )  # fmt: skip

    def finish_text(self, text: str) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(text)

    def save_uploads(self) -> list[Path]:
        files = self.request.files.get("upload", ())
        return [self.project.save_upload(file["filename"], file["body"]) for file in files]


class StartHandler(_Handler):
    def get(self) -> None:
        self.start_screen()

    def post(self) -> None:
        try:
            self.redirect(self._chosen(), status=303)
        except (UmbelError, OSError) as error:
            self.start_screen(str(error))

    def _chosen(self) -> str:
        if name := self.get_body_argument("workflow", ""):
            return canvas_address(self.benches.open(name).name)
        if (name := self.get_body_argument("example", "")) in starters.EXAMPLES:
            path = starters.for_example(self.project, name)
        elif name := self.get_body_argument("data", ""):
            path = starters.for_data(self.project, self.project.path(name))
        elif paths := self.save_uploads():
            # A shapefile comes with its other parts.
            first = min(paths, key=lambda file: file.suffix.lower() != ".shp")
            if first.suffix == ".toml":
                return canvas_address(self.benches.open(first.name).name)
            path = starters.for_data(self.project, first)
        else:
            taken = {*Document.drafted(self.project), *self.project.workflows()}
            return canvas_address(unused_name("workflow", taken, "-", ".toml"))
        (bench := self.benches.open(path.name)).run(list(bench.workflow.nodes))
        return canvas_address(bench.name, node="groups")


class UploadHandler(_Handler):
    def post(self) -> None:
        try:
            self.finish_text(f"Uploaded {listing((path.name for path in self.save_uploads()), 3)}")
        except UmbelError as error:
            self.finish_text(str(error))


class ExportHandler(_Handler):
    async def get(self, language: str) -> None:
        try:
            bench = self.benches.open(self.get_argument("file"))
            checked = (await asyncio.to_thread(validate, self.project, bench.workflow)).checked
            checked.problems.raise_any()
            # A fitted mixture goes in only if the cache has it, since nothing may run here.
            is_cached = all(location.path for task in checked.tasks.values() for _, location in task.reads())
            is_cached &= all(bench.state_of(name).status == "done" for name in checked.tasks)
            listener, path = NodeListener() if is_cached else None, bench.workflow.path
            text = await asyncio.to_thread(exported_text, checked, language == "python", path.parent, listener)
        except UmbelError as error:
            self.set_status(400)
            self.finish_text(f"Cannot export the workflow. {error.worded(as_key)}")
            return
        name = f"{path.stem}{'_flow.py' if language == 'python' else '.xml'}"
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(name)}")
        self.finish_text(text)


class OutputHandler(StaticFileHandler):
    def validate_absolute_path(self, root: str, absolute_path: str) -> str | None:
        if not Path(absolute_path).resolve().is_relative_to(root):
            raise HTTPError(403)
        return super().validate_absolute_path(root, absolute_path)

    def set_extra_headers(self, path: str) -> None:
        """A report gets an origin of its own, so nothing in it can act on the app."""
        self.set_header("Content-Security-Policy", "sandbox allow-scripts allow-downloads allow-popups")

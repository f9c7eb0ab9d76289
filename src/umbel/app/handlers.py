"""The pages and files that are no part of the canvas itself."""

import asyncio
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from tornado.web import HTTPError, RequestHandler, StaticFileHandler

from umbel.app import starters
from umbel.app.benches import OpenWorkbenches, canvas_address
from umbel.app.panes import STATIC, render
from umbel.app.sources import is_table, sources_in
from umbel.app.uploads import Upload, uploaded
from umbel.app.validation import validate
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import as_key
from umbel.workflow.api import exported_text
from umbel.workflow.graph import unused_name
from umbel.workflow.outcomes import NodeListener

if TYPE_CHECKING:
    from umbel.app.first_look import FirstLook


def _page(template: str, **values: Any) -> str:
    return render(template, style=(STATIC / "app.css").read_text("utf-8"), **values)


class _Handler(RequestHandler):
    def initialize(self, benches: OpenWorkbenches) -> None:
        self.benches, self.project = benches, benches.project

    def start_screen(self, error: Exception | None = None, notice: str = "") -> None:
        message = error.worded(as_key) if isinstance(error, UmbelError) else str(error or "")
        self.set_status(400 if error else 200)
        self.finish(
            _page("start.html", folder=self.project.folder, workflows=self.benches.names(), notice=notice,
                  drafts=self.benches.drafts.names(), files=sources_in(self.project), examples=starters.EXAMPLES,
                  message=self.project.without_folder(message))
        )  # fmt: skip

    def finish_text(self, text: str) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(text)

    @property
    def uploads(self) -> list[Upload]:
        return [Upload(file["filename"], file["body"]) for file in self.request.files.get("upload", ())]

    async def look_at(self, path: Path, part: str = "") -> "FirstLook":
        def look() -> "FirstLook":
            from umbel.app.first_look import look_at  # It takes a moment, in which the other pages must go on.

            return look_at(self.project, path, part)

        return await asyncio.to_thread(look)

    def started(self, path: Path) -> str:
        self.benches.close(path, address := canvas_address(self.project.name_of(path), node=starters.MAIN_NODE))
        (bench := self.benches.open(self.project.name_of(path))).run(list(bench.workflow.nodes))
        return address


class StartHandler(_Handler):
    def get(self) -> None:
        self.start_screen()

    async def post(self) -> None:
        try:
            if name := self.get_body_argument("delete", ""):
                self.start_screen(notice=f"Deleted {name}. A copy is in {self.benches.delete(name)}.")
            else:
                self.redirect(await self._chosen(), status=303)
        except (UmbelError, OSError) as error:
            self.start_screen(error)

    async def _chosen(self) -> str:
        if name := self.get_body_argument("workflow", ""):
            return canvas_address(self.benches.open(name).name)
        if name := self.get_body_argument("rename", ""):
            self.benches.rename(name, self.get_body_argument("to", ""))
            return "./"
        if (name := self.get_body_argument("example", "")) in starters.EXAMPLES:
            return self.started(starters.for_example(self.benches, name))
        if name := self.get_body_argument("data", ""):
            return f"jobs?{urlencode({'source': self.project.name_of(self.project.path(name))})}"
        if not self.uploads:
            return canvas_address(unused_name("workflow", self.benches.names(), "-", ".toml"))
        with ExitStack() as stack:
            path = await asyncio.to_thread(stack.enter_context, uploaded(self.project, self.uploads))
            if path.suffix == ".toml":
                return canvas_address(self.benches.open(path.name).name)
            await self.look_at(path)
            return f"jobs?{urlencode({'source': path.name})}"


class JobsHandler(_Handler):
    """A source's preview and the jobs that suit it, and then the workflow for the one that is chosen."""

    async def get(self) -> None:
        try:
            look = await self.look_at(
                path := self.project.path(self.get_argument("source")), self.get_argument("part", "")
            )
        except (UmbelError, OSError) as error:
            self.start_screen(error)
            return
        files = list(map(self.project.name_of, look.sources)) if len(look.sources) > 1 else []
        notes = list(map(self.project.without_folder, look.notes))
        self.finish(_page("jobs.html", source=self.project.name_of(path), look=look, files=files, notes=notes))

    async def post(self) -> None:
        try:
            look = await self.look_at(
                path := self.project.path(self.get_argument("source")), self.get_argument("part", "")
            )
            if not (job := next((job for job in look.jobs if job.step == self.get_body_argument("job", "")), None)):
                raise UmbelError("Choose one of the jobs on offer.")
            options = job.options(self.get_body_argument(f"{job.step}-target", ""))
            made = starters.for_job(self.benches, path, look.sources, look.reading, job.step, options)
            self.redirect(self.started(made), status=303)
        except (UmbelError, OSError) as error:
            self.start_screen(error)


class UploadHandler(_Handler):
    async def post(self) -> None:
        """Tables stay files of their own, for a node each. Feeds, and the parts of a shapefile, share a folder."""
        uploads = self.uploads
        are_apart = all(is_table(Path(name)) and not name.lower().endswith((".shp", ".txt")) for name, _ in uploads)
        try:
            with ExitStack() as stack:
                groups = [[upload] for upload in uploads] if are_apart else [uploads]
                paths = [await asyncio.to_thread(stack.enter_context, uploaded(self.project, own)) for own in groups]
            self.finish_text(f"Uploaded {listing((path.name for path in paths), 3)}")
        except (UmbelError, OSError) as error:
            self.finish_text(str(error))


class StrangerHandler(RequestHandler):
    """For any request without this run's key. It tells nothing of the project."""

    def prepare(self) -> None:
        self.set_status(403)
        self.finish(_page("stranger.html"))


class ExportHandler(_Handler):
    async def get(self, language: str) -> None:
        try:
            bench = self.benches.open(self.get_argument("file"))
            checked = (await asyncio.to_thread(validate, self.project, bench.workflow, bench.servers)).checked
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
        self.set_header(
            "Content-Security-Policy",
            "sandbox allow-scripts allow-downloads allow-forms allow-popups allow-popups-to-escape-sandbox",
        )

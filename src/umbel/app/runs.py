"""Starts, follows and stops the worker, and keeps the latest news of each node."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from umbel.app import worker
from umbel.app.examining import Examined
from umbel.app.outputs import Output
from umbel.app.project import Project
from umbel.app.worker import Job, News
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem

_SECONDS_TO_TIDY = 1.5


class Runs:
    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, Path(tempfile.mkdtemp(dir=project.own("outputs")))
        self._process: Any = None
        self._pipe: Any = None
        self._names: dict[str, str] = {}  # of nodes that were renamed during the run
        self.news: dict[str, News] = {}
        self.outputs: dict[str, tuple[str, Output]] = {}  # with the signature that each is of
        self.is_busy = False

    def start(self, workflow: Workflow, found: Examined, names: list[str]) -> None:
        if self.is_busy or not (queued := found.runnable(names).tasks):
            return
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=worker.serve, args=(theirs, self._project.folder))
            self._process.start()
            theirs.close()
        self.news |= {name: News(name, found.signatures[name], "queued") for name in queued}
        job = Job(workflow, names, self._folder, {name: signature for name, (signature, _) in self.outputs.items()})
        self._pipe.send(job)
        self.is_busy, self._names = True, {}

    def listen(self) -> bool:
        """Whether anything has happened."""
        has_heard = False
        try:
            while self.is_busy and self._pipe.poll():
                has_heard = True
                if (news := self._pipe.recv()) is None:
                    self._end("skipped")
                else:
                    self._keep(self._names.get(news.node, news.node), news)
        except (EOFError, OSError):
            self._stop()
            self._end("failed", "The worker stopped unexpectedly, perhaps for lack of memory. No edit is lost.")
            return True
        return has_heard

    def rename(self, name: str, new: str) -> None:
        self._names = {first: new if now == name else now for first, now in ({name: name} | self._names).items()}
        for known in (self.news, self.outputs):
            if name in known:
                known[new] = known[name]  # type: ignore[assignment]

    def cancel(self) -> None:
        self.listen()
        if self.is_busy:
            self._stop()
            self._end("cancelled")

    def close(self) -> None:
        if stopping := self._stop():
            stopping.join()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _keep(self, name: str, news: News) -> None:
        self.news[name] = news
        if news.output:
            old, self.outputs[name] = self.outputs.get(name), (news.signature, news.output)
            if old and old not in self.outputs.values():
                shutil.rmtree(old[1].folder, ignore_errors=True)

    def _end(self, status: str, words: str = "") -> None:
        """The blame goes to the node that was running, or else to the next."""
        unfinished = [name for state in ("running", "queued") for name, one in self.news.items() if one.status == state]
        for place, name in enumerate(unfinished):
            problem = Problem(words, name) if words and not place else None
            self.news[name] = replace(
                self.news[name], status="skipped" if words and place else status, stage="", problem=problem
            )
        self.is_busy = False

    def _stop(self) -> threading.Thread | None:
        if (process := self._process) is None:
            return None

        process.terminate()
        self._pipe.close()

        def stop() -> None:
            process.join(_SECONDS_TO_TIDY)  # Compiled code hears no signal.
            with suppress(OSError, AttributeError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()

        self._process = None
        (thread := threading.Thread(target=stop)).start()
        return thread

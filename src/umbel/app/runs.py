"""Starts, follows and stops the worker, and keeps the latest news of each node."""

import multiprocessing
import os
import shutil
import signal
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from umbel.app import worker
from umbel.app.examining import Examined
from umbel.app.outputs import Output
from umbel.app.project import Project
from umbel.app.worker import Job, News
from umbel.core.scratch import clear_abandoned, locked_folder
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem

_SECONDS_TO_TIDY = 1.5
_every: "set[Runs]" = set()


class Runs:
    def __init__(self, project: Project) -> None:
        self._project, self._scratch = project, ExitStack()
        clear_abandoned(project.own("outputs"))
        self._folder = self._scratch.enter_context(locked_folder(project.own("outputs"), mode=0o700))
        self._process: Any = None
        self._pipe: Any = None
        self._keys: dict[str, int] = {}  # of the nodes, as they were named when the run began
        self.news: dict[int, News] = {}
        self.outputs: dict[int, tuple[str, Output]] = {}  # with the signature that each is of
        self.is_busy = False
        _every.add(self)

    def start(self, workflow: Workflow, keys: dict[str, int], found: Examined, names: list[str]) -> None:
        if self.is_busy or not (queued := found.runnable(names).tasks):
            return
        for other in _every - {self}:  # A worker holds a few hundred megabytes.
            other.listen()
            if not other.is_busy:
                other._stop()
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=worker.serve, args=(theirs, self._project.folder))
            self._process.start()
            theirs.close()
        self.news |= {keys[name]: News(name, found.signatures[name], "queued") for name in queued}
        job = Job(
            workflow,
            names,
            self._folder,
            {name: self.outputs[key][0] for name, key in keys.items() if key in self.outputs},
        )
        self._pipe.send(job)
        self.is_busy, self._keys = True, keys

    def listen(self) -> bool:
        """Whether anything has happened."""
        has_heard = False
        try:
            while self.is_busy and self._pipe.poll():
                has_heard = True
                if (news := self._pipe.recv()) is None:
                    self._end("skipped")
                else:
                    self._keep(self._keys[news.node], news)
        except (EOFError, OSError):
            self._stop()
            self._end("failed", "The worker stopped unexpectedly, perhaps for lack of memory. No edit is lost.")
            return True
        return has_heard

    def cancel(self) -> None:
        self.listen()
        if self.is_busy:
            self._stop()
            self._end("cancelled")

    def close(self) -> None:
        if stopping := self._stop():
            stopping.join()
        self._scratch.close()

    def _keep(self, key: int, news: News) -> None:
        self.news[key] = news
        if news.output:
            old, self.outputs[key] = self.outputs.get(key), (news.signature, news.output)
            if old:
                shutil.rmtree(old[1].folder, ignore_errors=True)

    def _end(self, status: str, words: str = "") -> None:
        """The blame goes to the node that was running, or else to the next."""
        unfinished = [key for state in ("running", "queued") for key, one in self.news.items() if one.status == state]
        for place, key in enumerate(unfinished):
            problem = Problem(words) if words and not place else None
            self.news[key] = replace(
                self.news[key], status="skipped" if words and place else status, stage="", problem=problem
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

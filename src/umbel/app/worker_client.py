"""Starts, follows and stops the worker, and keeps the latest update of each node."""

import multiprocessing
import os
import shutil
import signal
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnProcess

from umbel.app import worker
from umbel.app.outputs import NodeOutput
from umbel.app.project import Project
from umbel.app.validation import Validation
from umbel.app.worker import Job, NodeUpdate
from umbel.core.scratch import clear_abandoned, locked_folder
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem

_SECONDS_TO_TIDY = 1.5
_clients: "set[WorkerClient]" = set()


class WorkerClient:
    def __init__(self, project: Project) -> None:
        self._project, self._scratch = project, ExitStack()
        clear_abandoned(project.app_folder("outputs"))
        self._folder = self._scratch.enter_context(locked_folder(project.app_folder("outputs"), mode=0o700))
        self._process: SpawnProcess | None = None
        self._pipe: Connection  # once there is a process
        self._keys: dict[str, int] = {}  # of the nodes, as they were named when the run began
        self.updates: dict[int, NodeUpdate] = {}
        self.outputs: dict[int, tuple[str, NodeOutput]] = {}  # with the signature that each is of
        self.is_busy = False
        self.news = 0  # rises with each update, whoever listened for it
        _clients.add(self)

    def start(
        self, workflow: Workflow, keys: dict[str, int], validation: Validation, names: list[str], servers: list[str]
    ) -> None:
        if self.is_busy or not (queued := validation.runnable(names).tasks):
            return
        for other in _clients - {self}:  # A worker holds a few hundred megabytes.
            other.listen()
            if not other.is_busy:
                other._stop()
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=worker.serve, args=(theirs, self._project.folder))
            self._process.start()
            theirs.close()
        self.updates |= {keys[name]: NodeUpdate(name, validation.signatures[name], "queued") for name in queued}
        signatures = {name: self.outputs[key][0] for name, key in keys.items() if key in self.outputs}
        self._pipe.send(Job(workflow, names, self._folder, signatures, servers))
        self.is_busy, self._keys = True, keys

    def listen(self) -> None:
        try:
            while self.is_busy and self._pipe.poll():
                self.news += 1
                if (update := self._pipe.recv()) is None:
                    self._end("skipped")
                else:
                    self._keep(self._keys[update.node], update)
        except (EOFError, OSError):
            self._stop()
            self._end("failed", "The worker stopped unexpectedly, perhaps for lack of memory. No edit is lost.")
            self.news += 1

    def cancel(self) -> None:
        self.listen()
        if self.is_busy:
            self._stop()
            self._end("cancelled")

    def close(self) -> None:
        if stopping := self._stop():
            stopping.join()
        self._scratch.close()
        _clients.discard(self)

    def _keep(self, key: int, update: NodeUpdate) -> None:
        self.updates[key] = update
        if update.output:
            old, self.outputs[key] = self.outputs.get(key), (update.signature, update.output)
            if old:
                shutil.rmtree(old[1].folder, ignore_errors=True)

    def _end(self, status: str, words: str = "") -> None:
        """The blame goes to the node that was running, or else to the next."""
        statuses = {key: update.status for key, update in self.updates.items()}
        unfinished = [key for state in ("running", "queued") for key in statuses if statuses[key] == state]
        for index, key in enumerate(unfinished):
            problem = Problem(words) if words and not index else None
            final = "skipped" if words and index else status
            self.updates[key] = replace(self.updates[key], status=final, stage="", problem=problem)
        self.is_busy = False

    def _stop(self) -> threading.Thread | None:
        if (process := self._process) is None:
            return None
        process.terminate()
        self._pipe.close()

        def stop() -> None:
            process.join(_SECONDS_TO_TIDY)  # Compiled code hears no signal.
            assert process.pid is not None
            with suppress(OSError, AttributeError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()

        self._process = None
        (thread := threading.Thread(target=stop)).start()
        return thread

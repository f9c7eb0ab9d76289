import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from umbel.app.project import Project


@pytest.fixture
def folder(tmp_path, penguins_path):
    (folder := tmp_path / "project").mkdir()
    shutil.copy(penguins_path, folder)
    (tmp_path / "secret.csv").write_text("classified,x\n1,2\n")
    return folder


@pytest.fixture
def project(folder):
    return Project(folder)


@pytest.fixture
def launch(folder):
    """Starts the app, and gives its process and its address."""

    @contextmanager
    def running(*words):
        command = [sys.executable, "-m", "umbel", "app", "--no-browser", *words]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process, process.stdout.readline().strip()
            finally:
                process.terminate()

    with ExitStack() as stack:
        yield lambda *words: stack.enter_context(running(*words))

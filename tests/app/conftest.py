import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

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
    with closing(Project(folder)) as project:
        yield project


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


@pytest.fixture
def page(browser):
    """The test fails on any script error, and on any request that is not to the app."""
    context, problems = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.route(
        lambda url: not url.startswith(("http://127.0.0.1:", "blob:")),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    yield page
    context.close()
    assert problems == []
